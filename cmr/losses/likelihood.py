"""The negative log-likelihood of recall sequences under the choice rule."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmr import _threads
from cmr.data import INTRUSION, RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.losses.free import Free
from cmr.losses.loss import Loss, require_recalls
from cmr.models import CMR, Model
from cmr.models.luce import Scorer

IMPOSSIBLE_LIST = 1e9
"""What a list of probability 0 adds to the loss, since optimizers need finite values."""

_SCORES_PER_CALL = 2**20


class LikelihoodLoss(Loss):
    """The summed negative log-likelihood of the data under `LuceCMR`.

    `free`, `bounds` and `threads` are as in `CurveLoss`.

    Attributes
    ----------
    n_events : int
        The recalls and stops that are scored: the sample size for BIC.
    skipped : dict
        How many "intrusions" and "repeats" were not scored.

    Examples
    --------
    >>> import cmr
    >>> loss = LikelihoodLoss(cmr.LuceCMR(), cmr.RecallData([[3, -1, 2, 3]], list_length=3))
    >>> len(loss.names), loss.skipped
    (11, {'intrusions': 1, 'repeats': 1})
    """

    kind = "likelihood"

    def __init__(
        self,
        model: Model,
        data: RecallData,
        threads: int | None = None,
        *,
        free: Free = None,
        bounds: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(model, CMR):
            raise InputError(
                "CMR's accumulators have no tractable likelihood; fit its curves, or use LuceCMR"
            )
        super().__init__(model, data, free, bounds, threads)
        require_recalls(data)
        self._scorer = Scorer(self.model, data)
        scored = self._scorer.n_recalls
        self.n_events = int(scored.sum() + (scored < data.list_length).sum())
        self.skipped = {
            "intrusions": int((data.recalls == INTRUSION).sum()),
            "repeats": int((data.recalls > 0).sum() - scored.sum()),
        }
        if any(self.skipped.values()):
            counts = " and ".join(f"{count:,} {kind}" for kind, count in self.skipped.items())
            self.notes.append(f"Skipped {counts}, which the model does not make.")

    def aic(self, x: ArrayLike) -> float:
        return aic(self(x), len(self.names))

    def bic(self, x: ArrayLike) -> float:
        return bic(self(x), len(self.names), self.n_events)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "n_events": self.n_events, "skipped": self.skipped}

    def _settings(self, data: RecallData) -> dict[str, Any]:
        return {"threads": self.threads}

    def _evaluate(self, candidates: Array) -> Array:
        threads = _threads.thread_count(self.threads)
        calls = math.ceil(len(candidates) * len(self.data) / _SCORES_PER_CALL)
        losses = np.empty(len(candidates))
        for group in _threads.split(len(candidates), calls):
            scores = self._scorer.score(candidates[group], threads)
            losses[group] = -np.maximum(scores, -IMPOSSIBLE_LIST).sum(axis=1)
        return losses


def aic(negative_log_likelihood: float, n_free: int) -> float:
    return 2 * negative_log_likelihood + 2 * n_free


def bic(negative_log_likelihood: float, n_free: int, n_events: int) -> float:
    return 2 * negative_log_likelihood + n_free * math.log(n_events)
