"""Write a DataFrame as CSV, TSV or xlsx, so that its text stays text."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cmr.errors import InputError
from cmr.io.atomic import atomic_write
from cmr.io.quoting import needs_quote, quoted
from cmr.io.rows import SHEET_ROWS

if TYPE_CHECKING:
    import pandas as pd

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_SHEET_COLUMNS = 16_384
_CELL_LETTERS = 32_767
_NOT_IN_TEXT = re.compile("[\0\ud800-\udfff]")
_NOT_IN_SHEET = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def write_table(
    frame: "pd.DataFrame", path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write a table's columns, without its index, to a .csv, .tsv or .xlsx file.

    Text that would be taken for a formula, a number, a date or a blank (``=1+1``, ``007``,
    ``TRUE``, ``NA``) is marked as text: by a leading apostrophe in CSV and TSV, which `cmr.load`
    takes off again, and by the cell's type in xlsx. The file is written whole or not at all.

    Parameters
    ----------
    frame : DataFrame
    path : str or path
    overwrite : bool, default False
        Replace a file that is already there.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise InputError(f"cannot write a table to {path}; end its name in .csv, .tsv or .xlsx")
    with atomic_write(path, overwrite=overwrite) as draft:
        if suffix == ".xlsx":
            _write_sheet(frame, draft)
        else:
            _write_text(frame, draft, "," if suffix == ".csv" else "\t")


def _write_text(frame: "pd.DataFrame", path: Path, delimiter: str) -> None:
    import pandas as pd

    only_ascii = True

    def safe(value: Any) -> Any:
        nonlocal only_ascii
        if isinstance(value, int | float | np.number | np.bool_):
            return value
        text = str(value)
        if _NOT_IN_TEXT.search(text):
            raise InputError(f"a table cannot hold the text {text[:60]!r}; change it")
        only_ascii &= text.isascii()
        return quoted(text)

    columns = {}
    for number, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "biufmM":
            columns[number] = column.array
        else:
            codes, distinct = column.factorize()
            cells = np.array([*map(safe, distinct), None], dtype=object)
            columns[number] = pd.Series(cells[codes], dtype=object).array
    header = [safe(name) for name in frame.columns]
    pd.DataFrame(columns, copy=False).to_csv(
        path,
        sep=delimiter,
        header=header,
        index=False,
        # With both characters here, text that holds either one is put in quotes.
        lineterminator="\r\n",
        # Excel needs the byte-order mark to show accents.
        encoding="utf-8" if only_ascii else "utf-8-sig",
    )


def _write_sheet(frame: "pd.DataFrame", path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if len(frame) >= SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise InputError(
            f"{len(frame):,} rows of {frame.shape[1]:,} columns do not fit in a sheet, which holds "
            f"{SHEET_ROWS - 1:,} of {_SHEET_COLUMNS:,}; write a .csv"
        )
    rows = list(_rows(frame))
    book = Workbook(write_only=True)
    sheet = book.create_sheet("data")

    def cell(value: Any) -> Any:
        if value is None or isinstance(value, int):
            return value
        # A number goes in as its own digits, because openpyxl would round it to 16.
        written = WriteOnlyCell(sheet, str(value))
        written.data_type = "s" if isinstance(value, str) else "n"
        if isinstance(value, str) and needs_quote(value):
            written.quotePrefix = True
        return written

    for row in rows:
        sheet.append([cell(value) for value in row])
    book.save(path)


def _rows(frame: "pd.DataFrame") -> Iterator[list[Any]]:
    """The header and the rows, as finite Python numbers, text that a sheet can hold, and None."""

    def plain(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or (isinstance(value, int | float) and math.isfinite(value)):
            return value
        text = str(value)
        if len(text) > _CELL_LETTERS or _NOT_IN_SHEET.search(text):
            raise InputError(f"a sheet cannot hold the text {text[:60]!r}; write a .csv")
        return text

    yield [plain(name) for name in frame.columns]
    for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None):
        yield [plain(value) for value in row]
