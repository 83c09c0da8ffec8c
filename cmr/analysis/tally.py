"""A measure made ready for one set of study lists: its values, and their sampling error."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cmr import _threads
from cmr._kernels import _measures
from cmr.analysis.counting import cell_means, count, kernel_for
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.data.responses import Responses
from cmr.errors import InputError

_CELLS_PER_CHUNK = 2**16
_MAX_GROUP_CELLS = 50_000_000
_TABLE_TYPES = {"keys": np.int64, "pairs": np.float64, "weights": np.float64, "edges": np.float64}
_MISSING = {
    "times": "recall times",
    "rejected": "marks of rejected responses, from externalised recall",
}


@dataclass(eq=False, repr=False)
class Tally(ABC):
    """One measure on one set of study lists, from `Measure.prepare`.

    Attributes
    ----------
    lists : StudyLists
    selected : (lists,) bool
        The lists that meet the measure's conditions.
    subjects : array
        The subjects of those lists.
    lacking : str
        Why no list counts, or empty.
    counters : dict
        What ``cmr._kernels._measures.Counters`` takes, by a name that equal counters share.
    informing : list of (lists,) bool
        Sets of lists. A sample needs one list from each set for the curve to be defined.
    needs : set of str
        The arrays of `Responses` that it reads, beside the recalls.
    keeps_responses : bool
        Whether it takes whole simulations, as a user's function does.
    """

    label: str
    lists: StudyLists
    selected: Array
    pooled: bool
    as_curve: Callable[..., Any]
    """Takes the attributes of a `Curve`, from `mean` on, and gives the curve."""

    def __post_init__(self) -> None:
        self.subjects, self._subject = self.lists.subjects
        if not self.selected.all():
            present = np.bincount(self._subject[self.selected], minlength=len(self.subjects)) > 0
            self.subjects = self.subjects[present]
            self._subject = (present.cumsum(dtype=np.int32) - 1)[self._subject]
        self.counters: dict[str, dict[str, Any]] = {}
        self.informing: list[Array] = []
        self.needs: set[str] = set()
        self.keeps_responses = False
        self.lacking = ""
        self.x: Array | None = None
        self.series: tuple[Any, ...] | None = None
        self.levels: tuple[Any, ...] | None = None

    @abstractmethod
    def curve(self, data: RecallData) -> Any:
        """The `Curve` of data on the lists that the tally was prepared for."""

    @abstractmethod
    def cells(self, counted: dict[str, Array], simulated: list[RecallData]) -> Array:
        """The values (candidates, cells), from the counters' means or from simulated data."""

    @abstractmethod
    def influence(self, data: RecallData, units: Array) -> Array:
        """Each unit's contribution to the sampling error of the observed cells.

        Parameters
        ----------
        data : RecallData
            Responses to the lists.
        units : (lists,) int
            A code from 0 for each list. Units are taken as independent. If they split subjects,
            the subjects are taken as fixed.

        Returns
        -------
        (units.max() + 1, cells)
            A matrix E such that EᵀE estimates the cells' covariance. 0 for an undefined cell.
        """

    def _as_curve(self, mean: Array, sem: Array, n: Array, by_subject: Array | None = None) -> Any:
        subjects = None if by_subject is None else self.subjects
        return self.as_curve(mean, sem, n, self.x, self.series, by_subject, subjects, self.levels)

    def check(self, responses: Responses) -> None:
        """Refuse responses that lack an array which the measure needs."""
        for name, meaning in _MISSING.items():
            if name in self.needs and getattr(responses, name) is None:
                raise InputError(f"the data have no {meaning}, which {self.label} needs")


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
        needs: tuple[str, ...] = (),
        **settings: Any,
    ) -> None:
        """Choose what to count.

        Parameters
        ----------
        counter : str
            A function in ``cmr/_kernels/_counters.pxi``.
        x, series : optional
            The points of the curve, and the names of its rows if it has several.
        only : (lists,) bool, optional
            The lists that can inform the measure.
        lacking : str
            What to tell the user if none of those is selected.
        needs : tuple of str
            Which of `times`, `recalled` and `rejected` the counter reads.
        **settings
            The arrays and numbers that it reads: fields of the struct `Counter`.
        """
        counted = self.selected if only is None else self.selected & only
        self.x, self.series, self.lacking = x, series, "" if counted.any() else lacking
        self.shape = tuple(len(axis) for axis in (series, x) if axis is not None)
        self.n_cells = math.prod(self.shape)
        self.informing, self.needs = [counted], set(needs)
        self._subject = np.where(counted, self._subject, np.int32(-1))
        self._name = f"{self.label}:{counter}"
        self._settings: dict[str, Any] = {"count": counter}
        for name, value in settings.items():
            if isinstance(value, np.ndarray):
                value = np.ascontiguousarray(value, _TABLE_TYPES.get(name, np.int32))
            if value is not None:
                self._settings[name] = value
        self._by_subject = self._grouped(self._subject, len(self.subjects))
        own = self._grouped(np.minimum(self._subject, 0), 1) if self.pooled else self._by_subject
        self.counters = {self._name: own}

    def cells(self, counted: dict[str, Array], simulated: list[RecallData]) -> Array:
        return counted[self._name]

    def curve(self, data: RecallData) -> Any:
        responses = self._responses(data)
        kernel, sums = self._count(self.counters[self._name], responses)
        mean = cell_means(kernel, sums).reshape(self.shape)
        if self.pooled:
            _, sums = self._count(self._by_subject, responses)
        hits, chances = self._hits_and_chances(sums)
        by_subject = ratio(hits, chances).reshape(-1, *self.shape)
        n_informed = np.count_nonzero(chances.any(axis=1))
        if n_informed == 1 or (self.pooled and n_informed):
            sem, n = self._error_between_lists(kernel, mean, responses)
        else:
            sem, n = error_between_subjects(mean, by_subject)
        return self._as_curve(mean, sem, n, by_subject)

    def influence(self, data: RecallData, units: Array) -> Array:
        # A *piece* is the lists that one unit has in one group: a subject, or all lists if pooled.
        units, group = units.astype(np.int64), self.counters[self._name]["group"]
        counted, n_groups = group >= 0, len(self.subjects)
        piece = np.full(len(units), -1, dtype=np.int32)
        pieces, piece[counted] = np.unique(
            units[counted] * n_groups + group[counted], return_inverse=True
        )
        unit_of, group_of = np.divmod(pieces, n_groups)
        _, sums = self._count(self._grouped(piece, len(pieces)), self._responses(data))
        hits, chances = self._hits_and_chances(sums)
        group_chances = sum_by(group_of, chances, n_groups)
        by_group = ratio(sum_by(group_of, hits, n_groups), group_chances)
        if len(np.unique(group_of)) == len(pieces):
            return between_groups(by_group[group_of], unit_of, units.max() + 1)
        # The error of a ratio of sums, to first order, in a mean over the groups.
        n_pieces = sum_by(group_of, chances > 0, n_groups)
        n_defined = (group_chances > 0).sum(axis=0)
        scale = ratio(np.sqrt(ratio(n_pieces, n_pieces - 1)), group_chances * n_defined)
        errors = (hits - by_group[group_of] * chances) * scale[group_of]
        return sum_by(unit_of, np.nan_to_num(errors), units.max() + 1)

    def _grouped(self, group: Array, n_groups: int) -> dict[str, Any]:
        if self.n_cells * n_groups > _MAX_GROUP_CELLS:
            raise InputError(
                f"{self.label} has {self.n_cells:,} cells for each of {n_groups:,} subjects or "
                f"lists, past the limit of {_MAX_GROUP_CELLS:,} in all; ask for fewer"
            )
        return self._settings | {"group": group, "shape": (n_groups, *(1, 1, *self.shape)[-2:])}

    def _responses(self, data: RecallData) -> Responses:
        """The data's responses, shaped as a batch with one candidate."""
        if len(data) != len(self.lists):
            raise InputError(f"{self.label} was prepared for other lists than these data have")
        named = "recalled" in self.needs
        if named and not data.names_intrusions and (data.recalls < 0).any():
            raise InputError(f"the data do not say which words intruded, which {self.label} needs")
        arrays = (data.recalls, data.times, data.recalled if named else None, data.rejected)
        contiguous = [a if a is None else np.ascontiguousarray(a)[None] for a in arrays]
        responses = Responses._make(contiguous)
        self.check(responses)
        return responses

    def _count(
        self, counter: dict[str, Any], responses: Responses
    ) -> tuple[_measures.Counters, Array]:
        """Run this tally's counter on the responses, and return the kernel and its sums."""
        kernel = kernel_for(self.lists, [counter])
        sums = np.zeros((1, kernel.size))
        # Below this a measure takes less time than starting a thread.
        threads = _threads.thread_count(None) if len(self.lists) >= 20_000 else 1
        count(kernel, sums, responses, 0, 1, threads)
        return kernel, sums

    def _hits_and_chances(self, sums: Array) -> tuple[Array, Array]:
        """The counts of hits and of chances, each shaped (groups, cells)."""
        by_group = sums.reshape(-1, 2, self.n_cells)
        return by_group[:, 0], by_group[:, 1]

    def _error_between_lists(
        self, kernel: _measures.Counters, mean: Array, responses: Responses
    ) -> tuple[Array, Array]:
        """The standard error of a ratio of sums over lists, and how many lists had a chance."""
        squares, chances, n = np.zeros((3, self.n_cells))
        step = max(1, _CELLS_PER_CHUNK // self.n_cells)
        for first in range(0, len(self.lists), step):
            chunk = responses.at(np.s_[:, first : first + step])
            sums = np.zeros((1, chunk.recalls.shape[1] * 2 * self.n_cells))
            kernel.add(sums, *chunk, first, 1, by_row=True)
            row_hits, row_chances = self._hits_and_chances(sums)
            residuals = row_hits - mean.ravel() * row_chances
            squares += np.einsum("ij,ij->j", residuals, residuals)
            chances += np.einsum("ij->j", row_chances)
            n += np.count_nonzero(row_chances, axis=0)
        sem = ratio(np.sqrt(ratio(squares * n, n - 1)), chances)
        return sem.reshape(self.shape), n.reshape(self.shape)


class DifferenceTally(Tally):
    """One tally's means minus another's."""

    def __init__(
        self, label: str, as_curve: Callable[..., Any], first: Tally, second: Tally
    ) -> None:
        selected, pooled = first.selected | second.selected, first.pooled or second.pooled
        super().__init__(label, first.lists, selected, pooled, as_curve)
        self.terms = first, second
        self.counters, self.needs = first.counters | second.counters, first.needs | second.needs
        self.informing = first.informing + second.informing
        self.keeps_responses = first.keeps_responses or second.keeps_responses
        self.lacking = first.lacking or second.lacking
        self.x, self.series = first.x, first.series
        self.levels = first.levels if first.levels == second.levels else None
        if not self.keeps_responses:
            same_x = np.array_equal(np.asarray(first.x), np.asarray(second.x))
            self._require(same_x and len(first.series or ()) == len(second.series or ()))

    def cells(self, counted: dict[str, Array], simulated: list[RecallData]) -> Array:
        return self.terms[0].cells(counted, simulated) - self.terms[1].cells(counted, simulated)

    def influence(self, data: RecallData, units: Array) -> Array:
        first, second = (each.influence(data, units) for each in self.terms)
        defined = ~np.isnan(self.terms[0].curve(data).mean - self.terms[1].curve(data).mean)
        return (first - second) * np.ravel(defined)

    def curve(self, data: RecallData) -> Any:
        first, second = curves = [each.curve(data) for each in self.terms]
        self._require(np.shape(first.mean) == np.shape(second.mean))
        mean, n = first.mean - second.mean, np.minimum(first.n, second.n)
        if first.by_subject is None or second.by_subject is None:
            return self._as_curve(mean, np.full(np.shape(mean), np.nan), n)
        own = np.full((2, len(self.subjects), *np.shape(mean)), np.nan)
        for values, tally, curve in zip(own, self.terms, curves, strict=True):
            values[np.unique(self._subject[tally.selected])] = curve.by_subject
        n_informed = (~np.isnan(own.reshape(2, len(self.subjects), -1))).any(axis=2).sum(axis=1)
        by_list = self.pooled or n_informed.min() == 1
        units = np.arange(len(data)) if by_list else self.lists.subjects[1]
        errors = self.terms[0].influence(data, units) - self.terms[1].influence(data, units)
        sem = np.sqrt(np.square(errors).sum(axis=0)).reshape(np.shape(mean))
        sem = np.where(np.isnan(first.sem + second.sem), np.nan, sem)
        return self._as_curve(mean, sem, n, own[0] - own[1])

    def _require(self, alike: bool) -> None:
        if not alike:
            raise InputError(f"the two measures of {self.label} must have the same points")


def between_groups(by_group: Array, unit_of: Array, n_units: int) -> Array:
    """Each unit's contribution to the sampling error of the mean over groups.

    `by_group` is (groups, cells), and `unit_of` gives each group's unit.
    """
    defined = ~np.isnan(by_group)
    n_groups, n = defined.sum(axis=0), (sum_by(unit_of, defined, n_units) > 0).sum(axis=0)
    deviations = by_group - ratio(np.nansum(by_group, axis=0), n_groups)
    errors = deviations * ratio(np.sqrt(ratio(n, n - 1)), n_groups)
    return sum_by(unit_of, np.nan_to_num(errors), n_units)


def error_between_subjects(mean: Array, by_subject: Array) -> tuple[Array, Array]:
    """The standard error of `mean`, and the number of subjects for whom each cell is defined."""
    defined = ~np.isnan(by_subject)
    n = defined.sum(axis=0)
    squares = np.square(by_subject - mean).sum(axis=0, where=defined)
    return np.sqrt(ratio(squares, n * (n - 1))), n


def sum_by(codes: Array, rows: Array, size: int) -> Array:
    sums = np.zeros((size, rows.shape[1]))
    np.add.at(sums, codes, rows.astype(np.float64, copy=False))
    return sums


def ratio(top: Array, bottom: Array) -> Array:
    """Divide hits by chances, with NaN where there were no chances."""
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)
