"""A loss as optimizers see it: over the unit cube, with every evaluation recorded."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting.checkpoint import Checkpoint
from cmr.fitting.losses import CurveLoss, Loss
from cmr.fitting.squared_error import SquaredError
from cmr.fitting.stability import StableRegion

_PENALTY = 30
"""An unstable point scores as the stable one that stands in for it, times 1 + this × distance²."""


class Log:
    """The evaluations of one fit: their history, and their values in the checkpoint.

    Optimizers are deterministic, so a fit resumes by running again from its start and reading the
    values that its checkpoint already holds.
    """

    def __init__(self, checkpoint: Checkpoint, report: Callable[[int, float], None]) -> None:
        self.evaluations = 0
        self.is_flat = True
        self.history: list[tuple[int, float, float]] = []
        self._checkpoint = checkpoint
        self._batches = 0
        self._report = report

    def add_step(self, losses: Array) -> None:
        """Count a batch of losses against the budget, and show it."""
        self.evaluations += len(losses)
        self.is_flat &= bool(losses.min() == losses.max())
        self.history.append((self.evaluations, float(losses.min()), float(np.median(losses))))
        self._report(len(losses), float(losses.min()))

    def values(self, points: Array, compute: Callable[[], Array]) -> Array:
        """The next batch's (points, values): from the checkpoint, or else computed and saved."""
        key, checksum = str(self._batches), float(points.sum())
        self._batches += 1
        if key in self._checkpoint.done:
            expected, text = self._checkpoint.done[key]
            if abs(checksum - expected) > 1e-6:
                raise InputError(
                    f"the search has left the path that {self._checkpoint.path} recorded, as it "
                    "can after a library is upgraded; delete that file to start again"
                )
            return np.frombuffer(b64decode(text), "<f8").reshape(len(points), -1)
        values = compute().astype("<f8")
        if self._checkpoint.path is not None:
            self._checkpoint.add(key, (checksum, b64encode(values.tobytes()).decode()))
        return values.reshape(len(points), -1)


@dataclass(frozen=True)
class Search:
    """Evaluates a loss at batches of points, shaped (points, free).

    `seed` picks other noise than the loss's own, and `effort` multiplies its simulations.
    """

    loss: Loss
    region: StableRegion
    log: Log

    @property
    def squared_error(self) -> SquaredError:
        """The loss's objective, for the steps that only a squared error has."""
        assert isinstance(self.loss.objective, SquaredError)
        return self.loss.objective

    def losses(self, points: Array, seed: int | None = None, effort: float = 1) -> Array:
        """The loss at any points, as a step of the search."""
        stable = self.region.pull_in(points)
        losses = self.rescore(stable, seed, effort)
        distances = np.square(np.clip(points, 0, 1) - stable).sum(axis=1)
        losses = losses + np.abs(losses) * _PENALTY * distances
        self.log.add_step(losses)
        return losses

    def residuals(self, points: Array, seed: int, effort: float) -> Array:
        """A squared error's (points, cells), as a step of the search."""
        residuals = self._evaluate(CurveLoss.residuals, points, seed, effort)
        self.log.add_step(np.square(residuals).sum(axis=1))
        return residuals

    def rescore(self, points: Array, seed: int | None, effort: float) -> Array:
        """The loss at stable points, but not as a step of the search."""
        return self._evaluate(type(self.loss).batch, points, seed, effort)[:, 0]

    def _evaluate(
        self, method: Callable[..., Array], points: Array, seed: int | None, effort: float
    ) -> Array:
        loss = self.loss if seed is None else self.loss.resampled(seed, effort)
        return self.log.values(points, lambda: method(loss, loss.space.from_unit(points)))
