"""Choose the estimate from a search's finalists, and compute its loss, errors and notes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting.contrasts import few_subjects
from cmr.fitting.gauss_newton import linearize
from cmr.fitting.losses import Loss
from cmr.fitting.objective import Linearization
from cmr.fitting.quadratic import REACHES, Quadratic
from cmr.fitting.search import RESCORE_EFFORT, Finalists, Search
from cmr.fitting.space import bound_reached
from cmr.fitting.uncertainty import (
    FEWEST_SUBJECTS,
    Z_90,
    Derivatives,
    Uncertainty,
    sampling_units,
    sandwich,
)
from cmr.models.conditions import Conditions
from cmr.notes import Note, listed
from cmr.seeds import seed_number


@dataclass(frozen=True)
class Estimate:
    point: Array
    loss: float
    loss_error: float
    uncertainty: Uncertainty | None
    notes: list[str]


@dataclass(frozen=True)
class _Near:
    """The `Neighbourhood` of a search's best point."""

    search: Search
    point: Array
    linear: Linearization | None
    budget: int
    rng: np.random.Generator

    def candidates(self, points: Array) -> Array:
        return self.search.candidates(points)

    def linearization(self) -> Linearization:
        return self.linear or linearize(self.search, self.point, self.budget, self.rng)


def estimate(
    search: Search, searches: list[Finalists], loss: Loss, budget: int, rng: np.random.Generator
) -> Estimate:
    """Choose the best finalist on fresh noise, and assess it.

    `loss` is the loss to report. The search may have used a reweighted copy of it.
    """
    if search.log.is_flat(loss.objective.is_noisy):
        raise InputError(
            "every candidate had the same loss, so nothing can be fitted; check that the "
            "free parameters affect the measures, and that recall_period is in ms"
        )
    points = search.region.pull_in(np.vstack([each.points for each in searches]))
    best = 0
    if len(points) > 1:
        best = int(search.rescore(points, seed_number(rng), RESCORE_EFFORT / 2).argmin())
    point, linear = points[best], [each.linear for each in searches for _ in each.points][best]
    notes, errors = search.region.notes(point), None
    found = search.loss.objective.derivatives(_Near(search, point, linear, budget, rng))
    if isinstance(found, str):
        advice = " The bootstrap can give them." if loss.data.recalls.any() else ""
        notes.append(f"There are no standard errors, as {found}.{advice}")
    else:
        errors = sandwich(found, loss.space.warps)
        if rivals := _rivals(search, point, searches, rng):
            errors, widened = errors.spanning(np.array(rivals) - point)
            if names := list(compress(loss.names, widened)):
                text = (
                    f"Quite different values of {listed(names)} fit about as well. The standard "
                    "errors and intervals are widened to span them."
                )
                notes.append(Note(text, names=names))
        if _stopped_short(search, point, found, seed_number(rng)):
            notes.append(
                "The search stopped short of the minimum by more than the standard errors allow. "
                "Raise budget, or give this result's model as start."
            )
        elif all(each.has_converged is False for each in searches):
            notes.append(
                "The search reached its budget before it converged, so estimates may differ "
                "between seeds by more than their standard errors. Raise budget before you "
                "report them."
            )

    # The winner of a noisy contest is also its luckiest entrant, so score it once more.
    reported = Search(loss, search.region, search.log)
    value = float(reported.rescore(point[None], seed_number(rng), RESCORE_EFFORT)[0])
    loss_error = _simulation_error(reported, point, rng) if loss.objective.is_noisy else 0.0
    notes += [*loss.objective.cautions(value), *_cautions(loss, point, errors)]
    if errors and (names := _between_subjects(loss)) and loss.objective.is_likelihood:
        # Lists cannot show how groups of subjects differ by chance, so TIC would mislead too.
        fields = {by for name in names for by in loss.model.declaration(name).fields}
        if errors.between != "subjects" and fields != {"subject"}:
            errors = replace(errors, effective_parameters=None)
        text = f"AIC and BIC are withheld, since {names[0]} differs only between subjects."
        notes.append(Note(text, "between_subjects", names))
    return Estimate(point, value, loss_error, errors, notes)


def _rivals(
    search: Search, point: Array, searches: list[Finalists], rng: np.random.Generator
) -> list[Array]:
    """The other points from the searches that the 90% intervals must be widened to cover.

    Another minimum counts if it would beat `point` in over 5% of the samples of subjects. That is,
    its excess loss must have a z score under `Z_90`.

    For a point that is not a minimum, the limit is `Z_90` / 2. If the loss is quadratic, a point
    that lies k standard errors from the minimum has an excess loss with z = k/2.
    """
    minima = [each for own in searches for each in own.minima if (each != point).any()]
    others = [*minima, *(each for own in searches for each in own.passed)]
    if not others:
        return []
    objective, candidates = search.loss.objective, search.candidates(np.array([point, *others]))
    units = sampling_units(objective.data.lists, objective.model)
    # Several simulations show how much of a difference in loss is their own noise.
    n_runs = RESCORE_EFFORT // 2 if objective.is_noisy else 1
    runs = [
        objective.resampled(seed_number(rng), RESCORE_EFFORT / 4).influence(units, candidates)
        for _ in range(n_runs)
    ]
    gaps = np.array([losses[1:] - losses[0] for losses, _ in runs])
    parts = np.mean([parts[1:] - parts[0] for _, parts in runs], axis=0)
    variances = np.square(parts).sum(axis=1) + gaps.var(axis=0) / max(1, n_runs - 1)
    limits = np.where(np.arange(len(others)) < len(minima), Z_90, Z_90 / 2)
    return list(compress(others, gaps.mean(axis=0) <= limits * np.sqrt(variances)))


def _stopped_short(search: Search, point: Array, found: Derivatives, seed: int) -> bool:
    """Whether one more step would clearly lower the loss."""
    half = 1 / (2 * found.scale)
    near = Quadratic(half * found.gradient, half * found.curvature, half)
    tried = [point, *(near.step(point, reach, search.region) for reach in REACHES[::2])]
    losses = search.rescore(np.array(tried), seed, RESCORE_EFFORT / 4)
    # In units of χ². A simulated loss varies by about one unit a parameter near its minimum.
    allowed = 10 + len(point) if search.loss.objective.is_noisy else 4
    return bool((losses[0] - losses.min()) / half > allowed)


def _simulation_error(search: Search, point: Array, rng: np.random.Generator) -> float:
    """The standard error of a rescored sum of squares, from the spread of cheaper simulations."""
    runs = [
        search.residuals(point[None], seed_number(rng), 1)[0] for _ in range(RESCORE_EFFORT // 2)
    ]
    mean = np.mean(runs, axis=0)
    return float(2 * np.std(runs @ mean, ddof=1) / np.sqrt(RESCORE_EFFORT))


def _between_subjects(loss: Loss) -> list[str]:
    """The free levels and slopes that vary only between subjects."""
    conditions = Conditions(loss.model, loss.data.lists)
    return [n for n in loss.names if n in conditions.varied and conditions.is_between_subjects(n)]


def _cautions(loss: Loss, point: Array, errors: Uncertainty | None) -> Iterator[str]:
    if errors and errors.between in ("lists", "sessions"):
        yield (
            f"With fewer than {FEWEST_SUBJECTS} subjects, or a value that only one has, standard "
            f"errors are between {errors.between}: they hold for these subjects, not for others."
        )
    if errors:
        yield from few_subjects(Conditions(loss.model, loss.data.lists), loss.names, errors.between)
    if errors and errors.between == "cells":
        yield (
            "Published curves do not say how their points covary, so standard errors take them as "
            "independent."
        )
    values = zip(loss.names, loss.space.from_unit(point), loss.bounds, strict=True)
    if bound := [name for name, x, bounds in values if bound_reached(x, bounds)]:
        yield (
            f"On a bound of the search range: {listed(bound)}. Standard errors do not hold "
            "there, and an interval that touches a bound is unreliable."
        )
