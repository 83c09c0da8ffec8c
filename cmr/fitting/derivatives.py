"""The derivatives of a loss that is a sum over lists, by differences in the unit cube."""

from typing import NamedTuple

import numpy as np

from cmr.data.arrays import Array
from cmr.fitting.likelihood import IMPOSSIBLE_LIST
from cmr.fitting.losses import LikelihoodLoss, Loss
from cmr.fitting.quadratic import Quadratic
from cmr.fitting.sampling import sampling_units

_SHIFT = 1e-5
_WIDEST_ERROR = 0.02

_DISTANCES = np.geomspace(0.002, 0.9, 24)
_REFIT = {"maxfun": 15}

Z_90 = 1.645
_LIKELIHOOD_RATIO = Z_90**2 / 2


class Derivatives(NamedTuple):
    """Those of the loss times `scale`, which puts it on the scale of a negative log-likelihood."""

    by_list: Array
    """(lists, free): each term's gradient."""
    hessian: Array
    by_subject: Array | None
    """(subjects, free, free): each one's part of the Hessian, if subjects are the sample."""
    scale: float

    @property
    def quadratic(self) -> Quadratic:
        half = 1 / (2 * self.scale)
        return Quadratic(half * self.by_list.sum(axis=0), half * self.hessian, half)


def derivatives(loss: Loss, point: Array) -> Derivatives | str:
    """The derivatives at a point, or why there are none."""
    if (terms := _terms(loss, point[None])) is None:
        return "the loss gives no term for each list"
    if _moves_in_jumps(loss, point, np.abs(terms[0])):
        return "the loss moves in jumps, as a simulation's does"
    by_list = _changes(loss, np.clip(point, _SHIFT, 1 - _SHIFT), _SHIFT) / (2 * _SHIFT)
    information = by_list.T @ by_list
    hessian, by_subject = _hessian(loss, point, information)
    if isinstance(loss, LikelihoodLoss):
        return Derivatives(by_list, hessian, by_subject, 1)
    if not (np.ptp(by_list, axis=0).any() and hessian.any()):
        return "the lists' terms do not differ"
    # For a log-likelihood the two matrices are about equal.
    scale = hessian.trace() / information.trace()
    by_subject = None if by_subject is None else scale * by_subject
    return Derivatives(scale * by_list, scale * hessian, by_subject, scale)


def reach_from_bound(loss: Loss, point: Array, scale: float, index: int) -> float:
    """How far a parameter can leave its bound before a likelihood ratio test at 90% rejects it.

    Derivatives cannot tell: at a drift rate of 1, for one, the slope is infinite.
    """
    from scipy.optimize import minimize

    def at(points: Array) -> Array:
        return scale * loss.batch(loss.space.from_unit(points))

    def with_slopes(here: Array) -> tuple[float, Array]:
        shifts = np.copysign(_SHIFT, 0.5 - here)
        values = at(np.vstack([here, here + np.diag(shifts)]))
        return values[0], (values[1:] - values[0]) / shifts

    moved, reach, limit = point.copy(), 0.0, at(point[None])[0] + _LIKELIHOOD_RATIO
    bounds = np.tile([0.0, 1.0], (len(point), 1))
    for distance in _DISTANCES:
        moved[index] = bounds[index] = point[index] + np.copysign(distance, 0.5 - point[index])
        if at(moved[None])[0] > limit:
            # The other parameters may make up for it.
            refitted = minimize(with_slopes, moved, jac=True, bounds=bounds, options=_REFIT)
            if refitted.fun > limit:
                break
            moved = refitted.x
        reach = float(distance)
    return reach


def _terms(loss: Loss, points: Array) -> Array | None:
    return loss.objective.terms(loss.space.candidates(loss.space.from_unit(points)))


def _changes(loss: Loss, centre: Array, shift: float) -> Array:
    """(lists, free): how each term changes from below the centre to above it."""
    columns = []
    for step in shift * np.eye(len(centre)):
        terms = _terms(loss, np.array([centre + step, centre - step]))
        assert terms is not None
        columns.append(np.where(_is_impossible(loss, terms).any(axis=0), 0, terms[0] - terms[1]))
    return np.transpose(columns)


def _is_impossible(loss: Loss, values: Array) -> Array:
    """Where a likelihood has a cliff, which differences would take for great precision."""
    return (np.abs(values) > IMPOSSIBLE_LIST / 2) & isinstance(loss, LikelihoodLoss)


def _moves_in_jumps(loss: Loss, point: Array, sizes: Array) -> bool:
    """Whether, for some parameter, most terms that a step changes ignore a tiny one."""
    centre = np.clip(point, 0.05, 0.95)
    changed = np.abs(_changes(loss, centre, 0.01)) > 1e-5 * sizes[:, None]
    ignored = changed & (_changes(loss, centre, 1e-8) == 0)
    return bool((2 * ignored.sum(axis=0) > changed.sum(axis=0)).any())


def _hessian(loss: Loss, point: Array, information: Array) -> tuple[Array, Array | None]:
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
    units, between = sampling_units(loss.data.lists, loss.model)
    groups = units if between == "subjects" else np.zeros_like(units)
    points = np.vstack([centre, centre + shifts, centre - shifts])
    values = np.array(
        [
            np.bincount(groups, terms)
            for batch in np.array_split(points, len(point))
            for terms in np.asarray(_terms(loss, batch))
        ]
    )
    if _is_impossible(loss, values - values[0]).any():
        return information, None
    bends = np.zeros((values.shape[1], *information.shape))
    bends[:, rows, columns] = np.add(*np.split(values[1:] - values[0], 2)).T
    bends[:, columns, rows] = bends[:, rows, columns]
    along = bends.diagonal(axis1=1, axis2=2)
    parts = (bends - along[:, None] - along[:, :, None]) / 2
    parts[:, range(len(point)), range(len(point))] = along
    # On a bound the loss can bend either way.
    sizes, directions = np.linalg.eigh(parts.sum(axis=0))
    inverse = np.linalg.inv(axes)
    root = inverse @ directions * np.sqrt(np.abs(sizes))
    return root @ root.T, inverse @ parts @ inverse.T if between == "subjects" else None
