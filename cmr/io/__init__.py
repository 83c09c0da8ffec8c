"""Read and write the files in which free-recall data are kept."""

from cmr.io.atomic import atomic_write
from cmr.io.formats import FORMATS
from cmr.io.loading import load
from cmr.io.saving import NotSavedWarning, save
from cmr.io.tables.writing import write_table
from cmr.io.words.typos import near_misses

__all__ = [
    "FORMATS",
    "NotSavedWarning",
    "atomic_write",
    "load",
    "near_misses",
    "save",
    "write_table",
]
