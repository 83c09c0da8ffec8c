"""Read a data set."""

import os

from cmr.io.jaxcmr import Dataset, read_dataset


def load_data(data_path: str | os.PathLike[str]) -> Dataset:
    """The arrays of a jaxcmr HDF5 file by name, each with a row per list."""
    return read_dataset(data_path)
