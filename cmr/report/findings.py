"""Sentences, computed from the results, on what a model captures and where it misses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from cmr.analysis import Curve
from cmr.data.arrays import Array
from cmr.fitting.assessment import Assessment, Comparison, Scores
from cmr.report.wording import number

WELL_COVERED = 0.85
"""The share of a measure's points that must lie in their 95% intervals. Chance puts some out."""

_SMALLEST_EFFECT = 0.03
_SIZE_TOLERANCE = 4 / 3
"""A modelled effect within this factor of the observed one counts as captured."""


@dataclass(frozen=True)
class Finding:
    captured: bool
    text: str


def verdict(assessment: Assessment) -> str:
    """How the loss compares with sampling noise and with Table 1's."""
    scores = assessment.test_scores or assessment.train_scores
    where = "fitted" if assessment.test_scores is None else "held-out"
    what = f"{assessment.loss_name} of the main measures" if assessment.likelihoods else "loss"
    text = f"On the {where} data the {what} is {number(scores.fit)}"
    if scores.sampling_noise:
        ratio = scores.fit / scores.sampling_noise
        # The fitted half's own curves would score twice the noise.
        against = (
            "better than" if ratio < 1.6 else "about as well as" if ratio < 2.5 else "worse than"
        )
        text += (
            f", {number(ratio, 2)} times what sampling noise alone would give: the model predicts "
            f"them {against} the other half of the data does"
        )
    if scores.table_1:
        text += f". That is {_against_table_1(scores)} the score of the paper's Table 1 values"
        if assessment.test_scores and assessment.train_scores.table_1:
            text += f"; on the fitted half it is {_against_table_1(assessment.train_scores)} theirs"
    return text + "."


def _against_table_1(scores: Scores) -> str:
    change = scores.fit / (scores.table_1 or np.nan) - 1
    return f"{abs(change):.0%} {'below' if change < 0 else 'above'}"


def findings(comparisons: list[Comparison]) -> list[Finding]:
    """One for each classic effect that the data show, then one for each measure with intervals."""
    found = [finding for each in comparisons for finding in _effects(each)]
    return found + [finding for each in comparisons if (finding := _coverage(each))]


def coverage(comparison: Comparison) -> tuple[int, int]:
    """The model's points that lie within the observed 95% intervals, and all that have one."""
    sides = _sides(comparison)
    return int((sides == 0).sum()), int((~np.isnan(sides)).sum())


def _sides(comparison: Comparison) -> Array:
    """Per point: 1 if the model is above the interval, -1 if below, 0 within, NaN if unknown."""
    low, high = (np.atleast_1d(end) for end in comparison.observed.ci())
    fitted = np.atleast_1d(comparison.fitted.mean)
    sides = (fitted > high) * 1.0 - (fitted < low)
    # A point that is equal for everyone has an interval of no width, which no model could meet.
    return np.where((high > low) & ~np.isnan(fitted), sides, np.nan)


def _coverage(comparison: Comparison) -> Finding | None:
    inside, total = coverage(comparison)
    if not total:
        return None
    observed, fitted = comparison.observed, comparison.fitted
    title, captured = comparison.measure.title, inside >= WELL_COVERED * total
    if observed.x is None:
        low, high = map(number, observed.ci())
        place = "within" if captured else "above" if fitted.mean > observed.mean else "below"
        return Finding(
            captured,
            f"{title}: the model's {number(fitted.mean)} is {place} the interval around the "
            f"observed {number(observed.mean)} ({low} to {high}).",
        )
    text = f"{title}: {inside} of {total} points lie within the observed intervals"
    return Finding(captured, f"{text}{'' if captured else _worst_stretch(comparison)}.")


def _worst_stretch(comparison: Comparison) -> str:
    """The run of neighbouring misses on one side whose errors add up to most."""
    observed, x = comparison.observed, np.asarray(comparison.observed.x)
    sides, data, model = (
        np.reshape(each, (-1, len(x)))
        for each in (_sides(comparison), observed.mean, comparison.fitted.mean)
    )
    errors = np.abs(model - data)
    row, run = max(
        (
            (row, list(run))
            for row in range(len(sides))
            for side, run in groupby(range(len(x)), sides[row].__getitem__)
            if abs(side) == 1
        ),
        key=lambda stretch: errors[stretch].sum(),
    )
    peak = run[errors[row, run].argmax()]
    ends = [f"{x[end]:.3g}".replace("-", "−") for end in dict.fromkeys((run[0], run[-1]))]
    place = f"{(comparison.measure.xlabel or '').lower()} {' to '.join(ends)}"
    if observed.series is not None:
        place += f" of {(comparison.measure.series_label or 'row').lower()} {observed.series[row]}"
    return (
        f"; the largest miss is at {place}, where the model is too "
        f"{'high' if sides[row, peak] > 0 else 'low'} ({'at worst ' * (len(run) > 1)}"
        f"{number(model[row, peak], 2)} against {number(data[row, peak], 2)})"
    )


def _at(curve: Curve, *points: int) -> float:
    values = curve.mean[np.isin(np.asarray(curve.x), points)]
    return float(values.mean()) if len(values) == len(points) else np.nan


def _over_middle(curve: Curve, end: int) -> float:
    """How far the first or last defined position stands above the middle third."""
    values = curve.mean[~np.isnan(curve.mean)]
    third = len(values) // 3
    return float(values[end] - values[third:-third].mean()) if third > 1 else np.nan


_EFFECTS: dict[str, list[tuple[str, str, Callable[[Curve], float]]]] = {
    "spc": [
        ("Recency", "the last item over the middle ones", lambda c: _over_middle(c, -1)),
        ("Primacy", "the first item over the middle ones", lambda c: _over_middle(c, 0)),
    ],
    "lag_crp": [
        ("Contiguity", "lags ±1 over lags ±3", lambda c: _at(c, -1, 1) - _at(c, -3, 3)),
        ("Forward asymmetry", "lag +1 over lag −1", lambda c: _at(c, 1) - _at(c, -1)),
    ],
}


def _effects(comparison: Comparison) -> Iterator[Finding]:
    described = comparison.measure
    if described.function is not None or described.where:
        return
    for name, meaning, size in _EFFECTS.get(described.name, []):
        data, model = size(comparison.observed), size(comparison.fitted)
        if not data >= _SMALLEST_EFFECT or np.isnan(model):
            continue
        ratio = model / data
        captured = 1 / _SIZE_TOLERANCE <= ratio <= _SIZE_TOLERANCE or (
            model > 0 and abs(model - data) < _SMALLEST_EFFECT
        )
        fault = "too strong" if ratio > 1 else "too weak" if ratio > 0 else "absent"
        sizes = f"{model:+.2f} in the model, {data:+.2f} in the data".replace("-", "−")
        yield Finding(captured, f"{name}{'' if captured else f' is {fault}'} ({meaning}): {sizes}.")
