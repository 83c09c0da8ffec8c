"""How a model declares its parameters."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from types import MappingProxyType
from typing import Any, ClassVar, dataclass_transform

import numpy as np

from cmr.errors import InputError, unknown, whole_number
from cmr.limits import MAX_MAGNITUDE

Value = float | int | bool | str
Range = tuple[float, float]
Levels = tuple[tuple[str, str], ...]

RATE = (0.0, 1.0)
NOT_NEGATIVE = (0.0, MAX_MAGNITUDE)
POSITIVE = (1 / MAX_MAGNITUDE, MAX_MAGNITUDE)
ANY = (-MAX_MAGNITUDE, MAX_MAGNITUDE)

_WORDING = {NOT_NEGATIVE: "0 or more", POSITIVE: "more than 0", ANY: "any"}


@dataclass(frozen=True)
class Parameter:
    """One parameter of one model. Validation, bounds, reports and docs all come from this.

    The default's type says what kind it is: a number, a whole number, a flag or a choice. A
    default of None is for a whole number that the model works out unless it is set, or for a label.

    Attributes
    ----------
    name : str
    default : float, int, bool, str or None
    symbol, meaning : str
        As reports show them.
    valid : (low, high)
        Other values are refused.
    search : (low, high) or None
        The range that a fit searches when the parameter is free.
    held : bool
        Whether a fit leaves it alone unless it is named as free.
    warp : int
        A search uses a root scale (2 is the square root). This suits a range of many magnitudes.
    choices : tuple of str
        The valid values of a setting that is text.
    by_item : bool
        Whether it can differ between the items of a list, and not only between lists.
    is_label : bool
        Whether it is a setting that names a level of a field, as text or a number.
    levels : tuple of (field, level)
        Where the value holds, for a name such as ``"noise[session=2]"``.
    slope : str
        The numeric field, for a name such as ``"noise[session]"``.
    """

    name: str
    default: Value | None
    symbol: str = ""
    meaning: str = ""
    valid: Range = ANY
    search: Range | None = None
    held: bool = False
    warp: int = 1
    choices: tuple[str, ...] = ()
    by_item: bool = False
    is_label: bool = False
    levels: Levels = ()
    slope: str = ""

    @property
    def fields(self) -> list[str]:
        """The fields that the value depends on. A plain parameter has none."""
        return [self.slope] * bool(self.slope) + [field for field, _ in self.levels]

    @property
    def free(self) -> bool:
        """Whether a fit varies it unless told otherwise."""
        return self.search is not None and not self.held

    @property
    def is_continuous(self) -> bool:
        """Whether its values are real numbers."""
        return isinstance(self.default, float)

    @property
    def allowed(self) -> str:
        """The valid values, in words."""
        if self.is_label:
            return "a label"
        if self.choices:
            return " or ".join(map(repr, self.choices))
        if isinstance(self.default, bool):
            return "True or False"
        return _WORDING.get(self.valid) or f"{self.valid[0]:,.10g} to {self.valid[1]:,.10g}"

    def check(self, value: Any) -> Any:
        """`value` as the default's type, or an error if it is not valid.

        :meta private:
        """
        low, high = self.valid
        if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
            value = value.item()
        if value is None and self.default is None:
            return None
        if self.is_label:
            if not (isinstance(value, str) or (isinstance(value, Real) and low <= value <= high)):  # type: ignore[operator]
                raise InputError(f"{self.name} must be a label, as text or a number, not {value!r}")
            return int(value) if isinstance(value, float) and value.is_integer() else value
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

    def check_range(self, given: Any) -> Range:
        """`given` as a search range, or an error if it is not one.

        :meta private:
        """
        try:
            low, high = given
        except (TypeError, ValueError):
            raise InputError(
                f"the bounds of {self.name} must be (low, high), not {given!r}"
            ) from None
        try:
            low, high = self.check(low), self.check(high)
        except InputError as error:
            raise InputError(f"the bounds {given!r} are not valid: {error}") from None
        if low >= high:
            raise InputError(
                f"the bounds of {self.name} are {given!r}; give low < high, or fix it on the model"
            )
        return low, high

    def as_number(self, value: Value | None) -> float:
        """The value as kernels take it. One that is unset is 0, and so is a label.

        :meta private:
        """
        if self.is_label:
            return 0.0
        return float(self.choices.index(value) if isinstance(value, str) else value or 0)


def parameter(
    *,
    default: Value | None,
    search: Range | None = None,
    held: bool = False,
    warp: int = 1,
    valid: Range | None = None,
    choices: tuple[str, ...] | None = None,
    symbol: str | None = None,
    meaning: str | None = None,
    by_item: bool | None = None,
) -> Any:
    """Declare a parameter, as a class attribute of a `Model`.

    Declared again in a subclass, it keeps `valid`, `choices`, `symbol`, `meaning` and `by_item`.

    Parameters
    ----------
    search : (low, high), optional
        The range that a fit searches. Without one it is a setting, which cannot be fitted.
    held : bool
        Fit it only when it is named as free.
    warp : int
        Search on a root scale (2 is the square root). This suits a range of many magnitudes.
    valid : (low, high), optional
        Other values are refused. By default any finite number is valid.
    choices : tuple of str, optional
        The valid values of a setting that is text.
    symbol, meaning : str, optional
        Shown in reports and in the model's docstring.
    by_item : bool, optional
        Whether it can differ between the items of a list. By default it differs only by list.

    Returns
    -------
    object
        The declaration. On a model, the attribute gives the parameter's value.
    """
    own = {"default": default, "search": search, "held": held, "warp": warp}
    inheritable: dict[str, Any] = {
        "valid": valid,
        "choices": choices,
        "symbol": symbol,
        "meaning": meaning,
        "by_item": by_item,
    }
    return Declared(own | {key: value for key, value in inheritable.items() if value is not None})


def label(*, default: None, meaning: str) -> Any:
    """Declare a setting that names a level of a field."""
    return Declared({"default": default, "meaning": meaning, "is_label": True})


@dataclass(frozen=True)
class Declared:
    """Holds the arguments of `parameter` until the model's class gives the parameter a name."""

    attributes: dict[str, Any]

    def onto(self, inherited: Parameter) -> Parameter:
        """Apply these arguments to the `inherited` declaration, and check the result."""
        declared = replace(inherited, **self.attributes)
        if declared.search is not None:
            if not isinstance(declared.default, Real):
                raise InputError(f"{declared.name} has a search range, so its default is a number")
            declared = replace(declared, default=float(declared.default))
            declared = replace(declared, search=declared.check_range(declared.search))
        whole_number(f"the warp of {declared.name}", declared.warp, 1)
        declared.check(declared.default)
        return declared


@dataclass_transform(kw_only_default=True, field_specifiers=(parameter, label))
class DeclaresParameters:
    """Builds a class's `declarations`, signature and docstring from its `parameter` attributes."""

    declarations: ClassVar[Mapping[str, Parameter]] = {}
    __signature__: ClassVar[inspect.Signature]
    fitted_under: Any
    _values: dict[str, Value]
    _has_kernel: ClassVar[bool] = False
    """Whether compiled code reads the parameters, so that a subclass cannot add to them."""

    @property
    def parameters(self) -> Mapping[str, Any]:
        """Every parameter's value by name, including levels and slopes."""
        return MappingProxyType(self._values)

    def __init_subclass__(cls) -> None:
        table = dict(cls.declarations)
        for name, given in list(vars(cls).items()):
            if not isinstance(given, Declared):
                if name in table:
                    raise InputError(
                        f"{cls.__name__}.{name} would hide a parameter, and not change it; "
                        f"write {name} = parameter(default=...)"
                    )
                continue
            if name not in table and any(hasattr(base, name) for base in cls.__bases__):
                raise InputError(f"every model has its own {name!r}; rename that parameter")
            inherited = table.get(name)
            table[name] = given.onto(inherited or Parameter(name, 0.0))
            is_read = inherited is not None and inherited.by_item == table[name].by_item
            if cls._has_kernel and "_has_kernel" not in vars(cls) and not is_read:
                raise InputError(
                    f"{cls.__name__}.{name} would be ignored, as the compiled model does not read "
                    "it; to add a parameter or a mechanism, subclass cmr.CustomModel"
                )
            setattr(cls, name, _attribute(table[name]))
        cls.declarations = MappingProxyType(table)
        keyword = inspect.Parameter.KEYWORD_ONLY
        cls.__signature__ = inspect.Signature(
            [inspect.Parameter(name, keyword, default=table[name].default) for name in table]
            + [inspect.Parameter("by_condition", inspect.Parameter.VAR_KEYWORD)]
        )
        if cls.__doc__:
            described = "\n".join(map(_docstring_entry, table.values()))
            cls.__doc__ = inspect.cleandoc(cls.__doc__).replace("{parameters}", described)

    def _unset(self, name: str) -> Value | None:
        """What the attribute `name` gives while the parameter is left at None."""
        return None


def _attribute(declared: Parameter) -> property:
    def read(model: DeclaresParameters) -> Value | None:
        value = model._values[declared.name]
        return model._unset(declared.name) if value is None else value

    return property(read, doc=declared.meaning)


def _docstring_entry(declared: Parameter) -> str:
    kind = "int" if declared.default is None else type(declared.default).__name__
    kind = "label" if declared.is_label else kind
    symbol = f" ({declared.symbol})" if declared.symbol else ""
    return (
        f"{declared.name} : {kind}, default {declared.default!r}\n"
        f"    {declared.meaning}{symbol}. Valid: {declared.allowed}."
    )
