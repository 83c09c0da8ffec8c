"""Read a MATLAB file of any version into nested dicts of arrays."""

from collections.abc import Collection
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io.checks import parsing
from cmr.io.matlab_layout import checked_and_inflated

KIND = "a MATLAB file"


def read_mat(path: Path, skip: Collection[str] = ()) -> dict[str, Any]:
    """The file's variables, but for the fields named in `skip`.

    Nothing is squeezed. Structs become dicts, an array of structs a dict with the keys "1", "2",
    ..., and text and cells become arrays of objects, with None for an empty cell.
    """
    with parsing(KIND):
        with path.open("rb") as file:
            header = file.read(128)
        if header[124:] in (b"\0\1IM", b"\1\0MI"):
            from scipy.io import loadmat

            variables = loadmat(BytesIO(checked_and_inflated(path.read_bytes())))
        elif header[124:] == b"\0\2IM" or header.startswith(b"\x89HDF"):
            from cmr.io.hdf5 import read_hdf5

            variables = read_hdf5(path, skip)
        else:
            raise InputError(
                "this is not a MATLAB file of version 5 to 7.3; save it again with -v7"
            )
        return _simplified({k: v for k, v in variables.items() if not k.startswith("__")}, skip)


def _simplified(value: Any, skip: Collection[str]) -> Any:
    if isinstance(value, dict):
        members = {k: v for k, v in value.items() if k not in skip}
        # Version 7.3 stores an array of structs as one struct whose fields are all cells.
        if len({np.shape(v) for v in members.values()}) == 1 and all(
            map(_holds_arrays, members.values())
        ):
            columns = [cells.ravel() for cells in members.values()]
            structs = [dict(zip(members, row, strict=True)) for row in zip(*columns, strict=True)]
            if any(np.size(cell) > 1 for struct in structs for cell in struct.values()):
                return _numbered(structs, skip)
        return {name: _simplified(member, skip) for name, member in members.items()}
    if not isinstance(value, np.ndarray):
        return None
    if value.dtype.names:
        names = value.dtype.names
        return _numbered([{name: one[name] for name in names} for one in value.ravel()], skip)
    if value.dtype.kind == "U":
        return np.array([row.rstrip() for row in value.ravel().tolist()], dtype=object)[:, None]
    if value.dtype.kind == "O":
        return _cells(value, skip)
    return value


def _holds_arrays(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "O" and value.size > 1


def _numbered(structs: list[Any], skip: Collection[str]) -> Any:
    if len(structs) == 1:
        return _simplified(structs[0], skip)
    return {str(number): _simplified(one, skip) for number, one in enumerate(structs, 1)}


def _is_struct(cell: Any) -> bool:
    return isinstance(cell, dict) or (isinstance(cell, np.ndarray) and bool(cell.dtype.names))


def _cells(cells: Array, skip: Collection[str]) -> Any:
    flat = cells.ravel().tolist()
    if flat and all(map(_is_struct, flat)):
        return _numbered(flat, skip)
    values = np.full(len(flat), None)
    for index, cell in enumerate(flat):
        if not isinstance(cell, np.ndarray) or cell.size > 1 or cell.dtype.kind not in "biufU":
            return None
        if cell.size:
            values[index] = cell.item()
    return values.reshape(cells.shape)
