"""What a long job has finished so far, kept so that the same job can resume.

The file is one JSON object with a line for each finished piece of work. A new piece is written over
the closing braces, so saving it costs the same however many came before. If that write is cut
short, only the last line is lost.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cmr import __version__, instruction_set
from cmr.errors import CheckpointError, InputError
from cmr.fitting import records
from cmr.io.atomic import atomic_write

_KIND = "cmr checkpoint"
_END = b"}}"


class Checkpoint:
    """Finished work by name, in `done`. As a context, it removes its file if nothing was finished.

    Parameters
    ----------
    path : path or None
        With None, nothing is read or written.
    job : mapping
        Everything that the results depend on. A file from any other job is refused and kept.
    """

    def __init__(self, path: records.PathLike | None, job: Mapping[str, Any]) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise InputError(f"checkpoint must be a file's path, not {path!r}")
        self.path = None if path is None else Path(path).expanduser()
        # Rounding differs between instruction sets, so a resumed run would not match.
        build = {"cmr": __version__, "instruction_set": instruction_set}
        self.job = json.loads(records.to_json({**job, **build}))
        self.done: dict[str, Any] = {}
        if self.path is None:
            return
        if self.path.exists():
            stored, self.done = read_checkpoint(self.path)
            if names := sorted(n for n in stored | self.job if stored.get(n) != self.job.get(n)):
                raise CheckpointError(
                    f"{path} is the checkpoint of another job (it differs in: {', '.join(names)}); "
                    "repeat that job to resume it, use another place, or delete it"
                )
        self._write(self.path)  # so that a place that cannot be written to fails before the work

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(self, *_: object) -> None:
        # An empty checkpoint would only stand in the way of a corrected command.
        if not self.done and self.path is not None:
            self.path.unlink(missing_ok=True)

    def add(self, name: str, value: Any) -> None:
        """Save one finished piece of work."""
        line = _line(name, value)
        # Through JSON, so that a fresh result is exactly what a resumed run reads.
        self.done |= json.loads(b"{" + line + b"}")
        if self.path is None:
            return
        try:
            with self.path.open("r+b") as file:
                file.seek(-len(b"{\n" + _END), os.SEEK_END)
                comma = b"" if file.read(2) == b"{\n" else b","
                file.seek(-len(_END), os.SEEK_END)
                file.write(comma + line + _END)
        except OSError:
            self._write(self.path)  # brings back a file that was removed, or says what is wrong

    def _write(self, path: Path) -> None:
        header = records.to_json(records.labelled(_KIND, {"job": self.job, "done": {}})).encode()
        lines = b",".join(_line(name, value) for name, value in self.done.items())
        with atomic_write(path, overwrite=True) as draft:
            draft.write_bytes(header.removesuffix(_END) + b"\n" + lines + _END)


def _line(name: str, value: Any) -> bytes:
    return f"{json.dumps(name)}: {records.to_json(value)}\n".encode()


def read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The job and the finished work in a checkpoint of this release."""
    content = records.read_bytes(path, _KIND)
    if b'"done": {\n' in content:
        # Drop a last line that was cut short, or that another process is still writing.
        whole = content.partition(b"\n" + _END)[0] + b"\n" if b"\n" + _END in content else content
        content = whole.rpartition(b"\n")[0] + _END
    try:
        record = records.parse(content, path, _KIND)
    except InputError as error:
        raise CheckpointError(str(error)) from None
    job, done = record.get("job"), record.get("done")
    if not (isinstance(job, dict) and isinstance(done, dict) and "cmr" in job):
        raise CheckpointError(f"{path} is damaged; delete it to start again")
    if job["cmr"] != __version__:
        raise CheckpointError(
            f"{path} holds unfinished work of cmr {job['cmr']}, which this release ({__version__}) "
            f"cannot finish to the same result. It is kept as it is: finish it with cmr "
            f"{job['cmr']}, or start again in another place"
        )
    return job, done
