"""What both models share: parameters as an immutable value, `simulate` and `trace`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np

from cmr._threads import thread_count
from cmr.data import RecallData, StudyLists
from cmr.errors import InputError, unknown, whole_number
from cmr.models.parameters import Parameter, Value, applies, covered, levels, split_name
from cmr.models.simulator import Simulator, check_size, seed_key
from cmr.models.trace import Trace, trace_list


@dataclass(frozen=True)
class Conditions:
    """What fitted parameters depend on, beyond the model's own `dt` and `max_steps`."""

    recall_period: float | None
    has_similarity: bool
    only_by_condition: Sequence[str] = field(default=(), compare=False)
    """Parameters whose plain value no fitted list used, as each had its condition's own."""

    def __str__(self) -> str:
        period = f"a {self.recall_period:g} ms" if self.recall_period else "no"
        return f"{period} recall period and {'' if self.has_similarity else 'no '}similarities"


class Model:
    """Base of `CMR` and `LuceCMR`. Parameters are keywords, and read back as attributes."""

    name: ClassVar[str]
    declarations: ClassVar[Mapping[str, Parameter]]
    kernel: ClassVar[Callable[..., None]]
    has_times: ClassVar[bool]
    lists_per_task: ClassVar[int]
    """The fewest lists that are worth starting a thread for."""

    _values: dict[str, Value]
    held: frozenset[str]
    """Parameters that a fit leaves alone unless they are named as free."""
    fitted_under: Conditions | None

    def __init__(self, **parameters: Any) -> None:
        values = {name: declared.default for name, declared in self.declarations.items()}
        fields: dict[str, str] = {}
        for name, value in parameters.items():
            values[name] = self.declaration(name).check(value)
            base, condition = split_name(name)
            if condition and fields.setdefault(base, condition[0]) != condition[0]:
                raise InputError(
                    f"{base} differs by both {fields[base]} and {condition[0]}; "
                    "combine the two into one field"
                )
        vars(self).update(_values=values, held=frozenset(), fitted_under=None)

    @classmethod
    def declaration(cls, name: str) -> Parameter:
        """The declaration behind a name such as ``"noise"`` or ``"noise[session=2]"``."""
        base, condition = split_name(name)
        if base not in cls.declarations:
            raise unknown(f"{cls.__name__} parameter", base, cls.declarations)
        if condition and not cls.declarations[base].search:
            raise InputError(f"{base} is a setting, so it cannot differ between conditions")
        return cls.declarations[base]

    @staticmethod
    def candidates_per_call(n_items: int) -> int:
        """How many sets of parameters a kernel should simulate together."""
        return 256

    @property
    def parameters(self) -> Mapping[str, Value]:
        return MappingProxyType(self._values)

    def __getattr__(self, name: str) -> Any:
        if name in self.declarations:
            return self._values[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"models are immutable; use model.replace({name}=...)")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.declarations]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._values == other._values

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        changed = [
            f"{name}={value!r}" if name.isidentifier() else f"**{ {name: value} }"
            for name, value in self._values.items()
            if name not in self.declarations or value != self.declarations[name].default
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _copy(self, **attributes: Any) -> Self:
        model = object.__new__(type(self))
        vars(model).update(vars(self), **attributes)
        return model

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed."""
        return self._copy(_values=type(self)(**(self._values | changes))._values)

    def hold(self, *names: str, **values: Any) -> Self:
        """A copy whose fits leave these parameters fixed, at their present or the given values."""
        for name in names:
            self.declaration(name)
        return self.replace(**values)._copy(held=self.held | {*names, *values})

    def transfer(self, conditions: Conditions | None = None) -> Self:
        """A copy for use on any data, whatever it was fitted under; or only under `conditions`."""
        return self._copy(fitted_under=conditions)

    def conditions(self, lists: StudyLists) -> Conditions:
        period = lists.recall_period if self.has_times else None
        varied = {split_name(name)[0] for name in self._values.keys() - self.declarations.keys()}
        only = [base for base in sorted(varied) if covered(lists, self._values, base)]
        return Conditions(period, lists.similarity is not None, only)

    def check_data(self, data: RecallData) -> None:
        """Refuse data on which these parameters would give misleading results."""
        if not isinstance(data, RecallData):
            raise InputError(f"data must be RecallData, not {type(data).__name__}; use cmr.load")
        conditions = self.conditions(data.lists)
        if self.fitted_under not in (None, conditions):
            raise InputError(
                f"these parameters were fitted under {self.fitted_under}, but the data have "
                f"{conditions}; refit, or ask for it with model.transfer() or --transfer"
            )
        for name, value in self._values.items():
            if name.startswith("semantic_scale") and value and not conditions.has_similarity:
                raise InputError(
                    f"{name} is {value} but the data have no similarities; give similarity=, or "
                    "set semantic_scale=0 and use shared_support as a uniform stand-in"
                )
        self._check_levels(data.lists, conditions)

    def _check_levels(self, lists: StudyLists, conditions: Conditions) -> None:
        """Refuse lists that would take a shared value that was never meant for them."""
        for name in self._values.keys() - self.declarations.keys():
            base, condition = split_name(name)
            if not condition or base in conditions.only_by_condition or not len(lists):
                continue
            by, level = condition
            if self.fitted_under is None and not applies(lists, name).any():
                raise unknown(f"{by} in {name}:", level, levels(lists, by)[0])
            if self.fitted_under and base in self.fitted_under.only_by_condition:
                raise InputError(
                    f"{base} was fitted for each {by}, but not for all of these data's "
                    f"({', '.join(levels(lists, by)[0])}); refit, or select the fitted ones"
                )

    def simulate(
        self, data: RecallData, repeats: int = 1, seed: int = 0, threads: int | None = None
    ) -> RecallData:
        """Simulate recall of each list of `data`, whose own recalls are ignored.

        Parameters
        ----------
        data : RecallData
        repeats : int
            Simulations of each list. They come in consecutive rows: a, a, b, b.
        seed : int
            Gives the same recalls on any number of threads. A list's recalls depend only on the
            seed, its index and its repeat.
        threads : int, optional
            By default every core that the process may use, or one in a worker process.

        Returns
        -------
        RecallData
            The same lists with simulated recalls, and under `CMR` their times in ms.
        """
        self.check_data(data)
        repeats = check_size(data, repeats)
        simulator = Simulator(self, data.lists)
        recalls, times = simulator.simulate(
            simulator.values[None],
            range(len(data) * repeats),
            repeats,
            seed_key(seed),
            self.has_times,
            thread_count(threads),
        )
        times = None if times is None else times[0]
        return RecallData.from_checked(simulator.lists, recalls[0], times, repeats)

    def trace(self, data: RecallData, index: int = 0) -> Trace:
        """Follow the network through list `index`: its study, then its own recalls.

        Intrusions are passed over. A repeat is reinstated like any other recall.
        """
        self.check_data(data)
        if not len(data):
            raise InputError("there is no list to trace; the data are empty")
        one = data[whole_number("index", index, -len(data), len(data) - 1)]
        simulator = Simulator(self, one.lists)
        parameters = simulator.values[simulator.groups[0].columns]
        recalls = one.recalls[0]
        return trace_list(parameters, one.lists, np.array(recalls[recalls > 0]))
