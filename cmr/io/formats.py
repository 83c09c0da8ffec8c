"""The formats that can be read, and which one a given input is in."""

import re
from collections.abc import Iterable, Mapping
from importlib import import_module
from inspect import signature
from itertools import islice
from pathlib import Path
from typing import Any

from cmr.data import INTRUSION, RecallData, arrays
from cmr.data.recall_data import ARGUMENTS
from cmr.errors import InputError, unknown
from cmr.io import jaxcmr
from cmr.io.hdf5 import HDF5_SUFFIXES
from cmr.io.names import plain_name, spelled
from cmr.io.position_codes import usual_codes
from cmr.io.reading import Reading
from cmr.io.rows import WORKBOOK_SUFFIXES, read_rows, read_sheets

_INPUTS = {
    "embam": ("file", "dict"),
    "psifr": ("file", "DataFrame"),
    "jaxcmr": ("file", "dict"),
    "murdock": ("file",),
    "cmr2": ("file",),
    "bids": ("file", "folder", "DataFrame"),
    "course": ("dict",),
    "design": ("file",),
}
"""What each format comes in. The module of its name has `read(given, **the options it takes)`."""

FORMATS = tuple(_INPUTS)
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", "")


def read(given: Any, format: str | None, options: dict[str, Any]) -> Reading:
    """Read a checked path or an object, in the format named or else in the one recognised."""
    kind = _kind(given)
    if format is None:
        format = _recognise(given, kind, options)
    elif format not in _INPUTS:
        raise unknown("format", format, FORMATS)
    elif kind not in _INPUTS[format]:
        wanted = " or a ".join(_INPUTS[format])
        raise InputError(f"{format} data come in a {wanted}, not a {kind}; check the format")
    reader = import_module(f"cmr.io.{format}").read if format else _read_own
    for name in sorted(options.keys() - signature(reader).parameters.keys()):
        raise InputError(
            f"{spelled(name, '...')} does not apply to {format or 'these'} data; leave it out"
        )
    return reader(given, **options)


def _kind(given: Any) -> str:
    if isinstance(given, Path):
        return "folder" if given.is_dir() else "file"
    if isinstance(given, RecallData | Mapping):
        return "dict" if isinstance(given, Mapping) else "RecallData"
    import pandas as pd

    if isinstance(given, pd.DataFrame):
        return "DataFrame"
    raise InputError(
        f"cannot load a {type(given).__name__}; give a file's name, a pandas DataFrame or a dict, "
        "or pass arrays to cmr.RecallData"
    )


def _recognise(given: Any, kind: str, options: dict[str, Any]) -> str | None:
    """The format, or None for `RecallData` and for a dict of its arguments."""
    if kind == "folder":
        return "bids"
    if kind == "file":
        return _of_file(given, options)
    if kind == "DataFrame":
        return _of_columns(given.columns, options) or "psifr"
    if kind == "RecallData":
        return None
    if "presented_items" in given or "recalled_items" in given:
        return "course"
    if jaxcmr.is_dataset(given):
        return "jaxcmr"
    return "embam" if given.keys() & {"pres_itemnos", "listLength", "listlength", "data"} else None


def _of_columns(names: Iterable[Any], options: dict[str, Any]) -> str | None:
    """The format of a table of events with these columns, or None if it is not one."""
    pointed = options.get("columns", {})
    plain = set(map(plain_name, [*names, *pointed, *pointed.values()]))
    if plain & {"trialtype", "type"} and plain & {"onset", "mstime"} and "position" not in plain:
        return "bids"
    return "psifr" if "trialtype" in plain else None


def _of_file(path: Path, options: dict[str, Any]) -> str:
    suffix = path.suffix.lower()
    if suffix == ".toml":
        return "design"
    if suffix == ".mat":
        return "embam"
    if suffix in HDF5_SUFFIXES:
        return "jaxcmr"
    if suffix == ".json":
        return "bids" if b"REC_WORD" in path.read_bytes() else "psifr"
    if suffix in WORKBOOK_SUFFIXES:
        if "list_length" in options or "recalls" in options:
            return "cmr2" if "recalls" in options else "murdock"
        rows = [row for sheet in read_sheets(path, None, 60).values() for row in sheet]
        return "bids" if any(_of_columns(row, options) == "bids" for row in rows) else "psifr"
    if suffix not in _TEXT_SUFFIXES:
        raise InputError(
            f"{suffix} files are not read; save it as .csv, .tsv, .xlsx, .mat or .h5, or if it is "
            f"one of those already, give {spelled('format', 'NAME')}"
        )
    rows = [row for row in islice(read_rows(path), 60) if row]
    found = {_of_columns(row, options) for row in rows}
    if found & {"bids", "psifr"} or "columns" in options:
        return "bids" if "bids" in found else "psifr"
    numeric = [row for row in rows if re.fullmatch(r"[-−+\d\s,;.eENAan]*", " ".join(row))]
    if 2 * len(numeric) <= len(rows) and "list_length" not in options:
        return "psifr"
    if "recalls" in options:
        return "cmr2"
    if "list_length" in options or re.match(r"fr\d+-", path.name, re.IGNORECASE):
        return "murdock"
    return "cmr2" if path.stem.lower().endswith("_data") else "murdock"


def _read_own(given: RecallData | Mapping[str, Any]) -> Reading:
    if isinstance(given, RecallData):
        return Reading(given, find_source=False)
    for name in given:
        if name not in ARGUMENTS:
            raise unknown("key", name, ARGUMENTS)
    if "recalls" not in given:
        raise InputError("the dict has no 'recalls'; give serial positions, with a row per list")
    recalls = arrays.numbers("recalls", arrays.matrix("recalls", given["recalls"], 0))
    if not (recalls >= INTRUSION).all():
        given = {**given, "recalls": usual_codes("recalls", recalls.astype(float))}
    return Reading(RecallData(**given), find_source=False)
