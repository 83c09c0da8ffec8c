"""Count a measure over rows of responses, observed or simulated, a chunk at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cmr import _measures
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError

_CELLS_PER_CHUNK = 2**16
_MAX_SUBJECT_CELLS = 50_000_000


@dataclass(eq=False, repr=False)
class Tally(ABC):
    """A measure made ready for one set of study lists, by `Measure.prepare`. Picklable.

    Attributes
    ----------
    lists : StudyLists
    selected : (lists,) bool
        The lists that meet the measure's conditions.
    subjects : array
        The subjects of those lists.
    lacking : str
        Why no list counts, or empty.
    """

    label: str
    lists: StudyLists
    selected: Array
    pooled: bool
    needs_times: bool
    as_curve: Callable[..., Any]
    """Takes the attributes of a `Curve`, from `mean` on, and gives the curve."""

    def __post_init__(self) -> None:
        labels, codes = self.lists.subjects
        present = np.bincount(codes[self.selected], minlength=len(labels)) > 0
        self.subjects = labels[present]
        self._subject = codes if present.all() else (present.cumsum(dtype=np.int32) - 1)[codes]
        self.lacking = ""
        self.x: Array | None = None
        self.series: tuple[Any, ...] | None = None

    @abstractmethod
    def zeros(self, n_candidates: int) -> Any:
        """Empty counts for so many simulations of the lists."""

    @abstractmethod
    def add(
        self, counts: Any, recalls: Array, times: Array | None, first_row: int, repeats: int
    ) -> None:
        """Add responses to `counts` in place and in row order, so chunking changes no bit.

        Parameters
        ----------
        counts
            From `zeros`.
        recalls : (candidates, rows, responses) C-contiguous int16
            Row r answers list ``(first_row + r) // repeats``.
        times : float64 of the same shape, or None
        first_row, repeats : int
        """

    @abstractmethod
    def means(self, counts: Any) -> Array:
        """(candidates, cells), NaN where undefined. Cells are as in ``np.ravel(curve.mean)``."""

    @abstractmethod
    def curve(self, data: RecallData) -> Any:
        """The `Curve` of data on the lists that the tally was prepared for."""

    def _check_rows(
        self, n_candidates: int, recalls: Array, times: Array | None, first_row: int, repeats: int
    ) -> None:
        if times is None and self.needs_times:
            raise InputError(f"the data have no recall times, which {self.label} needs")
        if (
            recalls.ndim != 3
            or len(recalls) != n_candidates
            or (times is not None and times.shape != recalls.shape)
            or repeats < 1
            or not 0 <= first_row <= len(self.lists) * repeats - recalls.shape[1]
        ):
            raise InputError(
                f"responses of shape {recalls.shape} from row {first_row} do not fit "
                f"{n_candidates} candidates, {len(self.lists)} lists and {repeats} repeats"
            )


class CountTally(Tally):
    """The tally of a built-in measure, whose declaration completes it by calling `count`."""

    @property
    def positions(self) -> Array:
        """The serial positions, from 1, of the longest selected list."""
        return np.arange(1, self.lists.list_length[self.selected].max() + 1)

    def count(
        self,
        counter: str,
        x: Array | None = None,
        series: tuple[Any, ...] | None = None,
        *,
        only: Array | None = None,
        lacking: str = "",
        **tables: Array | None,
    ) -> None:
        """Choose what to count.

        Parameters
        ----------
        counter : str
            A function in ``cmr/_measures.pyx``.
        x, series : optional
            The points of the curve, and the names of its rows if it has several.
        only : (lists,) bool, optional
            The lists that can inform the measure.
        lacking : str
            What to tell the user if none of those is selected.
        **tables
            The arrays that the counter reads: `labels`, `labelings`, `pairs` and `edges`.
        """
        counted = self.selected if only is None else self.selected & only
        self.x, self.series, self.lacking = x, series, "" if counted.any() else lacking
        self.shape = tuple(len(axis) for axis in (series, x) if axis is not None)
        self.n_cells = math.prod(self.shape)
        if self.n_cells * len(self.subjects) > _MAX_SUBJECT_CELLS:
            raise InputError(
                f"{self.label} has {self.n_cells:,} cells for each of {len(self.subjects):,} "
                f"subjects, past the limit of {_MAX_SUBJECT_CELLS:,} in all; ask for fewer"
            )
        self._subject = np.where(counted, self._subject, np.int32(-1))
        self._counter = {"count": counter} | {
            name: np.ascontiguousarray(table, np.int32 if name.startswith("label") else np.float64)
            for name, table in tables.items()
            if table is not None
        }

    def zeros(self, n_candidates: int) -> Array:
        return np.zeros((n_candidates, self._kernel.size))

    def add(
        self, counts: Array, recalls: Array, times: Array | None, first_row: int, repeats: int
    ) -> None:
        self._check_rows(len(counts), recalls, times, first_row, repeats)
        if counts.shape[1:] != (self._kernel.size,):
            raise InputError("these counts belong to another tally; make them with its zeros()")
        self._kernel.add(counts, recalls, times, first_row, repeats)

    def means(self, counts: Array) -> Array:
        means = np.full((len(counts), self.n_cells), np.nan)
        self._kernel.means(counts, means)
        return means

    def curve(self, data: RecallData) -> Any:
        responses = as_one_candidate(data)
        counts = self.zeros(1)
        self.add(counts, *responses, 0, 1)
        mean = self.means(counts).reshape(self.shape)
        if self.pooled:
            counts = np.zeros((1, len(self.subjects) * 2 * self.n_cells))
            self._grouped(self._subject, len(self.subjects)).add(counts, *responses, 0, 1)
        hits, chances = counts.reshape(-1, 2, self.n_cells).swapaxes(0, 1)
        by_subject = ratio(hits, chances).reshape(-1, *self.shape)
        n_informed = np.count_nonzero(chances.any(axis=1))
        if n_informed == 1 or (self.pooled and n_informed):
            sem, n = self._error_between_lists(mean, *responses)
        else:
            sem, n = error_between_subjects(mean, by_subject)
        return self.as_curve(mean, sem, n, self.x, self.series, by_subject, self.subjects)

    @cached_property
    def _kernel(self) -> _measures.Counters:
        if self.pooled:
            return self._grouped(np.minimum(self._subject, 0), 1)
        return self._grouped(self._subject, len(self.subjects))

    def _grouped(self, group: Array, n_groups: int) -> _measures.Counters:
        counter = self._counter | {"group": group, "shape": (n_groups, *(1, 1, *self.shape)[-2:])}
        return _measures.Counters(self.lists.list_length, twins(self.lists), [counter])

    def _error_between_lists(
        self, mean: Array, recalls: Array, times: Array | None
    ) -> tuple[Array, Array]:
        """The standard error of a ratio of sums over lists, and how many lists had a chance."""
        squares, chances, n = np.zeros((3, self.n_cells))
        step = max(1, _CELLS_PER_CHUNK // self.n_cells)
        for first in range(0, recalls.shape[1], step):
            chunk = recalls[:, first : first + step]
            chunk_times = None if times is None else times[:, first : first + step]
            counts = np.zeros((1, chunk.shape[1] * 2 * self.n_cells))
            self._kernel.add(counts, chunk, chunk_times, first, 1, by_row=True)
            row_hits, row_chances = counts.reshape(-1, 2, self.n_cells).swapaxes(0, 1)
            residuals = row_hits - mean.ravel() * row_chances
            squares += np.einsum("ij,ij->j", residuals, residuals)
            chances += np.einsum("ij->j", row_chances)
            n += np.count_nonzero(row_chances, axis=0)
        sem = ratio(np.sqrt(ratio(squares * n, n - 1)), chances)
        return sem.reshape(self.shape), n.reshape(self.shape)


def twins(lists: StudyLists) -> Array | None:
    """For each item, the next position of its word, from 0 and in a cycle. None without repeats."""
    if not lists.has_repeated_words.any():
        return None
    following = np.tile(np.arange(lists.width, dtype=np.int16), (len(lists), 1))
    rows, first = np.arange(len(lists)), lists.first_positions - 1
    # From the end, put each later position into the cycle just after its word's first.
    for item in range(lists.width - 1, 0, -1):
        again = rows[(first[:, item] >= 0) & (first[:, item] != item)]
        following[again, item] = following[again, first[again, item]]
        following[again, first[again, item]] = item
    return following


def as_one_candidate(data: RecallData) -> tuple[Array, Array | None]:
    """The recalls and times as `Tally.add` takes them."""
    times = None if data.times is None else np.ascontiguousarray(data.times)[None]
    return np.ascontiguousarray(data.recalls)[None], times


def error_between_subjects(mean: Array, by_subject: Array) -> tuple[Array, Array]:
    """The standard error of `mean`, and the number of subjects for whom each cell is defined."""
    defined = ~np.isnan(by_subject)
    n = defined.sum(axis=0)
    squares = np.square(by_subject - mean).sum(axis=0, where=defined)
    return np.sqrt(ratio(squares, n * (n - 1))), n


def ratio(top: Array, bottom: Array) -> Array:
    """NaN where there was no chance."""
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)
