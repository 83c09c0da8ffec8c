"""Write a file completely or not at all."""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from cmr.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, overwrite: bool = False) -> Iterator[Path]:
    """Give a temporary path to write to, which becomes `path` if the block succeeds.

    Missing folders are made. A file that is already at `path` is kept unless `overwrite` is set,
    and survives a failed write either way. A temporary file that a killed write of `path` left
    behind is removed.

    Yields
    ------
    Path

    Examples
    --------
    >>> with atomic_write("fit.json", overwrite=True) as draft:  # doctest: +SKIP
    ...     draft.write_text("{}", encoding="utf-8")
    """
    # A symbolic link keeps pointing to the file that it names.
    target = Path(os.path.realpath(Path(path).expanduser()))
    prefix = f".cmr-{zlib.crc32(os.fsencode(target.name)):08x}-"
    draft = target.with_name(f"{prefix}{uuid4().hex}{target.suffix}")
    try:
        _check_target(target, path, overwrite)
        target.parent.mkdir(parents=True, exist_ok=True)
        for abandoned in target.parent.glob(f"{prefix}*"):
            abandoned.unlink(missing_ok=True)
        draft.touch()
        try:
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            _check_target(target, path, overwrite)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror or error}; choose another place"
        ) from error


def _check_target(target: Path, given: object, overwrite: bool) -> None:
    if not target.exists():
        return
    if not target.is_file():
        raise InputError(f"{given} is a folder or a device; give the name of a file")
    if not overwrite:
        raise InputError(
            f"{given} already exists; choose another name, or give overwrite=True (--overwrite)"
        )
