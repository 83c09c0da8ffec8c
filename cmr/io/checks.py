"""Checks that all readers share: a file must open, have a sane size, and give times in ms."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cmr import limits
from cmr.data import RecallData
from cmr.errors import InputError

LARGEST_NUMBER = 2**31 - 1
DEFLATE_RATIO = 1100
"""Slightly more than the highest compression ratio that deflate can reach."""

_PICKLES = (".egg", ".fegg", ".pkl", ".pickle")
_ALWAYS_ALLOWED_BYTES = 2**25
_LATEST_START = {1: 100_000, 5: 10_000}
"""By number of lists, the time in ms before which some list always has a response."""

_MOST_FALLS = 0.2
"""Times may decrease this often, per increase, through scoring errors alone."""


class FileError(InputError):
    """An error whose message already names the file."""


@contextmanager
def reading(file: Any, or_folder: bool = False) -> Iterator[Path]:
    """Check that a file can be read, and add its name to any error raised in this block."""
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
    if not (size := path.stat().st_size):
        raise InputError("the file is empty; copy or export it again")
    check_size("it", size, "split the file")


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn any error that a library raises while parsing into a message about a damaged file."""
    try:
        yield
    except (InputError, UnicodeError, PermissionError):
        raise
    except Exception as error:
        raise damaged(kind, str(error).strip()[:200] or type(error).__name__) from error


def damaged(kind: str, detail: str) -> InputError:
    return InputError(f"this is not {kind}, or it is damaged ({detail}); copy or export it again")


def check_size(what: str, size: int, mend: str) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise InputError(
            f"{what} would take {size:,} bytes, past the limit of {limits.MAX_FILE_BYTES:,}; {mend}"
        )


def check_expansion(what: str, size: int, stored: int, ratio: int) -> None:
    """Refuse an unpacked `size` above the size limit, or above `ratio` times the `stored` size."""
    check_size(what, size, "look for damage, or split the data")
    if size > max(_ALWAYS_ALLOWED_BYTES, ratio * stored):
        raise InputError(
            f"{what} would take {size:,} bytes, out of all proportion to the {stored:,} stored; "
            "look for damage, or split the data"
        )


def check_padding(lists: int, width: int, values: int) -> None:
    """Raise an error if padding every list to the longest would take too much memory."""
    check_expansion(
        f"{lists:,} lists padded to {width:,} events", 8 * lists * width, 8 * values, 30
    )


def refuse_other_clocks(name: str, data: RecallData, mend: str) -> None:
    """Refuse times that do not count from the start of recall."""
    if data.times is None:
        return
    times = np.where(data.recalls != 0, data.times, np.nan)
    timed, steps = ~np.isnan(times).all(axis=1), np.diff(times)
    first, last = (end.reduce(times[timed], axis=1, initial=np.nan) for end in (np.fmin, np.fmax))
    goes_on = (first[1:] > last[:-1])[np.diff(data.lists.sessions[timed]) == 0]
    of_session = goes_on.sum() > 0.8 * len(goes_on) and (len(goes_on) > 5 or first.max() > 60_000)
    if of_session or any(len(first) >= n and first.min() > ms for n, ms in _LATEST_START.items()):
        cause = (
            f"of first responses runs from {first.min():,.0f} to {first.max():,.0f}, so it is in "
            "another unit or counts from before recall began"
        )
    elif len(first) > 1 and not first.any() and last.any():
        cause = "starts at 0 in every list, so it counts from the first response"
    elif (steps < 0).sum() > _MOST_FALLS * (steps > 0).sum():
        cause = "often falls within a list, so it looks like times between responses"
    else:
        return
    raise InputError(f"{name} {cause}; convert it to ms since recall began, or {mend}")
