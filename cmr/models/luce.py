"""The same network under a choice rule, which has an exact likelihood."""

from functools import partial

import numpy as np

from cmr import _choice, _threads
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.models.declarations import LUCE
from cmr.models.model import Model
from cmr.models.simulator import Simulator


class LuceCMR(Model):
    """CMR with Luce's choice rule and a stop probability, as in jaxcmr and cymr.

    Parameters are keywords; `LuceCMR.declarations` lists them.

    Examples
    --------
    >>> data = RecallData([[4, 3, 1], [4, 0, 0]], list_length=4)
    >>> LuceCMR().log_likelihood(data).shape
    (2,)
    """

    name = "luce"
    declarations = LUCE
    kernel = _choice.simulate
    has_times = False
    lists_per_task = 1024

    def log_likelihood(self, data: RecallData, threads: int | None = None) -> Array:
        """The natural log of the probability of each list's recalls and its final stop.

        Intrusions are skipped, and so are repeats unless `allow_repeated_recalls`.

        Returns
        -------
        (lists,) float64
            -inf for a list that these parameters cannot produce.
        """
        self.check_data(data)
        scorer = Scorer(self, data)
        return scorer.score(scorer.simulator.values[None], _threads.thread_count(threads))[0]


class Scorer:
    """Observed recalls, ready to be scored under many candidates."""

    def __init__(self, model: Model, data: RecallData) -> None:
        lists, self.repeats = data.lists, 1
        self.simulator = Simulator(model, lists)
        self.recalls = np.zeros((len(data), lists.width), dtype=np.int16)
        self.n_recalls = np.empty(len(data), dtype=np.int32)
        _choice.scorable(
            data.recalls,
            data.list_length,
            model.allow_repeated_recalls,
            self.recalls,
            self.n_recalls,
        )
        self.order = np.arange(len(data))
        if lists.similarity is None and not lists.mixed_sources.any():
            # These lists have one network, so neighbours that begin alike can share their work.
            beginnings = self.recalls[:, :6]
            self.order = (beginnings @ 1024 ** np.arange(beginnings.shape[1])[::-1]).argsort()

    def score(self, candidates: Array, threads: int) -> Array:
        """(candidates, lists) log-likelihoods."""
        scores = np.empty((len(candidates), len(self.order)))
        threads = self.simulator.threads_for(scores.size, threads)
        shared = (self.repeats, self.recalls, self.n_recalls, scores)
        pieces = self.simulator.pieces(candidates, self.order, self.repeats, threads)
        _threads.run([partial(_choice.log_likelihood, *one, *shared) for one in pieces], threads)
        scores[scores < _choice.IMPOSSIBLE] = -np.inf
        return scores
