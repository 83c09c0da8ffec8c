"""Parameters that differ between conditions, named like ``noise[session=2]``."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cmr.data import RecallData, StudyLists, arrays, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError


class Name(NamedTuple):
    """The parts of a parameter's name. A plain name has no field."""

    base: str
    field: str = ""
    level: str = ""


@lru_cache(maxsize=4096)
def parse(name: str) -> Name:
    match = re.fullmatch(r"(\w+)\[([^=]+)=(.*)\]", str(name), flags=re.DOTALL)
    return Name(*match.groups()) if match else Name(name)


def levels(lists: StudyLists, field: str) -> tuple[list[str], Array]:
    """The values of a per-list field as they appear in names, and each list's index among them."""
    values = lists.field(field)
    if values.ndim != 1:
        raise InputError(f"{field!r} has a value per item; parameters can differ only by list")
    arrays.refuse(field, values, arrays.missing(values), "every list needs a condition")
    distinct, codes = arrays.encode(field, values)
    return [str(v).removesuffix(".0" * isinstance(v, float)) for v in distinct.tolist()], codes


def applies(lists: StudyLists, name: str) -> Array:
    """(lists,) bool: the lists in the condition that a parameter's name is for."""
    _, field, level = parse(name)
    if not field:
        return np.ones(len(lists), dtype=bool)
    found, codes = levels(lists, field)
    return np.array([each == level for each in found], dtype=bool)[codes]


def require_condition(lists: StudyLists, name: str) -> None:
    if not applies(lists, name).any():
        raise InputError(f"no list is in the condition of {name}; check the field's values")


def variants(names: Iterable[str], base: str) -> list[str]:
    """Those of `names` that give `base` a value for one condition."""
    return [name for name in names if name != base and parse(name).base == base]


def covered(lists: StudyLists, names: Iterable[str], base: str) -> bool:
    """Whether `names` give every list a value of its own for `base`."""
    own = [applies(lists, name) for name in variants(names, base)]
    return bool(own) and bool(np.any(own, axis=0).all())


def per_condition(names: str | Iterable[str], by: str, data: RecallData | StudyLists) -> list[str]:
    """Name a value of each parameter for each level of a field.

    Parameters
    ----------
    names : str or sequence of str
        Parameters.
    by : str
        A per-list field.
    data : RecallData or StudyLists

    Returns
    -------
    list of str
        Names to use wherever a parameter's name goes. The plain name serves every other list.

    Examples
    --------
    >>> lists = StudyLists(list_length=[2, 2], fields={"session": [1, 2]})
    >>> per_condition("noise", "session", lists)
    ['noise[session=1]', 'noise[session=2]']
    """
    found = levels(study_lists_of(data), by)[0]
    names = [names] if isinstance(names, str) else names
    return [f"{name}[{by}={level}]" for name in names for level in found]
