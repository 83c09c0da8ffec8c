"""Damped Gauss-Newton steps on simulated residuals.

Each simulation gives a whole vector of residuals, so a few dozen give the Jacobian J, and with it
a step that a search on the loss alone needs hundreds for. All of it happens in the unit cube.
"""

from dataclasses import dataclass

import numpy as np

from cmr.data.arrays import Array
from cmr.fitting.objective import Linearization
from cmr.fitting.search import Search
from cmr.fitting.space import StableRegion
from cmr.seeds import seed_number

REACHES = np.geomspace(0.004, 0.25, 7)
"""How far trial steps go, roughly, along a direction that the data leave flat."""


@dataclass(frozen=True)
class Quadratic:
    """A step d changes the loss by about 2·slope·d + d·curvature·d.

    Attributes
    ----------
    slope : (free,)
    curvature : (free, free)
    variance : float
        The change in the loss that is worth one unit of χ².
    """

    slope: Array
    curvature: Array
    variance: float

    @classmethod
    def of(cls, linear: Linearization) -> "Quadratic":
        return cls(linear.jacobian.T @ linear.residuals, linear.curvature, linear.variance)

    def covariance(self, widest: float) -> Array:
        """Roughly that of the estimate, with no standard error above `widest`."""
        axes, sizes = self._damped(widest)
        return np.asarray(axes / sizes**2 @ axes.T)

    def step(self, point: Array, reach: float, region: StableRegion) -> Array:
        """Where a damped step leads, within the cube and the stable region."""
        axes, sizes = self._damped(reach)
        root, goal = axes * sizes, -self.slope / self.variance @ axes / sizes
        end = _least_squares(root.T, goal, point)
        for _ in range(2):
            excess = region.index(end[None])[0] - region.limit
            if excess <= 0:
                break
            # One more residual, and a stiff one, holds the index at its limit to first order.
            slopes, stiffness = region.slopes(end), 100 * np.abs(root).max()
            level = stiffness * (slopes @ (end - point) - excess)
            end = _least_squares(np.vstack([root.T, stiffness * slopes]), np.r_[goal, level], point)
        return region.pull_in(end[None])[0]

    def _damped(self, reach: float) -> tuple[Array, Array]:
        """The eigenvectors of the damped curvature, and the square roots of its eigenvalues."""
        sizes, axes = np.linalg.eigh(self.curvature / self.variance)
        return axes, np.sqrt(np.maximum(sizes, 0) + 1 / reach**2)


def _least_squares(matrix: Array, goal: Array, point: Array) -> Array:
    from scipy.optimize import lsq_linear

    return point + lsq_linear(matrix, goal, (-point, 1 - point), method="bvls").x


_EFFORT = 0.4
"""The share of the loss's repeats for one point: many noisy points tell more than a few exact."""

_BATCH = 16
"""Points that share their noise, which the kernels simulate for the price of a few."""

_APPROACH_ROUNDS = 10
_STEEP = 0.12
_APPROACH_SHIFT = 0.04

_SCREENED = 32
"""A further start is the best of so many points, each halfway to a random one."""

_REFINING_SHARES = np.array([1, 1, 1, 2, 2, 4, 4]) / 15
_SPREAD = 2.5
"""Pairs of points lie about this many standard errors to either side of the estimate."""

_FIRST_ERROR = 0.012
_WIDEST_ERROR = 0.06
"""Along flat directions pairs stay near, where the residuals are still close to linear."""

_REFINING_REACH = 0.25
_LEAST_SIGNAL = 0.25
"""The share of JᵀJ that is kept in a direction where it may all be noise."""


def gauss_newton(
    search: Search, start: Array, budget: int, rng: np.random.Generator
) -> tuple[Array, Linearization | None]:
    """The best point, and the residuals near it unless the budget was too small to refine it."""
    spent = search.log.evaluations
    point = _best_approach(search, start, budget, rng)
    linear = None
    for size in _round_sizes(budget - (search.log.evaluations - spent), len(point)):
        linear = _regress(search, point, linear, size, rng)
        step = Quadratic.of(linear).step(point, _REFINING_REACH, search.region) - point
        tried = search.region.pull_in(point + np.outer([0, 0.35, 0.7, 1], step))
        point = tried[search.losses(tried, seed_number(rng), _effort(size) / 2).argmin()]
    return point, linear


def _best_approach(search: Search, start: Array, budget: int, rng: np.random.Generator) -> Array:
    """Approach from the start and, if the model has several minima, from points around it."""
    cost = _APPROACH_ROUNDS * (2 * len(start) + 1 + len(REACHES))
    if not search.loss.model.runs_sessions or budget < 4 * cost:
        return approach(search, start, budget // 4, rng)
    limit = search.log.evaluations + budget // 2 - cost
    points = [approach(search, start, cost, rng)]
    while search.log.evaluations < limit:
        tried = search.region.pull_in((start + rng.random((_SCREENED, len(start)))) / 2)
        other = tried[search.losses(tried, seed_number(rng), _EFFORT).argmin()]
        points.append(approach(search, other, cost, rng))
    return points[search.losses(np.array(points), seed_number(rng), 10 * _EFFORT).argmin()]


def approach(search: Search, start: Array, budget: int, rng: np.random.Generator) -> Array:
    """A point near the minimum. It takes up to twice the budget while the loss falls steeply."""
    point = search.region.pull_in(start[None])[0]
    affordable = max(1, budget // (2 * len(point) + 1 + len(REACHES)))
    rounds = min(affordable, _APPROACH_ROUNDS)
    for done in range(2 * affordable if affordable > 1 else 1):
        point, gain = _large_step(search, point, rng, _EFFORT * (1 + (2 * done >= rounds)))
        if done + 1 >= rounds and gain < _STEEP:
            break
    return point


def linearize(search: Search, point: Array, budget: int, rng: np.random.Generator) -> Linearization:
    """The residuals near a point that another search found."""
    size = int(np.clip(budget // 8, 2 * len(point) + 8, 16 * (len(point) + 1)))
    linear = None
    for share in (4, 2) if size > 4 * len(point) + 16 else ():
        linear = _regress(search, point, linear, max(size // share, 2 * len(point) + 8), rng)
    return _regress(search, point, linear, size, rng)


def _round_sizes(budget: int, n_free: int) -> list[int]:
    """The points in each round of refining, which has 5 more for its centre and its step."""
    for first in range(len(_REFINING_SHARES)):
        shares = _REFINING_SHARES[first:] / _REFINING_SHARES[first:].sum()
        sizes = (shares * (budget - 5 * len(shares))).astype(int) // _BATCH * _BATCH
        if sizes[0] >= 2 * n_free + 8:
            return sizes.tolist()
    return []


def _effort(size: int) -> float:
    """For a round's centre, so that its noise falls as the Jacobian's does."""
    return max(4, size / _BATCH) * _EFFORT * 2


def _large_step(
    search: Search, point: Array, rng: np.random.Generator, effort: float
) -> tuple[Array, float]:
    """The best of several steps by central differences, and the share of the loss it removes."""
    seed, shifts = seed_number(rng), _APPROACH_SHIFT * np.eye(len(point))
    above, below = np.clip(point + shifts, 0, 1), np.clip(point - shifts, 0, 1)
    found = search.residuals(np.vstack([point, above, below]), seed, effort)
    centre, (at_above, at_below) = found[0], np.split(found[1:], 2)
    jacobian = (at_above - at_below).T / (above - below).diagonal()
    near = Quadratic(jacobian.T @ centre, jacobian.T @ jacobian, search.variance(centre))
    tried = np.array([near.step(point, reach, search.region) for reach in REACHES])
    losses = search.losses(tried, seed, effort)
    gain = 1 - losses.min() / max(centre @ centre, 1e-300)
    return tried[losses.argmin()] if gain > 0 else point, gain


def _regress(
    search: Search, point: Array, last: Linearization | None, size: int, rng: np.random.Generator
) -> Linearization:
    """Estimate J from mirrored pairs of points, spread as the estimate is uncertain.

    Differences along the axes would miss the narrow ridges, such as that of κ, λ and τ.
    """
    n_free = len(point)
    covariance = (
        Quadratic.of(last).covariance(_WIDEST_ERROR) if last else _FIRST_ERROR**2 * np.eye(n_free)
    )
    shifts = _SPREAD * rng.standard_normal((size // 2, n_free)) @ np.linalg.cholesky(covariance).T
    pairs = search.region.pull_in(np.vstack([point + shifts, point - shifts]))
    pairs = pairs.reshape(2, -1, n_free).swapaxes(0, 1).reshape(-1, n_free)
    found = np.vstack(
        [
            search.residuals(pairs[first : first + _BATCH], seed_number(rng), _EFFORT)
            for first in range(0, len(pairs), _BATCH)
        ]
    )
    moves, changes = pairs[::2] - pairs[1::2], found[::2] - found[1::2]
    precision = np.linalg.pinv(moves.T @ moves, hermitian=True)
    jacobian = (precision @ moves.T @ changes).T
    noise = np.square(changes - moves @ jacobian.T).sum() / (len(moves) - n_free)
    seed = seed_number(rng)
    centre = search.residuals(point[None], seed, _effort(size))[0]
    curvature = _without_noise(jacobian.T @ jacobian, noise * precision)
    return Linearization(jacobian, curvature, centre, search.variance(centre), _effort(size))


def _without_noise(product: Array, inflation: Array) -> Array:
    """JᵀJ less the regression's own error, which would pass for information where there is none."""
    sizes, axes = np.linalg.eigh(product)
    informed = sizes > 1e-12 * sizes[-1]
    root = axes[:, informed] * np.sqrt(sizes[informed])
    inverse = axes[:, informed] / np.sqrt(sizes[informed])
    shares, directions = np.linalg.eigh(inverse.T @ inflation @ inverse)
    root = root @ directions * np.sqrt(np.maximum(1 - shares, _LEAST_SIGNAL))
    return root @ root.T
