"""CMR as published: the network, read out by leaky competing accumulators."""

from collections.abc import Collection
from types import MappingProxyType
from typing import Self

import numpy as np

from cmr import _accumulator
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.limits import MAX_DRIVE, MAX_STEPS
from cmr.models.conditions import parse, slopes, variants
from cmr.models.interfaces import Simulator
from cmr.models.kernel_lists import KernelLists, KernelSimulator, largest_similarity
from cmr.models.model import Model
from cmr.models.network import NetworkModel
from cmr.models.parameters import NOT_NEGATIVE, POSITIVE, RATE, Value, parameter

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
    freed_by = MappingProxyType(
        {"semantic_match": "semantic_factor", "start_delay": "first_recall_time"}
    )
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

    def _values_of(self, base: str) -> list[float]:
        names = variants(list(self.parameters)[len(self.declarations) :], base)
        return [self.declarations[base].as_number(self.parameters[name]) for name in (base, *names)]

    def _has_associations(self, lists: StudyLists) -> bool:
        return lists.similarity is not None or not any(
            value for name, value in self.parameters.items() if parse(name).base == "semantic_match"
        )

    def _without_similarities(self) -> tuple[dict[str, float], str]:
        if "semantic_match" in self.held:
            return super()._without_similarities()
        return {"semantic_match": 0.0}, " Generated associations stand in for them."

    def without_effect(self, lists: StudyLists, free: Collection[str]) -> dict[str, str]:
        reasons = super().without_effect(lists, free)
        active = [*free, *(name for name, value in self.parameters.items() if value)]
        if lists.similarity is None:
            reasons["semantic_match"] = "the data have no similarities"
        elif all(parse(name).base != "semantic_scale" for name in active):
            reasons["semantic_match"] = "semantic_scale is 0"
        return reasons

    def check_lists(self, lists: StudyLists) -> None:
        super().check_lists(lists)

        def most(base: str) -> float:
            return max(self._values_of(base))

        h = self.dt / min(self._values_of("time_constant"))
        phi = most("encoding_strength") * (most("primacy_scale") + 1)
        similarity = largest_similarity(lists) if most("semantic_scale") else 0
        sizes = {
            "encoding_strength·(primacy_scale + 1)·dt/time_constant": h * phi,
            "the support that source_learning_rate gives": h * phi * most("source_learning_rate"),
            "the largest similarity": similarity,
            "the support that semantic_scale gives": h
            * most("semantic_scale")
            * max(1, similarity),
            "shared_support·dt/time_constant": h * most("shared_support"),
            "item_support·dt/time_constant": h * most("item_support"),
            "noise·√(dt/time_constant)": h**0.5 * most("noise"),
        }
        for what, size in sizes.items():
            check_drive(what, size)

    def simulator(self, lists: StudyLists) -> Simulator:
        # Candidates share their draws, but each needs its own tables, which grow as n².
        together = min(32, max(1, 160_000 // max(1, lists.width) ** 2))
        return KernelSimulator(_accumulator.simulate, KernelLists(self, lists, 48), together)

    @classmethod
    def preset(cls, name: str) -> Self:
        """One of the models in Table 1 of Polyn, Norman and Kahana (2009).

        Parameters
        ----------
        name : {"full", "pure_association", "pure_disruption"}
            The zero that defines a reduced model stays held when it is fitted.
        """
        key = str(name).replace(" ", "_").replace("-", "_")
        if key not in PRESETS:
            raise unknown("preset", name, PRESETS)
        values = dict(zip(TABLE_1, PRESETS[key], strict=True))
        return cls().replace(**values).hold(*(name for name in values if values[name] == 0))

    @property
    def paper_units(self) -> dict[str, float]:
        """τ and η as the paper prints them: dt/τ and η·√(dt/τ)."""
        h = self.dt / self.time_constant
        return {"time_constant": h, "noise": self.noise * h**0.5}

    def oscillations(self, candidates: Array, list_length: int, lists: StudyLists | None) -> Array:
        return oscillation_index(self, candidates, list_length, lists)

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
        n_words = (lists.first_positions == np.arange(1, lists.width + 1)).sum(axis=1)
        ending[(simulated.recalls > 0).sum(axis=1) == n_words] = 0
        return np.array(["all recalled", "recall period", "step limit"])[ending]


def oscillation_index(
    model: Model, candidates: Array, n_units: int, lists: StudyLists | None
) -> Array:
    """(dt/τ)·(κ + λ(n − 1)) for each candidate, at its least stable values."""
    leak, inhibition, time_constant, dt = (
        _extremes(model, base, candidates, lists)
        for base in ("leak", "inhibition", "time_constant", "dt")
    )
    return dt[0] / time_constant[0] * (leak[1] + inhibition[1] * (n_units - 1))


def _extremes(model: Model, base: str, candidates: Array, lists: StudyLists | None) -> Array:
    """(2, candidates): the least and the greatest value that each gives a parameter."""
    names = list(model.parameters)
    if lists is None or not slopes(names, base):
        values = candidates[:, [names.index(n) for n in (base, *variants(names, base))]]
    else:
        values = np.array([model.at(row).values_on(base, lists).ravel() for row in candidates])
    return np.array([values.min(axis=1), values.max(axis=1)])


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
