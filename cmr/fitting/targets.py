"""The observed curves that a squared error aims at, and how much each cell counts."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cmr.analysis import DEFAULT_MEASURES, Curve, Measure, Tally, measure
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.fitting.objective import require_recalls
from cmr.fitting.sampling import sampling_units
from cmr.limits import MAX_MAGNITUDE
from cmr.models import Model

MeasureLike = str | Measure | Curve | Callable[..., Any]
"""Anything that `cmr.analysis.measure` takes, or a ready curve such as a published one."""

ERROR_FLOOR = 0.25
"""No standard error counts as smaller than this share of its measure's median one."""

PRIOR_UNITS = 10


@dataclass(frozen=True, eq=False)
class Target:
    """One curve to fit."""

    observed: Curve
    tally: Tally
    """Counts the same measure of simulations."""
    asked: Measure | Curve
    """What it came from: a given curve, or a measure that may have one target per list length."""
    weight: float
    scale: Array
    """What each cell's error is divided by."""

    @property
    def is_given(self) -> bool:
        return isinstance(self.asked, Curve)


Scaling = Callable[[Curve, Tally | None, RecallData], Array | None]
"""Gives `Target.scale` for a curve and the tally that counted it, or None if it has no errors."""


def as_measures(measures: MeasureLike | Iterable[MeasureLike]) -> list[Measure | Curve]:
    several = isinstance(measures, Iterable) and not isinstance(measures, str)
    given: list[Any] = [*measures] if several else [measures]  # type: ignore[misc]
    return [each if isinstance(each, Curve) else measure(each) for each in given]


def measure_of(asked: Measure | Curve) -> Measure:
    return asked.measure if isinstance(asked, Curve) else asked


def by_length(asked: Measure | Curve, lists: StudyLists) -> list[Measure]:
    """The measure for each list length that it selects: pooled, the curves would mean nothing.

    A given curve stays as it was published, and a user's function sees the lengths for itself.
    So does a difference between lengths.
    """
    if isinstance(asked, Curve) or asked.function is not None:
        return [measure_of(asked)]
    if any("list_length" in dict(term.where) for term in asked.terms):
        return [asked]
    lengths = np.unique(lists.list_length[lists.where(dict(asked.where))]).tolist()
    if len(lengths) < 2:
        return [asked]
    return [measure(asked, where={"list_length": length}) for length in lengths]


def default_measures(data: RecallData | StudyLists) -> list[Measure]:
    """The five main measures, for each list length."""
    lists = data.lists if isinstance(data, RecallData) else data
    return [each for asked in DEFAULT_MEASURES for each in by_length(asked, lists)]


def find_targets(
    measures: list[Measure | Curve],
    data: RecallData,
    weights: Mapping[str, float],
    scaling: Scaling,
    drop_uninformed: bool,
) -> tuple[list[Target], list[str]]:
    """The targets, and a note on each measure that was left out."""
    targets, notes = [], []
    for asked in measures:
        if not isinstance(asked, Curve):
            require_recalls(data)
        parts = by_length(asked, data.lists)
        found = {each: _target(each, asked, data, weights, scaling) for each in parts}
        reasons = {each.label: why for each, why in found.items() if isinstance(why, str)}
        if len(reasons) == len(parts):
            label, why = measure_of(asked).label, next(iter(reasons.values()))
            if not drop_uninformed or isinstance(asked, Curve):
                raise InputError(f"{label} cannot be fitted: {why}")
            reasons = {label: why}
        notes += [f"Left out {label}: {why}." for label, why in reasons.items()]
        targets += [each for each in found.values() if isinstance(each, Target)]
    _check(targets, notes)
    return targets, notes


def check_weights(weights: Any, measures: list[Measure | Curve], lists: StudyLists) -> None:
    if not isinstance(weights, Mapping):
        raise InputError(f"weights must map measures to numbers, as {{'spc': 2}}, not {weights!r}")
    for name, weight in weights.items():
        if name not in (known := weight_names(measures, lists)):
            raise unknown("measure in weights", name, sorted(known))
        if not (isinstance(weight, Real) and 0 <= float(weight) <= MAX_MAGNITUDE):
            raise InputError(f"the weight of {name} is {weight!r}; give a number of 0 or more")


def weight_names(measures: list[Measure | Curve], lists: StudyLists) -> set[str]:
    """The labels and names under which these measures can be given weights."""
    every = [each for asked in measures for each in (measure_of(asked), *by_length(asked, lists))]
    return {name for each in every for name in (each.label, each.name)}


def _target(
    each: Measure,
    asked: Measure | Curve,
    data: RecallData,
    weights: Mapping[str, float],
    scaling: Scaling,
) -> Target | str:
    """The target, or why there is none."""
    if not isinstance(asked, Curve) and (reason := each.why_not(data)):
        return reason
    tally = each.prepare(data.lists)
    observed = _given(asked, tally, data) if isinstance(asked, Curve) else tally.curve(data)
    scale = scaling(observed, None if isinstance(asked, Curve) else tally, data)
    if scale is None:
        return "χ² needs standard errors, and it has none above 0"
    names = (each.label, measure_of(asked).label, each.name)
    weight = next((weights[name] for name in names if name in weights), 1)
    return Target(observed, tally, asked, float(weight), scale)


def _given(curve: Curve, tally: Tally, data: RecallData) -> Curve:
    label = curve.measure.label
    if tally.lacking:
        raise InputError(f"these lists cannot be fitted to {label}: {tally.lacking}")
    # A given curve of times needs none in the data.
    timed = RecallData.from_checked(data.lists, data.recalls, np.zeros(data.recalls.shape))
    shape = np.shape(tally.curve(timed).mean)
    if np.shape(curve.mean) != shape:
        raise InputError(
            f"the target {label} has shape {np.shape(curve.mean)} but these lists give "
            f"{shape}; fit it on lists of the design that it came from"
        )
    return curve


def _check(targets: list[Target], notes: list[str]) -> None:
    labels = [target.observed.measure.label for target in targets]
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(
                f"two measures are called {label}; give each once, and name a function with "
                "cmr.analysis.measure(function, name=...)"
            )
    if not any(np.isfinite(target.observed.mean).any() for target in targets):
        raise InputError(
            " ".join(["there is nothing to fit; give a measure that is defined.", *notes])
        )
    if not any(target.weight for target in targets):
        raise InputError("every weight is 0, which leaves nothing to fit; raise one")


def mean_square_scale(observed: Curve, tally: Tally | None, data: RecallData) -> Array:
    """1 for proportions. Times and counts would swamp them, so those take their largest value."""
    mean = np.ravel(observed.mean)
    largest = np.nanmax(np.abs(mean), initial=0) or 1
    return np.full(mean.shape, largest if observed.measure.unit else 1.0)


def observed_errors(observed: Curve, tally: Tally | None, data: RecallData) -> Array | None:
    """The curve's own standard errors, with a floor: a cell is often 0 for everyone."""
    sem = np.ravel(observed.sem)
    if not (sem > 0).any():
        return None
    typical = np.median(sem[sem > 0])
    return np.where(np.isnan(sem), typical, np.maximum(sem, ERROR_FLOOR * typical))


def smoothed_errors(
    model: Model, observed: Curve, tally: Tally | None, data: RecallData
) -> Array | None:
    """Standard errors as if `PRIOR_UNITS` more units had shown the measure's typical variance."""
    if tally is None:
        return observed_errors(observed, tally, data)
    units, between = sampling_units(data.lists, model)
    squares = np.nansum(np.square(tally.influence(data, units)), axis=0)
    counted = observed if between == "subjects" else measure(observed.measure, pooled=True)(data)
    n = np.clip(np.ravel(counted.n), 1, units.max() + 1)
    if not squares.any():
        return None
    if observed.measure.function is not None:
        n = np.full(squares.shape, units.max() + 1)
    freedom, variances = n - 1, squares * n
    typical = (variances * freedom).sum() / max(freedom.sum(), 1) or variances.max()
    return np.sqrt((freedom * variances + PRIOR_UNITS * typical) / (freedom + PRIOR_UNITS) / n)


def simulated_errors(target: Target, simulated: RecallData, repeats: int) -> Array:
    """The standard errors that a model predicts, scaled up to the observed ones' overall size."""
    if target.is_given or target.observed.measure.function is not None:
        return target.scale
    sem = np.ravel(measure(target.observed.measure, pooled=True)(simulated).sem) * np.sqrt(repeats)
    known = ~np.isnan(sem) & ~np.isnan(np.ravel(target.observed.mean))
    if not sem[known].any():
        return target.scale
    sem = np.maximum(sem, ERROR_FLOOR * np.sqrt(np.mean(sem[known] ** 2)))
    # Subjects who differ add to what the model predicts.
    excess = np.linalg.norm(target.scale[known]) / np.linalg.norm(sem[known])
    return np.where(known, sem * max(1, excess), target.scale)
