"""A user's own function, as a measure."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cmr.analysis.summary import valid_recalls
from cmr.analysis.tally import Tally, between_groups, error_between_subjects, ratio
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError


def takes_data(function: Callable[..., Any]) -> bool:
    """Whether a function is ``f(data)``, and not ``f(recalls, presentations)``."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        return False
    if not parameters or parameters[0].kind == parameters[0].VAR_POSITIONAL:
        return False
    positional = [each for each in parameters if each.kind < each.KEYWORD_ONLY]
    first = parameters[0]
    named_so = first.name == "data" or "RecallData" in str(first.annotation)
    return len(positional) == 1 or (named_so and parameters[1].default is not first.empty)


@dataclass(eq=False, repr=False)
class FunctionTally(Tally):
    """Calls the function once all of the responses are in.

    The function's first result fixes `shape`, which every later one must have.
    """

    function: Callable[..., Any]
    shape: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.keeps_responses = True
        self._takes_data = takes_data(self.function)
        self._width = int(self.lists.list_length[self.selected].max())

    def cells(self, counted: dict[str, Array], simulated: list[RecallData]) -> Array:
        means = []
        for data in simulated:
            lists = np.arange(len(data)) // (len(data) // len(self.lists))
            means.append(_mean(self._by_group(data, lists, self.selected[lists])).ravel())
        return np.array(means)

    def curve(self, data: RecallData) -> Any:
        values = self._by_group(data, np.arange(len(data)), self.selected)
        mean = _mean(values)
        by_subject = () if self.pooled else (None, None, values, self.subjects)
        return self.as_curve(mean, *error_between_subjects(mean, values), *by_subject)

    def influence(self, data: RecallData, units: Array) -> Array:
        lists = np.arange(len(data))
        values = self._by_group(data, lists, self.selected)
        pieces = np.unique(np.array([self._subject, units])[:, self.selected], axis=1)
        if not self.pooled and pieces.shape[1] == len(self.subjects):
            return between_groups(values.reshape(len(values), -1), pieces[1], units.max() + 1)
        # The jackknife: how the mean moves when each unit is left out.
        errors = np.zeros((units.max() + 1, values[0].size))
        present = np.unique(pieces[1])
        if len(present) > 1:
            kept = (self.selected & (units != unit) for unit in present)
            means = np.array([_mean(self._by_group(data, lists, each)).ravel() for each in kept])
            errors[present] = (_mean(means) - means) * np.sqrt(1 - 1 / len(present))
        return np.nan_to_num(errors)

    def _by_group(self, data: RecallData, lists: Array, kept: Array) -> Array:
        """The function's result for each subject's kept rows, or for all of them if pooled."""
        if self.pooled:
            return self._call(data if kept.all() else data[kept])[None]
        subject = np.where(kept, self._subject[lists], -1)
        return np.array([self._call(data[subject == each]) for each in np.unique(subject[kept])])

    def _call(self, data: RecallData) -> Array:
        if self._takes_data:
            result = self.function(data)
        else:
            # Wide integers, so that the function's own arithmetic does not overflow.
            recalls = np.zeros((len(data), self._width), dtype=np.int64)
            recalls[:, : data.lists.width] = valid_recalls(data)
            positions = np.arange(1, self._width + 1)
            result = self.function(recalls, positions * (positions <= data.list_length[:, None]))
        values = self._as_numbers(result)
        if self.shape is None:
            self.shape = values.shape
        if values.shape != self.shape:
            raise InputError(
                f"{self.label} returned shape {self.shape} and then {values.shape}; make "
                "its shape the same for any responses, and pad with NaN"
            )
        return np.where(np.isfinite(values), values, np.nan)

    def _as_numbers(self, result: object) -> Array:
        try:
            values: Array = np.ma.asarray(result)
            if values.dtype.kind in "biuf" and values.size:
                return np.ma.filled(values.astype(np.float64), np.nan)
        except ValueError:
            pass
        raise InputError(
            f"{self.label} returned {result!r:.80}; return a real number or an array of them"
        )


def _mean(by_group: Array) -> Array:
    return ratio(np.nansum(by_group, axis=0), (~np.isnan(by_group)).sum(axis=0))
