"""The error of the serial position curve."""

from collections.abc import Iterable

from cmr.compat.jaxcmr.loss._generator import SimulatingFnGenerator
from cmr.data import RecallData
from cmr.fitting import CurveLoss
from cmr.models import LuceCMR


class MemorySearchSpcMseFnGenerator(SimulatingFnGenerator):
    """The mean squared error of the serial position curve.

    Parameters
    ----------
    model_factory : object
        From `make_factory`.
    dataset : dict of arrays
        The lists and their recalls.
    features : (pool, dimensions) array, optional
        A vector per word, in the order of `pres_itemids`. Their cosines are the similarities.
    simulation_count : int, default 20
        Simulations of each list.
    seed : int, default 0
        Fixes the noise, which is the same at every call.
    """

    def _loss(self, model: LuceCMR, data: RecallData, free: Iterable[str]) -> CurveLoss:
        return CurveLoss.serial_position(
            model, data, self.simulation_count, seed=self.seed, free=free
        )
