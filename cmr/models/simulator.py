"""Hand a model's lists to the kernels, for one set of parameters or many."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cmr import _threads
from cmr._context import PARAMETER_NAMES
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError, whole_number
from cmr.limits import MAX_SIMULATED_ITEMS
from cmr.models.parameters import applies, split_name

if TYPE_CHECKING:
    from cmr.models.model import Model


def seed_key(seed: int) -> int:
    """The 64-bit key from which kernels derive each list's random stream."""
    sequence = np.random.SeedSequence(whole_number("seed", seed, 0))
    return int(sequence.generate_state(1, np.uint64)[0])


def check_size(data: RecallData, repeats: Any) -> int:
    repeats = whole_number("repeats", repeats, 1, MAX_SIMULATED_ITEMS)
    width = data.lists.width
    if len(data) * repeats * width > MAX_SIMULATED_ITEMS:
        raise InputError(
            f"{len(data):,} lists × {repeats:,} repeats × {width} items is past the limit of "
            f"{MAX_SIMULATED_ITEMS:,} simulated items; use fewer repeats, over several seeds"
        )
    return repeats


def kernel_values(model: "Model") -> tuple[list[str], Array]:
    """Names and numbers: the kernels' parameters in their order, then those of conditions."""
    given = model.parameters
    names = [*PARAMETER_NAMES, *(name for name in given if name not in model.declarations)]
    declared = model.declarations
    values = [
        (declared.get(name) or model.declaration(name)).as_number(given[name])
        if name in given
        else 0.0
        for name in names
    ]
    return names, np.array(values)


@dataclass(frozen=True)
class Group:
    """Lists that one kernel call can take: they share a length and their parameters."""

    n_items: int
    members: Array | None
    """(lists,) bool, or None for all of them."""
    columns: Array
    """Where in a candidate's values each of the kernels' parameters lies."""


class Simulator:
    """A model's kernel bound to some lists. A candidate is a variant of the row `values`."""

    def __init__(self, model: "Model", lists: StudyLists) -> None:
        self.model = model
        self.lists = lists
        self.names, self.values = kernel_values(model)
        self.groups = self._group()

    def _group(self) -> list[Group]:
        lengths = self.lists.list_length
        plain = np.arange(len(PARAMETER_NAMES))
        if len(self.names) == len(plain) and (lengths == self.lists.width).all():
            return [Group(self.lists.width, None, plain)]
        traits = [lengths, *(applies(self.lists, name) for name in self.names[len(plain) :])]
        kind = np.zeros(len(lengths), dtype=np.int64)
        for trait in traits:
            kind = np.unique(kind * (self.lists.width + 1) + trait, return_inverse=True)[1]
        groups = []
        for example in np.unique(kind, return_index=True)[1]:
            columns = plain.copy()
            for column, applied in enumerate(traits[1:], start=len(plain)):
                if applied[example]:
                    columns[self.names.index(split_name(self.names[column])[0])] = column
            groups.append(Group(int(lengths[example]), kind == kind[example], columns))
        return groups

    def pieces(
        self, candidates: Array, rows: Array, repeats: int, threads: int
    ) -> Iterator[tuple[Array, StudyLists, int, Array]]:
        """The leading arguments of each kernel call: parameters, lists, their length, and rows."""
        smallest = max(16, self.model.lists_per_task // len(candidates))
        for group in self.groups:
            members = rows if group.members is None else rows[group.members[rows // repeats]]
            parameters = candidates.take(group.columns, axis=1)
            for chunk in _threads.chunks(len(members), threads, smallest):
                yield parameters, self.lists, group.n_items, members[chunk]

    def threads_for(self, n_lists: int, threads: int) -> int:
        return max(1, min(threads, n_lists // self.model.lists_per_task))

    def simulate(
        self, candidates: Array, rows: range, repeats: int, key: int, timed: bool, threads: int
    ) -> tuple[Array, Array | None]:
        """Recalls and times (candidates, rows, items). Row r simulates list r // repeats."""
        shape = (len(candidates), len(rows), self.lists.width)
        recalls = np.zeros(shape, dtype=np.int16)
        times = np.zeros(shape) if timed else None
        threads = self.threads_for(len(candidates) * len(rows), threads)
        kernel = type(self.model).kernel
        shared = (rows.start, repeats, key, recalls, times)
        pieces = self.pieces(candidates, np.arange(rows.start, rows.stop), repeats, threads)
        _threads.run([partial(kernel, *piece, *shared) for piece in pieces], threads)
        return recalls, times
