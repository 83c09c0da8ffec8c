"""CMR as published: the network, read out by leaky competing accumulators."""

from typing import Self

import numpy as np

from cmr import _accumulator
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.models.declarations import ACCUMULATOR
from cmr.models.model import Model
from cmr.models.parameters import split_name

TABLE_1 = tuple(name for name, declared in ACCUMULATOR.items() if declared.free)

# The paper's Table 1, in that order. Each reduced model is defined by the value that is 0.
# fmt: off
PRESETS = {
    "full": tuple(ACCUMULATOR[name].default for name in TABLE_1),
    "pure_association":
        (0.767, 0.468, 0.681, 0, 0.171, 0.799, 2.71, 0.881, 0.641, 0.053, 0.272, 0.332, 690),
    "pure_disruption":
        (0.772, 0.510, 0.743, 0.880, 0, 0.889, 2.80, 1.83, 0.942, 0.092, 0.349, 0.408, 497),
}
# fmt: on


class CMR(Model):
    """The model of Polyn, Norman and Kahana (2009), which gives recalls and their times.

    Parameters are keywords; `CMR.declarations` lists them. The defaults are the paper's Table 1.

    Examples
    --------
    >>> lists = RecallData([[]] * 100, list_length=12, recall_period=30_000)
    >>> model = CMR(semantic_scale=0, shared_support=0.2)
    >>> model.simulate(lists, repeats=10, seed=0).recalls.shape
    (1000, 12)
    """

    name = "accumulator"
    declarations = ACCUMULATOR
    kernel = _accumulator.simulate
    has_times = True
    lists_per_task = 48

    @staticmethod
    def candidates_per_call(n_items: int) -> int:
        # They share their draws, but each needs its own tables, which grow as n².
        return min(16, max(1, 80_000 // n_items**2))

    @classmethod
    def preset(cls, name: str) -> Self:
        """A column of Table 1: "full", "pure_association" or "pure_disruption".

        The zero that defines a reduced model stays held when it is fitted.
        """
        key = str(name).replace(" ", "_").replace("-", "_")
        if key not in PRESETS:
            raise unknown("preset", name, PRESETS)
        values = dict(zip(TABLE_1, PRESETS[key], strict=True))
        return cls(**values).hold(*(name for name in values if values[name] == 0))

    @property
    def paper_units(self) -> dict[str, float]:
        """τ and η as the paper prints them: dt/τ and η·√(dt/τ)."""
        h = self.dt / self.time_constant
        return {"time_constant": h, "noise": self.noise * h**0.5}

    def oscillation(self, list_length: int) -> float:
        """h·(κ + λ(n − 1)). Above 2, total activity oscillates and results depend on `dt`.

        A parameter that differs between conditions is taken at its least stable value.
        """
        leak, inhibition, time_constant = (
            [float(value) for name, value in self._values.items() if split_name(name)[0] == base]
            for base in ("leak", "inhibition", "time_constant")
        )
        return self.dt / min(time_constant) * (max(leak) + max(inhibition) * (list_length - 1))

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
