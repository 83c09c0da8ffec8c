"""Count a measure over rows of responses, observed or simulated, a chunk at a time."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from cmr import _measures
from cmr.analysis.curve import Curve
from cmr.analysis.plans import Plan
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError

if TYPE_CHECKING:
    from cmr.analysis.description import Measure

_CELLS_PER_CHUNK = 2**16
_MAX_SUBJECT_CELLS = 50_000_000


class Tally(ABC):
    """A measure made ready for one set of study lists, by `Measure.prepare`. Picklable.

    Attributes
    ----------
    subjects : array
        The subjects of the selected lists.
    lacking : str
        Why no list counts, or empty.
    """

    lacking = ""

    def __init__(
        self, measure: "Measure", lists: StudyLists, selected: Array, counted: Array
    ) -> None:
        self.measure = measure
        self._list_length = lists.list_length
        labels, codes = lists.subjects
        present = np.bincount(codes[selected], minlength=len(labels)) > 0
        self.subjects = labels[present]
        self._subject = np.where(counted, present.cumsum()[codes] - 1, -1).astype(np.int32)
        self._group = np.minimum(self._subject, 0) if measure.pooled else self._subject
        self._n_groups = 1 if measure.pooled else len(self.subjects)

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
        recalls : (candidates, rows, width) C-contiguous int16
            Row r answers list ``(first_row + r) // repeats``.
        times : float64 of the same shape, or None
        """

    @abstractmethod
    def means(self, counts: Any) -> Array:
        """(candidates, cells), NaN where undefined. Cells are as in ``np.ravel(curve.mean)``."""

    @abstractmethod
    def curve(self, data: RecallData) -> Curve:
        """The measure of data whose lists are those it was prepared for."""

    def _check_rows(
        self, n_candidates: int, recalls: Array, times: Array | None, first_row: int, repeats: int
    ) -> None:
        if times is None and self.measure.needs_times:
            raise InputError(f"the data have no recall times, which {self.measure.name} needs")
        if (
            recalls.ndim != 3
            or len(recalls) != n_candidates
            or (times is not None and times.shape != recalls.shape)
            or repeats < 1
            or not 0 <= first_row <= len(self._list_length) * repeats - recalls.shape[1]
        ):
            raise InputError(
                f"responses of shape {recalls.shape} from row {first_row} do not fit "
                f"{n_candidates} candidates, {len(self._list_length)} lists and {repeats} repeats"
            )


class CountTally(Tally):
    """A built-in measure. Its counts are (candidates, groups, 2, series, points)."""

    def __init__(self, measure: "Measure", lists: StudyLists, selected: Array, plan: Plan) -> None:
        super().__init__(measure, lists, selected, plan.keep)
        self.x, self.series = plan.x, plan.series
        self.lacking = "" if plan.keep.any() else plan.lacking
        self._counter = plan.counter
        self._tables = (plan.labels, plan.labelings, plan.pairs, plan.edges)
        self.shape = tuple(len(axis) for axis in (plan.series, plan.x) if axis is not None)
        self.n_cells = math.prod(self.shape)
        if self.n_cells * len(self.subjects) > _MAX_SUBJECT_CELLS:
            raise InputError(
                f"{measure.label} has {self.n_cells:,} cells for each of {len(self.subjects):,} "
                f"subjects, past the limit of {_MAX_SUBJECT_CELLS:,} in all; ask for fewer"
            )
        self._block = (2, *(1, 1, *self.shape)[-2:])

    def zeros(self, n_candidates: int) -> Array:
        return np.zeros((n_candidates, self._n_groups, *self._block))

    def add(
        self, counts: Array, recalls: Array, times: Array | None, first_row: int, repeats: int
    ) -> None:
        if counts.shape[1:] != (self._n_groups, *self._block):
            raise InputError("these counts belong to another tally; make them with its zeros()")
        self._count(counts, recalls, times, first_row, repeats, self._group)

    def means(self, counts: Array) -> Array:
        means = np.full((len(counts), self.n_cells), np.nan)
        _measures.mean_ratios(counts.reshape(*counts.shape[:2], 2, self.n_cells), means)
        return means

    def curve(self, data: RecallData) -> Curve:
        responses = as_one_candidate(data)
        repeats = 1
        counts = np.zeros((1, len(self.subjects), *self._block))
        self._count(counts, *responses, 0, repeats, self._subject)
        by_subject = _ratio(counts[0, :, 0], counts[0, :, 1])
        by_subject = by_subject.reshape(len(self.subjects), *self.shape)
        if self.measure.pooled:
            counts = self.zeros(1)
            self.add(counts, *responses, 0, repeats)
        mean = self.means(counts).reshape(self.shape)
        if np.count_nonzero(counts[0, :, 1].any(axis=(1, 2))) == 1:
            sem, n = self._error_between_lists(mean, *responses, repeats)
        else:
            sem, n = error_between_subjects(mean, by_subject)
        return Curve(self.measure, mean, sem, n, self.x, self.series, by_subject, self.subjects)

    def _count(
        self,
        counts: Array,
        recalls: Array,
        times: Array | None,
        first_row: int,
        repeats: int,
        group: Array,
        by_row: bool = False,
    ) -> None:
        self._check_rows(len(counts), recalls, times, first_row, repeats)
        _measures.add(
            self._counter,
            counts,
            recalls,
            times,
            first_row,
            repeats,
            self._list_length,
            group,
            by_row,
            *self._tables,
        )

    def _error_between_lists(
        self, mean: Array, recalls: Array, times: Array | None, repeats: int
    ) -> tuple[Array, Array]:
        """The standard error of a ratio of sums over lists, and how many lists had a chance."""
        squares, chances, n = np.zeros((3, self.n_cells))
        step = max(1, _CELLS_PER_CHUNK // self.n_cells)
        for first in range(0, recalls.shape[1], step):
            chunk = recalls[:, first : first + step]
            chunk_times = None if times is None else times[:, first : first + step]
            counts = np.zeros((1, chunk.shape[1], *self._block))
            self._count(counts, chunk, chunk_times, first, repeats, self._group, by_row=True)
            row_hits, row_chances = counts.reshape(-1, 2, self.n_cells).swapaxes(0, 1)
            residuals = row_hits - mean.ravel() * row_chances
            squares += np.einsum("ij,ij->j", residuals, residuals)
            chances += np.einsum("ij->j", row_chances)
            n += np.count_nonzero(row_chances, axis=0)
        sem = _ratio(np.sqrt(_ratio(squares * n, n - 1)), chances)
        return sem.reshape(self.shape), n.reshape(self.shape)


def as_one_candidate(data: RecallData) -> tuple[Array, Array | None]:
    """The recalls and times as `Tally.add` takes them."""
    times = None if data.times is None else np.ascontiguousarray(data.times)[None]
    return np.ascontiguousarray(data.recalls)[None], times


def error_between_subjects(mean: Array, by_subject: Array) -> tuple[Array, Array]:
    """The standard error of `mean`, and the number of subjects for whom each cell is defined."""
    defined = ~np.isnan(by_subject)
    n = defined.sum(axis=0)
    squares = np.square(by_subject - mean).sum(axis=0, where=defined)
    return np.sqrt(_ratio(squares, n * (n - 1))), n


def _ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)
