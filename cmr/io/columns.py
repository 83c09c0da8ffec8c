"""A table's columns as checked arrays, with errors that name the row and the column."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from cmr.data import arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io.checks import LARGEST_NUMBER
from cmr.io.contents import plain_name


class Labels(NamedTuple):
    codes: Array
    """Each row's index in `distinct`, or -1 where it is blank."""
    distinct: Array

    def ranks(self) -> Array:
        """Codes that sort as the labels do."""
        return np.append(arrays.encode("a label", self.distinct)[1], -1)[self.codes]


@dataclass
class Table:
    frame: pd.DataFrame
    place: Callable[[Any], str] = lambda label: f"row {label}"
    """Says where the row with this index label is."""

    def __len__(self) -> int:
        return len(self.frame)

    def rename(self, known: Iterable[str], required: Iterable[str]) -> None:
        """Give known columns their usual spelling, and check that the required ones are there."""
        usual = {plain_name(name): name for name in known}
        names = [usual.get(plain_name(name), str(name)) for name in self.frame.columns]
        self.frame = self.frame.set_axis(names, axis=1)
        if absent := [name for name in required if name not in names]:
            raise InputError(
                f"there is no column called {' or '.join(absent)}; the columns are "
                f"{', '.join(names[:30])}, and must include {', '.join(required)}"
            )
        if len(twice := self.frame.columns[self.frame.columns.duplicated()]):
            raise InputError(f"two columns are called {twice[0]}; rename or remove one")

    def has(self, name: str) -> bool:
        return name in self.frame.columns

    def only(self, keep: Array) -> "Table":
        return self if keep.all() else Table(self.frame[keep], self.place)

    def where(self, row: int) -> str:
        return self.place(self.frame.index[row])

    def refuse(self, name: str, wrong: Array, mend: str, rows: Array | None = None) -> None:
        """Raise an error for the first row marked `wrong`, among `rows` if they are given."""
        if wrong.any():
            row = int(wrong.argmax() if rows is None else rows[wrong].min())
            value = self.frame[name].iloc[row]
            shown = repr(value[:60]) if isinstance(value, str) else value
            blank = np.ndim(value) == 0 and pd.isna(value)
            raise InputError(f"{self.where(row)}: {name} is {'blank' if blank else shown}; {mend}")

    def labels(self, name: str) -> Labels:
        column = self.frame[name]
        if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i" and len(column):
            values = column.to_numpy()
            if values.min() >= 0 and values.max() < len(values):
                used = np.bincount(values) > 0
                return Labels((used.cumsum() - 1)[values], np.flatnonzero(used))
        try:
            codes, distinct = factorized(column)
        except TypeError:
            raise InputError(f"{name} must hold numbers or text, one in each row") from None
        return Labels(codes, _plain(distinct))

    def runs(self, names: list[str]) -> Array:
        """The rows at which any of these columns changes."""
        changes = np.zeros(len(self), dtype=bool)
        changes[:1] = True
        for name in filter(self.has, names):
            column = self.frame[name]
            is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"
            values = column.to_numpy() if is_plain else self.labels(name).codes
            changes[1:] |= values[1:] != values[:-1]
        return np.flatnonzero(changes)

    def pick(self, rows: Array, names: list[str]) -> "Table":
        columns = self.frame[[name for name in names if self.has(name)]]
        return Table(columns.iloc[rows], self.place)

    def complete_labels(self, name: str) -> Labels:
        labels = self.labels(name)
        self.refuse(name, labels.codes < 0, "every row needs one")
        return labels

    def numbers(self, name: str, rows: Array, mend: str) -> Array:
        """The column at `rows` as floats, with NaN for blanks."""
        column = self.frame[name]
        if column.dtype.kind in "iuf":
            return column.to_numpy(dtype=np.float64, na_value=np.nan)[rows]
        codes, distinct = self.labels(name)
        parsed = pd.to_numeric(pd.Series(distinct).astype(str), errors="coerce")
        values = np.append(parsed.to_numpy(dtype=np.float64), np.nan)[codes[rows]]
        self.refuse(name, np.isnan(values) & (codes[rows] >= 0), mend, rows)
        return values

    def whole(self, name: str, rows: Array, low: int, mend: str) -> Array:
        column = self.frame[name]
        if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
            values = column.to_numpy()[rows]
        else:
            values = self.numbers(name, rows, mend)
            self.refuse(name, values != np.floor(values), mend, rows)
        self.refuse(name, (values < low) | (values > np.int64(LARGEST_NUMBER)), mend, rows)
        return values.astype(np.int64, copy=False)


def factorized(column: pd.Series) -> tuple[Array, pd.Index]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(), column.cat.categories
    codes, distinct = column.factorize()
    return codes, cast(pd.Index, distinct)


def mostly_distinct(column: pd.Series) -> bool:
    """Whether a column looks like time stamps or identifiers, which are not worth coding."""
    sample = column.iloc[:: max(1, len(column) // 5000)]
    return len(sample) >= 5000 and sample.nunique() > 0.98 * len(sample)


def _plain(distinct: pd.Index) -> Array:
    """Labels as NumPy numbers or as objects, with whole numbers as integers."""
    if distinct.dtype.kind == "O" and distinct.inferred_type != "string":
        distinct = distinct.infer_objects()
    if distinct.dtype.kind in "mM":
        distinct = distinct.astype(str)
    if distinct.dtype.kind not in "biuf":
        return distinct.to_numpy(dtype=object)
    return as_integers_if_whole(np.asarray(distinct.to_numpy()))


def as_integers_if_whole(values: Array) -> Array:
    if values.dtype.kind == "f" and ((np.abs(values) < 2**53) & (values == values.round())).all():
        return values.astype(np.int64)
    return values
