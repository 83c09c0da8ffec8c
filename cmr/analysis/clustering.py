"""The order of recall: transitions by nearness in the list and by meaning."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import numpy as np

from cmr.analysis import options
from cmr.analysis.declaration import declare
from cmr.analysis.tally import CountTally
from cmr.data import StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.limits import MAX_LIST_LENGTH

__all__ = [
    "binned_lag_crp",
    "compound_lag_crp",
    "lag_crp",
    "lag_crp_by_output",
    "semantic_crp",
    "semantic_factor",
    "semantic_rank",
    "temporal_factor",
]

N_SIMILARITY_BINS = 10
_POOL_SAMPLE = 500
"""Words whose similarities to the whole pool set the default bins."""


def output_ranges(*starts: int) -> Array:
    """The `edges` of a lag counter, for ranges of output positions with these starts."""
    return np.array([*starts, MAX_LIST_LENGTH])


@declare("Lag-CRP", "Conditional probability", "Lag")
def lag_crp(tally: CountTally, *, max_lag: Annotated[int, options.position] = 5) -> None:
    """The conditional response probability by lag.

    The number of transitions made at a lag, divided by the number at which that lag was possible
    (led to an unrecalled item). For words studied twice, every lag between their positions counts,
    at most once per transition.

    Parameters
    ----------
    data, pooled, where
    max_lag : int
        The longest lag to count, in positions.

    Returns
    -------
    Curve
        One value per lag from -`max_lag` to `max_lag`, NaN at 0.

    References
    ----------
    Kahana (1996). Associative retrieval processes in free recall. Memory & Cognition, 24, 103-109.

    Examples
    --------
    >>> from cmr import RecallData
    >>> lag_crp(RecallData([[2, 3, 1]], list_length=4), max_lag=1).mean.tolist()
    [0.0, nan, 0.5]
    """
    tally.count("lag", np.arange(-max_lag, max_lag + 1), edges=output_ranges(1))


@declare("Lag-CRP by output position", "Conditional probability", "Lag", series_label="Output")
def lag_crp_by_output(
    tally: CountTally,
    *,
    max_lag: Annotated[int, options.position] = 5,
    outputs: Annotated[Sequence[int], options.rising_positions] = (1, 4),
) -> None:
    """A `lag_crp` for each range of output positions.

    Parameters
    ----------
    data, pooled, where
    max_lag : int
        The longest lag to count, in positions.
    outputs : sequence of int
        The start of each range, so the default gives 1-3 and 4 onward. A transition belongs to
        the valid recall that it leaves.

    Returns
    -------
    Curve
        (ranges, lags).

    Examples
    --------
    >>> from cmr import RecallData
    >>> curve = lag_crp_by_output(RecallData([[2, 3, 1]], list_length=4), max_lag=1, outputs=[1, 2])
    >>> curve.series, curve.mean[:, -1].tolist()
    (('1', '2+'), [1.0, 0.0])
    """
    lags = np.arange(-max_lag, max_lag + 1)
    tally.count("lag", lags, options.range_names(outputs), edges=output_ranges(*outputs))


@declare("Binned lag-CRP", "Conditional probability", "Lag", series_label="Output")
def binned_lag_crp(
    tally: CountTally,
    *,
    edges: Annotated[Sequence[int], options.lag_edges] = (1, 2, 6, 18, 20),
    outputs: Annotated[Sequence[int], options.rising_positions] = (1, 4),
    from_position: Annotated[int, options.position] = 1,
    to_position: Annotated[int | None, options.optional_count] = None,
) -> None:
    """A `lag_crp_by_output` with lags grouped in ranges, so that rare long lags can be measured.

    The transitions into a range of lags, divided by the unrecalled items in that range.

    Parameters
    ----------
    data, pooled, where
    edges : sequence of int
        The start of each range of lags, and one past the end of the last. The default gives 1,
        2-5, 6-17 and 18-19, and the same backward.
    outputs : sequence of int
        The start of each range of output positions, as in `lag_crp_by_output`.
    from_position, to_position : int, optional
        Count only the transitions that leave these serial positions, and those between them.

    Returns
    -------
    Curve
        (ranges of outputs, ranges of lags). `x` holds the middle of each range of lags.

    References
    ----------
    Polyn, Norman and Kahana (2009). Psychological Review, 116, 129-156.

    Examples
    --------
    >>> from cmr import RecallData
    >>> curve = binned_lag_crp(RecallData([[1, 3]], list_length=4), edges=[1, 2, 4], outputs=[1])
    >>> curve.x.tolist(), curve.mean.tolist()
    ([-2.5, -1.0, 1.0, 2.5], [[nan, nan, 0.0, 0.5]])
    """
    n_bins = len(edges) - 1
    middles = np.array([(low + high - 1) / 2 for low, high in pairwise(edges)])
    bins = np.searchsorted(edges, np.arange(1, edges[-1]), side="right") - 1
    forward, backward = np.where(bins < 0, -1, [n_bins + bins, n_bins - 1 - bins])
    tally.count(
        "lag",
        np.concatenate([-middles[::-1], middles]),
        options.range_names(outputs),
        edges=output_ranges(*outputs),
        indices=np.concatenate([backward[::-1], [-1], forward]),
        first=from_position - 1,
        stop=to_position,
    )


@declare("Compound lag-CRP", "Conditional probability", "Lag", series_label="After lag")
def compound_lag_crp(
    tally: CountTally,
    *,
    max_lag: Annotated[int, options.position] = 5,
    previous: Annotated[Sequence[int], options.lags] = (-1, 1),
    far: Annotated[int | None, options.later_position] = 4,
) -> None:
    """The `lag_crp`, split by the lag of the immediately preceding transition.

    If several recalls cue the next together, a short lag makes another short lag more likely.
    Between words studied twice, the previous lag is that of their nearest positions.

    Parameters
    ----------
    data, pooled, where
    max_lag : int
        The longest lag to count, in positions.
    previous : sequence of int
        The previous lags that have a row each.
    far : int or None
        A last row pools the previous lags of at least this size, in both directions.

    Returns
    -------
    Curve
        (previous lags, lags).

    References
    ----------
    Lohnas and Kahana (2014). Compound cuing in free recall. Journal of Experimental Psychology:
    Learning, Memory, and Cognition, 40, 12-24.

    Examples
    --------
    >>> from cmr import RecallData
    >>> curve = compound_lag_crp(RecallData([[1, 2, 3, 5]], list_length=5), max_lag=2)
    >>> curve.series, curve.mean[1, -2:].tolist()
    (('-1', '+1', '±4+'), [0.5, 0.5])
    """
    names, lags = [f"{lag:+}" for lag in previous], np.arange(-MAX_LIST_LENGTH, MAX_LIST_LENGTH + 1)
    rows = np.full(len(lags), -1)
    if far is not None:
        if max(map(abs, previous)) >= far:
            raise InputError(f"previous has a lag of size {far} or more; raise far, or give None")
        rows[np.abs(lags) >= far] = len(names)
        names.append(f"±{far}+")
    rows[np.add(previous, MAX_LIST_LENGTH)] = range(len(previous))
    x = np.arange(-max_lag, max_lag + 1)
    tally.count("compound_lag", x, tuple(names), edges=output_ranges(1), keys=rows)


@declare("Temporal clustering", "Temporal factor", chance=0.5)
def temporal_factor(tally: CountTally, *, shuffles: Annotated[int, options.count] = 0) -> None:
    """Temporal clustering: how near in the list each recall was to the one before.

    Each transition scores the share of the other unrecalled words that were farther away than the
    recalled word. Ties count half. The scores are averaged. For a word that was studied twice, the
    nearest position is used.

    Parameters
    ----------
    data, pooled, where
    shuffles : int
        If above 0, give the permutation baseline: the score when each list's valid recalls are
        put in this many random orders.

    Returns
    -------
    Curve
        One number, 0.5 by chance.

    References
    ----------
    Polyn, Norman and Kahana (2009). A context maintenance and retrieval model of organizational
    processes in free recall. Psychological Review, 116, 129-156.

    Examples
    --------
    >>> from cmr import RecallData
    >>> float(temporal_factor(RecallData([[2, 3]], list_length=4)).mean)
    0.75
    """
    tally.count("temporal_rank", shuffles=shuffles)


@declare("Semantic clustering", "Semantic factor", chance=0.5)
def semantic_factor(tally: CountTally, *, shuffles: Annotated[int, options.count] = 0) -> None:
    """Semantic clustering: `temporal_factor` with similarity in place of nearness in the list.

    A move from word j to word i has ``similarity[i, j]``, the support that j gives i.

    Parameters
    ----------
    data, pooled, where
    shuffles : int
        If above 0, give the permutation baseline: the score when each list's valid recalls are
        put in this many random orders.

    Returns
    -------
    Curve
        One number, 0.5 by chance.

    References
    ----------
    Polyn, Norman and Kahana (2009). Psychological Review, 116, 129-156.

    Examples
    --------
    >>> from cmr import RecallData
    >>> similarity = [[1, 0.1, 0.8], [0.1, 1, 0.2], [0.8, 0.2, 1]]
    >>> data = RecallData([[1, 3]], presented=[[0, 1, 2]], similarity=similarity)
    >>> float(semantic_factor(data).mean)
    1.0
    """
    tally.count(
        "similarity_rank",
        pairs=_similarity(tally.lists),
        labels=tally.lists.presented,
        shuffles=shuffles,
    )


@declare("Semantic rank by recalls back", "Semantic factor", "Recalls back", chance=0.5)
def semantic_rank(tally: CountTally, *, max_back: Annotated[int, options.position] = 3) -> None:
    """`semantic_factor` by similarity to the recall 1, 2, ... back: how long meaning guides recall.

    Every point uses the same recalls. A recall counts only if it ends an unbroken run of `max_back`
    transitions.

    Parameters
    ----------
    data, pooled, where
    max_back : int
        The most recalls to look back.

    Returns
    -------
    Curve
        One value for each number of recalls back, 0.5 by chance.

    References
    ----------
    Morton and Polyn (2016). A predictive framework for evaluating models of semantic organization
    in free recall. Journal of Memory and Language, 86, 119-140.

    Examples
    --------
    >>> from cmr import RecallData
    >>> similarity = [[1, 0, 0.1, 0.5], [0, 1, 0.8, 0.2], [0.1, 0.8, 1, 0], [0.5, 0.2, 0, 1]]
    >>> data = RecallData([[1, 2, 3]], presented=[[0, 1, 2, 3]], similarity=similarity)
    >>> semantic_rank(data, max_back=2).mean.tolist()
    [1.0, 0.0]
    """
    pairs, x = _similarity(tally.lists), np.arange(1, max_back + 1)
    tally.count("similarity_rank", x, pairs=pairs, labels=tally.lists.presented)


@declare("Semantic CRP", "Conditional probability", "Similarity")
def semantic_crp(
    tally: CountTally, *, edges: Annotated[Sequence[float] | None, options.bin_edges] = None
) -> None:
    """The conditional response probability by similarity to the word just recalled.

    The transitions into a bin of similarity, divided by the unrecalled words in that bin.

    Parameters
    ----------
    data, pooled, where
    edges : sequence of float, optional
        The edges of the bins. Each bin includes its upper edge. By default the bins are
        tenths of the word pool's similarities.

    Returns
    -------
    Curve
        One value per bin. `x` holds the bins' middles, or the mean similarity of each tenth.

    Examples
    --------
    >>> from cmr import RecallData
    >>> similarity = [[1, 0.1, 0.8], [0.1, 1, 0.2], [0.8, 0.2, 1]]
    >>> data = RecallData([[1, 3]], presented=[[0, 1, 2]], similarity=similarity)
    >>> semantic_crp(data, edges=[0, 0.5, 1]).mean.tolist()
    [0.0, 1.0]
    """
    similarity = _similarity(tally.lists)
    if edges is None:
        bounds, x = _quantile_bins(similarity)
    else:
        bounds = np.array(edges)
        x = bounds[:-1] / 2 + bounds[1:] / 2
    tally.count("similarity_bin", x, labels=tally.lists.presented, pairs=similarity, edges=bounds)


def _similarity(lists: StudyLists) -> Array:
    if lists.similarity is None:
        raise InputError("the data have no similarities; load them with similarity=")
    return lists.similarity


def _quantile_bins(similarity: Array) -> tuple[Array, Array]:
    """Edges that cut the pool's word pairs into equal shares, and each bin's mean."""
    pool = np.arange(len(similarity))
    words = pool[:: -(-len(pool) // _POOL_SAMPLE)]
    values = np.sort(similarity[words][words[:, None] != pool]) if len(pool) > 1 else np.zeros(1)
    cuts = np.unique(values[np.arange(1, N_SIMILARITY_BINS) * len(values) // N_SIMILARITY_BINS])
    cuts = cuts[cuts < values[-1]]
    bins = np.split(values, np.searchsorted(values, cuts, side="right"))
    largest = np.finfo(np.float64).max
    return np.array([-largest, *cuts, largest]), np.array([part.mean() for part in bins])
