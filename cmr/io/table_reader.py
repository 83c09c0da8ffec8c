"""Read a CSV, TSV or xlsx table as people save it."""

import csv
import re
import warnings
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cmr.errors import InputError
from cmr.io.cells import all_numbers, typed
from cmr.io.checks import check_expansion, parsing
from cmr.io.columns import Table
from cmr.io.contents import plain_name
from cmr.io.options import spelled
from cmr.io.quoting import BLANKS, cell_text
from cmr.io.text import first_lines
from cmr.io.workbook import WORKBOOK_SUFFIXES, sheets_as_csv


class Header(NamedTuple):
    matches: int
    """How many of the required columns it has."""
    row: int
    delimiter: str
    names: list[str]
    sample: list[list[str]]
    spaced: bool = False
    """Whether spaces follow the delimiters."""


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
                spaced = any(f"{delimiter} " in line for line in lines[number:])
                best = Header(matches, number, delimiter, row, rows[number + 1 :], spaced)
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
    names = [cell_text(name) or f"Unnamed: {n}" for n, name in enumerate(header.names)]
    numeric, forced = set(), set()
    for column in range(len(names)):
        sample = {row[column] for row in header.sample if len(row) > column}
        if all_numbers(sample) or sample == {""}:
            numeric.add(column)
        elif any(re.fullmatch(r"\s*[-+]?0\d+\s*", cell) for cell in sample):
            forced.add(column)

    # pandas is quickest when it infers the types, so they are forced only where it went wrong.
    frame = _parse(source, header, numeric, forced)
    columns = dict(enumerate(values for _, values in frame.items()))
    parsed = {column for column, values in columns.items() if values.dtype.kind in "iuf"}
    text = {column for column, values in columns.items() if pd.api.types.is_string_dtype(values)}
    wrong = columns.keys() - parsed - (text - numeric)
    if wrong:
        frame = _parse(source, header, numeric - wrong, forced | wrong)
        columns = dict(enumerate(values for _, values in frame.items()))
    with ThreadPoolExecutor() as threads:
        tasks = {
            column: threads.submit(typed, values, plain_name(names[column]) == plain_name(words))
            for column, values in columns.items()
            if column not in parsed
        }
    columns.update({column: task.result() for column, task in tasks.items()})
    for column in parsed:
        if plain_name(names[column]) == "subject" and columns[column].dtype.kind == "f":
            # As numbers, subjects 1.1 and 1.10 would be one.
            labels = _parse(source, header, set(), {column})[column].str.strip()
            fractional = columns[column] % 1 > 0
            if labels[fractional].nunique() > columns[column][fractional].nunique():
                columns[column] = labels.where(columns[column].notna())
    frame = pd.DataFrame(columns, copy=False).set_axis(names, axis=1)
    frame.index = pd.RangeIndex(header.row + 2, header.row + 2 + len(frame))
    blank = np.ones(len(frame), dtype=bool)
    for _, values in frame.items():
        blank &= values.isna().to_numpy()
        if not blank.any():
            return frame
    return frame[~blank]


def _parse(source: Any, header: Header, numeric: set[int], forced: set[int]) -> pd.DataFrame:
    if isinstance(source, StringIO):
        source.seek(0)
    settings: dict[str, Any] = {
        "sep": header.delimiter,
        "header": None,
        "names": range(len(header.names)),
        "index_col": False,
        "skiprows": header.row + 1,
        "skip_blank_lines": False,
        "skipinitialspace": header.spaced,
        "dtype": dict.fromkeys(forced, object) or None,
        "keep_default_na": False,
        "na_values": dict.fromkeys(numeric, BLANKS),
        "encoding": "utf-8-sig",
        "compression": None,
    }
    if np.lib.NumpyVersion(pd.__version__) < "3.1.0":
        settings["float_precision"] = "round_trip"  # Later releases always read floats exactly.
    with parsing("a table"), warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            return pd.read_csv(source, **settings)
        except (pd.errors.ParserWarning, pd.errors.ParserError) as error:
            long = re.search(r"fields in line (\d+)", str(error))
            if not long and isinstance(error, pd.errors.ParserError):
                raise
            raise InputError(
                f"row {long[1] if long else header.row + 2} has more cells than the header; "
                f"put quotes around text that holds {header.delimiter!r}"
            ) from None
