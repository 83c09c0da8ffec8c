"""What every model is: parameter values, and what it can do with them."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np

from cmr._threads import thread_count
from cmr.data import RecallData, StudyLists, as_data, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown, whole_number
from cmr.limits import MAX_SIMULATED_ITEMS
from cmr.models import conditions
from cmr.models.conditions import parse
from cmr.models.fitted_under import FittedUnder
from cmr.models.interfaces import Scorer, Simulator
from cmr.models.parameters import ANY, DeclaresParameters, Parameter, Value
from cmr.seeds import Seed, seed_key

MODELS: dict[str, type["Model"]] = {}
"""Every model that has been defined, by `Model.name`."""


class Model(DeclaresParameters):
    """The base of every model. Parameters are keywords, and read back as attributes.

    Models are immutable, and equal when their values, `held` and `fitted_under` are.

    Parameters
    ----------
    **by_condition
        The declared parameters, and any values for some lists or items alone.

    Attributes
    ----------
    declarations : mapping
        Each parameter's default, valid values and search range, by name.
    has_times : bool
        Whether its simulations give recall times.
    runs_sessions : bool
        Whether its memory lasts from list to list, so that sessions must be kept whole.
    has_local_minima : bool
        Whether a Gauss-Newton search should set out from several points.
    has_likelihood : bool
        Whether it has `log_likelihood`.
    defaults_name : str
        What its default values are called, if they are published ones. Reports score them too.
    held : frozenset of str
        Parameters that a fit leaves alone unless they are named as free.
    fitted_under : FittedUnder or None
        What a fitted model requires of data.
    """

    name: ClassVar[str]
    """What a saved fit calls the model. By default, its class's name."""
    has_times: ClassVar[bool] = False
    runs_sessions: ClassVar[bool] = False
    has_local_minima: ClassVar[bool] = False
    has_likelihood: ClassVar[bool] = False
    defaults_name: ClassVar[str] = ""
    freed_by: ClassVar[Mapping[str, str]] = {}
    """Parameters that ``loss="moments"`` also frees, each if it fits the measure of this name."""

    held: frozenset[str] = frozenset()
    fitted_under: FittedUnder | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.name = vars(cls).get("name", cls.__name__)
        MODELS[cls.name] = cls

    def __init__(self, **parameters: Any) -> None:
        defaults: dict[str, Any] = {
            name: declared.default for name, declared in self.declarations.items()
        }
        values = self._with(defaults, parameters)
        vars(self).update(_values=values, held=frozenset(), fitted_under=None)

    @classmethod
    def _with(cls, values: dict[str, Value], changes: Mapping[str, Any]) -> dict[str, Value]:
        values = values | {name: cls.declaration(name).check(changes[name]) for name in changes}
        conditions.check_names(values)
        return values

    @classmethod
    def declaration(cls, name: str) -> Parameter:
        """The declaration behind a name such as ``"noise"`` or ``"noise[session=2]"``."""
        base = parse(name).base
        if base not in cls.declarations:
            raise unknown(f"{cls.__name__} parameter", base, cls.declarations)
        if base != name and not cls.declarations[base].search:
            raise InputError(f"{base} is a setting, so it cannot differ between conditions")
        declared, field = cls.declarations[base], parse(name).slope
        if not field:
            return declared
        meaning = f"Change in {declared.symbol or base} per unit of {field}"
        return dataclasses.replace(declared, default=0.0, valid=ANY, warp=1, meaning=meaning)

    def searched(self, name: str, lists: StudyLists) -> Parameter:
        """The declaration of `name`, with the search range that suits these lists.

        A slope's lets a typical value of its field move the parameter by half of its own range.

        :meta private:
        """
        declared = self.declaration(name)
        if not parse(name).slope or declared.search is None:
            return declared
        low, high = self.searched(declared.name, lists).search or declared.search
        values = conditions.covariate(lists, name)
        typical = np.sqrt(np.square(values).sum() / max(1, np.count_nonzero(values))) or 1
        steepest = min(float(f"{(high - low) / 2 / typical:.2g}"), ANY[1])
        return dataclasses.replace(declared, search=(-steepest, steepest))

    def values_on(self, name: str, lists: StudyLists) -> Array:
        """The value of a parameter for each list or item, with its levels and slopes applied.

        Parameters
        ----------
        name : str
            The parameter's plain name.

        Returns
        -------
        (lists, 1) float64, or (lists, width) if it depends on a per-item field
        """
        declared = self.declaration(name)
        values = np.full((len(lists), 1), declared.as_number(self._values[name]))
        for each in conditions.variants(self._values, name):
            own = declared.as_number(self._values[each])
            values = np.where(conditions.at_levels(lists, each), own, values)
        for each in conditions.slopes(self._values, name):
            values = values + self._values[each] * conditions.covariate(lists, each)
        return np.clip(values, *declared.valid)

    @property
    def parameters(self) -> Mapping[str, Any]:
        """Every value by name, those of conditions included."""
        return MappingProxyType(self._values)

    @property
    def vector(self) -> Array:
        """The values of `parameters` as numbers, in order."""
        return np.array(
            [
                value if type(value) is float else self.declarations[name].as_number(value)
                for name, value in self._values.items()
            ]
        )

    def at(self, candidate: Array) -> Self:
        """A copy with the values of a candidate, which differs from `vector` in no setting.

        :meta private:
        """
        pairs = zip(self._values.items(), candidate.tolist(), strict=True)
        return self._copy(_values={n: x if type(own) is float else own for (n, own), x in pairs})

    def value(self, name: str) -> Any:
        """The value for `name`. Unless it was given, a level takes the plain one, and a slope 0."""
        plain = self._values[self.declaration(name).name]
        return self._values.get(name, 0.0 if parse(name).slope else plain)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"models are immutable; use model.replace({name}=...)")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        changed = [
            f"{name}={value!r}" if name.isidentifier() else f"**{ {name: value} }"
            for name, value in self._values.items()
            if name not in self.declarations or value != self.declarations[name].default
        ]
        held = f".hold({', '.join(map(repr, sorted(self.held)))})" if self.held else ""
        return f"{type(self).__name__}({', '.join(changed)}){held}"

    def _copy(self, **attributes: Any) -> Self:
        model = object.__new__(type(self))
        vars(model).update(vars(self), **attributes)
        return model

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed.

        Parameters
        ----------
        **changes
            New values, by name.
        """
        return self._copy(_values=self._with(self._values, changes))

    def with_names(self, names: Iterable[str]) -> Self:
        """An equivalent model with an entry in `parameters` for each of these levels and slopes.

        :meta private:
        """
        return self.replace(**{name: self.value(name) for name in names})

    def hold(self, *names: str, **values: Any) -> Self:
        """A copy whose fits leave these parameters fixed, at their present or the given values."""
        for name in names:
            self.declaration(name)
        return self.replace(**values)._copy(held=self.held | {*names, *values})

    def holds(self, name: str) -> bool:
        """Whether `name` is held, itself or as a condition of a held parameter.

        :meta private:
        """
        return name in self.held or parse(name).base in self.held

    def transfer(self, fitted_under: FittedUnder | None = None) -> Self:
        """A copy for use on any data, whatever it was fitted under.

        Parameters
        ----------
        fitted_under : FittedUnder, optional
            Restrict it to such data instead.
        """
        return self._copy(fitted_under=fitted_under)

    def fitted_to(self, lists: StudyLists) -> Self:
        """A copy that refuses lists on which its values would mean something else.

        :meta private:
        """
        return self.transfer(self._under(lists))

    def _under(self, lists: StudyLists) -> FittedUnder:
        periods = lists.distinct_periods
        period = None if not self.has_times else periods if len(periods) > 1 else periods[0]
        varied = {parse(name).base for name in self._values.keys() - self.declarations.keys()}
        only = [base for base in sorted(varied) if conditions.covered(lists, self._values, base)]
        return FittedUnder(period, lists.similarity is not None, only)

    def check_lists(self, lists: StudyLists) -> None:
        """Refuse lists that the model cannot run, or on which it would mislead.

        :meta private:
        """
        under = self._under(lists)
        if self.fitted_under is not None and not self.fitted_under.covers(under):
            raise InputError(
                f"these parameters were fitted under {self.fitted_under}, but the data have "
                f"{under}; refit, or ask for it with model.transfer() or --transfer"
            )
        for name in self._values.keys() - self.declarations.keys():
            self._check_name(name, lists, under)

    def _check_name(self, name: str, lists: StudyLists, under: FittedUnder) -> None:
        base, pairs, slope = parse(name)
        for by in parse(name).fields:
            if lists.field(by).ndim != 1 and not self.declarations[base].by_item:
                able = [each.name for each in self.declarations.values() if each.by_item]
                raise InputError(
                    f"{by!r} has a value per item, but {base} can differ only by list"
                    + f"; {', '.join(able)} can differ by item" * bool(able)
                )
        if slope:
            conditions.covariate(lists, name)
        if not len(lists) or (base in under.only_by_condition and not slope):
            return
        if self.fitted_under is None:
            conditions.require_levels(lists, name)
        elif base in self.fitted_under.only_by_condition and not slope:
            found = (level for by, _ in pairs for level in conditions.levels(lists, by)[0])
            raise InputError(
                f"{base} was fitted for each {' and '.join(by for by, _ in pairs)}, but not for "
                f"all of these data's ({', '.join(found)}); refit, or select the fitted ones"
            )

    def check_responses(self, data: RecallData) -> None:
        """Refuse to be compared with responses of a kind that the model is not set to give.

        :meta private:
        """

    @property
    def moments(self) -> tuple[str, ...]:
        """The measures that ``loss="moments"`` fits for this model, beyond the usual ones."""
        return ()

    def usual_free(self, lists: StudyLists) -> list[str]:
        """The declared parameters that a fit to these lists varies by default.

        :meta private:
        """
        return [name for name, declared in self.declarations.items() if declared.free]

    def without_effect(self, lists: StudyLists, free: Collection[str]) -> dict[str, str]:
        """The parameters that change nothing on these lists while `free` vary, and why.

        :meta private:
        """
        return {}

    def adapted_to(
        self, lists: StudyLists, named: Collection[str], usual: bool
    ) -> tuple[Self, list[str]]:
        """The model as a fit to these lists starts from it, and notes on what was changed.

        `named` are free by name. `usual` says whether the usual parameters are free too.

        :meta private:
        """
        return self, []

    def oscillation(self, list_length: int, lists: StudyLists | None = None) -> float:
        """An index of how unstable the model's steps are, or 0 if it has none.

        For accumulators it is (dt/τ)·(κ + λ(n − 1)), with each at its least stable value over
        conditions. Above 2, total activity oscillates and results depend on `dt`.

        Parameters
        ----------
        lists : StudyLists, optional
            Gives the fields of any slopes, which are otherwise left out.
        """
        return float(self.oscillations(self.vector[None], list_length, lists)[0])

    def oscillations(self, candidates: Array, list_length: int, lists: StudyLists | None) -> Array:
        """`oscillation` for each of (candidates, values).

        :meta private:
        """
        return np.zeros(len(candidates))

    @property
    def paper_units(self) -> dict[str, float]:
        """The parameters that the model's paper prints in other units, in those units."""
        return {}

    def endings(self, simulated: RecallData) -> Array | None:
        """What ended each list that this model simulated, if it can tell.

        Returns
        -------
        (lists,) str, or None
        """
        return None

    def simulator(self, lists: StudyLists) -> Simulator:
        """The model bound to checked lists, ready to simulate many candidates.

        :meta private:
        """
        raise InputError(f"{type(self).__name__} cannot simulate; fit its likelihood")

    def scorer(self, data: RecallData) -> Scorer:
        """The model bound to checked data, ready to score many candidates.

        :meta private:
        """
        raise InputError(
            f"{type(self).__name__} has no tractable likelihood; fit its measures, or use LuceCMR"
        )

    def simulate(
        self,
        data: RecallData | StudyLists,
        repeats: int = 1,
        seed: Seed = 0,
        threads: int | None = None,
    ) -> RecallData:
        """Simulate recall of each list.

        Parameters
        ----------
        data : StudyLists or RecallData
            The lists. Any recalls are ignored.
        repeats : int
            Simulations of each list. They come in consecutive rows: a, a, b, b.
        seed : int, SeedSequence or Generator
            Gives the same recalls on any number of threads. A list's recalls depend only on the
            seed, its index and its repeat; under `CMR2` that holds for a session.
        threads : int, optional
            By default every core that the process may use, or one in a worker process.

        Returns
        -------
        RecallData
            The same lists with simulated recalls, and their times in ms if the model has any.
        """
        lists = study_lists_of(data)
        self.check_lists(lists)
        if not as_data(data).recalls.shape[1]:
            conditions.require_pauses(lists, self._values)
        repeats = check_size(lists, repeats)
        rows, key = range(len(lists) * repeats), seed_key(seed)
        responses = self.simulator(lists).simulate(
            self.vector[None], rows, repeats, key, self.has_times, thread_count(threads)
        )
        if self.has_times:
            _refuse_seconds(lists, responses.recalls[0])
        times, *words = (None if each is None else each[0] for each in responses[1:])
        return RecallData.from_checked(lists, responses.recalls[0], times, repeats, *words)

    def log_likelihood(self, data: RecallData, threads: int | None = None) -> Array:
        """The natural log of the probability of each list's recalls and its final stop.

        Returns
        -------
        (lists,) float64
            -inf for a list that these parameters cannot produce.
        """
        if not isinstance(data, RecallData):
            raise InputError(f"data must be RecallData, not {type(data).__name__}; use cmr.load")
        self.check_lists(data.lists)
        return self.scorer(data).log_likelihoods(self.vector[None], thread_count(threads))[0]


def _refuse_seconds(lists: StudyLists, recalls: Array) -> None:
    """A recall period that was given in seconds ends before most lists have a response."""
    period = lists.recall_periods.max(initial=0)
    if 10 <= period < 1000 and len(recalls) >= 10 and np.count_nonzero(recalls) < len(recalls) / 2:
        raise InputError(
            f"hardly anything is recalled within the recall period of {period:g} ms; "
            f"for {period:g} seconds, give {1000 * period:.0f}"
        )


def check_size(lists: StudyLists, repeats: Any) -> int:
    """`repeats` as an int, or an error if the simulation would be too large."""
    repeats = whole_number("repeats", repeats, 1, MAX_SIMULATED_ITEMS)
    if len(lists) * repeats * lists.width > MAX_SIMULATED_ITEMS:
        raise InputError(
            f"{len(lists):,} lists × {repeats:,} repeats × {lists.width} items is past the limit "
            f"of {MAX_SIMULATED_ITEMS:,} simulated items; use fewer repeats, over several seeds"
        )
    return repeats
