"""The network that `CMR` and `LuceCMR` share: its parameters, and what it needs of data."""

from collections.abc import Collection
from typing import ClassVar, Self

import numpy as np

from cmr.data import RecallData, StudyLists, as_data
from cmr.errors import InputError, whole_number
from cmr.models.conditions import parse
from cmr.models.kernel_lists import KernelLists
from cmr.models.model import Model
from cmr.models.parameters import NOT_NEGATIVE, RATE, parameter
from cmr.models.trace import Trace, trace_list

TYPICAL_SIMILARITY = 0.074
"""The mean among the words of a list in Polyn et al. (2009), to which the defaults were fitted."""

_SOURCE_PARAMETERS = ("source_drift_rate", "shift_drift_rate", "source_learning_rate")
_NO_SIMILARITIES = "the data have no similarities"
_ONE_SOURCE = "no list has more than one source"


class NetworkModel(Model):
    """Study, context drift and support, without a retrieval rule. The values are Table 1's."""

    _mend: ClassVar[str] = "set semantic_scale=0 and use shared_support as a uniform stand-in"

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
    learn_after_context_update: bool = parameter(
        default=True, meaning="Whether an item is bound to the context it has moved")
    equations: str = parameter(
        default="published", choices=("published", "assignment"),
        meaning="The paper's equations, or the course handout's")
    # fmt: on

    def check_lists(self, lists: StudyLists) -> None:
        super().check_lists(lists)
        if self._has_associations(lists):
            return
        for name, value in self.parameters.items():
            if value and parse(name).base == "semantic_scale":
                raise InputError(
                    f"{name} is {value} but {_NO_SIMILARITIES}; give similarity=, or {self._mend}"
                )

    def _has_associations(self, lists: StudyLists) -> bool:
        """Whether `semantic_scale` has anything to scale."""
        return lists.similarity is not None

    def _without_similarities(self) -> tuple[dict[str, float], str]:
        """The changes that let a model with s > 0 run on such data, and a note on them."""
        if "semantic_scale" in self.held:
            return {}, ""
        changes = {"semantic_scale": 0.0}
        if not self.shared_support and "shared_support" not in self.held:
            changes["shared_support"] = round(TYPICAL_SIMILARITY * self.semantic_scale, 3)
        stands_in = changes.get("shared_support", self.shared_support)
        return changes, " A uniform shared_support stands in for them." * bool(stands_in)

    def _uninformed(self, lists: StudyLists) -> dict[str, str]:
        """The parameters of effects that these lists do not have, each with the reason."""
        reasons = {}
        if not self._has_associations(lists):
            reasons["semantic_scale"] = _NO_SIMILARITIES
        if not lists.mixed_sources.any():
            reasons |= dict.fromkeys(_SOURCE_PARAMETERS, _ONE_SOURCE)
        return reasons

    def usual_free(self, lists: StudyLists) -> list[str]:
        stand_in = [] if self._has_associations(lists) else ["shared_support"]
        usual = {*super().usual_free(lists), *stand_in} - self._uninformed(lists).keys()
        return [name for name in self.declarations if name in usual]

    def without_effect(self, lists: StudyLists, free: Collection[str]) -> dict[str, str]:
        reasons = self._uninformed(lists)
        reasons.pop("source_learning_rate", None)  # it still adds support, to every item alike
        active = [*free, *(name for name, value in self.parameters.items() if value)]
        if all(parse(name).base != "source_learning_rate" for name in active):
            reasons.setdefault("source_drift_rate", "source_learning_rate is 0")
        return reasons

    def adapted_to(
        self, lists: StudyLists, named: Collection[str], usual: bool
    ) -> tuple[Self, list[str]]:
        # Switch off what the lists cannot inform. Values that the user chose are kept.
        model, notes = self, []
        if not self._has_associations(lists) and self.semantic_scale > 0:
            changes, remark = self._without_similarities()
            model = self.replace(**changes)
            notes = [f"Held {name} = 0: {_NO_SIMILARITIES}.{remark}" for name in list(changes)[:1]]
        bases = {parse(name).base for name in named}
        reasons = {
            name: why
            for name, why in model._uninformed(lists).items()
            if usual and name not in bases and not (notes and why == _NO_SIMILARITIES)
        }
        unchosen = [name for name in reasons if self.value(name) == self.declarations[name].default]
        model = model.replace(**{name: 0.0 for name in unchosen if name not in self.held})
        for why in dict.fromkeys(reasons.values()):
            held = [f"{name} = {model.value(name):g}" for name in reasons if reasons[name] == why]
            notes.append(f"Held {', '.join(held)}: {why}.")
        return model, notes

    def trace(self, data: RecallData | StudyLists, index: int = 0) -> Trace:
        """Follow the network through one list: its study, then its own recalls.

        Intrusions are passed over. A repeat is reinstated like any other recall.

        Parameters
        ----------
        index : int
            The list, from 0.
        """
        data = as_data(data)
        self.check_lists(data.lists)
        if not len(data):
            raise InputError("there is no list to trace; the data are empty")
        one = data[whole_number("index", index, -len(data), len(data) - 1)]
        recalls = one.recalls[0]
        return trace_list(KernelLists(self, one.lists), self.vector, np.array(recalls[recalls > 0]))
