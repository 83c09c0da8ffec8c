"""A measure and its values. `Measure` and `Curve` share a file because each makes the other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cmr import labels
from cmr._threads import cached_property
from cmr.analysis import options as checks
from cmr.analysis import published
from cmr.analysis.custom import FunctionTally
from cmr.analysis.tally import CountTally, DifferenceTally, Tally
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array, frozen
from cmr.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd


class Declaration(NamedTuple):
    """A built-in measure, as `declare` records it."""

    measure: "Measure"
    """With its options at their defaults."""
    function: Callable[..., "Curve"]
    """What users call, such as `spc`."""
    set_up: Callable[..., Tally | None]
    """The decorated function, which tells a tally what to count."""
    checks: dict[str, Callable[[str, Any], Any]]
    """Of each option."""
    from_data: Mapping[str, Callable[[RecallData], Any]]
    """The functions that take an option's default from the responses."""


DECLARED: dict[str, Declaration] = {}

_DETAILS = {"relabel": "relabelled", "remote": "between trains", "shuffles": "shuffled"}
"""How a title shows the options that change what a measure means."""


@dataclass(frozen=True, repr=False)
class Measure:
    """What to count, on which lists, and how to average it. Made by `measure`; immutable.

    Call it on `RecallData` for a `Curve`. Subtract another for the measure of their difference.

    Attributes
    ----------
    name : str
    options, where : tuple of (name, value)
        Every option, defaults included, and the conditions that select lists.
    pooled : bool
        Whether all lists are pooled, instead of averaging over subjects.
    function : callable or None
        The user's own analysis, if this measure wraps one.
    terms : tuple of Measure
        For a difference, the two measures. Otherwise empty.
    heading, ylabel : str
        Its name in words, and what its values are.
    xlabel, series_label : str or None
        What its points and its rows stand for, if it has several.
    unit : str or None
        Such as ``"ms"``. None for proportions and for a user's function.
    x_unit : str or None
        ``"ms"`` if its points are times.
    apart : str or None
        The name of its first point, if that is not on the scale of the others.
    signed : bool
        Whether it can be negative.
    chance : float or None
        Its value when recall is random, where that is fixed.
    """

    name: str
    options: tuple[tuple[str, Any], ...] = ()
    where: tuple[tuple[str, Any], ...] = ()
    pooled: bool = False
    function: Callable[..., Any] | None = None
    terms: tuple["Measure", ...] = ()
    heading: str = field(default="", compare=False)
    ylabel: str = field(default="Value", compare=False)
    xlabel: str | None = field(default="Index", compare=False)
    series_label: str | None = field(default=None, compare=False)
    unit: str | None = field(default=None, compare=False)
    x_unit: str | None = field(default=None, compare=False)
    apart: str | None = field(default=None, compare=False)
    signed: bool = field(default=False, compare=False)
    chance: float | None = field(default=None, compare=False)

    def __call__(self, data: RecallData) -> "Curve":
        if not isinstance(data, RecallData):
            raise InputError(
                f"{self.name} needs RecallData, not a {type(data).__name__}; see cmr.load"
            )
        return self.settled(data).prepare(data.lists).curve(data)

    def __sub__(self, other: "Measure") -> "Measure":
        if not isinstance(other, Measure):
            return NotImplemented
        if self.terms or other.terms:
            raise InputError("a difference takes two measures that are not differences themselves")
        function = self.function or other.function
        if self.unit != other.unit and not function:
            raise InputError(f"{self.label} and {other.label} are in different units")
        return replace(
            self,
            name="difference",
            options=(),
            where=tuple(each for each in self.where if each in other.where),
            pooled=self.pooled and other.pooled,
            function=function,
            terms=(self, other),
            heading=f"{self.title} − {other.title}",
            ylabel=f"Difference: {self.ylabel[0].lower()}{self.ylabel[1:]}",
            unit=self.unit or other.unit,
            signed=True,
            chance=None,
        )

    def __repr__(self) -> str:
        return f"<Measure {self.label}>"

    @cached_property
    def label(self) -> str:
        """The measure's name and non-default settings, as text that `measure` accepts."""
        if self.terms:
            return " - ".join(each.label for each in self.terms)
        defaults = {} if self.function else dict(DECLARED[self.name].measure.options)
        settings = [(name, value) for name, value in self.options if value != defaults[name]]
        if self.pooled != (self.function is not None):
            settings.append(("pooled", self.pooled))
        entries = [(name, labels.untyped(value)) for name, value in settings]
        for name, value in self.where:
            # A field may have the name of an option.
            prefix = "where." * (name in (*defaults, "pooled", "where"))
            entries.append((prefix + labels.untyped(name), labels.untyped(value)))
        return labels.write(self.name, entries)

    @property
    def title(self) -> str:
        """The heading with the selection, for a plot."""
        if self.terms:
            return self.heading
        details = [_DETAILS[name] for name, value in self.options if value and name in _DETAILS]
        if self.name == "recall_by_field":
            details += [value for name, value in self.options if name == "field"]
        details += [self.selection] * bool(self.where)
        return (self.heading or self.name) + (f" ({', '.join(details)})" if details else "")

    @property
    def selection(self) -> str:
        """The lists that the measure counts, in words. Empty for all lists."""
        parts = []
        for name, value in self.where:
            values = " or ".join(map(str, value if isinstance(value, tuple) else [value]))
            if name == "mixed_sources" and isinstance(value, bool):
                parts.append("mixed lists" if value else "single-source lists")
            else:
                parts.append(f"{values} items" if name == "list_length" else f"{name} = {values}")
        return ", ".join(parts)

    @property
    def needs_times(self) -> bool:
        """Whether it cannot be counted without recall times."""
        return "ms" in (self.unit, self.x_unit)

    def settled(self, data: "RecallData | Curve") -> "Measure":
        """The same measure, with any option whose default depends on the data filled in.

        Other data, such as a simulation, are then counted in the same way. The only such option
        is the knots of `irt_distribution`. If `data` is a curve, the curve's options are used.
        """
        if self.terms:
            return self.terms[0].settled(data) - self.terms[1].settled(data)
        choices = {} if self.function else DECLARED[self.name].from_data
        unset = [name for name, value in self.options if value is None and name in choices]
        if isinstance(data, Curve):
            known = dict((data.measure.terms or [data.measure])[0].options)
            return measure(self, **{name: known.get(name) for name in unset})
        return measure(self, **{name: choices[name](data) for name in unset})

    def prepare(self, lists: StudyLists) -> Tally:
        """Do all the work that depends only on what was studied.

        :meta private:
        """
        if self.terms:
            terms = (each.prepare(lists) for each in self.terms)
            return DifferenceTally(self.label, partial(Curve, self), *terms)
        selected = lists.where(dict(self.where))
        if not selected.any():
            cause = "no list meets its conditions" if len(lists) else "the data have no lists"
            raise InputError(f"{self.label} has nothing to count: {cause}; check the selection")
        given = (self.label, lists, selected, self.pooled, partial(Curve, self))
        if self.function is not None:
            return FunctionTally(*given, self.function)
        tally = CountTally(*given)
        return DECLARED[self.name].set_up(tally, **dict(self.options)) or tally

    def why_not(self, data: RecallData) -> str | None:
        """Why these data cannot inform the measure, or None if they can."""
        try:
            tally = self.settled(data).prepare(data.lists)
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
        terms = {"terms": [each.to_dict() for each in self.terms]} if self.terms else {}
        return {**record, "pooled": self.pooled, "custom": self.function is not None, **terms}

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
        if isinstance(terms := record.get("terms"), list) and len(terms) == 2:
            return Measure.from_dict(terms[0]) - Measure.from_dict(terms[1])
        return measure(name, pooled=record.get("pooled"), where=record.get("where"), **settings)


def measure(
    what: str | Measure | Callable[..., Any],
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
        A name in `MEASURES`, a label such as ``"spc[list_type=2]"`` or
        ``"source_factor - source_baseline"``, a `Measure` whose options you want to change, or your
        own function. The function must return numbers of a fixed shape. ``f(data)`` gets
        `RecallData`. ``f(recalls, presentations)`` gets the valid recalls, without gaps, and the
        positions 1..L. Both arrays are (lists, longest list), padded with 0.
    pooled : bool, optional
        Pool all lists instead of averaging over subjects. By default only your own function is
        pooled.
    where : mapping, optional
        Count only the lists that meet these conditions, as in `RecallData.select`.
    **options
        The options of the built-in measure, such as `max_lag`. For your own function, `name` sets
        the measure's name.

    Examples
    --------
    >>> measure("lag_crp", max_lag=3, where={"list_type": 2})
    <Measure lag_crp[max_lag=3,list_type=2]>
    >>> measure("lag_crp[max_lag=3,list_type=2]") == _
    True
    """
    base = _starting_point(what)
    if pooled in (None, base.pooled) and where is None and not options:
        return base
    if base.terms:
        first, second = (measure(t, pooled=pooled, where=where, **options) for t in base.terms)
        return first - second
    conditions = checks.selection(dict(base.where) | dict(checks.selection(where)))
    pooled = base.pooled if pooled is None else checks.flag("pooled", pooled)
    name = checks.text("name", options.pop("name", base.name)) if base.function else base.name
    values = dict(base.options)
    for key, value in options.items():
        if key not in values:
            raise unknown(f"{name} option", key, [*values, "pooled", "where"])
        values[key] = DECLARED[name].checks[key](key, value)
    return replace(base, name=name, options=tuple(values.items()), where=conditions, pooled=pooled)


def _starting_point(what: Any) -> Measure:
    if isinstance(what, Measure):
        return what
    if callable(what):
        name = getattr(what, "__name__", type(what).__name__).strip("<>")
        if name in DECLARED and DECLARED[name].function is what:
            return DECLARED[name].measure
        return Measure(name, pooled=True, function=what, signed=True)
    if not isinstance(what, str):
        raise InputError(f"a measure is a name, a label or a function, not {what!r}")
    if what in DECLARED:
        return DECLARED[what].measure
    if len(terms := labels.split(what, r"(?<=[\] ])-")) > 1:
        return reduce(Measure.__sub__, map(_starting_point, terms))
    name, entries = labels.read(what)
    if name not in DECLARED and "[" not in name:
        raise unknown("measure", name, DECLARED)
    keys = [key for key, value in entries if value is not None]
    if name not in DECLARED or len({*keys}) < len(entries):
        raise InputError(
            f"cannot read the measure {what!r}; write it like spc, spc[list_type=2] or "
            "lag_crp[max_lag=3,session=[1,2]]"
        )
    values = {key: labels.typed(value or "") for key, value in entries}
    settings = {key: values.pop(key) for key in [*DECLARED[name].checks, "pooled"] if key in values}
    where = {labels.unquoted(key.removeprefix("where.")): value for key, value in values.items()}
    return measure(name, where=where, **settings)


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """A measure's values. Call a measure to get one, or use `from_summary`.

    Attributes
    ----------
    measure : Measure
    mean : float, (points,) or (series, points)
        NaN where undefined.
    sem : like `mean`
        The standard error between subjects; between lists if pooled or for one subject.
    n : like `mean`
        The subjects or lists behind each standard error.
    x : (points,) or None
        Serial positions, lags and so on. None for a measure that is one number.
    series : tuple or None
        What each row of a 2-D `mean` stands for, such as a category or an output position.
    by_subject : (subjects, ...) or None
        Each subject's own values. None for published figures.
    subjects : (subjects,) or None
    levels : tuple or None
        For `source_crp`, the sources. For `recall_by_field`, the level or the range of values at
        each point, or None at a point that has none. `x` then only numbers the points.
    """

    measure: Measure
    mean: Any
    sem: Any
    n: Any
    x: Array | None = None
    series: tuple[Any, ...] | None = None
    by_subject: Array | None = None
    subjects: Array | None = None
    levels: tuple[Any, ...] | None = None

    def __post_init__(self) -> None:
        for name, dtype in (("mean", np.float64), ("sem", np.float64), ("n", np.int64)):
            object.__setattr__(self, name, frozen(np.array(getattr(self, name), dtype=dtype))[()])
        if self.x is None and self.mean.ndim:
            object.__setattr__(self, "x", np.arange(self.mean.shape[-1]))
        if self.series is None and self.mean.ndim > 1:
            object.__setattr__(self, "series", tuple(range(self.mean[..., 0].size)))

    def __repr__(self) -> str:
        values = np.array2string(np.asarray(self.mean), precision=4, threshold=50)
        return f"<Curve {self.measure.label}: {values}>"

    @property
    def xlabel(self) -> str:
        """What the points stand for: the measure's `xlabel`, or the field of the `levels`."""
        first = (self.measure.terms or [self.measure])[0]
        field = dict(first.options).get("field") if self.levels else None
        return str(field or first.xlabel or "")

    def ci(self, level: float = 0.95) -> tuple[Any, Any]:
        """The low and high ends of Student's t confidence interval, each shaped like `mean`.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.

        Returns
        -------
        low, high : like `mean`
        """
        from scipy.special import stdtrit

        if not (isinstance(level, Real) and 0 < float(level) < 1):
            raise InputError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
        half = self.sem * stdtrit(np.where(self.n > 1, self.n - 1, np.nan), (1 + level) / 2)
        return self.mean - half, self.mean + half

    def to_frame(self, by_subject: bool = False, level: float = 0.95) -> "pd.DataFrame":
        """A tidy table with a row per cell, or per subject and cell.

        Parameters
        ----------
        by_subject : bool
            Give each subject's values in place of their summary.
        level : float
            Of the confidence intervals.

        Returns
        -------
        pandas.DataFrame
            Its columns are `measure`, then `series` and `x` where the measure has them, then
            `mean`, `sem`, `n`, `ci_low` and `ci_high`, or else `subject` and `value`. For a curve
            with `levels`, `x` holds the levels.
        """
        import pandas as pd

        size = self.mean.size
        cells: dict[str, Any] = {"measure": [self.measure.label] * size}
        if self.series is not None:
            cells["series"] = [name for name in self.series for _ in range(self.mean.shape[-1])]
        if self.x is not None:
            cells["x"] = np.resize(np.array(self.levels, object) if self.levels else self.x, size)
        table = pd.DataFrame(cells)
        if not by_subject:
            low, high = self.ci(level)
            values = {
                "mean": self.mean,
                "sem": self.sem,
                "n": self.n,
                "ci_low": low,
                "ci_high": high,
            }
            return table.assign(**{name: np.ravel(column) for name, column in values.items()})
        if self.by_subject is None or self.subjects is None:
            raise InputError(f"this {self.measure.label} curve has no values by subject")
        table = table.take(np.tile(np.arange(size), len(self.subjects))).reset_index(drop=True)
        return table.assign(subject=self.subjects.repeat(size), value=self.by_subject.ravel())

    @classmethod
    def from_summary(
        cls,
        measure: Measure | str,
        mean: ArrayLike,
        sem: ArrayLike | None = None,
        n: ArrayLike | None = None,
        x: ArrayLike | None = None,
    ) -> "Curve":
        """A curve from published figures, to plot or to fit without the raw data.

        Parameters
        ----------
        mean : array_like
            Shaped as the measure itself would give it, with NaN or None where undefined.
            A lag-CRP may leave out lag 0.
        sem, n : array_like, optional
            Standard errors and the number of subjects, for all cells or for each.
        x : array_like, optional
            Needed only for a semantic CRP without `edges`.

        Examples
        --------
        >>> Curve.from_summary("spc", [0.6, 0.4, 0.9], sem=0.02, n=30).x.tolist()
        [1, 2, 3]
        """
        described = _starting_point(measure)
        values = published.checked(mean, sem, n, not (described.signed or described.unit))
        if described.function is not None:
            return cls(described, *values)
        plain = replace((described.terms or [described])[0], where=())
        return cls(described, *published.laid_out(plain.prepare, dict(plain.options), *values, x))

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values for JSON, with None for NaN. It leaves out `by_subject`."""
        return {
            "measure": self.measure.to_dict(),
            "x": None if self.x is None else self.x.tolist(),
            "mean": _plain(self.mean),
            "sem": _plain(self.sem),
            "n": self.n.tolist(),
            **({"levels": list(self.levels)} if self.levels else {}),
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Curve":
        """The curve that `to_dict` described. Its measure may also be given as a label."""
        if not (isinstance(record, Mapping) and {"measure", "mean"} <= record.keys()):
            raise InputError("a curve's record needs 'measure' and 'mean'; see Curve.to_dict")
        measure = record["measure"]
        measure = measure if isinstance(measure, str) else Measure.from_dict(measure)
        curve = cls.from_summary(measure, record["mean"], *map(record.get, ("sem", "n", "x")))
        if (levels := record.get("levels")) and np.shape(levels) != np.shape(curve.mean)[-1:]:
            raise InputError(f"levels is {levels!r}; give one for each point of the curve")
        return replace(curve, levels=tuple(levels)) if levels else curve


def _plain(values: Array) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()
