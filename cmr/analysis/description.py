"""A measure as a value: what to count, on which lists, and how to average it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cmr.analysis import labels
from cmr.analysis import options as checks
from cmr.analysis.catalog import CATALOG, Definition
from cmr.analysis.curve import Curve
from cmr.analysis.custom import FunctionTally
from cmr.analysis.tally import CountTally, Tally
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown

AnalysisFunction = Callable[[Array, Array], Any]


@dataclass(frozen=True, repr=False)
class Measure:
    """An immutable description of a measure, made by `measure`. Call it on data for a `Curve`.

    Attributes
    ----------
    name : str
    options, where : tuple of (name, value)
        Every option, defaults included, and the conditions that select lists.
    pooled : bool
        Whether all lists are pooled, instead of averaging over subjects.
    function : callable or None
        The user's own analysis, if this measure wraps one.
    """

    name: str
    options: tuple[tuple[str, Any], ...] = ()
    where: tuple[tuple[str, Any], ...] = ()
    pooled: bool = False
    function: AnalysisFunction | None = None

    def __call__(self, data: RecallData) -> Curve:
        if not isinstance(data, RecallData):
            raise InputError(
                f"{self.name} needs RecallData, not a {type(data).__name__}; see cmr.load"
            )
        return self.prepare(data.lists).curve(data)

    def __repr__(self) -> str:
        return f"<Measure {self.label}>"

    @property
    def definition(self) -> Definition:
        """What all measures of this name share."""
        if self.function is None:
            return CATALOG[self.name]
        return Definition(self.function, self.name, "Value", "Index")

    @cached_property
    def label(self) -> str:
        """The name with whatever differs from the defaults. `measure` reads it back."""
        declared = self.definition.options
        settings = [(name, value) for name, value in self.options if value != declared[name][0]]
        if self.pooled != (self.function is not None):
            settings.append(("pooled", self.pooled))
        return labels.write(self.name, settings, self.where, {*declared, "pooled"})

    @property
    def title(self) -> str:
        details = ["relabelled"] if dict(self.options).get("relabel") else []
        for name, value in self.where:
            values = value if isinstance(value, tuple) else [value]
            details.append(f"{name} = {' or '.join(map(str, values))}")
        return self.definition.title + (f" ({', '.join(details)})" if details else "")

    @property
    def xlabel(self) -> str | None:
        """None for a measure that is one number."""
        return self.definition.xlabel

    @property
    def ylabel(self) -> str:
        return self.definition.ylabel

    @property
    def series_label(self) -> str | None:
        """What tells the curves apart, for a measure that gives several."""
        return self.definition.series_label

    @property
    def unit(self) -> str | None:
        """``"ms"`` or ``"recalls"``; None for proportions and for a user's function."""
        return self.definition.unit

    @property
    def needs_standardising(self) -> bool:
        """Whether it is in units other than proportions, and would swamp them in a loss."""
        return self.unit is not None

    @property
    def needs_times(self) -> bool:
        return self.unit == "ms"

    def prepare(self, lists: StudyLists) -> Tally:
        """Do all the work that depends only on what was studied."""
        keep = lists.where(dict(self.where))
        if not keep.any():
            mend = "no list meets its conditions" if len(lists) else "the data have no lists"
            raise InputError(f"{self.label} has nothing to count: {mend}; check the selection")
        if self.function is not None:
            return FunctionTally(self, self.function, lists, keep)
        plan = self.definition.plan(lists, keep, **dict(self.options))
        return CountTally(self, lists, keep, plan)

    def why_not(self, data: RecallData) -> str | None:
        """Why these data cannot inform the measure, or None if they can."""
        try:
            tally = self.prepare(data.lists)
            if tally.lacking:
                return tally.lacking
            undefined = np.isnan(tally.curve(data).mean).all()
        except InputError as error:
            return str(error)
        return "the recalls define none of its values" if undefined else None

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON. A user's function is recorded by name only."""

        def plain(pairs: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
            return {key: list(value) if isinstance(value, tuple) else value for key, value in pairs}

        record = {"name": self.name, "options": plain(self.options), "where": plain(self.where)}
        return {**record, "pooled": self.pooled, "custom": self.function is not None}

    @staticmethod
    def from_dict(record: Mapping[str, Any]) -> "Measure":
        """The measure that `to_dict` described."""
        try:
            name, settings = record["name"], dict(record.get("options", {}))
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{record!r} does not describe a measure; see to_dict") from None
        if record.get("custom"):
            raise InputError(
                f"{name} was a Python function, which a file cannot hold; pass the function again"
            )
        return measure(name, pooled=record.get("pooled"), where=record.get("where"), **settings)


def measure(
    what: str | Measure | AnalysisFunction,
    /,
    *,
    pooled: bool | None = None,
    where: Mapping[str, Any] | None = None,
    **options: Any,
) -> Measure:
    """Describe a measure, to call on data or to give to a loss.

    Parameters
    ----------
    what : str, Measure or callable
        A name in `MEASURES`, a label such as ``"spc[list_type=2]"``, a measure to vary, or a
        function ``f(recalls, presentations)`` that returns numbers of a fixed shape. Both of its
        arguments are (lists, longest list) and padded with 0: the valid recalls, closed up, and
        the positions 1..L.
    pooled : bool, optional
        Pool all lists instead of averaging over subjects. By default only a function is pooled.
    where : mapping, optional
        Count only the lists that meet these conditions, as in `RecallData.select`.
    **options
        Those of the function of the same name. A user's function takes `name`.

    Examples
    --------
    >>> measure("lag_crp", max_lag=3, where={"list_type": 2})
    <Measure lag_crp[max_lag=3,list_type=2]>
    >>> measure("lag_crp[max_lag=3,list_type=2]") == _
    True
    """
    base = _starting_point(what)
    conditions = checks.selection(dict(base.where) | dict(checks.selection(where)))
    pooled = base.pooled if pooled is None else checks.flag("pooled", pooled)
    name = checks.text("name", options.pop("name", base.name)) if base.function else base.name
    declared = base.definition.options
    values = dict(base.options)
    for key, value in options.items():
        if key not in declared:
            raise unknown(f"{name} option", key, [*declared, "pooled", "where"])
        default, check = declared[key]
        values[key] = None if value is None and default is None else check(key, value)
    return Measure(name, tuple(values.items()), conditions, pooled, base.function)


def _starting_point(what: Any) -> Measure:
    if isinstance(what, Measure):
        return what
    if callable(what):
        name = getattr(what, "__name__", type(what).__name__).strip("<>")
        if name in CATALOG and getattr(what, "__module__", "").startswith("cmr.analysis"):
            return _starting_point(name)
        return Measure(name, pooled=True, function=what)
    if not isinstance(what, str):
        raise InputError(f"a measure is a name, a label or a function, not {what!r}")
    if what in CATALOG:
        declared = CATALOG[what].options
        return Measure(what, tuple((key, default) for key, (default, _) in declared.items()))
    name, entries = labels.read(what)
    if name not in CATALOG:
        raise unknown("measure", name, CATALOG)
    settings = {
        key: entries.pop(key) for key in [*CATALOG[name].options, "pooled"] if key in entries
    }
    where = dict(checks.selection(entries.pop("where", None)))
    return measure(name, where=entries | where, **settings)


MEASURES = tuple(CATALOG)
DEFAULT_MEASURES = tuple(
    map(measure, ("spc", "pfr", "lag_crp", "temporal_factor", "source_factor"))
)
