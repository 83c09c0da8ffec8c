"""A loss near a point of the unit cube, to second order, and the steps that this suggests."""

from dataclasses import dataclass

import numpy as np

from cmr.data.arrays import Array
from cmr.fitting.stability import StableRegion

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

    def covariance(self, widest: float) -> Array:
        """Roughly that of the estimate, with no standard error above `widest`."""
        return np.linalg.inv(self._damped(widest))

    def step(self, point: Array, reach: float, region: StableRegion) -> Array:
        """Where a damped step leads, within the cube and the stable region."""
        root = np.linalg.cholesky(self._damped(reach))
        goal = -np.linalg.solve(root, self.slope / self.variance)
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

    def _damped(self, reach: float) -> Array:
        return (self.curvature + np.eye(len(self.slope)) * self.variance / reach**2) / self.variance


def _least_squares(matrix: Array, goal: Array, point: Array) -> Array:
    from scipy.optimize import lsq_linear

    return point + lsq_linear(matrix, goal, (-point, 1 - point), method="bvls").x
