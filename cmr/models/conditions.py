"""Parameters that differ between lists or items.

- ``noise[session=2]`` is a level: the value of `noise` wherever `session` is 2.
- ``noise[session=2,cue=a]`` is the value wherever `session` is 2 and `cue` is "a".
- ``learning_rate[theta]`` is a slope: `theta` times the slope is added to `learning_rate`.
- ``learning_rate[theta,cue=a]`` is a slope that applies only where `cue` is "a".
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np

from cmr import labels
from cmr.data import RecallData, StudyLists, arrays, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.limits import MAX_MAGNITUDE
from cmr.models.parameters import ANY, DeclaresParameters, Levels, Parameter, Range

UNCLIPPED = (-1e300, 1e300)
"""Kernels are compiled for finite numbers."""

_LEVELS: WeakKeyDictionary[StudyLists, dict[str, tuple[list[str], Array]]] = WeakKeyDictionary()
_NUMBERS: WeakKeyDictionary[StudyLists, dict[str, tuple[Array, Array]]] = WeakKeyDictionary()


def declaration(model: type[DeclaresParameters], name: str) -> Parameter:
    """The declaration behind a name, with the name's levels and slope."""
    return model.declarations.get(name) or _parsed(cast(Hashable, model), name)


@lru_cache(maxsize=4096)
def _parsed(model: Any, name: str) -> Parameter:
    base, entries = labels.read(str(name))
    if base not in model.declarations or not entries:
        raise unknown(f"{model.__name__} parameter", base if entries else name, model.declarations)
    declared: Parameter = model.declarations[base]
    if not declared.search:
        raise InputError(f"{base} is a setting, so it cannot differ between conditions")
    pairs = [(labels.unquoted(k), labels.unquoted(v)) for k, v in entries if v is not None]
    declared = replace(declared, levels=tuple(pairs))
    if entries[0][1] is not None:
        return declared
    field = labels.unquoted(entries[0][0])
    meaning = f"Change in {declared.symbol or base} per unit of {field}"
    return replace(declared, slope=field, default=0.0, valid=ANY, warp=1, meaning=meaning)


def name_of(base: str, levels: Levels, slope: str = "") -> str:
    """Build a name from its parts. This is the inverse of `declaration`."""
    entries: list[labels.Entry] = [(labels.quoted(slope, is_key=True), None)] if slope else []
    entries += [(labels.quoted(by, is_key=True), labels.quoted(level)) for by, level in levels]
    return labels.write(base, entries)


def check_names(model: type[DeclaresParameters], names: Iterable[str]) -> None:
    """Refuse names under which one item could be given two values of a parameter."""
    fields: dict[str, list[str]] = {}
    seen: dict[object, str] = {}
    for name in names:
        if name in model.declarations:
            continue
        each = declaration(model, name)
        twin = seen.setdefault((each.name, frozenset(each.levels), each.slope), name)
        if twin != name:
            raise InputError(f"{twin} and {name} are the same parameter; give one of them")
        by = sorted(each.fields)
        if not each.slope and fields.setdefault(each.name, by) != by:
            both = tuple((field, "...") for field in sorted({*by, *fields[each.name]}))
            raise InputError(
                f"{each.name} differs by both {', '.join(fields[each.name])} and {', '.join(by)}; "
                f"combine the two in each name, as in {name_of(each.name, both)}"
            )


class Term(NamedTuple):
    """One step in computing a parameter's value for each list or item: its levels, or one slope."""

    base: str
    slope: int
    """The slope's column in a candidate, or -1 if `values` are the columns of levels' values."""
    valid: Range
    """The value is clipped to this once the slope is added."""
    values: Array
    """(lists, 1), or (lists, width) for a parameter that can differ by item."""


class Conditions:
    """Applies a model's levels and slopes to some lists, to give each item's parameter values.

    A candidate is a row of values like `Model.vector`.

    Attributes
    ----------
    varied : dict
        The declaration of each of the model's levels and slopes, by name.
    """

    def __init__(self, model: DeclaresParameters, lists: StudyLists) -> None:
        self.model, self.lists = model, lists
        names = list(model.parameters)[len(model.declarations) :]
        self.varied = {name: declaration(type(model), name) for name in names}

    @cached_property
    def _column(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.model.parameters)}

    @cached_property
    def terms(self) -> list[Term]:
        """The `Term` steps by which `values` and the kernels compute each list's parameters."""
        terms = []
        for base in dict.fromkeys(each.name for each in self.varied.values() if len(self.lists)):
            declared = self.model.declarations[base]
            shape = (len(self.lists), self.lists.width if declared.by_item else 1)
            if names := self.levels_of(base):
                columns = np.full(shape, self._column[base])
                for name in names:
                    np.copyto(columns, self._column[name], where=self._at_levels(name))
                terms.append(Term(base, -1, UNCLIPPED, columns))
            slopes = sorted(n for n, d in self.varied.items() if d.name == base and d.slope)
            for name in slopes:
                values = np.broadcast_to(self.covariate(name), shape)
                valid = declared.valid if name == slopes[-1] else UNCLIPPED
                terms.append(Term(base, self._column[name], valid, values))
        return terms

    def values(self, base: str, candidates: Array, rows: Array | slice = slice(None)) -> Array:
        """(candidates, rows, 1 or width): the value of a parameter for each list or item."""
        values = candidates[:, self._column[base], None, None]
        for term in self.terms:
            if term.base == base and term.slope < 0:
                values = candidates[:, term.values[rows]]
            elif term.base == base:
                change = candidates[:, term.slope, None, None] * term.values[rows]
                values = np.clip(values + change, *term.valid)
        n_rows = len(self.lists.list_length[rows])
        return np.broadcast_to(values, (len(candidates), n_rows, values.shape[2]))

    def extremes(self, base: str, candidates: Array) -> tuple[Array, Array]:
        """The least and the greatest value that each candidate gives a parameter on the lists."""
        if all(term.base != base for term in self.terms):
            return (candidates[:, self._column[base]],) * 2
        values = self.values(base, candidates)
        values = values[:, self.lists.studied] if values.shape[2] > 1 else values[..., 0]
        return values.min(axis=1), values.max(axis=1)

    @cached_property
    def kinds(self) -> tuple[Array, Array]:
        """Group lists by equal per-list values. Returns codes from 0, and one row per group."""
        traits = [t.values for t in self.terms if not self.model.declarations[t.base].by_item]
        if not traits:
            return np.zeros(len(self.lists), dtype=np.int32), np.arange(len(self.lists))[:1]
        _, rows, kinds = np.unique(np.hstack(traits), True, True, axis=0)
        return kinds.ravel().astype(np.int32), rows

    def levels_of(self, base: str) -> list[str]:
        """The model's names that give a parameter a value for some levels."""
        return [name for name, each in self.varied.items() if each.name == base and not each.slope]

    def reach(self, name: str) -> Array:
        """(lists,) bool: the lists in which this name applies to at least one item."""
        declared = declaration(type(self.model), name)
        where = self.covariate(name) != 0 if declared.slope else self._at_levels(name)
        for level in self.levels_of(name):
            where = where & ~self._at_levels(level)
        return np.asarray((where & self.lists.studied[:, : where.shape[1]]).any(axis=1))

    def is_between_subjects(self, name: str) -> bool:
        """Whether a level or slope depends on a field that varies only between subjects."""
        fields = declaration(type(self.model), name).fields
        alike = (by for by in fields if not varies_within_subjects(self.lists, by))
        return any(len(arrays.encode(by, _known(self.lists, by)[1])[0]) > 1 for by in alike)

    def require_reach(self, name: str) -> None:
        """Refuse a name that applies to no list."""
        declared = declaration(type(self.model), name)
        if self.reach(name).any():
            return
        if declared.slope:
            raise InputError(f"{name} multiplies only zeros; check the field's values")
        if declared.levels:
            raise InputError(f"no list is in the condition of {name}; check the field's values")
        raise InputError(
            f"every list takes {name} from its condition, so the shared value has no effect; "
            f"name one of {', '.join(self.levels_of(name))}"
        )

    def check_fields(self, name: str) -> None:
        """Refuse a name whose field is missing from the lists or is of the wrong kind."""
        declared = declaration(type(self.model), name)
        for field in declared.fields:
            if self.lists.field(field).ndim != 1 and not declared.by_item:
                able = [each.name for each in self.model.declarations.values() if each.by_item]
                raise InputError(
                    f"{field!r} has a value per item, but {declared.name} can differ only by list"
                    + f"; {', '.join(able)} can differ by item" * bool(able)
                )
        if declared.slope:
            self._numbers(name)

    def require_levels(self, name: str) -> None:
        """Refuse a name with a level that the lists lack, which is probably misspelt."""
        for field, level in self.varied[name].levels:
            if level_code(self.lists, field, level) is None:
                raise unknown(f"{field} in {name}:", level, levels(self.lists, field)[0])

    def covariate(self, name: str) -> Array:
        """(lists, 1 or width): the values of a slope's field, with `stand_in` for missing ones."""
        values, missing = self._numbers(name)
        return np.where(missing, self.stand_in(name), values) if missing.any() else values

    def stand_in(self, name: str) -> float:
        """What a missing value of a slope's field counts as: the mean of the fitted lists' values.

        For a model that was not fitted, it is the mean on these lists.
        """
        fitted: Mapping[str, float] = getattr(self.model.fitted_under, "stand_ins", {})
        if name in fitted:
            return fitted[name]
        values, missing = self._numbers(name)
        known = np.count_nonzero(self._applies(name) & ~missing)
        return float(values.sum() / max(1, known))

    def n_missing(self, name: str) -> int:
        """How many values of a slope's field are missing where the slope applies."""
        return int(np.count_nonzero(self._numbers(name)[1]))

    def _numbers(self, name: str) -> tuple[Array, Array]:
        """A slope's field (0 where the slope does not apply), and a mask of missing values."""
        known = _NUMBERS.setdefault(self.lists, {})
        if name not in known:
            known[name] = self._read_numbers(name)
        return known[name]

    def _read_numbers(self, name: str) -> tuple[Array, Array]:
        declared = declaration(type(self.model), name)
        given, applies = _columns(self.lists.field(declared.slope)), self._applies(name)
        missing = arrays.missing(given) & applies
        try:
            if given.dtype.kind not in "biufO":
                raise TypeError
            values = np.where(applies & ~missing, given, 0).astype(np.float64, copy=False)
        except (TypeError, ValueError):
            level = (declared.slope, levels(self.lists, declared.slope)[0][0])
            raise InputError(
                f"{name} is a slope, but {declared.slope!r} does not hold numbers; name a level "
                f"of it, as in {name_of(declared.name, (level,))}"
            ) from None
        wrong = ~(np.abs(values) <= MAX_MAGNITUDE)
        arrays.refuse(declared.slope, values, wrong, "give finite numbers")
        return arrays.frozen(values), arrays.frozen(missing)

    def _applies(self, name: str) -> Array:
        where, slope = self._at_levels(name), declaration(type(self.model), name).slope
        by_item = where.shape[1] > 1 or self.lists.field(slope).ndim == 2
        return where & self.lists.studied if by_item else where

    def _at_levels(self, name: str) -> Array:
        """(lists, 1 or width) bool: where every level in a name holds."""
        where = np.ones((len(self.lists), 1), dtype=bool)
        for field, level in declaration(type(self.model), name).levels:
            code = level_code(self.lists, field, level)
            where = where & (_columns(levels(self.lists, field)[1]) == code)
        return where


def levels(lists: StudyLists, field: str) -> tuple[list[str], Array]:
    """The values of a field as text, and each list's or item's index among them.

    An item that has no value, or lies past its list's end, gets -1.
    """
    known = _LEVELS.setdefault(lists, {})
    if field not in known:
        values = lists.field(field)
        present = ~arrays.missing(values)
        if values.ndim == 1:
            arrays.refuse(field, values, ~present, "every list needs a condition")
        else:
            present &= lists.studied
        codes = np.full(values.shape, -1)
        distinct, codes[present] = arrays.encode(field, values[present])
        words = [str(v).removesuffix(".0" * isinstance(v, float)) for v in distinct.tolist()]
        known[field] = words, arrays.frozen(codes)
    return known[field]


def level_code(lists: StudyLists, field: str, level: str) -> int | None:
    """A level's index among the `levels` of a field, or None if no list or item has it."""
    words = levels(lists, field)[0]
    # A measure's label writes True as true.
    spellings = (level, str(labels.typed(level)) if level in ("true", "false") else level)
    return next((words.index(each) for each in spellings if each in words), None)


def varies_within_subjects(lists: StudyLists, field: str) -> bool:
    """Whether any subject has several values of a field."""
    subject, values = _known(lists, field)
    _, firsts, owner = np.unique(subject, return_index=True, return_inverse=True)
    return bool((values != values[firsts][owner]).any())


def _known(lists: StudyLists, field: str) -> tuple[Array, Array]:
    """A field's values for each list or item, with their subjects. Missing values are left out."""
    values = _columns(lists.field(field))
    rows, columns = np.nonzero(~arrays.missing(values) & lists.studied[:, : values.shape[1]])
    return lists.subjects[1][rows], values[rows, columns]


def _columns(values: Array) -> Array:
    return values if values.ndim == 2 else values[:, None]


def per_condition(
    names: str | Iterable[str], by: str | Sequence[str], data: RecallData | StudyLists
) -> list[str]:
    """Name a value of each parameter for each level of a field.

    Parameters
    ----------
    names : str or sequence of str
        Parameters.
    by : str or sequence of str
        A field. Several give a name for each combination of their levels that occurs.

    Returns
    -------
    list of str
        Names to use wherever a parameter's name goes. The plain name serves every other list.

    Examples
    --------
    >>> lists = StudyLists(list_length=[2, 2], fields={"session": [1, 2], "cue": ["a", "a=b"]})
    >>> per_condition("noise", "session", lists)
    ['noise[session=1]', 'noise[session=2]']
    >>> per_condition("noise", ["session", "cue"], lists)
    ['noise[session=1,cue=a]', 'noise[session=2,cue="a=b"]']
    """
    fields = [by] if isinstance(by, str) else list(by)
    if not fields:
        raise InputError("by is empty; name at least one field")
    words, codes = zip(*(levels(study_lists_of(data), field) for field in fields), strict=True)
    stacked = np.stack(np.broadcast_arrays(*map(_columns, codes)), axis=-1)
    cells = np.unique(stacked.reshape(-1, len(fields)), axis=0)
    found = [
        tuple((field, words[k][cell[k]]) for k, field in enumerate(fields))
        for cell in cells[(cells >= 0).all(axis=1)]
    ]
    names = [names] if isinstance(names, str) else names
    return [name_of(name, condition) for name in names for condition in found]
