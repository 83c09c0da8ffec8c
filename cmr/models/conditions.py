"""Parameters that differ between lists or items.

- ``noise[session=2]`` is a level: the value wherever the field has that level.
- ``noise[session=2,cue=a]`` is the value wherever both fields have those levels.
- ``learning_rate[theta]`` is a slope: the field times this is added to the value.
- ``learning_rate[theta,cue=a]`` is a slope that holds only at that level.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, reduce, wraps
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from cmr.data import RecallData, StudyLists, arrays, study_lists_of
from cmr.data.arrays import Array
from cmr.data.designs import PAUSES
from cmr.errors import InputError, unknown
from cmr.limits import MAX_MAGNITUDE

_Result = TypeVar("_Result")


class Name(NamedTuple):
    """The parts of a parameter's name. A plain name has only a base."""

    base: str
    levels: tuple[tuple[str, str], ...] = ()
    """Pairs of a field and its level."""
    slope: str = ""
    """The numeric field, if the name is a slope's."""

    @property
    def fields(self) -> list[str]:
        return [self.slope] * bool(self.slope) + [field for field, _ in self.levels]


@lru_cache(maxsize=4096)
def parse(name: str) -> Name:
    match = re.fullmatch(r"(\w+)\[([^=].*)\]", str(name), flags=re.DOTALL)
    if not match:
        return Name(name)
    # A level may itself hold a comma, so split only before another field.
    parts = re.split(r",\s*(?=[^,=]+=)", match[2])
    slope = "" if "=" in parts[0] else parts.pop(0)
    pairs = (part.partition("=") for part in parts)
    return Name(match[1], tuple((field, level) for field, _, level in pairs), slope)


def check_names(names: Iterable[str]) -> None:
    """Refuse names under which one item could be given two values of a parameter."""
    fields: dict[str, list[str]] = {}
    seen: dict[Name, str] = {}
    for name in names:
        base, pairs, slope = parsed = parse(name)
        if not parsed.fields:
            continue
        twin = seen.setdefault(Name(base, tuple(sorted(pairs)), slope), name)
        if twin != name:
            raise InputError(f"{twin} and {name} are the same parameter; give one of them")
        by = sorted(parsed.fields)
        if not slope and fields.setdefault(base, by) != by:
            both = ",".join(f"{field}=..." for field in sorted({*by, *fields[base]}))
            raise InputError(
                f"{base} differs by both {', '.join(fields[base])} and {', '.join(by)}; "
                f"combine the two in each name, as in {base}[{both}]"
            )


def _remembered(
    function: Callable[[StudyLists, str], _Result],
) -> Callable[[StudyLists, str], _Result]:
    """Keep a function's results for as long as the lists last, which never change."""
    results: WeakKeyDictionary[StudyLists, dict[str, _Result]] = WeakKeyDictionary()

    @wraps(function)
    def remembering(lists: StudyLists, name: str) -> _Result:
        known = results.setdefault(lists, {})
        if name not in known:
            known[name] = function(lists, name)
        return known[name]

    return remembering


@_remembered
def levels(lists: StudyLists, field: str) -> tuple[list[str], Array]:
    """The values of a field as they appear in names, and each list's or item's index among them.

    An item that has no value, or lies past its list's end, gets -1.
    """
    values = lists.field(field)
    present = ~arrays.missing(values)
    if values.ndim == 1:
        arrays.refuse(field, values, ~present, "every list needs a condition")
    else:
        present &= lists.studied
    codes = np.full(values.shape, -1)
    distinct, codes[present] = arrays.encode(field, values[present])
    words = [str(v).removesuffix(".0" * isinstance(v, float)) for v in distinct.tolist()]
    return words, arrays.frozen(codes)


def at_levels(lists: StudyLists, name: str) -> Array:
    """(lists, 1) or (lists, width) bool: where every level in a name holds."""
    masks = [np.ones((len(lists), 1), dtype=bool)]
    for field, level in parse(name).levels:
        words, codes = levels(lists, field)
        masks.append(_columns(codes == (words.index(level) if level in words else -2)))
    return reduce(np.logical_and, masks)


@_remembered
def covariate(lists: StudyLists, name: str) -> Array:
    """(lists, 1) or (lists, width): what a slope multiplies. It is 0 where the field is missing."""
    field = parse(name).slope
    given = lists.field(field)
    present = ~arrays.missing(given) & (lists.studied if given.ndim == 2 else True)
    values = np.zeros(given.shape)
    try:
        if given.dtype.kind not in "biufO":
            raise TypeError
        values[present] = given[present]
    except (TypeError, ValueError):
        raise InputError(
            f"{name} is a slope, but {field!r} does not hold numbers; name a level of it, "
            f"as in {parse(name).base}[{field}={levels(lists, field)[0][0]}]"
        ) from None
    arrays.refuse(field, values, ~(np.abs(values) <= MAX_MAGNITUDE), "give finite numbers")
    return arrays.frozen(_columns(values) * at_levels(lists, name))


def _columns(values: Array) -> Array:
    return values if values.ndim == 2 else values[:, None]


def applies(lists: StudyLists, name: str) -> Array:
    """(lists,) bool: the lists on which a parameter of this name bears, if only on one item."""
    where = covariate(lists, name) if parse(name).slope else at_levels(lists, name)
    return np.asarray(where.any(axis=1))


def require_condition(lists: StudyLists, name: str) -> None:
    if not applies(lists, name).any():
        if parse(name).slope:
            raise InputError(f"{name} multiplies only zeros; check the field's values")
        raise InputError(f"no list is in the condition of {name}; check the field's values")


def require_levels(lists: StudyLists, name: str) -> None:
    """Refuse a name with a level that the lists lack, which is probably misspelt."""
    for field, level in parse(name).levels:
        if level not in levels(lists, field)[0]:
            raise unknown(f"{field} in {name}:", level, levels(lists, field)[0])


def variants(names: Iterable[str], base: str) -> list[str]:
    """Those of `names` that give `base` a value for some levels."""
    return [n for n in names if n != base and parse(n).base == base and not parse(n).slope]


def slopes(names: Iterable[str], base: str) -> list[str]:
    """Those of `names` that are slopes of `base`."""
    return [name for name in names if parse(name).base == base and parse(name).slope]


def covered(lists: StudyLists, names: Iterable[str], base: str) -> bool:
    """Whether `names` give every item of every list a value of its own for `base`."""
    own = [at_levels(lists, name) for name in variants(names, base)]
    return bool(own) and bool((reduce(np.logical_or, own) | ~lists.studied).all())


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
    >>> lists = StudyLists(list_length=[2, 2], fields={"session": [1, 2], "cue": ["a", "a"]})
    >>> per_condition("noise", "session", lists)
    ['noise[session=1]', 'noise[session=2]']
    >>> per_condition("noise", ["session", "cue"], lists)
    ['noise[session=1,cue=a]', 'noise[session=2,cue=a]']
    """
    fields = [by] if isinstance(by, str) else list(by)
    if not fields:
        raise InputError("by is empty; name at least one field")
    words, codes = zip(*(levels(study_lists_of(data), field) for field in fields), strict=True)
    stacked = np.stack(np.broadcast_arrays(*map(_columns, codes)), axis=-1)
    cells = np.unique(stacked.reshape(-1, len(fields)), axis=0)
    found = [
        ",".join(f"{field}={words[k][cell[k]]}" for k, field in enumerate(fields))
        for cell in cells[(cells >= 0).all(axis=1)]
    ]
    names = [names] if isinstance(names, str) else names
    return [f"{name}[{condition}]" for name in names for condition in found]


def require_pauses(lists: StudyLists, values: Mapping[str, object]) -> None:
    """Refuse a design whose delays or distractors would be simulated as if they were not there."""
    for field, base in PAUSES.items():
        pauses = lists.fields.get(field)
        if pauses is None or pauses.dtype.kind not in "iuf" or base not in values:
            continue
        names = [name for name in values if name != base and parse(name).base == base]
        if any(parse(name).slope for name in names):
            continue
        has_own = np.zeros(len(lists), dtype=bool)
        for name in names:
            has_own |= applies(lists, name).reshape(len(lists), -1).all(axis=1)
        # The plain value can stand for one length of pause, and 0 stands for none.
        left = np.unique(pauses[~has_own])
        if left.any() and (len(left) > 1 or not values[base]):
            raise InputError(
                f"the design has {field} = {left[-1]:g}, but no value of {base} for it; set one "
                f"from 0 to 1, as in --fix '{base}[{field}={left[-1]:.0f}]=0.9'"
            )
