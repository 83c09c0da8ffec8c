"""Gather a table's study and recall events into lists, and score the recalls."""

from typing import Any

import numpy as np
import pandas as pd

from cmr.data import INTRUSION
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io.checks import check_padding
from cmr.io.columns import Labels, Table, as_integers_if_whole, mostly_distinct
from cmr.io.contents import per_list_if_constant
from cmr.io.items import folded, positions_of
from cmr.limits import MAX_LIST_LENGTH, MAX_RESPONSES


def number_lists(keys: list[Array]) -> Array:
    """Each row's list, numbered from 0 in the order of the keys, which are codes from 0."""
    number = np.zeros(len(keys[0]), dtype=np.int64)
    for key in keys:
        number = number * (int(key.max()) + 1) + key
        if number.max() < 4 * len(number):
            number = (np.bincount(number) > 0).cumsum()[number] - 1
        else:
            number = np.unique(number, return_inverse=True)[1]
    return number


class Events:
    """The rows of one phase, study or recall, laid out as a matrix of lists by events."""

    def __init__(self, rows: Array, list_of_row: Array, order: Array, count: int) -> None:
        """`order` holds a whole number for each of `rows`, to sort a list by."""
        self.rows, self.list, self.order = rows, list_of_row[rows], order
        span = np.int64(order.max(initial=0)) + 1
        key = self.list * span + order
        self.tied = np.zeros(len(rows), dtype=bool)
        if not (key[1:] > key[:-1]).all():
            ascending = _ascending(key)
            self.rows, key = rows[ascending], key[ascending]
            self.list, self.order = np.divmod(key, span)
            self.tied[1:] = key[1:] == key[:-1]
        bounds = np.searchsorted(self.list, np.arange(count + 1, dtype=self.list.dtype))
        self.starts, self.counts = bounds[:-1], np.diff(bounds)

    def lay_out(self, table: Table, limit: int, kind: str) -> None:
        if (self.counts > limit).any():
            row = self.rows[self.starts[np.argmax(self.counts > limit)] + limit]
            raise InputError(
                f"{table.where(row)}: its list has more than {limit:,} {kind}, which is the "
                "limit; check that each list has a number of its own"
            )
        width = int(self.counts.max(initial=0))
        check_padding(len(self.counts), width, len(table))
        self.present = np.arange(width) < self.counts[:, None]

    def matrix(self, values: Array, padding: Any) -> Array:
        """One value for each of `rows`, as a matrix."""
        if values.size == self.present.size:
            return values.reshape(self.present.shape)
        matrix = np.full(self.present.shape, padding, dtype=values.dtype)
        matrix[self.present] = values
        return matrix

    @property
    def first_rows(self) -> Array:
        return self.rows[self.starts]


def _ascending(keys: Array) -> Array:
    """`np.argsort`, by putting each key in its own slot when they are distinct and dense."""
    if keys.max() < 8 * len(keys):
        slots = np.full(keys.max() + 1, -1, dtype=np.int32)
        slots[keys] = np.arange(len(keys), dtype=np.int32)
        if len(ascending := slots[slots >= 0]) == len(keys):
            return ascending
    return np.argsort(keys, kind="stable")


def lay_out(table: Table, study: Events, recall: Events, list_column: str) -> None:
    """Check that the events make lists of a possible size."""
    mend = "that list has recalls but no study rows; check its subject, session and number"
    empty = study.counts == 0
    table.refuse(list_column, empty[empty], mend, recall.rows[recall.starts[empty]])
    study.lay_out(table, MAX_LIST_LENGTH, "studied items")
    recall.lay_out(table, MAX_RESPONSES, "responses")


def serial_positions(study: Events, recall: Events, items: Array) -> Array:
    """The matrix of serial positions, given a code for the item of every row."""
    studied = study.matrix(items[study.rows], -2)
    return positions_of(recall.matrix(items[recall.rows], -1), recall.present, studied)


def word_text(distinct: Array) -> Array:
    """Items as text, with 7.0 as 7."""
    if pd.api.types.infer_dtype(distinct) == "string":
        return distinct
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in distinct.tolist())
    return np.array([str(item) for item in whole], dtype=object)


def loose_codes(words: Array) -> Array:
    """Codes that are equal for words that differ only in case and in the spaces around them."""
    return pd.factorize(np.array([*map(folded, words.tolist())], dtype=object))[0]


def positions_by_word(study: Events, recall: Events, codes: Array, words: Array) -> Array:
    """`serial_positions`, where a recall with no exact match may differ in case and spaces."""
    positions = serial_positions(study, recall, codes)
    unmatched = positions == INTRUSION
    if not unmatched.any():
        return positions
    loose = loose_codes(words)
    if loose.max() + 1 == len(words):
        return positions
    return np.where(unmatched, serial_positions(study, recall, loose[codes]), positions)


def sorted_pool(study: Events, codes: Array, words: Array) -> tuple[Array, Array]:
    """The studied words in alphabetical order, and each study event's index among them."""
    studied = codes[study.rows]
    used = np.flatnonzero(np.bincount(studied, minlength=len(words)))
    text = words[used].tolist()
    used = used[sorted(range(len(text)), key=text.__getitem__)]
    index = np.empty(len(words), dtype=np.int32)
    index[used] = np.arange(len(used))
    return words[used], index[studied]


def study_field(table: Table, name: str, study: Events) -> Array | None:
    """A column's study rows, per list or per item; None if they are all blank."""
    column = table.frame[name]
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        values = as_integers_if_whole(column.to_numpy()[study.rows])
        if values.dtype.kind == "f" and np.isnan(values).all():
            return None
        return per_list_if_constant(study.matrix(values, 0), study.present)
    if isinstance(column.dtype, pd.StringDtype) and mostly_distinct(column):
        blank: Any = None
        text = column.iloc[study.rows].to_numpy(dtype=object, na_value=blank)
        return per_list_if_constant(study.matrix(text, None), study.present)
    codes, distinct = table.labels(name)
    codes = codes[study.rows]
    if codes.max(initial=-1) < 0:
        return None
    shaped = per_list_if_constant(study.matrix(codes, codes[0]), study.present)
    return decoded(Labels(shaped, distinct))


def decoded(labels: Labels) -> Array:
    """The labels themselves, with None or NaN for blanks."""
    if labels.codes.min(initial=0) >= 0:
        return labels.distinct[labels.codes]
    blank: Any = np.nan if labels.distinct.dtype.kind in "iuf" else None
    return np.append(labels.distinct, blank)[labels.codes]
