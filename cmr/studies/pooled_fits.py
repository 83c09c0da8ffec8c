"""What both routes of partial pooling share: the job, each group's fit, and the distribution."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting import FitResult, ParameterSpace, records
from cmr.fitting.records import Checkpoint
from cmr.fitting.uncertainty import Uncertainty
from cmr.models import Model
from cmr.models.model import fitted_to
from cmr.studies.hierarchy import logit
from cmr.studies.population import Population
from cmr.studies.posterior import Posterior
from cmr.studies.runner import Record, Runner
from cmr.studies.spec import FitSpec, whole_record

FEWEST_GROUPS = 4


@dataclass(frozen=True)
class Distribution:
    """The parameters' distribution over groups.

    Attributes
    ----------
    population : Population or None
        None if a mean, an SD, a correlation or a common value has not converged.
    columns : dict
        The columns of `GroupFits.summary` that describe the distribution.
    posterior : Posterior or None
        None for pooling by simulation.
    values : (chains, draws, groups, free) or None
        Each group's draws.
    rhat : dict
        From each group's name to the largest R-hat of its values.
    """

    population: Population | None
    columns: dict[str, Array]
    posterior: Posterior | None = None
    values: Array | None = None
    rhat: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Pooling:
    """A job of partial pooling.

    Attributes
    ----------
    groups : list of str
    group_of : (lists,)
        Each list's index among the groups.
    data_of : callable
        From a group's name to its lists. It raises `InputError` if they cannot be fitted.
    """

    spec: FitSpec
    groups: list[str]
    group_of: Array
    data_of: Callable[[str], RecallData]
    seed: int
    runner: Runner
    settings: dict[str, Any]

    def __post_init__(self) -> None:
        loss, by = self.spec.loss, self.settings["by"]
        require_groups(self.groups, {})
        if not (loss.objective.is_likelihood or loss.objective.measures):
            raise InputError("partial pooling needs a likelihood or a squared error of measures")
        for name in loss.names:
            if set(by) <= set(loss.model.declaration(name).fields):
                raise InputError(
                    f"{name} belongs to one group, so it cannot be pooled; leave it out"
                )

    @cached_property
    def model(self) -> Model:
        """The model, marked as fitted so that it accepts a group that lacks a condition."""
        loss = self.spec.loss
        return fitted_to(loss.model, loss.data.lists, loss.names)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.runner.checkpoint, self.settings)

    def group_fit(
        self, name: str, model: Model, space: ParameterSpace, covariance: Array, threads: int
    ) -> Record:
        """The record of one group's fit, whose `covariance` is in the unit cube."""
        own = self.data_of(name)
        scored = self.spec.loss.objective.on(own, model).with_threads(threads)
        loss = scored.resampled(self.seed, effort=4).score()
        result = FitResult(
            model=model,
            loss=loss,
            bounds=space.ranges,
            criterion=scored.to_dict(),
            search={"pooling": "partial", "seed": self.seed},
            data=records.data_record(own),
            history=[],
            notes=scored.notes,
            software=records.software(),
            seconds=0.0,
            uncertainty=Uncertainty(covariance.tolist(), space.warps, "lists", None),
        )
        return whole_record(result, own)


def require_groups(names: list[str], failures: dict[str, str]) -> None:
    if len(names) < FEWEST_GROUPS:
        why = "".join(f". {name}: {why}" for name, why in list(failures.items())[:1])
        raise InputError(
            f"partial pooling learns a spread from the groups, and {len(names)} are too few; "
            f"give {FEWEST_GROUPS} or more, or leave pooling out{why}"
        )


def starting_logits(space: ParameterSpace, values: dict[str, float]) -> Array:
    """The logits at which pooling starts, kept away from the bounds, where a logit is infinite."""
    inside = np.clip([values[name] for name in space.names], *np.transpose(space.bounds))
    return logit(space.to_unit(inside), margin=0.15)


def population_of(
    model: Model, space: ParameterSpace, columns: dict[str, Array], correlations: Any = None
) -> Population:
    """The population with the summary's means and SDs."""
    spread = dict(zip(space.names, columns["sd"].tolist(), strict=True))
    return Population(
        with_values(model, space, columns["mean"]), spread, space.ranges, correlations
    )


def with_values(model: Model, space: ParameterSpace, values: Any) -> Model:
    return model.replace(**dict(zip(space.names, map(float, values), strict=True)))
