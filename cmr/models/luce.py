"""The same network under a choice rule, which has an exact likelihood."""

import dataclasses
from collections.abc import Collection
from typing import Any

import numpy as np

from cmr._kernels import _choice
from cmr._threads import CancelCheck
from cmr.data import INTRUSION, RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.models.conditions import parse
from cmr.models.interfaces import Scorer, Simulator
from cmr.models.kernel_lists import KernelLists, KernelSimulator, View
from cmr.models.network import NetworkModel
from cmr.models.parameters import NOT_NEGATIVE, POSITIVE, Parameter, parameter

_LISTS_PER_TASK = 2048
# Under that rule θ_r multiplies a ratio of supports, which is small when little is left to recall.
_SUPPORT_RATIO_SEARCH: dict[str, dict[str, Any]] = {
    "stop_probability_growth": {"search": (0.0, 20.0), "warp": 3}
}


class LuceCMR(NetworkModel):
    """CMR with Luce's choice rule and a stop probability, as in jaxcmr and cymr.

    Its likelihood skips intrusions, and repeats unless `allow_repeated_recalls`.

    Parameters
    ----------
    {parameters}
    **by_condition
        Values for some lists or items alone, under names such as ``"primacy_scale[session=2]"``,
        and slopes on numeric fields, such as ``"encoding_drift_rate[theta]"``.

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
        symbol="θ_r", meaning="How steeply the stop probability grows")
    stopping: str = parameter(
        default="positional", choices=("positional", "support_ratio"),
        meaning="Whether stopping follows the count of recalls, or the support that is left")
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

    def searched(self, name: str, lists: StudyLists) -> Parameter:
        declared, parsed = super().searched(name, lists), parse(name)
        if self.stopping == "support_ratio" and not parsed.slope:
            return dataclasses.replace(declared, **_SUPPORT_RATIO_SEARCH.get(parsed.base, {}))
        return declared

    def simulator(self, lists: StudyLists) -> Simulator:
        bound = KernelLists(self, lists, _LISTS_PER_TASK)
        return KernelSimulator(_choice.simulate, bound, candidates_per_call=256)

    def scorer(self, data: RecallData) -> Scorer:
        return _ChoiceScorer(self, data)


class _ChoiceScorer:
    def __init__(self, model: LuceCMR, data: RecallData) -> None:
        self.bound = KernelLists(model, data.lists, _LISTS_PER_TASK)
        self.responses = data.recalls
        self.allow_repeats = model.allow_repeated_recalls
        self.rows = np.arange(len(data), dtype=np.int64)
        # The responses that the model can make, closed up. They are found on first use, so that
        # a single call shares that work among its threads too.
        self.recalls = np.zeros((len(data), data.lists.width), dtype=np.int16)
        self.n_recalls = np.zeros(len(data), dtype=np.int32)
        self.ready = False

    def _close_up(self, rows: Array) -> None:
        if not self.ready:
            given = (self.responses, self.bound.lists.list_length, rows, self.allow_repeats)
            _choice.scorable(*given, self.recalls, self.n_recalls)

    def _scored(self) -> Array:
        self._close_up(self.rows)
        self.ready = True
        return self.n_recalls

    @property
    def n_events(self) -> int:
        lists = self.bound.lists
        most = lists.list_length
        if self.bound.has_repeats and not self.allow_repeats:
            most = (lists.first_positions == np.arange(1, lists.width + 1)).sum(axis=1)
        return int(self._scored().sum() + (self._scored() < most).sum())

    @property
    def skipped(self) -> dict[str, int]:
        surplus = "responses past the list's length" if self.allow_repeats else "repeats"
        return {
            "intrusions": int(np.count_nonzero(self.responses == INTRUSION)),
            surplus: int(np.count_nonzero(self.responses > 0) - self._scored().sum()),
        }

    def log_likelihoods(self, candidates: Array, threads: int) -> Array:
        scores = np.empty((len(candidates), len(self.rows)))

        def score(values: Array, view: View, n_items: int, rows: Array, check: CancelCheck) -> None:
            self._close_up(rows)
            if self.bound.kinds is None and view.blocks is None:  # all lists may share a table
                rows = _choice.in_order_of_recalls(self.recalls, rows)
            _choice.log_likelihood(
                values, view, n_items, rows, self.recalls, self.n_recalls, scores, check
            )

        self.bound.run(score, candidates, self.rows, 1, threads)
        self.ready = True
        scores[scores < _choice.IMPOSSIBLE] = -np.inf
        return scores
