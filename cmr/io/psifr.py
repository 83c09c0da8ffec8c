"""psifr's long tables: a row for each study or recall event."""

from pathlib import Path

import numpy as np
import pandas as pd

from cmr.data.arrays import Array
from cmr.data.frame import FIELD_PREFIX, OWN_COLUMNS, REQUIRED_COLUMNS, needs_prefix
from cmr.errors import InputError, unknown
from cmr.io import events, items
from cmr.io.clocks import refuse_other_clocks
from cmr.io.columns import Table
from cmr.io.contents import Contents, field_name, find_name
from cmr.io.events import Events
from cmr.io.options import Options
from cmr.io.table_reader import as_table

_LIST_KEYS = ["subject", "list", "session", "list_index"]
_KNOWN_COLUMNS = (*OWN_COLUMNS, "session", "list_type", "source", "rectime")


def read(given: Path | pd.DataFrame, options: Options) -> Contents:
    table = as_table(given, REQUIRED_COLUMNS, words="item", sheet=options.group)
    table.rename(_KNOWN_COLUMNS, REQUIRED_COLUMNS)
    if not len(table):
        raise InputError("the table has no rows; it needs one for each study and recall event")
    study, recall = _events(table)
    firsts = table.pick(study.first_rows, ["subject", "list"])
    subject = firsts.labels("subject")
    subjects, numbers = events.decoded(subject), events.decoded(firsts.labels("list"))
    contents = Contents(
        None,
        study.counts,
        subject=subjects,
        recall_period=_recall_period(table),
        place=lambda row: (
            f"list {numbers[row]} of subject {subjects[row]} (from {firsts.where(row)})"
        ),
    )
    _read_items(table, study, recall, contents)
    _refuse_serial_positions(table, recall, contents.recalls)
    time_column = _time_column(table, options.times)
    if time_column is not None:
        mend = "give ms since recall began, or leave it blank"
        times = table.numbers(time_column, recall.rows, mend)
        table.refuse(time_column, (times < 0) | np.isinf(times), mend, recall.rows)
        contents.times = recall.matrix(times, 0)
        if time_column != "time_ms":
            otherwise = "if it does hold ms since recall began, call the column time_ms"
            refuse_other_clocks(time_column, contents.times, recall.present, otherwise)
    contents.fields = _fields(table, study, {*OWN_COLUMNS, time_column})
    contents.automatic_source = "source" in contents.fields or not table.has("source")
    counted = pd.Series(subject.codes).groupby(subject.codes).cumcount().to_numpy() + 1
    if (numbers != counted).any():
        contents.fields.setdefault("list", numbers)
    return contents


def _events(table: Table) -> tuple[Events, Events]:
    codes, kinds = table.labels("trial_type")
    phases = np.array([*(str(kind).strip().casefold() for kind in kinds), ""], dtype=object)
    studied, recalled = (phases == "study").take(codes), (phases == "recall").take(codes)
    table.refuse("trial_type", ~(studied | recalled), "keep only rows of study and recall")

    # The rows of a list are usually together, so only the first of each run is looked at.
    starts = table.runs(_LIST_KEYS)
    numbers = _number_lists(table.pick(starts, _LIST_KEYS))
    lists = numbers.astype(np.int32).repeat(np.diff(starts, append=len(table)))
    count = int(numbers.max()) + 1
    study, recall = (
        Events(rows, lists, table.whole("position", rows, 1, "positions count from 1"), count)
        for rows in (np.flatnonzero(studied), np.flatnonzero(recalled))
    )
    mend = (
        "its list has that position twice; remove one, or if list numbers restart, "
        "fill in a session column on every row"
    )
    for phase in (study, recall):
        table.refuse("position", phase.tied, mend, phase.rows)
    events.lay_out(table, study, recall, "list")
    last = study.starts + study.counts - 1
    mend = "its list has no study row for an earlier position; add it"
    table.refuse("position", study.order[last] != study.counts, mend, study.rows[last])
    return study, recall


def _number_lists(table: Table) -> Array:
    """Lists are sorted by subject and number, and by session too if the numbers restart."""
    keys = [table.complete_labels(name).ranks() for name in ("subject", "list")]
    if table.has("list_index"):
        keys.insert(0, table.complete_labels("list_index").ranks())
    lists = events.number_lists(keys)
    if table.has("session"):
        session = table.labels("session")
        of_list = np.empty(int(lists.max()) + 1, dtype=session.codes.dtype)
        of_list[lists] = session.codes
        if session.codes.min() >= 0 and (of_list[lists] != session.codes).any():
            return events.number_lists([*keys[:-1], session.ranks(), keys[-1]])
    return lists


def _read_items(table: Table, study: Events, recall: Events, contents: Contents) -> None:
    codes, distinct = table.labels("item")
    table.refuse(
        "item",
        codes < 0,
        "every row needs one: an intrusion takes any word that is not on the list, and a list "
        "without recalls has no recall rows",
    )
    words = events.word_text(distinct)
    if distinct.dtype.kind == "O" and words is not distinct:
        merged, words = pd.factorize(words)
        codes = merged[codes]
    contents.recalls = events.positions_by_word(study, recall, codes, words)
    numeric = distinct[codes[study.rows]] if distinct.dtype.kind in "iu" else None
    if table.has("item_index"):
        mend = "give the word's row of the pool, from 0"
        index = table.whole("item_index", study.rows, 0, mend)
        contents.presented = study.matrix(index, -1)
        stated = table.numbers("item_index", recall.rows, mend)
        positions = contents.recalls[recall.present]
        wrong = (positions > 0) & (stated >= 0)
        wrong &= stated != contents.presented[recall.list, np.maximum(positions - 1, 0)]
        table.refuse("item_index", wrong, "that item's study row has another", recall.rows)
        if numeric is None or (numeric != index).any():
            contents.words, wrong = items.word_pool(index, words[codes[study.rows]])
            table.refuse("item_index", wrong, "another word has that number", study.rows)
    elif numeric is None or (numeric != study.order).any():
        contents.words, index = events.sorted_pool(study, codes, words)
        items.check_words(len(contents.words), max(map(len, contents.words)), len(table))
        contents.presented = study.matrix(index, -1)
        contents.numbering = "reader"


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
    columns = dict.fromkeys(table.frame.columns)
    if (name := find_name(wanted, columns)) is None:
        raise unknown("column of times", wanted, columns)
    return name


def _recall_period(table: Table) -> float | None:
    if not table.has("recall_period_ms"):
        return None
    mend = "give the same positive number on every row"
    periods = table.numbers("recall_period_ms", np.arange(len(table)), mend)
    if np.isnan(periods).all():
        return None
    table.refuse("recall_period_ms", (periods != periods[0]) | (periods <= 0), mend)
    return float(periods[0])


def _fields(table: Table, study: Events, taken: set[str | None]) -> dict[str, Array]:
    fields = {}
    for column in table.frame.columns:
        if column in taken or column in ("list_length", "mixed_sources"):
            continue
        name = column.removeprefix(FIELD_PREFIX)
        values = events.study_field(table, column, study)
        if values is not None and not column.startswith("Unnamed: "):
            fields[field_name(name if needs_prefix(name) else column)] = values
    return fields
