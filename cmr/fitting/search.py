"""A loss as optimizers see it: over the unit cube, with every evaluation recorded."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import CheckpointError
from cmr.fitting.losses import Loss
from cmr.fitting.objective import IMPOSSIBLE_LIST, SCORES_PER_CALL, Linearization
from cmr.fitting.records import Checkpoint
from cmr.fitting.space import StableRegion
from cmr.fitting.squared_error import SquaredError
from cmr.fitting.uncertainty import SCORE_SHIFT, rough_covariance
from cmr.seeds import seed_number

LEAST_EFFORT = 0.4
"""The share of the loss's repeats for one point.

Many noisy points tell the search more than a few precise points would.
"""

RESCORE_EFFORT = 16
"""A reported loss simulates this many times the search's lists, so that noise adds little to it."""

STARTS = 8
"""How many points a search sets out from at once."""

_PENALTY = 30
"""An unstable point gets the loss of its `pull_in` point, times 1 + _PENALTY × distance²."""


class Finalists(NamedTuple):
    """What a search found, as (points, free)."""

    points: Array
    linear: Linearization | None = None
    """The residuals near the best point, if the search has estimated them."""
    has_converged: bool | None = None
    """None if the search cannot tell."""
    minima: Sequence[Array] = ()
    """Where the search's separate descents ended, if it has any."""
    passed: Sequence[Array] = ()
    """Points that are not minima, but whose loss was close to the best."""


class Log:
    """The evaluations of one fit: their history, and their values in the checkpoint.

    Optimizers are deterministic, so a fit resumes by running again from its start and reading the
    values that its checkpoint already holds. Three batches are recomputed, to check that the loss
    is unchanged.
    """

    def __init__(self, checkpoint: Checkpoint, report: Callable[[int, float], None]) -> None:
        self.evaluations = 0
        self._has_varied = False
        self.history: list[tuple[int, float, float]] = []
        self._checkpoint = checkpoint
        self._batches = 0
        recorded = len(checkpoint.done)
        self._repeated = {str(each) for each in (0, recorded // 2, recorded - 1)}
        self._report = report

    def add_step(self, losses: Array) -> None:
        """Count a batch of losses against the budget, and show it."""
        self.evaluations += len(losses)
        self._has_varied |= bool(losses.min() != losses.max())
        self.history.append((self.evaluations, float(losses.min()), float(np.median(losses))))
        self._report(len(losses), float(losses.min()))

    def is_flat(self, is_noisy: bool) -> bool:
        """Whether all points had the same loss. A noisy loss is compared only within batches."""
        return not self._has_varied and (is_noisy or len({step[1] for step in self.history}) == 1)

    def values(self, points: Array, compute: Callable[[], Array]) -> Array:
        """The next batch's (points, values): from the checkpoint, or else computed and saved."""
        key, saved = str(self._batches), self._checkpoint
        self._batches += 1
        if key not in saved.done:
            values = compute().astype("<f8").reshape(len(points), -1)
            if saved.path is not None:
                saved.add(key, (float(points.sum()), b64encode(values.tobytes()).decode()))
            return values
        checksum, text = saved.done[key]
        if abs(points.sum() - checksum) > 1e-6:
            raise CheckpointError(
                f"the search has left the path that {saved.path} recorded, as it can after a "
                "library is upgraded; delete that file to start again"
            )
        values = np.frombuffer(b64decode(text), "<f8").reshape(len(points), -1)
        if key in self._repeated:
            saved.require_same(values.ravel().tolist(), compute().ravel().tolist())
        return values


@dataclass(frozen=True)
class Search:
    """Evaluates a loss at batches of points, shaped (points, free).

    In each method, `seed` replaces the loss's seed, and `effort` multiplies its simulations.
    """

    loss: Loss
    region: StableRegion
    log: Log

    def variance(self, residuals: Array, simulated: float = 0) -> float:
        """The variance of a typical residual of a squared error."""
        return cast(SquaredError, self.loss.objective).variance(residuals, simulated)

    def repeats(self, effort: float) -> float:
        """The mean number of simulations per list that a squared error runs at this `effort`."""
        objective = cast(SquaredError, self.loss.objective).resampled(0, effort)
        return objective.repeats * objective.share

    def covariance(self, linear: Linearization) -> Array:
        """(free, free) covariance of a squared error's estimate, from the residuals near it."""
        return rough_covariance(cast(SquaredError, self.loss.objective).derivatives_of(linear))

    def losses(self, points: Array, seed: int | None = None, effort: float = 1) -> Array:
        """The loss at each point, with a penalty if it is unstable, logged as a search step."""
        stable = self.region.pull_in(points)
        losses = self.rescore(stable, seed, effort)
        distances = np.square(np.clip(points, 0, 1) - stable).sum(axis=1)
        losses = losses + np.abs(losses) * _PENALTY * distances
        self.log.add_step(losses)
        return losses

    def residuals(self, points: Array, seed: int, effort: float) -> Array:
        """Each point's residuals, with shape (points, cells), logged as a step of the search."""
        residuals = self._evaluate("residuals", points, seed, effort)
        self.log.add_step(np.square(residuals).sum(axis=1))
        return residuals

    def scores(self, points: Array) -> tuple[Array, Array, Array]:
        """A likelihood's loss, gradient and information matrix, logged as a search step.

        Returns
        -------
        (points,), (points, free) and (points, free, free)
        """
        n_free = points.shape[1]

        def summed(some: Array) -> Array:
            shifts = np.where(some < 0.5, SCORE_SHIFT, -SCORE_SHIFT)[..., None]
            around = np.hstack([some[:, None], some[:, None] + shifts * np.eye(n_free)])
            terms = self.loss.objective.terms(self.candidates(around.reshape(-1, n_free)))
            terms = np.reshape(cast(Array, terms), (len(some), n_free + 1, -1))
            changes = terms[:, 1:] - terms[:, :1]
            scores = np.where(np.abs(changes) < IMPOSSIBLE_LIST / 2, changes, 0) / shifts
            centred = scores - scores.mean(axis=2, keepdims=True)
            information = (centred @ centred.swapaxes(1, 2)).reshape(len(some), -1)
            return np.c_[terms[:, 0].sum(axis=1), scores.sum(axis=2), information]

        calls = min(len(points), -(-points.size * len(self.loss.data) // SCORES_PER_CALL))
        groups = np.array_split(points, calls)
        found = self.log.values(points, lambda: np.vstack([summed(each) for each in groups]))
        self.log.add_step(found[:, 0].repeat(n_free + 1))
        information = found[:, n_free + 1 :].reshape(-1, n_free, n_free)
        return found[:, 0], found[:, 1 : n_free + 1], information

    def starts(
        self, first: Array | None, count: int, screened: int, rng: np.random.Generator
    ) -> Array:
        """`count` starting points: `first` if given, then the best points of a Latin hypercube.

        The hypercube has `screened` points for each start that is taken from it.
        """
        given = np.empty((0, len(self.loss.space))) if first is None else first[None]
        if size := screened * (count - len(given)):
            # By hand, since importing `scipy.stats` takes longer than a small fit.
            strata = rng.random((size, given.shape[1])).argsort(axis=0)
            spread = self.region.pull_in((strata + rng.random(strata.shape)) / size)
            best = np.argsort(self.losses(spread, seed_number(rng), LEAST_EFFORT))
            given = np.vstack([given, spread[best]])
        return self.region.pull_in(given[:count])

    def rescore(self, points: Array, seed: int | None, effort: float) -> Array:
        """The loss at stable points. The evaluations do not count against the budget."""
        return self._evaluate("evaluate", points, seed, effort)[:, 0]

    def candidates(self, points: Array) -> Array:
        """The whole `Model.vector` at each of the points."""
        return self.loss.space.candidates_at(points)

    def _evaluate(self, method: str, points: Array, seed: int | None, effort: float) -> Array:
        objective = self.loss.objective
        objective = objective if seed is None else objective.resampled(seed, effort)
        return self.log.values(points, lambda: getattr(objective, method)(self.candidates(points)))
