"""Gather a table's study and recall events into lists, and score the recalls."""

import re
from typing import Any

import numpy as np
import pandas as pd

from cmr.data import INTRUSION, arrays
from cmr.data.arrays import Array
from cmr.data.frame import UNKNOWN_WORD
from cmr.errors import InputError
from cmr.io import pools
from cmr.io.checks import check_padding, per_list_if_constant
from cmr.io.names import bare
from cmr.io.table import Labels, Table
from cmr.limits import MAX_LIST_LENGTH, MAX_RESPONSES


def number_lists(keys: list[Array]) -> Array:
    """Each row's list, numbered from 0 in the order of the keys, which are codes from 0."""
    number = np.zeros(len(keys[0]), dtype=np.int64)
    for key in keys:
        number = number * (int(key.max()) + 1) + key
        if number.max() > len(number):
            number = np.unique(number, return_inverse=True)[1]
    return ((np.bincount(number) > 0).cumsum() - 1)[number]


def study_order(labels: Labels) -> Array:
    """Codes that sort as lists and sessions are numbered, with L2 before L10."""
    if labels.distinct.dtype.kind != "O":
        return labels.ranks()
    padded = [re.sub(r"\d+", lambda n: n[0].zfill(20), str(x)) + f" {x}" for x in labels.distinct]
    return Labels(labels.codes, np.array(padded)).ranks()


class Events:
    """The rows of one phase, study or recall, laid out as a matrix of lists by events."""

    def __init__(self, table: Table, rows: Array, lists: Array, order: Array, limit: int) -> None:
        """`lists` numbers every row's list, and `order` has a whole number for each of `rows`."""
        key = lists[rows] * (np.int64(order.max(initial=0)) + 1) + order
        ascending = np.argsort(key, kind="stable")
        self.rows, self.order = rows[ascending], order[ascending]
        self.list = lists[self.rows]
        self.tied = np.diff(key[ascending], prepend=-1) == 0
        self.counts = np.bincount(self.list, minlength=lists.max() + 1)
        self.starts = self.counts.cumsum() - self.counts
        if self.counts.max() > limit:
            raise InputError(
                f"{table.where(self.rows[self.starts[self.counts.argmax()] + limit])}: its list "
                f"has more than {limit:,} such rows, which is the limit; check that each list has "
                "a number of its own"
            )
        check_padding(len(self.counts), int(self.counts.max()), len(table))
        self.present = np.arange(self.counts.max()) < self.counts[:, None]

    def matrix(self, values: Array, padding: Any) -> Array:
        """One value for each of `rows`, as a matrix."""
        matrix = np.full(self.present.shape, padding, dtype=values.dtype)
        matrix[self.present] = values
        return matrix

    @property
    def first_rows(self) -> Array:
        return self.rows[self.starts]

    def field(self, labels: Labels) -> Array | None:
        """A column at these rows, per list or per item; None if they are all blank."""
        if labels.codes[self.rows].max() < 0:
            return None
        rows = self.matrix(self.rows, self.rows[0])
        constant = per_list_if_constant(labels.codes[rows], self.present).ndim == 1
        values = labels.at(rows[:, 0] if constant else rows)
        if not constant and values.dtype.kind in "biuf":
            values[~self.present] = 0
        return values


def gather(
    table: Table, lists: Array, studied: Array, recalled: Array, order: Array, list_column: str
) -> tuple[Events, Events]:
    """The study and the recall events, given each row's list, phase and place in order."""
    study, recall = (
        Events(table, np.flatnonzero(phase), lists, order[phase], limit)
        for phase, limit in ((studied, MAX_LIST_LENGTH), (recalled, MAX_RESPONSES))
    )
    mend = "that list has recalls but no study rows; check its subject, session and number"
    table.refuse(list_column, study.counts[lists] == 0, mend)
    return study, recall


def word_labels(table: Table, name: str) -> Labels:
    """A column of items as text, with 7.0 as 7. The last distinct word is the blank."""
    codes, distinct = table.labels(name, words=True)
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in distinct.tolist())
    merged, words = pd.factorize(np.array([str(item) for item in whole], dtype=object))
    return Labels(np.append(merged, -1)[codes], np.append(words, ""))


def score(
    table: Table, study: Events, recall: Events, item: str, number: str, numbers: Array | None
) -> dict[str, Any]:
    """`RecallData`'s recalls, presented, words and recalled.

    The column `item` holds words. `numbers` holds each row's pool row if the column `number` states
    them, negative where it does not. Without them, the pool is in alphabetical order.
    """
    codes, words = word_labels(table, item)
    shown, said = codes[study.rows], codes[recall.rows]
    table.refuse(item, shown < 0, "every studied item needs one", study.rows)
    spelt = [word if word.startswith("INTRUSION_") else bare(word) for word in words]
    loose = pd.factorize(np.array(spelt, dtype=object))[0]
    positions = _positions(study, recall, shown, said)
    if loose.max() + 1 < len(words):
        alike = _positions(study, recall, loose[shown], loose[said])
        positions = np.where(positions == INTRUSION, alike, positions)
    if numbers is None:
        used = np.flatnonzero(np.bincount(shown))
        pool, rank = arrays.encode(item, words[used])
        presented = study.matrix(rank[np.searchsorted(used, np.arange(used[-1] + 1))][shown], -1)
        recalled = np.full(len(said), -1)
    else:
        presented, recalled = study.matrix(numbers[study.rows], -1), numbers[recall.rows]
        pool = pools.word_pool(numbers[study.rows], words[shown])[0]
        first = np.zeros(len(pool), dtype=loose.dtype)
        first[numbers[study.rows]] = loose[shown]
        wrong = first[numbers[study.rows]] != loose[shown]
        table.refuse(number, wrong, "another word has that number", study.rows)
        by_number = _positions(study, recall, numbers[study.rows], recalled)
        positions = np.where(said < 0, by_number, positions)
        named = presented[recall.list, np.maximum(positions, 1) - 1]
        wrong = (recalled >= 0) & np.where(positions > 0, named != recalled, by_number > 0)
        table.refuse(item, wrong, f"its study row has another {number}", recall.rows)

    _refuse_unscorable(table, recall, item, Labels(said, words), positions, recalled >= 0)

    # An intrusion goes by its word, or else by its number.
    intruded = positions == INTRUSION
    kinds, kind = np.unique(said[intruded], return_inverse=True)
    known = {*pool.tolist()}
    names = [w if w in known or not UNKNOWN_WORD.fullmatch(w) else "" for w in words[kinds]]
    recalled = np.where(intruded, np.maximum(recalled, -1), -1)
    longer, rows = pools.name_intrusions(pool.tolist(), names)
    recalled[np.flatnonzero(intruded)[rows[kind] >= 0]] = -1
    longer, recalled = pools.moved_past(longer, recalled, len(pool))
    recalled[intruded] = np.maximum(recalled[intruded], rows[kind])
    return {
        "recalls": recall.matrix(positions, 0),
        "presented": presented,
        "words": longer,
        "recalled": recall.matrix(recalled, -1),
    }


def _refuse_unscorable(
    table: Table, recall: Events, item: str, said: Labels, positions: Array, numbered: Array
) -> None:
    """Refuse responses that are intrusions only because of the way they are written."""
    named = np.array([bool(word) and not UNKNOWN_WORD.fullmatch(word) for word in said.distinct])
    intruded = (positions == INTRUSION) & named[said.codes] & ~numbered
    hits = int((positions > 0).sum())
    if intruded.sum() > max(10 * hits, 1):
        mend = (
            f"{'hardly any' if hits else 'no'} response matches a studied word of its list; give "
            "each response a row of its own, with the word as it was studied, and check that "
            "study and recall rows number their lists alike"
        )
        table.refuse(item, intruded, mend, recall.rows)
    valid = {*map(bare, np.delete(said.distinct, said.codes[intruded]))}
    several = np.zeros(len(named), dtype=bool)
    for code in np.unique(said.codes[intruded]):
        several[code] = (
            sum(bare(w) in valid for w in re.findall(r"\w+", str(said.distinct[code]))) > 1
        )
    if (several := several[said.codes]).sum() > 0.02 * len(several):
        mend = "that is several studied words; give each response a row of its own"
        table.refuse(item, several, mend, recall.rows)


def _positions(study: Events, recall: Events, shown: Array, said: Array) -> Array:
    """Each recall event's serial position, given a code for the item of every event."""
    presented, recalled = study.matrix(shown, -2), recall.matrix(said, -1)
    return pools.positions_of(recalled, recall.present, presented)[recall.present]


def stated_numbers(table: Table, name: str, rows: Array, mend: str) -> Array:
    """Whole numbers at `rows`, with -1 for a blank or a negative code."""
    filled = table.numbers(name, rows, mend) >= 0
    numbers = np.full(len(rows), -1)
    numbers[filled] = table.whole(name, rows[filled], 0, mend)
    return numbers
