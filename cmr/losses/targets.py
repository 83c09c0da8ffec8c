"""The observed curves that a `CurveLoss` aims at, and how much each cell counts."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cmr.analysis import DEFAULT_MEASURES, Curve, Measure, Tally, measure
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.limits import MAX_MAGNITUDE
from cmr.losses.loss import require_recalls

Aim = str | Measure | Curve | Callable[..., Any]
"""Anything that `cmr.analysis.measure` takes, or a ready curve such as a published one."""

MOST_SEPARATE_LENGTHS = 8
ERROR_FLOOR = 0.25
"""No standard error counts as smaller than this share of its measure's median one."""


@dataclass(frozen=True, eq=False)
class Target:
    observed: Curve
    tally: Tally
    is_given: bool
    """Whether the curve was passed in, and not counted from the data."""


def default_measures(data: RecallData) -> list[Measure]:
    """The five main measures, with a curve over positions for each list length."""
    lengths = np.unique(data.lists.list_length).tolist()
    if not 1 < len(lengths) <= MOST_SEPARATE_LENGTHS:
        return list(DEFAULT_MEASURES)
    return [
        measure(each, where={"list_length": length}) if length else each
        for each in DEFAULT_MEASURES
        for length in (lengths if each.name in ("spc", "pfr") else [None])
    ]


def listed(aims: Aim | Iterable[Aim]) -> list[Aim]:
    return [*aims] if isinstance(aims, Iterable) and not isinstance(aims, str) else [aims]


def measure_of(aim: Aim) -> Measure:
    return aim.measure if isinstance(aim, Curve) else measure(aim)


def keeps_given_curves(data: RecallData, fingerprint: str) -> bool:
    """Whether a loss that moves to `data` keeps its given curves, or counts them afresh there."""
    return not data.recalls.any() or data.fingerprint() == fingerprint


def find_targets(
    aims: list[Aim], data: RecallData, drop_uninformed: bool
) -> tuple[list[Target], list[str]]:
    """The targets, and a note on each one that was dropped."""
    targets, notes = [], []
    # A given curve of times needs none in the data.
    times = np.zeros(data.recalls.shape) if data.times is None else data.times
    expanded = RecallData.from_checked(data.lists, data.recalls, times)
    for aim in aims:
        is_given = isinstance(aim, Curve)
        if not is_given:
            require_recalls(data)
        described = measure_of(aim)
        reason = None if is_given else described.why_not(data)
        if reason and not drop_uninformed:
            raise InputError(f"{described.label} cannot be fitted: {reason}")
        if reason:
            notes.append(f"Left out {described.label}: {reason}.")
            continue
        tally = described.prepare(expanded.lists)
        counted = tally.curve(expanded)
        if isinstance(aim, Curve):
            _check_match(aim, counted, tally.lacking)
        targets.append(Target(aim if isinstance(aim, Curve) else counted, tally, is_given))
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
    return targets, notes


def _check_match(given: Curve, counted: Curve, lacking: str) -> None:
    label = given.measure.label
    if lacking:
        raise InputError(f"these lists cannot be fitted to {label}: {lacking}")
    if np.shape(given.mean) != np.shape(counted.mean):
        raise InputError(
            f"the target {label} has shape {np.shape(given.mean)} but these lists give "
            f"{np.shape(counted.mean)}; fit it on lists of the design that it came from"
        )


def measure_weights(
    targets: list[Target], weights: Mapping[str, float] | None, aims: list[Aim]
) -> list[float]:
    """Each target's weight, which is given under its label or else under its measure's name."""
    measures = [target.observed.measure for target in targets]
    if not isinstance(weights, Mapping | None):
        raise InputError(f"weights must map measures to numbers, as {{'spc': 2}}, not {weights!r}")
    weights = weights or {}
    known = sorted({name for each in map(measure_of, aims) for name in (each.label, each.name)})
    for name, weight in weights.items():
        if name not in known:
            raise unknown("measure in weights", name, known)
        if not (isinstance(weight, Real) and 0 <= weight <= MAX_MAGNITUDE):
            raise InputError(f"the weight of {name} is {weight!r}; give a number of 0 or more")
    chosen = [float(weights.get(each.label, weights.get(each.name, 1))) for each in measures]
    if not any(chosen):
        raise InputError("every weight is 0, which leaves nothing to fit; raise one")
    return chosen


def error_scale(observed: Curve, chi_square: bool) -> Array:
    """What each cell's error is divided by."""
    mean = np.ravel(observed.mean)
    largest = np.nanmax(np.abs(mean), initial=0) or 1
    if not chi_square:
        return np.full(mean.shape, largest if observed.measure.needs_standardising else 1.0)
    sem = np.ravel(observed.sem)
    if not (sem > 0).any():
        raise InputError(
            f"χ² needs standard errors, and {observed.measure.label} has none above 0; "
            "leave it out, or fit by mean squared error"
        )
    typical = np.median(sem[sem > 0])
    return np.where(np.isnan(sem), typical, np.maximum(sem, ERROR_FLOOR * typical))
