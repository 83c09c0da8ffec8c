"""Event tables of BIDS data sets and of cmlreaders: a row for each WORD and REC_WORD."""

import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.io import events, names
from cmr.io.checks import reading, refuse_other_clocks
from cmr.io.events import Events
from cmr.io.quoting import quoted
from cmr.io.reading import NO_NUMBERS, Reading
from cmr.io.table import Table, as_table

_OTHER_NAMES = {
    "trial_type": ("type",),
    "item_name": ("item", "word"),
    "item_num": ("itemno", "wordno"),
    "subject": ("participant_id",),
}
_KNOWN = (*_OTHER_NAMES, "onset", "mstime", "rectime", "trial", "list", "session", "serialpos")
_NOT_FIELDS = {*_KNOWN, "duration", "sample", "stim_file", "list_length", "response_time"}
_NOT_FIELDS |= {"answer", "test_x", "test_y", "test_z", "recalled", "intrusion", "eegoffset"}
_NOT_FIELDS -= {"trial", "session"}
_STUDY, _RECALL, _START = "WORD", "REC_WORD", "REC_START"

Columns = Mapping[str, str] | None


def read(given: Any, group: str | None = None, columns: Columns = None) -> Reading:
    if isinstance(given, Path) and given.is_dir():
        table, files = _read_folder(given, group, columns)
    else:
        table = _list_events(given, group, columns)
        files = np.zeros(len(table), dtype=np.int64)
    if not (_phases(table) == _STUDY).any():
        raise InputError(f"no {_STUDY} event has a trial above 0, so there are no lists")
    subjects = table.complete_labels("subject").distinct.tolist()
    names.refuse_two_spellings(names.spelt_alike(subjects))
    table, lists = _tested_lists(table, files)
    phases, onsets = _phases(table), table.frame["onset"].to_numpy()
    order = np.unique(onsets, return_inverse=True)[1]
    study, recall = events.gather(table, lists, phases == _STUDY, phases == _RECALL, order, "trial")
    _refuse_lost_and_doubled_events(table, study, recall)
    numbers = _pool_rows(table, study)
    fields = {}
    for name in table.frame.columns:
        if name not in _NOT_FIELDS and not name.startswith("Unnamed: "):
            with suppress(InputError):  # cmlreaders has columns of lists and dicts.
                fields[names.field_name(name)] = study.field(table.labels(name))
    starts = _recall_starts(phases == _START, lists, onsets, recall)
    times = np.round(1000 * (onsets[recall.rows] - starts[recall.list]), 6)
    if table.has("rectime"):
        stated = table.numbers("rectime", recall.rows, "give ms since recall began")
        times = np.where(stated >= 0, stated, times)
    refuse_other_clocks("the time of recall", recall.matrix(times, 0), recall.present, "check it")
    data = RecallData(
        subject=table.labels("subject").at(study.first_rows),
        times=recall.matrix(times, 0),
        fields={name: values for name, values in fields.items() if values is not None},
        **events.score(table, study, recall, "item_name", "item_num", numbers),
    )
    return Reading(data, why_unnumbered=NO_NUMBERS if numbers is None else "")


def _phases(table: Table) -> Array:
    codes, kinds = table.labels("trial_type")
    phases = {names.bare(phase): phase for phase in (_STUDY, _RECALL, _START)}
    return np.array([*(phases.get(names.bare(str(kind)), "") for kind in kinds), ""])[codes]


def _entity(name: str, key: str) -> str:
    """The label in a file's name, such as A1 in sub-A1_events.tsv."""
    found = re.search(rf"(?:^|_){key}-([^_.]+)", name)
    return found[1] if found else ""


def _list_events(given: Any, sheet: str | None, columns: Columns) -> Table:
    """One file's study and recall events, without practice, and with `onset` in seconds."""
    table = as_table(given, sheet).named(_KNOWN, columns)
    for name, others in _OTHER_NAMES.items():
        table = table.with_one_of(name, *others)
    clock = "mstime" if table.has("mstime") and not table.has("onset") else "onset"
    table.require(("trial_type", "item_name", clock))
    table = table.only(_phases(table) != "")
    everything, mend = np.arange(len(table)), "give the list's number, or 0 for practice"
    has_both = table.has("list") and table.has("trial")
    if has_both and not (table.numbers("trial", everything, mend) > 0).any():
        table = table.holding(table.frame.drop(columns="trial"))
    table = table.with_one_of("trial", "list")
    table.require(("trial",))
    onsets = table.numbers(clock, everything, "give the event's time")
    trials = table.numbers("trial", everything, mend)
    # Final free recall comes after every list, and belongs to none.
    phases, is_last = _phases(table), onsets > np.max(onsets, initial=-np.inf, where=trials > 0)
    is_final = np.isnan(trials) & ((phases == _START) | ((phases == _RECALL) & is_last))
    table.refuse("trial", (trials != np.floor(trials)) & ~is_final, mend)
    table.refuse(clock, ~np.isfinite(onsets) & (trials > 0), "give the event's time")
    if clock == "mstime":
        onsets = (onsets - np.min(onsets, initial=np.inf, where=trials > 0)) / 1000
    if table.has("session") and (sessions := table.labels("session").codes).max(initial=-1) >= 0:
        table.refuse("session", (sessions < 0) & (trials > 0), "every event of a list needs one")
    words = table.frame["item_name"].astype(object)
    frame = table.frame.assign(onset=onsets, item_name=words.mask(words == "n/a"))[trials > 0]
    name = given.name if isinstance(given, Path) else ""
    subject, session = _entity(name, "sub"), _entity(name, "ses")
    if not table.has("subject"):
        frame = frame.assign(
            subject=(quoted(subject) if table.is_text else subject) if subject else 0
        )
    if session and not table.has("session"):
        frame = frame.assign(session=int(session) if session.isdecimal() else session)
    return table.holding(frame)


def _read_folder(folder: Path, task: str | None, columns: Columns) -> tuple[Table, Array]:
    paths = [
        path
        for ending in ("events", "beh")
        for path in sorted(folder.rglob(f"*_{ending}.tsv"))
        if not any(
            part.startswith(".") or part in ("derivatives", "sourcedata")
            for part in path.relative_to(folder).parts
        )
    ]
    if not paths:
        raise InputError(
            "this folder has no BIDS files (*_events.tsv or *_beh.tsv); give the names of files"
        )
    tasks = sorted({_entity(path.name, "task") for path in paths})
    wanted = tasks if task is None else [name.strip() for name in task.split(",")]
    if task is None and len(tasks) > 1:
        raise InputError(
            f"it holds several tasks ({', '.join(tasks)}); choose with "
            f"{names.spelled('group', 'TASK')}, with commas between several"
        )
    for name in set(wanted).difference(tasks):
        raise unknown("task", name, tasks)
    sessions: dict[Any, tuple[Path, pd.DataFrame]] = {}
    for path in paths:
        if _entity(path.name, "task") in wanted:
            with reading(path):
                table = _list_events(path, None, columns)
            # One session is often stored again, under beh or for each kind of recording.
            key = [_entity(path.name, each) for each in ("sub", "ses", "task", "run")]
            studied = table.frame["item_name"][_phases(table) == _STUDY]
            sessions.setdefault((*key, *studied) if key[0] else path, (path, table.frame))
    paths = [path for path, _ in sessions.values()]
    frame = pd.concat([frame for _, frame in sessions.values()], keys=range(len(paths)))
    table = Table(frame, lambda at: f"row {at[1]} of {paths[at[0]].relative_to(folder)}", True)
    return table, frame.index.get_level_values(0).to_numpy()


def _refuse_lost_and_doubled_events(table: Table, study: Events, recall: Events) -> None:
    words = table.labels("item_name", words=True).codes
    table.refuse("onset", study.tied, "another word of its list has it too", study.rows)
    again = recall.tied & (np.diff(words[recall.rows], prepend=-2) == 0)
    table.refuse("onset", again, "this response is there twice; remove one", recall.rows)
    if table.has("serialpos"):
        stated = table.numbers("serialpos", study.rows, "give the serial position")
        counted = np.nonzero(study.present)[1] + min(
            1, np.min(stated, initial=1, where=stated >= 0)
        )
        mend = f"its list lacks an earlier {_STUDY} event, or has one too many"
        table.refuse("serialpos", (stated >= 0) & (stated != counted), mend, study.rows)


def _pool_rows(table: Table, study: Events) -> Array | None:
    """Each row's item_num, counted from 0, if every studied word has one of its own."""
    if not table.has("item_num"):
        return None
    mend = "give the word's pool number from 1, or -1 for an intrusion"
    numbers = events.stated_numbers(table, "item_num", np.arange(len(table)), mend) - 1
    codes, words = events.word_labels(table, "item_name")
    pairs = pd.DataFrame({"number": numbers, "word": codes}).iloc[study.rows].drop_duplicates()
    pairs = pairs.assign(word=[*map(names.bare, words[pairs["word"]])]).drop_duplicates()
    return numbers if pairs["number"].min() >= 0 and pairs["number"].is_unique else None


def _tested_lists(table: Table, files: Array) -> tuple[Table, Array]:
    """The rows of lists that reached their recall period, and each one's list."""
    columns = filter(table.has, ("subject", "experiment", "session"))
    keys = [events.study_order(table.labels(name)) + 1 for name in columns]
    lists = events.number_lists([*keys, files, table.labels("trial").ranks()])
    phases = _phases(table)
    keep = np.isin(lists, lists[phases != _STUDY]) | ~np.isin(files, files[phases == _START])
    if not keep.all():
        warnings.warn(
            f"left out {len(np.unique(lists[~keep]))} list(s) with no recall period, the first at "
            f"{table.where(int(keep.argmin()))}: the session or the file was cut short",
            stacklevel=7,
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
