"""Read and write the files in which free-recall data are kept."""

from cmr.io.atomic import atomic_write
from cmr.io.loading import FORMATS, load

__all__ = ["FORMATS", "atomic_write", "load"]
