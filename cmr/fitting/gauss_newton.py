"""Damped Gauss-Newton steps on simulated residuals.

Each simulation gives a whole vector of residuals, so a few dozen give the Jacobian J, and with it
a step that a search on the loss alone needs hundreds for. Several starts take large steps, and
the best of them is then refined. All of it happens in the unit cube.
"""

from dataclasses import dataclass, replace

import numpy as np

from cmr.data.arrays import Array
from cmr.fitting.objective import Linearization
from cmr.fitting.search import LEAST_EFFORT, STARTS, Finalists, Search
from cmr.fitting.space import StableRegion
from cmr.fitting.uncertainty import Z_90
from cmr.seeds import seed_number

REACHES = np.geomspace(0.008, 0.3, 5)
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

    def covariance(self, widest: Array | float) -> Array:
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

    def _damped(self, reach: Array | float) -> tuple[Array, Array]:
        """The eigenvectors of the damped curvature, and the square roots of its eigenvalues."""
        damping = np.eye(len(self.slope)) / np.square(reach)
        sizes, axes = np.linalg.eigh(self.curvature / self.variance + damping)
        return axes, np.sqrt(np.maximum(sizes, damping.diagonal().min()))


def _least_squares(matrix: Array, goal: Array, point: Array) -> Array:
    from scipy.optimize import lsq_linear

    return point + lsq_linear(matrix, goal, (-point, 1 - point), method="bvls").x


_BATCH = 16
"""Points that share their noise, which the kernels simulate for the price of a few."""

_STEPS_PER_CUT = 3
_APPROACH_SHIFT = 0.07

_SPREAD = 2.5
"""Pairs of points lie about this many standard errors to either side of the estimate."""

_WIDEST_ERROR = 0.06
"""Along flat directions pairs stay near, where the residuals are still close to linear."""

_SETTLED = 0.2
"""A search has converged when its own error is about this share of the standard errors."""

Pairs = tuple[Array, Array]
"""The differences between mirrored points (pairs, free), and between their residuals."""


def gauss_newton(search: Search, start: Array, budget: int, rng: np.random.Generator) -> Finalists:
    """The best point from several starts, or from `start` alone if the budget is small."""
    limit, count = search.log.evaluations + budget, min(STARTS, len(start) + 1)
    if budget < 6 * count * _STEPS_PER_CUT * _step_cost(len(start)):
        return _refine(search, approach(search, start, budget // 4, rng), limit, rng)
    # Successive halving: the worse half of the starts is dropped every few steps.
    points = search.starts(start, count, 2 * STARTS, rng)
    while len(points) > 1:
        for _ in range(_STEPS_PER_CUT):
            points = np.array([_large_step(search, each, rng, LEAST_EFFORT) for each in points])
        losses = search.losses(points, seed_number(rng), count / len(points))
        points = points[np.argsort(losses)[: (len(points) + 1) // 2]]
    return _refine(search, points[0], limit, rng)


def approach(search: Search, start: Array, budget: int, rng: np.random.Generator) -> Array:
    """A point near the minimum that is nearest to the start."""
    point = search.region.pull_in(start[None])[0]
    steps = int(np.clip(budget // _step_cost(len(point)), 1, 6 * _STEPS_PER_CUT))
    for done in range(steps):
        point = _large_step(search, point, rng, 1 if 2 * done >= steps else LEAST_EFFORT)
    return point


def _step_cost(n_free: int) -> int:
    return n_free + 1 + len(REACHES)


def _large_step(search: Search, point: Array, rng: np.random.Generator, effort: float) -> Array:
    """The best of several damped steps, by forward differences on shared noise."""
    seed, shifts = seed_number(rng), np.where(point < 0.5, _APPROACH_SHIFT, -_APPROACH_SHIFT)
    found = search.residuals(np.vstack([point, point + np.diag(shifts)]), seed, effort)
    centre, jacobian = found[0], (found[1:] - found[0]).T / shifts
    near = Quadratic(jacobian.T @ centre, jacobian.T @ jacobian, search.variance(centre))
    tried = np.array([near.step(point, reach, search.region) for reach in REACHES])
    losses = search.losses(tried, seed, effort)
    return tried[losses.argmin()] if losses.min() < centre @ centre else point


def _refine(search: Search, point: Array, limit: int, rng: np.random.Generator) -> Finalists:
    """Take rounds of noisy steps until they converge or the limit is met, and average them.

    Only the later half of the rounds count, for both the Jacobian and the estimate. So the noise
    averages out, while the rounds that were still far from the minimum are forgotten.
    """
    n_free, left, effort = len(point), limit - search.log.evaluations - 5, 8 * LEAST_EFFORT
    batches = min(-(-(6 * n_free + 8) // _BATCH), left // 3 // _BATCH)
    size = max(batches * _BATCH, 2 * n_free + 8)
    if left < size + 3:
        return Finalists(point[None])

    def residuals_at(point: Array, effort: float = effort) -> Array:
        return np.asarray(search.residuals(point[None], seed_number(rng), effort)[0])

    def corrected(point: Array, linear: Linearization, reach: float) -> Array:
        """A straight step leaves a curved valley, and this short one returns to its floor."""
        return Quadratic.of(linear).step(point, reach / 8, search.region)

    pairs: list[Pairs] = []
    path, centre, reach, linear = [], residuals_at(point), REACHES[-1], None
    while linear is None or search.log.evaluations + size + 7 <= limit:
        pairs.append(_mirrored_pairs(search, point, linear, size, rng))
        first = len(pairs) // 2
        linear = _regress(search, pairs[first:], centre, effort)
        moved = Quadratic.of(linear).step(point, reach, search.region)
        moved = corrected(moved, replace(linear, residuals=residuals_at(moved)), reach)
        there = residuals_at(moved)
        if there @ there - centre @ centre < np.sqrt(linear.noise):  # no more than noise
            point, centre, reach = moved, there, min(2 * reach, REACHES[-1])
        else:
            centre, reach = residuals_at(point), reach / 2
        path.append(point)
        if has_converged := _has_converged(search, path[first:], linear):
            break

    mean, effort = np.mean(path[first:], axis=0), effort * min(4, len(path) - first)
    linear = replace(linear, residuals=residuals_at(mean, effort), effort=effort)
    ends = search.region.pull_in(np.array([corrected(mean, linear, REACHES[-1]), mean, point]))
    losses = search.losses(ends, seed_number(rng), effort)
    # The first is the most precise, unless a curve in the path has put the mean off the valley.
    best = ends[(losses <= losses.min() + np.sqrt(linear.noise) / 2).argmax()]
    return Finalists(best[None], linear, has_converged)


def _has_converged(search: Search, path: list[Array], linear: Linearization) -> bool:
    """Whether no parameter still drifts, and the noise in J moves a typical one little.

    Along a valley that is flat over a whole search range, a path can rest by chance while the loss
    would go on falling. Such a search never counts as converged.
    """
    if len(path) < max(6, len(path[0])):  # fewer rounds cannot tell a slow drift from rest
        return False
    errors = search.standard_errors(linear)
    damped = Quadratic.of(linear).covariance(REACHES[-1]) / linear.variance
    noise = np.sqrt(np.diagonal(damped @ linear.slope_noise @ damped)) / errors
    earlier, later = (each.mean(axis=0) for each in np.array_split(np.array(path), 2))
    drift = np.abs(later - earlier) / errors
    return bool(max(np.median(noise), drift.max() / 3) < _SETTLED and 2 * Z_90 * errors.max() < 1)


def linearize(search: Search, point: Array, budget: int, rng: np.random.Generator) -> Linearization:
    """The residuals near a point that another search found."""
    fewest, effort = 2 * len(point) + 8, 20 * LEAST_EFFORT
    size = int(np.clip(budget // 8, fewest, 16 * (len(point) + 1)))
    centre, linear = search.residuals(point[None], seed_number(rng), effort)[0], None
    for share in (4, 2) if size > 2 * fewest else ():
        pairs = _mirrored_pairs(search, point, linear, max(size // share, fewest), rng)
        linear = _regress(search, [pairs], centre, effort)
    return _regress(search, [_mirrored_pairs(search, point, linear, size, rng)], centre, effort)


def _mirrored_pairs(
    search: Search, point: Array, last: Linearization | None, size: int, rng: np.random.Generator
) -> Pairs:
    """Simulate pairs of points on either side of an estimate, spread as it is uncertain.

    Differences along the axes would miss the narrow ridges, such as that of κ, λ and τ.
    """
    n_free = len(point)
    root = np.eye(n_free) * _WIDEST_ERROR / 4
    if last:
        # A pair that a bound cuts short is not mirrored, so pairs keep closer near a bound.
        room = np.minimum(point, 1 - point) / 2 / _SPREAD
        widest = np.clip(room, _WIDEST_ERROR / 4, _WIDEST_ERROR)
        root = np.linalg.cholesky(Quadratic.of(last).covariance(widest))
    directions = np.linalg.qr(rng.standard_normal((size // 2, n_free)))[0] * np.sqrt(size // 2)
    shifts = _SPREAD * directions @ root.T
    pairs = search.region.pull_in(np.vstack([point + shifts, point - shifts]))
    pairs = pairs.reshape(2, -1, n_free).swapaxes(0, 1).reshape(-1, n_free)
    found = np.vstack(
        [
            search.residuals(pairs[first : first + _BATCH], seed_number(rng), LEAST_EFFORT)
            for first in range(0, len(pairs), _BATCH)
        ]
    )
    return pairs[::2] - pairs[1::2], found[::2] - found[1::2]


def _regress(search: Search, pairs: list[Pairs], centre: Array, effort: float) -> Linearization:
    """Estimate J from pairs of points, around a centre whose residuals are known."""
    moves, changes = map(np.vstack, zip(*pairs, strict=True))
    precision = np.linalg.pinv(moves.T @ moves, hermitian=True)
    jacobian = (precision @ moves.T @ changes).T
    errors = (changes - moves @ jacobian.T) / np.sqrt(len(moves) - len(precision))
    curvature = _without_noise(jacobian.T @ jacobian, np.square(errors).sum() * precision)
    noise, variance = float(np.square(errors @ centre).sum()), search.variance(centre)
    return Linearization(jacobian, curvature, centre, variance, effort, noise, noise * precision)


def _without_noise(product: Array, inflation: Array) -> Array:
    """JᵀJ less the regression's own error, which would pass for information where there is none."""
    sizes, axes = np.linalg.eigh(product)
    informed = sizes > 1e-12 * sizes[-1]
    root = axes[:, informed] * np.sqrt(sizes[informed])
    inverse = axes[:, informed] / np.sqrt(sizes[informed])
    shares, directions = np.linalg.eigh(inverse.T @ inflation @ inverse)
    # A quarter is kept in a direction where it may all be noise.
    root = root @ directions * np.sqrt(np.maximum(1 - shares, 1 / 4))
    return root @ root.T
