"""CMR as published: the network, read out by leaky competing accumulators."""

from functools import partial
from typing import Self

import numpy as np

from cmr import _accumulator
from cmr.data import RecallData, StudyLists, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.limits import MAX_DRIVE, MAX_STEPS
from cmr.models.conditions import Conditions
from cmr.models.kernel_lists import KernelLists, KernelSimulator, largest_similarity
from cmr.models.model import Simulator, n_words
from cmr.models.network import NetworkModel
from cmr.models.parameters import NOT_NEGATIVE, POSITIVE, RATE, Value, parameter
from cmr.models.plan import NO_SIMILARITIES, Plan

PATIENCE = 900_000
"""Unless `max_steps` is set, recall ends after so many ms of steps without a winner."""


class CMR(NetworkModel):
    """The Context Maintenance and Retrieval model, which gives recalls and their times.

    The defaults are the "Full" column of the paper's Table 1.

    Parameters
    ----------
    {parameters}
    **by_condition
        Values for some lists or items alone, under names such as ``"noise[session=2]"``, and
        slopes on numeric fields, such as ``"encoding_strength[theta]"``.

    References
    ----------
    Polyn, S. M., Norman, K. A. and Kahana, M. J. (2009). A context maintenance and retrieval model
    of organizational processes in free recall. Psychological Review, 116, 129-156.

    Examples
    --------
    >>> lists = StudyLists(list_length=12, n_lists=100, recall_period=30_000)
    >>> model = CMR(semantic_match=0)  # these lists have no similarities
    >>> model.simulate(lists, repeats=10, seed=0).recalls.shape
    (1000, 12)
    """

    name = "accumulator"
    has_times = True
    defaults_name = "Table 1"
    _has_kernel = True
    _mend = "set semantic_match=0 for generated ones"

    # fmt: off
    semantic_match: float = parameter(
        default=1, search=(0, 1), held=True, valid=RATE,
        symbol="w", meaning="Share of a person's associations that the similarities give")
    leak: float = parameter(
        default=0.111, search=(0, 0.7), valid=NOT_NEGATIVE,
        symbol="κ", meaning="Decay of each accumulator")
    inhibition: float = parameter(
        default=0.338, search=(0, 0.7), valid=NOT_NEGATIVE,
        symbol="λ", meaning="Inhibition between accumulators")
    noise: float = parameter(
        default=0.38, search=(0.05, 0.7), valid=NOT_NEGATIVE,
        symbol="η", meaning="Standard deviation of the accumulators' noise")
    time_constant: float = parameter(
        default=574, search=(100, 1000), valid=POSITIVE,
        symbol="τ", meaning="Time constant of the accumulators, in ms")
    start_delay: float = parameter(
        default=0, search=(0, 3000), held=True, valid=NOT_NEGATIVE,
        symbol="t_0", meaning="Time before the first competition starts, in ms")
    dt: float = parameter(
        default=100.0, valid=POSITIVE, symbol="dt", meaning="Length of one step, in ms")
    max_steps: int = parameter(
        default=None, valid=(1, MAX_STEPS),
        meaning="Steps without a winner that end recall; if unset, 900 s of them")
    # fmt: on

    def _unset(self, name: str) -> Value:
        steps = max(1, round(PATIENCE / self.dt))
        if steps > MAX_STEPS:
            raise InputError(
                f"at dt={self.dt:g} ms, {PATIENCE // 1000} s take more than {MAX_STEPS:,} steps; "
                "use a larger dt, or set max_steps"
            )
        return steps

    @property
    def vector(self) -> Array:
        """The values of `parameters` as numbers, in order."""
        vector = super().vector
        vector[list(self.declarations).index("max_steps")] = self.max_steps
        return vector

    def _has_associations(self, lists: StudyLists) -> bool:
        used = {self.declaration(name).name for name, value in self._values.items() if value}
        return lists.similarity is not None or "semantic_match" not in used

    def _n_accumulators(self, list_length: int) -> int:
        return list_length

    def plan_fit(self, plan: Plan) -> None:
        if plan.data.times is not None:
            # Mean times alone cannot tell the leak from the time constant.
            plan.measures.append("irt_distribution")
        if plan.lists.similarity is None:
            plan.idle["semantic_match"] = NO_SIMILARITIES
            if plan.departs and self.semantic_scale and "semantic_match" not in self.held:
                plan.depart(
                    f"As {NO_SIMILARITIES}, generated associations stood in for them "
                    "(semantic_match = 0).",
                    semantic_match=0,
                )
        elif not plan.is_active("semantic_scale"):
            plan.idle["semantic_match"] = "semantic_scale is 0"
        super().plan_fit(plan)
        if "pfr" in plan.aims:
            drifts = ["start_drift_rate", "retention_drift_rate"]
            plan.also_free(drifts, "so that recall can begin elsewhere than at the list's end")
        if "semantic_factor" in plan.aims:
            plan.also_free(
                ["semantic_match"], "so that people's associations can differ from the similarities"
            )
        if "first_recall_time" in plan.aims:
            plan.also_free(["start_delay"], "for the time before recall begins")

    def check(self, data: RecallData | StudyLists) -> None:
        super().check(data)
        lists = study_lists_of(data)
        extremes = partial(Conditions(self, lists).extremes, candidates=self.vector[None])

        def most(base: str) -> float:
            return float(extremes(base)[1][0])

        h = self.dt / float(extremes("time_constant")[0][0])
        phi = most("encoding_strength") * (most("primacy_scale") + 1)
        scales = {
            base: most(base) for base in ("semantic_scale", "item_cue_scale", "feature_support")
        }
        similarity = largest_similarity(lists) if any(scales.values()) else 0
        learned = most("encoding_strength") * (most("feature_primacy_scale") + 1)
        sizes = {
            "encoding_strength·(primacy_scale + 1)·dt/time_constant": h * phi,
            "the support that source_learning_rate gives": h * phi * most("source_learning_rate"),
            "the largest similarity": similarity,
            **{
                f"the support that {n} gives": h * x * max(1, similarity) for n, x in scales.items()
            },
            "the support that feature_learning_rate gives": h
            * learned
            * most("feature_learning_rate"),
            "shared_support·dt/time_constant": h * most("shared_support"),
            "item_support·dt/time_constant": h * most("item_support"),
            "noise·√(dt/time_constant)": h**0.5 * most("noise"),
        }
        for what, size in sizes.items():
            check_drive(what, size)

    def simulator(self, data: RecallData) -> Simulator:
        lists = data.lists
        # Candidates share their draws, but each needs its own tables, which grow as n².
        together = min(32, max(1, 160_000 // max(1, lists.width) ** 2))
        return KernelSimulator(_accumulator.simulate, KernelLists(self, lists, 48), together)

    @classmethod
    def preset(cls, name: str) -> Self:
        """One of the models in Table 1 of Polyn, Norman and Kahana (2009).

        Parameters
        ----------
        name : {"full", "pure_association", "pure_disruption"}
            A reduced model sets a parameter to 0, and fits hold that parameter at 0.
        """
        key = str(name).replace(" ", "_").replace("-", "_")
        if key not in PRESETS:
            raise unknown("preset", name, PRESETS)
        values = dict(zip(TABLE_1, PRESETS[key], strict=True))
        changed = {n: value for n, value in values.items() if value != cls.declarations[n].default}
        return cls().replace(**changed).hold(*(name for name in values if values[name] == 0))

    @property
    def paper_units(self) -> dict[str, float]:
        """τ and η as the paper prints them: dt/τ and η·√(dt/τ)."""
        h = self.dt / self.time_constant
        return {"time_constant": h, "noise": self.noise * h**0.5}

    def endings(self, simulated: RecallData) -> Array:
        """What ended each list that this model simulated.

        Parameters
        ----------
        simulated : RecallData
            The result of this model's `simulate`.

        Returns
        -------
        (lists,) str
            "all recalled", "recall period" or "step limit".
        """
        if simulated.times is None:
            raise InputError("these data have no times; pass the result of CMR.simulate")
        lists = simulated.lists
        start = self.values_on("start_delay", lists)[:, 0]
        clock = np.maximum(simulated.times.max(axis=1, initial=0), start)
        ending = np.where(clock + (self.max_steps + 1) * self.dt < lists.recall_periods, 2, 1)
        ending[(simulated.recalls > 0).sum(axis=1) == n_words(lists)] = 0
        return np.array(["all recalled", "recall period", "step limit"])[ending]


def check_drive(what: str, size: float) -> None:
    """Refuse an input to the accumulators that their float32 arithmetic cannot hold."""
    if size > MAX_DRIVE:
        raise InputError(
            f"{what} is {size:.3g}, where the accumulators' threshold is 1; "
            f"keep it under {MAX_DRIVE:g}"
        )


TABLE_1 = tuple(name for name, declared in CMR.declarations.items() if declared.free)

# The paper's Table 1, in that order. Each reduced model is defined by the value that is 0.
# fmt: off
PRESETS = {
    "full": tuple(CMR.declarations[name].default for name in TABLE_1),
    "pure_association":
        (0.767, 0.468, 0.681, 0, 0.171, 0.799, 2.71, 0.881, 0.641, 0.053, 0.272, 0.332, 690),
    "pure_disruption":
        (0.772, 0.510, 0.743, 0.880, 0, 0.889, 2.80, 1.83, 0.942, 0.092, 0.349, 0.408, 497),
}
# fmt: on
