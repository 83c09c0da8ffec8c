"""Count the useful work in a simulation of the accumulators."""

import math

import numpy as np

import cmr


def unit_steps(model: cmr.CMR, simulated: cmr.RecallData) -> int:
    """Accumulators × steps over every competition behind `simulated`, from its recall times.

    The count is what the result required, so idle vector lanes add nothing to it.
    """
    assert simulated.times is not None
    n_items = simulated.list_length.astype(np.int64)
    n_recalls = (simulated.recalls > 0).sum(axis=1)
    clock = np.rint(simulated.times.max(axis=1, initial=0) / model.dt).astype(np.int64)
    # A win on step k advances the clock by k + 1 ticks of dt.
    won = clock - n_recalls
    winnerless = np.full_like(clock, model.max_steps)
    if simulated.recall_period is not None:
        last_tick = math.ceil(simulated.recall_period / model.dt) - 1
        winnerless = np.clip(last_tick - clock - 1, 0, model.max_steps)
    winnerless[n_recalls == n_items] = 0
    return int(((won + winnerless) * n_items).sum())
