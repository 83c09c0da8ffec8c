"""Generate study lists and similarities to an experiment's design."""

from collections.abc import Sequence
from functools import cache
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from cmr.data import RecallData, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError, whole_number
from cmr.limits import MAX_LIST_LENGTH

MAX_LISTS = 100_000
MAX_WORDS = 3000

_DIMENSIONS = 50
_WORD_EFFECT = 0.45
"""Some words resemble many others. This size of that effect gives the spread between the words'
mean similarities that the lists of Polyn et al. (2009) have."""


def generate_lists(
    subjects: int,
    lists_per_subject: int,
    list_length: int,
    *,
    shift_share: float = 0,
    run_length: tuple[int, int] = (2, 6),
    runs: tuple[int, int] | None = None,
    similarity: ArrayLike | None = None,
    recall_period: float | None = None,
    seed: int = 0,
) -> RecallData:
    """Study lists with no recalls, to simulate or to fit published curves on.

    Parameters
    ----------
    subjects, lists_per_subject, list_length : int
    shift_share : float
        The share of each subject's lists that shift between two sources, 0 and 1. The rest keep
        to one. The field `list_type` is then 2 for a shift list, and else the list's source.
    run_length : (fewest, most)
        Items in a run of one source.
    runs : (fewest, most), optional
        Runs in a shift list. Each possible number is equally likely, and so is each way of
        cutting the list into that many.
    similarity : (pool, pool), optional
        Each list draws its words from this pool, without repeats.
    recall_period : float, optional
        Milliseconds allowed for recall.
    seed : int

    Examples
    --------
    >>> lists = generate_lists(10, 4, 12, shift_share=0.5, run_length=(3, 3))
    >>> len(lists), int(lists.mixed_sources.sum())
    (40, 20)
    """
    subjects = whole_number("subjects", subjects, 1, MAX_LISTS)
    each = whole_number("lists_per_subject", lists_per_subject, 1, MAX_LISTS // subjects)
    length = whole_number("list_length", list_length, 1, MAX_LIST_LENGTH)
    if not (isinstance(shift_share, Real) and 0 <= float(shift_share) <= 1):
        raise InputError(f"shift_share is {shift_share!r}; give a share from 0 to 1")
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    count = subjects * each

    source = fields = presented = None
    if shift_share:
        # Dealing them out evenly keeps the share when it is not a whole number of lists a subject.
        shifts = np.diff(np.floor(np.arange(count + 1) * shift_share + 0.5)) > 0
        source = rng.integers(2, size=(count, 1)).repeat(length, axis=1)
        source[shifts] ^= _run_numbers(shifts.sum(), length, run_length, runs, rng) % 2
        fields = {"list_type": np.where(shifts, 2, source[:, 0])}
    if similarity is not None:
        similarity = np.atleast_1d(arrays.copied("similarity", similarity))
        if len(similarity) < length:
            raise InputError(f"a list needs {length} words; give a similarity matrix that large")
        presented = [rng.choice(len(similarity), length, replace=False) for _ in range(count)]
    return RecallData(
        np.zeros((count, 1), dtype=int),
        length,
        presented=presented,
        source=source,
        subject=np.arange(count) // each + 1,
        similarity=similarity,
        recall_period=recall_period,
        fields=fields,
    )


def _run_numbers(
    count: int,
    length: int,
    run_length: tuple[int, int],
    runs: tuple[int, int] | None,
    rng: np.random.Generator,
) -> Array:
    """(count, length): the run that each item is in, from 0."""
    shortest, longest = _pair("run_length", run_length, 1)
    fewest, most = (2, length) if runs is None else _pair("runs", runs, 2)
    possible = [n for n in range(fewest, most + 1) if n * shortest <= length <= n * longest]
    if not possible:
        raise InputError(
            f"{length} items cannot be cut into {fewest} to {most} runs of {shortest} to {longest} "
            "items; change runs or run_length"
        )
    sizes = np.arange(shortest, longest + 1)
    # ways[n, k]: the ways of cutting k items into n runs.
    ways = np.zeros((possible[-1], length + 1))
    ways[0, 0] = 1
    for n in range(1, len(ways)):
        ways[n] = np.convolve(ways[n - 1], np.bincount(sizes))[: length + 1]

    @cache
    def cumulative_odds(runs_after: int, items: int) -> Array:
        odds = ways[runs_after, items - sizes[sizes <= items]].cumsum()
        return odds / odds[-1]

    numbers = np.empty((count, length), dtype=int)
    for row in numbers:
        start, n_runs = 0, possible[rng.integers(len(possible))]
        for run, draw in enumerate(rng.random(n_runs)):
            row[start:] = run
            odds = cumulative_odds(n_runs - run - 1, length - start)
            start += shortest + int(odds.searchsorted(draw, side="right"))
    return numbers


def _pair(name: str, given: Sequence[int], minimum: int) -> tuple[int, int]:
    if not (isinstance(given, Sequence) and len(given) == 2):
        raise InputError(f"{name} must be (fewest, most), not {given!r}")
    low = whole_number(f"the fewest in {name}", given[0], minimum, MAX_LIST_LENGTH)
    return low, whole_number(f"the most in {name}", given[1], low, MAX_LIST_LENGTH)


def generate_similarity(words: int, values: ArrayLike, seed: int = 0) -> Array:
    """A pool of made-up words whose similarities are distributed like `values`.

    Words are random points, so two that resemble a third tend to resemble each other.

    Parameters
    ----------
    words : int
    values : (n,)
        A sample of similarities between different words, or their evenly spaced quantiles.
    seed : int

    Returns
    -------
    (words, words) float64
        Symmetric, with 1 on the diagonal.

    Examples
    --------
    >>> similarity = generate_similarity(100, [0.0, 0.1, 0.5])
    >>> round(float(np.median(similarity)), 1)
    0.1
    """
    words = whole_number("words", words, 2, MAX_WORDS)
    sample = np.sort(arrays.numbers("values", arrays.copied("values", values)), axis=None)
    if not (sample.size and np.isfinite(sample).all()):
        raise InputError("values must be finite similarities; give at least one, and no NaN")
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    points = rng.standard_normal((words, _DIMENSIONS))
    typicality = _WORD_EFFECT * rng.standard_normal(words)
    closeness = points @ points.T / np.sqrt(_DIMENSIONS) + typicality + typicality[:, None]

    rows, columns = np.triu_indices(words, 1)
    order = closeness[rows, columns].argsort()
    ranks = (np.arange(len(order)) + 0.5) / len(order)
    ordered = np.interp(ranks, (np.arange(len(sample)) + 0.5) / len(sample), sample)
    similarity = np.eye(words)
    similarity[rows[order], columns[order]] = similarity[columns[order], rows[order]] = ordered
    return similarity
