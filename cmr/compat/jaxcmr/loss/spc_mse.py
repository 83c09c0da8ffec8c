"""The error of the serial position curve."""

from collections.abc import Iterable

from cmr.compat.jaxcmr.loss._generator import SimulatingFnGenerator
from cmr.data import RecallData
from cmr.fitting import CurveLoss
from cmr.models import LuceCMR


class MemorySearchSpcMseFnGenerator(SimulatingFnGenerator):
    """The mean squared error of the serial position curve, from 20 simulations a list."""

    def _loss(self, model: LuceCMR, data: RecallData, free: Iterable[str]) -> CurveLoss:
        return CurveLoss.serial_position(
            model, data, self.simulation_count, seed=self.seed, free=free
        )
