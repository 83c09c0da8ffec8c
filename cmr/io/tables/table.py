"""A table with named columns, whose errors name the row and the column."""

import csv
import json
import re
import statistics
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cmr.data import Account, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.io.checks import LARGEST_NUMBER, check_expansion, parsing
from cmr.io.names import (
    NONE,
    find_name,
    names_subject,
    only_one,
    plain_name,
    pointing,
    refuse_several,
)
from cmr.io.tables.cells import (
    BLANKS,
    cell_text,
    dialect_of,
    is_workbook,
    open_text,
    quoted,
    read_sheets,
)

_HEADER_NAMES = {"subject", "list", "trialtype", "position", "item", "onset", "itemname"}
_HEADER_NAMES |= {
    "type",
    "mstime",
    "input",
    "output",
    "participant",
    "session",
    "words",
    "response",
}
_SAMPLE_ROWS = 200
_TRUTHS = {"true": True, "false": False}
_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}")
# A leading zero or more than 18 digits mark a label, which no number would keep intact.
_LABEL = re.compile(r"\n[-+]?(?:0\d|\d{19})")


class Labels(NamedTuple):
    codes: Array
    """Each row's index in `distinct`, or -1 where it is blank."""
    distinct: Array

    def ranks(self) -> Array:
        """Integer codes that sort in the same order as the labels."""
        return np.append(arrays.encode("a label", self.distinct)[1], -1)[self.codes]

    def at(self, rows: Array) -> Array:
        """The label in each of `rows`, with None or NaN for blanks."""
        blank: Any = np.nan if self.distinct.dtype.kind in "iuf" else None
        codes = self.codes[rows]
        return (np.append(self.distinct, blank) if (codes < 0).any() else self.distinct)[codes]


@dataclass
class Table:
    frame: pd.DataFrame
    place: Callable[[Any], str] = lambda label: f"row {label}"
    """Describes a row for an error message, given the row's index label."""
    is_text: bool = False
    """Whether the cells are still raw text from a file."""
    file_name: str = ""
    """The file's name, without its folder and suffix."""
    header: list[str] = field(default_factory=list)
    """The columns' names before any were changed."""
    account: Account = field(default_factory=Account)
    _labels: dict[tuple[str, bool], Labels] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame)

    def named(self, known: Collection[str], columns: Mapping[str, str] | None = None) -> "Table":
        """Give columns their standard names from `known`. The user's `columns` take priority."""
        names = [str(name) for name in self.frame.columns]
        chosen: dict[str, str] = {}
        for role, column in (columns or {}).items():
            if (usual := find_name(role, known)) is None:
                raise unknown("kind of column", role, known)
            if (found := find_name(column, names)) is None and column.casefold() != NONE:
                raise unknown("column", column, names)
            chosen[found or f"no {usual}"] = usual
            self.account.parts[usual] = found or NONE
        # A column that has a usual name makes way for the one that was pointed out.
        spelling = {plain_name(n): f"other_{n}" if n in chosen.values() else n for n in known}
        new = [chosen.get(name) or spelling.get(plain_name(name), name) for name in names]
        self.account.parts |= {n: old for n, old in zip(new, names, strict=True) if n in known}
        frame = self.frame.set_axis(new, axis=1)
        if len(twice := frame.columns[frame.columns.duplicated()]):
            raise InputError(f"two columns are called {twice[0]}; rename or remove one")
        return self.holding(frame)

    def with_one_of(self, name: str, *others: str | None) -> "Table":
        """Rename the one column among `others` to `name`, unless `name` is already assigned."""
        if name in self.account.parts:
            return self
        wanted = {plain_name(other) for other in others if other}
        found = only_one(name, [n for n in self.frame.columns if plain_name(n) in wanted])
        if found is None:
            return self
        self.account.parts[name] = self.account.parts.pop(found, found)
        return self.holding(self.frame.rename(columns={found: name}))

    def with_named_subject(self, rival: str | None = None) -> "Table":
        """Rename the subject's column to "subject".

        Refuse if two candidates group the rows differently.
        """
        table = self.with_one_of("subject", *filter(names_subject, self.frame.columns))
        named = [name for name in table.frame.columns if names_subject(name) or name == rival]
        if table.has("subject") and len(named) > 1:
            cells = table.frame[named].mask(table.frame[named].isin([""]))
            divides = cells.groupby(table.labels("subject").codes).nunique().max() > 1
            divides["subject"] = False
            candidates = [table.called("subject"), *divides.index[divides]]
            only_one("subject", candidates, ", or if it takes both, join them in one column")
        return table

    def with_label(self, name: str, label: str | int) -> "Table":
        """Add the column `name`, if it is missing, with a label from the file's name."""
        if self.has(name):
            return self
        self.account.parts[name] = "the file's name" if label != 0 or name != "subject" else NONE
        cell = quoted(label) if self.is_text and isinstance(label, str) else label
        return self.holding(self.frame.assign(**{name: cell}))

    def require(self, names: Collection[str], otherwise: str = "") -> None:
        if absent := [name for name in names if not self.has(name)]:
            raise InputError(
                f"there is no column called {' or '.join(absent)}; the columns are "
                f"{', '.join(self.header[:60])}. Say which is which with "
                f"{pointing(absent[0])}{otherwise}"
            )

    def holding(self, frame: pd.DataFrame) -> "Table":
        header = self.header or [*map(str, self.frame.columns)]
        return replace(self, frame=frame, header=header, _labels={})

    def called(self, name: object) -> str:
        """The name that a column has in the file."""
        own = self.account.parts.get(str(name), "")
        return own if own in self.header else str(name)

    def has(self, name: str) -> bool:
        return name in self.frame.columns

    def only(self, keep: Array) -> "Table":
        return self if keep.all() else self.holding(self.frame[keep])

    def where(self, row: int) -> str:
        return self.place(self.frame.index[row])

    def refuse(self, name: str, wrong: Array, mend: str, rows: Array | None = None) -> None:
        """Raise an error for the first row marked `wrong`, among `rows` if they are given."""
        if wrong.any():
            row = int(wrong.argmax() if rows is None else rows[wrong].min())
            codes, distinct = self.labels(name, words=True)
            value = distinct.tolist()[codes[row]] if codes[row] >= 0 else None
            shown = "blank" if value is None else repr(value)[:60]
            raise InputError(f"{self.where(row)}: {self.called(name)} is {shown}; {mend}")

    def labels(self, name: str, words: bool = False) -> Labels:
        """A column's distinct values. With `words`, cells such as NA and TRUE count as words."""
        if (name, words) not in self._labels:
            try:
                codes, distinct = self.frame[name].factorize()
            except TypeError:
                raise InputError(f"{name} must hold numbers or text, one in each row") from None
            values = np.asarray(distinct, dtype=object if distinct.dtype.kind in "mM" else None)
            if values.dtype.kind == "O":
                if self.is_text:
                    values = typed([*map(str, values)], words, name == "subject")
                merged, values = pd.factorize(arrays.one_form(values))
                codes = np.append(merged, -1)[codes]
            self._labels[name, words] = Labels(codes, _plain(values))
        return self._labels[name, words]

    def complete_labels(self, name: str) -> Labels:
        labels = self.labels(name)
        self.refuse(name, labels.codes < 0, "every row needs one")
        return labels

    def numbers(self, name: str, mend: str, rows: Array | None = None) -> Array:
        """The column, or its `rows`, as floats with NaN for blanks."""
        codes, distinct = self.labels(name)
        codes = codes if rows is None else codes[rows]
        if distinct.dtype.kind not in "iuf":
            distinct = np.asarray(pd.to_numeric(distinct.astype(str), errors="coerce"))
        values = np.append(distinct.astype(np.float64), np.nan)[codes]
        self.refuse(name, np.isnan(values) & (codes >= 0), mend, rows)
        return values

    def counts(self, name: str, mend: str) -> Array:
        """The column as whole numbers, with -1 for a blank or a negative code."""
        values = np.fmax(self.numbers(name, mend), -1)
        self.refuse(name, (values != np.floor(values)) | (values > LARGEST_NUMBER), mend)
        return values.astype(np.int64)


def typed(raw: list[str], words: bool = False, identifiers: bool = False) -> Array:
    """Convert cells to numbers or truth values if every cell allows it, or else keep the text."""
    cells = [cell.strip() for cell in raw]
    filled = [cell for cell in cells if cell not in BLANKS]
    if not words and filled and all(cell.lower() in _TRUTHS for cell in filled):
        return np.array([_TRUTHS.get(cell.lower()) for cell in cells])
    numbers = _numbers(filled, words)
    # As numbers, subjects 1.1 and 1.10 would be one.
    if numbers is not None and identifiers and pd.Index(numbers[numbers % 1 > 0]).has_duplicates:
        numbers = None
    if numbers is None or (words and not filled):
        return np.array([cell_text(cell) if cell.strip() else None for cell in raw], dtype=object)
    if len(filled) == len(cells):
        return numbers
    values = np.full(len(cells), np.nan)
    values[[cell not in BLANKS for cell in cells]] = numbers
    return values


def _numbers(cells: list[str], words: bool) -> Array | None:
    text = "\n" + "\n".join(cells)
    # With only the likes of 1,250 there is no telling a decimal comma from a thousand.
    if not words and "." not in text and re.search(r",(?!\d{3}\b)|\n-?(?:0|\d{4,}),", text):
        cells = [cell.replace(",", ".") for cell in cells]
    try:
        numbers = pd.to_numeric(np.array(cells, dtype=object))
    except ValueError:
        return None
    if _LABEL.search(text):
        return None
    # to_numeric may be off in the last digit.
    return np.array(cells, dtype=np.float64) if numbers.dtype.kind == "f" else numbers


def _plain(values: Array) -> Array:
    """Labels as NumPy numbers or as objects, with whole numbers as integers."""
    if values.dtype.kind == "O":
        kind = pd.api.types.infer_dtype(values)
        if kind in ("integer", "floating", "mixed-integer-float", "boolean"):
            values = np.array(values.tolist())
        elif kind != "string":
            values = np.array([v if np.isscalar(v) else str(v) for v in values], dtype=object)
    if values.dtype.kind == "f" and ((np.abs(values) < 2**53) & (values == values.round())).all():
        return values.astype(np.int64)
    return values


def as_table(given: Path | pd.DataFrame | Table, sheet: str | None = None) -> Table:
    """Make a `Table` from a DataFrame, or from a file, skipping any title above the header."""
    if isinstance(given, Table):
        return given
    has_sheets = is_workbook(given, sheet)
    if not isinstance(given, Path):
        named = [name for name in given.index.names if name and name not in given.columns]
        return Table(given.reset_index(named) if named else given)
    if given.suffix.lower() == ".json":
        with parsing("a JSON list of events"), open_text(given) as file:
            table = Table(pd.DataFrame(json.load(file)))
    else:
        table = _read_sheet(given, sheet) if has_sheets else _read(given)
    table.file_name = given.stem
    return table


def _header(rows: list[list[str]]) -> tuple[int, int]:
    """Find the header: the row with the most familiar column names.

    Ties go to the first row that has as many filled cells as a typical row. Return the number of
    familiar names (at least 1), and the row's index.
    """
    counts = [sum(map(bool, row)) for row in rows[:_SAMPLE_ROWS]]
    usual = statistics.median_low([count for count in counts if count] or [0])
    scores = [
        (max(len(_HEADER_NAMES.intersection(map(plain_name, row))), 1), count >= usual)
        for row, count in zip(rows[:50], counts, strict=False)
    ]
    best = max(scores, default=(0, False))
    return best[0], scores.index(best) if scores else 0


def _read(path: Path) -> Table:
    with open_text(path) as file, parsing("a table"):
        dialect = dialect_of(file)
        sample = list(islice(csv.reader(file, **dialect), _SAMPLE_ROWS))
        top = _header(sample)[1]
        names, body = sample[top], sample[top + 1 :]
        file.seek(0)
        _check_size_and_end(file.read(), body, dialect["delimiter"], len(names))
    # Cells stay text for `typed`, except in columns of plain integers, which pandas reads faster.
    cells = dict(enumerate(zip_longest(*body, fillvalue="")))
    text = [n for n in range(len(names)) if not all(map(_INTEGER.fullmatch, cells.get(n, [""])))]
    with parsing("a table"), warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            frame = pd.read_csv(
                path,
                encoding=file.encoding.removesuffix("-sig"),
                skiprows=top + 1,
                names=range(len(names)),
                index_col=False,
                dtype=dict.fromkeys(text, object),
                na_filter=False,
                skip_blank_lines=False,
                compression=None,
                **dialect,
            )
        except (pd.errors.ParserWarning, pd.errors.ParserError) as error:
            long = re.search(r"fields in line (\d+)", str(error))
            if not long and isinstance(error, pd.errors.ParserError):
                raise
            raise InputError(
                f"row {long[1] if long else top + 2} has more cells than the header; "
                f"put quotes around text that holds {dialect['delimiter']!r}"
            ) from None
    return _filled_rows(frame, names, top)


def _check_size_and_end(text: str, sample: list[list[str]], delimiter: str, width: int) -> None:
    """Refuse a file that is too large or was cut off, which pandas would accept."""
    lines, last = text.count("\n") + 1, text[text.rfind("\n") + 1 :].strip("\x1a ")
    check_expansion("its cells", 8 * lines * width, len(text), 100)
    shortest = min((len(row) for row in sample[:-1] if any(row)), default=0)
    if last and last.count(delimiter) + 1 < shortest and not last.count('"') % 2:
        raise InputError(f"row {lines} is cut off; complete or remove it, or copy the file again")


def _read_sheet(path: Path, wanted: str | None) -> Table:
    sheets = read_sheets(path, wanted)
    headers = {name: _header(rows) for name, rows in sheets.items()}
    names = [name for name in sheets if headers[name][0] >= min(max(headers.values())[0], 2)]
    refuse_several("sheets", names)
    rows, top = sheets[names[0]], headers[names[0]][1]
    width = max(map(len, rows))
    check_expansion("its cells", 8 * len(rows) * width, path.stat().st_size, 2000)
    header, *body = (row + [""] * (width - len(row)) for row in rows[top:])
    table = _filled_rows(pd.DataFrame(body, columns=range(width), dtype=object), header, top)
    table.place = lambda row: f"row {row} of sheet {names[0]}"
    table.account.parts["sheet"] = names[0]
    table.account.leave_out(len(sheets) - 1, "sheet", "without a familiar header")
    return table


def _filled_rows(frame: pd.DataFrame, header: list[str], top: int) -> Table:
    """Build a `Table`, dropping empty rows. `top` is the header's row in the file, from 0."""
    frame.columns = pd.Index([cell_text(name) or f"Unnamed: {n}" for n, name in enumerate(header)])
    frame.index = pd.RangeIndex(top + 2, top + 2 + len(frame))
    blank = np.arange(len(frame) if all(frame.dtypes == np.dtype(object)) else 0)
    for _, column in frame.items():
        if not len(blank):
            break
        cells = column.iloc[blank]
        blank = blank[cells.isin([cell for cell in cells.unique() if not cell.strip(" \t\x1a")])]
    return Table(frame.drop(frame.index[blank]) if len(blank) else frame, is_text=True)
