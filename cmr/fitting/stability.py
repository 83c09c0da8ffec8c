"""Keep a search where a model's steps are stable."""

from numbers import Real

import numpy as np

from cmr.data import StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting.space import ParameterSpace

MAX_OSCILLATION = 2.0
"""Past this index total activity swings from step to step, and results are an artefact of dt."""

_BISECTIONS = 14


class StableRegion:
    """The points of a space's unit cube whose oscillation index is at or under a limit.

    If the fixed parameters leave no such point, or `limit` is None, it is the whole cube.
    """

    def __init__(self, space: ParameterSpace, lists: StudyLists, limit: float | None) -> None:
        if limit is not None and not (isinstance(limit, Real) and limit > 0):
            raise InputError(f"max_oscillation must be a number above 0 or None, not {limit!r}")
        self._space, self._lists = space, lists
        self.limit = np.inf if limit is None else float(limit)
        slopes = self.slopes(np.full(len(space), 0.5))
        self._matters, self._calmest = slopes != 0, (slopes < 0) * 1.0
        if self.index(self._calmest[None])[0] >= self.limit or not self._matters.any():
            self.limit = np.inf

    def index(self, points: Array) -> Array:
        """The oscillation index at each of (points, free)."""
        candidates = self._space.candidates(self._space.from_unit(points))
        return self._space.model.oscillations(candidates, self._lists.width, self._lists)

    def slopes(self, point: Array) -> Array:
        """The gradient of the index at a point."""
        shifts = 1e-4 * np.eye(len(point))
        above, below = np.clip(point + shifts, 0, 1), np.clip(point - shifts, 0, 1)
        return (self.index(above) - self.index(below)) / (above - below).diagonal()

    def pull_in(self, points: Array) -> Array:
        """The points, with any outside moved toward the most stable values until inside."""
        points = np.clip(points, 0, 1)
        if self.limit == np.inf or not (outside := self.index(points) > self.limit).any():
            return points
        unstable = points[outside]
        stable = np.where(self._matters, self._calmest, unstable)
        for _ in range(_BISECTIONS):
            middle = (stable + unstable) / 2
            is_stable = self.index(middle)[:, None] <= self.limit
            stable = np.where(is_stable, middle, stable)
            unstable = np.where(is_stable, unstable, middle)
        points[outside] = stable
        return points

    def notes(self, point: Array) -> list[str]:
        """What a user should know of the index at the fitted point."""
        index = self.index(point[None])[0]
        text = f"The oscillation index, dt/τ·(κ + λ(n − 1)), is {index:.2f}: "
        if index > MAX_OSCILLATION:
            return [
                f"{text}above {MAX_OSCILLATION:g}, so total activity oscillates from step to step "
                "and the fit depends strongly on dt."
            ]
        if index > 0.99 * self.limit:
            return [
                f"{text}at the search's limit, which keeps the steps stable. A smaller dt would "
                "allow stronger inhibition."
            ]
        return []
