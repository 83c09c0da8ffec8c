"""The same network under a choice rule, which has an exact likelihood."""

from collections.abc import Collection

import numpy as np

from cmr import _choice
from cmr.data import INTRUSION, RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.models.kernel_calls import KernelSimulator, ListGroups
from cmr.models.model import Scorer, Simulator
from cmr.models.network import NetworkModel
from cmr.models.parameters import NOT_NEGATIVE, POSITIVE, parameter

_LISTS_PER_TASK = 1024


class LuceCMR(NetworkModel):
    """CMR with Luce's choice rule and a stop probability, as in jaxcmr and cymr.

    Its likelihood skips intrusions, and repeats unless `allow_repeated_recalls`.

    Parameters
    ----------
    {parameters}
    **by_condition
        Values for some lists alone, under names such as ``"primacy_scale[session=2]"``.

    References
    ----------
    Morton, N. W. and Polyn, S. M. (2016). A predictive framework for evaluating models of semantic
    organization in free recall. Journal of Memory and Language, 86, 119-140.

    Examples
    --------
    >>> data = RecallData([[4, 3, 1], [4, 0, 0]], list_length=4)
    >>> LuceCMR().log_likelihood(data).shape
    (2,)
    """

    name = "luce"
    has_likelihood = True

    # fmt: off
    encoding_drift_rate: float = parameter(default=0.75, search=(0, 1))
    recall_drift_rate: float = parameter(default=0.85, search=(0, 1))
    source_drift_rate: float = parameter(default=0, search=(0, 1))
    shift_drift_rate: float = parameter(default=0, search=(0, 1))
    source_learning_rate: float = parameter(default=0, search=(0, 5), warp=3)
    learning_rate: float = parameter(default=0.4, search=(0, 1))
    semantic_scale: float = parameter(default=0, search=(0, 10), warp=3)
    primacy_scale: float = parameter(default=2, search=(0, 20), warp=2)
    primacy_decay: float = parameter(default=0.8, search=(0, 5))
    start_drift_rate: float = parameter(default=0.25, search=(0, 1))
    shared_support: float = parameter(default=0.05, search=(0, 10), warp=3)
    item_support: float = parameter(default=0.3, search=(0, 10), warp=3)

    choice_sensitivity: float = parameter(
        default=2.5, search=(0, 60), warp=3, valid=NOT_NEGATIVE,
        symbol="c", meaning="Exponent on support under the power rule")
    stop_probability_scale: float = parameter(
        default=0.005, search=(1e-6, 0.2), warp=4, valid=NOT_NEGATIVE,
        symbol="θ_s", meaning="Probability of recalling nothing")
    stop_probability_growth: float = parameter(
        default=0.35, search=(0, 1.5),
        symbol="θ_r", meaning="Growth of the stop probability per recall")
    allow_repeated_recalls: bool = parameter(
        default=False, meaning="Whether a recalled item stays available")
    choice: str = parameter(
        default="power", choices=("power", "softmax"),
        meaning="The rule that turns support into probability")
    temperature: float = parameter(
        default=1, search=(0.01, 5), warp=3, valid=POSITIVE,
        symbol="T", meaning="Temperature of the softmax rule")
    # fmt: on

    def without_effect(self, lists: StudyLists, free: Collection[str]) -> dict[str, str]:
        unused = "choice_sensitivity" if self.choice == "softmax" else "temperature"
        return super().without_effect(lists, free) | {unused: "it belongs to the other rule"}

    def simulator(self, lists: StudyLists) -> Simulator:
        groups = ListGroups(list(self.parameters), lists, _LISTS_PER_TASK)
        return KernelSimulator(_choice.simulate, groups, candidates_per_call=256)

    def scorer(self, data: RecallData) -> Scorer:
        return _ChoiceScorer(self, data)


class _ChoiceScorer:
    def __init__(self, model: LuceCMR, data: RecallData) -> None:
        lists = data.lists
        self.groups = ListGroups(list(model.parameters), lists, _LISTS_PER_TASK)
        self.recalls = np.zeros((len(data), lists.width), dtype=np.int16)
        self.n_recalls = scored = np.empty(len(data), dtype=np.int32)
        repeats = model.allow_repeated_recalls
        _choice.scorable(data.recalls, lists.list_length, repeats, self.recalls, scored)
        self.n_events = int(scored.sum() + (scored < lists.list_length).sum())
        surplus = "responses past the list's length" if repeats else "repeats"
        self.skipped = {
            "intrusions": int(np.count_nonzero(data.recalls == INTRUSION)),
            surplus: int(np.count_nonzero(data.recalls > 0) - scored.sum()),
        }
        self.order = np.arange(len(data))
        if lists.similarity is None and not lists.mixed_sources.any():
            # These lists have one network, so neighbours that begin alike can share their work.
            beginnings = self.recalls[:, :6]
            self.order = (beginnings @ 1024 ** np.arange(beginnings.shape[1])[::-1]).argsort()

    def log_likelihoods(self, candidates: Array, threads: int) -> Array:
        scores = np.empty((len(candidates), len(self.order)))
        shared = (1, self.recalls, self.n_recalls, scores)
        self.groups.run(_choice.log_likelihood, candidates, self.order, 1, threads, *shared)
        scores[scores < _choice.IMPOSSIBLE] = -np.inf
        return scores
