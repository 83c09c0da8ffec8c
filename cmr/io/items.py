"""Relate word-pool numbers to serial positions, for the formats that store matrices of them."""

import unicodedata
from typing import Any

import numpy as np

from cmr.data import INTRUSION, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io.checks import check_expansion, refuse_cell, refuse_gaps, whole_matrix
from cmr.io.options import spelled
from cmr.limits import MAX_LIST_LENGTH, MAX_RESPONSES


def check_widths(presented: Array, recalled: Array) -> None:
    """Refuse matrices that do not have one row per list."""
    if len(presented) != len(recalled):
        raise InputError(
            f"there are {len(presented):,} rows of studied items but {len(recalled):,} of "
            "recalls; each list needs a row in both"
        )
    if presented.shape[1] > MAX_LIST_LENGTH or recalled.shape[1] > MAX_RESPONSES:
        raise InputError(
            f"rows hold {presented.shape[1]:,} studied items and {recalled.shape[1]:,} recalls, "
            f"past the limits of {MAX_LIST_LENGTH} and {MAX_RESPONSES:,}; lists go in rows"
        )


def positions_of(recalled: Array, responded: Array, presented: Array) -> Array:
    """Serial positions of recalled pool rows: -1 off the list, and 0 where not `responded`."""
    check_widths(presented, recalled)
    positions = np.zeros(recalled.shape, dtype=np.int16)
    # In blocks that fit the cache, and transposed, so that the inner loops are long.
    step = max(1, 2**16 // max(1, recalled.shape[1]))
    for start in range(0, len(recalled), step):
        block = slice(start, start + step)
        responses = np.ascontiguousarray(recalled[block].T)
        found = np.zeros(responses.shape, dtype=np.int16)
        for position, items in enumerate(np.ascontiguousarray(presented[block].T), 1):
            np.maximum(found, (responses == items) * np.int16(position), out=found)
        positions[block] = found.T
    positions[(positions == 0) | (recalled < 0)] = INTRUSION
    return positions * responded


def folded(word: str) -> str:
    """A word without its case, the spaces around it, and the way its accents were typed."""
    return unicodedata.normalize("NFKC", word).strip().casefold()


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


def refuse_past_end(field: str, recalls: Array, lengths: Array) -> None:
    refuse_cell(field, recalls, recalls > lengths[:, None], "that is past the end of its list")


def list_lengths(stated: Any, numbers: Array | None, count: int) -> Array:
    """Each list's length, from listLength and pres_itemnos, which must agree if both are given."""
    if numbers is not None:
        refuse_gaps("pres_itemnos", numbers, numbers > 0)
        counted = (numbers > 0).sum(axis=1, keepdims=True)
        stated = counted if stated is None else stated
    if stated is None:
        raise InputError(
            f"there is no listLength or pres_itemnos; give {spelled('list_length', 'N')}"
        )
    limit = f"a list has from 1 to {MAX_LIST_LENGTH} items"
    lengths = whole_matrix(
        "listLength", arrays.copied("listLength", stated).reshape(-1, 1), 1, limit
    )
    refuse_cell("listLength", lengths, lengths > MAX_LIST_LENGTH, limit)
    if len(lengths) not in (1, count):
        raise InputError("listLength needs one value, or one for each list")
    lengths = np.broadcast_to(lengths, (count, 1))
    if numbers is not None:
        mend = "that row of pres_itemnos has another number of items"
        refuse_cell("listLength", lengths, lengths != counted, mend)
    return lengths[:, 0]
