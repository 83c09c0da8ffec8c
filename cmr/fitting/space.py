"""The free parameters of a fit: their names, their bounds, and the candidates they make."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmr.data import RecallData, StudyLists, arrays, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.models import Model
from cmr.models.conditions import applies, covered, parse, require_condition
from cmr.models.parameters import Parameter, Range

Free = str | Iterable[str] | Mapping[str, Any] | None
"""Names, or a mapping from each name to its bounds (None for its usual ones)."""

DEFAULT_FREE = "default"
"""Among the free parameters, stands for those that would be free if none were named."""

NEAR_BOUND = 0.01
"""A value within this share of its search range from one end is on that bound."""


class ParameterSpace:
    """The free parameters of a model on some lists.

    Parameters
    ----------
    model : Model
        Gives the values of the parameters that are not free.
    free : names, or a mapping from names to (low, high), optional
        By default the model's usual ones, less those that it holds or the lists cannot inform.
        The name "default" stands for those.
    bounds : mapping, optional
        Other bounds for some of the free parameters.

    Attributes
    ----------
    model : Model
        The given one, with a value for each condition that is free.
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
        lists = study_lists_of(lists)
        ranges = _ranges(model, lists, free_mapping(free), bounds)
        self.names: list[str] = list(ranges)
        self.bounds: list[Range] = list(ranges.values())
        self.model = model.with_names(self.names)
        declared = [model.searched(name, lists) for name in self.names]
        reasons = model.without_effect(lists, self.names)
        self.notes = [
            f"{name} is free but has no effect, so its value means nothing: {reasons[each.name]}."
            for name, each in zip(self.names, declared, strict=True)
            if each.name in reasons
        ]
        self._vector = self.model.vector
        self._columns = [list(self.model.parameters).index(name) for name in self.names]
        self._lowest, self._highest = np.transpose([each.valid for each in declared])
        self.warps = [each.warp for each in declared]
        self.model_at(self.from_unit(np.full(len(self), 0.5))).check_lists(lists)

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
        return from_unit(points, self.bounds, self.warps)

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


def from_unit(points: ArrayLike, bounds: list[Range], warps: list[int]) -> Array:
    low, high = np.transpose(bounds)
    return np.minimum(low + np.clip(points, 0, 1) ** warps * (high - low), high)


def to_unit(xs: ArrayLike, bounds: list[Range], warps: list[int]) -> Array:
    low, high = np.transpose(bounds)
    return ((np.asarray(xs) - low) / (high - low)) ** (1 / np.array(warps))


def free_mapping(free: Free) -> dict[str, Any]:
    """Any form of `free` as a mapping from names to bounds, which are None unless given."""
    if isinstance(free, Mapping):
        return dict(free)
    if free is None:
        return {DEFAULT_FREE: None}
    names = list(free) if isinstance(free, Iterable) and not isinstance(free, str) else [free]
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"free takes names, such as ['noise', 'leak'], not {name!r}")
        if names.count(name) > 1:
            raise InputError(f"{name} is named twice in free; name it once")
    return dict.fromkeys(names)


def default_free(model: Model, lists: StudyLists) -> list[str]:
    """The model's usual free parameters, less those that it holds or that have no effect."""
    by_condition = [name for name in model.parameters if name not in model.declarations]
    usual = [name for name in model.usual_free(lists) if not covered(lists, by_condition, name)]
    usual += [name for name in by_condition if applies(lists, name).any()]
    return effective(model, lists, [name for name in usual if not model.holds(name)])


def effective(model: Model, lists: StudyLists, free: Iterable[str]) -> list[str]:
    """Those of `free` that can change the model's recall of these lists."""
    names = [name for name in free if applies(lists, name).any()]
    without_effect = model.without_effect(lists, names)
    return [name for name in names if model.declaration(name).name not in without_effect]


def bound_reached(value: float, bounds: Range) -> str:
    """The bound, "lower" or "upper", or "" for a value inside the range."""
    low, high = bounds
    share = (value - low) / (high - low)
    if share >= 1 - NEAR_BOUND:
        return "upper"
    # In a range that spans orders of magnitude, 1% from the low end can still be far from it.
    is_low = value <= 2 * low if low > 0 else share <= NEAR_BOUND / 5
    return "lower" if share <= NEAR_BOUND and is_low else ""


def _ranges(
    model: Model, lists: StudyLists, free: dict[str, Any], bounds: Mapping[str, Any] | None
) -> dict[str, Range]:
    if not isinstance(bounds, Mapping | None):
        raise InputError("bounds takes a dict, such as {'noise': (0.1, 0.5)}")
    given = {name: pair for name, pair in (free | dict(bounds or {})).items() if pair is not None}
    names = [name for name in free if name != DEFAULT_FREE]
    if DEFAULT_FREE in free:
        # Naming every condition of a parameter leaves its plain value unused.
        names = list(dict.fromkeys([*default_free(model.with_names(names), lists), *names]))
    bases = [model.declaration(name).name for name in names]
    for name in given.keys() - {*names, *bases}:
        model.declaration(name)
        raise InputError(f"{name} has bounds but is not free; name it in free, or drop them")
    if not names:
        raise InputError("no parameter is free; name at least one in free")
    for name in names:
        require_condition(lists, name)
    ranges = {}
    for name, base in zip(names, bases, strict=True):
        # The plain parameter's bounds serve its levels, but not its slopes.
        pair = given.get(name, None if parse(name).slope else given.get(base))
        ranges[name] = search_range(model.searched(name, lists), name, pair)
    return ranges


def search_range(declared: Parameter, name: str, given: Any) -> Range:
    if declared.search is None:
        raise InputError(f"{name} is a setting, not a parameter to fit; set it on the model")
    return replace(declared, name=name).check_range(declared.search if given is None else given)
