"""Read an HDF5 file, MATLAB's version 7.3 among them, without leaving the file."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cmr.errors import InputError
from cmr.io.checks import DEFLATE_RATIO, check_expansion, parsing

KIND = "an HDF5 file"
_MAX_DEPTH = 16
_BUILT_IN_FILTERS = range(1, 7)


def read_hdf5(path: Path, skip: Collection[str] = ()) -> dict[str, Any]:
    """Groups as nested dicts, and arrays with their axes reversed, as MATLAB sees them."""
    with parsing(KIND), path.open("rb") as stream, h5py.File(stream, "r") as file:
        return _Reader(file, path.stat().st_size, skip).read(file, 0)


class _Reader:
    def __init__(self, file: h5py.File, file_size: int, skip: Collection[str]) -> None:
        self.file = file
        self.file_size = file_size
        self.skip = skip
        self.bytes_read = 0
        self.visits = 0

    def read(self, node: Any, depth: int) -> Any:
        # Each visit to an object needs a link or a reference, and those take room in the file.
        self.visits += 1
        if depth > _MAX_DEPTH or self.visits > self.file_size // 8:
            raise ValueError("its groups contain themselves")
        if isinstance(node, h5py.Group):
            names = [name for name in node if not name.startswith("#") and name not in self.skip]
            return {name: self.read(_member(node, name), depth + 1) for name in names}
        if not isinstance(node, h5py.Dataset) or node.shape is None:
            return None
        values = self.array(node)
        if h5py.check_ref_dtype(node.dtype):
            cells = np.empty(values.shape, dtype=object)
            for index in np.ndindex(values.shape):
                cells[index] = self.read(self.file[values[index]], depth + 1)
            return cells
        if node.attrs.get("MATLAB_empty"):
            return np.zeros((0, 0))
        if node.attrs.get("MATLAB_class") in (b"char", "char"):
            rows = np.atleast_2d(values).astype("<u2")
            return np.array([row.tobytes().decode("utf-16-le", "replace") for row in rows])
        return None if "MATLAB_object_decode" in node.attrs else values

    def array(self, dataset: h5py.Dataset) -> Any:
        if dataset.external or dataset.is_virtual:
            raise _outside(dataset.name)
        storage = dataset.id.get_create_plist()
        filters = {storage.get_filter(i)[0] for i in range(storage.get_nfilters())}
        if filters - {*_BUILT_IN_FILTERS, h5py.h5z.FILTER_LZF}:
            raise ValueError(f"{dataset.name} needs a compression plug-in")
        chunk = int(np.prod(dataset.chunks or 0, dtype=object)) * dataset.dtype.itemsize
        size = max(int(np.prod(dataset.shape, dtype=object)) * dataset.dtype.itemsize, chunk)
        self.bytes_read += size
        check_expansion("its arrays", self.bytes_read, self.file_size, DEFLATE_RATIO)
        if h5py.check_string_dtype(dataset.dtype):
            return np.asarray(dataset.asstr("utf-8")[()], dtype=object).T
        return np.asarray(dataset[()]).T


def _member(group: h5py.Group, name: str) -> Any:
    # A soft link is refused too, because its path can lead through an external one.
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise _outside(name)
    return group[name]


def _outside(name: str) -> InputError:
    return InputError(
        f"{name} is a link to data kept elsewhere, which is never followed; "
        "store the values themselves in the file"
    )
