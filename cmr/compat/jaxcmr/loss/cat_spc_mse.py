"""The error of a serial position curve per category of item."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from cmr.compat.jaxcmr.loss._generator import SimulatingFnGenerator
from cmr.data import RecallData
from cmr.fitting import CurveLoss
from cmr.models import LuceCMR


class MemorySearchCatSpcMseFnGenerator(SimulatingFnGenerator):
    """The mean squared error of a curve for each of `category_values` in the field `condition`."""

    def __init__(
        self,
        model_factory: Any,
        dataset: Mapping[str, Any],
        features: ArrayLike | None = None,
        simulation_count: int = 10,
        category_values: Sequence[Any] = (1, 2),
        *,
        seed: int = 0,
    ) -> None:
        super().__init__(model_factory, dataset, features, simulation_count, seed=seed)
        self.category_values = category_values

    def _loss(self, model: LuceCMR, data: RecallData, free: Iterable[str]) -> CurveLoss:
        return CurveLoss.by_category(
            model, data, self.simulation_count, self.category_values, seed=self.seed, free=free
        )
