"""Read similarities and word vectors, from files or from objects."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple

import numpy as np

from cmr.data import arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io import matlab
from cmr.io.checks import parsing
from cmr.io.names import bare, folded, plain_name, spelled
from cmr.io.quoting import cell_text
from cmr.io.rows import read_rows
from cmr.io.word_lists import as_number, is_number, names_words

Row = tuple[int, list[str]]
Vectors = tuple[list[str] | None, list[str] | None, Array]
"""The names of the numeric columns, the words, and those columns."""

_LABEL = re.compile(r"|unnamed#|.*(itemid|wordid|num|itemno|number|index|category|condition)|id|no")


class WordMatrix(NamedTuple):
    values: Array
    words: list[str] | None = None
    """The word of each row."""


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
    """Word vectors. Of a text file, only the rows of the `wanted` bare words are kept."""
    header = words = None
    if _is_table_file(given):
        header, words, values = _vector_table(_rows(given, quotes=False), wanted)
    elif hasattr(given, "columns") and hasattr(given, "index"):
        header, words, values = _vector_frame(given, wanted)
    elif isinstance(given, Mapping):
        values = arrays.copied("vectors", list(given.values()))
        return WordMatrix(_array(values, square=False).values, _names(given))
    else:
        values, words = _array(given, square=False)
    return WordMatrix(values[:, _dimensions(values, header)], words)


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


def _mat_matrix(variables: Mapping[str, Any], square: bool) -> WordMatrix:
    found = [
        (name, values)
        for name, values in matlab.variables(variables)
        if isinstance(values, np.ndarray) and values.dtype.kind in "iuf" and values.ndim == 2
        if not square or values.shape[0] == values.shape[1]
    ]
    if len(found) != 1:
        raise InputError(
            f"it needs exactly one {'square ' if square else ''}matrix, but has "
            f"{', '.join(name for name, _ in found) or 'none'}; save the one to use on its own"
        )
    values = found[0][1]
    pools = [words for words in matlab.word_lists(variables) if len(words) == len(values)]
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
        return np.array([*map(as_number, cells)])
    except ValueError:
        return None


def _matrix(rows: list[Row], columns: Sequence[int], width: int) -> Array:
    parsed = np.empty((len(rows), len(columns)))
    for out, (number, cells) in zip(parsed, rows, strict=True):
        if len(cells) != width:
            raise InputError(
                f"row {number} has {len(cells)} cells, but others have {width}; fill in every cell"
            )
        values = _floats([cells[column] for column in columns])
        if values is None or not np.isfinite(values).all():
            column = next(column for column in columns if not is_number(cells[column]))
            raise InputError(
                f"row {number}, column {column + 1} is {cells[column][:30]!r}; give a finite number"
            )
        out[:] = values
    return parsed


def _similarity_table(rows: list[Row]) -> WordMatrix:
    if len(rows) < 2:
        raise InputError("it holds no matrix; give a table with words along the top and the side")
    header, body, width = rows[0][1], rows[1:], len(rows[1][1])
    if _floats(header) is not None and len(header) == len(rows):
        return WordMatrix(_matrix(rows, range(len(header)), len(header)))
    columns = [cell_text(cell) for cell in header]
    if len(body[0][1]) == len(header) == len(body) and _floats(body[0][1]) is not None:
        return WordMatrix(_matrix(body, range(width), width), columns)
    values = _matrix(body, range(1, width), width)
    if len(columns) - values.shape[1] not in (0, 1):
        raise _not_square(
            f"row {rows[0][0]} has {len(columns)} cells above {values.shape[1]} numbers"
        )
    words = [cell_text(cells[0]) for _, cells in body]
    return _aligned(values, words, columns[-values.shape[1] :])


def _word_column(columns: Mapping[int, list[str]], wanted: Collection[str]) -> int:
    """Among the columns of text, the one with the most studied words."""
    return max(columns, key=lambda n: len({bare(cell) for cell in columns[n]} & {*wanted}))


def _vector_frame(frame: Any, wanted: Collection[str]) -> Vectors:
    numbers = frame.infer_objects().select_dtypes(["number", "bool"]).astype(float)
    texts = [_names(frame[name]) for name in frame.columns.difference(numbers.columns, sort=False)]
    if frame.index.dtype.kind not in "iu" or {*_names(frame.index)} >= {*wanted} > set():
        texts.insert(0, _names(frame.index.get_level_values(0)))
    words = texts[_word_column(dict(enumerate(texts)), wanted)] if texts else None
    return _names(numbers.columns), words, numbers.to_numpy()


def _vector_table(rows: Iterator[Row], wanted: Collection[str]) -> Vectors:
    top = list(islice(rows, 200))
    if not top:
        raise InputError("it holds no vectors; give a row for each word")
    width, header = mode(len(cells) for _, cells in reversed(top)), None
    # A title, and word2vec's first line, have fewer cells. So has R's header, by one.
    while len(top) > 1 and (len(top[0][1]) != width or header is None):
        cells = top[0][1]
        if len(cells) in (width, width - 1) and _is_header(cells, top[1][1][-len(cells) :]):
            header = [""] * (width - len(cells)) + cells
        elif len(cells) == width:
            break
        del top[0]
    body = [cells for _, cells in top if len(cells) == width]
    sample = dict(enumerate(map(list, zip(*body, strict=True))))
    texts = {n: cells for n, cells in sample.items() if 2 * sum(map(is_number, cells)) < len(cells)}
    # Items that are numbers stand in the first column.
    if not texts and sum(cell in wanted for cell in sample[0]) > 1:
        texts = {0: sample[0]}
    kept, words = [*top, *rows] if not texts else [], None
    if texts:
        at = _word_column(texts, wanted)
        kept = [
            r for r in chain(top, rows) if bare(cell_text("".join(r[1][at : at + 1]))) in wanted
        ]
        words = [cell_text(cells[at]) for _, cells in kept]
    columns = [column for column in range(width) if column not in texts]
    return header and [header[column] for column in columns], words, _matrix(kept, columns, width)


def _is_header(cells: list[str], below: list[str]) -> bool:
    named = [not is_number(a) for a, b in zip(cells, below, strict=False) if is_number(b)]
    numbers = _floats(cells[1:])
    counts = numbers is not None and len(numbers) > 2 and (np.diff(numbers) == 1).all()
    is_corner = not cells[0].strip() or names_words(cells[0]) or cells[0] == "0"
    if any(named):
        return 2 * sum(named) > len(named) or any(map(names_words, cells))
    return bool(counts and is_corner)


def _dimensions(values: Array, header: list[str] | None) -> Array:
    """A mask of the columns that belong to the vectors, and are not labels such as itemNum."""
    keep = np.ones(values.shape[1], dtype=bool)
    if header:
        stems = [re.sub(r"\d+", "#", plain_name(name)) for name in header]
        stem, count = Counter(stems).most_common(1)[0]
        if "#" in stem and count > 1:
            # Beside feature1, feature2, ..., every other name is a label's.
            numbered = [each for each in stems if "#" in each and stems.count(each) > 1]
            return np.isin(stems, numbered)
        keep = np.array([not _LABEL.fullmatch(each) for each in stems])
    whole = (values == np.round(values)).all(axis=0)
    counts = (np.diff(values, axis=0) == 1).all(axis=0)
    varies = (values != values[:1]).any(axis=0) & (np.abs(values) >= 2).any(axis=0)
    odd = keep & whole & varies & (counts | (2 * whole[keep].sum() < keep.sum()))
    if len(values) >= 4 and odd.any():
        name = header[odd.argmax()] if header else f"{odd.argmax() + 1} of its numbers"
        raise InputError(
            f"column {name} holds whole numbers, so it looks like a label and not a dimension of "
            "the vectors; remove it, or name the dimensions d1, d2, ... in a header"
        )
    return keep
