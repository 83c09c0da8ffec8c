"""Read similarities, word vectors and word pools, from files or from objects."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmr.data import arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io import matlab
from cmr.io.checks import parsing
from cmr.io.names import folded, spelled
from cmr.io.pools import check_words
from cmr.io.quoting import cell_text
from cmr.io.rows import read_labels, read_rows

Row = tuple[int, list[str]]


class WordMatrix(NamedTuple):
    values: Array
    words: list[str] | None = None
    """The word of each row."""


def read_words(given: Any) -> list[str]:
    if not isinstance(given, Path):
        words = [str(word) for word in np.ravel(np.asarray(given, dtype=object))]
    elif given.suffix.lower() == ".mat":
        pools = _word_lists(matlab.read_mat(given))
        if len(pools) != 1:
            raise InputError(f"it has {len(pools)} lists of words; give a file with just one")
        words = pools[0]
    else:
        words = read_labels(given)
    check_words(len(words), max(map(len, words), default=0), 10 * len(words))
    return words


def read_similarity(given: Any) -> WordMatrix:
    if _is_table_file(given):
        matrix = _similarity_table(list(_rows(given)))
    elif hasattr(given, "columns") and hasattr(given, "index"):
        rows, values = _frame(given)
        matrix = (
            WordMatrix(values)
            if rows is None
            else _aligned(values, rows, _names(given.columns[-values.shape[1] :]))
        )
    else:
        matrix = _array(given, square=True)
    if matrix.values.shape[0] != matrix.values.shape[1]:
        raise _not_square(f"it has shape {matrix.values.shape}")
    return matrix


def read_vectors(given: Any, wanted: Collection[str]) -> WordMatrix:
    """Word vectors. Of a text file, only the rows of the `wanted` folded words are kept."""
    if _is_table_file(given):
        return _vector_table(_rows(given, quotes=False), wanted)
    if hasattr(given, "columns") and hasattr(given, "index"):
        rows, values = _frame(given)
        return WordMatrix(values, rows)
    if isinstance(given, Mapping):
        values = arrays.copied("vectors", list(given.values()))
        return WordMatrix(_array(values, square=False).values, _names(given))
    return _array(given, square=False)


def _not_square(detail: str) -> InputError:
    return InputError(
        f"similarities need the same words as rows and as columns, but {detail}; "
        f"give word vectors as {spelled('vectors', 'FILE')}"
    )


def _is_table_file(given: Any) -> bool:
    return isinstance(given, Path) and given.suffix.lower() not in (".mat", ".npy")


def _names(labels: Any) -> list[str]:
    return [str(label) for label in labels]


def _array(given: Any, square: bool) -> WordMatrix:
    if isinstance(given, Path) and given.suffix.lower() == ".mat":
        return _mat_matrix(matlab.read_mat(given), square)
    if isinstance(given, Path):
        # Mapping the file checks the size that it declares against its own.
        with parsing("a .npy file of numbers"):
            given = np.lib.format.open_memmap(given, mode="r")
    values = arrays.numbers("the matrix", arrays.copied("the matrix", given))
    if values.ndim != 2:
        raise InputError(f"expected a matrix with a row per word, not the shape {values.shape}")
    return WordMatrix(values)


def _variables(variables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    return (member for _, struct in matlab.structs(variables) for member in struct.items())


def _word_lists(variables: Mapping[str, Any]) -> list[list[str]]:
    return [
        [word.rstrip() for word in values]
        for _, values in _variables(variables)
        if isinstance(values, list | np.ndarray) and np.iterable(values) and len(values) > 1
        if all(isinstance(word, str) for word in values)
    ]


def _mat_matrix(variables: Mapping[str, Any], square: bool) -> WordMatrix:
    found = [
        (name, values)
        for name, values in _variables(variables)
        if isinstance(values, np.ndarray) and values.dtype.kind in "iuf" and values.ndim == 2
        if not square or values.shape[0] == values.shape[1]
    ]
    if len(found) != 1:
        raise InputError(
            f"it needs exactly one {'square ' if square else ''}matrix, but has "
            f"{', '.join(name for name, _ in found) or 'none'}; save the one to use on its own"
        )
    values = found[0][1]
    pools = [words for words in _word_lists(variables) if len(words) == len(values)]
    if len(pools) > 1:
        raise InputError("several of its variables could be the words; save it with just one")
    return WordMatrix(values, pools[0] if pools else None)


def _frame(frame: Any) -> tuple[list[str] | None, Array]:
    """A DataFrame's words, from its index or its first column, and its numbers."""
    import pandas as pd

    if frame.shape[1] > 1 and frame.dtypes.iloc[0].kind not in "iuf":
        frame = frame.set_index(frame.columns[0])
    values = _array(frame.to_numpy(), square=False).values
    if not frame.index.equals(pd.RangeIndex(len(frame))):
        return _names(frame.index), values
    named_columns = len(frame) == frame.shape[1] and frame.columns.dtype.kind not in "iu"
    return (_names(frame.columns) if named_columns else None), values


def _aligned(values: Array, rows: list[str], columns: list[str]) -> WordMatrix:
    """The matrix with its columns in the order of its rows."""
    if rows == columns:
        return WordMatrix(values, rows)
    column_of = {folded(word): number for number, word in enumerate(columns)}
    keys = [folded(word) for word in rows]
    if odd := sorted(column_of.keys() ^ set(keys)):
        raise _not_square(f"{odd[0]!r} is on one edge only")
    if not len(rows) == len(columns) == len(column_of):
        raise _not_square("a word is there twice")
    return WordMatrix(values[:, [column_of[word] for word in keys]], rows)


def _rows(path: Path, quotes: bool = True) -> Iterator[Row]:
    """The numbered rows that have more than one cell, which leaves out titles and blank rows."""
    return (row for row in enumerate(read_rows(path, quotes=quotes), 1) if len(row[1]) > 1)


def _floats(cells: list[str]) -> Array | None:
    try:
        return np.array([float(cell.replace(",", ".")) for cell in cells])
    except ValueError:
        return None


def _matrix(rows: list[Row], first_column: int) -> Array:
    parsed = []
    for number, cells in rows:
        if len(cells) != len(rows[0][1]):
            raise InputError(
                f"row {number} has {len(cells)} cells, but row {rows[0][0]} has "
                f"{len(rows[0][1])}; fill in every cell"
            )
        values = _floats(cells[first_column:])
        if values is None or not np.isfinite(values).all():
            for column, cell in enumerate(cells[first_column:], first_column + 1):
                if (value := _floats([cell])) is None or not np.isfinite(value[0]):
                    raise InputError(
                        f"row {number}, column {column} is {cell[:30]!r}; give a finite number"
                    )
        parsed.append(values)
    return np.array(parsed) if parsed else np.zeros((0, 1))


def _similarity_table(rows: list[Row]) -> WordMatrix:
    if len(rows) < 2:
        raise InputError("it holds no matrix; give a table with words along the top and the side")
    header, body = rows[0][1], rows[1:]
    if _floats(header) is not None and len(header) == len(rows):
        return WordMatrix(_matrix(rows, 0))
    columns = [cell_text(cell) for cell in header]
    if len(body[0][1]) == len(header) == len(body) and _floats(body[0][1]) is not None:
        return WordMatrix(_matrix(body, 0), columns)
    values = _matrix(body, 1)
    if len(columns) - values.shape[1] not in (0, 1):
        raise _not_square(
            f"row {rows[0][0]} has {len(columns)} cells above {values.shape[1]} numbers"
        )
    words = [cell_text(cells[0]) for _, cells in body]
    return _aligned(values, words, columns[-values.shape[1] :])


def _vector_table(rows: Iterator[Row], wanted: Collection[str]) -> WordMatrix:
    top = list(islice(rows, 2))
    if len(top) == 2:
        numbers = _floats(top[0][1][1:])
        counts_columns = numbers is not None and len(numbers) > 2 and (np.diff(numbers) == 1).all()
        is_header = counts_columns and top[0][1][0].strip().casefold() in ("", "word", "item")
        # word2vec's first line is shorter: it gives the numbers of words and of dimensions.
        if is_header or numbers is None or len(top[0][1]) != len(top[1][1]):
            del top[0]
    kept = [row for row in chain(top, rows) if folded(cell_text(row[1][0])) in wanted]
    return WordMatrix(_matrix(kept, 1), [cell_text(cells[0]) for _, cells in kept])
