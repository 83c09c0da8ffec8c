"""Read a CSV, TSV or xlsx table as people save it."""

import csv
import re
import warnings
from collections.abc import Collection
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io.checks import check_expansion, parsing
from cmr.io.columns import Table, factorized
from cmr.io.contents import plain_name
from cmr.io.options import spelled
from cmr.io.quoting import BLANKS, cell_text
from cmr.io.text import first_lines
from cmr.io.workbook import WORKBOOK_SUFFIXES, sheets_as_csv

# A leading zero or more than 18 digits mark a label, which no number would keep intact.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d{0,17})(?:\.\d*)?|\.\d+|inf)(?:[eE][-+]?\d+)?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"-?\d+(?:,\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"-?(?:[1-9]\d{0,2},\d{3}|\d+)", re.ASCII)


class Header(NamedTuple):
    matches: int
    """How many of the required columns it has."""
    row: int
    delimiter: str
    names: list[str]
    sample: list[list[str]]


def as_table(
    given: Path | pd.DataFrame, required: Collection[str], words: str, sheet: str | None = None
) -> Table:
    """The table whose header has the `required` columns. The column `words` is never a boolean."""
    if isinstance(given, Path) and given.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_sheet(given, required, words, sheet)
    if sheet is not None:
        raise InputError(f"only a workbook has sheets; leave out {spelled('group', sheet)}")
    if isinstance(given, pd.DataFrame):
        named = [name for name in given.index.names if name and name not in given.columns]
        return Table(given.reset_index(named) if named else given)
    header = _find_header(first_lines(given), required)
    _check_text(given, header)
    return Table(_read(given, header, required, words))


def _read_sheet(path: Path, required: Collection[str], words: str, wanted: str | None) -> Table:
    texts = sheets_as_csv(path, wanted)
    headers = {
        name: _find_header([line.rstrip("\r\n") for line in islice(StringIO(text), 200)], required)
        for name, text in texts.items()
    }
    best = max((header.matches for header in headers.values()), default=0)
    names = [name for name, header in headers.items() if header.matches == best]
    if len(names) > 1 and best == len(required):
        raise InputError(
            f"several sheets hold data ({', '.join(names)}); choose with {spelled('group', 'NAME')}"
        )
    if not names:
        raise InputError("the workbook has no sheets; export it again")
    text, header = texts[names[0]], headers[names[0]]
    check_expansion("its cells", 8 * text.count("\n") * len(header.names), len(text), 100)
    frame = _read(StringIO(text), header, required, words)
    return Table(frame, lambda row: f"row {row} of sheet {names[0]}")


def _find_header(lines: list[str], required: Collection[str]) -> Header:
    """The first line, and the delimiter, that give the most required columns."""
    wanted = set(map(plain_name, required))
    best = Header(0, 0, ",", [], [])
    for delimiter in ",\t;|":
        with parsing("a table"):
            rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        for number, row in enumerate(rows[:50]):
            matches = len(wanted.intersection(map(plain_name, row)))
            if matches > best.matches:
                best = Header(matches, number, delimiter, row, rows[number + 1 :])
        if best.matches == len(wanted):
            break
    return best


def _check_text(path: Path, header: Header) -> None:
    """Refuse the damage that pandas passes over: zeroed bytes, and a last row that is cut off."""
    rows, tail = 1, b""
    with path.open("rb") as file:
        while block := file.read(2**20):
            if b"\0" in block:
                row = rows + block[: block.index(b"\0")].count(b"\n")
                raise InputError(f"row {row} is damaged by zero bytes; copy or export it again")
            rows += int(np.count_nonzero(np.frombuffer(block, dtype=np.uint8) == ord("\n")))
            tail = tail[-(2**16) :] + block[-(2**16) :]
    check_expansion("its cells", 8 * rows * len(header.names), path.stat().st_size, 100)
    last = re.split(b"[\r\n]", tail)[-1].strip(b"\x1a ")
    shortest = min((len(row) for row in header.sample[:-1] if any(row)), default=0)
    if last and last.count(header.delimiter.encode()) + 1 < shortest and not last.count(b'"') % 2:
        raise InputError(f"row {rows} is cut off; complete or remove it, or copy the file again")


def _read(source: Any, header: Header, required: Collection[str], words: str) -> pd.DataFrame:
    """The rows below the header, labelled by their number in the file."""
    if not header.matches:
        raise InputError(f"no row names the columns; the table needs {', '.join(required)}")
    names = [cell_text(name) for name in header.names]
    is_words = [plain_name(name) == plain_name(words) for name in names]
    numeric = {
        column
        for column in range(len(names))
        if not is_words[column]
        and _all_numbers({"".join(row[column : column + 1]) for row in header.sample})
    }
    frame = _parse(source, header, numeric, is_words)
    if any(frame[column].dtype.kind not in "iuf" for column in numeric):
        numeric = {column for column in numeric if frame[column].dtype.kind in "iuf"}
        frame = _parse(source, header, numeric, is_words)
    columns = {
        column: frame[column] if column in numeric else _typed(frame[column], is_words[column])
        for column in range(len(names))
    }
    frame = pd.DataFrame(columns, copy=False)
    frame.index = pd.RangeIndex(header.row + 2, header.row + 2 + len(frame))
    blank = np.ones(len(frame), dtype=bool)
    for column in columns:
        if blank.any():
            blank &= frame[column].isna().to_numpy()
    if blank.any():
        frame = frame[~blank]
    return frame.set_axis([name or f"Unnamed: {n}" for n, name in enumerate(names)], axis=1)


def _parse(source: Any, header: Header, numeric: set[int], is_words: list[bool]) -> pd.DataFrame:
    if isinstance(source, StringIO):
        source.seek(0)
    columns = range(len(header.names))
    blanks: Any = dict.fromkeys(numeric, BLANKS)
    with parsing("a table"), warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            return pd.read_csv(
                source,
                sep=header.delimiter,
                header=None,
                names=columns,
                index_col=False,
                skiprows=header.row + 1,
                skip_blank_lines=False,
                skipinitialspace=True,
                dtype={
                    c: object if is_words[c] else "category" for c in columns if c not in numeric
                },
                keep_default_na=False,
                na_values=blanks,
                float_precision="round_trip",
                encoding="utf-8-sig",
                compression=None,
            )
        except (pd.errors.ParserWarning, pd.errors.ParserError) as error:
            long = re.search(r"fields in line (\d+)", str(error))
            if not long and isinstance(error, pd.errors.ParserError):
                raise
            raise InputError(
                f"row {long[1] if long else header.row + 2} has more cells than the header; "
                f"put quotes around text that holds {header.delimiter!r}"
            ) from None


def _all_numbers(cells: Collection[str]) -> bool:
    """Whether there are numbers, and otherwise only blanks."""
    found = False
    for cell in cells:
        if cell.strip() not in BLANKS:
            if not _NUMBER.fullmatch(cell.strip()):
                return False
            found = True
    return found


def _typed(column: pd.Series, is_words: bool) -> pd.Categorical:
    """A column of raw cells as numbers, booleans or text, working on each distinct cell once."""
    codes, distinct = factorized(column)
    cells = distinct.tolist()
    values = _values(cells, is_words)
    if values.dtype.kind == "O" and values.tolist() == cells:
        return pd.Categorical.from_codes(codes, distinct, validate=False)
    merged, values = pd.factorize(values)
    labels = pd.Index(values, dtype=values.dtype)
    return pd.Categorical.from_codes(np.append(merged, -1)[codes], labels, validate=False)


def _values(cells: list[str], is_words: bool) -> Array:
    if _has_decimal_commas(cells) and not is_words:
        cells = [cell.replace(",", ".") for cell in cells]
    if _all_numbers(cells):
        numbers = [None if cell.strip() in BLANKS else cell for cell in cells]
        if None not in numbers and all(cell.strip().lstrip("+-").isdigit() for cell in cells):
            return np.array([int(cell) for cell in cells])
        return np.array([np.nan if cell is None else float(cell) for cell in numbers])
    if not is_words and all(cell.strip().lower() in ("true", "false", "") for cell in cells):
        return np.array([{"true": True, "false": False}.get(c.strip().lower()) for c in cells])
    if not is_words and all(cell.strip() in BLANKS for cell in cells):
        return np.full(len(cells), None)
    return np.array([cell_text(cell) if cell.strip() else None for cell in cells], dtype=object)


def _has_decimal_commas(cells: list[str]) -> bool:
    """Whether these are numbers like 2,5. With only the likes of 1,234 there is no telling."""
    filled = (cell.strip() for cell in cells if cell.strip() not in BLANKS)
    return all(map(_DECIMAL_COMMA.fullmatch, filled)) and any(
        "," in cell and not _THOUSANDS.fullmatch(cell.strip()) for cell in cells
    )
