"""Files that hold a row of whole numbers for each list, with or without a header."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io import names
from cmr.io.checks import LARGEST_NUMBER, check_padding, reading
from cmr.io.quoting import BLANKS
from cmr.io.rows import read_labels, read_rows, trimmed
from cmr.limits import MAX_RESPONSES

_COMMENT = re.compile(r"\x1a|#(?![A-Z/0]+[!?]|N/A)")  # Not a spreadsheet's #DIV/0!
_LABELS = {"list", "trial", "session", "condition", "listtype", "listlength", "id", "group"}


class NumberRows(NamedTuple):
    values: Array
    """(rows, most numbers in a row) float, padded with 0. NaN where the file says NaN or NA."""
    lines: Array
    """Each row's line in the file, from 1. Blank lines and comments make no row."""
    blank_lines: list[int]
    labels: dict[str, list[str]]
    """The other columns that a header names."""
    has_header: bool
    width_of_last: int

    def refuse(self, wrong: Array, mend: str) -> None:
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            value = self.values[row, column]
            raise InputError(f"line {self.lines[row]}: number {column + 1} is {value:.0f}; {mend}")

    def refuse_gaps(self) -> None:
        ended = np.logical_or.accumulate(self.values == 0, axis=1)
        self.refuse(ended & (self.values != 0), "it follows a 0, which only pads the end of a line")

    def refuse_unnamed_labels(self) -> None:
        """Subject or list numbers in the first columns would pass for items."""
        for column, steps in enumerate(np.diff(self.values[:, :2], axis=0).T, 1):
            counts = len(steps) >= 5 and (steps == 1).mean() > 2 / 3
            rises = len(steps) >= 9 and (steps >= 0).all() and 0 < (steps > 0).mean() <= 0.5
            if not self.has_header and (counts or (rises and column == 1)):
                raise InputError(
                    f"column {column} looks like subject or list numbers; remove it, or add a "
                    "header such as subject,list,r1,r2,... that says which columns are responses"
                )


def read_numbers(path: Path, sheet: str | None = None) -> NumberRows:
    rows: dict[int, list[str]] = {}
    blank_lines: list[int] = []
    header: list[str] = []
    columns = None
    for line, cells in enumerate(read_rows(path, sheet), 1):
        if not cells:
            blank_lines.append(line)
        elif len(cells) > MAX_RESPONSES:
            raise InputError(
                f"line {line} has more than {MAX_RESPONSES:,} numbers; give one list a line"
            )
        elif _COMMENT.match(cells[0]):
            continue
        elif rows or columns or not _is_text(cells):
            rows[line] = cells
        else:
            header, columns = cells, _response_columns(cells)
    if not rows:
        raise InputError("it holds no numbers; copy or export it again")
    labels = {}
    if columns:
        labels = {
            name.strip(): ["".join(row[column : column + 1]) for row in rows.values()]
            for column, name in enumerate(header)
            if column not in columns
        }
        for line, row in rows.items():
            picked = ["".join(row[column : column + 1]) for column in columns]
            rows[line] = trimmed(picked + row[max(len(header), max(columns) + 1) :])
    numbers = [whole_numbers(cells, line) for line, cells in rows.items()]
    counts = np.array([*map(len, numbers)])
    check_padding(len(rows), counts.max(), counts.sum())
    values = np.zeros((len(rows), counts.max()))
    values[np.arange(counts.max()) < counts[:, None]] = [n for row in numbers for n in row]
    return NumberRows(values, np.array([*rows]), blank_lines, labels, bool(columns), counts[-1])


def _is_text(cells: list[str]) -> bool:
    """Whether a row above the numbers is a title or a header, such as subject,1,2,3."""
    first, numbers = (
        cells[0].strip(),
        [int(cell) for cell in cells if re.fullmatch(r" *-?\d{1,9} *", cell)],
    )
    counts = len(numbers) < 2 or numbers in ([*range(len(numbers))], [*range(1, len(numbers) + 1)])
    return counts and (not first or (first not in BLANKS and first[0].isalpha()))


def _response_columns(header: list[str]) -> list[int] | None:
    """The columns such as r1, r2, in order, or those after the labels; None for a title."""
    plain = [names.plain_name(cell) for cell in header]
    stems = [re.sub(r"\d+", "#", name) for name in plain]
    for stem, count in Counter(stem for stem in stems if "#" in stem).most_common(1):
        if count > 1:
            columns = [column for column, each in enumerate(stems) if each == stem]
            return sorted(columns, key=lambda n: [*map(int, re.findall(r"\d+", plain[n]))])
    known = [n for n, name in enumerate(plain) if name in _LABELS or names.find_subject([name])]
    if not known or known[0]:
        return None
    return list(range(known[-1] + 1, max(len(header), known[-1] + 2)))


def whole_numbers(cells: list[str], line: int) -> list[float]:
    """The cells as numbers, with NaN for the likes of NA."""
    numbers: list[float] = []
    for cell in cells:
        try:
            value = float(cell.replace("−", "-"))
        except ValueError:
            value = np.nan
        is_missing = cell.strip() in BLANKS[1:]
        if not (is_missing or (value.is_integer() and abs(value) <= LARGEST_NUMBER)):
            raise InputError(
                f"line {line}: number {len(numbers) + 1} is {cell[:30]!r}; give only whole "
                "numbers, name any other columns in a header, and start any comment with '# '"
            )
        numbers.append(value)
    return numbers


def label_values(cells: list[str]) -> Array:
    """Labels as whole numbers if they all are, and otherwise as text."""
    try:
        numbers = np.array(whole_numbers(cells, 0))
    except InputError:
        return np.array([cell.strip() or None for cell in cells], dtype=object)
    return numbers if np.isnan(numbers).any() else numbers.astype(np.int64)


def read_subjects(file: Any, count: int) -> Array:
    """A file with each list's subject on a line."""
    with reading(file) as path:
        labels = read_labels(path)
        if len(labels) == count + 1 and names.find_subject(labels[:1]):
            del labels[0]
        if len(labels) != count:
            raise InputError(
                f"it has {len(labels):,} lines, but there are {count:,} lists; "
                "give each list's subject on a line of its own"
            )
        return subject_labels(labels)


def subject_labels(cells: list[str]) -> Array:
    subjects = label_values(cells)
    names.refuse_two_spellings(names.spelt_alike(dict.fromkeys(subjects.tolist())))
    return subjects
