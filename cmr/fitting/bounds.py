"""Whether a fitted value sits on a bound of its search range."""

from cmr.models.parameters import Range

NEAR_BOUND = 0.01
"""A value within this share of its search range from one end is on that bound."""


def bound_reached(value: float, bounds: Range) -> str:
    """The bound, "lower" or "upper", or "" for a value inside the range."""
    low, high = bounds
    share = (value - low) / (high - low)
    if share >= 1 - NEAR_BOUND:
        return "upper"
    # In a range that spans orders of magnitude, 1% from the low end can still be far from it.
    is_low = value <= 2 * low if low > 0 else share <= NEAR_BOUND / 5
    return "lower" if share <= NEAR_BOUND and is_low else ""
