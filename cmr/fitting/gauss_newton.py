"""Damped Gauss-Newton steps on simulated residuals, from several starts.

Each simulation gives a whole vector of residuals, so a few dozen give the Jacobian J and a step.
A search on the loss alone would need hundreds for such a step. The search first takes large, rough
steps from each start. Each of the better starts then becomes a `Descent`. All points are in the
unit cube.
"""

from collections.abc import Sequence

import numpy as np

from cmr.data.arrays import Array
from cmr.fitting.descent import Descent, Terrain
from cmr.fitting.objective import Linearization
from cmr.fitting.quadratic import REACHES, Quadratic
from cmr.fitting.search import LEAST_EFFORT, RESCORE_EFFORT, STARTS, Finalists, Search
from cmr.seeds import seed_number

_ROUNDS = 8
"""The rounds that the last two descents take before the worse one may be dropped."""

_CLOSE = 4
"""A descent is close to the best if it is within this many units of χ²."""

_LARGE_STEPS = 3
_SHIFT = 0.07


def gauss_newton(search: Search, start: Array, budget: int, rng: np.random.Generator) -> Finalists:
    """The best point from several starts, or from `start` alone if the budget is small."""
    terrain = Terrain(search, rng, budget // 4)
    room = search.log.evaluations + budget - terrain.cloud_size - STARTS
    if budget < 11 * _ROUNDS * terrain.cloud_size:  # about what the starts and the heats take
        point = approach(search, start, budget // 4, rng)
        if search.log.is_flat(is_noisy=True):  # a plateau, as where every word is recalled
            point = search.starts(None, 1, STARTS, rng)[0]
        race = _Race([Descent(terrain, point)], room)
    else:
        race = _Race([Descent(terrain, each) for each in _starts(search, start, rng)], room)
        race.heat(_ROUNDS - 2, keep=2)
        affordable = budget // 3 // (_ROUNDS // 2 * terrain.cloud_size)
        race.descents += race.descents[0].probes()[:affordable]
        race.heat(_ROUNDS // 2, keep=4)
        race.heat(_ROUNDS // 2, keep=2)
        race.heat(_ROUNDS)
    return race.finish()


def _starts(search: Search, start: Array, rng: np.random.Generator) -> Array:
    """The better half of the starts, after their large steps."""
    count = min(STARTS, len(start) + 1)
    points = search.starts(start, count, 2 * STARTS, rng)
    for keep in (count + 1) // 2, None:
        for _ in range(_LARGE_STEPS):
            points = np.array([_large_step(search, each, rng, LEAST_EFFORT) for each in points])
        points = points[np.argsort(search.losses(points, seed_number(rng)))[:keep]]
    return points


class _Race:
    """Descents that advance side by side, until the fit has used `room` evaluations."""

    def __init__(self, descents: list[Descent], room: int) -> None:
        self.descents, self._room = descents, room
        self._search, self._rng = descents[0].search, descents[0].terrain.rng
        self._runners_up: list[Array] = []
        self._passed: list[Array] = []

    def heat(self, rounds: int, keep: int | None = None) -> None:
        """Advance the descents and keep the best `keep`, or by default all close to the best."""
        for _ in range(rounds):
            if self.descents[1:] or not self.descents[0].has_begun:
                self._advance(self.descents)
        if not self.descents[1:]:
            return
        losses = self._losses([each.point for each in self.descents], 4 * RESCORE_EFFORT)
        ranked = [self.descents[index] for index in np.argsort(losses)]
        n_close = int(np.sum(losses <= losses.min() + _CLOSE * ranked[0].variance))
        if keep is None:
            keep, self._runners_up = n_close, [each.point for each in ranked[n_close:]]
        self._passed += [each.point for each in ranked[keep:n_close]]
        self.descents = ranked[:keep]

    def finish(self) -> Finalists:
        """Advance until no descent needs more rounds, and choose the best."""
        while self._advance([each for each in self.descents if each.needs_rounds]):
            pass
        if not self.descents[0].has_begun:
            return Finalists(self.descents[0].point[None], has_converged=False)
        descents = [each for each in self.descents if each.has_begun]
        points, linear = zip(*(each.finish() for each in descents), strict=True)
        # What is left is a close call, which every seed should decide in the same way.
        best = self._losses(points, 16 * RESCORE_EFFORT).argmin() if points[1:] else 0
        minima = [*points, *self._runners_up]
        return Finalists(
            points[best][None], linear[best], descents[best].has_converged, minima, self._passed
        )

    def _advance(self, some: list[Descent]) -> bool:
        """Take a round, and merge descents that have met. Returns whether any advanced."""
        log = self._search.log
        before = log.evaluations
        for each in some:
            if log.evaluations <= self._room:
                each.advance()
        self.descents = [
            each
            for index, each in enumerate(self.descents)
            if not any(earlier.has_reached(each) for earlier in self.descents[:index])
        ]
        return log.evaluations > before

    def _losses(self, points: Sequence[Array], effort: float) -> Array:
        """The losses of some points, on shared noise and with `effort` divided among them."""
        return self._search.losses(np.array(points), seed_number(self._rng), effort / len(points))


def approach(search: Search, start: Array, budget: int, rng: np.random.Generator) -> Array:
    """A point near the minimum that is nearest to the start."""
    point = search.region.pull_in(start[None])[0]
    steps = int(np.clip(budget // (len(point) + 1 + len(REACHES)), 1, 6 * _LARGE_STEPS))
    for done in range(steps):
        point = _large_step(search, point, rng, 1 if 2 * done >= steps else LEAST_EFFORT)
    return point


def _large_step(search: Search, point: Array, rng: np.random.Generator, effort: float) -> Array:
    """The best of several damped steps, by forward differences on shared noise."""
    seed, shifts = seed_number(rng), np.where(point < 0.5, _SHIFT, -_SHIFT)
    found = search.residuals(np.vstack([point, point + np.diag(shifts)]), seed, effort)
    centre, jacobian = found[0], (found[1:] - found[0]).T / shifts
    near = Quadratic(jacobian.T @ centre, jacobian.T @ jacobian, search.variance(centre))
    tried = np.array([near.step(point, reach, search.region) for reach in REACHES])
    losses = search.losses(tried, seed, effort)
    return tried[losses.argmin()] if losses.min() < centre @ centre else point


def linearize(search: Search, point: Array, budget: int, rng: np.random.Generator) -> Linearization:
    """The residuals near a point that another search found."""
    descent = Descent(Terrain(search, rng, budget // 8), point)
    for _ in range(np.clip(budget // 4 // descent.terrain.cloud_size, 1, _ROUNDS)):
        descent.advance(moves=False)
    return descent.finish(moves=False)[1]
