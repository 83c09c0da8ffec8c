"""psifr's long tables: a row for each study or recall event."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.data.frame import FIELD_PREFIX, OWN_COLUMNS, REQUIRED_COLUMNS, list_numbers, needs_prefix
from cmr.errors import InputError, unknown
from cmr.io import events, reshaping
from cmr.io.checks import refuse_other_clocks
from cmr.io.events import Events
from cmr.io.names import (
    bare,
    field_name,
    find_name,
    find_subject,
    folded,
    plain_name,
    refuse_two_spellings,
    spelled,
    spelt_alike,
)
from cmr.io.quoting import quoted
from cmr.io.reading import NO_NUMBERS, Reading
from cmr.io.table import Table, as_table

_KNOWN_COLUMNS = (*OWN_COLUMNS, "session", "list_type", "source", "rectime", "rejected")
_OTHER_LAYOUTS = ("input", "output", "studied", "responses")
_POOL_NUMBERS = {"index_from_0": 0, "index_from_1": 1}
_PHASES = {
    "study": ("study", "encoding", "encode", "presentation", "present", "learning", "learn"),
    "recall": ("recall", "freerecall", "retrieval", "response", "test"),
}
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
    table = _as_events(given, group, columns)
    if not len(table):
        raise InputError("the table has no rows; it needs one for each study and recall event")
    table, study, recall = _events(table)
    parts, why_unnumbered = _items(table, study, recall)
    _refuse_serial_positions(table, recall, parts["recalls"])
    time_column = _time_column(table, times)
    fields = _fields(table, study, {*OWN_COLUMNS, *_POOL_NUMBERS, time_column})
    data = RecallData(
        list_length=study.counts,
        subject=table.labels("subject").at(study.first_rows),
        times=None if time_column is None else _times(table, time_column, recall),
        recall_period=_recall_period(table, study, recall),
        rejected=None if "rejected" in fields else _rejected(table, recall),
        fields=fields,
        **parts,
    )
    numbers = table.labels("list").at(study.first_rows)
    counted = (list_numbers(data.lists, by_session) for by_session in (False, True))
    if "list" not in fields and all((numbers != each).any() for each in counted):
        data = data.replace(fields=fields | {"list": numbers})
    return Reading(data, "pres_source" in fields or not table.has("source"), why_unnumbered)


def _as_events(given: Any, sheet: str | None, columns: Mapping[str, str] | None) -> Table:
    """The table in psifr's layout, whichever it came in."""
    table = as_table(given, sheet)
    pointed = {find_name(n, _OTHER_LAYOUTS) for pair in (columns or {}).items() for n in pair}
    has_events = find_name("trial_type", [*map(str, table.frame.columns), *(columns or ())])
    others = _OTHER_LAYOUTS if not has_events or pointed >= {"studied", "responses"} else ()
    table = table.named((*_KNOWN_COLUMNS, *_POOL_NUMBERS, *others), columns)
    table = table.with_one_of("subject", find_subject(table.frame.columns))
    if others and table.has("input") and table.has("output"):
        table.require(("subject", "list", "item"))
        return reshaping.from_scored(table)
    if others and not table.has("item"):
        table = table.with_one_of("studied", *reshaping.STUDIED_NAMES)
    if others and table.has("studied"):
        table = table.with_one_of("responses", *reshaping.RESPONSE_NAMES)
        table.require(("studied", "responses"))
        if not table.has("subject"):
            # Online experiments often write a file for each participant.
            name = quoted(given.stem) if isinstance(given, Path) and table.is_text else 0
            table = table.holding(table.frame.assign(subject=name))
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
    return (plain == found[0])[codes], (plain == found[1])[codes]


def _refuse_two_spellings(table: Table) -> None:
    """Like labels stay apart only if they come as `save` writes them, each from the same list."""
    codes, subjects = table.complete_labels("subject")
    for group in spelt_alike(subjects.tolist()):
        numbers = table.complete_labels("list").ranks()
        firsts = {numbers[codes == subjects.tolist().index(label)].min() for label in group}
        has_numbers = table.has("item_index") or table.labels("item", True).distinct.dtype != "O"
        if len(firsts) > 1 or not (has_numbers or len({bare(str(x)) for x in group}) > 1):
            refuse_two_spellings([group])


def _events(table: Table) -> tuple[Table, Events, Events]:
    """The table without distractors and blank responses, and its study and recall events."""
    studied, recalled = _phases(table)
    recalled &= table.labels("item", words=True).codes >= 0
    keep = studied | recalled
    table, studied, recalled = table.only(keep), studied[keep], recalled[keep]
    if not studied.any():
        raise InputError("the table has no study rows; it needs one for each studied item")
    _refuse_two_spellings(table)
    lists = _number_lists(table)
    order = table.whole("position", np.arange(len(table)), 1, "positions count from 1")
    study, recall = events.gather(table, lists, studied, recalled, order, "list")
    mend = (
        "its list has that position twice; remove one, or if list numbers restart, "
        "fill in a session column on every row"
    )
    for phase in (study, recall):
        table.refuse("position", phase.tied, mend, phase.rows)
    last = study.starts + study.counts - 1
    mend = "its list has no study row for an earlier position; add it"
    table.refuse("position", study.order[last] != study.counts, mend, study.rows[last])
    return table, study, recall


def _number_lists(table: Table) -> Array:
    """Lists are sorted by subject and number, and by session too if the numbers restart."""
    names = [*filter(table.has, ["list_index"]), "subject"]
    keys = [table.complete_labels(name).ranks() for name in names]
    number = events.study_order(table.complete_labels("list"))
    lists = events.number_lists([*keys, number])
    if table.has("session") and (session := table.labels("session")).codes.min() >= 0:
        of_list = np.empty(int(lists.max()) + 1, dtype=session.codes.dtype)
        of_list[lists] = session.codes
        if (of_list[lists] != session.codes).any():
            return events.number_lists([*keys, events.study_order(session), number])
    return lists


def _items(table: Table, study: Events, recall: Events) -> tuple[dict[str, Any], str]:
    """The recalls and what is known of the words, and why they have no pool numbers."""
    codes, distinct = table.labels("item", words=True)
    numeric = distinct[codes[study.rows]] if distinct.dtype.kind in "iu" else None
    column = next(filter(table.has, (*_POOL_NUMBERS, "item_index")), None)
    if column is None:
        parts = events.score(table, study, recall, "item", "", None)
        only_positions = numeric is not None and (numeric == study.order).all()
        return {"recalls": parts["recalls"]} if only_positions else parts, NO_NUMBERS
    first = _POOL_NUMBERS.get(column, 0)
    mend = f"give the word's number in the pool, from {first}"
    numbers = np.full(len(table), -1)
    numbers[study.rows] = table.whole(column, study.rows, first, mend)
    numbers[recall.rows] = events.stated_numbers(table, column, recall.rows, mend)
    only_numbers = numeric is not None and (numeric == numbers[study.rows]).all()
    numbers = np.maximum(numbers - first, -1)
    parts = events.score(table, study, recall, "item", column, numbers)
    if only_numbers:
        parts |= {"words": None, "recalled": recall.matrix(numbers[recall.rows], -1)}
    is_ours = table.has("recall_period_ms") or table.has("list_index")
    if column != "item_index" or is_ours or (numbers == 0).any():
        return parts, ""
    return parts, (
        "it is matched by number, but item_index is never 0, so it may count from 1; say which "
        "with columns={'index_from_1': 'item_index'} (--column index_from_1=item_index), or with "
        "index_from_0"
    )


def _refuse_serial_positions(table: Table, recall: Events, recalls: Array) -> None:
    """Sorting recalls by where they were studied would make every transition a forward one."""
    if not np.array_equal(recalls[recall.present], recall.order):
        return
    same_list = np.diff(recall.list) == 0
    if (same_list & (np.diff(recall.order) > 1)).any():
        mend = "every recall row holds its item's serial position; give the output order, from 1"
        table.refuse("position", same_list & (np.diff(recall.rows) < 0), mend, recall.rows[1:])


def _time_column(table: Table, wanted: str | None) -> str | None:
    if wanted is None:
        return next(filter(table.has, ("time_ms", "rectime")), None)
    if (name := find_name(wanted, table.frame.columns)) is None:
        raise unknown("column of times", wanted, table.frame.columns)
    return name


def _times(table: Table, name: str, recall: Events) -> Array:
    mend = "give ms since recall began, or leave it blank"
    times = table.numbers(name, recall.rows, mend)
    table.refuse(name, (times < 0) | np.isinf(times), mend, recall.rows)
    if name != "time_ms":
        otherwise = "if it does hold ms since recall began, call the column time_ms"
        refuse_other_clocks(name, recall.matrix(times, 0), recall.present, otherwise)
    return recall.matrix(times, 0)


def _rejected(table: Table, recall: Events) -> Array | None:
    if not table.has("rejected") or (table.labels("rejected").codes < 0).all():
        return None
    codes, marks = table.labels("rejected")
    meanings = {"1": 1, "1.0": 1, "true": 1, "0": 0, "0.0": 0, "false": 0}
    found = np.array([*(meanings.get(str(mark).strip().casefold(), -1) for mark in marks), 0])
    table.refuse("rejected", found[codes] < 0, "give 1 for a rejected response, else 0")
    return recall.matrix(found[codes[recall.rows]], 0)


def _recall_period(table: Table, study: Events, recall: Events) -> Array | None:
    if not table.has("recall_period_ms"):
        return None
    mend = "give the same positive number on every row of a list, or leave it blank for no limit"
    periods = table.numbers("recall_period_ms", np.arange(len(table)), mend)
    periods = np.where(np.isnan(periods), np.inf, periods)
    of_list = periods[study.first_rows]
    for phase in (study, recall):
        wrong = (periods[phase.rows] != of_list[phase.list]) | (periods[phase.rows] <= 0)
        table.refuse("recall_period_ms", wrong, mend, phase.rows)
    return of_list


def _fields(table: Table, study: Events, taken: set[str | None]) -> dict[str, Array]:
    fields = {}
    for column in table.frame.columns:
        if column in {*taken, "list_length", "mixed_sources"} or column.startswith("Unnamed: "):
            continue
        name = column.removeprefix(FIELD_PREFIX)
        if (values := study.field(table.labels(column))) is not None:
            fields[name if name != column and needs_prefix(name) else field_name(column)] = values
    return fields
