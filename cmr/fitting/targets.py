"""The observed curves that a squared error aims at, and their sampling error."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cmr.analysis import DEFAULT_MEASURES, Curve, Measure, Tally, measure
from cmr.data import RecallData, StudyLists, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.fitting import scales
from cmr.fitting.objective import require_recalls
from cmr.fitting.sampling import Sampling, sampling_units
from cmr.limits import MAX_MAGNITUDE
from cmr.models import Model

MeasureLike = str | Measure | Curve | Callable[..., Any]
"""Anything that `cmr.analysis.measure` takes, or a ready curve such as a published one."""

_NO_ERRORS = "χ² needs standard errors, and it has none above 0, as when it never varies"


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


Scaling = Callable[[Curve, Tally | None], Array | None]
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
    lists = study_lists_of(data)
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
    known = weight_names(measures, lists) if weights else set()
    for name, weight in weights.items():
        if name not in known:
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
    scale = scaling(observed, None if isinstance(asked, Curve) else tally)
    if scale is None:
        return _NO_ERRORS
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
        if any(_NO_ERRORS in note for note in notes):
            raise InputError(
                "there is nothing to fit: χ² needs standard errors, but each curve comes from one "
                "list, from one list a subject, or from lists that were all recalled alike. Give "
                "more lists of each length, or use loss='curves' or a likelihood"
            )
        raise InputError(
            " ".join(["there is nothing to fit; give a measure that is defined.", *notes])
        )
    if not any(target.weight for target in targets):
        raise InputError("every weight is 0, which leaves nothing to fit; raise one")


def sampling_error(targets: list[Target], data: RecallData, model: Model) -> Sampling:
    """That of the targets' cells, end to end."""
    units, between = sampling_units(data.lists, model)
    counted, published, is_unknown, sole_unit = [], [], [], []
    for target in targets:
        zeros = np.zeros(len(target.scale))
        if target.is_given:
            errors = scales.observed_errors(target.observed)
            counted.append(np.tile(zeros, (units.max() + 1, 1)))
            published.append(zeros if errors is None else errors)
            is_unknown.append(errors is None)
            sole_unit.append(-1)
            if target.weight and between != "residuals":
                between = "residuals" if errors is None else "cells"
        else:
            counted.append(target.tally.influence(data, units))
            published.append(zeros)
            is_unknown.append(not scales.has_spread(counted[-1], target.observed))
            own = units[target.tally.selected]
            sole_unit.append(-1 if np.ptp(own) else own[0])
    errors = np.concatenate(published)
    diagonal = errors * (np.flatnonzero(errors)[:, None] == np.arange(len(errors)))
    sizes = [len(target.scale) for target in targets]
    influence = np.vstack([np.hstack(counted), diagonal])
    return Sampling(influence, between, np.repeat(is_unknown, sizes), np.repeat(sole_unit, sizes))
