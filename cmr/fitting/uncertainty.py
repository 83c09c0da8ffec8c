"""Standard errors of fitted parameters, by the sandwich formula H⁻¹·(SᵀS)·H⁻¹.

H is the curvature of the loss, and S holds each subject's contribution to its gradient. Nothing
assumes that the model is true, that subjects are alike, or that the weights are the best ones.
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting.gauss_newton import Linearization
from cmr.fitting.losses import LikelihoodLoss, Loss
from cmr.fitting.sampling import Sampling, sampling_units
from cmr.fitting.space import ParameterSpace, from_unit, to_unit
from cmr.models.parameters import Range

OPEN_SHARE = 0.5
"""A parameter is open if its 90% interval spans more than this share of its search range."""

_FLAT_ERROR = 1.0
"""The error, in search ranges, along a direction of which the data say nothing."""

_SHIFT = 1e-5
_WIDEST_ERROR = 0.02


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of an estimate, in the unit cube that was searched.

    Attributes
    ----------
    covariance : list of list of float
    warps : list of int
        Each parameter's `Parameter.warp`, which maps the cube to its values.
    between : str
        "subjects", "lists", "cells" (published standard errors) or "residuals" (none at all).
    degrees_of_freedom : int or None
    """

    covariance: list[list[float]]
    warps: list[int]
    between: str
    degrees_of_freedom: int | None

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
    space: ParameterSpace, linear: Linearization, sampling: Sampling | None
) -> Uncertainty:
    """The uncertainty of a least-squares estimate."""
    jacobian, residuals = linear.jacobian, linear.residuals
    if sampling is None:
        # Only the misfit says how noisy the cells are, and only if they outnumber the parameters.
        freedom = len(residuals) - len(space)
        error = np.sqrt(residuals @ residuals / freedom) if freedom > 0 else np.nan
        sampling = Sampling(error * np.eye(len(residuals)), "residuals", max(freedom, 0) or None)
    # The simulations behind the last step add their own noise.
    scores = sampling.influence @ jacobian * np.sqrt(1 + 1 / linear.repeats)
    return _sandwich(
        space,
        linear.curvature / linear.variance,
        Sampling(scores / linear.variance, sampling.between, sampling.degrees_of_freedom),
    )


def of_sum(loss: Loss, point: Array) -> Uncertainty | None:
    """The uncertainty of an estimate that minimises a smooth sum over lists, if the loss is one."""
    space, centre, differences = loss.space, np.clip(point, _SHIFT, 1 - _SHIFT), []
    for shift in _SHIFT * np.eye(len(point)):
        pair = space.candidates(space.from_unit([centre + shift, centre - shift]))
        if (terms := loss.objective.terms(pair)) is None:
            return None
        differences.append(terms[0] - terms[1])
    by_list = np.transpose(differences) / (2 * _SHIFT)
    units, between = sampling_units(loss.data.lists, loss.model)
    scores = np.transpose([np.bincount(units, column) for column in by_list.T])
    freedom = len(scores) - 1
    scores = (scores - scores.mean(axis=0)) * np.sqrt(len(scores) / max(freedom, 1))
    information = by_list.T @ by_list
    hessian = _hessian(loss, point, information)
    is_likelihood = isinstance(loss, LikelihoodLoss)
    # Any other loss is put on a log-likelihood's scale, where the two matrices are about equal.
    scale = 1 if is_likelihood else hessian.trace() / (information.trace() or 1)
    sampling = Sampling(scale * scores, between, freedom or None)
    return _sandwich(space, scale * hessian, sampling, floor=is_likelihood)


def _hessian(loss: Loss, point: Array, information: Array) -> Array:
    """By differences of half a standard error, along the axes of the information.

    A maximum often lies on a kink, where a stop probability reaches 1. Smaller differences would
    take that for great precision.
    """
    sizes, directions = np.linalg.eigh(information + np.eye(len(point)) / _WIDEST_ERROR**2)
    axes = 0.5 * (directions / np.sqrt(sizes)).T
    rows, columns = np.triu_indices(len(point))
    shifts = axes[rows] + axes[columns] * (rows != columns)[:, None]
    reach = np.abs(shifts).max(axis=0)
    centre = np.clip(point, reach, 1 - reach)
    values = loss.batch(loss.space.from_unit(np.vstack([centre, centre + shifts, centre - shifts])))
    bends = np.zeros(information.shape)
    bends[rows, columns] = bends[columns, rows] = np.add(*np.split(values[1:] - values[0], 2))
    along = bends.diagonal()
    hessian = (bends - along - along[:, None]) / 2
    np.fill_diagonal(hessian, along)
    # On a bound the loss can bend either way.
    sizes, directions = np.linalg.eigh(hessian)
    root = np.linalg.solve(axes, directions * np.sqrt(np.abs(sizes)))
    return root @ root.T


def _sandwich(
    space: ParameterSpace, curvature: Array, scores: Sampling, floor: bool = False
) -> Uncertainty:
    flat = np.eye(len(space)) / _FLAT_ERROR**2
    inverse = np.linalg.inv(curvature + flat)
    covariance = inverse @ (scores.influence.T @ scores.influence + flat) @ inverse
    if not np.isfinite(covariance).all():
        covariance = np.linalg.inv(flat)
    if floor:
        # Few units can agree by chance, but no estimate beats the model's own information.
        widening = np.sqrt(np.maximum(inverse.diagonal() / covariance.diagonal(), 1))
        covariance = covariance * widening * widening[:, None]
    covariance = (covariance + covariance.T) / 2
    return Uncertainty(covariance.tolist(), space.warps, scores.between, scores.degrees_of_freedom)
