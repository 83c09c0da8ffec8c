"""The quadratic approximation of a loss near a point, and the damped steps that it gives."""

from dataclasses import dataclass

import numpy as np

from cmr.data.arrays import Array
from cmr.fitting.space import StableRegion

REACHES = np.geomspace(0.008, 0.3, 5)
"""The approximate lengths of trial steps along a direction in which the loss is flat."""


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

    def step(self, point: Array, reach: float, region: StableRegion) -> Array:
        """The point after a damped step, kept within the unit cube and the stable region."""
        damping = 1 / np.square(reach)
        sizes, axes = np.linalg.eigh(self.curvature / self.variance + damping * np.eye(len(point)))
        sizes = np.sqrt(np.maximum(sizes, damping))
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


def _least_squares(matrix: Array, goal: Array, point: Array) -> Array:
    from scipy.optimize import lsq_linear

    return point + lsq_linear(matrix, goal, (-point, 1 - point), method="bvls").x
