"""BIDS events as PEERS has them: a file for each session, and a row for each event."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io import events, items
from cmr.io.checks import reading
from cmr.io.columns import Table
from cmr.io.contents import Contents, field_name, plain_name
from cmr.io.events import Events
from cmr.io.options import Options
from cmr.io.table_reader import as_table

_REQUIRED = ("onset", "trial_type", "trial", "item_name", "item_num")
_NOT_FIELDS = {
    *("onset", "duration", "sample", "stim_file", "trial_type", "item_name", "item_num"),
    *("subject", "list", "answer", "test_x", "test_y", "test_z", "list_length"),
}
_STUDY, _RECALL, _START = "WORD", "REC_WORD", "REC_START"


def read(given: Path | pd.DataFrame, options: Options) -> Contents:
    if isinstance(given, Path) and given.is_dir():
        table, files = _read_folder(given)
    else:
        table = _list_events(given)
        files = np.zeros(len(table), dtype=np.int64)
    if not (_phases(table) == _STUDY).any():
        raise InputError(f"no {_STUDY} event has a trial above 0, so there are no lists")
    table, lists = _tested_lists(table, files)
    phases, count = _phases(table), int(lists.max()) + 1
    everything = np.arange(len(table))
    onsets = table.numbers("onset", everything, "give seconds")
    table.refuse("onset", ~np.isfinite(onsets), "give seconds")
    order = np.unique(onsets, return_inverse=True)[1]
    study, recall = (
        Events(rows, lists, order[rows], count)
        for rows in (np.flatnonzero(phases == _STUDY), np.flatnonzero(phases == _RECALL))
    )
    for phase in (study, recall):
        table.refuse("onset", phase.tied, "another word of its list has it too", phase.rows)
    events.lay_out(table, study, recall, "trial")

    numbers = np.full(len(table), -1)
    mend = "give the word's pool number from 1, or -1 for an intrusion"
    numbers[study.rows] = table.whole("item_num", study.rows, 1, mend)
    numbers[recall.rows] = table.whole("item_num", recall.rows, -999, mend)
    positions = events.serial_positions(study, recall, numbers)
    subject, first = table.complete_labels("subject"), study.first_rows
    fields = {
        field_name(name): events.study_field(table, name, study)
        for name in table.frame.columns
        if name not in _NOT_FIELDS and not name.startswith("Unnamed: ")
    }
    starts = _recall_starts(phases == _START, lists, onsets, recall)
    return Contents(
        positions,
        study.counts,
        study.matrix(numbers[study.rows] - 1, -1),
        subject=subject.distinct[subject.codes[first]],
        times=recall.matrix(np.round(1000 * (onsets[recall.rows] - starts[recall.list]), 6), 0),
        words=_words(table, study, recall, numbers, positions[recall.present]),
        fields={name: values for name, values in fields.items() if values is not None},
        first_number=1,
        place=lambda row: f"the list that starts at {table.where(first[row])}",
    )


def _phases(table: Table) -> Array:
    codes, kinds = table.labels("trial_type")
    phases = {plain_name(phase): phase for phase in (_STUDY, _RECALL, _START)}
    found = (phases.get(plain_name(items.folded(str(kind))), "") for kind in kinds)
    return np.array([*found, ""])[codes]


def _list_events(given: Path | pd.DataFrame) -> Table:
    """One file's study and recall events, without practice."""
    table = as_table(given, _REQUIRED, words="item_name")
    table.rename((*_NOT_FIELDS, *_REQUIRED, "session"), _REQUIRED)
    table = table.only(_phases(table) != "")
    mend = "give the list's number, or 0 for practice"
    table = table.only(table.whole("trial", np.arange(len(table)), -(2**31), mend) > 0)
    for column, entity in {"subject": "sub", "session": "ses"}.items():
        named = re.search(
            rf"(?:^|_){entity}-([^_]+)", given.name if isinstance(given, Path) else ""
        )
        if not table.has(column) and (named or column == "subject"):
            label = named[1] if named else "0"
            is_number = label.isdecimal() and (column == "session" or not named)
            table.frame = table.frame.assign(**{column: int(label) if is_number else label})
    return table


def _read_folder(folder: Path) -> tuple[Table, Array]:
    paths = sorted(
        path
        for path in folder.rglob("*_events.tsv")
        if not any(
            part.startswith(".") or part in ("derivatives", "sourcedata")
            for part in path.relative_to(folder).parts
        )
    )
    if not paths:
        raise InputError("this folder has no BIDS files (*_events.tsv); give the name of a file")
    frames = []
    for path in paths:
        with reading(path):
            frames.append(_list_events(path).frame)
    frame = pd.concat(frames, keys=range(len(frames)))
    table = Table(frame, lambda at: f"row {at[1]} of {paths[at[0]].relative_to(folder)}")
    return table, frame.index.get_level_values(0).to_numpy()


def _tested_lists(table: Table, files: Array) -> tuple[Table, Array]:
    """The rows of lists that reached their recall period, and each one's list."""
    names = [name for name in ("subject", "session") if table.has(name)]
    keys = [table.labels(name).ranks() + 1 for name in names]
    lists = events.number_lists([*keys, files, table.labels("trial").ranks()])
    phases = _phases(table)
    keep = np.isin(lists, lists[phases != _STUDY]) | ~np.isin(files, files[phases == _START])
    if not keep.all():
        warnings.warn(
            f"left out {len(np.unique(lists[~keep]))} list(s) with no recall period, the first at "
            f"{table.where(int(keep.argmin()))}: the session or the file was cut short",
            stacklevel=5,
        )
    table.refuse("trial", ~np.isin(lists, lists[phases == _STUDY]), f"it has no {_STUDY} events")
    return table.only(keep), np.unique(lists[keep], return_inverse=True)[1]


def _recall_starts(is_start: Array, lists: Array, onsets: Array, recall: Events) -> Array:
    """Each list's last start of recall before its first response, or NaN."""
    first_response = np.full(len(recall.counts), np.inf)
    np.minimum.at(first_response, recall.list, onsets[recall.rows])
    in_time = is_start & (onsets <= first_response[lists])
    starts = np.full(len(recall.counts), np.nan)
    np.fmax.at(starts, lists[in_time], onsets[in_time])
    return starts


def _words(table: Table, study: Events, recall: Events, numbers: Array, positions: Array) -> Array:
    """The word pool, after checking the names against the numbers."""
    codes, distinct = table.labels("item_name")
    table.refuse("item_name", codes[study.rows] < 0, "every studied word needs one", study.rows)
    names = np.append(events.word_text(distinct), "")
    loose = events.loose_codes(names)[codes]
    pool, _ = items.word_pool(numbers[study.rows] - 1, names[codes[study.rows]])
    name_of_number = np.zeros(len(pool), dtype=loose.dtype)
    name_of_number[numbers[study.rows][::-1] - 1] = loose[study.rows][::-1]
    rows = np.concatenate([study.rows, recall.rows[positions > 0]])
    wrong = (name_of_number[numbers[rows] - 1] != loose[rows]) & (codes[rows] >= 0)
    table.refuse("item_name", wrong, "another word has its item_num", rows)
    return pool
