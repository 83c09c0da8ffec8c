"""Read the sheets of an xlsx workbook as CSV text, so that one table reader serves both."""

import csv
import warnings
from collections.abc import Iterator
from contextlib import closing
from io import StringIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from cmr.errors import unknown
from cmr.io.checks import check_expansion, parsing
from cmr.io.quoting import quoted
from cmr.io.table_writer import SHEET_ROWS

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_XML_RATIO = 200
"""Real sheets shrink to about a tenth."""


def sheets_as_csv(path: Path, wanted: str | None = None) -> dict[str, str]:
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
            texts = {}
            for name in sheets if wanted is None else [wanted]:
                text = StringIO()
                csv.writer(text).writerows(_rows(sheets[name], size))
                texts[name] = text.getvalue()
            return texts


def _rows(sheet: Any, file_size: int) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # The size that a sheet states is often wrong.
    size = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > SHEET_ROWS:
            raise ValueError("a sheet has too many rows")
        row = [_text(cell) for cell in cells]
        size += 8 * len(row) + sum(map(len, row))
        check_expansion("its cells", size, file_size, _XML_RATIO)
        yield row


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str) and cell.style_array.quotePrefix:
        return quoted(value)
    return "" if value is None else str(value)
