"""The formats that can be read, and which one a given input is in."""

import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from cmr.data import RecallData
from cmr.data.recall_data import ARGUMENTS
from cmr.errors import InputError, unknown
from cmr.io import jaxcmr
from cmr.io.contents import Contents, plain_name
from cmr.io.options import Options, spelled


class Format(NamedTuple):
    module: str
    """Its `read(given, options)` returns the `Contents`."""
    inputs: tuple[str, ...]
    options: tuple[str, ...] = ()
    """Those that not every format takes."""


_FORMATS = {
    "embam": Format("embam", ("file", "dict"), ("group", "list_length")),
    "psifr": Format("psifr", ("file", "DataFrame"), ("group", "times")),
    "jaxcmr": Format("jaxcmr_file", ("file", "dict")),
    "murdock": Format("murdock", ("file",), ("list_length", "subjects")),
    "cmr2": Format("cmr2", ("file",), ("recalls", "subjects")),
    "bids": Format("bids", ("file", "folder", "DataFrame")),
    "course": Format("course", ("dict",)),
}
FORMATS = tuple(_FORMATS)
HDF5_SUFFIXES = (".h5", ".hdf5")
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", "")


def read(given: Any, format: str | None, options: Options) -> Contents:
    """Read a checked path or an object, in the format named or else in the one recognised."""
    kind = _kind(given)
    if format is None:
        format = _recognise(given, kind, options)
    elif format not in _FORMATS:
        raise unknown("format", format, FORMATS)
    elif kind not in _FORMATS[format].inputs:
        wanted = " or a ".join(_FORMATS[format].inputs)
        raise InputError(f"{format} data come in a {wanted}, not a {kind}; check the format")
    allowed = _FORMATS[format].options if format else ()
    for name in sorted({name for other in _FORMATS.values() for name in other.options}):
        if getattr(options, name) is not None and name not in allowed:
            raise InputError(
                f"{spelled(name, '...')} does not apply to {format or 'these'} data; leave it out"
            )
    if format:
        return import_module(f"cmr.io.{_FORMATS[format].module}").read(given, options)
    return Contents.of(given) if kind == "RecallData" else _arguments(given)


def _kind(given: Any) -> str:
    if isinstance(given, Path):
        return "folder" if given.is_dir() else "file"
    if isinstance(given, RecallData):
        return "RecallData"
    if isinstance(given, Mapping):
        return "dict"
    import pandas as pd

    if isinstance(given, pd.DataFrame):
        return "DataFrame"
    raise InputError(
        f"cannot load a {type(given).__name__}; give a file's name, a pandas DataFrame or a dict, "
        "or pass arrays to cmr.RecallData"
    )


def _recognise(given: Any, kind: str, options: Options) -> str | None:
    """The format, or None for `RecallData` and for a dict of its arguments."""
    if kind == "folder":
        return "bids"
    if kind == "file":
        return _of_file(given, options)
    if kind == "DataFrame":
        return _of_columns(given.columns)
    if kind == "RecallData":
        return None
    if "presented_items" in given or "recalled_items" in given:
        return "course"
    if jaxcmr.is_dataset(given):
        return "jaxcmr"
    if given.keys() & {"pres_itemnos", "listLength", "data"}:
        return "embam"
    return None


def _of_columns(names: Any) -> str:
    plain = set(map(plain_name, names))
    return "bids" if "onset" in plain and "position" not in plain else "psifr"


def _of_file(path: Path, options: Options) -> str:
    suffix = path.suffix.lower()
    if suffix == ".mat":
        return "embam"
    if suffix in HDF5_SUFFIXES:
        return "jaxcmr"
    if suffix not in (*_TEXT_SUFFIXES, ".xlsx", ".xlsm"):
        raise InputError(
            f"{suffix} files are not read; save it as .csv, .tsv, .xlsx, .mat or .h5, or if it is "
            f"one of those already, give {spelled('format', 'NAME')}"
        )
    if suffix in (".xlsx", ".xlsm"):
        return "psifr"
    from cmr.io.text import first_lines

    lines = first_lines(path)
    for line in lines:
        names = re.split("[,;\t|]", line)
        if "trialtype" in map(plain_name, names):
            return _of_columns(names)
    numeric = [line for line in lines if re.fullmatch(r'[-+\d\s,;.eE"]*', line)]
    if 2 * len(numeric) <= len(lines):
        return "psifr"
    if options.recalls is not None:
        return "cmr2"
    if options.list_length is not None or re.match(r"fr\d+-", path.name, re.IGNORECASE):
        return "murdock"
    commas = any("," in line for line in numeric)
    return "cmr2" if commas or path.stem.lower().endswith("_data") else "murdock"


def _arguments(given: Mapping[str, Any]) -> Contents:
    for name in given:
        if name not in ARGUMENTS:
            raise unknown("key", name, ARGUMENTS)
    if "recalls" not in given:
        raise InputError("the dict has no 'recalls'; give serial positions, with a row per list")
    return Contents(**given, automatic_source=False, place=lambda row: f"presented[{row}]")
