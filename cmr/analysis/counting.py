"""Call the compiled counters of ``cmr._kernels._measures``."""

from functools import partial
from typing import Any

import numpy as np

from cmr import _threads
from cmr._kernels import _measures
from cmr.data import StudyLists
from cmr.data.arrays import Array
from cmr.data.responses import Responses

_ROWS_PER_THREAD = 512


def kernel_for(lists: StudyLists, counters: list[dict[str, Any]]) -> _measures.Counters:
    return _measures.Counters(lists.list_length, next_presentations(lists), counters)


def count(
    kernel: _measures.Counters,
    sums: Array,
    responses: Responses,
    first_row: int,
    repeats: int,
    threads: int,
) -> None:
    """Run the kernel on threads, splitting the work by candidate and, if needed, by subject."""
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


def cell_means(kernel: _measures.Counters, sums: Array) -> Array:
    """(candidates, cells): hits / chances, averaged over groups. NaN if chances is 0."""
    means = np.full((len(sums), kernel.n_cells), np.nan)
    kernel.means(sums, means)
    return means


def next_presentations(lists: StudyLists) -> Array | None:
    """For each item, the next position (from 0) of the same word, or None if no word repeats.

    A word's last position points back to its first.
    """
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
