"""Relate word-pool numbers, words and serial positions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cmr.data import INTRUSION, RecallData
from cmr.data.arrays import Array
from cmr.io.checks import check_expansion, check_widths
from cmr.io.names import bare


def positions_of(recalled: Array, responded: Array, presented: Array) -> Array:
    """First serial positions of recalled pool rows: -1 off the list, and 0 if not `responded`."""
    check_widths(presented, recalled)
    positions = np.full(recalled.shape, INTRUSION, dtype=np.int16)
    for column in reversed(range(presented.shape[1])):
        np.copyto(positions, column + 1, where=recalled == presented[:, column, None])
    positions[recalled < 0] = INTRUSION
    return positions * responded


def from_numbers(presented: Array, recalled: Array, responded: Array, **parts: Any) -> RecallData:
    """Data from pool rows, which count from 0. A negative response is an unknown word."""
    recalls = positions_of(recalled, responded, presented)
    recalled = np.where(responded, np.maximum(recalled, -1), -1)
    if parts.get("words") is not None:
        parts["words"], recalled = moved_past(parts["words"], recalled, len(parts["words"]))
    return RecallData(recalls, presented=presented, recalled=recalled, **parts)


def word_pool(numbers: Array, words: Array) -> tuple[Array, Array]:
    """The pool that puts each word at its number, and a mask of the words that disagree with it.

    Numbers that are never used get an empty word.
    """
    size = int(numbers.max(initial=-1)) + 1
    check_words(size, max(map(len, set(words.tolist())), default=1), len(words))
    pool = np.full(size, "", dtype=object)
    pool[numbers[::-1]] = words[::-1]
    return pool, pool[numbers] != words


def check_words(count: int, longest: int, events: int) -> None:
    """Refuse a pool that one huge number or one huge word would blow up."""
    what = f"a pool of {count:,} words of up to {longest:,} letters"
    check_expansion(what, 4 * count * max(longest, 2), 8 * events, 100)


def moved_past(
    words: Sequence[str], recalled: Array, first: int, names: Array | None = None
) -> tuple[list[str], Array]:
    """A longer pool and new `recalled`, with the rows from `first` on moved to its end."""
    recalled, moved = recalled.copy(), recalled >= first
    rows, index = np.unique(recalled[moved], return_inverse=True)
    recalled[moved] = len(words) + index
    return [*words, *([""] * len(rows) if names is None else names[rows].tolist())], recalled


def name_intrusions(words: Sequence[str], said: Sequence[str]) -> tuple[list[str], Array]:
    """The pool followed by the new words among those `said`, and each one's row; -1 if blank."""
    pool = list(words)
    exact = {word: row for row, word in enumerate(pool)} | {"": -1}
    loose = {bare(word): row for word, row in exact.items()}
    for word in sorted({*said} - exact.keys()):
        exact[word] = loose.setdefault(bare(word), len(pool))
        if exact[word] == len(pool):
            pool.append(word)
    check_words(len(pool), max(map(len, pool)), 10 * len(pool))
    return pool, np.array([exact[word] for word in said], dtype=np.int32)
