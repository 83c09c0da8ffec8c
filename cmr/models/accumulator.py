"""CMR as published: the network, read out by leaky competing accumulators."""

from typing import Self

import numpy as np

from cmr import _accumulator
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.limits import MAX_STEPS
from cmr.models.conditions import parse
from cmr.models.kernel_calls import KernelSimulator, ListGroups
from cmr.models.model import Simulator
from cmr.models.network import NetworkModel
from cmr.models.parameters import NOT_NEGATIVE, POSITIVE, parameter


class CMR(NetworkModel):
    """The Context Maintenance and Retrieval model, which gives recalls and their times.

    The defaults are the "Full" column of the paper's Table 1.

    Parameters
    ----------
    {parameters}
    **by_condition
        Values for some lists alone, under names such as ``"noise[session=2]"``.

    References
    ----------
    Polyn, S. M., Norman, K. A. and Kahana, M. J. (2009). A context maintenance and retrieval model
    of organizational processes in free recall. Psychological Review, 116, 129-156.

    Examples
    --------
    >>> lists = StudyLists(list_length=12, n_lists=100, recall_period=30_000)
    >>> model = CMR(semantic_scale=0, shared_support=0.2)
    >>> model.simulate(lists, repeats=10, seed=0).recalls.shape
    (1000, 12)
    """

    name = "accumulator"
    has_times = True

    # fmt: off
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
    dt: float = parameter(
        default=100.0, valid=POSITIVE, symbol="dt", meaning="Length of one step, in ms")
    max_steps: int = parameter(
        default=9000, valid=(1, MAX_STEPS), meaning="Steps without a winner that end recall")
    # fmt: on

    def simulator(self, lists: StudyLists) -> Simulator:
        # Candidates share their draws, but each needs its own tables, which grow as n².
        together = min(16, max(1, 80_000 // max(1, lists.width) ** 2))
        groups = ListGroups(list(self.parameters), lists, lists_per_task=48)
        return KernelSimulator(_accumulator.simulate, groups, together)

    @classmethod
    def preset(cls, name: str) -> Self:
        """A column of Table 1: "full", "pure_association" or "pure_disruption".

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

    def oscillations(self, candidates: Array, list_length: int) -> Array:
        bases = np.array([parse(name).base for name in self.parameters])
        leak, inhibition = (candidates[:, bases == n].max(axis=1) for n in ("leak", "inhibition"))
        time_constant = candidates[:, bases == "time_constant"].min(axis=1)
        return self.dt / time_constant * (leak + inhibition * (list_length - 1))

    def endings(self, simulated: RecallData) -> Array:
        """What ended each list that this model simulated.

        Returns
        -------
        (lists,) str
            "all recalled", "recall period" or "step limit".
        """
        if simulated.times is None:
            raise InputError("these data have no times; pass the result of CMR.simulate")
        clock = simulated.times.max(axis=1, initial=0)
        period = simulated.recall_period or np.inf
        ending = np.where(clock + (self.max_steps + 1) * self.dt < period, 2, 1)
        ending[(simulated.recalls > 0).sum(axis=1) == simulated.list_length] = 0
        return np.array(["all recalled", "recall period", "step limit"])[ending]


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
