"""Versioned JSON files, written whole or not at all."""

import json
import os
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from cmr import __version__, instruction_set
from cmr.errors import InputError
from cmr.io.atomic import atomic_write
from cmr.limits import MAX_FILE_BYTES

PathLike = str | os.PathLike[str]

FORMAT_VERSION = 2


def software() -> dict[str, str]:
    """What a fit's exact result depends on, beyond its data and settings."""
    return {"cmr": __version__, "instruction_set": instruction_set, **_libraries()}


@cache
def _libraries() -> dict[str, str]:
    return {name: version(name) for name in ("numpy", "scipy", "cma", "scikit-optimize")}


def to_json(record: Any, indent: int | None = None) -> str:
    return json.dumps(record, indent=indent, allow_nan=False, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"{value!r} cannot be saved; use numbers, text, lists and dicts")


def labelled(kind: str, record: Mapping[str, Any]) -> dict[str, Any]:
    return {"format": kind, "format_version": FORMAT_VERSION, **record}


def write(
    path: PathLike, kind: str, record: Mapping[str, Any], overwrite: bool, indent: int | None = None
) -> None:
    text = to_json(labelled(kind, record), indent)
    with atomic_write(path, overwrite=overwrite) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def read(path: PathLike, kind: str) -> dict[str, Any]:
    """The record that `write` stored, without its format's name and version."""
    return parse(read_bytes(path, kind), path, kind)


def read_bytes(path: PathLike, kind: str) -> bytes:
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"there is no file {path}; check the path")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is too large to be a {kind} file; check the path")
    return file.read_bytes()


def parse(content: bytes, path: PathLike, kind: str) -> dict[str, Any]:
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or not JSON ({error}); check the path") from None
    if not isinstance(record, dict) or record.pop("format", None) != kind:
        raise InputError(f"{path} is not a {kind} file; check the path")
    stored = record.pop("format_version", None)
    if stored not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format version {stored}, which this release cannot read; upgrade cmr"
        )
    return record
