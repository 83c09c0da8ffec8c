"""Partial pooling of a squared error: the stages, and the results in the parameters' units."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from cmr.data.arrays import Array
from cmr.fitting import ParameterSpace, SquaredError
from cmr.fitting.uncertainty import Z_90
from cmr.models import Model
from cmr.studies import laplace, rounds
from cmr.studies.hierarchy import expit
from cmr.studies.laplace import Normal
from cmr.studies.pooled_fits import (
    Distribution,
    Pooling,
    population_of,
    starting_logits,
    with_values,
)
from cmr.studies.population import from_logit, moments
from cmr.studies.runner import Outcome, Record, derived_seed

_JACOBIAN_SHIFT = 0.4
_UNSETTLED = 0.5


def pool_moments(job: Pooling) -> tuple[Outcome, list[str], Distribution]:
    """Each group's fit by name, the notes, and the distribution."""
    loss, seed, model, region = job.spec.loss, job.seed, job.model, job.spec.region()
    space, objective = loss.space, cast(SquaredError, loss.objective)

    def fit_all(threads: int) -> Record:
        start = starting_logits(space, job.spec.fit(loss.data, seed, threads).parameters)
        around = Normal(start, _JACOBIAN_SHIFT**2 * np.eye(len(start)))
        weights = laplace.cell_weights(objective.with_threads(threads), space, around, seed)
        return {"start": start, "weights": weights}

    def posterior(name: str, prior: Normal, guess: Normal, threads: int) -> Normal:
        own, noise = job.data_of(name), derived_seed(seed, "group", name)
        objective.on(own, model)  # a group that could not be scored at the end fails now
        asked: dict[str, Any] = {"measures": objective.measures, "drop_uninformed": True}
        errors = SquaredError(model, own, "auto", noise, threads, **asked)
        return laplace.of_moments(errors, space, prior, guess, weights, region)

    def describe(name: str, mean: Array, covariance: Array, threads: int) -> Record:
        values = space.from_unit(region.pull_in(expit(mean[None]))[0])
        own = with_values(model, space, values)
        return job.group_fit(name, own, space, _in_cube(mean, covariance), threads)

    with job.checkpoint() as saved:
        run = partial(job.runner.stage, saved)
        first = run({"all lists": fit_all}).results["all lists"]
        weights = {cell: np.array(row) for cell, row in first["weights"].items()}
        ended = rounds.alternate(job.groups, np.array(first["start"]), posterior, run)
        found = ended.found
        rows = zip(ended.names, found.means, found.total_covariances, strict=True)
        tasks = {rounds.task_name(row[0], found): partial(describe, *row) for row in rows}
        outcome = run(tasks, partial=False)

    results = dict(zip(ended.names, outcome.results.values(), strict=True))
    notes = [
        *loss.notes,
        "Pooling by simulation gives no standard error of a mean, since that would change with "
        "the seed. To compare groups, fit a level of the parameter and use result.contrast.",
    ]
    if ended.movement > _UNSETTLED:
        notes.append(
            f"Pooling had not settled after {ended.count} rounds: some estimates still moved by "
            f"{ended.movement:.1f} of their errors. Try another seed, or free fewer parameters."
        )
    outcome = replace(outcome, results=results, failures=ended.failures)
    return outcome, notes, _distribution(model, space, found)


def _in_cube(point: Array, covariance: Array) -> Array:
    """Convert a covariance from logits to the unit cube, using mean slopes over 90% intervals."""
    reach = Z_90 * np.sqrt(covariance.diagonal())
    slopes = (expit(point + reach) - expit(point - reach)) / (2 * reach)
    return np.asarray(covariance * slopes * slopes[:, None])


def _distribution(model: Model, space: ParameterSpace, found: rounds.Pooled) -> Distribution:
    from scipy.special import ndtri

    rows = []
    for location, scale, bounds, warp in zip(
        found.location, found.scale, space.bounds, space.warps, strict=True
    ):
        quartiles = from_logit(location + scale * ndtri([0.25, 0.5, 0.75]), bounds, warp)
        rows.append([*moments(location, scale, bounds, warp), np.nan, *quartiles])
    names = ["mean", "sd", "mean_se", "lower_quartile", "median", "upper_quartile"]
    columns = dict(zip(names, np.transpose(rows), strict=True))
    return Distribution(population_of(model, space, columns), columns)
