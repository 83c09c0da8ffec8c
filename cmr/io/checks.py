"""Checks that readers share, with messages that say where in a file the fault is."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cmr import limits
from cmr.data import arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io.names import spelled
from cmr.limits import MAX_LIST_LENGTH, MAX_RESPONSES

LARGEST_NUMBER = 2**31 - 1
DEFLATE_RATIO = 1100
"""Just above the most that deflate can compress."""

_PICKLES = (".egg", ".fegg", ".pkl", ".pickle")
_ALWAYS_ALLOWED_BYTES = 2**25
_SOONEST_LAST_RESPONSE = 300
"""In ms. Nobody answers so soon, so times that never pass it are seconds."""

_MOST_FALLS = 0.2
"""The falls in time, for each rise, that can be slips of scoring."""


class FileError(InputError):
    """An error that names its file already."""


@contextmanager
def reading(file: Any, or_folder: bool = False) -> Iterator[Path]:
    """Check that a file can be read, and put its name on every error raised while it is."""
    if not isinstance(file, str | os.PathLike):
        raise InputError(f"expected the name of a file, not a {type(file).__name__}")
    try:
        path = Path(os.path.expanduser(file))  # noqa: PTH111 (Path's own raises on ~$book.xlsx)
        if not (or_folder and path.is_dir()):
            _check_file(path)
        yield path
    except FileError:
        raise
    except InputError as error:
        raise FileError(f"{file}: {error}") from error.__cause__
    except UnicodeError:
        raise FileError(f"{file}: it is damaged, or is not text; export it again") from None
    except OSError as error:
        raise FileError(f"{file}: cannot be opened: {error.strerror or error}") from error


def _check_file(path: Path) -> None:
    if not path.exists():
        raise InputError("no such file; check the name and the folder")
    if not path.is_file():
        raise InputError("this is a folder or a device; give the name of a file")
    if path.suffix.lower() in _PICKLES:
        raise InputError(
            "quail eggs and other pickles are never opened, because one can run any code. If you "
            "trust it, open it with the tool that made it (for an egg, see get_pres_items() and "
            "get_rec_items()), and export a CSV with a row per event and the columns subject, "
            "list, trial_type, position and item"
        )
    size = path.stat().st_size
    if size == 0:
        raise InputError("the file is empty; copy or export it again")
    if size > limits.MAX_FILE_BYTES:
        raise InputError(
            f"its {size:,} bytes are past the limit of {limits.MAX_FILE_BYTES:,}; split the file"
        )


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Report whatever a library raises on a broken file as damage."""
    try:
        yield
    except (InputError, UnicodeError, PermissionError):
        raise
    except Exception as error:
        raise damaged(kind, str(error).strip()[:200] or type(error).__name__) from error


def damaged(kind: str, detail: str) -> InputError:
    return InputError(f"this is not {kind}, or it is damaged ({detail}); copy or export it again")


def check_expansion(what: str, size: int, stored: int, ratio: int) -> None:
    """Refuse to make `size` bytes out of `stored` if that is over `ratio` times or the limit."""
    if size > limits.MAX_FILE_BYTES:
        raise InputError(
            f"{what} would take {size:,} bytes, past the limit of {limits.MAX_FILE_BYTES:,}; "
            "look for damage, or split the data"
        )
    if size > max(_ALWAYS_ALLOWED_BYTES, ratio * stored):
        raise InputError(
            f"{what} would take {size:,} bytes, out of all proportion to the {stored:,} stored; "
            "look for damage, or split the data"
        )


def check_padding(lists: int, width: int, values: int) -> None:
    """Refuse a matrix that a few very long lists would fill with padding."""
    check_expansion(
        f"{lists:,} lists padded to {width:,} events", 8 * lists * width, 8 * values, 30
    )


def refuse_cell(field: str, values: Array, wrong: Array, mend: str) -> None:
    """Raise an error for the first cell marked `wrong`, counting rows and columns from 1."""
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        raise InputError(
            f"row {row + 1}, column {column + 1} of {field} is {values[row, column]}; {mend}"
        )


def whole_matrix(field: str, values: Any, low: int, meaning: str, nan: int | None = None) -> Array:
    """A matrix of whole numbers from `low`, as int32, with NaN read as `nan` if that is given."""
    array = arrays.numbers(field, arrays.matrix(field, values, 0 if nan is None else nan))
    if array.dtype.kind == "f":
        if nan is not None:
            array[np.isnan(array)] = nan
        refuse_cell(field, array, array != np.floor(array), meaning)
    if array.size and (float(array.min()) < low or float(array.max()) > LARGEST_NUMBER):
        refuse_cell(field, array, (array < low) | (array > np.float64(LARGEST_NUMBER)), meaning)
    return array.astype(np.int32)


def refuse_gaps(field: str, values: Array, present: Array) -> None:
    """Raise an error for a value that comes after padding."""
    late = np.zeros(present.shape, dtype=bool)
    late[:, 1:] = present[:, 1:] & ~present[:, :-1]
    refuse_cell(field, values, late, "it follows padding, which belongs at the end of a row")


def widened(values: Array) -> Array:
    """Integers as int64: MATLAB stores small ones as uint8, in which 0 - 1 is 255."""
    return values.astype(np.int64) if values.dtype.kind in "iu" and values.itemsize < 8 else values


def check_widths(presented: Array, recalled: Array) -> None:
    """Refuse matrices that do not have one row per list."""
    if len(presented) != len(recalled):
        raise InputError(
            f"there are {len(presented):,} rows of studied items but {len(recalled):,} of "
            "recalls; each list needs a row in both"
        )
    if presented.shape[1] > MAX_LIST_LENGTH or recalled.shape[1] > MAX_RESPONSES:
        raise InputError(
            f"rows hold {presented.shape[1]:,} studied items and {recalled.shape[1]:,} recalls, "
            f"past the limits of {MAX_LIST_LENGTH} and {MAX_RESPONSES:,}; lists go in rows"
        )


def refuse_past_end(field: str, recalls: Array, lengths: Array) -> None:
    refuse_cell(field, recalls, recalls > lengths[:, None], "that is past the end of its list")


def list_lengths(stated: Any, numbers: Array | None, count: int) -> Array:
    """Each list's length, from listLength and pres_itemnos, which must agree if both are given."""
    if numbers is not None:
        refuse_gaps("pres_itemnos", numbers, numbers > 0)
        counted = (numbers > 0).sum(axis=1, keepdims=True)
        stated = counted if stated is None else stated
    if stated is None:
        raise InputError(
            f"there is no listLength or pres_itemnos; give {spelled('list_length', 'N')}"
        )
    limit = f"a list has from 1 to {MAX_LIST_LENGTH} items"
    lengths = whole_matrix(
        "listLength", arrays.copied("listLength", stated).reshape(-1, 1), 1, limit
    )
    refuse_cell("listLength", lengths, lengths > MAX_LIST_LENGTH, limit)
    if len(lengths) not in (1, count):
        raise InputError("listLength needs one value, or one for each list")
    lengths = np.broadcast_to(lengths, (count, 1))
    if numbers is not None:
        mend = "that row of pres_itemnos has another number of items"
        refuse_cell("listLength", lengths, lengths != counted, mend)
    return lengths[:, 0]


def refuse_other_clocks(name: str, times: Array, responded: Array, otherwise: str) -> None:
    """Refuse (lists, responses) times that are in seconds, or since the last response."""
    times = np.where(responded, times, np.nan)
    if 0 < (latest := np.nanmax(times, initial=0)) <= _SOONEST_LAST_RESPONSE:
        raise InputError(
            f"{name} never passes {latest:g}, so it looks like seconds; multiply it by 1000, "
            f"or {otherwise}"
        )
    steps = np.diff(times)
    if (steps < 0).sum() > _MOST_FALLS * (steps > 0).sum():
        raise InputError(
            f"{name} often falls within a list, so it looks like times between responses; add "
            f"them up, or {otherwise}"
        )


def per_list_if_constant(values: Array, studied: Array) -> Array:
    """A per-item field as one value per list, if it never changes within a list."""
    # The first few lists usually show that it does change.
    for rows in (slice(8), slice(None)):
        part = values[rows]
        same = part == part[:, :1]
        if values.dtype.kind == "f":
            same |= np.isnan(part) & np.isnan(part[:, :1])
        if not (same | ~studied[rows]).all():
            return values
    return values[:, 0]
