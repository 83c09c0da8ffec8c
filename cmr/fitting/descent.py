"""Descent to a minimum of a simulated squared error, on response surfaces.

Each round simulates a cloud of points, fits a `Surface` to all the simulations nearby, and moves to
the surface's minimum. Unlike a straight step, a quadratic surface can follow a curved valley, such
as the one that κ, λ and τ form. As simulations gather around the minimum, their noise averages out.
"""

import numpy as np

from cmr.data.arrays import Array
from cmr.fitting.objective import Linearization
from cmr.fitting.quadratic import REACHES, Quadratic
from cmr.fitting.search import LEAST_EFFORT, Search
from cmr.fitting.space import NEAR_BOUND
from cmr.fitting.surface import Simulations, Surface, within
from cmr.fitting.uncertainty import OPEN_SHARE, Z_90
from cmr.seeds import seed_number

_BATCH = 16
"""How many points share their noise. Such a batch costs as much as a few separate points."""

_SPREAD = 2
"""The cloud's standard deviation, in standard errors of the estimate."""

_NARROW, _WIDE = 0.04, 0.2
"""A cloud's initial and largest standard deviations. `_WIDE` is also the longest step."""

_SETTLED = 0.25
"""A descent has converged when its drift and its noise are under this many standard errors."""

_OPEN_ERROR = OPEN_SHARE / (2 * Z_90)
"""A parameter with a larger standard error is open."""

_LEAST_CURVATURE = 1 / 2
"""The share of JᵀJ that is kept in a direction where the loss seems not to curve upward at all."""


class Terrain:
    """The simulations that the descents of one search share."""

    def __init__(self, search: Search, rng: np.random.Generator, most_points: int) -> None:
        self.search, self.rng = search, rng
        n_free = len(search.loss.space)
        batches = min(-(-(4 * n_free + 8) // _BATCH), most_points // _BATCH)
        self.cloud_size = max(batches * _BATCH, 2 * n_free + 8)
        self._batches: list[Simulations] = []

    @property
    def found(self) -> Simulations:
        return Simulations(*map(np.concatenate, zip(*self._batches, strict=True)))

    def survey(self, centre: Array, axes: Array) -> None:
        """Simulate a cloud of points, and its centre with more repeats."""
        half = self.cloud_size // 2
        shifts = np.linalg.qr(self.rng.standard_normal((half, len(axes))))[0] @ axes.T * half**0.5
        points = centre + np.stack([shifts, -shifts], axis=1).reshape(-1, len(axes))
        # Clipping one parameter at a bound would throw a point off the valley's floor.
        covariance = axes @ axes.T
        for index, along in 3 * list(enumerate(covariance / covariance.diagonal()[:, None])):
            points -= np.outer(points[:, index] - np.clip(points[:, index], 0, 1), along)
        points = self.search.region.pull_in(points)
        for first in range(0, len(points), _BATCH):
            self._simulate(points[first : first + _BATCH], LEAST_EFFORT)
        self._simulate(centre[None], 5 * LEAST_EFFORT)

    def _simulate(self, points: Array, effort: float) -> None:
        residuals = self.search.residuals(points, seed_number(self.rng), effort)
        repeats = np.full(len(points), self.search.repeats(effort))
        batch = np.full(len(points), len(self._batches))
        self._batches.append(Simulations(points, residuals, repeats, batch))


class Descent:
    """One path downhill, with a cloud that takes the shape of the valley around it."""

    def __init__(self, terrain: Terrain, start: Array) -> None:
        self.terrain, self.search, self.path = terrain, terrain.search, [start]
        self._axes = np.eye(len(start)) * _NARROW

    @property
    def point(self) -> Array:
        return self.path[-1]

    @property
    def has_begun(self) -> bool:
        return len(self.path) > 1

    @property
    def variance(self) -> float:
        """The change in the loss that is worth one unit of χ² here."""
        return self.search.variance(self._surface.residuals(self.point), self._surface.scatter)

    def advance(self, moves: bool = True) -> None:
        """Take one round. With ``moves=False`` the point stays, and only the surface improves."""
        self.terrain.survey(self.point, self._axes)
        self._surface = Surface(self.terrain.found, self.point, self._axes)
        self.path.append(self._lowest(self._surface, 1 / 2) if moves else self.point)
        self._reshape(self._surface)

    def has_reached(self, other: "Descent") -> bool:
        """Whether `other` is well inside this descent's cloud, so that the two can be merged."""
        return bool(np.linalg.norm(np.linalg.solve(self._axes, other.point - self.point)) < 1.5)

    @property
    def has_converged(self) -> bool:
        return self._unrest()[0] < _SETTLED

    @property
    def needs_rounds(self) -> bool:
        """Whether to go on. If a parameter is open, the limit is half that of `has_converged`.

        Along an open valley the path moves so slowly that it can seem to be at rest.
        """
        unrest, is_open = self._unrest()
        return unrest >= (_SETTLED / 2 if is_open else _SETTLED)

    def _unrest(self) -> tuple[float, bool]:
        """The largest drift or noise in standard errors, and whether any parameter is open."""
        if len(self.path) < 16:  # fewer rounds cannot tell a slow drift from rest
            return np.inf, False
        linear = self._linearization(self._surface, self.point)
        errors = np.sqrt(self.search.covariance(linear).diagonal())
        quarters = [each.mean(axis=0) for each in np.array_split(np.array(self.path), 4)]
        # Where the model misfits, the loss can fall a long way along an open parameter.
        drift = np.abs(quarters[3] - quarters[2]) / np.minimum(errors, _WIDE)
        # A path can also rest by chance, while noise in the slopes still holds it off the minimum.
        # That noise does not move a parameter which stays on a bound.
        moves = np.ptp(self.path[len(self.path) // 2 :], axis=0) > 1e-6
        curvature = linear.curvature * np.outer(moves, moves) + _prior(linear.variance, len(errors))
        inverse = np.linalg.inv(curvature) * moves
        noise = inverse @ self._surface.slope_error(self.point) @ inverse * self._surface.noise
        unrest = np.max([drift, np.sqrt(noise.diagonal()) / errors])
        return float(unrest), bool(errors.max() > _OPEN_ERROR)

    def probes(self) -> list["Descent"]:
        """New descents that look for other minima, from the far ends of each open direction."""
        covariance = self.search.covariance(self._linearization(self._surface, self.point))
        cloud, starts = self._axes @ self._axes.T, np.empty((0, len(self.point)))
        while covariance.diagonal().max() > _OPEN_ERROR**2:
            widest = covariance.diagonal().argmax()
            moves = np.array([0, 1]) - self.point[widest]
            along = cloud[widest] / cloud[widest, widest]
            starts = np.vstack([starts, self.point + np.outer(moves[np.abs(moves) > _WIDE], along)])
            # Parameters that only trade off with this one need no probes of their own.
            tied = covariance[widest]
            covariance = covariance - np.outer(tied, tied) / tied[widest]
        return [Descent(self.terrain, each) for each in self.search.region.pull_in(starts)]

    def finish(self, moves: bool = True) -> tuple[Array, Linearization]:
        """The final point and the residuals near it.

        The point is the mean of the second half of the path, moved to the surface's minimum.
        """
        point, found = np.mean(self.path[len(self.path) // 2 :], axis=0), self.terrain.found
        if found.nearness(point, self._axes) @ found.repeats < self._surface.size / 2:
            point = self.point  # the path was still on its way
        if found.nearness(point, self._axes).sum() <= len(point):
            # Too few simulations lie near the point for a new surface, so the last one must serve.
            return point, self._linearization(self._surface, point)
        surface = Surface(found, point, self._axes)
        point = self._lowest(surface, 2) if moves else point
        return point, self._linearization(surface, point)

    def _linearization(self, surface: Surface, point: Array) -> Linearization:
        residuals, information = surface.residuals(point), surface.information(point)
        variance = self.search.variance(residuals, surface.scatter)
        # Where the model misfits, a curved valley is flatter than JᵀJ says. The second derivatives
        # are noisy, so they may only widen an interval; and on a bound they do not apply.
        inside = np.minimum(point, 1 - point) > NEAR_BOUND
        bend = surface.bends() @ residuals * np.outer(inside, inside)
        prior = _prior(variance, len(point))
        curvature = within(information + prior + bend, information + prior, _LEAST_CURVATURE)
        curvature = within(curvature - prior, information, _LEAST_CURVATURE)
        return Linearization(surface.jacobian(point), curvature, residuals, variance, surface.error)

    def _lowest(self, surface: Surface, caution: float) -> Array:
        """The surface's minimum near its centre, by Levenberg-Marquardt steps."""
        centre = point = surface.centre
        variance = self.search.variance(surface.residuals(centre), surface.scatter)
        # A penalty as large as the noise in the slopes keeps that noise from moving the point far.
        noise = np.sqrt(surface.noise * len(centre) / surface.size)
        pull = caution * noise * surface.whiten @ surface.whiten.T

        def cost(point: Array) -> float:
            offset = point - centre
            return float(np.square(surface.residuals(point)).sum() + offset @ pull @ offset)

        reach = REACHES[-1]
        for _ in range(12):
            jacobian = surface.jacobian(point)
            slope = surface.residuals(point) @ jacobian + pull @ (point - centre)
            near = Quadratic(slope, jacobian.T @ jacobian + pull, variance)
            tried = near.step(point, reach, self.search.region)
            gain = cost(point) - cost(tried)
            if gain < 0 or np.abs(tried - centre).max() > _WIDE:
                reach /= 3
            else:
                point, reach = tried, reach * 1.5
            if abs(gain) < 0.01 * variance:
                break
        return point

    def _reshape(self, surface: Surface) -> None:
        """Widen the cloud where the loss is flat, as far as a quadratic can be trusted."""
        point, residuals = self.point, surface.residuals(self.point)
        variance = self.search.variance(residuals, surface.scatter)
        # A parameter that presses on a bound stays there, so the cloud need not leave it far.
        pressure = np.abs(residuals @ surface.jacobian(point)) / variance
        pressure *= np.minimum(point, 1 - point) < 1e-6
        # How much J changes within the cloud, which narrows it where the valley turns.
        turns = (
            np.tensordot(self._axes.T, surface.bends(), 1).swapaxes(0, 1).reshape(len(point), -1)
        )
        curvature = surface.information(point) + turns @ turns.T / 4
        precision = curvature / variance / _SPREAD**2
        precision += np.diag(np.clip(pressure, 1 / _WIDE, 1 / _NARROW) ** 2)
        if len(self.path) > 2:  # the mean with the last shape, which steadies it
            precision = (precision + np.linalg.inv(self._axes @ self._axes.T)) / 2
        sizes, directions = np.linalg.eigh(precision)
        self._axes = directions / np.sqrt(sizes)


def _prior(variance: float, n_free: int) -> Array:
    """The curvature of a prior that is about as wide as the search ranges."""
    return np.asarray(np.eye(n_free) * variance / REACHES[-1] ** 2)
