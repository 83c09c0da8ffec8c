"""The likelihood of the recall sequences."""

from collections.abc import Iterable

from cmr.compat.jaxcmr.loss._generator import LossFnGenerator
from cmr.data import RecallData
from cmr.fitting import LikelihoodLoss
from cmr.models import LuceCMR


class MemorySearchLikelihoodFnGenerator(LossFnGenerator):
    """The summed negative log-likelihood of each list's recalls and its final stop."""

    def _loss(self, model: LuceCMR, data: RecallData, free: Iterable[str]) -> LikelihoodLoss:
        return LikelihoodLoss(model, data, free=free)
