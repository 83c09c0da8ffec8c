"""Read the cells of a text file or a sheet. A leading apostrophe marks a cell as text."""

import csv
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, TextIO
from zipfile import ZipFile

from cmr.errors import InputError, unknown
from cmr.io.checks import check_expansion, parsing
from cmr.io.names import refuse_several, spelled

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SHEET_ROWS = 1_048_576
_XML_RATIO = 200
"""The most that a sheet may be compressed. Real sheets compress about tenfold."""


BLANKS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>")
"""The ways of writing a missing number."""

_ANSWERS = ("true", "false", "yes", "no")
NO_WORDS = {*BLANKS} - {"None", "null", "NULL"}
_LETTERS = re.compile(r"[^\W\d_]{2}|[^\W\d_\0-\u02ff]")
_NOT_PLAIN = re.compile(
    r"""[-=+@'"\#\s\d] | [.,($€£][\d.] | .*\s\Z | \Z
    | (?: na | n/a | <na> | nan | null | none | true | false | inf | infinity
        | (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-\ /]?\d+ )\Z""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def is_word(cell: object) -> bool:
    """Whether a cell could be a studied or recalled word. Blanks, sums and "yes" could not."""
    text = str(cell)
    return text not in BLANKS and text.lower() not in _ANSWERS and bool(_LETTERS.search(text))


def needs_quote(text: str) -> bool:
    """Whether a spreadsheet or pandas would read the text as a formula, number, date or blank."""
    return _NOT_PLAIN.match(text) is not None


def quoted(text: str) -> str:
    return "'" + text if needs_quote(text) else text


def cell_text(cell: str) -> str:
    """A cell's text. Remove the apostrophe that `quoted` added, or if none, the outer spaces."""
    return cell[1:] if cell[:1] == "'" and needs_quote(cell[1:]) else cell.strip()


def open_text(path: Path) -> TextIO:
    """Open a text file in any of the encodings that spreadsheets save."""
    from charset_normalizer import from_path

    found = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    # Valid UTF-8 is UTF-8, however odd its words look.
    match = min(found, key=lambda each: each.encoding == "cp1252", default=None)
    if match is None or (match.encoding != "utf_16" and b"\0" in match.raw):
        raise InputError("it is damaged, or is not text; export it again as UTF-8")
    return path.open(encoding="utf-8-sig" if match.encoding == "utf_8" else match.encoding)


def dialect_of(file: TextIO) -> dict[str, Any]:
    """The arguments with which `csv` and pandas split the file's lines into cells."""
    from clevercsv import Sniffer

    lines = [line for line in file.readlines(2**13) + file.readlines(1) if line.strip()][:30]
    file.seek(0)
    sample = "".join(lines)[: 2**15]
    with parsing("a table"):
        found = Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|", " "]) if lines else None
    delimiter = (found and found.delimiter) or ","
    return {"delimiter": delimiter, "skipinitialspace": delimiter == " " or ' "' in sample}


def is_workbook(given: Any, sheet: str | None = None) -> bool:
    found = isinstance(given, Path) and given.suffix.lower() in WORKBOOK_SUFFIXES
    if sheet is not None and not found:
        raise InputError(f"only a workbook has sheets; leave out {spelled('group', sheet)}")
    return found


def read_rows(path: Path, sheet: str | None = None, quotes: bool = True) -> Iterator[list[str]]:
    """Each row's cells, without the blank ones at its end.

    Without `quotes`, a quotation mark between spaces is a word, as it is in files of word vectors.
    """
    if is_workbook(path, sheet):
        sheets = read_sheets(path, sheet)
        refuse_several("sheets", sheets)
        yield from sheets.popitem()[1]
        return
    with open_text(path) as file, parsing("a table"):
        dialect = dialect_of(file)
        if dialect["delimiter"] == " " and not quotes:
            dialect["quoting"] = csv.QUOTE_NONE
        yield from map(trimmed, csv.reader(file, **dialect))


def trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def read_labels(path: Path) -> list[str]:
    """Read one label per line. Blank lines are allowed only at the end of the file."""
    with open_text(path) as file:
        labels = [cell_text(line) for line in file.read().rstrip().split("\n")]
    if "" in labels:
        raise InputError(f"line {labels.index('') + 1} is blank; fill it in or remove it")
    return labels


def read_sheets(path: Path, wanted: str | None = None) -> dict[str, list[list[str]]]:
    """The rows of each filled sheet of a workbook, or of the one that is wanted."""
    from openpyxl import load_workbook

    size = path.stat().st_size
    with parsing("an xlsx workbook"), warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")  # openpyxl warns of styles that it cannot keep.
        with ZipFile(file) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_expansion("its sheets", unpacked, size, _XML_RATIO)
        with closing(load_workbook(file, read_only=True, data_only=True)) as book:
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            if wanted is not None and wanted not in sheets:
                raise unknown("sheet", wanted, sheets)
            names = sheets if wanted is None else [wanted]
            found = {n: [*islice(_sheet_rows(sheets[n], size), SHEET_ROWS)] for n in names}
    if not any(map(any, found.values())):
        raise InputError("the workbook has no filled sheet; export it again")
    return {name: rows for name, rows in found.items() if any(rows)}


def _sheet_rows(sheet: Any, file_size: int) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # The size that a sheet states is often wrong.
    size = 0
    for cells in sheet.iter_rows():
        size += 8 * len(cells)
        check_expansion("its cells", size, file_size, _XML_RATIO)
        yield trimmed([_text(cell) for cell in cells])


def _text(cell: Any) -> str:
    if isinstance(cell.value, str) and cell.style_array.quotePrefix:
        return quoted(cell.value)
    return "" if cell.value is None else str(cell.value)
