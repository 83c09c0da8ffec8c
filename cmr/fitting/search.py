"""A loss as optimizers see it: over the unit cube, with every evaluation recorded."""

from collections.abc import Callable

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting.checkpoint import Checkpoint
from cmr.fitting.losses import Loss


class Search:
    """Evaluates batches of points for one fit.

    Optimizers are deterministic, so a fit resumes by running again from its start and reading
    the losses that its checkpoint already holds.
    """

    def __init__(
        self, loss: Loss, checkpoint: Checkpoint, report: Callable[[int, float], None]
    ) -> None:
        self.loss = loss
        self.evaluations = 0
        self.is_flat = True
        self.history: list[tuple[int, float, float]] = []
        self._checkpoint = checkpoint
        self._calls = 0
        self._report = report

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
        key, checksum = str(self._calls), float(points.sum())
        self._calls += 1
        if key not in self._checkpoint.done:
            loss = self.loss if seed is None else self.loss.resampled(seed, effort)
            losses = loss.batch(loss.space.from_unit(points))
            self._checkpoint.add(key, (checksum, losses.tolist()))
        expected, losses = self._checkpoint.done[key]
        if abs(checksum - expected) > 1e-6:
            raise InputError(
                f"the search has left the path that {self._checkpoint.path} recorded, as it can "
                "after a library is upgraded; delete that file to start again"
            )
        return np.array(losses)
