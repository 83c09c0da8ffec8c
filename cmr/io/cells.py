"""Give a column of raw cells its type: numbers, booleans or text."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cmr.data.arrays import Array
from cmr.io.columns import factorized, mostly_distinct
from cmr.io.quoting import BLANKS, cell_text

# A leading zero or more than 18 digits mark a label, which no number would keep intact.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d{0,17})(?:\.\d*)?|\.\d+|inf)(?:[eE][-+]?\d+)?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"-?\d+(?:,\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"-?(?:[1-9]\d{0,2},\d{3}|\d+)", re.ASCII)


def all_numbers(cells: Iterable[str]) -> bool:
    """Whether there are numbers, and otherwise only blanks."""
    found = False
    for cell in cells:
        if cell.strip() not in BLANKS:
            if not _NUMBER.fullmatch(cell.strip()):
                return False
            found = True
    return found


def typed(column: pd.Series, is_words: bool) -> pd.Series:
    """The column's values, worked out once for each distinct cell.

    Among words, the likes of NA and TRUE are words too.
    """
    is_text = any(map(_is_text, column.iloc[:50].tolist()))
    if is_text and mostly_distinct(column) and not is_words and not len(_untidy(column)):
        return column
    codes, cells = factorized(column)
    values = None if is_text else _not_text(cells.tolist(), is_words)
    if values is None and len(untidy := _untidy(cells)):
        values = cells.to_numpy(dtype=object, copy=True)
        values[untidy] = [cell_text(cell) if cell.strip() else None for cell in values[untidy]]
    if values is not None:
        merged, distinct = pd.factorize(values)
        codes, cells = np.append(merged, -1)[codes], pd.Index(distinct, dtype=distinct.dtype)
    return pd.Series(pd.Categorical.from_codes(codes, cells, validate=False))


def _is_text(cell: str) -> bool:
    return _not_text([cell], is_words=False) is None and not _DECIMAL_COMMA.fullmatch(cell.strip())


def _untidy(cells: Any) -> Array:
    return np.flatnonzero((cells.str.strip() != cells) | cells.str.startswith("'") | (cells == ""))


def _not_text(raw: list[str], is_words: bool) -> Array | None:
    """The cells as numbers, booleans or blanks, if every one is."""
    cells = [cell.strip() for cell in raw]
    if not is_words and _has_decimal_commas(cells):
        cells = [cell.replace(",", ".") for cell in cells]
    if all_numbers(cells):
        if all(cell.lstrip("+-").isdigit() for cell in cells):
            return np.array([int(cell) for cell in cells])
        return np.array([np.nan if cell in BLANKS else float(cell) for cell in cells])
    truth = {"true": True, "false": False}
    if not is_words and all(cell in BLANKS or cell.lower() in truth for cell in cells):
        return np.array([truth.get(cell.lower()) for cell in cells])
    return None


def _has_decimal_commas(cells: list[str]) -> bool:
    """Whether these are numbers like 2,5. With only the likes of 1,234 there is no telling."""
    filled = [cell for cell in cells if cell not in BLANKS]
    return all(map(_DECIMAL_COMMA.fullmatch, filled)) and not all(map(_THOUSANDS.fullmatch, filled))
