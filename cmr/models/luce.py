"""`LuceCMR`: CMR's network with Luce's choice rule, which gives an exact likelihood."""

import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from cmr._kernels import _choice
from cmr.data import INTRUSION, RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.models.conditions import Conditions, name_of, per_condition
from cmr.models.features import FEATURE_SUPPORTS
from cmr.models.kernel_lists import SEMANTIC, KernelLists, KernelSimulator
from cmr.models.model import Scorer, Simulator, n_words
from cmr.models.network import NetworkModel
from cmr.models.parameters import NOT_NEGATIVE, POSITIVE, parameter
from cmr.models.plan import Plan
from cmr.notes import Note

_LISTS_PER_TASK = 2048
_POSITIONAL = ("stop_probability_scale", "stop_probability_growth")
_DECIDED_BY_ONE = (
    "Under stopping='positional', the longest recalls decide the stop parameters, so their "
    "intervals are often too narrow. Those of stopping='logistic' hold."
)
_LOGISTIC = ("stop_log_odds", "stop_output_slope", "stop_length_slope")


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
    _has_kernel = True
    _fits_item_cue = True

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
    stop_log_odds: float = parameter(
        default=-2.1, search=(-10, 10), held=True,
        symbol="a", meaning="Log odds of stopping after 8 recalls from 16 items")
    stop_output_slope: float = parameter(
        default=2.5, search=(-2, 16), held=True,
        symbol="b", meaning="Change in the log odds of stopping with log(recalls + 1)")
    stop_length_slope: float = parameter(
        default=0, search=(-16, 8), held=True,
        symbol="c_n", meaning="Change in the log odds of stopping with log(list length)")
    stopping: str = parameter(
        default="positional", choices=("positional", "support_ratio", "logistic", "observed"),
        meaning="The rule that gives the probability of stopping")
    allow_repeated_recalls: bool = parameter(
        default=False, meaning="Whether a recalled item stays available")
    choice: str = parameter(
        default="power", choices=("power", "softmax"),
        meaning="The rule that turns support into probability")
    temperature: float = parameter(
        default=1, search=(0.01, 5), warp=3, valid=POSITIVE,
        symbol="T", meaning="Temperature of the softmax rule")
    # fmt: on

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed. A logistic stop parameter selects that rule."""
        model = super().replace(**changes)
        if "stopping" in changes:
            return model
        bases = {self.declaration(name).name for name in changes}
        if bases & {*_LOGISTIC} and "stopping" not in self._given:
            model = model.replace(stopping="logistic")
        for name in changes:
            is_unused = self.declaration(name).name in model._other_rules_parameters
            if is_unused and model.value(name) != self.value(name):
                raise InputError(
                    f"{name} has no effect under stopping={model.stopping!r}; change that rule's "
                    "own parameters, or give stopping too"
                )
        return model

    @property
    def _other_rules_parameters(self) -> tuple[str, ...]:
        others = {"logistic": _POSITIONAL, "observed": _POSITIONAL + _LOGISTIC}
        return others.get(self.stopping, _LOGISTIC)

    def plan_fit(self, plan: Plan) -> None:
        super().plan_fit(plan)
        if plan.extends and not plan.chose("stopping", *_POSITIONAL):
            plan.depart(
                "The log odds of stopping were linear in the logarithms of the output position and "
                "the list length (stopping='logistic').",
                stopping="logistic",
            )
        unused = "choice_sensitivity" if self.choice == "softmax" else "temperature"
        idle = [unused, *plan.model._other_rules_parameters]
        plan.idle |= dict.fromkeys(idle, "it belongs to another rule")
        if plan.frees(("learning_rate", "primacy_scale", "shared_support", "item_support")):
            # One subject's lists cannot tell the sensitivity from these.
            plan.common.append("choice_sensitivity")
        if plan.model.stopping == "positional" and plan.adapts and plan.frees(_POSITIONAL):
            plan.notes.append(Note(_DECIDED_BY_ONE, names=_POSITIONAL))
        if plan.model.stopping == "support_ratio":
            # θ_r then multiplies a ratio of supports, which is small when little is left to recall.
            plan.searches["stop_probability_growth"] = {"search": (0.0, 20.0), "warp": 3}
        elif plan.model.stopping == "logistic":
            plan.usual += _LOGISTIC[:2]
            if plan.extends and (names := _stops_by_condition(plan)):
                plan.also_free(names, "so that conditions can differ in how much is recalled")
            if _needs_length_slope(plan):
                plan.usual.append(_LOGISTIC[2])

    def simulator(self, data: RecallData) -> Simulator:
        bound = KernelLists(self, data.lists, _LISTS_PER_TASK)
        if self.stopping != "observed":
            bound.most_recalls = _most_recalls(data.lists, self.allow_repeated_recalls)
        elif data.recalls.shape[1]:
            bound.most_recalls = _scorable(data, self.allow_repeated_recalls).counts
        else:
            raise InputError(
                "stopping='observed' takes each list's number of recalls from the data, but these "
                "lists have no recalls; give RecallData, or choose another stop rule"
            )
        return KernelSimulator(_choice.simulate, bound, candidates_per_call=256)

    def scorer(self, data: RecallData) -> Scorer:
        return _ChoiceScorer(self, data)


def _most_recalls(lists: StudyLists, allow_repeats: bool) -> Array:
    """(lists,) the number of recalls after which a list ends for certain."""
    return lists.list_length if allow_repeats else n_words(lists).astype(np.int32, copy=False)


def _stops_by_condition(plan: Plan) -> list[str]:
    """Levels and slopes of `stop_log_odds`, for the per-list fields that other parameters use.

    The stop rule ignores memory, so nothing else would change the number of recalls.
    """
    base, lists = _LOGISTIC[0], plan.lists
    varied = Conditions(plan.model, lists).varied.values()
    by_list = [each for each in varied if all(lists.field(by).ndim == 1 for by in each.fields)]
    if any(each.name == base for each in varied):
        return []
    names = [name_of(base, tuple(sorted(each.levels)), each.slope) for each in by_list]
    fields = {frozenset(each.fields) for each in by_list if not each.slope}
    if len(fields) > 1:
        slopes = [name for name, each in zip(names, by_list, strict=True) if each.slope]
        names = [*per_condition(base, sorted(frozenset().union(*fields)), lists), *slopes]
    return list(dict.fromkeys(names))


def _needs_length_slope(plan: Plan) -> bool:
    """Whether the fit should free `stop_length_slope`.

    True if list lengths differ, and no free levels or slopes of `stop_log_odds` follow them.
    """
    lengths, conditions = plan.lists.list_length, Conditions(plan.model, plan.lists)
    if not np.ptp(lengths):
        return False
    columns = [np.ones(len(lengths))]
    for name in plan.free:
        if (own := plan.model.declaration(name)).name == _LOGISTIC[0]:
            if own.slope == "list_length":
                return False
            factors = conditions.covariate(name)[:, 0] if own.slope else 1
            columns.append(conditions.reach(name) * factors)
    return bool(np.linalg.matrix_rank([*columns, np.log(lengths)]) > np.linalg.matrix_rank(columns))


class _Scorable(NamedTuple):
    """The responses that the model can make, with the gaps left by other responses removed."""

    recalls: Array
    counts: Array
    order: Array
    """The lists by their first recalls, so that neighbours can share the work of those."""


_SCORABLE: WeakKeyDictionary[RecallData, dict[bool, _Scorable]] = WeakKeyDictionary()


def _scorable(data: RecallData, allow_repeats: bool) -> _Scorable:
    known = _SCORABLE.setdefault(data, {})
    if allow_repeats not in known:
        recalls = np.zeros((len(data), data.lists.width), dtype=np.int16)
        counts = np.zeros(len(data), dtype=np.int32)
        _choice.scorable(data.recalls, data.list_length, allow_repeats, recalls, counts)
        known[allow_repeats] = _Scorable(recalls, counts, _choice.in_order_of_recalls(recalls))
    return known[allow_repeats]


class _ChoiceScorer:
    def __init__(self, model: LuceCMR, data: RecallData) -> None:
        self.bound = KernelLists(model, data.lists, _LISTS_PER_TASK)
        self.responses = data.recalls
        self.allow_repeats = model.allow_repeated_recalls
        self.scores_stops = model.stopping != "observed"
        self.recalls, self.n_recalls, self.order = _scorable(data, self.allow_repeats)

    @property
    def n_events(self) -> int:
        stops = self.n_recalls < _most_recalls(self.bound.lists, self.allow_repeats)
        return int(self.n_recalls.sum() + self.scores_stops * stops.sum())

    @property
    def skipped(self) -> dict[str, int]:
        surplus = "responses past the list's length" if self.allow_repeats else "repeats"
        return {
            "intrusions": int(np.count_nonzero(self.responses == INTRUSION)),
            surplus: int(np.count_nonzero(self.responses > 0) - self.n_recalls.sum()),
        }

    def _rows(self, candidates: Array) -> Array:
        """The lists, in the order in which these candidates score them fastest."""
        if self.bound.lists.similarity is None or self.bound.in_use(candidates).isdisjoint(
            SEMANTIC
        ):
            return self.order
        return np.arange(len(self.order), dtype=np.int64)  # that of their similarities in memory

    def log_likelihoods(self, candidates: Array, threads: int) -> Array:
        scores = np.empty((len(candidates), len(self.order)))
        shared = (self.recalls, self.n_recalls, scores)
        rows = self._rows(candidates)
        self.bound.run(_choice.log_likelihood, candidates, rows, 1, threads, *shared)
        scores[scores < _choice.IMPOSSIBLE] = -np.inf
        return scores

    def by_group(self, group_of: Array) -> Callable[[Array], Array]:
        """See `GroupScorer`."""
        bound, own = self.bound, threading.local()

        def log_likelihoods(vectors: Array) -> Array:
            candidates, scores = bound.candidates(vectors), np.empty(len(group_of))
            # A thread keeps its scorers for as long as the same parameters are in use.
            in_use = np.logical_or.reduce(vectors).tobytes()
            if getattr(own, "in_use", None) != in_use:
                own.scorers, own.in_use = list(self._group_scorers(vectors, group_of)), in_use
                own.has_features = not bound.in_use(vectors).isdisjoint(FEATURE_SUPPORTS)
            if own.has_features:
                bound.check_features(vectors)
            for scorer in own.scorers:
                scorer.score_groups(candidates, scores)
            scores[scores < _choice.IMPOSSIBLE] = -np.inf
            return scores

        return log_likelihoods

    def _group_scorers(self, vectors: Array, group_of: Array) -> Iterator[_choice.Scorer]:
        """A scorer in float32 for each list length."""
        bound, order, candidates = self.bound, self._rows(vectors), self.bound.candidates(vectors)
        # Neighbours that are alike share a table, and the work of the recalls that they share.
        kinds = np.zeros(len(order)) if bound.kinds is None else bound.kinds
        order = order[np.lexsort((kinds[order], group_of[order]))]
        for n_items in bound.lengths:
            rows = order[bound.lists.list_length[order] == n_items]
            given = (bound.view(candidates, n_items, True), n_items, self.recalls, self.n_recalls)
            scorer = _choice.Scorer(candidates, *given, True, len(rows), len(vectors))
            scorer.set_groups(rows, group_of[rows].searchsorted(range(len(vectors) + 1)))
            yield scorer
