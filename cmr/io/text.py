"""Text files without a header: rows of numbers, and one label a line."""

import csv
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io.checks import LARGEST_NUMBER, check_padding, parsing, reading
from cmr.io.quoting import cell_text
from cmr.limits import MAX_RESPONSES

_SAMPLE_LETTERS = 2**18
_SAMPLE_LINES = 200


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig")


def first_lines(path: Path) -> list[str]:
    with open_text(path) as file:
        sample = file.read(_SAMPLE_LETTERS)
    if "\0" in sample:
        raise InputError("it holds zero bytes, so it is damaged or not UTF-8; save it as UTF-8")
    return sample.removesuffix("\n").split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]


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


def number_rows(path: Path) -> NumberRows:
    """Whole numbers, with spaces, tabs, commas or semicolons between them."""
    numbers: list[int] = []
    lines: list[int] = []
    counts, blank_lines = [], []
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            cells = _cells(line)
            if not cells:
                blank_lines.append(number)
                continue
            if line.startswith("# ") or (not lines and _is_title(cells)):
                continue
            if len(cells) > MAX_RESPONSES:
                raise InputError(
                    f"line {number} has more than {MAX_RESPONSES:,} numbers; give one list a line"
                )
            numbers += _whole_numbers(cells, number)
            counts.append(len(cells))
            lines.append(number)
    if not lines:
        raise InputError("it holds no numbers; copy or export it again")
    check_padding(len(counts), max(counts), len(numbers))
    values = np.zeros((len(counts), max(counts)), dtype=np.int32)
    values[np.arange(values.shape[1]) < np.array(counts)[:, None]] = numbers
    return NumberRows(values, np.array(lines), blank_lines)


def _cells(line: str) -> list[str]:
    """A line split at one kind of separator, so that "1,013" or 1 013 is never two numbers."""
    line = line.rstrip(",;\t \n")
    delimiter = next((mark for mark in ";\t," if mark in line), None)
    if delimiter is None:
        return line.replace('"', " ").split(maxsplit=MAX_RESPONSES)
    with parsing("a text file of numbers"):
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _is_title(cells: list[str]) -> bool:
    return all(cell.strip()[:1].isalpha() or not cell.strip() for cell in cells)


def _whole_numbers(cells: list[str], line: int) -> list[int]:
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


def label_lines(path: Path) -> list[str]:
    """One label a line. Blank lines are passed over only at the end, where they shift nothing."""
    with open_text(path) as file:
        labels = [cell_text(line) for line in file.read().rstrip().split("\n")]
    if "" in labels:
        raise InputError(f"line {labels.index('') + 1} is blank; fill it in or remove it")
    return labels


def read_subjects(file: Any, count: int) -> Array:
    """A file with each list's subject on a line."""
    with reading(file) as path:
        labels = label_lines(path)
        if len(labels) != count:
            raise InputError(
                f"it has {len(labels):,} lines, but there are {count:,} lists; "
                "give each list's subject on a line of its own"
            )
        try:
            return np.array(_whole_numbers(labels, 0))
        except InputError:
            return np.array(labels, dtype=object)
