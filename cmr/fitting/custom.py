"""A loss of the user's own, written in plain Python."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cmr.data import RecallData, StudyLists, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting.objective import Objective
from cmr.models import Model

LossFunction = Callable[[Model, RecallData], Any]


class FunctionObjective(Objective):
    """The value of ``function(model, data)``: one number, or a term for each list to be summed."""

    kind = "function"

    def __init__(
        self,
        function: LossFunction,
        model: Model,
        data: RecallData | StudyLists,
        threads: int | None = None,
    ) -> None:
        super().__init__(model, data, threads)
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def evaluate(self, candidates: Array) -> Array:
        return np.array([self._call(candidate).sum() for candidate in candidates])

    def terms(self, candidates: Array) -> Array | None:
        terms = np.array([self._call(candidate) for candidate in candidates])
        return terms if terms.ndim == 2 else None

    def on(self, data: RecallData | StudyLists, model: Model) -> "FunctionObjective":
        return FunctionObjective(self.function, model, data, self.threads)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "name": self.name}

    def _call(self, candidate: Array) -> Array:
        model, label = self.model.at(candidate), f"{self.name}(model, data)"
        values = arrays.numbers(label, arrays.copied(label, self.function(model, self.data)))
        if values.shape not in ((), (len(self.data),)):
            raise InputError(f"{label} has shape {values.shape}; return a number, or one per list")
        arrays.refuse(label, values, ~np.isfinite(values), f"keep it finite, also for {model!r}")
        return values.astype(np.float64)
