"""psifr's long tables: a row for each study or recall event."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from cmr.data.arrays import Array
from cmr.data.frame import OWN_COLUMNS, REQUIRED_COLUMNS
from cmr.errors import InputError, unknown
from cmr.io.checks import refuse_other_clocks
from cmr.io.formats import events, reshaping
from cmr.io.formats.reading import Reading
from cmr.io.names import find_name, find_subject, folded, plain_name, spelled
from cmr.io.tables.cells import BLANKS
from cmr.io.tables.table import Table, as_table

_KNOWN_COLUMNS = (*OWN_COLUMNS, "session", "list_type", "source", "rectime", "rejected")
_OTHER_LAYOUTS = ("input", "output", "studied", "responses")
_PHASES = {
    "study": ("study", "encoding", "encode", "presentation", "present", "learning", "learn"),
    "recall": ("recall", "freerecall", "retrieval", "response", "test"),
}
_NO_RESPONSE = {*BLANKS} - {"None", "null", "NULL"}
_HINT = (
    ". A table with a row per list needs the columns studied and responses in place of these, and "
    f"a matrix of serial positions needs {spelled('list_length', 'N')}"
)


def read(
    given: Any,
    group: str | None = None,
    times: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Reading:
    table = _as_events(as_table(given, group), columns)
    if not len(table):
        raise InputError("the table has no rows; it needs one for each study and recall event")
    studied, recalled = _phases(table)
    keep = studied | (recalled & ~_blank(table, studied))
    times = _time_column(table, times)
    reading = events.build(table.only(keep), studied[keep], times)
    if times and times != "time_ms":
        otherwise = "if it does hold ms since recall began, call the column time_ms"
        refuse_other_clocks(times, reading.data, otherwise)
    return reading


def _as_events(table: Table, columns: Mapping[str, str] | None) -> Table:
    """The table in psifr's layout, whichever it came in."""
    pointed = {find_name(n, _OTHER_LAYOUTS) for pair in (columns or {}).items() for n in pair}
    has_events = find_name("trial_type", [*map(str, table.frame.columns), *(columns or ())])
    others = _OTHER_LAYOUTS if not has_events or pointed >= {"studied", "responses"} else ()
    table = table.named((*_KNOWN_COLUMNS, *events.POOL_NUMBERS, *others), columns)
    table = table.with_one_of("subject", find_subject(table.frame.columns))
    if others and table.has("input") and table.has("output"):
        table.require(("subject", "list", "item"))
        return reshaping.from_scored(table)
    if others and not table.has("item"):
        table = table.with_one_of("studied", *reshaping.STUDIED_NAMES)
    if others and table.has("studied"):
        table = table.with_one_of("responses", *reshaping.RESPONSE_NAMES)
        table.require(("studied", "responses"))
        if (name := find_name("id", table.frame.columns)) and not table.frame[name].is_unique:
            table = table.with_one_of("subject", name)
        # Online experiments often write a file for each participant.
        table = table.with_label("subject", table.file_name or 0)
        return reshaping.from_lists(table)
    table.require(REQUIRED_COLUMNS, _HINT)
    return table


def _phases(table: Table) -> tuple[Array, Array]:
    """Masks of the study rows and of the recall rows."""
    codes, kinds = table.complete_labels("trial_type")
    plain = np.array([plain_name(folded(str(kind))) for kind in kinds])
    found = [next((name for name in usual if name in plain), None) for usual in _PHASES.values()]
    others = ~np.isin(plain, [name for name in found if name])
    misspelt = [bool(get_close_matches(kind, _PHASES, cutoff=0.75)) for kind in plain.tolist()]
    wrong = others & (misspelt if all(found) else True)
    table.refuse("trial_type", wrong[codes], "call the rows study and recall")
    for name, usual in zip(found, _PHASES.values(), strict=True):
        # Rows called test may be another task's, unless they are all that their subject has.
        if (alike := others & np.isin(plain, usual)).any():
            subjects = table.labels("subject").codes
            lacking = ~np.isin(subjects, subjects[(plain == name)[codes]])
            table.refuse("trial_type", alike[codes] & lacking, f"others call such rows {name}")
    return (plain == found[0])[codes], (plain == found[1])[codes]


def _blank(table: Table, studied: Array) -> Array:
    """The rows without an item. R's NA and the like are items only if they are studied."""
    codes, items = table.labels("item", words=True)
    blank = np.array([*(str(item).strip() in _NO_RESPONSE for item in items.tolist()), True])
    blank[codes[studied & (codes >= 0)]] = False
    if blank[:-1].any() and table.has("item_index"):
        numbered = table.labels("item_index").codes >= 0
        return blank[codes] & ((codes < 0) | ~numbered)
    return blank[codes]


def _time_column(table: Table, wanted: str | None) -> str | None:
    if wanted is None:
        return next(filter(table.has, ("time_ms", "rectime")), None)
    if (name := find_name(wanted, table.frame.columns)) is None:
        raise unknown("column of times", wanted, table.frame.columns)
    return name
