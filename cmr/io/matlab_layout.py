"""Check the layout of a version 5 to 7 MATLAB file.

SciPy trusts the types and sizes that a file declares, so a damaged one can crash the process or
make it allocate without bound. Only a file that passes here is handed to it.
"""

import math
import struct
import zlib

from cmr.io.checks import DEFLATE_RATIO, check_expansion

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_VALUE_TYPES = frozenset({1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18})
_CELL, _STRUCT, _OBJECT, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 5, 16, 17
_COMPLEX_FLAG = 0x800
_VALUE_ELEMENTS = {_CELL: 3, _STRUCT: 5, _OBJECT: 6, _SPARSE: 6, _FUNCTION: 3, _OPAQUE: 4}
"""The elements before any nested arrays, flags and name included; 4 for plain numbers."""

_MAX_DEPTH = 32
_MAX_AXES = 32
_BYTES_PER_ARRAY = 300
"""About what SciPy needs for each cell, however empty."""


def checked_and_inflated(file: bytes) -> bytes:
    """The file without its compression. Raises ValueError if its layout is broken."""
    order = "<" if file[126:128] == b"IM" else ">"
    parts, start, size, arrays = [file[:_HEADER_BYTES]], _HEADER_BYTES, 0, 0
    while start < len(file):
        kind, length = struct.unpack_from(order + "II", file, start)
        variable = file[start : start + 8 + length]
        start += 8 + length
        if start > len(file):
            raise ValueError("it ends early")
        if kind == _COMPRESSED:
            (length,) = struct.unpack(
                order + "4xI", zlib.decompressobj().decompress(variable[8:], 8)
            )
            check_expansion("its arrays", size + length, len(file), DEFLATE_RATIO)
            inflater = zlib.decompressobj()
            variable = inflater.decompress(variable[8:], length + 16)[: length + 8]
            if not inflater.eof:
                raise ValueError("a variable ends early")
        size += len(variable)
        if struct.unpack_from(order + "II", variable) != (_MATRIX, len(variable) - 8):
            raise ValueError("a variable has the wrong type or size")
        walk = _Walk(variable, order, len(file), arrays)
        walk.array(8, len(variable), 0)
        arrays = walk.arrays
        parts.append(variable)
    return b"".join(parts)


class _Walk:
    def __init__(self, buffer: bytes, order: str, file_size: int, arrays: int) -> None:
        self.buffer = buffer
        self.order = order
        self.tag = struct.Struct(order + "II").unpack_from
        self.file_size = file_size
        self.arrays = arrays

    def integers(self, start: int, length: int) -> tuple[int, ...]:
        return struct.unpack_from(f"{self.order}{length // 4}I", self.buffer, start)

    def array(self, start: int, end: int, depth: int) -> None:
        self.arrays += 1
        if self.arrays % 4096 == 0:
            needed = self.arrays * _BYTES_PER_ARRAY
            check_expansion("its cells", needed, self.file_size, 10 * DEFLATE_RATIO)
        if start == end:
            return
        if depth > _MAX_DEPTH:
            raise ValueError("its arrays are nested too deeply")
        values, nested, tag, buffer = [], 0, self.tag, self.buffer
        while start < end:
            kind, length = tag(buffer, start)
            if kind >> 16:  # Up to four bytes are packed into the tag.
                kind, length, data, start = kind & 0xFFFF, kind >> 16, start + 4, start + 8
            else:
                data, start = start + 8, start + 8 + (length + 7) // 8 * 8
            if data + length > min(start, end):
                raise ValueError("an array runs past its end")
            if kind in _VALUE_TYPES and not nested:
                values.append((data, length))
            elif kind == _MATRIX and length % 8 == 0:
                self.array(data, data + length, depth + 1)
                nested += 1
            else:
                raise ValueError("an array has an unknown type")
        if not self.is_consistent(values, nested):
            raise ValueError("an array does not hold what it declares")

    def is_consistent(self, values: list[tuple[int, int]], nested: int) -> bool:
        if len(values) < 3 or values[0][1] != 8:
            return False
        flags = self.tag(self.buffer, values[0][0])[0]
        kind = flags & 0xFF
        has_imaginary = bool(flags & _COMPLEX_FLAG) and _SPARSE <= kind < _FUNCTION
        if len(values) != _VALUE_ELEMENTS.get(kind, 4) + has_imaginary:
            return False
        if kind in (_FUNCTION, _OPAQUE):
            return nested == 1
        shape = self.integers(*values[1])
        if not 2 <= len(shape) <= _MAX_AXES:
            return False
        count = math.prod(shape)
        if kind == _CELL:
            return nested == count
        if kind in (_STRUCT, _OBJECT):
            fields = values[-1][1] // max(1, self.integers(*values[-2])[0])
            return nested == count * fields and count <= max(nested, 1)
        if kind == _SPARSE:
            return not nested
        return not nested and count <= max(values[3][1], 1)
