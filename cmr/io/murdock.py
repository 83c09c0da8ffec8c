"""Murdock's text: a line of recalled serial positions for each list."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from cmr.data import INTRUSION, RecallData
from cmr.errors import InputError, whole_number
from cmr.io.names import spelled
from cmr.io.number_rows import read_numbers, read_subjects
from cmr.io.reading import Reading

_INTRUSION_CODE = 88
_MOST_PAST_END = 0.002
"""The share of responses past the list's end that are slips of coding, not a wrong length."""


def read(path: Path, list_length: int | None = None, subjects: Any = None) -> Reading:
    rows = read_numbers(path)
    length = _list_length(path, list_length)
    if len(rows.lines) > 1 and not rows.values[-1].any():
        # fr10-2.txt ends with a stray 0.
        rows = rows._replace(values=rows.values[:-1], lines=rows.lines[:-1])
    for line in rows.blank_lines:
        if rows.lines[0] < line < rows.lines[-1]:
            raise InputError(
                f"line {line} is blank, which could be a list without recalls; "
                "write 0 there if it is, or else remove the line"
            )
    rows.refuse(rows.values < 0, f"give positions from 1, and {_INTRUSION_CODE} for an intrusion")
    rows.refuse_gaps()
    off_list = rows.values > length
    past_end = off_list & (rows.values != _INTRUSION_CODE)
    if past_end.sum() > max(1, _MOST_PAST_END * np.count_nonzero(rows.values)):
        rows.refuse(
            past_end,
            f"{past_end.sum():,} positions are past the end of a list of {length}, "
            f"so check {spelled('list_length', 'N')}",
        )
    subject = None if subjects is None else read_subjects(subjects, len(off_list))
    return Reading(RecallData(np.where(off_list, INTRUSION, rows.values), length, subject=subject))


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
