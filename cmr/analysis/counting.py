"""Add up simulated responses, a chunk at a time, for one measure or for several at once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cmr import _measures, _threads
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError

_ROWS_PER_THREAD = 2048
_MISSING = {
    "times": "recall times",
    "rejected": "marks of rejected responses, from externalised recall",
}


class Responses(NamedTuple):
    """C-contiguous arrays of (candidates, rows, responses), as `RecallData` has them."""

    recalls: Array
    times: Array | None
    recalled: Array | None = None
    rejected: Array | None = None

    def at(self, key: Any) -> "Responses":
        """Every array, indexed by `key`."""
        return Responses._make(None if each is None else each[key] for each in self)


@dataclass
class Counts:
    """What has been added so far."""

    sums: Array
    """(candidates, size): the hits and chances of every counter."""
    chunks: list[Responses] = field(default_factory=list)
    """The responses themselves, kept only for a user's function."""
    repeats: int = 1


class Counting(ABC):
    """Counts measures of many simulations of the same study lists. Picklable.

    Attributes
    ----------
    counters : dict
        What ``cmr._measures.Counters`` takes, by a name that equal counters share.
    needs : dict
        The arrays of `Responses` that cannot be left out, each with a measure that needs it.
    """

    lists: StudyLists
    counters: dict[str, dict[str, Any]]
    needs: dict[str, str]
    keeps_responses: bool

    @abstractmethod
    def cells(self, counted: dict[str, Array], simulated: list[RecallData]) -> Array:
        """(candidates, cells) from each counter's means, or from each candidate's data."""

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

    def zeros(self, n_candidates: int) -> Counts:
        """Empty counts for so many simulations of the lists."""
        return Counts(np.zeros((n_candidates, self._kernel.size)))

    def add(
        self,
        counts: Counts,
        recalls: Array,
        times: Array | None,
        first_row: int,
        repeats: int,
        recalled: Array | None = None,
        rejected: Array | None = None,
        threads: int = 1,
    ) -> None:
        """Add responses to `counts`, in row order. Neither chunks nor threads change a bit.

        Parameters
        ----------
        counts
            From `zeros`.
        recalls : (candidates, rows, responses) C-contiguous int16
            Row r answers list ``(first_row + r) // repeats``.
        times, recalled, rejected : float64, int32 and bool of the same shape, or None
        first_row, repeats, threads : int
        """
        responses = Responses(recalls, times, recalled, rejected)
        self.check(responses)
        if (
            recalls.ndim != 3
            or counts.sums.shape != (len(recalls), self._kernel.size)
            or any(each is not None and each.shape != recalls.shape for each in responses)
            or repeats < 1
            or not 0 <= first_row <= len(self.lists) * repeats - recalls.shape[1]
        ):
            raise InputError(
                f"responses of shape {recalls.shape} from row {first_row} do not fit these "
                f"counts, of {len(self.lists)} lists and {repeats} repeats"
            )
        if self.keeps_responses:
            counts.chunks.append(Responses._make(a if a is None else a.copy() for a in responses))
            counts.repeats = repeats
        if self.counters:
            count(self._kernel, counts.sums, responses, first_row, repeats, threads)

    def means(self, counts: Counts) -> Array:
        """(candidates, cells), NaN where undefined. Cells are as in ``np.ravel(curve.mean)``."""
        means = np.full((len(counts.sums), self._kernel.n_cells), np.nan)
        self._kernel.means(counts.sums, means)
        simulated = []
        if counts.chunks:
            parts = zip(*counts.chunks, strict=True)
            whole = Responses._make(p[0] if p[0] is None else np.hstack(p) for p in parts)
            for candidate in range(len(means)):
                recalls, times, *others = whole.at(candidate)
                simulated += [
                    RecallData.from_checked(self.lists, recalls, times, counts.repeats, *others)
                ]
        return self.cells({name: means[:, part] for name, part in self._columns}, simulated)

    def check(self, responses: Responses) -> None:
        """Refuse responses that lack an array which a measure needs."""
        for name, label in self.needs.items():
            if name in _MISSING and getattr(responses, name) is None:
                raise InputError(f"the data have no {_MISSING[name]}, which {label} needs")

    @cached_property
    def _kernel(self) -> _measures.Counters:
        return kernel_for(self.lists, list(self.counters.values()))

    @cached_property
    def _columns(self) -> list[tuple[str, slice]]:
        ends = [0]
        for each in self.counters.values():
            ends.append(ends[-1] + each["shape"][1] * each["shape"][2])
        return [(name, slice(*pair)) for name, pair in zip(self.counters, pairwise(ends))]  # noqa: B905


class Joint(Counting):
    """Several measures of the same lists, with their cells end to end."""

    def __init__(self, parts: Sequence[Counting]) -> None:
        self.parts = list(parts)
        self.lists = parts[0].lists
        if any(len(each.lists) != len(self.lists) for each in parts):
            raise InputError("tallies can be joined only if they were made for the same lists")
        self.counters = {name: each for part in parts for name, each in part.counters.items()}
        self.needs = {name: label for part in parts for name, label in part.needs.items()}
        self.keeps_responses = any(part.keeps_responses for part in parts)

    def cells(self, counted: dict[str, Array], simulated: list[RecallData]) -> Array:
        return np.concatenate([part.cells(counted, simulated) for part in self.parts], axis=1)

    def influence(self, data: RecallData, units: Array) -> Array:
        return np.concatenate([part.influence(data, units) for part in self.parts], axis=1)


def join(tallies: Sequence[Counting]) -> Joint:
    """Count several tallies of the same lists in one walk through the responses."""
    return Joint(tallies)


def kernel_for(lists: StudyLists, counters: list[dict[str, Any]]) -> _measures.Counters:
    return _measures.Counters(lists.list_length, twins(lists), counters)


def count(
    kernel: _measures.Counters,
    sums: Array,
    responses: Responses,
    first_row: int,
    repeats: int,
    threads: int,
) -> None:
    """Run the kernel, with a share of the candidates for each thread, or else of the subjects."""
    n_candidates, n_rows = responses.recalls.shape[:2]
    threads = min(threads, n_candidates * n_rows // _ROWS_PER_THREAD)
    if threads <= 1:
        kernel.add(sums, *responses, first_row, repeats)
        return

    def add(some: slice, part: int, n_parts: int, _: object) -> None:
        kernel.add(sums[some], *responses.at(some), first_row, repeats, False, part, n_parts)

    shares = _threads.split(n_candidates, threads)
    n_parts = threads // len(shares)
    tasks = [partial(add, some, part, n_parts) for some in shares for part in range(n_parts)]
    _threads.run(tasks, threads)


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
