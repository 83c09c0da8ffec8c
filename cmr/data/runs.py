"""Cut lists at random into alternating runs of two sources."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError, whole_number
from cmr.limits import MAX_LIST_LENGTH


def alternating_runs(
    count: int,
    length: int,
    run_length: tuple[int, int],
    runs: tuple[int, int] | None,
    rng: np.random.Generator,
) -> Array:
    """(count, length): alternating runs of 0 and 1, with half of the items in each."""
    shortest, longest = _pair("run_length", run_length, 1)
    fewest, most = (2, length) if runs is None else _pair("runs", runs, 2)
    sizes = np.arange(shortest, longest + 1)
    # ways[n, k]: the ways of cutting k items into n runs.
    ways = np.zeros((MAX_LIST_LENGTH, length + 1))
    ways[0, 0] = 1
    for n in range(1, length // shortest // 2 + 2):
        ways[n] = np.convolve(ways[n - 1], np.bincount(sizes))[: length + 1]
    items = _halves(length)
    possible = [n for n in range(fewest, most + 1) if ways[_halves(n), items].all()]
    if not possible:
        raise InputError(
            f"{length} items cannot be cut into {fewest} to {most} runs of {shortest} to {longest} "
            "items, with half of them from each source; change runs or run_length"
        )

    @cache
    def cumulative_odds(runs_after: int, left: int) -> Array:
        odds = ways[runs_after, left - sizes[sizes <= left]].cumsum()
        return odds / odds[-1]

    patterns = np.empty((count, length), dtype=int)
    for row in patterns:
        n_runs, left = possible[rng.integers(len(possible))], list(items)
        for run, draw in enumerate(rng.random(n_runs)):
            row[length - sum(left) :] = source = run % 2
            odds = cumulative_odds((n_runs - run - 1) // 2, left[source])
            left[source] -= shortest + int(odds.searchsorted(draw, side="right"))
    return patterns


def _halves(total: int) -> tuple[int, int]:
    return total - total // 2, total // 2


def _pair(name: str, given: Sequence[int], minimum: int) -> tuple[int, int]:
    if not (isinstance(given, Sequence) and len(given) == 2):
        raise InputError(f"{name} must be (fewest, most), not {given!r}")
    low = whole_number(f"the fewest in {name}", given[0], minimum, MAX_LIST_LENGTH)
    return low, whole_number(f"the most in {name}", given[1], low, MAX_LIST_LENGTH)
