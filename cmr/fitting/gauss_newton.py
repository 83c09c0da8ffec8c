"""Damped Gauss-Newton steps on simulated residuals.

Each simulation gives a whole vector of residuals, so a few dozen give the Jacobian J, and with it
a step that a search on the loss alone needs hundreds for. All of it happens in the unit cube.
"""

from dataclasses import dataclass, replace

import numpy as np

from cmr.data.arrays import Array
from cmr.fitting.objective import Linearization
from cmr.fitting.search import LEAST_EFFORT, Search
from cmr.fitting.space import StableRegion
from cmr.fitting.uncertainty import OPEN_SHARE, Z_90
from cmr.seeds import seed_number

import os
DEBUG=os.environ.get("DEBUG")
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


_BATCH = 16
"""Points that share their noise, which the kernels simulate for the price of a few."""

_STARTS = 8
_STEPS_PER_CUT = 3
_APPROACH_SHIFT = 0.07

_SPREAD = float(os.environ.get("SPREAD", 3))
"""Pairs of points lie about this many standard errors to either side of the estimate."""

_WIDEST_ERROR = 0.06
"""Along flat directions pairs stay near, where the residuals are still close to linear."""

_SETTLED = float(os.environ.get("SETTLED", 0.22))
"""The search has converged when its own error is under this share of each standard error."""

_LEAST_SIGNAL = 0.25
"""The share of JᵀJ that is kept in a direction where it may all be noise."""

Pairs = tuple[Array, Array]
"""The differences between mirrored points (pairs, free), and between their residuals."""


def gauss_newton(
    search: Search, start: Array, budget: int, rng: np.random.Generator
) -> tuple[Array, Linearization | None]:
    """The best point, and the residuals near it unless the budget was too small to refine it."""
    limit, count = search.log.evaluations + budget, min(_STARTS, len(start) + 1)
    if budget < 6 * count * _STEPS_PER_CUT * _step_cost(len(start)):
        return _refine(search, approach(search, start, budget // 4, rng), limit, rng)
    # Successive halving: the worse half of the starts is dropped every few steps.
    points = search.starts(start, count, 2 * _STARTS, rng)
    while len(points) > 1:
        for _ in range(_STEPS_PER_CUT):
            points = np.array([_large_step(search, each, rng) for each in points])
        losses = search.losses(points, seed_number(rng), count / len(points))
        if DEBUG: print("  cut", np.round(losses))
        points = points[np.argsort(losses)[: (len(points) + 1) // 2]]
    return _refine(search, points[0], limit, rng)


def approach(search: Search, start: Array, budget: int, rng: np.random.Generator) -> Array:
    """A point near the minimum that is nearest to the start."""
    point = search.region.pull_in(start[None])[0]
    for _ in range(int(np.clip(budget // _step_cost(len(point)), 1, 5 * _STEPS_PER_CUT))):
        point = _large_step(search, point, rng)
    return point


def _step_cost(n_free: int) -> int:
    return n_free + 1 + len(REACHES)


def _large_step(search: Search, point: Array, rng: np.random.Generator) -> Array:
    """The best of several damped steps, by forward differences on shared noise."""
    seed, shifts = seed_number(rng), np.where(point < 0.5, _APPROACH_SHIFT, -_APPROACH_SHIFT)
    found = search.residuals(np.vstack([point, point + np.diag(shifts)]), seed, LEAST_EFFORT)
    centre, jacobian = found[0], (found[1:] - found[0]).T / shifts
    near = Quadratic(jacobian.T @ centre, jacobian.T @ jacobian, search.variance(centre))
    tried = np.array([near.step(point, reach, search.region) for reach in REACHES])
    losses = search.losses(tried, seed, LEAST_EFFORT)
    return tried[losses.argmin()] if losses.min() < centre @ centre else point


def _refine(
    search: Search, point: Array, limit: int, rng: np.random.Generator
) -> tuple[Array, Linearization | None]:
    """Take rounds of steps until the search's own error is small beside the standard errors.

    Only the later two thirds of the rounds count, for both the Jacobian and the estimate. So the
    noise averages out, while the rounds that were still far from the minimum are forgotten.
    """
    n_free, left = len(point), limit - search.log.evaluations - 3
    size = min(-(-(6 * n_free + 8) // _BATCH), max(1, left // 3 // _BATCH)) * _BATCH
    size = max(size, 2 * n_free + 8)
    if left < size + 3:
        return point, None

    def residuals_at(point: Array, effort: float = 5 * LEAST_EFFORT) -> Array:
        return np.asarray(search.residuals(point[None], seed_number(rng), effort)[0])

    def corrected(point: Array, linear: Linearization, residuals: Array) -> Array:
        """A straight step leaves a curved valley, and this short one returns to its floor."""
        near = Quadratic.of(replace(linear, residuals=residuals))
        return near.step(point, _WIDEST_ERROR, search.region)

    pairs: list[Pairs] = []
    path, centre, reach, linear = [], residuals_at(point), REACHES[-1], None
    while linear is None or search.log.evaluations + size + 4 <= limit:
        pairs.append(_mirrored_pairs(search, point, linear, size, rng))
        first = (len(pairs) + 1) // 3
        linear = _regress(search, pairs[first:], centre, 5 * LEAST_EFFORT)
        moved = Quadratic.of(linear).step(point, reach, search.region)
        moved = corrected(moved, linear, residuals_at(moved))
        there = residuals_at(moved)
        # The right side is about three times the noise in the left.
        if there @ there - centre @ centre < 3 * np.sqrt(linear.noise):
            point, centre, reach = moved, there, min(2 * reach, REACHES[-1])
        else:
            centre, reach = residuals_at(point), reach / 3
        path.append(point)
        if DEBUG: print("  refine", round(centre @ centre), np.round(point,2), end=" ")
        if len(path) - first >= 4 and _has_converged(search, np.array(path[first:]), linear):
            break
        if DEBUG: print()
    point, effort = np.mean(path[first:], axis=0), 10 * LEAST_EFFORT * (len(path) - first)
    linear = replace(linear, residuals=residuals_at(point, effort), effort=effort)
    return corrected(point, linear, linear.residuals), linear


def _has_converged(search: Search, path: Array, linear: Linearization) -> bool:
    """Whether the path has stopped drifting, and the noise in J moves its mean little."""
    # An open parameter's error is large partly because J is still noisy.
    errors = np.minimum(search.standard_errors(linear), OPEN_SHARE / 2 / Z_90)
    damped = Quadratic.of(linear).covariance(REACHES[-1]) / linear.variance
    noise = np.sqrt(np.diagonal(damped @ linear.slope_noise @ damped))
    earlier, later = (each.mean(axis=0) for each in np.array_split(path, 2))
    if DEBUG: print(round((noise/errors).max(),2), round((np.abs(later - earlier)/errors).max(),2), end="")
    return bool((np.maximum(noise, np.abs(later - earlier) / 4) < _SETTLED * errors).all())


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
    root = np.eye(n_free) * _WIDEST_ERROR / 5
    if last:
        root = np.linalg.cholesky(Quadratic.of(last).covariance(_WIDEST_ERROR))
    shifts = _SPREAD * rng.standard_normal((size // 2, n_free)) @ root.T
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
    root = root @ directions * np.sqrt(np.maximum(1 - shares, _LEAST_SIGNAL))
    return root @ root.T
