"""Run a study's independent tasks, and save each as it finishes."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cmr
from cmr._progress import progress_bar
from cmr._threads import thread_count
from cmr.errors import InputError, whole_number
from cmr.fitting import Checkpoint, records
from cmr.studies import backends
from cmr.studies.tasks import Work, libraries

if TYPE_CHECKING:
    import pandas as pd

MAX_TASKS = 10_000


def derived_seed(seed: int, *purpose: object) -> int:
    """A seed for one purpose, whatever else is run and in whatever order."""
    text = records.to_json([whole_number("seed", seed, 0), *purpose])
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])


@dataclass(frozen=True)
class Outcome:
    """What a study's tasks gave."""

    settings: dict[str, Any]
    results: dict[int, dict[str, Any]]
    """By task, in order, without those that failed."""
    errors: dict[int, str]
    names: list[str]
    libraries: list[str]


@dataclass(frozen=True)
class Runner:
    """Where a study runs. Every study takes these as keywords, and none changes its results.

    Attributes
    ----------
    jobs : int, optional
        Processes on this machine. By default one for each core, and never more.
    threads : int, optional
        Cores to use in all. The processes share them.
    scheduler : str or distributed.Client, optional
        Run on this Dask cluster instead.
    checkpoint : path, optional
        A file to save each finished task to. The same call resumes from it.
    progress : bool, optional
        Show a progress bar. By default only in a terminal or a notebook.
    """

    jobs: int | None = None
    threads: int | None = None
    scheduler: Any = None
    checkpoint: records.PathLike | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        thread_count(self.threads)
        if self.jobs is not None:
            whole_number("jobs", self.jobs, 1)
            if self.scheduler is not None:
                raise InputError("a cluster has its own workers; give jobs or scheduler, not both")

    @classmethod
    def take(cls, options: dict[str, Any]) -> "Runner":
        """Remove the runner's keywords from `options`."""
        return cls(**{f.name: options.pop(f.name) for f in fields(cls) if f.name in options})

    def run(self, work: Work, names: Sequence[str], settings: Mapping[str, Any]) -> Outcome:
        """Do one task for each of `names`. `settings` holds all that the results depend on."""
        if len(names) > MAX_TASKS:
            raise InputError(
                f"{len(names):,} fits are past the limit of {MAX_TASKS:,} in one study; split it"
            )
        saved = Checkpoint(self.checkpoint, {**settings, "cmr": cmr.__version__})
        try:
            errors = self._finish(work, len(names), saved)
        finally:
            # An empty checkpoint would only stand in the way of a corrected command.
            if not saved.done and self.checkpoint is not None:
                Path(self.checkpoint).expanduser().unlink(missing_ok=True)
        if not saved.done:
            raise InputError(f"nothing could be finished. {names[0]}: {errors[0]}")
        done = {i: saved.done[str(i)] for i in range(len(names)) if i not in errors}
        return Outcome(
            saved.job,
            {task: each["result"] for task, each in done.items()},
            dict(sorted(errors.items())),
            list(names),
            sorted({each["libraries"] for each in done.values()}),
        )

    def _finish(self, work: Work, count: int, saved: Checkpoint) -> dict[int, str]:
        """Add the missing tasks to `saved`, and return the errors of those that failed."""
        for each in saved.done.values():
            if not (isinstance(each, dict) and each.keys() == {"result", "libraries"}):
                raise InputError(f"{self.checkpoint} is damaged; delete it to start again")
        pending = [task for task in range(count) if str(task) not in saved.done]
        if self.scheduler is not None and pending:
            results = backends.on_cluster(work, pending, self.scheduler)
        else:
            cores = min(thread_count(self.threads), thread_count(None))
            results = backends.locally(work, pending, self.jobs or cores, cores)
        errors = {}
        bar = progress_bar(
            self.progress,
            desc=saved.job["study"].capitalize(),
            total=count,
            initial=count - len(pending),
        )
        with bar, closing(results):
            for task, result, error, used in results:
                if result is None:
                    errors[task] = error
                else:
                    # Through JSON, so that a fresh result is exactly what a resumed run reads.
                    plain = json.loads(records.to_json(result))
                    saved.done[str(task)] = {"result": plain, "libraries": used}
                    saved.save()
                bar.update()
        return errors


@dataclass(frozen=True, repr=False)
class Study(ABC):
    """What the results of all studies share."""

    outcome: Outcome

    def __repr__(self) -> str:
        failed = f", {len(self.failures)} failed" if self.failures else ""
        return f"<{type(self).__name__}{failed}>\n{self.to_frame()}"

    @property
    def failures(self) -> dict[str, str]:
        """The reason for each fit that could not be done."""
        return {self.outcome.names[task]: why for task, why in self.outcome.errors.items()}

    @property
    def notes(self) -> list[str]:
        """What failed, what was left out, and what to watch for."""
        notes = [f"Could not do {name}: {why}" for name, why in self.failures.items()]
        if self.outcome.libraries != [libraries()]:
            notes.append(
                f"These results come from {'; '.join(self.outcome.libraries)}, and this machine "
                f"has {libraries()}. They are valid, but rounding differs between these, so "
                "another run may not repeat a search digit for digit."
            )
        return notes + self._remarks()

    def _remarks(self) -> list[str]:
        return []

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame":
        """The main result, as a tidy table."""

    @abstractmethod
    def tables(self) -> dict[str, "pd.DataFrame"]:
        """Every table, by name."""

    def save(self, path: records.PathLike, overwrite: bool = False) -> None:
        """Write the settings and each task's result as JSON, keeping any file that is there."""
        results = {self.outcome.names[task]: each for task, each in self.outcome.results.items()}
        record = {
            "settings": self.outcome.settings,
            "libraries": self.outcome.libraries,
            "notes": self.notes,
            "results": results,
        }
        records.write(path, "cmr study", record, overwrite)
