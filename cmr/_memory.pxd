# Scratch memory that Python owns, so that it is freed with its owner, even after an error.

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize


cdef inline void* reserve(list owner, Py_ssize_t size) except NULL:
    """`size` uninitialised bytes that start on a cache line and live as long as `owner`."""
    block = PyByteArray_FromStringAndSize(NULL, size + 64)
    owner.append(block)
    return <void*>((<size_t>PyByteArray_AS_STRING(block) + 63) & ~<size_t>63)
