"""Read a MATLAB file of any version with pymatreader.

SciPy trusts the types and sizes that a file declares, so a damaged one can crash the process or
take all its memory. Unknown files are therefore read in a second process, kept for the next one.
"""

import atexit
import hashlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cmr import limits
from cmr.errors import InputError
from cmr.io import matlab_process, polyn
from cmr.io.checks import DEFLATE_RATIO, damaged
from cmr.io.hdf5 import open_hdf5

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
    read = _read_here if _is_published(path) else _read_apart
    found = {name: value for name, value in read(path).items() if not name.startswith(("_", "#"))}
    return _sorted(found) if is_hdf5 else found


def _is_published(path: Path) -> bool:
    known = polyn.CHECKSUMS.get(path.name)
    return known is not None and known == hashlib.sha256(path.read_bytes()).hexdigest()


def _read_here(path: Path) -> dict[str, Any]:
    import pymatreader

    return pymatreader.read_mat(path)


def _read_apart(path: Path) -> dict[str, Any]:
    allowed = _BYTES_TO_RUN + 3 * min(DEFLATE_RATIO * path.stat().st_size, limits.MAX_FILE_BYTES)
    with _TURN:
        reader, answer = _reader(os.getpid()), None
        try:
            pickle.dump((str(path.resolve()), allowed), reader.stdin)
            reader.stdin.flush()
            answer = pickle.load(reader.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise damaged("a MATLAB file", "it crashed the reader") from None
        finally:
            if answer is None:
                _reader.cache_clear()
                _stop(reader, os.getpid())
    if isinstance(answer, str):
        raise damaged("a MATLAB file", answer[:200])
    return answer


def _sorted(value: Any) -> Any:
    """The fields of a version 7.3 struct arrive in an order that changes from run to run."""
    return {k: _sorted(value[k]) for k in sorted(value)} if isinstance(value, dict) else value


@cache
def _reader(owner: int) -> Any:
    """The reading process of the process with this id. A fork must not share its parent's."""
    reader = subprocess.Popen(
        [sys.executable, "-P", matlab_process.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C at a prompt must not end it.
    )
    atexit.register(_stop, reader, owner)
    return reader


def _stop(reader: Any, owner: int) -> None:
    if owner == os.getpid() and reader.returncode is None:
        reader.kill()
        reader.communicate()


def structs(value: Any, name: str = "") -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Every struct at any depth, by dotted name. Those in an array are numbered from 1."""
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
    """pymatreader gives one as a single struct whose fields are lists of one length."""
    lengths = {len(member) if isinstance(member, list) else 0 for member in struct.values()}
    if len(lengths) != 1 or lengths == {0}:
        return False
    return any(hasattr(cell, "flat") and cell.size > 1 for row in struct.values() for cell in row)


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
