"""What the generators share: turning selected trials into a function for an optimizer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmr.compat.jaxcmr import _trials
from cmr.compat.jaxcmr.models.cmr import model_with
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import whole_number
from cmr.fitting import Loss
from cmr.models import LuceCMR
from cmr.seeds import seed_number


@dataclass(frozen=True)
class LossFunction:
    """Maps (free,) to a float, and (free, S), with a candidate per column, to S values."""

    loss: Loss

    def __call__(self, x: ArrayLike) -> float | Array:
        return self.loss.batch(np.transpose(x)) if np.ndim(x) == 2 else self.loss(x)


class LossFnGenerator(ABC):
    """Makes loss functions for trials of one data set."""

    def __init__(
        self, model_factory: Any, dataset: Mapping[str, Any], features: ArrayLike | None = None
    ) -> None:
        model_with(model_factory, {})
        self.model_factory = model_factory
        self._size = _trials.count(dataset)
        self.dataset = dataset
        self.features = features

    def __call__(
        self,
        trial_indices: ArrayLike,
        base_params: Mapping[str, Any],
        free_param_names: Iterable[str],
    ) -> LossFunction:
        """The loss on these trials, pooled, as a function of the free parameters in this order."""
        rows = _trials.indexed(trial_indices, self._size)
        data = _trials.take(self.dataset, rows, self.features)
        model = model_with(self.model_factory, base_params)
        return LossFunction(self._loss(model, data, free_param_names))

    @abstractmethod
    def _loss(self, model: LuceCMR, data: RecallData, free: Iterable[str]) -> Loss: ...


class SimulatingFnGenerator(LossFnGenerator):
    """Simulates each trial `simulation_count` times, on the noise of `seed` at every call."""

    def __init__(
        self,
        model_factory: Any,
        dataset: Mapping[str, Any],
        features: ArrayLike | None = None,
        simulation_count: int = 20,
        *,
        seed: int = 0,
    ) -> None:
        super().__init__(model_factory, dataset, features)
        self.simulation_count = whole_number("simulation_count", simulation_count, 1)
        self.seed = seed_number(seed)
