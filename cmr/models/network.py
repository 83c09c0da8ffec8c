"""The network that `CMR` and `LuceCMR` share: its parameters, its fits and its trace."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cmr._kernels import _trace
from cmr.data import RecallData, StudyLists, as_data, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError, whole_number
from cmr.models.features import FEATURE_SUPPORTS
from cmr.models.kernel_lists import KernelLists
from cmr.models.model import Model, fitted_to
from cmr.models.parameters import NOT_NEGATIVE, RATE, parameter
from cmr.models.plan import NO_SIMILARITIES, Plan
from cmr.notes import listed
from cmr.seeds import seed_key

TYPICAL_SIMILARITY = 0.074
"""The mean among the words of a list in Polyn et al. (2009), to which the defaults were fitted."""

_SOURCE_PARAMETERS = ("source_drift_rate", "shift_drift_rate", "source_learning_rate")
_ONE_SOURCE = "no list has more than one source"
_FEATURE_DRIFTS = ("feature_encoding_drift_rate", "feature_recall_drift_rate")


class NetworkModel(Model):
    """Study, context drift and support, without a retrieval rule. The values are Table 1's."""

    _mend: ClassVar[str] = "set semantic_scale=0 and use shared_support as a uniform stand-in"
    _feature_layer = (*_FEATURE_DRIFTS, *FEATURE_SUPPORTS, "feature_primacy_scale")
    _fits_item_cue: ClassVar[bool] = False
    """Whether a default fit frees the item cue."""

    # fmt: off
    encoding_drift_rate: float = parameter(
        default=0.77, search=(0.1, 1), valid=RATE, by_item=True,
        symbol="β_enc", meaning="Temporal drift toward each studied item")
    recall_drift_rate: float = parameter(
        default=0.51, search=(0.1, 1), valid=RATE,
        symbol="β_rec", meaning="Temporal drift toward each recalled item's context")
    source_drift_rate: float = parameter(
        default=0.59, search=(0.1, 1), valid=RATE,
        symbol="β_source", meaning="Drift of source context, at study and recall")
    shift_drift_rate: float = parameter(
        default=0.77, search=(0, 1), valid=RATE,
        symbol="d", meaning="Temporal drift caused by a change of source")
    source_learning_rate: float = parameter(
        default=0.129, search=(0, 1), valid=NOT_NEGATIVE,
        symbol="L_sw", meaning="Strength of source context as a cue")
    learning_rate: float = parameter(
        default=0.898, search=(0.1, 1), valid=RATE, by_item=True,
        symbol="γ_FC", meaning="Share of learned context in what an item reinstates")
    semantic_scale: float = parameter(
        default=2.78, search=(0, 4), valid=NOT_NEGATIVE,
        symbol="s", meaning="Support between items per unit of similarity")
    primacy_scale: float = parameter(
        default=1.07, search=(0, 5), valid=NOT_NEGATIVE,
        symbol="φ_s", meaning="Extra learning of the first item")
    primacy_decay: float = parameter(
        default=0.98, search=(0.1, 2), valid=NOT_NEGATIVE,
        symbol="φ_d", meaning="Decay of that extra over positions")
    encoding_strength: float = parameter(
        default=1, search=(0, 4), held=True, valid=NOT_NEGATIVE, by_item=True,
        symbol="σ", meaning="Factor on how strongly an item is bound to its context")
    start_drift_rate: float = parameter(
        default=0, search=(0, 1), held=True, valid=RATE,
        symbol="β_start", meaning="Drift back to the list's start before recall")
    shared_support: float = parameter(
        default=0, search=(0, 1), held=True, valid=NOT_NEGATIVE,
        symbol="α", meaning="Uniform support between different items")
    item_support: float = parameter(
        default=0, search=(0, 2), held=True, valid=NOT_NEGATIVE,
        symbol="δ", meaning="Support of an item by its own context unit")
    distractor_drift_rate: float = parameter(
        default=0, search=(0, 1), held=True, valid=RATE, by_item=True,
        symbol="β_dist", meaning="Temporal drift by a distractor before each item")
    retention_drift_rate: float = parameter(
        default=0, search=(0, 1), held=True, valid=RATE,
        symbol="β_ret", meaning="Temporal drift between study and recall")
    item_cue_scale: float = parameter(
        default=0, search=(0, 10), warp=3, held=True, valid=NOT_NEGATIVE,
        symbol="s_I", meaning="Support from the last word recalled, per unit of K")
    source_overlap: float = parameter(
        default=0, search=(0, 1), held=True, valid=RATE,
        symbol="w_K", meaning="Share of K that comes from having the same source")
    feature_encoding_drift_rate: float = parameter(
        default=0, search=(0, 1), held=True, valid=RATE,
        symbol="β_fe", meaning="Drift of the feature layer toward each studied item")
    feature_recall_drift_rate: float = parameter(
        default=0, search=(0, 1), held=True, valid=RATE,
        symbol="β_fr", meaning="Drift of the feature layer toward each recalled item")
    feature_support: float = parameter(
        default=0, search=(0, 10), warp=3, held=True, valid=NOT_NEGATIVE,
        symbol="D", meaning="Support that the feature layer gives before any learning")
    feature_learning_rate: float = parameter(
        default=0, search=(0, 5), warp=3, held=True, valid=NOT_NEGATIVE, by_item=True,
        symbol="L_f", meaning="Learned support from the feature layer")
    feature_primacy_scale: float = parameter(
        default=0, search=(0, 20), warp=2, held=True, valid=NOT_NEGATIVE,
        symbol="φ_f", meaning="Extra learning of the first item in the feature layer")
    learn_after_context_update: bool = parameter(
        default=True, meaning="Whether an item is bound to the context it has moved")
    equations: str = parameter(
        default="published", choices=("published", "assignment"),
        meaning="The paper's equations, or the course handout's")
    # fmt: on

    def check(self, data: RecallData | StudyLists) -> None:
        super().check(data)
        if self.equations == "assignment" and (used := self._in_use(*FEATURE_SUPPORTS)):
            raise InputError(
                f"{used}, but equations='assignment' has no feature layer; use the published "
                "equations, or the item cue"
            )
        if self._has_associations(study_lists_of(data)):
            return
        mends = {"semantic_scale": self._mend}
        if not self._in_use("source_overlap"):
            mends["item_cue_scale"] = "set source_overlap=1 to cue by source"
        for base, mend in mends.items():
            if used := self._in_use(base):
                raise InputError(
                    f"{used} but {NO_SIMILARITIES}; give similarity= or vectors='embed' to "
                    f"cmr.load, or {mend}"
                )

    def _in_use(self, *bases: str) -> str:
        """Text such as "noise is 0.3" for the first of these parameters that is not 0, or "".

        The parameters' levels and slopes count too.
        """
        for name in (*bases, *list(self._values)[len(self.declarations) :]):
            if (value := self._values[name]) and self.declaration(name).name in bases:
                return f"{name} is {value}"
        return ""

    def _has_associations(self, lists: StudyLists) -> bool:
        """Whether `semantic_scale` has anything to scale."""
        return lists.similarity is not None

    def plan_fit(self, plan: Plan) -> None:
        super().plan_fit(plan)
        if not plan.model._has_associations(plan.lists):
            plan.idle["semantic_scale"] = NO_SIMILARITIES
            self._plan_without_associations(plan)
        if not plan.lists.mixed_sources.any():
            # source_learning_rate still adds support, to every item alike.
            plan.idle |= dict.fromkeys(_SOURCE_PARAMETERS[:2], _ONE_SOURCE)
            plan.leave_out(_SOURCE_PARAMETERS, _ONE_SOURCE)
        elif not plan.is_active("source_learning_rate"):
            plan.idle["source_drift_rate"] = "source_learning_rate is 0"
        self._plan_meaning(plan)

    def _plan_meaning(self, plan: Plan) -> None:
        """Plan the item cue and the feature layer, which both rest on similarities and sources."""
        has_associations = plan.model._has_associations(plan.lists)
        is_mixed = plan.lists.mixed_sources.any()
        if not (has_associations or is_mixed):
            plan.idle["item_cue_scale"] = f"{NO_SIMILARITIES}, and {_ONE_SOURCE}"
        elif self._fits_item_cue:
            plan.also_free(["item_cue_scale"], "so that the last word recalled cues words like it")
        has_layer = any(map(plan.is_active, FEATURE_SUPPORTS))
        if not has_layer:
            rest = {*self._feature_layer} - {*FEATURE_SUPPORTS}
            plan.idle |= dict.fromkeys(rest, f"{listed(FEATURE_SUPPORTS)} are 0")
        if not (has_layer or plan.is_active("item_cue_scale")):
            plan.idle["source_overlap"] = "neither the item cue nor the feature layer is in use"
        elif is_mixed and has_associations:
            plan.also_free(["source_overlap"], "so that words of one source can be more alike")
        elif is_mixed and plan.adapts and not plan.chose("source_overlap"):
            text = f"As {NO_SIMILARITIES}, words were alike by source alone (source_overlap = 1)."
            plan.depart(text, source_overlap=1)

    def _plan_without_associations(self, plan: Plan) -> None:
        """Without similarities, use a uniform support to replace the support that they give."""
        if plan.adapts and self.semantic_scale and "semantic_scale" not in self.held:
            plan.switch_off("semantic_scale", NO_SIMILARITIES)
            if plan.departs and not (self.shared_support or plan.chose("shared_support")):
                text = "A uniform shared_support stood in for similarities."
                plan.depart(text, shared_support=round(TYPICAL_SIMILARITY * self.semantic_scale, 3))
        plan.leave_out(["semantic_scale"], NO_SIMILARITIES)
        if "shared_support" not in plan.usual and plan.departs == plan.adapts:
            plan.usual.append("shared_support")

    def trace(self, data: RecallData | StudyLists, index: int = 0) -> "Trace":
        """Follow the network through one list: its study, then its own recalls.

        Intrusions are passed over. A repeat is reinstated like any other recall.

        Parameters
        ----------
        index : int
            The list, from 0.
        """
        data = as_data(data)
        self.check(data.lists)
        if not len(data):
            raise InputError("there is no list to trace; the data are empty")
        one = data[whole_number("index", index, -len(data), len(data) - 1)]
        recalls = one.recalls[0]
        bound = KernelLists(fitted_to(self, data.lists), one.lists)
        return _trace_list(bound, self.vector, np.array(recalls[recalls > 0]))


@dataclass(frozen=True, eq=False)
class Trace:
    """One list's study and recall.

    Context units come in the order of `units`: the items by serial position, the start unit,
    the placeholders as they appeared, and then the list's sources as they appeared. A word that
    is studied again keeps the unit, feature and support of its first position, and those of its
    later positions stay at 0.

    Attributes
    ----------
    recalls : (recalls,) int
        The serial positions that were reinstated.
    support : (recalls + 1, items) float
        After study and then after each recall. Not yet clipped at 0.
    cue_support, feature_support : (recalls + 1, items) float
        The parts of `support` that the item cue and the feature layer give. The feature layer has
        no units of its own here, as only the products of its vectors are defined.
    context : (recalls + 1, units) float
        In step with `support`.
    study_context : (items, units) float
        After each item was studied.
    m_fc : (units, features) float
        Features are the items, the start unit's (the dummy), and the sources.
    m_cf : (items, units) float
        ``support == context @ m_cf.T + cue_support + feature_support``.
    units : tuple of str
        The name of each context unit.
    n_sources : int
        How many of the units, at the end, are sources.
    """

    recalls: Array
    support: Array
    context: Array
    study_context: Array
    m_fc: Array
    m_cf: Array
    units: tuple[str, ...]
    n_sources: int
    cue_support: Array
    feature_support: Array

    @property
    def item_context(self) -> Array:
        """The part of `context` on the studied items' own units."""
        return self.context[:, : len(self.m_cf)]

    @property
    def temporal_context(self) -> Array:
        """The part of `context` on all units but the sources."""
        return self.context[:, : -self.n_sources]

    @property
    def source_context(self) -> Array:
        """The part of `context` on the source units."""
        return self.context[:, -self.n_sources :]


def _trace_list(bound: KernelLists, vector: Array, recalls: Array) -> Trace:
    """Trace the only list of `bound`, with the private associations of seed 0."""
    lists, candidate = bound.lists, bound.candidates(vector[None])
    n_items = lists.width
    state = _trace.trace(candidate[0], bound.view(candidate, n_items), recalls, seed_key(0))
    sources = [0] if lists.source is None else list(dict.fromkeys(lists.source[0].tolist()))
    n_placeholders = len(state["m_fc"]) - n_items - 1 - len(sources)
    units = (
        *(f"item {position + 1}" for position in range(n_items)),
        "start",
        *(f"placeholder {k + 1}" for k in range(n_placeholders)),
        *(f"source {label}" for label in sources),
    )
    return Trace(recalls=recalls, **state, units=units, n_sources=len(sources))
