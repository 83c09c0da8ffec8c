"""Check a measure's options and selection, and make them plain, hashable values.

A declaration attaches a check to an option's type, as in ``Annotated[int, position]``.
"""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from cmr.errors import InputError, whole_number
from cmr.limits import MAX_LIST_LENGTH


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return bool(value)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be text, not {value!r}")
    return str(value)


def level(name: str, value: Any) -> int | str | None:
    """A field's value, written as in a parameter's name."""
    if value is None:
        return None
    text = str(value).removesuffix(".0" * isinstance(value, float))
    return int(text) if re.fullmatch(r"0|-?[1-9]\d*", text) else text


def position(name: str, value: Any) -> int:
    return whole_number(name, value, 1, MAX_LIST_LENGTH)


def count(name: str, value: Any) -> int:
    return whole_number(name, value, 0, 10_000)


def optional_count(name: str, value: Any) -> int | None:
    return None if value is None else whole_number(name, value, 0, MAX_LIST_LENGTH)


def later_position(name: str, value: Any) -> int | None:
    is_unset = value is None or str(value) == "null"  # as a label writes None
    return None if is_unset else whole_number(name, value, 2, MAX_LIST_LENGTH)


def categories(name: str, value: Any) -> tuple[Any, ...]:
    values = _labels(name, value)
    if not 1 <= len(set(values)) == len(values) <= MAX_LIST_LENGTH:
        raise InputError(f"{name} must be 1 to {MAX_LIST_LENGTH} different labels, not {value!r}")
    return values


def rising_positions(name: str, value: Any) -> tuple[int, ...]:
    return _rising(name, tuple(position(name, each) for each in _labels(name, value)), 1)


def lag_edges(name: str, value: Any) -> tuple[int, ...]:
    return _rising(name, rising_positions(name, value), 2)


def lags(name: str, value: Any) -> tuple[int, ...]:
    most = MAX_LIST_LENGTH
    return _rising(name, tuple(whole_number(name, k, -most, most) for k in _labels(name, value)), 1)


def bin_edges(name: str, value: Any) -> tuple[float, ...] | None:
    if value is None:
        return None
    values = _labels(name, value)
    if any(isinstance(each, str) for each in values):
        raise InputError(f"{name} must be numbers, not {value!r}")
    return _rising(name, tuple(map(float, values)), 2)


def knots(name: str, value: Any) -> tuple[float, ...] | None:
    values = bin_edges(name, value)
    if values is None:
        return None
    if values[0] <= 0 or not np.diff(np.log(values)).all():
        raise InputError(f"{name} must be distinct times above 0, in ms, not {value!r}")
    return tuple(int(each) if each.is_integer() and each < 2**53 else each for each in values)


def range_names(starts: Sequence[int]) -> tuple[str, ...]:
    """Name the ranges that begin at `starts`, as in "1", "2-4" and "5+"."""
    names = [str(a) if b == a + 1 else f"{a}-{b - 1}" for a, b in pairwise(starts)]
    return (*names, f"{starts[-1]}+")


def selection(where: Any) -> tuple[tuple[str, Any], ...]:
    """Conditions in order of name, each with one value or a tuple of several."""
    if where is None:
        return ()
    if not isinstance(where, Mapping):
        raise InputError(
            f"where must map fields to values, such as {{'list_type': 2}}, not a "
            f"{type(where).__name__}; to use a mask, measure data[mask]"
        )
    wanted = {text("a field's name", name): _labels(name, where[name]) for name in where}
    return tuple(
        (name, values[0] if len(values) == 1 else values) for name, values in sorted(wanted.items())
    )


def _labels(name: str, value: Any) -> tuple[Any, ...]:
    several = np.iterable(value) and not isinstance(value, str)
    labels = tuple(
        each.item() if isinstance(each, np.generic | np.ndarray) and each.size == 1 else each
        for each in (value if several else [value])
    )
    for each in labels:
        if not (isinstance(each, str | int) or (isinstance(each, float) and math.isfinite(each))):
            raise InputError(f"{name} holds {each!r}; give finite numbers or text")
    return labels


def _rising(name: str, values: tuple[Any, ...], fewest: int) -> tuple[Any, ...]:
    if not fewest <= len(values) <= MAX_LIST_LENGTH or any(a >= b for a, b in pairwise(values)):
        raise InputError(
            f"{name} must be {fewest} to {MAX_LIST_LENGTH} rising numbers, not {list(values)}"
        )
    return values
