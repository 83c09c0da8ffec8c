"""A row of recalled serial positions for each list, as in Murdock's text and in spreadsheets."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from cmr.data import INTRUSION, RecallData
from cmr.errors import InputError, whole_number
from cmr.io.names import field_name, find_name, find_subject, spelled
from cmr.io.number_rows import NumberRows, label_values, read_numbers, read_subjects, subject_labels
from cmr.io.position_codes import usual_codes
from cmr.io.reading import Reading

_INTRUSION_CODE = 88
_MOST_PAST_END = 0.002
"""The share of responses past the list's end that are slips of coding, not a wrong length."""


def read(
    path: Path, group: str | None = None, list_length: int | None = None, subjects: Any = None
) -> Reading:
    rows = read_numbers(path, group)
    labels = {name: cells for name, cells in rows.labels.items() if name}
    stated = labels.pop(find_name("list_length", labels) or "", None)
    length = _list_length(path, list_length) if stated is None else label_values(stated)
    if not rows.labels:
        rows = _without_stray_lines(rows)
    rows.refuse_unnamed_labels()
    rows = rows._replace(values=usual_codes("these rows", rows.values))
    rows.refuse_gaps()
    if np.ndim(length) and np.asarray(length).dtype.kind == "O":
        raise InputError("the column of list lengths needs a whole number in every row")
    off_list = rows.values > np.reshape(length, (-1, 1))
    past_end = off_list & (rows.values != _INTRUSION_CODE)
    if past_end.sum() > max(1, _MOST_PAST_END * np.count_nonzero(rows.values)):
        rows.refuse(
            past_end,
            f"{past_end.sum():,} positions are past the end of a list of {np.max(length)}, "
            f"so check {spelled('list_length', 'N')}",
        )
    subject = None
    if subjects is not None:
        subject = read_subjects(subjects, len(off_list))
    elif name := find_subject(labels) or find_name("id", labels):
        subject = subject_labels(labels.pop(name))
    fields = {field_name(name): label_values(cells) for name, cells in labels.items()}
    recalls = np.where(off_list, INTRUSION, rows.values)
    return Reading(RecallData(recalls, length, subject=subject, fields=fields))


def _without_stray_lines(rows: NumberRows) -> NumberRows:
    if len(rows.lines) > 1 and rows.width_of_last == 1 and not rows.values[-1].any():
        # fr10-2.txt ends with a stray 0.
        rows = rows._replace(values=rows.values[:-1], lines=rows.lines[:-1])
    for line in rows.blank_lines:
        if rows.lines[0] < line < rows.lines[-1]:
            raise InputError(
                f"line {line} is blank, which could be a list without recalls; "
                "write 0 there if it is, or else remove the line"
            )
    return rows


def _list_length(path: Path, given: int | None) -> int:
    named = re.match(r"fr(\d+)-", path.name, re.IGNORECASE)
    if given is None and named is None:
        raise InputError(
            "lines of serial positions do not say how long the lists were; "
            f"give {spelled('list_length', 'N')}, or if these are studied word-pool numbers, "
            f"{spelled('recalls', 'FILE')}"
        )
    length = int(named[1]) if given is None and named else given
    # In a longer list, the code for an intrusion would be a position too.
    return whole_number("the list length of Murdock text", length, 1, _INTRUSION_CODE - 1)
