"""The rounds of pooling by simulation: each group's parameters, and their distribution.

All of it happens in logits of the unit cube, where the parameters are taken as independent normals.
Each round finds every group's posterior, and then moves the distribution's locations and
scales toward the best marginal likelihood. This is EM with longer steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.studies.hierarchy import MEAN_PRIOR_SD
from cmr.studies.laplace import Normal
from cmr.studies.runner import Outcome, Record, Tasks, derived_seed

FIRST_SCALE = 0.6
MOST_ROUNDS = 7

_SETTLED = 0.1
"""Rounds end once the estimates move by less than this many standard errors."""

_WIDEST_SCALE = 3.0
_LIKELIEST_SCALE = 0.5
"""The mode of a gamma(2) prior on each scale, which keeps it off both 0 and infinity."""

_REACH = 0.4
"""How far a location, or the log of a scale, may move in one round."""

_DAMPING = 0.1
"""A step is at most 1 / _DAMPING times as long as EM's step, so that it does not follow noise."""


@dataclass(frozen=True)
class Pooled:
    """The distribution over groups, and each group's place in it, in logits.

    Attributes
    ----------
    location, scale : (free,)
    location_covariance : (free, free)
    means : (groups, free)
    covariances : (groups, free, free)
        Each group's covariance if the location were known.
    """

    location: Array
    scale: Array
    location_covariance: Array
    means: Array
    covariances: Array

    @property
    def prior(self) -> Normal:
        return Normal(self.location, np.diag(self.scale**2))

    @property
    def total_covariances(self) -> Array:
        """(groups, free, free) covariances that include the uncertainty of the population mean."""
        pull = self.covariances / self.scale**2
        return self.covariances + pull @ self.location_covariance @ pull.swapaxes(1, 2)


def update(last: Pooled, means: Array, covariances: Array) -> Pooled:
    """A Newton step from the last distribution, given the groups' posteriors under it."""
    n, scale, identity = len(means), last.scale, np.eye(len(last.scale))
    offsets = (means - last.location) / scale
    # The share of the prior's variance that a group's data remove, summed over groups.
    sizes, axes = np.linalg.eigh(n * identity - covariances.sum(axis=0) / scale / scale[:, None])
    information = axes * np.maximum(sizes, 0) @ axes.T + np.diag(scale / MEAN_PRIOR_SD) ** 2
    slope = offsets.sum(axis=0) - last.location * scale / MEAN_PRIOR_SD**2
    step = scale * np.linalg.solve(information + _DAMPING * n * identity, slope)
    step /= max(1, np.abs(step).max() / _REACH)

    informed = information.diagonal()
    slope = n * offsets.var(axis=0) - informed * (n - 1) / n + 1 - scale / _LIKELIEST_SCALE
    growth = np.clip(slope / (2 * (informed + _DAMPING * n)), -_REACH, _REACH)
    return Pooled(
        last.location + step,
        np.minimum(scale * np.exp(growth), _WIDEST_SCALE),
        np.linalg.inv(information) * scale * scale[:, None],
        means + covariances @ (step / scale**2),
        covariances,
    )


@dataclass(frozen=True)
class Rounds:
    """The result of `alternate`. `movement` is the last round's change, in standard errors."""

    found: Pooled
    names: list[str]
    failures: dict[str, str]
    count: int
    movement: float


def alternate(
    names: list[str],
    start: Array,
    posterior: Callable[[str, Normal, Normal, int], Normal],
    run: Callable[[Tasks], Outcome],
    most_rounds: int = MOST_ROUNDS,
) -> Rounds:
    """Alternate between the groups' posteriors and their distribution, until both settle.

    `posterior` takes a group's name, the prior, a guess and a number of threads.
    """

    def task(name: str, row: int, last: Pooled, threads: int) -> Record:
        guess = Normal(last.means[row], last.covariances[row])
        return posterior(name, last.prior, guess, threads)._asdict()

    failures: dict[str, str] = {}
    scale, n = np.full(len(start), FIRST_SCALE), len(names)
    near = np.diag(scale**2)
    found = Pooled(start, scale, near, np.tile(start, (n, 1)), np.tile(near, (n, 1, 1)))
    count, movement = 0, np.inf
    while count < most_rounds and movement > _SETTLED:
        count, last = count + 1, found
        tasks = {task_name(n, last): partial(task, n, row, last) for row, n in enumerate(names)}
        outcome, named = run(tasks), dict(zip(tasks, names, strict=True))
        failures |= {named[each]: why for each, why in outcome.failures.items()}
        names = [named[each] for each in outcome.results]
        if len(names) < 2:
            name, why = next(iter(failures.items()))
            raise InputError(f"too few groups are left to pool. {name}: {why}")
        means, covariances = (
            np.array([each[part] for each in outcome.results.values()]) for part in Normal._fields
        )
        found = update(last, means, covariances)
        errors = np.sqrt(found.total_covariances.diagonal(0, 1, 2))
        moves = np.median(np.abs(found.means - means) / errors, axis=0)
        movement = float(max(*moves, *np.abs(np.log(found.scale / last.scale)) * 2))
    return Rounds(found, names, failures, count, movement)


def task_name(group: str, given: Pooled) -> str:
    """A name that depends on the task's input, so that a checkpoint gives no stale result."""
    return f"{group} (round {derived_seed(0, given.location):x})"
