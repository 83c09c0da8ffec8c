"""How a model's curves agree with the observed ones: what it captures, and where it misses."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cmr.analysis.core import Curve, Measure
from cmr.data.arrays import Array
from cmr.notes import number

ERROR_FLOOR = 0.25
"""No standard error counts as smaller than this share of its measure's median one."""

WELL_COVERED = 0.85
"""The share of a curve's points that must lie in their 95% intervals. Chance puts some out."""

TRIVIAL = 0.02
"""An error under this share of the measure's largest value is not worth reporting."""

MISSES_NAMED = 3
"""How many misses are named in a fit's notes and in a terminal."""

_SMALLEST_EFFECT = 0.03
_SIZE_TOLERANCE = 4 / 3
"""A modelled effect within this factor of the observed one counts as captured."""

_NEGLIGIBLE = 0.1
"""A modelled effect of the wrong sign, but under this share of the observed one, is only absent."""

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Comparison:
    """One measure's observed curve, with the fitted and reference models' curves if they exist."""

    observed: Curve
    fitted: Curve | None
    reference: Curve | None
    is_target: bool
    repeats: int = 0
    """Simulations of each observed list. 0 if the observed curve came without its lists."""

    @property
    def measure(self) -> Measure:
        return self.observed.measure


@dataclass(frozen=True)
class Miss:
    """Where a model is furthest from one measure."""

    label: str
    size: float
    """In standard errors of the data."""
    text: str
    is_reversal: bool = False


@dataclass(frozen=True)
class Effect:
    """A contrast between the points of a curve, such as recency or the effect of a field."""

    name: str
    meaning: str
    lists: str
    data: float
    error: float
    model: float

    @property
    def fault(self) -> str:
        """How the model gets the effect wrong, or "" if the model is near enough."""
        ratio, gap = self.model / self.data, abs(self.model - self.data)
        if ratio <= 0:
            return "reversed" if ratio < -_NEGLIGIBLE else "absent"
        if 1 / _SIZE_TOLERANCE <= ratio <= _SIZE_TOLERANCE or gap < 2 * self.error:
            return ""
        return "" if gap < _SMALLEST_EFFECT else "too strong" if ratio > 1 else "too weak"


def deviations(comparison: Comparison) -> Array:
    """The model minus the data at each point, in standard errors. NaN where that is unknown."""
    sem = np.atleast_1d(comparison.observed.sem)
    if comparison.fitted is None:
        return np.full(sem.shape, np.nan)
    # A rare event that nobody showed has no spread, so take the model's if that is larger.
    errors = np.maximum(sem, np.nan_to_num(comparison.fitted.sem) * comparison.repeats**0.5)
    # As in χ², a point that is equal for everyone is not taken to be known exactly.
    for each in (sem, errors):
        if len(spread := each[each > _ROUNDING]):
            errors = np.maximum(errors, ERROR_FLOOR * np.median(spread))
            return np.asarray((comparison.fitted.mean - comparison.observed.mean) / errors)
    return np.full(sem.shape, np.nan)


def _reach(n: Array, chance: float) -> Array:
    """The two-sided critical value of t for a mean of n values, at significance level `chance`."""
    from scipy.special import stdtrit

    # Published figures may come without their number of subjects.
    return np.asarray(stdtrit(np.where(n > 1, n - 1, 1e6), 1 - chance / 2))


def _is_outside(comparison: Comparison, chance: float = 0.05) -> Array:
    """The points at which the model is outside the data's confidence interval."""
    return np.abs(deviations(comparison)) > _reach(comparison.observed.n, chance)


def coverage(comparison: Comparison) -> tuple[int, int]:
    """Count the model's points inside the observed 95% intervals, and all points with intervals."""
    total = int(np.isfinite(deviations(comparison)).sum())
    return total - int(_is_outside(comparison).sum()), total


def _is_close(comparison: Comparison) -> bool:
    """Whether most points are in their intervals, and none is further out than chance allows."""
    inside, total = coverage(comparison)
    if not total or inside < WELL_COVERED * total:
        return False
    return not _is_outside(comparison, 0.05 / total).any()


def is_captured(comparison: Comparison) -> bool:
    """Whether the model is close to the curve, and has each of its effects in the right direction.

    Closeness is not enough: two points can both lie in their intervals while their difference has
    the wrong sign. Within subjects, that difference is known far more precisely than the points.
    """
    return _is_close(comparison) and all(
        each.data * each.model > 0 for each in _effects(comparison)
    )


def misses(comparisons: list[Comparison], beyond_chance: bool = False) -> list[Miss]:
    """A `Miss` for each measure that the model misses by more than a trivial amount.

    Reversed effects come first, then the other misses, largest (in standard errors) first. With
    `beyond_chance`, the chance that a true model has any miss is at most 5% (Bonferroni).
    """
    n_points = sum(coverage(each)[1] for each in comparisons)
    chance = 0.05 / max(1, n_points * beyond_chance)
    found = (_reversal(each, chance) or _miss(each, chance) for each in comparisons)
    return sorted(filter(None, found), key=lambda miss: (not miss.is_reversal, -miss.size))


def _reversal(comparison: Comparison, chance: float) -> Miss | None:
    """The first effect that is clear in the data but has the opposite sign in the model."""
    described, n = comparison.measure, np.max(comparison.observed.n)
    for each in _effects(comparison):
        if each.fault == "reversed" and abs(each.data) > _reach(n, 0.05) * each.error > 0:
            size = abs(each.model - each.data) / each.error
            values = _values(described, each.model, each.data)
            text = f"{described.title}: reversed by the model, for {each.meaning} ({values})."
            if size > _reach(n, chance):
                return Miss(described.label, size, text, is_reversal=True)
    return None


def _miss(comparison: Comparison, chance: float) -> Miss | None:
    observed, fitted, described = comparison.observed, comparison.fitted, comparison.measure
    inside, total = coverage(comparison)
    if fitted is None or not total or _is_close(comparison):
        return None
    data, model = np.ravel(observed.mean), np.ravel(fitted.mean)
    gaps = np.nan_to_num(np.abs(model - data))
    gaps[gaps < TRIVIAL * np.nanmax(np.abs(data))] = 0
    # The widest gap in the measure's own units, among the clear ones if there are any.
    clear, others = (
        gaps * _is_outside(comparison, p).ravel() for p in (min(chance, 0.05 / total), chance)
    )
    if not others.any():
        return None
    peak = int((clear if clear.any() else others).argmax())
    size = float(deviations(comparison).flat[peak])
    how = f"{number(abs(size), 2)} standard errors too {'high' if size > 0 else 'low'}"
    values = _values(described, model[peak], data[peak])
    text = f"{described.title}: {how} ({values})."
    if observed.x is not None:
        outside = f"outside the interval at {total - inside} of {total} points"
        text = f"{described.title}: {how} at {_place(observed, peak)} ({values}); {outside}."
    return Miss(described.label, abs(size), text)


def _values(described: Measure, model: float, data: float) -> str:
    unit = " ms" * (described.unit == "ms")
    return f"model {number(model)}{unit}, data {number(data)}{unit}"


def _place(curve: Curve, cell: int) -> str:
    """Describe where a cell lies on a curve, such as "serial position 3"."""
    described, x = curve.measure, np.asarray(curve.x)
    row, point = divmod(cell, len(x))
    if curve.levels:
        place = f"{curve.xlabel} = {curve.levels[point]}"
    elif described.apart and point == 0:
        place = f'"{described.apart}"'
    elif described.x_unit:
        place = f"{curve.xlabel.lower()} {x[point]:,g} {described.x_unit}"
    else:
        place = f"{curve.xlabel.lower()} {x[point]:.3g}".replace(" -", " −")
    if curve.series is not None:
        place += f" of {(described.series_label or 'row').lower()} {curve.series[row]}"
    return place


def effects(comparisons: list[Comparison]) -> list[Effect]:
    """Recency, primacy, contiguity, asymmetry and effects of fields, where the data show them."""
    return [
        effect
        for each in comparisons
        for effect in _effects(each)
        if not _is_difference(each.measure)
        and (abs(effect.data) >= _SMALLEST_EFFECT or abs(effect.data) > 2 * effect.error)
    ]


def _effects(comparison: Comparison) -> Iterator[Effect]:
    """The effects in one observed curve: classic effects such as recency, or differences."""
    observed, fitted = comparison.observed, comparison.fitted
    if fitted is None or comparison.measure.function is not None:
        return
    is_classic = not (observed.levels or _is_difference(observed.measure))
    for name, meaning, weights in _contrasts(observed):
        used = weights != 0
        data, model = (np.ravel(c.mean)[used] @ weights[used] for c in (observed, fitted))
        is_shown = data >= _SMALLEST_EFFECT if is_classic else abs(data) > _ROUNDING
        if is_shown and not np.isnan(model):
            error = _error_of_contrast(observed, used, weights[used])
            yield Effect(name, meaning, observed.measure.selection, data, error, model)


def _is_difference(described: Measure) -> bool:
    return bool(described.terms) or described.name == "recall_gain"


def _contrasts(curve: Curve) -> Iterator[tuple[str, str, Array]]:
    x, is_defined = np.asarray(curve.x), ~np.isnan(np.ravel(curve.mean))

    def mean_at(*points: int) -> Array:
        return np.isin(x, points) / len(points)

    if _is_difference(curve.measure):
        if is_defined.any():
            meaning = "the difference" if curve.x is None else "the mean difference"
            yield "Difference", meaning, is_defined / is_defined.sum()
    elif curve.measure.name == "source_crp" and curve.levels:
        for point in np.flatnonzero(is_defined):
            yield "Clustering", f"source {curve.levels[point]} minus chance", mean_at(x[point])
    elif curve.levels:
        points = np.flatnonzero(is_defined)
        for point in points[1:]:
            meaning = f"level {curve.levels[point]} minus level {curve.levels[points[0]]}"
            yield f"Effect of {curve.xlabel}", meaning, mean_at(x[point]) - mean_at(x[points[0]])
    elif curve.measure.name == "spc" and len(defined := x[is_defined]) >= 6:
        middle = mean_at(*defined[len(defined) // 3 : -(len(defined) // 3)])
        yield "Recency", "the last item minus the middle third", mean_at(defined[-1]) - middle
        yield "Primacy", "the first item minus the middle third", mean_at(defined[0]) - middle
    elif curve.measure.name == "lag_crp":
        if x[-1] >= 3:
            yield "Contiguity", "lags ±1 minus lags ±3", mean_at(-1, 1) - mean_at(-3, 3)
        yield "Forward asymmetry", "lag +1 minus lag −1", mean_at(1) - mean_at(-1)


def _error_of_contrast(curve: Curve, used: Array, weights: Array) -> float:
    """A contrast's standard error: between subjects if possible, else for independent points."""
    if curve.by_subject is not None and len(weights) > 1:
        own = curve.by_subject.reshape(len(curve.by_subject), -1)[:, used] @ weights
        if len(own := own[~np.isnan(own)]) > 1:
            return float(own.std(ddof=1) / np.sqrt(len(own)))
    return float(np.linalg.norm(np.ravel(curve.sem)[used] * weights))
