"""Simulate the cells of a squared error, on all the lists or on a sample of them."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np

from cmr import _threads
from cmr.analysis import JointTally
from cmr.analysis.tally import ratio
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.data.responses import Responses
from cmr.models import Model
from cmr.models.conditions import Conditions
from cmr.models.model import SampleSimulator
from cmr.seeds import seed_key

_ITEMS_PER_BLOCK = 2**21


class CellSimulator:
    """Simulates candidates and counts their cells, a part at a time so that memory stays flat.

    Parameters
    ----------
    timed : bool
        Whether the measures need recall times.
    apart : bool
        Whether each repeat counts as new subjects.
    """

    def __init__(
        self, model: Model, data: RecallData, tally: JointTally, timed: bool, apart: bool
    ) -> None:
        self._model, self._tally, self._timed, self._apart = model, tally, timed, apart
        self._simulator = model.simulator(data)
        # A user's function takes whole data sets.
        self.can_sample = isinstance(self._simulator, SampleSimulator) and not any(
            part.keeps_responses for part in tally.parts
        )

    def means(
        self, candidates: Array, repeats: int, share: float, seed: int, threads: int
    ) -> Array:
        """The simulated value of each cell, shaped (candidates, cells).

        Each list is simulated `repeats` times. If `share` is under 1, only that share of the lists
        is simulated, once each.
        """
        calls = math.ceil(len(candidates) / self._simulator.candidates_per_call)
        groups = _threads.split(len(candidates), calls)
        return np.vstack(
            [self._means(candidates[g], repeats, share, seed, threads) for g in groups]
        )

    def _means(
        self, candidates: Array, repeats: int, share: float, seed: int, threads: int
    ) -> Array:
        tally = self._tally
        n_parts = math.ceil(repeats * tally.size * 8 / _ITEMS_PER_BLOCK) if self._apart else 1
        size = max(1, _ITEMS_PER_BLOCK // (len(candidates) * tally.lists.width))
        means, weights = [], []
        for index, part in enumerate(_threads.split(repeats, max(1, n_parts))):
            own, how = (
                part.stop - part.start,
                (seed_key(seed + (index << 64)), self._timed, threads),
            )
            counts = tally.zeros(len(candidates), own, self._apart)
            if share == 1:
                for rows in self._simulator.blocks(own, size):
                    responses = self._simulator.simulate(candidates, rows, own, *how)
                    tally.add(counts, responses, rows.start, threads)
            else:
                for lists in self._sampler.blocks(share, seed, size):
                    simulator = cast(SampleSimulator, self._simulator)
                    sample = simulator.simulate_once(candidates, lists, *how)
                    for first_row, responses in _runs(sample, lists):
                        tally.add(counts, responses, first_row, threads)
            means.append(tally.means(counts))
            weights.append(own * ~np.isnan(means[-1]))
        if len(means) == 1:
            return means[0]
        return ratio(np.nansum(np.multiply(means, weights), axis=0), np.sum(weights, axis=0))

    @cached_property
    def _sampler(self) -> "ListSampler":
        needed = [each for part in self._tally.parts for each in part.informing]
        return ListSampler(self._model, self._tally.lists, needed)


class ListSampler:
    """Draws a stratified sample of whole subjects, or of sessions if the model runs sessions.

    A sample holds lists of every condition, and of each (lists,) mask in `needed`. Each seed draws
    a different sample, so the sampling error averages out over a search.
    """

    def __init__(self, model: Model, lists: StudyLists, needed: list[Array]) -> None:
        conditions = Conditions(model, lists)
        self._units = lists.sessions if model.runs_sessions else lists.subjects[1]
        names = {*conditions.varied, *(each.name for each in conditions.varied.values())}
        needed = [*map(conditions.reach, sorted(names)), *needed]
        holds = np.transpose([np.bincount(self._units, some) > 0 for some in needed])
        stratum = np.unique(holds, axis=0, return_inverse=True)[1].ravel()
        self._strata = [np.flatnonzero(stratum == each) for each in range(stratum.max() + 1)]

    def blocks(self, share: float, seed: int, size: int) -> Iterator[Array]:
        """Sample at least `share` of each stratum, and yield the rows in blocks of about `size`."""
        rng = np.random.default_rng(seed)
        # Neighbours are drawn together, since long runs of lists are the quickest to count.
        drawn = [
            np.roll(each, rng.integers(len(each)))[: int(np.ceil(share * len(each)))]
            for each in self._strata
        ]
        chosen = np.sort(np.concatenate(drawn))
        n_blocks = -(-np.isin(self._units, chosen).sum() // size)
        for block in _threads.split(len(chosen), int(n_blocks)):
            yield np.flatnonzero(np.isin(self._units, chosen[block]))


def _runs(sample: Responses, rows: Array) -> Iterator[tuple[int, Responses]]:
    """Split a sample into runs of consecutive rows. Yield each run's first row and responses."""
    starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist()
    for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
        parts = sample.at(np.s_[:, start:stop])
        yield (
            rows[start],
            Responses._make(a if a is None else np.ascontiguousarray(a) for a in parts),
        )
