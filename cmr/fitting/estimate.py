"""From a search's finalists to the estimate: its loss, its errors, and what to watch for."""

from dataclasses import dataclass

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting import uncertainty
from cmr.fitting.gauss_newton import linearize, shortfall
from cmr.fitting.losses import CurveLoss, Loss
from cmr.fitting.optimizers import Finalists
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

_BETWEEN = {
    "lists": (
        f"With fewer than {FEWEST_SUBJECTS} subjects, standard errors are between lists: they hold "
        "for these subjects, not for others."
    ),
    "sessions": (
        f"With fewer than {FEWEST_SUBJECTS} subjects, standard errors are between sessions: they "
        "hold for these subjects, not for others."
    ),
    "cells": (
        "Published curves do not say how their points covary, so standard errors take them as "
        "independent."
    ),
    "residuals": (
        "A curve has no standard errors, so those of the parameters are rough: they take the "
        "misfit as independent noise of one size."
    ),
}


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
    notes = search.region.notes(point)
    if isinstance(search.loss, CurveLoss):
        linear = linear or linearize(search, point, budget, rng)
        errors = uncertainty.of_squared_error(loss.space, linear, search.squared_error.sampling)
        # Within a true minimum's own uncertainty, the loss varies by about one unit a parameter.
        if shortfall(search, point, linear, seed_number(rng)) > 10 + len(point):
            notes.append(
                "The search stopped short of the minimum by more than the standard errors allow. "
                "Raise budget, or start it from this result."
            )
    else:
        errors = uncertainty.of_sum(loss, point)

    # The winner of a noisy contest is also its luckiest entrant, so score it once more.
    reported = Search(loss, search.region, search.log)
    value = float(reported.rescore(point[None], seed_number(rng), RESCORE_EFFORT)[0])
    loss_error = 0.0
    if isinstance(loss, CurveLoss):
        loss_error = _simulation_error(reported, point, rng)
        if loss.objective.chi_square and value > POOR_FIT * len(loss.target):
            notes.append(
                f"The model does not describe these data: χ² is {value:,.0f} on {len(loss.target)} "
                "cells, where a true model gives about 1 a cell. The estimates are its closest "
                "approach, so see where it misses before you interpret them."
            )
    if errors is None:
        notes.append("There are no standard errors, as the loss gives no term for each list.")
    elif errors.between in _BETWEEN:
        notes.append(_BETWEEN[errors.between])
    values = zip(loss.names, loss.space.from_unit(point), loss.bounds, strict=True)
    if bound := [name for name, value, bounds in values if bound_reached(value, bounds)]:
        notes.append(
            f"On a bound of the search range: {', '.join(bound)}. Standard errors do not hold "
            "there, and intervals are one-sided."
        )
    return Estimate(point, value, loss_error, errors, notes)


def _simulation_error(search: Search, point: Array, rng: np.random.Generator) -> float:
    """The standard error of a rescored sum of squares, from the spread of cheaper simulations."""
    runs = [search.residuals(point[None], seed_number(rng), 1)[0] for _ in range(_NOISE_SAMPLES)]
    mean = np.mean(runs, axis=0)
    return float(2 * np.std(runs @ mean, ddof=1) / np.sqrt(RESCORE_EFFORT))
