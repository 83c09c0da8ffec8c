"""The error of a statistic that the user computes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from cmr.compat.jaxcmr.loss._generator import SimulatingFnGenerator
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting import CurveLoss
from cmr.models import LuceCMR

RecallAnalysisFn = Callable[[Array, Array], Any]


class MemorySearchMseFnGenerator(SimulatingFnGenerator):
    """The mean squared error of ``analysis_fn(recalls, presentations)``.

    The function gets observed and simulated lists in the same form: valid recalls only, padded with
    0 to the list length, and the positions from 1 as presentations.

    Parameters
    ----------
    model_factory : object
        From `make_factory`.
    dataset : dict of arrays
        The lists and their recalls.
    features : (pool, dimensions) array, optional
        A vector per word, in the order of `pres_itemids`. Their cosines are the similarities.
    analysis_fn : callable
        Maps recalls and presentations, each (lists, positions), to a number or an array.
    simulation_count : int, default 20
        Simulations of each list.
    seed : int, default 0
        Fixes the noise, which is the same at every call.
    """

    def __init__(
        self,
        model_factory: Any,
        dataset: Mapping[str, Any],
        features: ArrayLike | None = None,
        analysis_fn: RecallAnalysisFn | None = None,
        simulation_count: int = 20,
        *,
        seed: int = 0,
    ) -> None:
        super().__init__(model_factory, dataset, features, simulation_count, seed=seed)
        if not callable(analysis_fn):
            raise InputError(
                f"analysis_fn must be a function of (recalls, presentations), not {analysis_fn!r}; "
                "give ScipyDE functools.partial(MemorySearchMseFnGenerator, analysis_fn=...)"
            )
        self.analysis_fn = analysis_fn

    def _loss(self, model: LuceCMR, data: RecallData, free: Iterable[str]) -> CurveLoss:
        return CurveLoss.of_function(
            model, data, self.analysis_fn, self.simulation_count, seed=self.seed, free=free
        )
