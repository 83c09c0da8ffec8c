"""Files that hold a row of whole numbers for each list."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io.checks import LARGEST_NUMBER, check_padding, reading
from cmr.io.rows import read_labels, read_rows
from cmr.limits import MAX_RESPONSES


class NumberRows(NamedTuple):
    values: Array
    """(rows, most numbers in a row), padded with 0."""
    lines: Array
    """Each row's line in the file, from 1. Blank lines and comments make no row."""
    blank_lines: list[int]

    def refuse(self, wrong: Array, mend: str) -> None:
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise InputError(
                f"line {self.lines[row]}: number {column + 1} is {self.values[row, column]}; {mend}"
            )

    def refuse_gaps(self) -> None:
        ended = np.logical_or.accumulate(self.values == 0, axis=1)
        self.refuse(ended & (self.values != 0), "it follows a 0, which only pads the end of a line")


def read_numbers(path: Path) -> NumberRows:
    rows: dict[int, list[int]] = {}
    blank_lines = []
    for line, cells in enumerate(read_rows(path), 1):
        is_title = not rows and all(cell.strip()[:1].isalpha() for cell in cells[:1])
        if not cells:
            blank_lines.append(line)
        elif len(cells) > MAX_RESPONSES:
            raise InputError(
                f"line {line} has more than {MAX_RESPONSES:,} numbers; give one list a line"
            )
        elif not is_title and not f"{cells[0]} ".startswith("# "):
            rows[line] = whole_numbers(cells, line)
    if not rows:
        raise InputError("it holds no numbers; copy or export it again")
    counts = np.array([*map(len, rows.values())])
    check_padding(len(rows), counts.max(), counts.sum())
    values = np.zeros((len(rows), counts.max()), dtype=np.int32)
    values[np.arange(counts.max()) < counts[:, None]] = [n for row in rows.values() for n in row]
    return NumberRows(values, np.array([*rows]), blank_lines)


def whole_numbers(cells: list[str], line: int) -> list[int]:
    numbers: list[int] = []
    for cell in cells:
        try:
            value = float(cell.replace("−", "-"))
        except ValueError:
            value = np.nan
        if not (value.is_integer() and abs(value) <= LARGEST_NUMBER):
            raise InputError(
                f"line {line}: number {len(numbers) + 1} is {cell[:30]!r}; give only whole "
                "numbers, and start any comment with '# '"
            )
        numbers.append(int(value))
    return numbers


def read_subjects(file: Any, count: int) -> Array:
    """A file with each list's subject on a line."""
    with reading(file) as path:
        labels = read_labels(path)
        if len(labels) != count:
            raise InputError(
                f"it has {len(labels):,} lines, but there are {count:,} lists; "
                "give each list's subject on a line of its own"
            )
        try:
            return np.array(whole_numbers(labels, 0))
        except InputError:
            return np.array(labels, dtype=object)
