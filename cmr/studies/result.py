"""What the results of all studies share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from cmr.fitting import records
from cmr.fitting.space import MAX_OSCILLATION
from cmr.studies.runner import Outcome, libraries

if TYPE_CHECKING:
    from pandas import DataFrame


def frame(rows: Any, columns: Any = None) -> "DataFrame":
    """A DataFrame. pandas is slow to import, and workers never need it."""
    import pandas as pd

    return pd.DataFrame(rows, columns=columns)


def oscillation_notes(indices: list[float]) -> list[str]:
    """A warning if any of these models' oscillation indices is above 2."""
    unstable = sum(index > MAX_OSCILLATION for index in indices)
    if not unstable:
        return []
    which = f" for {unstable:,} of {len(indices):,} sets of values" * (len(indices) > 1)
    return [
        f"The oscillation index is above 2{which}, and reaches {max(indices):.2f}. Total activity "
        "then oscillates from step to step, and results depend strongly on dt."
    ]


@dataclass(frozen=True, repr=False)
class StudyResult(ABC):
    """The result of any study: its tables, notes and failures.

    Attributes
    ----------
    outcome : Outcome
        The settings, and each task's result as plain values.
    remarks : list of str
        The study's own part of `notes`.
    """

    TABLES: ClassVar[dict[str, str]]
    """From each table's name to the method that makes it."""

    outcome: Outcome
    remarks: list[str]

    def __repr__(self) -> str:
        failed = f", {len(self.failures)} failed" if self.failures else ""
        return f"<{type(self).__name__}{failed}>\n{self.to_frame()}"

    @property
    def failures(self) -> dict[str, str]:
        """The reason for each fit that could not be done, by the fit's name."""
        return self.outcome.failures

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
        indices = [i for each in self.outcome.results.values() for i in each.get("oscillation", ())]
        return list(dict.fromkeys([*notes, *oscillation_notes(indices), *self.remarks]))

    @abstractmethod
    def to_frame(self) -> "DataFrame":
        """The main result, as a tidy table."""

    def tables(self) -> dict[str, "DataFrame"]:
        """Every table, by name."""
        return {name: getattr(self, method)() for name, method in self.TABLES.items()}

    def save(self, path: records.PathLike, overwrite: bool = False) -> None:
        """Write the settings, the notes and each task's result as JSON.

        Parameters
        ----------
        overwrite : bool
            Replace a file that is already there.
        """
        records.write(path, "cmr study", self._record(), overwrite)

    def _record(self) -> dict[str, Any]:
        return vars(self.outcome) | {"notes": self.notes}
