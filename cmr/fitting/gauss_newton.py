"""Damped Gauss-Newton steps on simulated residuals, from several starts.

Each simulation gives a whole vector of residuals, so a few dozen give the Jacobian J and a step.
A search on the loss alone would need hundreds for such a step. The starts first take large, rough
steps, and the better ones then become a `Descent` each. All points are in the unit cube.
"""

import numpy as np

from cmr.data.arrays import Array
from cmr.fitting.descent import Descent, Terrain
from cmr.fitting.objective import Linearization
from cmr.fitting.quadratic import REACHES, Quadratic
from cmr.fitting.search import LEAST_EFFORT, RESCORE_EFFORT, STARTS, Finalists, Search
from cmr.seeds import seed_number

_ROUNDS = 8
"""The rounds that competing descents take before the worse ones are dropped."""

_LARGE_STEPS = 3
_SHIFT = 0.07


def gauss_newton(search: Search, start: Array, budget: int, rng: np.random.Generator) -> Finalists:
    """The best point from several starts, or from `start` alone if the budget is small."""
    limit, count = search.log.evaluations + budget, min(STARTS, len(start) + 1)
    terrain = Terrain(search, rng, budget // 4)
    if budget < 11 * _ROUNDS * terrain.cloud_size:  # the most that the starts and races can take
        points = approach(search, start, budget // 4, rng)[None]
    else:
        points = search.starts(start, count, 2 * STARTS, rng)
        for keep in (count + 1) // 2, None:
            for _ in range(_LARGE_STEPS):
                points = np.array([_large_step(search, each, rng, LEAST_EFFORT) for each in points])
            points = points[np.argsort(search.losses(points, seed_number(rng)))[:keep]]
    descents = [Descent(terrain, point) for point in points]
    if len(descents) > 1:
        descents = _race(descents, _ROUNDS - 2, rng)[:2]
        descents = _race(descents + descents[0].probes(), _ROUNDS // 2, rng)[:4]
        descents = _race(descents, _ROUNDS // 2, rng)[:2]
        descents = _race(descents, _ROUNDS, rng)
    descent, room = descents[0], limit - terrain.cloud_size - 2
    if len(descent.path) == 1 and search.log.evaluations > room:
        return Finalists(descent.point[None], has_converged=False)
    while search.log.evaluations <= room and not descent.has_converged:
        descent.advance()
    point, linear = descent.finish()
    minima = [point, *(each.point for each in descents[1:])]
    return Finalists(point[None], linear, descent.has_converged, minima)


def _race(descents: list[Descent], rounds: int, rng: np.random.Generator) -> list[Descent]:
    """Advance descents side by side until they meet. Returns the distinct ones, the best first."""
    for _ in range(rounds):
        if len(descents) == 1:
            break
        for each in descents:
            each.advance()
        descents = [
            each
            for index, each in enumerate(descents)
            if not any(earlier.has_reached(each) for earlier in descents[:index])
        ]
    if len(descents) == 1:
        return descents
    points = np.array([each.point for each in descents])
    losses = descents[0].search.losses(points, seed_number(rng), 4 * RESCORE_EFFORT / len(points))
    return [descents[index] for index in np.argsort(losses)]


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
