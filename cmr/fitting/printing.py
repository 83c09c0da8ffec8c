"""Estimates as text, with no more digits than the data support."""

import math
from typing import Any

from cmr.fitting.space import bound_reached


def summary(result: Any) -> str:
    """A `FitResult`'s loss, and a line for each free parameter."""
    width = max(map(len, result.free))
    loss = plus_minus(result.loss, result.loss_error or 0, digits=5)
    rows = [f"  {name:{width}}  {estimate(result, name)}" for name in result.free]
    return "\n".join([f"<FitResult: {type(result.model).__name__}, loss {loss}>", *rows])


def estimate(result: Any, name: str) -> str:
    """One free parameter of a `FitResult`: its value and error, or else its interval."""
    value = float(result.model.value(name))
    if result.uncertainty is None:
        return f"{value:.3g}"
    bound = bound_reached(value, result.bounds[name])
    if name not in result.open and not bound:
        return plus_minus(value, result.standard_errors[name])
    kind = "open" if name in result.open else f"{bound} bound"
    return f"{kind} ({span(*result.intervals()[name])})"


def plus_minus(value: float, error: float, digits: int = 3) -> str:
    """Format a value and its error, both rounded to the error's second significant digit.

    Without a usable error, the value is shown to `digits` significant digits.
    """
    if not error > 0:
        return f"{value:.{digits}g}"
    places = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:.{places}f} ± {error:.{places}f}"


def span(low: float, high: float) -> str:
    """Format an interval to two significant digits, or more if its ends would look equal."""
    for digits in range(2, 12):
        ends = [f"{float(f'{end:.{digits}g}'):.12g}" for end in (low, high)]
        if ends[0] != ends[1]:
            break
    return " to ".join(ends)
