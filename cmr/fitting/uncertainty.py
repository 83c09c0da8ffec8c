"""Standard errors: one rule for every loss.

1. `sampling_units` divides the lists into independent units, which are usually subjects.
2. `Objective.derivatives` gives each unit's score (its part in the gradient of the loss) and the
   curvature H. A sum over lists takes them from `by_differences`, and a squared error from the
   Jacobian of its residuals.
3. `sandwich` gives the covariance H⁻¹·(SᵀS)·H⁻¹, where S holds the scores with the CR2
   small-sample correction (Bell and McCaffrey 2002), and Satterthwaite's degrees of freedom.

Nothing assumes that the model is true, that subjects are alike, or that the weights are the best
ones. All of it happens in the unit cube that was searched.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from cmr.data import StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting.space import from_unit, to_unit
from cmr.models import Model
from cmr.models.conditions import Conditions
from cmr.models.parameters import Range

FEWEST_SUBJECTS = 6
"""With fewer subjects the variance between them is unreliable, so smaller units are used."""

OPEN_SHARE = 0.5
"""A parameter is open if its 90% interval spans more than this share of its search range."""

Z_90 = 1.645
"""A 90% interval reaches at least this many standard errors to either side."""

_MOST_UNITS = 2000
"""The most sampling units. More are merged into this many, to save memory."""

_LEADING_UNITS = 64
"""Degrees of freedom use the covariances of this many leading units. The rest are negligible."""

SCORE_SHIFT = 1e-6
_WIDEST_STEP = 0.01


class Units(NamedTuple):
    """The independent parts of a data set."""

    of_list: Array
    """(lists,) each list's unit, from 0."""
    between: str
    """What the units are: "subjects", "sessions" or "lists"."""

    @property
    def size(self) -> int:
        return int(self.of_list.max()) + 1


def sampling_units(lists: StudyLists, *models: Model) -> Units:
    """The independent units: subjects, unless they are too few or one has a personal parameter."""
    is_personal = all(_has_personal_value(Conditions(each, lists)) for each in models)
    runs_sessions = any(each.runs_sessions for each in models)
    found = widest_units(lists, FEWEST_SUBJECTS, not is_personal, runs_sessions)
    codes = found.of_list.astype(np.int64)
    return Units(codes * min(found.size, _MOST_UNITS) // found.size, found.between)


def widest_units(lists: StudyLists, fewest: int, subjects: bool, sessions: bool) -> Units:
    """The largest allowed units of which there are `fewest`: subjects, sessions, or else lists."""
    if subjects and len(lists.subjects[0]) >= fewest:
        return Units(lists.subjects[1], "subjects")
    if sessions and lists.sessions.max() + 1 >= fewest:
        return Units(lists.sessions, "sessions")
    return Units(np.arange(len(lists)), "lists")


def _has_personal_value(conditions: Conditions) -> bool:
    names = {*conditions.varied, *(each.name for each in conditions.varied.values())}
    subject = conditions.lists.subjects[1]
    return any(len(np.unique(subject[conditions.reach(name)])) == 1 for name in names)


@dataclass(frozen=True)
class Derivatives:
    """The derivatives of `scale` × loss. The scaled loss acts like a negative log-likelihood.

    Attributes
    ----------
    gradient : (free,)
    curvature : (free, free)
    scores : (units, free)
        Each unit's part in the gradient.
    information : (rows, free)
        The outer products of a unit's rows add up to the information in its data.
    unit_of_row : (rows,)
    between : str
        As in `Units`. For published curves it is "cells", or "residuals" if they have no errors.
    known_variance : (free, free) or 0
        The part of the gradient's variance that is known, and is not estimated from `scores`.
    """

    scale: float
    gradient: Array
    curvature: Array
    scores: Array
    information: Array
    unit_of_row: Array
    between: str
    known_variance: Array | float = 0


def by_differences(
    terms: Callable[[Array], Array], point: Array, units: Units, cliff: float | None
) -> Derivatives | str:
    """The derivatives of a sum over lists, or why there are none.

    Parameters
    ----------
    terms : callable
        From (points, free) to each list's term of the loss, (points, lists).
    cliff : float or None
        For a likelihood, the size of a change that means that a list became impossible. None for
        any other loss, whose units are unknown.
    """

    def changes(centre: Array, shift: float) -> Array:
        steps = shift * np.eye(len(centre))
        found = np.transpose(
            [np.subtract(*terms(centre + np.array([step, -step]))) for step in steps]
        )
        return np.where(np.abs(found) < (cliff or np.inf), found, 0)

    inner = np.clip(point, 0.05, 0.95)
    changed = np.abs(changes(inner, 0.01)) > 1e-5 * np.abs(terms(inner[None])).T
    if (2 * (changed & (changes(inner, 1e-8) == 0)).sum(axis=0) > changed.sum(axis=0)).any():
        return "the loss moves in jumps, as a simulation's does"

    by_list = changes(np.clip(point, SCORE_SHIFT, 1 - SCORE_SHIFT), SCORE_SHIFT)
    by_list /= 2 * SCORE_SHIFT
    information, scale = by_list.T @ by_list, 1.0
    if cliff is None:
        if not np.ptp(by_list, axis=0).any():
            return "the lists' terms do not differ"
        # For a log-likelihood the curvature is about equal to the information.
        steps = _WIDEST_STEP * np.eye(len(point))
        centre = np.clip(point, _WIDEST_STEP, 1 - _WIDEST_STEP)
        rises = terms(np.vstack([centre + steps, centre - steps])) - terms(centre[None])
        scale = float(abs(rises.sum()) / _WIDEST_STEP**2 / information.trace())
        if not scale:
            return "the lists' terms do not differ"
    by_list, information = scale * by_list, scale**2 * information
    curvature = _hessian(lambda points: scale * terms(points), point, by_list, cliff or np.inf)
    scores = np.transpose([np.bincount(units.of_list, column) for column in by_list.T])
    # The score of a value that rests on one unit is 0, so only the curvature shows its error.
    is_alone = np.array([len(np.unique(units.of_list[each != 0])) == 1 for each in by_list.T])
    known = curvature * np.outer(is_alone, is_alone)
    return Derivatives(scale, scores.sum(axis=0), curvature, scores, by_list, *units, known)


def _hessian(terms: Callable[[Array], Array], point: Array, by_list: Array, cliff: float) -> Array:
    """The Hessian, with its eigenvalues made positive: on a bound the loss can bend either way.

    The steps are conjugate under the information, and about half a standard error long. Shorter
    ones would mistake a kink in the loss for high precision.
    """
    from scipy.linalg import solve_triangular

    information, bears, identity = by_list.T @ by_list, by_list != 0, np.eye(len(point))
    # In this order, the step for one subject's value moves no other subject's.
    order = np.argsort(bears.sum(axis=0), kind="stable")
    root = np.linalg.cholesky((4 * information + identity / _WIDEST_STEP**2)[order][:, order])
    steps = solve_triangular(root, identity[order], lower=True)
    # Two steps that bear on no list together have no mixed derivative.
    moved = (bears @ (steps.T != 0).astype(np.float32) > 0).astype(np.float32)
    rows, columns = np.nonzero(np.triu(moved.T @ moved, 1))
    shifts = np.vstack([steps, steps[rows] + steps[columns]])
    reach = np.abs(shifts).max(axis=0)
    centre = np.clip(point, reach, 1 - reach)
    batches = np.array_split(centre + np.vstack([shifts, -shifts]), len(point))
    rises = np.concatenate([terms(batch).sum(axis=1) for batch in batches])
    rises -= terms(centre[None]).sum()
    if np.abs(rises).max() > cliff:
        return np.asarray(information)
    along, across = np.split(np.add(*np.split(rises, 2)), [len(point)])
    bends = np.diag(along)
    bends[rows, columns] = bends[columns, rows] = (across - along[rows] - along[columns]) / 2
    inverse = np.linalg.inv(steps)
    sizes, directions = np.linalg.eigh(inverse @ bends @ inverse.T)
    return np.asarray(directions * np.abs(sizes) @ directions.T)


def sandwich(found: Derivatives, warps: list[int]) -> "Uncertainty":
    """The covariance of the estimate, and the degrees of freedom of each value and difference.

    The identity is added to each matrix. It is a weak prior, which gives a standard error of one
    search range along any direction of which the data say nothing.
    """
    identity = np.eye(len(warps))
    variance, freedom, pairwise = identity + found.known_variance, None, None
    if len(found.scores):
        # In these coordinates the units' information adds up to the identity.
        root = np.transpose(np.linalg.qr(np.vstack([found.information, identity]), mode="r"))
        whiten = np.linalg.inv(root).T
        leverage, axes = _leverages(found.information @ whiten, found.unit_of_row, found.scores)
        scores = (found.scores - found.scores.mean(axis=0)) @ whiten
        along = np.einsum("uaf,uf->ua", axes, scores) * ((1 - leverage) ** -0.5 - 1)
        scores = (scores + np.einsum("ua,uaf->uf", along, axes)) @ root.T
        variance = variance + scores.T @ scores
        freedom = _satterthwaite(leverage, axes, whiten)
        pairwise = [
            _satterthwaite(leverage, axes, row - whiten[:i]) for i, row in enumerate(whiten)
        ]
    bread = np.linalg.inv(found.curvature + identity)
    covariance = bread @ variance @ bread
    count = float(np.trace(found.curvature @ covariance))
    covariance = (covariance + covariance.T) / 2
    return Uncertainty(covariance.tolist(), warps, found.between, freedom, count, pairwise)


def rough_covariance(found: Derivatives) -> Array:
    """The covariance of `sandwich`, without the slow small-sample correction."""
    identity = np.eye(len(found.gradient))
    scores = found.scores - found.scores.sum(axis=0) / max(1, len(found.scores))
    bread = np.linalg.inv(found.curvature + identity)
    return np.asarray(bread @ (identity + found.known_variance + scores.T @ scores) @ bread)


def _leverages(rows: Array, unit_of_row: Array, scores: Array) -> tuple[Array, Array]:
    """Each unit's leverage, as eigenvalues (units, axes) and eigenvectors (units, axes, free)."""
    n_units, n_free = scores.shape
    counts = np.bincount(unit_of_row, minlength=n_units)
    order, firsts = np.argsort(unit_of_row, kind="stable"), counts.cumsum() - counts
    leverage = np.zeros((n_units, min(n_free, counts.max())))
    axes = np.zeros((*leverage.shape, n_free))
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        own = rows[order[firsts[alike, None] + np.arange(count)]]
        _, sizes, axes[alike, :count] = np.linalg.svd(own, full_matrices=False)
        leverage[alike, :count] = sizes**2
    return np.minimum(leverage, 1 - 1e-12), axes


def _satterthwaite(leverage: Array, axes: Array, contrasts: Array) -> list[float]:
    """The degrees of freedom of each row of `contrasts`, which is in whitened coordinates."""
    found = []
    for along in np.moveaxis(axes @ contrasts.T, -1, 0):
        variances = (leverage * along**2).sum(axis=1)
        leading = np.argsort(variances)[-_LEADING_UNITS:]
        weights = (along * leverage / np.sqrt(1 - leverage))[leading]
        pulls = np.einsum("ua,uaf->uf", weights, axes[leading])
        squares = np.square(variances).sum() + 2 * np.square(np.triu(pulls @ pulls.T, 1)).sum()
        found.append(max(1.0, float(variances.sum() ** 2 / (squares or np.inf))))
    return found


def upper_share(level: float) -> float:
    """The quantile at the upper end of a two-sided interval, such as 0.95 for `level` 0.9."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"level must be between 0 and 1, such as 0.9, not {level!r}")
    return (1 + level) / 2


def is_open(ends: Array) -> Array:
    """(free,) bool, from the (2, free) ends of 90% intervals in the unit cube."""
    return np.asarray(ends[1] - ends[0] > OPEN_SHARE)


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of an estimate, in the unit cube that was searched.

    Attributes
    ----------
    covariance : list of list of float
    warps : list of int
        Each parameter's `Parameter.warp`, which maps the cube to its values.
    between : str
        As in `Derivatives`.
    degrees_of_freedom : list of float, or None
        Each parameter's, if they are known.
    effective_parameters : float or None
        tr(H·V), where H is the curvature and V the covariance.
    pairwise_freedom : list of list of float, or None
        Row i holds the degrees of freedom of the difference between parameter i and each earlier
        one. A fit of cmr 0.2 has none.
    """

    covariance: list[list[float]]
    warps: list[int]
    between: str
    degrees_of_freedom: list[float] | None
    effective_parameters: float | None = None
    pairwise_freedom: list[list[float]] | None = None

    def freedom_between(self, first: int, last: int) -> float:
        """The degrees of freedom of a difference, or of one parameter if `first == last`."""
        if not self.degrees_of_freedom:
            return np.inf
        if self.pairwise_freedom and first < last:
            return self.pairwise_freedom[last][first]
        return float(min(self.degrees_of_freedom[first], self.degrees_of_freedom[last]))

    def spanning(self, offsets: Array) -> tuple["Uncertainty", Array]:
        """Widen the 90% intervals to cover the estimate plus each row of `offsets`.

        Also returns (free,) bool: the parameters whose standard error more than doubled.
        """
        covariance = np.array(self.covariance)
        for offset in offsets:
            squares = np.maximum(np.square(offset), 1e-30)
            lacking = (1 / Z_90**2 - covariance.diagonal() / squares).max()
            covariance += max(0, lacking) * np.outer(offset, offset)
        doubled = covariance.diagonal() > 4 * np.diagonal(self.covariance)
        return replace(self, covariance=covariance.tolist()), doubled

    def natural_covariance(self, values: Array, bounds: list[Range]) -> Array:
        """The covariance in the parameters' own units."""
        point, errors = self._in_cube(values, bounds)
        # The slope over one standard error: at its low end a warped range has none.
        ends = np.clip([point - errors, point + errors], 0, 1)
        slopes = np.diff(from_unit(ends, bounds, self.warps), axis=0) / np.diff(ends, axis=0)
        return np.array(self.covariance) * slopes * slopes.T

    def intervals(self, values: Array, bounds: list[Range], level: float) -> Array:
        """(free, 2): each parameter's confidence interval, clipped to its bounds."""
        return from_unit(self._ends(values, bounds, level), bounds, self.warps).T

    def is_open(self, values: Array, bounds: list[Range]) -> Array:
        """(free,) bool: the parameters whose 90% interval spans over `OPEN_SHARE` of the range."""
        return is_open(self._ends(values, bounds, 0.9))

    def _in_cube(self, values: Array, bounds: list[Range]) -> tuple[Array, Array]:
        errors = np.sqrt(np.diagonal(self.covariance))
        return to_unit(values, bounds, self.warps), np.maximum(errors, 1e-9)

    def _ends(self, values: Array, bounds: list[Range], level: float) -> Array:
        from scipy.special import ndtri, stdtrit

        share, freedom = upper_share(level), self.degrees_of_freedom
        point, errors = self._in_cube(values, bounds)
        reach = errors * (stdtrit(freedom, share) if freedom else ndtri(share))
        return np.clip([point - reach, point + reach], 0, 1)
