"""What a long job has finished so far, kept so that the same job can resume."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cmr import instruction_set
from cmr.errors import InputError
from cmr.fitting import records

_KIND = "cmr checkpoint"


class Checkpoint:
    """Finished work by name, in `done`. With no path, nothing is read or written.

    `job` holds everything that the results depend on. A file from any other job is refused.
    """

    def __init__(self, path: records.PathLike | None, job: Mapping[str, Any]) -> None:
        self.path = path
        # Rounding differs between instruction sets, so a resumed run would not match.
        self.job = json.loads(records.to_json({**job, "instruction_set": instruction_set}))
        self.done: dict[str, Any] = {}
        if path is None:
            return
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"checkpoint must be a file's path, not {path!r}")
        if not Path(path).expanduser().exists():
            self.save()  # so that a place that cannot be written to fails before the work
            return
        record = records.read(path, _KIND)
        stored, done = record.get("job"), record.get("done")
        if not (isinstance(stored, dict) and isinstance(done, dict)):
            raise InputError(f"{path} is damaged; delete it to start again")
        names = sorted(name for name in stored | self.job if stored.get(name) != self.job.get(name))
        if names:
            raise InputError(
                f"{path} is the checkpoint of another job (it differs in: {', '.join(names)}); "
                "repeat that job to resume it, use another place, or delete it"
            )
        self.done = done

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(self, *_: object) -> None:
        # An empty checkpoint would only stand in the way of a corrected command.
        if not self.done and self.path is not None:
            Path(self.path).expanduser().unlink(missing_ok=True)

    def add(self, name: str, value: Any) -> None:
        """Save one finished piece of work."""
        # Through JSON, so that a fresh result is exactly what a resumed run reads.
        self.done[name] = json.loads(records.to_json(value))
        self.save()

    def save(self) -> None:
        if self.path is not None:
            records.write(self.path, _KIND, {"job": self.job, "done": self.done}, overwrite=True)
