"""What a fit minimises: a distance between a model and data."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from cmr._threads import thread_count
from cmr.analysis import Measure
from cmr.data import RecallData, StudyLists, as_data
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.models import Model
from cmr.seeds import Seed


class Objective(ABC):
    """The distance between a model and data, for the model itself or for many candidates.

    A candidate is a row of values like `model.vector`. The same candidate always gives the same
    finite distance.

    Attributes
    ----------
    is_noisy : bool
        Whether it simulates, so that its values depend on a seed.
    measures : list of Measure
        The measures that it compares, if any.
    notes : list of str
        What was left out, and why.
    """

    kind: ClassVar[str]
    is_noisy: ClassVar[bool] = False

    def __init__(
        self, model: Model, data: RecallData | StudyLists, threads: int | None = None
    ) -> None:
        self.data = checked_data(model, data)
        model.check_lists(self.data.lists)
        model.check_responses(self.data)
        self.model = model
        self.threads = None if threads is None else thread_count(threads)
        self.measures: list[Measure] = []
        self.notes: list[str] = []

    @abstractmethod
    def evaluate(self, candidates: Array) -> Array:
        """The distance for each candidate.

        Parameters
        ----------
        candidates : (candidates, values)

        Returns
        -------
        (candidates,)
        """

    @abstractmethod
    def on(self, data: RecallData | StudyLists, model: Model) -> "Objective":
        """The same objective for other data, another model or both."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What defines the objective apart from its model and data, ready for JSON."""

    def terms(self, candidates: Array) -> Array | None:
        """Each list's part in the distance, if it is such a sum. Standard errors come from these.

        Parameters
        ----------
        candidates : (candidates, values)

        Returns
        -------
        (candidates, lists) or None
        """
        return None

    @property
    def functions(self) -> list[Any]:
        """What a file cannot hold of the objective: by default, all of it.

        :meta private:
        """
        return [self]

    def score(self) -> float:
        """The distance for the model's own values."""
        return float(self.evaluate(self.model.vector[None])[0])

    def resampled(self, seed: Seed, effort: float = 1) -> Self:
        """The same with other noise and `effort` times the simulations, if it simulates at all."""
        return self

    def with_threads(self, threads: int | None) -> Self:
        """The same on so many threads, or as it is for None.

        :meta private:
        """
        other = copy.copy(self)
        other.threads = self.threads if threads is None else thread_count(threads)
        return other


def checked_data(model: Model, data: RecallData | StudyLists) -> RecallData:
    """The data, or an error if they or the model are not something to fit."""
    if not isinstance(model, Model):
        raise InputError(f"model must be one such as cmr.CMR() or cmr.LuceCMR(), not {model!r}")
    data = as_data(data)
    if not len(data):
        raise InputError("the data have no lists to fit; check the selection")
    return data


def require_recalls(data: RecallData) -> None:
    if not (data.recalls > 0).any():
        raise InputError("these lists have no recalls to fit or score; check the data")
