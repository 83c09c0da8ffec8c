"""BIDS events as PEERS has them: a file for each session, and a row for each event."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io import events
from cmr.io.checks import reading
from cmr.io.events import Events
from cmr.io.names import field_name, folded, plain_name
from cmr.io.quoting import quoted
from cmr.io.reading import Reading
from cmr.io.table import Table, as_table

_REQUIRED = ("onset", "trial_type", "trial", "item_name", "item_num")
_NOT_FIELDS = {
    *("onset", "duration", "sample", "stim_file", "trial_type", "item_name", "item_num"),
    *("subject", "list", "answer", "test_x", "test_y", "test_z", "list_length"),
}
_STUDY, _RECALL, _START = "WORD", "REC_WORD", "REC_START"


def read(given: Any) -> Reading:
    if isinstance(given, Path) and given.is_dir():
        table, files = _read_folder(given)
    else:
        table = _list_events(given)
        files = np.zeros(len(table), dtype=np.int64)
    if not (_phases(table) == _STUDY).any():
        raise InputError(f"no {_STUDY} event has a trial above 0, so there are no lists")
    table, lists = _tested_lists(table, files)
    phases = _phases(table)
    onsets = table.numbers("onset", np.arange(len(table)), "give seconds")
    table.refuse("onset", ~np.isfinite(onsets), "give seconds")
    order = np.unique(onsets, return_inverse=True)[1]
    study, recall = events.gather(table, lists, phases == _STUDY, phases == _RECALL, order, "trial")
    for phase in (study, recall):
        table.refuse("onset", phase.tied, "another word of its list has it too", phase.rows)

    numbers = np.full(len(table), -1)
    mend = "give the word's pool number from 1, or -1 for an intrusion"
    numbers[study.rows] = table.whole("item_num", study.rows, 1, mend)
    numbers[recall.rows] = events.stated_numbers(table, "item_num", recall.rows, mend)
    fields = {
        field_name(name): study.field(table.labels(name))
        for name in table.frame.columns
        if name not in _NOT_FIELDS and not name.startswith("Unnamed: ")
    }
    starts = _recall_starts(phases == _START, lists, onsets, recall)
    data = RecallData(
        subject=table.complete_labels("subject").at(study.first_rows),
        times=recall.matrix(np.round(1000 * (onsets[recall.rows] - starts[recall.list]), 6), 0),
        fields={name: values for name, values in fields.items() if values is not None},
        **events.score(table, study, recall, "item_name", "item_num", numbers - 1),
    )
    return Reading(data)


def _phases(table: Table) -> Array:
    codes, kinds = table.labels("trial_type")
    phases = {plain_name(phase): phase for phase in (_STUDY, _RECALL, _START)}
    found = (phases.get(plain_name(folded(str(kind))), "") for kind in kinds)
    return np.array([*found, ""])[codes]


def _list_events(given: Any) -> Table:
    """One file's study and recall events, without practice."""
    table = as_table(given).named((*_NOT_FIELDS, *_REQUIRED, "session"), _REQUIRED)
    table = table.only(_phases(table) != "")
    mend = "give the list's number, or 0 for practice"
    table = table.only(table.whole("trial", np.arange(len(table)), -(2**31), mend) > 0)
    name = given.name if isinstance(given, Path) else ""
    subject, session = (re.search(rf"(?:^|_){key}-([^_]+)", name) for key in ("sub", "ses"))
    if not table.has("subject"):
        label = quoted(subject[1]) if subject else "0" if table.is_text else 0
        table = table.holding(table.frame.assign(subject=label))
    if session and not table.has("session"):
        table = table.holding(table.frame.assign(session=re.sub(r"^0+(?=\d+$)", "", session[1])))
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
    table = Table(frame, lambda at: f"row {at[1]} of {paths[at[0]].relative_to(folder)}", True)
    return table, frame.index.get_level_values(0).to_numpy()


def _tested_lists(table: Table, files: Array) -> tuple[Table, Array]:
    """The rows of lists that reached their recall period, and each one's list."""
    names = [name for name in ("subject", "session") if table.has(name)]
    keys = [events.study_order(table.labels(name)) + 1 for name in names]
    lists = events.number_lists([*keys, files, table.labels("trial").ranks()])
    phases = _phases(table)
    keep = np.isin(lists, lists[phases != _STUDY]) | ~np.isin(files, files[phases == _START])
    if not keep.all():
        warnings.warn(
            f"left out {len(np.unique(lists[~keep]))} list(s) with no recall period, the first at "
            f"{table.where(int(keep.argmin()))}: the session or the file was cut short",
            stacklevel=5,
        )
    return table.only(keep), np.unique(lists[keep], return_inverse=True)[1]


def _recall_starts(is_start: Array, lists: Array, onsets: Array, recall: Events) -> Array:
    """Each list's last start of recall before its first response, or NaN."""
    first_response = np.full(len(recall.counts), np.inf)
    np.minimum.at(first_response, recall.list, onsets[recall.rows])
    in_time = is_start & (onsets <= first_response[lists])
    starts = np.full(len(recall.counts), np.nan)
    np.fmax.at(starts, lists[in_time], onsets[in_time])
    return starts
