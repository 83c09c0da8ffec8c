"""Random samples of whole sessions, which stand in for a large data set in a simulation."""

from collections.abc import Iterable, Iterator

import numpy as np

from cmr import _threads
from cmr.data.arrays import Array
from cmr.fitting.targets import Target
from cmr.models.conditions import Conditions


class SessionSampler:
    """Draws sessions by strata, so that a sample holds every condition and informs every curve.

    Each seed has its own sample. The choice of sessions is thus part of the simulation's noise,
    and averages out over a search as the rest of that noise does.
    """

    def __init__(self, conditions: Conditions, targets: Iterable[Target]) -> None:
        self._sessions = conditions.lists.sessions
        names = {*conditions.varied, *(each.name for each in conditions.varied.values())}
        needed = [conditions.reach(name) for name in sorted(names)]
        needed += [each["group"] >= 0 for t in targets for each in t.tally.counters.values()]
        holds = np.transpose([np.bincount(self._sessions, lists) > 0 for lists in needed])
        stratum = np.unique(holds, axis=0, return_inverse=True)[1].ravel()
        self._strata = [np.flatnonzero(stratum == each) for each in range(stratum.max() + 1)]

    def blocks(self, share: float, seed: int, size: int) -> Iterator[Array]:
        """The lists of at least this share of each stratum, about `size` at a time."""
        rng = np.random.default_rng(seed)
        drawn = [rng.permutation(each)[: int(np.ceil(share * len(each)))] for each in self._strata]
        chosen = np.sort(np.concatenate(drawn))
        n_blocks = -(-np.isin(self._sessions, chosen).sum() // size)
        for block in _threads.split(len(chosen), min(int(n_blocks), len(chosen))):
            yield np.flatnonzero(np.isin(self._sessions, chosen[block]))


def runs(rows: Array) -> Iterator[slice]:
    """The stretches in which rows are consecutive."""
    starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist()
    return map(slice, starts, [*starts[1:], len(rows)])
