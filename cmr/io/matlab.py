"""Read a MATLAB file of any version with pymatreader.

SciPy trusts the types and sizes that a file declares, so a damaged one can crash the process or
take all its memory. Unknown files are therefore read in a second process, which is reused for later
files.
"""

import faulthandler
import hashlib
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cmr import _threads, limits
from cmr.errors import InputError
from cmr.io import polyn
from cmr.io.checks import DEFLATE_RATIO, damaged, parsing
from cmr.io.hdf5 import open_hdf5
from cmr.io.names import plain_name, refuse_several

_BYTES_TO_RUN = 2**29
_TURN = threading.Lock()


def read_mat(path: Path) -> dict[str, Any]:
    """The file's variables, squeezed, with structs as dicts and cell arrays as lists."""
    with path.open("rb") as file:
        header = file.read(128)
    is_hdf5 = header[124:] == b"\0\2IM" or header.startswith(b"\x89HDF")
    if is_hdf5:
        with open_hdf5(path):
            pass
    elif header[124:] not in (b"\0\1IM", b"\1\0MI"):
        raise InputError("this is not a MATLAB file of version 5 to 7.3; save it again with -v7")
    known = polyn.CHECKSUMS.get(path.name)
    is_published = known and known == hashlib.sha256(path.read_bytes()).hexdigest()
    read = _read_here if is_published else _read_apart
    found = {name: value for name, value in read(path).items() if not name.startswith(("_", "#"))}
    return _sorted(found) if is_hdf5 else found


def _read_here(path: Path) -> dict[str, Any]:
    import pymatreader

    return pymatreader.read_mat(path)


def _read_apart(path: Path) -> dict[str, Any]:
    from concurrent.futures import BrokenExecutor

    allowed = _BYTES_TO_RUN + 3 * min(DEFLATE_RATIO * path.stat().st_size, limits.MAX_FILE_BYTES)
    with _TURN:
        while True:
            is_new = not _reader.cache_info().currsize
            reader = _reader()
            with parsing("a MATLAB file"):
                try:
                    return reader.submit(_read_within, path.resolve(), allowed).result()
                except (BrokenExecutor, KeyboardInterrupt) as error:
                    _reader.cache_clear()
                    reader.shutdown(kill_workers=True)
                    if isinstance(error, KeyboardInterrupt):
                        raise
            # A reader that was kept may have been ended while it was idle.
            if is_new:
                raise damaged("a MATLAB file", "it crashed the reader")


@cache
def _reader() -> Any:
    """A running executor with one worker."""
    from multiprocessing import current_process, util

    from joblib.externals.loky import ProcessPoolExecutor

    env = {"OPENBLAS_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"}
    env["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
    reader = ProcessPoolExecutor(1, initializer=_start, initargs=(os.getpid(),), env=env)
    # A pool's worker is denied children lest they outlive it, which the reader does not.
    process = current_process()
    was_daemon, process.daemon = process.daemon, False
    try:
        reader.submit(int)
    finally:
        process.daemon = was_daemon
    # A child of multiprocessing would otherwise wait for the reader at its exit.
    util.Finalize(None, reader.shutdown, kwargs={"kill_workers": True}, exitpriority=20)
    return reader


def _start(parent: int) -> None:
    _threads.end_with_parent(parent)
    warnings.simplefilter("ignore")


def _read_within(path: Path, allowed: int) -> dict[str, Any]:
    """Read the file in the worker. On Linux, the worker's memory may grow by `allowed` bytes."""
    import pymatreader

    faulthandler.disable()  # The caller reports a crash.
    with suppress(ImportError, ValueError, OSError):
        import resource

        # Some allocators reserve far more than they use, so count from what is there.
        allowed += int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (allowed, hard))
    return pymatreader.read_mat(path)


if hasattr(os, "register_at_fork"):
    # A fork waits for a read in progress, and starts a reader of its own.
    os.register_at_fork(
        before=_TURN.acquire, after_in_parent=_TURN.release, after_in_child=_TURN.release
    )
    os.register_at_fork(after_in_child=_reader.cache_clear)


def _sorted(value: Any) -> Any:
    """Sort a struct's fields, which version 7.3 files give in an unpredictable order."""
    return {k: _sorted(value[k]) for k in sorted(value)} if isinstance(value, dict) else value


def structs(value: Any, name: str = "") -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Every struct at any depth, by dotted name. The structs of an array are numbered from 1."""
    if isinstance(value, Mapping) and _is_struct_array(value):
        value = [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    if isinstance(value, Mapping):
        yield name, value
        members = list(value.items())
    elif isinstance(value, list) and value and isinstance(value[0], Mapping):
        members = list(enumerate(value, 1))
    else:
        return
    for key, member in members:
        yield from structs(member, f"{name}.{key}" if name else str(key))


def _is_struct_array(struct: Mapping[str, Any]) -> bool:
    """Detect a struct array, which pymatreader gives as one struct of equally long lists."""
    lengths = {len(member) if isinstance(member, list) else 0 for member in struct.values()}
    if len(lengths) != 1 or lengths == {0}:
        return False
    return any(hasattr(cell, "flat") and cell.size > 1 for row in struct.values() for cell in row)


def event_table(file: Mapping[str, Any], options: dict[str, Any]) -> Any:
    """The file's struct array of events as a DataFrame, or None if there is none."""
    kinds = {"type", "trialtype", *map(plain_name, options.get("columns", {}).values())}
    found = {
        name: struct
        for name, struct in variables(file)
        if isinstance(struct, Mapping) and options.get("group", name) == name
        if all(isinstance(column, list) for column in struct.values())
        if kinds & {*map(plain_name, struct)} and "recalls" not in struct
    }
    if "group" not in options and any(plain_name(n) == "recalls" for n, _ in variables(file)):
        return None
    refuse_several("arrays of events", found)
    for struct in found.values():
        import pandas as pd

        options.pop("group", None)
        return pd.DataFrame(
            {n: [c if np.isscalar(c) else None for c in v] for n, v in struct.items()}
        )
    return None


def variables(file: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Every variable and field at any depth, by its own name."""
    return (member for _, struct in structs(file) for member in struct.items())


def word_lists(file: Mapping[str, Any]) -> list[list[str]]:
    """The variables that are lists of words."""
    return [
        [word.rstrip() for word in values]
        for _, values in variables(file)
        if isinstance(values, list | np.ndarray) and np.iterable(values) and len(values) > 1
        if all(isinstance(word, str) for word in values)
    ]
