"""What a parameter is, and how one is named when it differs between conditions."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cmr.data import RecallData, StudyLists, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown, whole_number
from cmr.limits import MAX_MAGNITUDE

Value = float | int | bool | str
Range = tuple[float, float]

RATE = (0.0, 1.0)
NOT_NEGATIVE = (0.0, MAX_MAGNITUDE)
POSITIVE = (1 / MAX_MAGNITUDE, MAX_MAGNITUDE)
ANY = (-MAX_MAGNITUDE, MAX_MAGNITUDE)

_WORDING = {NOT_NEGATIVE: "0 or more", POSITIVE: "more than 0", ANY: "any"}


@dataclass(frozen=True)
class Parameter:
    """One parameter of one model. Validation, bounds, reports and docs all come from this.

    The default's type says what kind it is: a number, a whole number, a flag or a choice.
    """

    name: str
    symbol: str
    meaning: str
    default: Value
    valid: Range = RATE
    search: Range | None = None
    """The range that a fit searches when the parameter is free."""
    free: bool = False
    """Whether a fit varies it unless told otherwise."""
    warp: int = 1
    """A search moves evenly in this root of the value, which suits a range of many magnitudes."""
    choices: tuple[str, ...] = ()

    @property
    def is_continuous(self) -> bool:
        return isinstance(self.default, float)

    @property
    def allowed(self) -> str:
        """The valid values, in words."""
        if self.choices:
            return " or ".join(map(repr, self.choices))
        if isinstance(self.default, bool):
            return "True or False"
        return _WORDING.get(self.valid) or f"{self.valid[0]:,.0f} to {self.valid[1]:,.0f}"

    def check(self, value: Any) -> Value:
        """`value` as the default's type, or an error if it is not valid."""
        low, high = self.valid
        if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
            value = value.item()
        if self.choices:
            if not isinstance(value, str) or value not in self.choices:
                raise unknown(f"value for {self.name}", value, self.choices)
            return str(value)
        if isinstance(self.default, bool):
            if not isinstance(value, bool | np.bool_):
                raise InputError(f"{self.name} must be {self.allowed}, not {value!r}")
            return bool(value)
        if not self.is_continuous:
            return whole_number(self.name, value, int(low), int(high))
        if not isinstance(value, Real) or isinstance(value, bool):
            raise InputError(f"{self.name} must be a number, not {value!r}")
        if not low <= value <= high:  # type: ignore[operator]
            size = f", of a size within 1e±{np.log10(MAX_MAGNITUDE):.0f}" * (high == MAX_MAGNITUDE)
            raise InputError(f"{self.name} is {value}; give a finite number ({self.allowed}{size})")
        return float(value)

    def as_number(self, value: Value) -> float:
        """The value as kernels take it."""
        return float(self.choices.index(value) if isinstance(value, str) else value)


def split_name(name: str) -> tuple[str, tuple[str, str] | None]:
    """``"noise[session=2]"`` gives ``("noise", ("session", "2"))``; a plain name gives None."""
    match = re.fullmatch(r"(\w+)\[([^=]+)=(.*)\]", str(name), flags=re.DOTALL)
    return (match[1], (match[2], match[3])) if match else (name, None)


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
    condition = split_name(name)[1]
    if condition is None:
        return np.ones(len(lists), dtype=bool)
    found, codes = levels(lists, condition[0])
    return np.array([level == condition[1] for level in found], dtype=bool)[codes]


def covered(lists: StudyLists, names: Iterable[str], base: str) -> bool:
    """Whether `names` give every list a value of its own for `base`."""
    own = [applies(lists, name) for name in names if name != base and split_name(name)[0] == base]
    return bool(own) and bool(np.any(own, axis=0).all())


def per_condition(names: str | Iterable[str], by: str, data: RecallData) -> list[str]:
    """Names that give each of `names` its own value for each level of the per-list field `by`.

    Use them wherever a parameter's name goes. The plain name serves every other list.

    Examples
    --------
    >>> data = RecallData([[1], [2]], list_length=2, fields={"session": [1, 2]})
    >>> per_condition("noise", "session", data)
    ['noise[session=1]', 'noise[session=2]']
    """
    found = levels(data.lists, by)[0]
    names = [names] if isinstance(names, str) else names
    return [f"{name}[{by}={level}]" for name in names for level in found]
