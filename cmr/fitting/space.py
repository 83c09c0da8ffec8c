"""The free parameters of a fit: their names, their bounds, and the region that is stable."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmr.data import RecallData, StudyLists, arrays, as_data, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.models import Model
from cmr.models.conditions import Conditions
from cmr.models.model import oscillations
from cmr.models.parameters import Range
from cmr.models.pauses import require_pauses
from cmr.models.plan import Free, Plan
from cmr.notes import Note

NEAR_BOUND = 0.01
"""A value within this share of its search range from one end is on that bound."""


class ParameterSpace:
    """The free parameters of a model on some lists.

    Parameters
    ----------
    model : Model
        Gives the values of the parameters that are not free.
    free : names, or a mapping from names to (low, high), optional
        By default, the model's usual free parameters, except any that are held or that the lists
        cannot inform. The name "default" stands for this set.
    bounds : mapping, optional
        Other bounds for some of the free parameters.

    Attributes
    ----------
    model : Model
        The given model, with a value for each free level or slope.
    names : list of str
        The free parameters, in the order of a vector x.
    bounds : list of (float, float)
    notes : list of str
        Free parameters that have no effect.

    Examples
    --------
    >>> import cmr
    >>> space = ParameterSpace(cmr.LuceCMR(), StudyLists(8, 10), {"learning_rate": (0.2, 0.6)})
    >>> space.model_at(space.from_unit([0.25]))
    LuceCMR(learning_rate=0.3)
    """

    def __init__(
        self,
        model: Model,
        lists: StudyLists | RecallData,
        free: Free = None,
        bounds: Mapping[str, Any] | None = None,
    ) -> None:
        data, lists = as_data(lists), study_lists_of(lists)
        plan = Plan(model, lists, free, bounds)
        ranges = plan.ranges
        self.names: list[str] = list(ranges)
        self.bounds: list[Range] = list(ranges.values())
        self.model: Model = plan.model
        declared = [plan.declaration(name) for name in self.names]
        self.notes: list[str] = [
            Note(f"{name} is free but has no effect, so its value means nothing: {why}.")
            for name, each in zip(self.names, declared, strict=True)
            if (why := plan.idle.get(each.name))
        ]
        self._vector = self.model.vector
        self._columns = np.array([list(self.model.parameters).index(name) for name in self.names])
        self._lowest, self._highest = np.transpose([each.valid for each in declared])
        self.warps = [each.warp for each in declared]
        self._cube = np.array(self.bounds, dtype=float), np.array(self.warps, dtype=float)
        middle = self.model_at(self.from_unit(np.full(len(self), 0.5)))
        middle.check(lists)
        if not model.fitted_under:
            require_pauses(middle, data)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def ranges(self) -> dict[str, Range]:
        """The bounds by name."""
        return dict(zip(self.names, self.bounds, strict=True))

    @property
    def x(self) -> Array:
        """The model's own values of the free parameters."""
        return self._vector[self._columns]

    def model_at(self, x: ArrayLike) -> Model:
        """The model with its free parameters set to x.

        Parameters
        ----------
        x : (free,)
        """
        values = self._checked(x, ndim=1).tolist()
        return self.model.replace(**dict(zip(self.names, values, strict=True)))

    def candidates(self, xs: ArrayLike) -> Array:
        """The whole `Model.vector` for each row of free values, as an `Objective` takes it.

        Parameters
        ----------
        xs : (candidates, free)

        Returns
        -------
        (candidates, values)
        """
        values = self._checked(xs, ndim=2)
        valid = (self._lowest <= values) & (values <= self._highest)
        if not valid.all():
            self.model_at(values[valid.all(axis=1).argmin()])  # raises, naming the value
        return self._completed(values)

    def candidates_at(self, points: Array) -> Array:
        """`candidates` at (candidates, free) points of the unit cube, which need no check.

        :meta private:
        """
        return self._completed(self.from_unit(points))

    def _completed(self, values: Array) -> Array:
        candidates = self._vector[None].repeat(len(values), axis=0)
        candidates[:, self._columns] = values
        return candidates

    def from_unit(self, points: ArrayLike) -> Array:
        """The values at points of the unit cube, in which optimizers search.

        Parameters
        ----------
        points : (..., free)

        Returns
        -------
        (..., free)
        """
        return from_unit(points, *self._cube)

    def to_unit(self, xs: ArrayLike) -> Array:
        """The inverse of `from_unit`.

        Parameters
        ----------
        xs : (..., free)
            Values within the bounds.

        Returns
        -------
        (..., free)
        """
        return to_unit(xs, self.bounds, self.warps)

    def _checked(self, xs: ArrayLike, ndim: int) -> Array:
        values = arrays.numbers("x", arrays.copied("x", xs))
        if values.ndim != ndim or values.shape[-1] != len(self):
            raise InputError(
                f"x has shape {values.shape[ndim - 1 :]}; give loss(x) one value for each of the "
                f"{len(self)} in loss.names, or loss.batch(xs) one such row per candidate"
            )
        return values


def from_unit(points: ArrayLike, bounds: ArrayLike, warps: ArrayLike) -> Array:
    low, high = np.asarray(bounds).T
    return np.minimum(low + np.maximum(points, 0) ** np.asarray(warps) * (high - low), high)


def to_unit(xs: ArrayLike, bounds: list[Range], warps: list[int]) -> Array:
    low, high = np.transpose(bounds)
    return ((np.asarray(xs) - low) / (high - low)) ** (1 / np.array(warps))


def effective(model: Model, lists: StudyLists, free: Iterable[str]) -> list[str]:
    """The names among `free` that can change the model's recall of these lists."""
    conditions = Conditions(model, lists)
    names = [name for name in free if conditions.reach(name).any()]
    idle = Plan(model, lists, names).idle
    return [name for name in names if model.declaration(name).name not in idle]


def bound_reached(value: float, bounds: Range) -> str:
    """Which bound the value is on: "lower", "upper", or "" for neither."""
    low, high = bounds
    share = (value - low) / (high - low)
    if share >= 1 - NEAR_BOUND:
        return "upper"
    # In a range that spans orders of magnitude, 1% from the low end can still be far from it.
    is_low = value <= 2 * low if low > 0 else share <= NEAR_BOUND / 5
    return "lower" if share <= NEAR_BOUND and is_low else ""


MAX_OSCILLATION = 2.0
"""Past this index total activity swings from step to step, and results are an artefact of dt."""


class StableRegion:
    """The points of a space's unit cube whose oscillation index is at or under a limit.

    The region is the whole cube if `limit` is None or the fixed parameters leave no stable point.
    """

    def __init__(self, space: ParameterSpace, lists: StudyLists, limit: float | None) -> None:
        if limit is not None and not (isinstance(limit, Real) and limit > 0):
            raise InputError(f"max_oscillation must be a number above 0 or None, not {limit!r}")
        self._space, self._conditions = space, Conditions(space.model, lists)
        self.limit = np.inf if limit is None else float(limit)
        slopes = self.slopes(np.full(len(space), 0.5))
        self._matters, self._calmest = slopes != 0, (slopes < 0) * 1.0
        if self.index(self._calmest[None])[0] >= self.limit or not self._matters.any():
            self.limit = np.inf

    def index(self, points: Array) -> Array:
        """The oscillation index at each of (points, free)."""
        candidates = self._space.candidates_at(points)
        return oscillations(self._conditions, candidates, self._conditions.lists.width)

    def slopes(self, point: Array) -> Array:
        """The gradient of the index at a point."""
        shifts = 1e-4 * np.eye(len(point))
        above, below = np.clip(point + shifts, 0, 1), np.clip(point - shifts, 0, 1)
        return (self.index(above) - self.index(below)) / (above - below).diagonal()

    def pull_in(self, points: Array) -> Array:
        """Move any point outside the region toward the most stable values, until it is inside."""
        points = np.clip(points, 0, 1)
        if self.limit == np.inf or not (outside := self.index(points) > self.limit).any():
            return points
        unstable = points[outside]
        stable = np.where(self._matters, self._calmest, unstable)
        for _ in range(14):  # bisection, to well within any standard error
            middle = (stable + unstable) / 2
            is_stable = self.index(middle)[:, None] <= self.limit
            stable = np.where(is_stable, middle, stable)
            unstable = np.where(is_stable, unstable, middle)
        points[outside] = stable
        return points

    def notes(self, point: Array) -> list[str]:
        """A note if the oscillation index at the fitted point is too high or at the limit."""
        index = self.index(point[None])[0]
        text = f"The oscillation index, dt/τ·(κ + λ(n − 1)), is {index:.2f}: "
        if index > MAX_OSCILLATION:
            return [
                f"{text}above {MAX_OSCILLATION:g}, so total activity oscillates from step to step "
                "and the fit depends strongly on dt."
            ]
        if index > 0.99 * self.limit:
            return [
                f"{text}at the search's limit, which keeps the steps stable. Leak and inhibition "
                "could not be higher, nor time_constant lower. To see whether that matters, fit "
                "again with a smaller dt."
            ]
        return []
