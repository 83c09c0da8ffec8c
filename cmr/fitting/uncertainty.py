"""Standard errors of fitted parameters, by the sandwich formula H⁻¹·(SᵀS)·H⁻¹.

H is the curvature of the loss, and S holds each subject's contribution to its gradient. Nothing
assumes that the model is true, that subjects are alike, or that the weights are the best ones.
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting.derivatives import Z_90, Derivatives, reach_from_bound
from cmr.fitting.gauss_newton import Linearization
from cmr.fitting.losses import LikelihoodLoss, Loss
from cmr.fitting.sampling import degrees_of_freedom, sampling_units
from cmr.fitting.space import NEAR_BOUND, ParameterSpace, from_unit, to_unit
from cmr.fitting.squared_error import SquaredError
from cmr.models.parameters import Range

OPEN_SHARE = 0.5
"""A parameter is open if its 90% interval spans more than this share of its search range."""

_MOST_LEVERAGE = 0.99

_FLAT_ERROR = 1.0
"""The error, in search ranges, along a direction of which the data say nothing."""


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of an estimate, in the unit cube that was searched.

    Attributes
    ----------
    covariance : list of list of float
    warps : list of int
        Each parameter's `Parameter.warp`, which maps the cube to its values.
    between : str
        As in `Sampling`.
    degrees_of_freedom : list of int, or None
        Each parameter's, if they are known.
    """

    covariance: list[list[float]]
    warps: list[int]
    between: str
    degrees_of_freedom: list[int] | None

    def natural_covariance(self, values: Array, bounds: list[Range]) -> Array:
        """In the parameters' own units."""
        point, errors = self._in_cube(values, bounds)
        # The slope over one standard error: at its low end a warped range has none.
        ends = np.clip([point - errors, point + errors], 0, 1)
        slopes = np.diff(from_unit(ends, bounds, self.warps), axis=0) / np.diff(ends, axis=0)
        return np.array(self.covariance) * slopes * slopes.T

    def intervals(self, values: Array, bounds: list[Range], level: float) -> Array:
        """(free, 2) ends, which stay within the bounds."""
        return from_unit(self._ends(values, bounds, level), bounds, self.warps).T

    def is_open(self, values: Array, bounds: list[Range]) -> Array:
        """(free,) bool."""
        return np.diff(self._ends(values, bounds, 0.9), axis=0)[0] > OPEN_SHARE

    def _in_cube(self, values: Array, bounds: list[Range]) -> tuple[Array, Array]:
        errors = np.sqrt(np.diagonal(self.covariance))
        return to_unit(values, bounds, self.warps), np.maximum(errors, 1e-9)

    def _ends(self, values: Array, bounds: list[Range], level: float) -> Array:
        from scipy.special import ndtri, stdtrit

        if not (isinstance(level, Real) and 0 < float(level) < 1):
            raise InputError(f"level must be between 0 and 1, such as 0.9, not {level!r}")
        share, freedom = (1 + level) / 2, self.degrees_of_freedom
        point, errors = self._in_cube(values, bounds)
        reach = errors * (stdtrit(freedom, share) if freedom else ndtri(share))
        return np.clip([point - reach, point + reach], 0, 1)


def of_squared_error(
    objective: SquaredError, space: ParameterSpace, linear: Linearization
) -> Uncertainty:
    """The uncertainty of a least-squares estimate."""
    sampling, residuals = objective.sampling, linear.residuals
    # A unit that has a curve to itself differs from the others by that curve's misfit.
    alone = sampling.sole_unit == np.arange(len(sampling.influence))[:, None]
    scores = (sampling.influence + alone * residuals) @ linear.jacobian
    n_cells = np.count_nonzero(objective.factors)
    spare = int(n_cells - len(space))
    if sampling.unknown.any():
        # Only their misfit says how noisy these cells are, and only if cells outnumber parameters.
        inflation = n_cells / spare if spare > 0 else np.nan
        error = np.sqrt(np.mean(residuals[sampling.unknown] ** 2) * inflation)
        scores = np.vstack([scores, error * linear.jacobian[sampling.unknown]])
    # The simulations behind the last step add their own noise.
    scores = scores * np.sqrt(1 + 1 / linear.repeats)
    covariance = _sandwich(linear.curvature / linear.variance, scores / linear.variance)
    freedom = None
    if sampling.between == "residuals":
        freedom = [max(1, spare)] * len(space)
    elif sampling.between != "cells":
        freedom = degrees_of_freedom(space.model, objective.data.lists, space.names)
    return Uncertainty(covariance.tolist(), space.warps, sampling.between, freedom)


def of_sum(loss: Loss, point: Array, found: Derivatives) -> Uncertainty:
    """The uncertainty of an estimate that minimises a smooth sum over lists."""
    units, between = sampling_units(loss.data.lists, loss.model)
    scores = np.transpose([np.bincount(units, column) for column in found.by_list.T])
    scores = (scores - scores.mean(axis=0)) * np.sqrt(len(scores) / max(len(scores) - 1, 1))
    if found.by_subject is not None:
        scores = _left_out(scores, found.hessian, found.by_subject)
    covariance = _sandwich(found.hessian, scores)
    least = np.zeros(len(point))
    if isinstance(loss, LikelihoodLoss):
        # Few units can agree by chance, but no estimate beats the model's own information.
        least = _inverse(found.hessian).diagonal().copy()
    for index in np.flatnonzero(np.minimum(point, 1 - point) < NEAR_BOUND).tolist():
        reach = reach_from_bound(loss, point, found.scale, index)
        least[index] = max(least[index], (reach / Z_90) ** 2)
    widening = np.sqrt(np.maximum(least / covariance.diagonal(), 1))
    covariance = covariance * np.outer(widening, widening)
    freedom = degrees_of_freedom(loss.model, loss.data.lists, loss.names)
    return Uncertainty(covariance.tolist(), loss.space.warps, between, freedom)


def _left_out(scores: Array, hessian: Array, by_subject: Array) -> Array:
    """Scores that give how far the estimate moves when a subject's curvature goes with it.

    One subject can decide a parameter: whoever recalls most fixes where stopping becomes certain.
    That subject's own curvature would hide this.
    """
    root = np.linalg.cholesky(_inverse(hessian))
    leverage, axes = np.linalg.eigh(root.T @ by_subject @ root)
    along = np.einsum("si,sij->sj", scores @ root, axes) / (1 - leverage.clip(0, _MOST_LEVERAGE))
    return np.einsum("sj,sij->si", along, axes) @ np.linalg.inv(root)


def _sandwich(curvature: Array, scores: Array) -> Array:
    flat, inverse = np.eye(len(curvature)) / _FLAT_ERROR**2, _inverse(curvature)
    covariance = inverse @ (scores.T @ scores + flat) @ inverse
    if not np.isfinite(covariance).all():
        return np.linalg.inv(flat)
    return (covariance + covariance.T) / 2


def _inverse(curvature: Array) -> Array:
    return np.linalg.inv(curvature + np.eye(len(curvature)) / _FLAT_ERROR**2)
