"""The likelihood of the recall sequences."""

from collections.abc import Iterable

from cmr.compat.jaxcmr.loss._generator import LossFnGenerator
from cmr.data import RecallData
from cmr.fitting import LikelihoodLoss
from cmr.models import LuceCMR


class MemorySearchLikelihoodFnGenerator(LossFnGenerator):
    """The summed negative log-likelihood of each list's recalls and its final stop.

    Parameters
    ----------
    model_factory : object
        From `make_factory`.
    dataset : dict of arrays
        The lists and their recalls.
    features : (pool, dimensions) array, optional
        A vector per word, in the order of `pres_itemids`. Their cosines are the similarities.
    """

    def _loss(self, model: LuceCMR, data: RecallData, free: Iterable[str]) -> LikelihoodLoss:
        return LikelihoodLoss(model, data, free=free)
