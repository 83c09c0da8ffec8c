"""A user's own function of the recalls, as a measure."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from cmr import _measures
from cmr.analysis.curve import Curve
from cmr.analysis.tally import Tally, as_one_candidate, error_between_subjects
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError

if TYPE_CHECKING:
    from cmr.analysis.description import AnalysisFunction, Measure


@dataclass
class Rows:
    """The chunks collected so far: (candidates, rows, width) valid recalls, and each row's list."""

    n_candidates: int
    recalls: list[Array] = field(default_factory=list)
    lists: list[Array] = field(default_factory=list)


class FunctionTally(Tally):
    """Collects the valid recalls, and calls the function once they are all in.

    The function's first result fixes `shape`, which every later one must have.
    """

    def __init__(
        self, measure: "Measure", function: "AnalysisFunction", lists: StudyLists, keep: Array
    ) -> None:
        super().__init__(measure, lists, keep, keep)
        self.shape: tuple[int, ...] | None = None
        self._function = function
        self._width = int(lists.list_length[keep].max())

    def zeros(self, n_candidates: int) -> Rows:
        return Rows(n_candidates)

    def add(
        self, counts: Rows, recalls: Array, times: Array | None, first_row: int, repeats: int
    ) -> None:
        self._check_rows(counts.n_candidates, recalls, times, first_row, repeats)
        lists = (first_row + np.arange(recalls.shape[1])) // repeats
        kept = self._group[lists] >= 0
        lengths = self._list_length[lists[kept]]
        valid = np.zeros((len(recalls), len(lengths), self._width), dtype=np.int16)
        for responses, out in zip(recalls, valid, strict=True):
            _measures.close_up(responses[kept], lengths, out)
        counts.recalls.append(valid)
        counts.lists.append(lists[kept])

    def means(self, counts: Rows) -> Array:
        return np.array([_mean(values).ravel() for values in self._by_group(counts)])

    def curve(self, data: RecallData) -> Curve:
        rows = self.zeros(1)
        self.add(rows, *as_one_candidate(data), 0, 1)
        values = self._by_group(rows)[0]
        mean = _mean(values)
        sem, n = error_between_subjects(mean, values)
        if self.measure.pooled:
            return Curve(self.measure, mean, sem, n)
        return Curve(self.measure, mean, sem, n, by_subject=values, subjects=self.subjects)

    def _by_group(self, rows: Rows) -> list[Array]:
        """For each candidate, the function's result on each group's rows."""
        lists = np.concatenate(rows.lists)
        members = [np.flatnonzero(self._group[lists] == group) for group in range(self._n_groups)]
        lengths = self._list_length[lists]
        return [
            np.array([self._call(recalls[member], lengths[member]) for member in members])
            for recalls in np.concatenate(rows.recalls, axis=1)
        ]

    def _call(self, recalls: Array, lengths: Array) -> Array:
        # Wide integers, so that the function's own arithmetic does not overflow.
        positions = np.arange(1, self._width + 1)
        result = self._function(
            recalls.astype(np.int64), positions * (positions <= lengths[:, None])
        )
        values = self._as_numbers(result)
        if self.shape is None:
            self.shape = values.shape
        if values.shape != self.shape:
            raise InputError(
                f"{self.measure.name} returned shape {self.shape} and then {values.shape}; make "
                "its shape depend only on the width of its arguments, and pad with NaN"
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
            f"{self.measure.name} returned {result!r:.80}; return a real number or an array of them"
        )


def _mean(by_group: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(by_group, axis=0) / (~np.isnan(by_group)).sum(axis=0))
