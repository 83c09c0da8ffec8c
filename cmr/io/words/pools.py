"""Relate word-pool numbers, words and serial positions."""

from collections.abc import Sequence

import numpy as np

from cmr.data import INTRUSION
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io.checks import check_expansion
from cmr.io.names import bare
from cmr.limits import MAX_LIST_LENGTH


def positions_of(recalled: Array, responded: Array, presented: Array) -> Array:
    """Convert recalled pool rows to first serial positions: -1 if off the list, 0 for padding."""
    if len(presented) != len(recalled) or presented.shape[1] > MAX_LIST_LENGTH:
        raise InputError(
            f"there are {len(presented):,} rows of studied items and {len(recalled):,} of recalls; "
            f"each list needs a row in both, and at most {MAX_LIST_LENGTH} items"
        )
    positions = np.full(recalled.shape, INTRUSION, dtype=np.int16)
    for column in reversed(range(presented.shape[1])):
        np.copyto(positions, column + 1, where=recalled == presented[:, column, None])
    positions[recalled < 0] = INTRUSION
    return positions * responded


def word_pool(numbers: Array, words: Array) -> tuple[Array, Array]:
    """Build a pool with each word at its number, and mark words that clash with an earlier one.

    Numbers that are never used get an empty word.
    """
    size = int(numbers.max(initial=-1)) + 1
    check_words(size, max(map(len, set(words.tolist())), default=1), len(words))
    pool = np.full(size, "", dtype=object)
    pool[numbers[::-1]] = words[::-1]
    differs = pool[numbers] != words
    pairs = zip(pool[numbers[differs]], words[differs], strict=True)
    differs[differs.copy()] = [bare(first) != bare(word) for first, word in pairs]
    return pool, differs


def check_words(count: int, longest: int, events: int) -> None:
    """Refuse a pool that one huge number or one huge word would make too large."""
    what = f"a pool of {count:,} words of up to {longest:,} letters"
    check_expansion(what, 4 * count * max(longest, 2), 8 * events, 100)


def moved_past(
    words: Sequence[str], recalled: Array, first: int, names: Array | None = None
) -> tuple[list[str], Array]:
    """Renumber the recalled words whose row is `first` or more, and append them to the pool."""
    recalled, moved = recalled.copy(), recalled >= first
    rows, index = np.unique(recalled[moved], return_inverse=True)
    recalled[moved] = len(words) + index
    return [*words, *([""] * len(rows) if names is None else names[rows].tolist())], recalled


def name_intrusions(
    words: Sequence[str], said: Sequence[str], numbers: Array
) -> tuple[list[str], Array]:
    """Append the words that only intruded to the pool, and give each intrusion's row.

    An intrusion is identified by its word in `said`, or else by `numbers`. If neither, it gets -1.
    """
    pool = list(words)
    exact = {word: row for row, word in enumerate(pool)} | {"": -1}
    loose = {bare(word): row for word, row in exact.items()}
    for word in sorted({*said} - exact.keys()):
        exact[word] = loose.setdefault(bare(word), len(pool))
        if exact[word] == len(pool):
            pool.append(word)
    check_words(len(pool), max(map(len, pool)), 10 * len(pool))
    rows = np.array([exact[word] for word in said], dtype=np.int32)
    pool, numbers = moved_past(pool, np.where(rows < 0, numbers, -1), len(words))
    return pool, np.maximum(rows, numbers)
