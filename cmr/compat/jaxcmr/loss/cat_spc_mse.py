"""The error of a serial position curve per category of item."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from cmr.compat.jaxcmr.loss._generator import SimulatingFnGenerator
from cmr.data import RecallData
from cmr.fitting import CurveLoss
from cmr.models import LuceCMR


class MemorySearchCatSpcMseFnGenerator(SimulatingFnGenerator):
    """The mean squared error of a serial position curve for each category of item.

    Parameters
    ----------
    model_factory : object
        From `make_factory`.
    dataset : dict of arrays
        The lists and their recalls.
    features : (pool, dimensions) array, optional
        A vector per word, in the order of `pres_itemids`. Their cosines are the similarities.
    simulation_count : int, default 10
        Simulations of each list.
    category_values : sequence, default (1, 2)
        The values of the data set's `condition` that get a curve.
    seed : int, default 0
        Fixes the noise, which is the same at every call.
    """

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
