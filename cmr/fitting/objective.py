"""A loss as optimizers see it: over the unit cube, with every evaluation recorded."""

import time
from collections.abc import Callable

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting.checkpoint import Checkpoint
from cmr.losses import Loss

_SECONDS_BETWEEN_SAVES = 2


class Objective:
    """Evaluates batches of points for one fit.

    Optimizers are deterministic, so a fit resumes by running again from its start and reading
    the losses that its checkpoint already holds.
    """

    def __init__(
        self, loss: Loss, checkpoint: Checkpoint, report: Callable[[int, float], None]
    ) -> None:
        self.loss = loss
        self._low, self._high = np.transpose(loss.bounds)
        self._warp = np.array([loss.model.declaration(name).warp for name in loss.names])
        self.evaluations = 0
        self.is_flat = True
        self.history: list[tuple[int, float, float]] = []
        self._checkpoint = checkpoint
        self._known: list[tuple[float, list[float]]] = checkpoint.done.setdefault("batches", [])
        self._calls = 0
        self._saved_at = time.monotonic()
        self._report = report

    def parameters(self, points: Array) -> Array:
        shares = np.clip(points, 0, 1) ** self._warp
        return np.minimum(self._low + shares * (self._high - self._low), self._high)

    def point(self, parameters: Array) -> Array:
        return ((parameters - self._low) / (self._high - self._low)) ** (1 / self._warp)

    def __call__(self, points: Array, seed: int | None = None, effort: float = 1) -> Array:
        """The loss at each of (points, free), on the loss's own noise or on that of `seed`."""
        losses = self.rescore(points, seed, effort)
        self.evaluations += len(points)
        self.is_flat &= bool(losses.min() == losses.max())
        self.history.append((self.evaluations, float(losses.min()), float(np.median(losses))))
        self._report(len(points), float(losses.min()))
        return losses

    def rescore(self, points: Array, seed: int | None, effort: float) -> Array:
        """The same, but not as a step of the search."""
        checksum = float(points.sum())
        if self._calls == len(self._known):
            loss = self.loss if seed is None else self.loss.resampled(seed, effort)
            self._known.append((checksum, loss.batch(self.parameters(points)).tolist()))
            if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
                self._checkpoint.save()
                self._saved_at = time.monotonic()
        expected, losses = self._known[self._calls]
        if abs(checksum - expected) > 1e-6:
            raise InputError(
                f"the search has left the path that {self._checkpoint.path} recorded, as it can "
                "after a library is upgraded; delete that file to start again"
            )
        self._calls += 1
        return np.array(losses)


def fresh_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**32, 2**53))
