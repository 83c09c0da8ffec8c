"""`Model`, the base class that holds parameter values and simulates or scores recall."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from cmr._threads import thread_count
from cmr.data import RecallData, StudyLists, as_data, study_lists_of
from cmr.data.arrays import Array
from cmr.data.responses import Responses
from cmr.errors import InputError, whole_number
from cmr.limits import MAX_SIMULATED_ITEMS
from cmr.models.conditions import Conditions, check_names, declaration, levels
from cmr.models.parameters import DeclaresParameters, Parameter
from cmr.models.pauses import plan_pauses, require_pauses
from cmr.models.plan import Plan
from cmr.seeds import Seed, seed_key

MODELS: dict[str, type["Model"]] = {}
"""Every model that has been defined, by `Model.name`."""


class Simulator(Protocol):
    """A model bound to some lists. A candidate is a row of values like `Model.vector`."""

    @property
    def candidates_per_call(self) -> int:
        """How many candidates it is best to simulate together."""

    def blocks(self, repeats: int, size: int) -> Iterator[range]:
        """Split the rows into ranges of about `size`, choosing cuts that avoid repeating work."""

    def simulate(
        self, candidates: Array, rows: range, repeats: int, key: int, timed: bool, threads: int
    ) -> Responses:
        """Each candidate's responses, with times if `timed`. Row r simulates list r // repeats."""


@runtime_checkable
class SampleSimulator(Protocol):
    """A `Simulator` that can simulate any sample of its lists."""

    def simulate_once(
        self, candidates: Array, chosen: Array, key: int, timed: bool, threads: int
    ) -> Responses:
        """A row for each of the `chosen` lists, as `simulate` gives it with one repeat."""


class Scorer(Protocol):
    """A model bound to observed recalls."""

    @property
    def n_events(self) -> int:
        """The recalls and stops that are scored."""

    @property
    def skipped(self) -> dict[str, int]:
        """How many responses of each kind are not scored."""

    def log_likelihoods(self, candidates: Array, threads: int) -> Array:
        """Each list's log-likelihood, shaped (candidates, lists)."""


@runtime_checkable
class GroupScorer(Protocol):
    """A `Scorer` that can score many groups of lists in one call, each at its own values."""

    def by_group(self, group_of: Array) -> Callable[[Array], Array]:
        """A function from (groups, values) to each list's log-likelihood, which may be in float32.

        Threads may share the function. Each call must have a row for every group.
        """


@dataclass(frozen=True)
class FittedUnder:
    """The facts about a fit, such as the recall period, that its values depend on."""

    recall_period: float | list[float | None] | None
    """In ms; or each of the periods, if the lists had several."""
    has_similarity: bool
    only_by_condition: Sequence[str] = field(default=(), compare=False)
    """Parameters whose plain value no fitted list used, as each had its condition's own."""
    names: Sequence[str] = field(default=(), compare=False)
    """The parameters that were fitted, and every level and slope that the model had."""
    stand_ins: Mapping[str, float] = field(default_factory=dict, compare=False)
    """For each slope, what a missing value of its field counts as."""

    @property
    def periods(self) -> list[float | None]:
        return self.recall_period if isinstance(self.recall_period, list) else [self.recall_period]

    def __hash__(self) -> int:
        return hash((*self.periods, self.has_similarity))

    def covers(self, other: "FittedUnder") -> bool:
        return self.has_similarity == other.has_similarity and {*other.periods} <= {*self.periods}

    def __str__(self) -> str:
        period = " or ".join(f"a {each:g} ms" if each else "no" for each in self.periods)
        return f"{period} recall period and {'' if self.has_similarity else 'no '}similarities"


class Model(DeclaresParameters):
    """The base of every model. Parameters are keywords, and read back as attributes.

    Models are immutable. Two are equal if they have the same values, `held` and `fitted_under`.

    Parameters
    ----------
    **by_condition
        Parameters such as ``noise``, and values by condition such as ``"noise[session=2]"``.

    Attributes
    ----------
    declarations : mapping
        Each parameter's default, valid values and search range, by name.
    has_times : bool
        Whether its simulations give recall times.
    runs_sessions : bool
        Whether its memory lasts from list to list, so that sessions must be kept whole.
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
    has_likelihood: ClassVar[bool] = False
    defaults_name: ClassVar[str] = ""
    _feature_layer: ClassVar[tuple[str, ...]] = ()
    """The parameters that ``free="features"`` stands for."""

    held: frozenset[str] = frozenset()
    fitted_under: FittedUnder | None = None
    _given: frozenset[str] = frozenset()
    """The names that were given a value, even if it is the default."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.name = vars(cls).get("name", cls.__name__)
        MODELS[cls.name] = cls

    def __init__(self, **parameters: Any) -> None:
        defaults = {name: declared.default for name, declared in self.declarations.items()}
        vars(self).update(_values=defaults, held=frozenset(), fitted_under=None)
        vars(self).update(vars(self.replace(**parameters)))

    @classmethod
    def declaration(cls, name: str) -> Parameter:
        """The declaration behind a name such as ``"noise"`` or ``"noise[session=2]"``."""
        return declaration(cls, name)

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
        base = self.declaration(name).name
        return Conditions(self, lists).values(base, self.vector[None])[0].copy()

    @property
    def vector(self) -> Array:
        """The values of `parameters` as numbers, in order."""
        return np.array(
            [
                value if type(value) is float else self.declarations[name].as_number(value)
                for name, value in self._values.items()
            ]
        )

    def value(self, name: str) -> Any:
        """The value for `name`. By default a level has the plain value, and a slope is 0."""
        declared = self.declaration(name)
        return self._values.get(name, 0.0 if declared.slope else self._values[declared.name])

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"models are immutable; use model.replace({name}=...)")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            getattr(self, name) == getattr(other, name)
            for name in ("_values", "held", "fitted_under")
        )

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
        """A copy with some parameters changed."""
        checked = {name: self.declaration(name).check(changes[name]) for name in changes}
        check_names(type(self), self._values | checked)
        return self._copy(_values=self._values | checked, _given=self._given | {*changes})

    def _chosen(self) -> set[str]:
        """The names whose values are the user's choice, and not defaults or estimates."""
        estimates = self.fitted_under.names if self.fitted_under else ()
        changed = {n for n, each in self.declarations.items() if self._values[n] != each.default}
        return {*self._given, *self.held, *changed.difference(estimates)}

    def hold(self, *names: str, **values: Any) -> Self:
        """A copy whose fits leave these parameters fixed, at their present or the given values."""
        for name in names:
            self.declaration(name)
        return self.replace(**values)._copy(held=self.held | {*names, *values})

    def transfer(self, fitted_under: FittedUnder | None = None) -> Self:
        """A copy for use on any data, whatever it was fitted under.

        Parameters
        ----------
        fitted_under : FittedUnder, optional
            Instead, restrict the copy to data that match `fitted_under`.
        """
        if fitted_under is None:
            return self._copy(fitted_under=None)
        # A fit's settings are part of what its values mean, so a later fit keeps them.
        settings = frozenset(n for n, declared in self.declarations.items() if not declared.search)
        return self._copy(fitted_under=fitted_under, _given=settings)

    def check(self, data: RecallData | StudyLists) -> None:
        """Refuse lists that the model cannot run, or data on which it would mislead."""
        lists, fitted = study_lists_of(data), self.fitted_under
        conditions = Conditions(self, lists)
        for name in conditions.varied:
            conditions.check_fields(name)
        under = _under(self, conditions)
        if fitted is not None and not fitted.covers(under):
            raise InputError(
                f"these parameters were fitted under {fitted}, but the data have "
                f"{under}; refit, or ask for it with model.transfer() or --transfer"
            )
        for name, each in conditions.varied.items() if len(lists) else ():
            if each.name in under.only_by_condition and not each.slope:
                continue
            if fitted is None or name not in fitted.names:
                conditions.require_levels(name)
            elif each.name in fitted.only_by_condition and not each.slope:
                found = (level for by in each.fields for level in levels(lists, by)[0])
                raise InputError(
                    f"{each.name} was fitted for each {' and '.join(each.fields)}, but not for "
                    f"all of these data's ({', '.join(found)}); refit, or select the fitted ones"
                )

    def plan_fit(self, plan: Plan) -> None:
        """Adapt the plan of a fit to its data. A model sets all its fitting defaults here.

        By default a fit frees the parameters that have a search range and are not held. It also
        frees the drift rates for a design's pauses.
        """
        plan_pauses(plan)

    def oscillation(self, list_length: int, lists: StudyLists | None = None) -> float:
        """An index of how unstable the model's steps are, or 0 if it has none.

        For accumulators it is (dt/τ)·(κ + λ(n − 1)), with each parameter at its least stable
        value over conditions. Above 2, total activity oscillates and results depend on `dt`.

        Parameters
        ----------
        lists : StudyLists, optional
            Gives the fields of any slopes, which are otherwise left out.
        """
        if lists is not None:
            return float(oscillations(Conditions(self, lists), self.vector[None], list_length)[0])
        # Each parameter's least stable level stands in for all of its levels.
        worst = {"leak": max, "inhibition": max, "time_constant": min}
        plain = {name: self._values[name] for name in self.declarations}
        for name, value in self._values.items():
            if (each := self.declaration(name)).name in worst and not each.slope:
                plain[each.name] = worst[each.name](plain[each.name], value)
        return self._copy(_values=plain).oscillation(list_length, StudyLists(1, 1))

    def _n_accumulators(self, list_length: int) -> int:
        """How many accumulators race on a list of this length, if the model has any."""
        return 0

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

    def simulator(self, data: RecallData) -> Simulator:
        """The model bound to checked lists, ready to simulate many candidates."""
        raise InputError(f"{type(self).__name__} cannot simulate; fit its likelihood")

    def scorer(self, data: RecallData) -> Scorer:
        """The model bound to checked data, ready to score many candidates."""
        raise InputError(
            f"{type(self).__name__} has no tractable likelihood; fit its measures, or use LuceCMR"
        )

    def simulate(
        self,
        data: RecallData | StudyLists,
        repeats: int = 1,
        seed: Seed = None,
        threads: int | None = None,
    ) -> RecallData:
        """Simulate recall of each list.

        Parameters
        ----------
        data : StudyLists or RecallData
            The lists. Any recalls are ignored, but ``LuceCMR(stopping="observed")`` counts them.
        repeats : int
            Simulations of each list. They come in consecutive rows: a, a, b, b.
        seed : int, SeedSequence or Generator, optional
            Without one, every call draws afresh. A seed gives the same recalls on any number of
            threads: a list's recalls depend only on the seed, its index and its repeat. Under
            `CMR2` this holds for whole sessions instead of lists.
        threads : int, optional
            By default every core that the process may use, or one in a worker process.

        Returns
        -------
        RecallData
            The same lists with simulated recalls, and their times in ms if the model has any.
        """
        lists, data = study_lists_of(data), as_data(data)
        self.check(lists)
        require_pauses(self, data)
        repeats = check_size(lists, repeats)
        rows, key = range(len(lists) * repeats), seed_key(seed)
        responses = self.simulator(data).simulate(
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
        self.check(data)
        return self.scorer(data).log_likelihoods(self.vector[None], thread_count(threads))[0]


def model_at(model: Model, candidate: Array) -> Any:
    """A copy of the model with values from `candidate`, which is ordered like `Model.vector`.

    Only floats are replaced. Other parameters, such as flags and counts, must match the model's.
    """
    pairs = zip(model.parameters.items(), candidate.tolist(), strict=True)
    return model._copy(_values={n: x if type(own) is float else own for (n, own), x in pairs})


def fitted_to(model: Model, lists: StudyLists, free: Iterable[str] = ()) -> Any:
    """A copy of the model marked as fitted to these lists, which restricts the data it accepts."""
    conditions = Conditions(model, lists)
    names = list(dict.fromkeys([*free, *conditions.varied]))
    stand_ins = {n: conditions.stand_in(n) for n, each in conditions.varied.items() if each.slope}
    return model.transfer(_under(model, conditions, names=names, stand_ins=stand_ins))


def _under(model: Model, conditions: Conditions, **fitted: Any) -> FittedUnder:
    lists, periods = conditions.lists, conditions.lists.distinct_periods
    period = None if not model.has_times else periods if len(periods) > 1 else periods[0]
    varied = sorted({each.name for each in conditions.varied.values() if not each.slope})
    unused = [base for base in varied if not conditions.reach(base).any()]
    return FittedUnder(period, lists.similarity is not None, unused, **fitted)


def oscillations(conditions: Conditions, candidates: Array, list_length: int) -> Array:
    """`Model.oscillation` for each of (candidates, values)."""
    model: Any = conditions.model
    if not (n_units := model._n_accumulators(list_length)):
        return np.zeros(len(candidates))
    leak, inhibition = (conditions.extremes(base, candidates)[1] for base in ("leak", "inhibition"))
    step = model.dt / conditions.extremes("time_constant", candidates)[0]
    return np.asarray(step * (leak + inhibition * (n_units - 1)))


def _refuse_seconds(lists: StudyLists, recalls: Array) -> None:
    """Refuse a recall period that seems to be in seconds, because hardly anything is recalled."""
    period = lists.recall_periods.max(initial=0)
    if 10 <= period < 1000 and len(recalls) >= 10 and np.count_nonzero(recalls) < len(recalls) / 2:
        raise InputError(
            f"hardly anything is recalled within the recall period of {period:g} ms; "
            f"for {period:g} seconds, give {1000 * period:.0f}"
        )


def n_words(lists: StudyLists) -> Array:
    """(lists,) how many different words each list studies."""
    if not lists.has_repeated_words.any():
        return lists.list_length
    return np.asarray((lists.first_positions == np.arange(1, lists.width + 1)).sum(axis=1))


def check_size(lists: StudyLists, repeats: Any) -> int:
    """`repeats` as an int, or an error if the simulation would be too large."""
    repeats = whole_number("repeats", repeats, 1, MAX_SIMULATED_ITEMS)
    if len(lists) * repeats * lists.width > MAX_SIMULATED_ITEMS:
        raise InputError(
            f"{len(lists):,} lists × {repeats:,} repeats × {lists.width} items is past the limit "
            f"of {MAX_SIMULATED_ITEMS:,} simulated items; use fewer repeats, over several seeds"
        )
    return repeats
