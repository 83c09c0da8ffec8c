"""What a reader found, and how `load`'s options turn it into a `RecallData`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cmr.data import RecallData, StudyLists, arrays
from cmr.data.arrays import Array
from cmr.data.recall_data import ARGUMENTS
from cmr.errors import InputError, unknown
from cmr.io.options import KEEP, NONE, Options, spelled

_AUTOMATIC_SOURCES = ("source", "pres_task", "task")


@dataclass
class Contents:
    """`RecallData`'s arguments before they are checked, and what messages need to know."""

    recalls: Any
    list_length: Any = None
    presented: Any = None
    source: Any = None
    subject: Any = None
    times: Any = None
    similarity: Any = None
    words: Any = None
    recall_period: Any = None
    fields: dict[str, Any] = field(default_factory=dict)
    recalled: Any = None
    numbering: Literal["pool", "reader", "list"] = "pool"
    """Whether `presented` holds the experiment's own pool numbers, numbers that the reader gave
    to the words, or numbers that mean something only within a list."""
    first_number: int = 0
    """The number that the file gives to the pool's first word."""
    automatic_source: bool = True
    place: Callable[[int], str] = lambda row: f"row {row + 1}"

    @classmethod
    def of(cls, data: RecallData) -> "Contents":
        return cls(**{name: getattr(data, name) for name in ARGUMENTS}, automatic_source=False)


def plain_name(name: object) -> str:
    """A name without its case and punctuation, so that listType, list_type and List Type agree."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def field_name(name: str) -> str:
    """The usual spelling of a field that has one."""
    return {"listtype": "list_type", "session": "session"}.get(plain_name(name), name)


def find_name(wanted: str, names: Mapping[str, Any]) -> str | None:
    """The key that is `wanted`, or else one that differs only in case and punctuation."""
    if wanted in names:
        return wanted
    return next((name for name in names if plain_name(name) == plain_name(wanted)), None)


def per_list_if_constant(values: Array, studied: Array) -> Array:
    """A per-item field as one value per list, if it never changes within a list."""
    # The first few lists usually show that it does change.
    for rows in (slice(8), slice(None)):
        part = values[rows]
        same = part == part[:, :1]
        if values.dtype.kind == "f":
            same |= np.isnan(part) & np.isnan(part[:, :1])
        if not (same | ~studied[rows]).all():
            return values
    return values[:, 0]


def assemble(contents: Contents, options: Options) -> RecallData:
    """Check the contents, and apply every option but those for similarities."""
    given = {name: getattr(contents, name) for name in ARGUMENTS}
    given["fields"] = dict(contents.fields or {})
    if options.recall_period != KEEP:
        given["recall_period"] = options.recall_period
    source = _source_field(contents, options.source)
    if source is not None:
        given["source"] = _per_item_source(contents, source)
        if options.source is None:
            del given["fields"][source]
    elif (options.source or "").casefold() == NONE:
        given["source"] = None
    given["fields"].pop("source", None)

    twice = _lists_with_repeated_words(contents, options.drop_repeated_words)
    if contents.numbering == "list":
        given["presented"] = None
    if twice is None:
        return RecallData(**given)
    pool = {name: given.pop(name) for name in ("presented", "similarity", "words")}
    given["recalled"] = None
    if pool["presented"] is not None:
        pool["presented"] = arrays.matrix("presented", pool["presented"], -1)[~twice]
    given["list_length"] = _lengths(contents)
    return RecallData(**given)[~twice].replace(**pool)


def _source_field(contents: Contents, wanted: str | None) -> str | None:
    fields = contents.fields or {}
    if wanted is None:
        if contents.source is not None or not contents.automatic_source:
            return None
        return next(filter(None, (find_name(name, fields) for name in _AUTOMATIC_SOURCES)), None)
    if wanted.casefold() == NONE or (wanted == "source" and contents.source is not None):
        return None
    name = find_name(wanted, fields) or find_name(f"pres_{wanted}", fields)
    if name is None:
        raise unknown("source field", wanted, fields)
    return name


def _lengths(contents: Contents) -> Any:
    if contents.list_length is None and contents.presented is not None:
        return (arrays.matrix("presented", contents.presented, -1) >= 0).sum(axis=1)
    return contents.list_length


def _per_item_source(contents: Contents, name: str) -> Array:
    lists = StudyLists(_lengths(contents), n_lists=len(contents.recalls))
    labels = arrays.copied(name, contents.fields[name])
    if labels.ndim < 2 or labels.shape[1] == 1:
        labels = labels.reshape(-1, 1).repeat(lists.width, axis=1)
    labels = labels[:, : lists.width]
    arrays.require_shape(name, labels, lists.studied.shape, "one label per studied item")
    blank = arrays.missing(labels) & lists.studied
    if blank.any():
        row, column = np.argwhere(blank)[0]
        raise InputError(
            f"{contents.place(row)} has no {name} at position {column + 1}; label every studied "
            f"item, or give {spelled('source', NONE)}"
        )
    return labels


def _lists_with_repeated_words(contents: Contents, drop: bool) -> Array | None:
    """A mask of the lists to leave out, or None if there are none."""
    if contents.presented is None:
        return None
    presented = arrays.matrix("presented", contents.presented, -1)
    ordered = np.sort(arrays.numbers("presented", presented), axis=1)
    again = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)
    twice = again.any(axis=1)
    if not twice.any():
        return None
    if drop and not twice.all():
        return twice
    row, column = np.argwhere(again)[0]
    item = int(ordered[row, column])
    named = contents.words is not None and item < len(contents.words)
    word = repr(str(contents.words[item])) if named else f"item {item + contents.first_number}"
    mend = (
        "every list studies a word twice, so none can be used"
        if twice.all()
        else f"leave out such lists ({twice.sum():,} of {len(twice):,}) with "
        + spelled("drop_repeated_words")
    )
    raise InputError(
        f"{contents.place(row)} studies {word} twice, which the model cannot represent; {mend}"
    )
