"""Check the arguments of `StudyLists` against each other."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from cmr.data import arrays
from cmr.data.arrays import Array, frozen
from cmr.errors import InputError
from cmr.limits import MAX_LIST_LENGTH, MAX_MAGNITUDE

BUILT_IN_FIELDS = ("subject", "list_length", "source", "mixed_sources")


def count_lists(*per_list: Any) -> int:
    """The number of rows of the first argument that has rows."""
    for values in per_list:
        if np.iterable(values) and not isinstance(values, str):
            return len(values)  # type: ignore[arg-type]
    raise InputError("the number of lists is unknown; give n_lists, presented or source")


def check_lists(
    n_lists: int,
    list_length: Any,
    presented: Any,
    source: Any,
    subject: Any,
    similarity: Any,
    words: Any,
    recall_period: Any,
    fields: Mapping[str, Any] | None,
) -> dict[str, Any]:
    """Checked, read-only copies of the arguments, by name."""
    if presented is not None:
        presented = arrays.integers(
            "presented",
            _per_item_matrix("presented", presented, -1, n_lists),
            -1,
            np.iinfo(np.int32).max,
            np.int32,
            "give word-pool rows from 0, and pad short lists with -1",
        )
    if source is not None:
        source = _per_item_matrix("source", source, None, n_lists)
    if not isinstance(fields, Mapping | None):
        raise InputError(f"fields must be a dict of arrays by name, not a {type(fields).__name__}")
    lengths = _lengths(list_length, presented, source, n_lists)
    studied = studied_positions(lengths)
    similarity = None if similarity is None else _similarity(similarity)
    words = None if words is None else _words(words, similarity)
    if presented is not None:
        presented = _presented(presented, studied, similarity, words)
    elif similarity is not None or words is not None:
        raise InputError(
            "similarity and words need presented, the pool row of each studied item; give it too"
        )
    if source is not None:
        source = _cut_to_lists("source", source, studied)
        arrays.refuse("source", source, arrays.missing(source) & studied, "label every item")
    return {
        "list_length": lengths,
        "subject": _subject(subject, n_lists),
        "presented": presented,
        "source": source,
        "similarity": similarity,
        "words": words,
        "recall_period": _recall_periods(recall_period, n_lists),
        "fields": {name: _field(name, values, studied) for name, values in (fields or {}).items()},
    }


def _recall_periods(given: Any, n_lists: int) -> float | Array | None:
    if not np.iterable(given) or isinstance(given, str):
        return check_recall_period(given)
    if isinstance(given, list | tuple):
        given = [np.inf if period is None else period for period in given]
    periods = arrays.numbers("recall_period", _per_list("recall_period", given, n_lists))
    mend = "give a positive number of ms, or None for no limit"
    arrays.refuse("recall_period", periods, ~(periods > 0), mend)
    return simplest_period(periods.astype(np.float64))


def simplest_period(periods: Array) -> float | Array | None:
    """Each list's recall period, as one number or None if they are all the same."""
    if (periods != periods[:1]).any():
        return frozen(periods)
    return float(periods[0]) if len(periods) and np.isfinite(periods[0]) else None


def check_recall_period(period: Any) -> float | None:
    if period is None:
        return None
    if isinstance(period, np.generic):
        period = period.item()
    if type(period) in (int, float) and 0 < period <= sys.float_info.max:
        return float(period)
    raise InputError(f"recall_period must be a positive number of ms or None, not {period!r}")


def typed_recall_period(period: Any) -> float | None:
    """`check_recall_period` for an option, in which seconds are an easy slip."""
    checked = check_recall_period(period)
    if checked is not None and checked < 1000:
        raise InputError(
            f"recall_period is {checked:g} ms, which is under a second; "
            f"for {checked:g} seconds, give {1000 * checked:.0f}"
        )
    return checked


def studied_positions(lengths: Array) -> Array:
    return np.arange(lengths.max(initial=0)) < lengths[:, None]


def _per_item_matrix(name: str, values: Any, padding: Any, n_lists: int) -> Array:
    array = arrays.matrix(name, values, padding)
    arrays.require_shape(name, array, (n_lists, array.shape[1]), "one row per list")
    return array


def _per_list(name: str, values: Any, n_lists: int) -> Array:
    array = arrays.copied(name, values)
    if array.ndim == 0:
        return np.full(n_lists, array)
    if array.shape == (n_lists, 1):
        return array[:, 0].copy()
    arrays.require_shape(name, array, (n_lists,), "one value, or one per list")
    return array


def _cut_to_lists(name: str, array: Array, studied: Array) -> Array:
    surplus = array[:, studied.shape[1] :]
    if (arrays.missing(surplus) | (surplus == 0) | (surplus == -1) | (surplus == "")).all():
        array = array[:, : studied.shape[1]]
    arrays.require_shape(name, array, studied.shape, "one value per studied item")
    return frozen(np.ascontiguousarray(array))


def _lengths(list_length: Any, presented: Array | None, source: Array | None, n: int) -> Array:
    if list_length is None:
        if presented is not None:
            list_length = (presented >= 0).sum(axis=1)
        elif source is not None:
            list_length = (~arrays.missing(source)).sum(axis=1)
        else:
            raise InputError("the lists' length is unknown; give list_length, presented or source")
    lengths = _per_list("list_length", list_length, n)
    limit = f"a list has from 1 to {MAX_LIST_LENGTH} items"
    return frozen(arrays.integers("list_length", lengths, 1, MAX_LIST_LENGTH, np.int32, limit))


def _subject(subject: Any, n_lists: int) -> Array:
    labels = _per_list("subject", 0 if subject is None else subject, n_lists)
    arrays.refuse("subject", labels, arrays.missing(labels), "give every list a subject")
    return frozen(labels)


def _similarity(values: Any) -> Array:
    array = arrays.numbers("similarity", arrays.copied("similarity", values))
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise InputError(f"similarity must be a square matrix, but has shape {array.shape}")
    array = array.astype(np.float64, copy=False)
    wrong = ~(np.abs(array) <= MAX_MAGNITUDE)
    arrays.refuse("similarity", array, wrong, "give a finite number, or 0 for unrelated words")
    return frozen(array)


def _words(values: Any, similarity: Array | None) -> Array:
    words = arrays.copied("words", values).astype(str)
    size = words.size if similarity is None else max(words.size, len(similarity))
    arrays.require_shape("words", words, (size,), "one word per row of the pool")
    return frozen(words)


def _presented(
    items: Array, studied: Array, similarity: Array | None, words: Array | None
) -> Array:
    beyond = np.arange(items.shape[1]) >= studied.sum(axis=1, keepdims=True)
    arrays.refuse(
        "presented",
        items,
        (items >= 0) == beyond,
        "each list needs list_length items, followed only by -1",
    )
    items = _cut_to_lists("presented", items, studied)
    pool = similarity if similarity is not None else words
    if pool is not None:
        mend = f"the pool has {len(pool)} words, numbered from 0"
        arrays.refuse("presented", items, items >= len(pool), mend)
    return items


def _field(name: str, values: Any, studied: Array) -> Array:
    if not isinstance(name, str) or name in BUILT_IN_FIELDS:
        raise InputError(f"a field cannot be called {name!r}; give it another name")
    label = f"fields[{name!r}]"
    array = arrays.copied(label, values)
    if array.ndim == 2 and array.shape[1] != 1:
        return _cut_to_lists(label, array, studied)
    return frozen(_per_list(label, array, len(studied)))
