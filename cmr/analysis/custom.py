"""A user's own function, as a measure."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cmr.analysis.summary import valid_recalls
from cmr.analysis.tally import Tally, as_one_candidate, error_between_subjects, ratio
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError

Chunks = list[list[tuple[Array, Array, Array | None]]]
"""For each candidate, the chunks so far: each row's list, its recalls and its times."""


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
    """Collects the responses, and calls the function once they are all in.

    The function's first result fixes `shape`, which every later one must have.
    """

    function: Callable[..., Any]
    shape: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._takes_data = takes_data(self.function)
        self._width = int(self.lists.list_length[self.selected].max())

    def zeros(self, n_candidates: int) -> Chunks:
        return [[] for _ in range(n_candidates)]

    def add(
        self, counts: Chunks, recalls: Array, times: Array | None, first_row: int, repeats: int
    ) -> None:
        self._check_rows(len(counts), recalls, times, first_row, repeats)
        lists = (first_row + np.arange(recalls.shape[1])) // repeats
        kept = self.selected[lists]
        for candidate, chunks in enumerate(counts):
            timed = times[candidate, kept] if times is not None and self._takes_data else None
            chunks.append((lists[kept], recalls[candidate, kept], timed))

    def means(self, counts: Chunks) -> Array:
        means = []
        for chunks in counts:
            rows, recalls, times = (
                None if parts[0] is None else np.concatenate(parts)
                for parts in zip(*chunks, strict=True)
            )
            assert rows is not None and recalls is not None
            data = RecallData.from_checked(self.lists.take(rows), recalls, times)
            means.append(_mean(self._by_group(data, self._subject[rows])).ravel())
        return np.array(means)

    def curve(self, data: RecallData) -> Any:
        self._check_rows(1, *as_one_candidate(data), 0, 1)
        values = self._by_group(data[self.selected], self._subject[self.selected])
        mean = _mean(values)
        by_subject = () if self.pooled else (None, None, values, self.subjects)
        return self.as_curve(mean, *error_between_subjects(mean, values), *by_subject)

    def _by_group(self, data: RecallData, subject: Array) -> Array:
        if self.pooled:
            return self._call(data)[None]
        return np.array([self._call(data[subject == each]) for each in range(len(self.subjects))])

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
