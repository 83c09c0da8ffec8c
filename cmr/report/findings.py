"""Sentences, computed from the results, on what a model captures and where it misses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cmr.analysis import Curve
from cmr.data.arrays import Array
from cmr.fitting.targets import ERROR_FLOOR
from cmr.report.assessment import Assessment, Comparison
from cmr.report.wording import number

WELL_COVERED = 0.85
"""The share of a curve's points that must lie in their 95% intervals. Chance puts some out."""

TRIVIAL = 0.02
"""An error under this share of the measure's largest value is not worth reporting."""

_SMALLEST_EFFECT = 0.03
_SIZE_TOLERANCE = 4 / 3
"""A modelled effect within this factor of the observed one counts as captured."""


@dataclass(frozen=True)
class Miss:
    """Where a model is furthest from one measure."""

    size: float
    """In standard errors of the data."""
    text: str


@dataclass(frozen=True)
class Effect:
    """A classic effect of free recall: a contrast between the points of a curve."""

    name: str
    meaning: str
    lists: str
    data: float
    error: float
    model: float

    @property
    def fault(self) -> str:
        """How the model gets it wrong, or nothing if it is near enough."""
        ratio, gap = self.model / self.data, abs(self.model - self.data)
        if 1 / _SIZE_TOLERANCE <= ratio <= _SIZE_TOLERANCE or gap < 2 * self.error:
            return ""
        if ratio > 0 and gap < _SMALLEST_EFFECT:
            return ""
        return "too strong" if ratio > 1 else "too weak" if ratio > 0 else "absent"


def verdict(assessment: Assessment) -> str:
    """How the loss compares with sampling noise and with that of the published values."""
    if (scores := assessment.main_scores) is None:
        return "The model cannot simulate, so only its likelihood is scored."
    where = "held-out" if assessment.is_held_out else "fitted"
    what = "loss" if assessment.fits_curves else f"{assessment.loss_name} of the main measures"
    text = f"On the {where} data the {what} is {number(scores.fit)}; lower is better."
    if scores.sampling_noise:
        text += (
            f" That is {number(scores.fit / scores.sampling_noise, 2)} times what a perfect model "
            "would score from sampling noise alone."
        )
    if scores.reference:
        text += (
            f" The published {assessment.reference_name} values score {number(scores.reference)}; "
            "their authors fitted them to measures of their own choice, on all of their lists."
        )
        scored = [c for c in assessment.comparisons if c.is_target or not assessment.fits_curves]
        if missed := misses([replace(each, fitted=each.reference) for each in scored]):
            text += f" Their largest miss here is {missed[0].text[0].lower()}{missed[0].text[1:]}"
    return text


def deviations(comparison: Comparison) -> Array:
    """The model minus the data at each point, in standard errors. NaN where that is unknown."""
    sem = np.atleast_1d(comparison.observed.sem)
    if comparison.fitted is None or not (sem > 0).any():
        return np.full(sem.shape, np.nan)
    # As in χ², a point that is equal for everyone is not taken to be known exactly.
    errors = np.maximum(sem, ERROR_FLOOR * np.median(sem[sem > 0]))
    # A rare event that nobody showed has no spread, so take the model's if that is larger.
    errors = np.where(
        np.isnan(sem), np.nan, np.fmax(errors, comparison.fitted.sem * comparison.repeats**0.5)
    )
    return np.asarray((comparison.fitted.mean - comparison.observed.mean) / errors)


def _sides(comparison: Comparison, level: float = 0.95) -> Array:
    """Per point: 1 if the model is above the interval, -1 if below, 0 within, NaN if unknown."""
    from scipy.special import stdtrit

    n, sizes = comparison.observed.n, deviations(comparison)
    # Published figures may come without their number of subjects.
    reach = stdtrit(np.where(n > 1, n - 1, 1e6), (1 + level) / 2)
    return np.sign(sizes) * (np.abs(sizes) > reach)


def coverage(comparison: Comparison) -> tuple[int, int]:
    """The model's points that lie within the observed 95% intervals, and all that have one."""
    sides = _sides(comparison)
    return int((sides == 0).sum()), int((~np.isnan(sides)).sum())


def is_captured(comparison: Comparison) -> bool:
    """Whether most points are in their intervals, and none is further out than chance allows."""
    inside, total = coverage(comparison)
    if not total or inside < WELL_COVERED * total:
        return False
    return not np.nansum(np.abs(_sides(comparison, 1 - 0.05 / total)))


def misses(comparisons: list[Comparison]) -> list[Miss]:
    """One for each measure that is not captured, unless it is trivial. The largest comes first."""
    found = (_miss(each) for each in comparisons if not is_captured(each))
    return sorted(filter(None, found), key=lambda miss: -miss.size)


def _miss(comparison: Comparison) -> Miss | None:
    observed, fitted, described = comparison.observed, comparison.fitted, comparison.measure
    if fitted is None or not coverage(comparison)[1]:
        return None
    sides, sizes, data, model = (
        np.reshape(each, (-1, 1 if observed.x is None else len(observed.x)))
        for each in (_sides(comparison), deviations(comparison), observed.mean, fitted.mean)
    )
    matters = np.abs(model - data) >= TRIVIAL * np.nanmax(np.abs(data))
    sides = np.where(matters, np.nan_to_num(sides), 0)
    if not sides.any():
        return None
    row, peak = np.unravel_index(np.where(sides, np.abs(sizes), 0).argmax(), sides.shape)
    size = abs(float(sizes[row, peak]))
    how = f"{number(size, 2)} standard errors too {'high' if sides[row, peak] > 0 else 'low'}"
    values = f"model {number(model[row, peak])}, data {number(data[row, peak])}"
    if observed.x is None:
        return Miss(size, f"{described.title}: {how} ({values}).")

    point = observed.names[peak] if observed.names else f"{observed.x[peak]:.3g}"
    place = f"{(described.xlabel or '').lower()} {point}".replace(" -", " −")
    if described.x_unit:
        place = f"{(described.xlabel or '').lower()} {observed.x[peak]:,g} {described.x_unit}"
    if peak == 0 and described.apart:
        place = f'"{described.apart}"'
    if observed.series is not None:
        place += f" of {(described.series_label or 'row').lower()} {observed.series[row]}"
    inside, total = coverage(comparison)
    outside = f"outside the interval at {total - inside} of {total} points"
    return Miss(size, f"{described.title}: {how} at {place} ({values}); {outside}.")


def effects(comparisons: list[Comparison]) -> list[Effect]:
    """Recency, primacy, contiguity and forward asymmetry, wherever the data show them."""
    found = []
    for each in comparisons:
        observed = each.observed
        if each.fitted is None or each.measure.function is not None:
            continue
        for name, meaning, weights in _contrasts(observed):
            used = weights != 0
            data, model = (c.mean[used] @ weights[used] for c in (observed, each.fitted))
            if data >= _SMALLEST_EFFECT and not np.isnan(model):
                error = _error_of_contrast(observed, used, weights[used])
                found.append(Effect(name, meaning, each.measure.selection, data, error, model))
    return found


def _contrasts(curve: Curve) -> Iterator[tuple[str, str, Array]]:
    x = np.asarray(curve.x)

    def mean_at(*points: int) -> Array:
        return np.isin(x, points) / len(points)

    if curve.measure.name == "spc" and len(defined := x[~np.isnan(curve.mean)]) >= 6:
        middle = mean_at(*defined[len(defined) // 3 : -(len(defined) // 3)])
        yield "Recency", "the last item minus the middle third", mean_at(defined[-1]) - middle
        yield "Primacy", "the first item minus the middle third", mean_at(defined[0]) - middle
    if curve.measure.name == "lag_crp":
        if x[-1] >= 3:
            yield "Contiguity", "lags ±1 minus lags ±3", mean_at(-1, 1) - mean_at(-3, 3)
        yield "Forward asymmetry", "lag +1 minus lag −1", mean_at(1) - mean_at(-1)


def _error_of_contrast(curve: Curve, used: Array, weights: Array) -> float:
    """Between subjects, or else with the points taken as independent."""
    if curve.by_subject is not None:
        own = curve.by_subject[:, used] @ weights
        if len(own := own[~np.isnan(own)]) > 1:
            return float(own.std(ddof=1) / np.sqrt(len(own)))
    return float(np.linalg.norm(curve.sem[used] * weights))
