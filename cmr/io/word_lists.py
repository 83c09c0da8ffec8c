"""Read a word pool: the experiment's words, in the order of their numbers."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from cmr.errors import InputError
from cmr.io import matlab
from cmr.io.names import folded, plain_name
from cmr.io.pools import check_words
from cmr.io.quoting import cell_text
from cmr.io.rows import dialect_of, is_workbook, open_text, read_labels, read_rows

WORD_COLUMNS = ("word", "item", "name", "noun", "text", "label", "pool", "stimulus", "x")
"""Names for a column of words that could be words of the pool too."""

_ONLY_HEADERS = ("words", "items", "nouns", "stimuli", "wordpool", "wordlist", "itemname", "v1")


def read_words(given: Any) -> list[str]:
    if not isinstance(given, Path):
        words = np.squeeze(np.asarray(given, dtype=object))
        if words.ndim > 1:
            raise InputError(f"words has shape {words.shape}; give just the column of words")
        pool = [str(word) for word in np.ravel(words)]
    elif given.suffix.lower() == ".mat":
        pools = matlab.word_lists(matlab.read_mat(given))
        if len(pools) != 1:
            raise InputError(f"it has {len(pools)} lists of words; give a file with just one")
        pool = pools[0]
    else:
        pool = _of_file(given)
    check_words(len(pool), max(map(len, pool), default=0), 10 * len(pool))
    return pool


def is_number(cell: str) -> bool:
    try:
        return math.isfinite(as_number(cell))
    except ValueError:
        return False


def as_number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))


def names_words(cell: str) -> bool:
    return plain_name(cell) in (*WORD_COLUMNS, *_ONLY_HEADERS)


def _of_file(path: Path) -> list[str]:
    rows = [[cell_text(cell) for cell in row] for row in read_rows(path)]
    while rows and not rows[-1]:
        rows.pop()
    wide = [row for row in rows if len(row) > 1]
    if 2 * len(wide) > len(rows):
        # Entries such as "ice cream" are no columns: a table has numbers, a header or no spaces.
        has_spaces = not is_workbook(path) and _is_split_at_spaces(path)
        if not has_spaces or any(map(is_number, rows[-1])) or any(map(names_words, wide[0])):
            return _of_table(rows[rows.index(wide[0]) :])
    if is_workbook(path) or not wide:
        if [] in rows:
            raise InputError(f"line {rows.index([]) + 1} is blank; fill it in or remove it")
        return _without_header([row[0] for row in rows])
    return _without_header(read_labels(path))


def _is_split_at_spaces(path: Path) -> bool:
    with open_text(path) as file:
        return dialect_of(file)["delimiter"] == " "


def _of_table(rows: list[list[str]]) -> list[str]:
    """The words of a table with further columns, in the order of any column that numbers them."""
    width = max(map(len, rows))
    filled = [row + [""] * (width - len(row)) for row in rows if row]
    numeric = [2 * sum(is_number(row[n]) for row in filled) > len(filled) for n in range(width)]
    is_entry = [all(is_number(row[n]) for n in np.flatnonzero(numeric)) for row in filled]
    top = is_entry.index(True) if any(numeric) and any(is_entry) else 0
    top = top or int(not any(numeric) and any(map(names_words, filled[0])))
    if not all(is_entry[top:]) or top == len(filled):
        raise InputError("some rows lack their numbers; give a full row for each word")
    header, has_header = filled[max(top - 1, 0)], top > 0
    columns = list(zip(*filled[top:], strict=True))
    texts = [column for column in range(width) if not numeric[column]]
    if not texts:
        raise InputError("it has no column of words; give one word a line")
    chosen = max(texts, key=lambda n: (len(set(columns[n])), has_header and names_words(header[n])))
    chosen = next((n for n in texts if has_header and plain_name(header[n]) == "word"), chosen)
    words = list(columns[chosen])
    if "" in words:
        raise InputError(f"word {words.index('') + 1} is blank; fill it in or remove its row")
    orders = set()
    for column in np.flatnonzero(numeric):
        numbers = np.array([as_number(cell) for cell in columns[column]])
        is_id = plain_name(header[column]).endswith(("id", "num", "no", "number", "index"))
        if len(set(numbers)) < len(numbers) or (numbers % 1).any():
            continue
        if numbers.min() in (0, 1) and np.ptp(numbers) == len(numbers) - 1:
            orders.add(tuple(np.argsort(numbers)))
        elif is_id or (not has_header and (np.diff(numbers) > 0).all()):
            raise InputError(
                f"the numbers in column {column + 1} have gaps; give a row for every pool number"
            )
    if len(orders) > 1:
        orders.discard(tuple(range(len(words))))  # That one only counts the rows.
    if len(orders) > 1:
        raise InputError("several of its columns could be the pool numbers; keep one")
    if orders:
        return [words[row] for row in orders.pop()]
    if [] in rows:
        raise InputError("a blank row could stand for a word; fill it in or remove it")
    return words if has_header or any(numeric) else _without_header(words)


def _without_header(lines: list[str]) -> list[str]:
    """A header that was taken for a word would shift the whole pool."""
    first, rest = lines[0], lines[1:]
    if (
        first.startswith("#")
        or plain_name(first) in _ONLY_HEADERS
        or (first == "0" and rest[:1] != ["1"])
    ):
        return rest
    keys = [*map(folded, lines)]
    out_of_order = len(rest) >= 10 and keys[0] > keys[1] and keys[1:] == sorted(keys[1:])
    cases = [case for case in (str.isupper, str.islower) if len(rest) >= 5 and all(map(case, rest))]
    stands_out = out_of_order or any(not case(first) for case in cases)
    stands_out |= len(rest) >= 5 and not first.isalpha() and all(map(str.isalpha, rest))
    if stands_out and names_words(first):
        return rest
    if stands_out or names_words(first):
        raise InputError(
            f"its first line, {first!r}, could be a header or the first word; if it is a header, "
            "remove it, and if it is a word, put the header 'words' above it"
        )
    return lines
