"""Hand lists and candidates to the kernels, a group of alike lists at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cmr import _threads
from cmr._context import PARAMETER_NAMES
from cmr.data import StudyLists
from cmr.data.arrays import Array
from cmr.models.conditions import applies, parse


@dataclass(frozen=True)
class Group:
    """Lists that one kernel call can take: they share a length and their parameters."""

    n_items: int
    members: Array | None
    """(lists,) bool, or None for all of them."""
    columns: Array
    """Where in a candidate each of the kernels' parameters lies."""


def kernel_columns(names: Sequence[str]) -> Array:
    """Where in `names` each of the kernels' parameters lies. The other rule's are never read."""
    column = {name: index for index, name in enumerate(names)}
    return np.array([column.get(name, 0) for name in PARAMETER_NAMES])


class ListGroups:
    """Lists sorted into groups, for candidates whose columns are `names`."""

    def __init__(self, names: Sequence[str], lists: StudyLists, lists_per_task: int = 1) -> None:
        self.lists = lists
        self.lists_per_task = lists_per_task
        """The fewest lists that are worth starting a thread for."""
        lengths, plain = lists.list_length, kernel_columns(names)
        own = {i: applies(lists, name) for i, name in enumerate(names) if parse(name).field}
        if not own and (lengths == lists.width).all():
            self.groups = [Group(lists.width, None, plain)]
            return
        kind = np.zeros(len(lengths), dtype=np.int64)
        for trait in (lengths, *own.values()):
            kind = np.unique(kind * (lists.width + 1) + trait, return_inverse=True)[1]
        self.groups = []
        for example in np.unique(kind, return_index=True)[1]:
            columns = plain.copy()
            for column in (column for column in own if own[column][example]):
                columns[PARAMETER_NAMES.index(parse(names[column]).base)] = column
            self.groups.append(Group(int(lengths[example]), kind == kind[example], columns))

    @staticmethod
    def parameters(candidates: Array, group: Group) -> Array:
        return candidates.take(group.columns, axis=1)

    def run(
        self,
        kernel: Callable[..., None],
        candidates: Array,
        rows: Array,
        repeats: int,
        threads: int,
        *shared: object,
    ) -> None:
        """Call ``kernel(parameters, lists, n_items, rows, *shared)`` on chunks of the rows."""
        threads = max(1, min(threads, len(candidates) * len(rows) // self.lists_per_task))
        pieces = self._pieces(candidates, rows, repeats, threads)
        _threads.run([partial(kernel, *piece, *shared) for piece in pieces], threads)

    def _pieces(
        self, candidates: Array, rows: Array, repeats: int, threads: int
    ) -> Iterator[tuple[Array, StudyLists, int, Array]]:
        smallest = max(16, self.lists_per_task // len(candidates))
        for group in self.groups:
            members = rows if group.members is None else rows[group.members[rows // repeats]]
            parameters = self.parameters(candidates, group)
            for chunk in _threads.chunks(len(members), threads, smallest):
                yield parameters, self.lists, group.n_items, members[chunk]


@dataclass(frozen=True)
class KernelSimulator:
    """A retrieval rule's kernel bound to some lists. See `Simulator`."""

    kernel: Callable[..., None]
    groups: ListGroups
    candidates_per_call: int

    def simulate(
        self, candidates: Array, rows: range, repeats: int, key: int, timed: bool, threads: int
    ) -> tuple[Array, Array | None]:
        shape = (len(candidates), len(rows), self.groups.lists.width)
        recalls = np.zeros(shape, dtype=np.int16)
        times = np.zeros(shape) if timed else None
        shared = (rows.start, repeats, key, recalls, times)
        indices = np.arange(rows.start, rows.stop)
        self.groups.run(self.kernel, candidates, indices, repeats, threads, *shared)
        return recalls, times
