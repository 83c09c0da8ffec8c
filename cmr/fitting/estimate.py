"""From a search's finalists to the estimate: its loss, its errors, and what to watch for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting import uncertainty
from cmr.fitting.derivatives import derivatives
from cmr.fitting.gauss_newton import Linearization, linearize
from cmr.fitting.likelihood import IMPOSSIBLE_LIST
from cmr.fitting.losses import CurveLoss, LikelihoodLoss, Loss
from cmr.fitting.optimizers import Finalists
from cmr.fitting.quadratic import REACHES, Quadratic
from cmr.fitting.sampling import FEWEST_SUBJECTS
from cmr.fitting.search import Search
from cmr.fitting.space import bound_reached
from cmr.fitting.uncertainty import Uncertainty
from cmr.seeds import seed_number

RESCORE_EFFORT = 16
"""A reported loss simulates this many times the search's lists, so that noise adds little to it."""

POOR_FIT = 4
"""A χ² of this much a cell means misses of two standard errors on average."""

_NOISE_SAMPLES = 8
_SHORTFALL_EFFORT = 3.2

_WITHIN_SUBJECTS = (
    f"With fewer than {FEWEST_SUBJECTS} subjects, or a value that only one has, standard errors "
    "are between {}: they hold for these subjects, not for others."
)
_BETWEEN = {
    "lists": _WITHIN_SUBJECTS.format("lists"),
    "sessions": _WITHIN_SUBJECTS.format("sessions"),
    "cells": (
        "Published curves do not say how their points covary, so standard errors take them as "
        "independent."
    ),
}
_ROUGH = (
    "A curve has no standard errors, so those of the parameters are rough: they take its misfit as "
    "independent noise of one size."
)
_STOPPED_SHORT = (
    "The search stopped short of the minimum by more than the standard errors allow. Raise budget, "
    "or give this result's model as start."
)


@dataclass(frozen=True)
class Estimate:
    point: Array
    loss: float
    loss_error: float
    uncertainty: Uncertainty | None
    notes: list[str]


def estimate(
    search: Search, searches: list[Finalists], loss: Loss, budget: int, rng: np.random.Generator
) -> Estimate:
    """Choose the best finalist on fresh noise, and assess it.

    `loss` is the one to report. The search's own may have been reweighted.
    """
    if search.log.is_flat:
        raise InputError(
            "every candidate had the same loss, so nothing can be fitted; check that the "
            "free parameters affect the measures, and that recall_period is in ms"
        )
    points = search.region.pull_in(np.vstack([each.points for each in searches]))
    best = 0
    if len(points) > 1:
        best = int(search.rescore(points, seed_number(rng), RESCORE_EFFORT / 2).argmin())
    point, linear = points[best], [each.linear for each in searches for _ in each.points][best]
    errors: Uncertainty | None
    if isinstance(loss, CurveLoss):
        linear = linear or linearize(search, point, budget, rng)
        errors, notes = _assess_squared_error(search, point, linear, seed_number(rng))
    else:
        errors, notes = _assess_sum(search, point)

    # The winner of a noisy contest is also its luckiest entrant, so score it once more.
    reported = Search(loss, search.region, search.log)
    value = float(reported.rescore(point[None], seed_number(rng), RESCORE_EFFORT)[0])
    loss_error = _simulation_error(reported, point, rng) if isinstance(loss, CurveLoss) else 0.0
    notes = [*search.region.notes(point), *notes, *_cautions(loss, point, value, errors)]
    return Estimate(point, value, loss_error, errors, notes)


def _assess_squared_error(
    search: Search, point: Array, linear: Linearization, seed: int
) -> tuple[Uncertainty, list[str]]:
    notes = [_ROUGH] if search.squared_error.sampling.unknown.any() else []
    here = replace(linear, residuals=search.residuals(point[None], seed, _SHORTFALL_EFFORT)[0])
    # Within a true minimum's own uncertainty, the loss varies by about one unit a parameter.
    if _shortfall(search, point, here.quadratic, seed + 1) > 10 + len(point):
        notes.append(_STOPPED_SHORT)
    return uncertainty.of_squared_error(search.squared_error, search.loss.space, linear), notes


def _assess_sum(search: Search, point: Array) -> tuple[Uncertainty | None, list[str]]:
    found = derivatives(search.loss, point)
    if isinstance(found, str):
        return None, [f"There are no standard errors, as {found}. The bootstrap can give them."]
    # This loss is exact, so a gain of two log units is real.
    is_short = _shortfall(search, point, found.quadratic, None) > 4
    return uncertainty.of_sum(search.loss, point, found), [_STOPPED_SHORT] if is_short else []


def _shortfall(search: Search, point: Array, near: Quadratic, seed: int | None) -> float:
    """How far one more step would lower the loss, in units of χ²."""
    tried = [point, *(near.step(point, reach, search.region) for reach in REACHES[::2])]
    losses = search.rescore(np.array(tried), seed, _SHORTFALL_EFFORT)
    return float(losses[0] - losses.min()) / near.variance


def _simulation_error(search: Search, point: Array, rng: np.random.Generator) -> float:
    """The standard error of a rescored sum of squares, from the spread of cheaper simulations."""
    runs = [search.residuals(point[None], seed_number(rng), 1)[0] for _ in range(_NOISE_SAMPLES)]
    mean = np.mean(runs, axis=0)
    return float(2 * np.std(runs @ mean, ddof=1) / np.sqrt(RESCORE_EFFORT))


def _cautions(loss: Loss, point: Array, value: float, errors: Uncertainty | None) -> Iterator[str]:
    if (
        isinstance(loss, CurveLoss)
        and loss.objective.chi_square
        and value > POOR_FIT * (expected := loss.objective.total_weight)
    ):
        yield (
            f"The model does not describe these data: χ² is {value:,.0f}, where a true model gives "
            f"about {expected:,.0f}. The estimates are its closest approach, so see where it "
            "misses before you interpret them."
        )
    if isinstance(loss, LikelihoodLoss) and (impossible := round(value / IMPOSSIBLE_LIST)):
        yield (
            f"The fitted model cannot produce {impossible:,} of the lists, so its loss, AIC, BIC "
            "and estimates mean nothing. Free more parameters, or widen their bounds."
        )
    if errors is not None and errors.between in _BETWEEN:
        yield _BETWEEN[errors.between]
    values = zip(loss.names, loss.space.from_unit(point), loss.bounds, strict=True)
    if bound := [name for name, x, bounds in values if bound_reached(x, bounds)]:
        yield (
            f"On a bound of the search range: {', '.join(bound)}. Standard errors do not hold "
            "there, and intervals are one-sided."
        )
