"""The negative log-likelihood of recall sequences."""

import math
from typing import Any

import numpy as np

from cmr import _threads
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.fitting.objective import Objective, require_recalls
from cmr.models import Model

IMPOSSIBLE_LIST = 1e9
"""What a list of probability 0 adds to the loss, since optimizers need finite values."""

_SCORES_PER_CALL = 2**20


class Likelihood(Objective):
    """The summed negative log-likelihood of the data.

    Parameters
    ----------
    model : Model
        One that has a likelihood, such as `LuceCMR`.

    Attributes
    ----------
    n_events : int
        The recalls and stops that are scored: the sample size for BIC.
    skipped : dict
        How many responses of each kind were not scored.
    """

    kind = "likelihood"

    def __init__(
        self, model: Model, data: RecallData | StudyLists, threads: int | None = None
    ) -> None:
        super().__init__(model, data, threads)
        self._scorer = model.scorer(self.data)
        require_recalls(self.data)
        self.n_events, self.skipped = self._scorer.n_events, self._scorer.skipped
        if counts := [f"{count:,} {kind}" for kind, count in self.skipped.items() if count]:
            self.notes.append(f"Skipped {' and '.join(counts)}, which the model does not make.")

    def log_likelihoods(self, candidates: Array) -> Array:
        """Each list's log-likelihood, kept finite.

        Parameters
        ----------
        candidates : (candidates, values)

        Returns
        -------
        (candidates, lists)
        """
        scores = self._scorer.log_likelihoods(candidates, _threads.thread_count(self.threads))
        return np.maximum(scores, -IMPOSSIBLE_LIST, out=scores)

    def terms(self, candidates: Array) -> Array:
        return -self.log_likelihoods(candidates)

    @property
    def functions(self) -> list[Any]:
        return []

    def evaluate(self, candidates: Array) -> Array:
        calls = math.ceil(len(candidates) * len(self.data) / _SCORES_PER_CALL)
        losses = np.empty(len(candidates))
        for group in _threads.split(len(candidates), calls):
            losses[group] = -self.log_likelihoods(candidates[group]).sum(axis=1)
        return losses

    def on(self, data: RecallData | StudyLists, model: Model) -> "Likelihood":
        return Likelihood(model, data, self.threads)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "n_events": self.n_events, "skipped": self.skipped}
