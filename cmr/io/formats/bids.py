"""Event tables of BIDS data sets and of cmlreaders: a row for each WORD and REC_WORD."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.io import names
from cmr.io.checks import reading, refuse_other_clocks
from cmr.io.formats import events
from cmr.io.formats.event_rows import number_lists, study_order
from cmr.io.formats.reading import Reading
from cmr.io.formats.scoring import word_labels
from cmr.io.tables.table import Table, as_table
from cmr.io.words.pools import word_pool

_OTHER_NAMES = {
    "trial_type": ("type",),
    "item_name": ("item", "word"),
    "item_num": ("itemno", "wordno"),
}
_CLOCKS = ("onset", "mstime", "rectime")
_KNOWN = (*_OTHER_NAMES, *_CLOCKS, "subject", "session", "trial", "list", "serialpos")
_NOT_FIELDS = {*_KNOWN, "duration", "sample", "stim_file", "list_length", "response_time"}
_NOT_FIELDS |= {"answer", "test_x", "test_y", "test_z", "recalled", "intrusion", "eegoffset"}
_NOT_FIELDS = _NOT_FIELDS - {"trial", "session", "subject"} | {"file_number", "item_index"}
_STUDY, _RECALL, _START = "WORD", "REC_WORD", "REC_START"

Columns = Mapping[str, str] | None


def read(given: Any, group: str | None = None, columns: Columns = None) -> Reading:
    if isinstance(given, Path) and given.is_dir():
        table = _read_folder(given, group, columns)
    else:
        table = _list_events(as_table(given, group), columns)
    if not (table.frame["trial_type"] == _STUDY).any():
        raise InputError(f"no {_STUDY} event has a trial above 0, so there are no lists")
    subjects = table.complete_labels("subject").distinct.tolist()
    names.refuse_two_spellings(names.spelt_alike(subjects))
    table, lists = _tested_lists(table)
    phases = table.frame["trial_type"].to_numpy()
    # psifr's columns, which the builder reads.
    by_phase = table.frame["onset"].groupby([lists, phases])
    new = {
        "list_index": lists,
        "list": pd.Series(lists).groupby(table.labels("subject").codes).rank("dense").to_numpy(),
        "position": by_phase.rank(method="first").to_numpy(),
        "item": table.frame["item_name"].array,
        "time_ms": _times(table, lists, phases),
        **_pool_numbers(table, phases == _STUDY),
    }
    _refuse_lost_and_doubled_events(table, lists, phases, new["position"])
    frame = table.frame.drop(columns=[*_NOT_FIELDS], errors="ignore").assign(**new)
    keep = phases != _START
    found = events.build(table.holding(frame[keep]), phases[keep] == _STUDY, "time_ms")
    refuse_other_clocks("the time of recall", found.data, "check it")
    return found


def _entity(name: str, key: str) -> str:
    """The label in a file's name, such as A1 in sub-A1_events.tsv."""
    found = re.search(rf"(?:^|_){key}-([^_.]+)", name)
    return found[1] if found else ""


def _list_events(table: Table, columns: Columns) -> Table:
    """One file's study and recall events, without practice, and with `onset` in seconds."""
    table = table.named(_KNOWN, columns)
    for name, others in _OTHER_NAMES.items():
        table = table.with_one_of(name, *others)
    table = table.with_one_of("subject", names.find_subject(table.frame.columns))
    clock = "mstime" if table.has("mstime") and not table.has("onset") else "onset"
    table.require(("trial_type", "item_name", clock))
    codes, kinds = table.labels("trial_type")
    usual = {names.bare(phase): phase for phase in (_STUDY, _RECALL, _START)}
    phases = np.array([*(usual.get(names.bare(str(kind)), "") for kind in kinds), ""])[codes]
    table, phases = table.only(phases != ""), phases[phases != ""]
    mend = "give the list's number, or 0 for practice"
    if table.has("list") and table.has("trial") and not (table.numbers("trial", mend) > 0).any():
        table = table.holding(table.frame.drop(columns="trial"))
    table = table.with_one_of("trial", "list")
    table.require(("trial",))
    onsets, trials = table.numbers(clock, "give the event's time"), table.numbers("trial", mend)
    # Final free recall comes after every list, and belongs to none.
    is_last = onsets > np.max(onsets, initial=-np.inf, where=trials > 0)
    is_final = np.isnan(trials) & ((phases == _START) | ((phases == _RECALL) & is_last))
    table.refuse("trial", (trials != np.floor(trials)) & ~is_final, mend)
    table.refuse(clock, ~np.isfinite(onsets) & (trials > 0), "give the event's time")
    if clock == "mstime":
        onsets = (onsets - np.min(onsets, initial=np.inf, where=trials > 0)) / 1000
    if table.has("session") and (sessions := table.labels("session").codes).max(initial=-1) >= 0:
        table.refuse("session", (sessions < 0) & (trials > 0), "every event of a list needs one")
    words = table.frame["item_name"].astype(object)
    new = {"onset": onsets, "trial_type": phases, "item_name": words.mask(words == "n/a")}
    table = table.holding(table.frame.assign(**new, file_number=0)[trials > 0])
    if session := _entity(table.file_name, "ses"):
        table = table.with_label("session", int(session) if session.isdecimal() else session)
    return table.with_label("subject", _entity(table.file_name, "sub") or 0)


def _read_folder(folder: Path, task: str | None, columns: Columns) -> Table:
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
                table = _list_events(as_table(path), columns)
            # One session is often stored again, under beh or for each kind of recording.
            key = [_entity(path.name, each) for each in ("sub", "ses", "task", "run")]
            studied = table.frame["item_name"][table.frame["trial_type"] == _STUDY]
            sessions.setdefault((*key, *studied) if key[0] else path, (path, table.frame))
    paths = [path for path, _ in sessions.values()]
    frame = pd.concat([frame for _, frame in sessions.values()], keys=range(len(paths)))
    frame["file_number"] = frame.index.get_level_values(0)
    return Table(frame, lambda at: f"row {at[1]} of {paths[at[0]].relative_to(folder)}", True)


def _tested_lists(table: Table) -> tuple[Table, Array]:
    """The rows of lists that reached their recall period, and each one's list."""
    columns = filter(table.has, ("subject", "experiment", "session", "file_number", "trial"))
    lists = number_lists([study_order(table.labels(name)) + 1 for name in columns])
    phases, files = table.frame["trial_type"].to_numpy(), table.frame["file_number"].to_numpy()
    keep = np.isin(lists, lists[phases != _STUDY]) | ~np.isin(files, files[phases == _START])
    if not keep.all():
        warnings.warn(
            f"left out {len(np.unique(lists[~keep]))} list(s) with no recall period, the first at "
            f"{table.where(int(keep.argmin()))}: the session or the file was cut short",
            stacklevel=7,
        )
    return table.only(keep), lists[keep]


def _times(table: Table, lists: Array, phases: Array) -> Array:
    """`rectime`, or else the ms since the list's last start of recall before its first response."""
    onsets, recalled = table.frame["onset"].to_numpy(), phases == _RECALL
    first_response = np.full(lists.max() + 1, np.inf)
    np.minimum.at(first_response, lists[recalled], onsets[recalled])
    in_time = (phases == _START) & (onsets <= first_response[lists])
    starts = np.full(lists.max() + 1, np.nan)
    np.fmax.at(starts, lists[in_time], onsets[in_time])
    times = np.round(1000 * (onsets - starts[lists]), 6)
    if table.has("rectime"):
        stated = table.numbers("rectime", "give ms since recall began")
        times = np.where(stated >= 0, stated, times)
    return times


def _pool_numbers(table: Table, studied: Array) -> dict[str, Array]:
    """The column of pool numbers, if `item_num` gives every studied word one of its own."""
    if not table.has("item_num"):
        return {}
    numbers = table.counts("item_num", "give the word's pool number from 1, or -1 for an intrusion")
    codes, words = word_labels(table, "item_name")
    if numbers[studied].min() < 1 or word_pool(numbers[studied], words[codes[studied]])[1].any():
        return {}
    return {"index_from_1": numbers}


def _refuse_lost_and_doubled_events(
    table: Table, lists: Array, phases: Array, positions: Array
) -> None:
    studied = phases == _STUDY
    mend = f"that list has no {_STUDY} event; check its subject, session and number"
    table.refuse("trial", ~np.isin(lists, lists[studied]), mend)
    words = np.where(studied, -2, table.labels("item_name", words=True).codes)
    keys = pd.DataFrame({"list": lists, "onset": table.frame["onset"].to_numpy(), "word": words})
    again = keys.assign(phase=phases).duplicated().to_numpy()
    table.refuse("onset", again & studied, "another word of its list has it too")
    table.refuse("onset", again & (phases == _RECALL), "this response is there twice; remove one")
    first_response = keys["onset"].where(phases == _RECALL).groupby(lists).transform("min")
    mend = "its list was recalled before this word; if list numbers restart, add a session column"
    table.refuse("onset", studied & (keys["onset"] > first_response).to_numpy(), mend)
    if table.has("serialpos"):
        rows = np.flatnonzero(studied)
        stated = table.numbers("serialpos", "give the serial position", rows)
        wrong = (stated >= 0) & (stated != positions[rows] - (stated == 0).any())
        mend = f"its list lacks an earlier {_STUDY} event, or has one too many"
        table.refuse("serialpos", wrong, mend, rows)
