"""Files that hold a row of whole numbers for each list, with or without a header."""

import re
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cmr.data import arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io import names
from cmr.io.checks import LARGEST_NUMBER, check_padding, reading
from cmr.io.tables.cells import BLANKS, read_labels, read_rows, trimmed

_COMMENT = re.compile(r"\x1a|#(?![A-Z/0]+[!?]|N/A)")  # Not a spreadsheet's #DIV/0!
_TIMES = re.compile(r"rts?#|#rt|time|latency|onset")
_RESPONSES = re.compile(r"r#|o#|rec|resp|out")
_LABELS = {"list", "trial", "session", "condition", "listtype", "listlength", "id", "group"}

Lines = dict[int, list[float]]
"""The numbers on each line, by line number from 1, without comment lines. NA is NaN."""


def read_numbers(path: Path, sheet: str | None = None) -> tuple[Lines, dict[str, Array], list[str]]:
    """Read a matrix file, as its numbers, its columns of labels, and the numbers' column names."""
    rows = {
        line: cells
        for line, cells in enumerate(read_rows(path, sheet), 1)
        if not (cells and _COMMENT.match(cells[0]))
    }
    header: list[str] = []
    columns: list[int] = []
    for line, cells in list(rows.items()):
        if columns or (cells and not _is_text(cells)):
            break
        del rows[line]
        if cells:
            header, columns = cells, _response_columns(cells)
    if not any(rows.values()):
        raise InputError("it holds no numbers; copy or export it again")
    if not columns and 2 < len(header) == max(map(len, rows.values())):
        raise _unclear(header)
    labels = {}
    if others := [n for n in range(len(header)) if columns and n not in columns]:
        rows = {line: row + [""] * (len(header) - len(row)) for line, row in rows.items() if row}
        labels = {header[n].strip(): _typed([row[n] for row in rows.values()]) for n in others}
    if columns:
        end = max(len(header), max(columns) + 1)
        for line, row in rows.items():
            rows[line] = trimmed(["".join(row[n : n + 1]) for n in columns] + row[end:])
    return _whole_numbers(rows), labels, [header[n] for n in columns if n < len(header)]


def padded(rows: list[list[float]]) -> Array:
    """The rows as a matrix, with NaN after short rows."""
    check_padding(len(rows), max(map(len, rows)), sum(map(len, rows)))
    values = arrays.matrix("its numbers", rows, np.nan).astype(float)
    is_empty = np.array([row in ([], [0]) for row in rows])
    # A lone 0 is a list without responses, unless other short rows use 0 as a response.
    if not np.isnan(values[~is_empty]).any():
        values[is_empty] = 0
    elif not (values[~is_empty] == 0).any():
        values[is_empty] = np.nan
    return values


def _is_text(cells: list[str]) -> bool:
    """Whether a row above the numbers is a title or a header, such as subject,1,2,3."""
    first, numbers = (
        cells[0].strip(),
        [int(cell) for cell in cells if re.fullmatch(r" *-?\d{1,9} *", cell)],
    )
    counts = len(numbers) < 2 or numbers in ([*range(len(numbers))], [*range(1, len(numbers) + 1)])
    return counts and (not first or (first not in BLANKS and first[0].isalpha()))


def _response_columns(header: list[str]) -> list[int]:
    """The indices of the response columns: r1, r2 and so on, or else the columns after the labels.

    A title has no response columns.
    """
    numbered = names.numbered_names(header)
    found = [stem for stem in numbered if not _TIMES.search(stem)]
    found = [stem for stem in found if _RESPONSES.match(stem)] or found
    if len(found) > 1:
        raise InputError(
            f"the columns {' and '.join(found)} could each be the responses; keep one set"
        )
    if found:
        return numbered[found[0]]
    plain = [names.plain_name(cell) for cell in header]
    known = [n for n, name in enumerate(plain) if name in _LABELS or names.names_subject(name)]
    if not known or known[0]:
        return []
    if any(plain[known[-1] + 2 :]):
        raise _unclear(header)
    return list(range(known[-1] + 1, max(len(header), known[-1] + 2)))


def _unclear(header: list[str]) -> InputError:
    return InputError(
        f"the header {', '.join(header[:8])} does not say which columns are responses; call them "
        "r1, r2, ..., or if it is a title, start it with '# '. For a row per response, name its "
        f"serial and output positions with {names.pointing('input')}, and likewise output"
    )


def _whole_numbers(rows: dict[int, list[str]]) -> Lines:
    number_of = {cell: _whole_number(cell) for cell in {*chain(*rows.values())}}
    for line, cells in rows.items() if None in number_of.values() else ():
        for place, cell in enumerate(cells, 1):
            if number_of[cell] is None:
                raise InputError(
                    f"line {line}: number {place} is {cell[:30]!r}; give only whole numbers, "
                    "name any other columns in a header, and start any comment with '# '"
                )
    return {line: [number_of[cell] for cell in cells] for line, cells in rows.items()}


def _whole_number(cell: str) -> Any:
    """Parse a cell as a whole number, or as NaN if it is NA or the like. Otherwise return None."""
    if cell.strip() in BLANKS[1:]:
        return np.nan
    try:
        value = float(cell.replace("−", "-"))
    except ValueError:
        return None
    return value if value.is_integer() and abs(value) <= LARGEST_NUMBER else None


def _typed(cells: list[str]) -> Array:
    """Convert labels to integers if all are whole numbers, and otherwise keep them as text."""
    numbers = np.array([*map(_whole_number, cells)])
    if numbers.dtype.kind == "O":
        return np.array([cell.strip() or None for cell in cells], dtype=object)
    return numbers if np.isnan(numbers).any() else numbers.astype(np.int64)


def read_subjects(file: Any, count: int) -> Array:
    """Read a file that gives each list's subject on a line."""
    with reading(file) as path:
        labels = read_labels(path)
        if len(labels) == count + 1 and names.names_subject(labels[0]):
            del labels[0]
        if len(labels) != count:
            raise InputError(
                f"it has {len(labels):,} lines, but there are {count:,} lists; "
                "give each list's subject on a line of its own"
            )
        return _typed(labels)
