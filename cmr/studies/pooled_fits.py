"""`fit_each` with partial pooling: the stages that it runs, and its results in natural units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting import FitResult, ParameterSpace, SquaredError, records
from cmr.fitting.records import Checkpoint
from cmr.fitting.uncertainty import Uncertainty
from cmr.models import Model
from cmr.models.model import fitted_to
from cmr.studies import pooling, posteriors
from cmr.studies.population import Population, from_logit, moments
from cmr.studies.posteriors import Normal, expit, logit
from cmr.studies.runner import Outcome, Record, Runner, derived_seed
from cmr.studies.spec import FitSpec, whole_record

FEWEST_GROUPS = 4
MOST_ROUNDS = 40
MOST_SIMULATED_ROUNDS = 7

_ALL = "all lists"
_START_MARGIN = 0.15
"""A value on a bound has no logit, so pooling starts this far inside the unit cube."""

_JACOBIAN_SHIFT = 0.4
_QUARTILE = 0.6745
_UNSETTLED = 0.5
_SCORING_EFFORT = 4


@dataclass(frozen=True)
class Distribution:
    """The parameters' distribution over groups, and the columns of the summary that describe it."""

    population: Population
    columns: dict[str, list[float]]


def fit_pooled(
    spec: FitSpec,
    groups: list[str],
    data_of: Callable[[str], RecallData],
    seed: int,
    runner: Runner,
    settings: dict[str, Any],
) -> tuple[Outcome, list[str], Distribution]:
    """Each group's fit by name, the notes, and the distribution."""
    _check(spec, groups, settings["by"])
    loss, space, objective = spec.loss, spec.loss.space, spec.loss.objective
    # As a fitted model, it accepts a group that lacks one of the conditions.
    shared, region = fitted_to(loss.model, loss.data.lists, space.names), spec.region()

    def place(values: Any) -> Array:
        return logit(space.to_unit(np.clip(values, *np.transpose(space.bounds))), _START_MARGIN)

    def fit_all(threads: int) -> Record:
        fitted = spec.fit(loss.data, seed, threads).model
        start = place([fitted.value(name) for name in space.names])
        around = Normal(start, _JACOBIAN_SHIFT**2 * np.eye(len(start)))
        weights = posteriors.cell_weights(
            cast(SquaredError, objective).with_threads(threads), space, around, seed
        )
        return {"start": start, "weights": weights}

    def posterior(name: str, prior: Normal, guess: Normal, threads: int) -> Normal:
        own, noise = data_of(name), derived_seed(seed, "group", name)
        if objective.is_likelihood:
            likelihood = objective.on(own, shared).with_threads(threads)
            return posteriors.of_likelihood(likelihood, space, prior, guess, noise)
        asked: dict[str, Any] = {"measures": objective.measures, "drop_uninformed": True}
        errors = SquaredError(shared, own, "auto", noise, threads, **asked)
        return posteriors.of_moments(errors, space, prior, guess, weights, region)

    def describe(name: str, mean: Array, covariance: Array, threads: int) -> Record:
        own, point = data_of(name), region.pull_in(expit(mean[None]))[0]
        model = _with_values(shared, space, space.from_unit(point))
        scored = objective.on(own, model).with_threads(threads)
        result = FitResult(
            model=model,
            loss=scored.resampled(seed, _SCORING_EFFORT).score(),
            bounds=space.ranges,
            criterion=scored.to_dict(),
            search={"pooling": "partial", "seed": seed},
            data=records.data_record(own),
            history=[],
            notes=scored.notes,
            software=records.software(),
            seconds=0.0,
            uncertainty=_uncertainty(space, mean, covariance),
        )
        return whole_record(result, own)

    with Checkpoint(runner.checkpoint, settings) as saved:
        run = partial(runner.stage, saved)
        # A likelihood's fit to unlike subjects tends to end far along a ridge, which is slow to
        # leave, so its rounds start from the model's own values.
        first: Record = {"start": place(space.x), "weights": {}}
        if objective.is_noisy:
            first = run({_ALL: fit_all}).results[_ALL]
        weights = {cell: np.array(row) for cell, row in first["weights"].items()}
        most = MOST_SIMULATED_ROUNDS if objective.is_noisy else MOST_ROUNDS
        rounds = pooling.alternate(groups, np.array(first["start"]), posterior, run, most)
        found = rounds.found
        rows = zip(rounds.names, found.means, found.total_covariances, strict=True)
        tasks = {pooling.task_name(row[0], found): partial(describe, *row) for row in rows}
        outcome = run(tasks, partial=False)

    results = dict(zip(rounds.names, outcome.results.values(), strict=True))
    notes = list(loss.notes)
    if rounds.movement > _UNSETTLED:
        notes.append(
            f"Pooling had not settled after {rounds.count} rounds: some estimates still moved by "
            f"{rounds.movement:.1f} of their errors. Try another seed, or free fewer parameters."
        )
    outcome = replace(outcome, results=results, failures=rounds.failures)
    return outcome, notes, _distribution(shared, space, found)


def _check(spec: FitSpec, groups: list[str], by: list[str]) -> None:
    if len(groups) < FEWEST_GROUPS:
        raise InputError(
            f"partial pooling learns a spread from the groups, and {len(groups)} are too few; "
            f"give {FEWEST_GROUPS} or more, or leave pooling out"
        )
    if not (spec.loss.objective.is_likelihood or spec.loss.objective.measures):
        raise InputError("partial pooling needs a likelihood or a squared error of measures")
    for name in spec.loss.names:
        if set(by) <= set(spec.loss.model.declaration(name).fields):
            raise InputError(f"{name} belongs to one group, so it cannot be pooled; drop its level")


def _with_values(model: Model, space: ParameterSpace, values: Any) -> Model:
    return model.replace(**dict(zip(space.names, map(float, values), strict=True)))


def _uncertainty(space: ParameterSpace, point: Array, covariance: Array) -> Uncertainty:
    """A covariance of logits as one in the unit cube, by the slope across 90% of each."""
    reach = 1.645 * np.sqrt(covariance.diagonal())
    slopes = (expit(point + reach) - expit(point - reach)) / (2 * reach)
    return Uncertainty((covariance * slopes * slopes[:, None]).tolist(), space.warps, "lists", None)


def _distribution(model: Model, space: ParameterSpace, found: pooling.Pooled) -> Distribution:
    errors, rows = np.sqrt(found.location_covariance.diagonal()), []
    for location, scale, error, bounds, warp in zip(
        found.location, found.scale, errors, space.bounds, space.warps, strict=True
    ):
        mean, sd = moments(location, scale, bounds, warp)
        low, high = (moments(location + shift, scale, bounds, warp)[0] for shift in (-error, error))
        quartiles = from_logit(location + scale * _QUARTILE * np.array([-1, 0, 1]), bounds, warp)
        rows.append([mean, (high - low) / 2, sd, *quartiles])
    names = ["mean", "mean_se", "sd", "lower_quartile", "median", "upper_quartile"]
    columns = dict(zip(names, np.transpose(rows).tolist(), strict=True))
    spread = dict(zip(space.names, columns["sd"], strict=True))
    population = Population(_with_values(model, space, columns["mean"]), spread, space.ranges)
    return Distribution(population, columns)
