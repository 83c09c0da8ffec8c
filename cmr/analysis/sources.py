"""Recall by source, such as the encoding task, and by train, which is a run of one source."""

from collections.abc import Iterator
from copy import copy
from typing import Annotated, Any

import numpy as np

from cmr.analysis import options
from cmr.analysis.clustering import output_ranges
from cmr.analysis.declaration import declare
from cmr.analysis.positions import level_names
from cmr.analysis.tally import CountTally, DifferenceTally, Tally
from cmr.analysis.timing import later_outputs
from cmr.data import StudyLists, arrays
from cmr.data.arrays import Array

__all__ = [
    "category_crp",
    "shift_cost",
    "source_baseline",
    "source_crp",
    "source_factor",
    "train_crp",
    "train_spc",
]

N_RELABELINGS = 20

_NO_MIXED_LISTS = "no list has more than one source"
_NO_PARTNERS = "it needs single-source lists, and mixed-source lists of the same length"


@declare("Source clustering", "Same-source transitions")
def source_factor(
    tally: CountTally,
    *,
    remote: Annotated[bool, options.flag] = False,
    shuffles: Annotated[int, options.count] = 0,
) -> None:
    """Source clustering: the share of transitions that keep the source.

    Only lists with more than one source count. Compare it with `source_baseline`, not with 0.5.
    A transition between words studied twice takes the mean over their pairs of positions.

    Parameters
    ----------
    data, pooled, where
    remote : bool
        Count only the transitions to another train. Temporal contiguity affects these less.
    shuffles : int
        If above 0, give the permutation baseline: the score when each list's valid recalls are
        put in this many random orders.

    Returns
    -------
    Curve
        One number. NaN without mixed lists.

    References
    ----------
    Polyn, Norman and Kahana (2009). Psychological Review, 116, 129-156.

    Examples
    --------
    >>> from cmr import RecallData
    >>> float(source_factor(RecallData([[1, 2, 4]], source=[list("aabb")])).mean)
    0.5
    """
    tally.count(
        "source_kept",
        labels=tally.lists.source_codes,
        trains=_trains(tally.lists) if remote else None,
        shuffles=shuffles,
        **_mixed_lists(tally, relabel=False),
    )


@declare("Relabelled source clustering", "Same-source transitions")
def source_baseline(tally: CountTally, *, remote: Annotated[bool, options.flag] = False) -> None:
    """What `source_factor` would be if sources had no effect on recall.

    Each single-source list is relabelled with the sources of every mixed list of the same length,
    and `source_factor` is averaged over these relabellings. `where` selects the lists to relabel;
    the mixed lists come from all the data.

    Parameters
    ----------
    data, pooled, where
    remote : bool
        Count only the transitions to another train. Temporal contiguity affects these less.

    Returns
    -------
    Curve
        One number.

    References
    ----------
    Polyn, Norman and Kahana (2009). Psychological Review, 116, 129-156.

    Examples
    --------
    >>> from cmr import RecallData
    >>> data = RecallData([[1, 2, 4], [1, 0, 0]], source=[list("aaaa"), list("aabb")])
    >>> float(source_baseline(data).mean)
    0.5
    """
    # The mean over every relabelling needs only how often each two positions share a source.
    lists = tally.lists
    rows = np.zeros(lists.studied.shape, dtype=np.int32)
    kept, counted = [np.zeros(lists.width)], [np.zeros(lists.width)]
    trains = _trains(lists) if remote else None
    for single, mixed in _relabeling_partners(tally):
        length = lists.list_length[mixed[0]]
        rows[single, :length] = len(kept) + np.arange(length)
        same = _shares_alike(lists.source_codes[mixed], length)
        within = 0 * same if trains is None else _shares_alike(trains[mixed], length)
        kept += [*(same - within)]
        counted += [*(1 - within)]
    tally.count(
        "source_kept",
        only=rows[:, 0] > 0,
        lacking=_NO_PARTNERS,
        labels=rows,
        pairs=np.array(kept),
        weights=np.array(counted),
    )


@declare("Clustering by each source", "Share above chance", "Source", signed=True)
def source_crp(tally: CountTally) -> None:
    """For each source, how much more often than by chance the next recall has that source too.

    Take the transitions that leave a word of the source. The value is the share of them that keep
    the source, minus the mean share of unrecalled words with that source. Only mixed lists count.
    A word that was studied twice has the source of its first position.

    Parameters
    ----------
    data, pooled, where

    Returns
    -------
    Curve
        One value for each source, in ascending order. `levels` names them.

    Examples
    --------
    >>> from cmr import RecallData
    >>> curve = source_crp(RecallData([[1, 2, 4]], source=[list("aabbb")]))
    >>> curve.levels, curve.mean.tolist()
    (('a', 'b'), [0.375, nan])
    """
    lists = tally.lists
    if lists.source is not None:
        tally.levels = level_names(arrays.encode("source", lists.source[lists.studied])[0])
    tally.count(
        "source_excess",
        np.arange(lists.source_codes.max() + 1) + 1,
        labels=_sources_of_words(lists),
        **_mixed_lists(tally, relabel=False),
    )


@declare("Category CRP", "Conditional probability")
def category_crp(tally: CountTally) -> None:
    """The probability that a transition keeps the source, when it is possible to keep it.

    Load the words' categories as their sources. As in psifr, every list counts, and a list of one
    category always gives 1: select the mixed lists with `where`. A word that was studied twice has
    the source of its first position.

    Parameters
    ----------
    data, pooled, where

    Returns
    -------
    Curve
        One number. NaN if no list is mixed.

    Examples
    --------
    >>> from cmr import RecallData
    >>> float(category_crp(RecallData([[1, 2, 4, 5]], source=[list("aabbc")])).mean)
    0.5
    """
    lists = tally.lists
    only = np.full(len(lists), lists.mixed_sources.any())
    tally.count("source_taken", labels=_sources_of_words(lists), only=only, lacking=_NO_MIXED_LISTS)


def _sources_of_words(lists: StudyLists) -> Array:
    """Each item's source code, or -1 where a word is studied again."""
    return np.where(lists.first_positions == np.arange(1, lists.width + 1), lists.source_codes, -1)


@declare("Recall by train", "Recall probability", "Train")
def train_spc(tally: CountTally, *, relabel: Annotated[bool, options.flag] = False) -> None:
    """The share of items recalled from each train, or run of one source, on mixed lists.

    Each list's shares count equally. The curve has as many points as the most trains in any list
    of the selected lengths. A list with fewer trains aligns its first half from the start and the
    rest from the end. So on a curve of seven points, six trains fill the points 1 to 3 and 5 to 7.

    Parameters
    ----------
    data, pooled, where
    relabel : bool
        Count the single-source lists instead. Each is relabelled in turn with the trains of 20
        mixed lists of the same length.

    Returns
    -------
    Curve
        One value per train.

    References
    ----------
    Polyn, Norman and Kahana (2009). Psychological Review, 116, 129-156.

    Examples
    --------
    >>> from cmr import RecallData
    >>> train_spc(RecallData([[4, 3, 1]], source=[list("aabb")])).mean.tolist()
    [0.5, 1.0]
    """
    lists, trains = tally.lists, _trains(tally.lists)
    n_trains = trains[:, -1:] + 1
    lengths = np.bincount(lists.list_length, tally.selected) > 0
    most = n_trains[lengths[lists.list_length]].max()
    slots = trains + (2 * trains >= n_trains) * (most - n_trains)
    x = np.arange(1, most + 1)
    tally.count("recall_by_train", x, labels=slots, **_mixed_lists(tally, relabel))


@declare("Train lag-CRP", "Conditional probability", "Train lag")
def train_crp(
    tally: CountTally,
    *,
    max_lag: Annotated[int, options.position] = 5,
    relabel: Annotated[bool, options.flag] = False,
) -> None:
    """A `lag_crp` with lags counted in trains, so that lag 0 stays within the train.

    A lag is possible when its train has an unrecalled item. Only mixed lists count.

    Parameters
    ----------
    data, pooled, where
    max_lag : int
        The longest lag to count, in trains.
    relabel : bool
        Count the single-source lists instead, as in `train_spc`.

    Returns
    -------
    Curve
        One value per lag from -`max_lag` to `max_lag`.

    References
    ----------
    Polyn, Norman and Kahana (2009). Psychological Review, 116, 129-156.

    Examples
    --------
    >>> from cmr import RecallData
    >>> train_crp(RecallData([[1, 2, 4]], source=[list("aabb")]), max_lag=1).mean.tolist()
    [nan, 1.0, 0.5]
    """
    lags = np.arange(-max_lag, max_lag + 1)
    counted = _mixed_lists(tally, relabel)
    tally.count("train_lag", lags, edges=output_ranges(1), labels=_trains(tally.lists), **counted)


@declare("Cost of a shift", "Added time (ms)", "Output position", unit="ms", signed=True)
def shift_cost(
    tally: CountTally,
    *,
    max_output: Annotated[int | None, options.later_position] = 10,
    relabel: Annotated[bool, options.flag] = False,
) -> Tally:
    """The task-shift cost: how much longer a transition takes when it changes the source.

    The mean inter-response time of transitions that change the source, minus that of those that
    keep it, on mixed lists. It is given by output position, because recall slows as it goes on.

    Parameters
    ----------
    data, pooled, where
    max_output : int or None
        The last output position to count, or None for the list length.
    relabel : bool
        Count the single-source lists instead, as in `train_spc`. This gives the cost that is due
        to temporal contiguity alone.

    Returns
    -------
    Curve
        In ms, for each output position from 2 that a transition reaches.

    References
    ----------
    Polyn, Norman and Kahana (2009). Psychological Review, 116, 129-156.

    Examples
    --------
    >>> from cmr import RecallData
    >>> data = RecallData([[1, 2], [1, 3]], source=[list("aab")] * 2, times=[[5, 700], [5, 1000]])
    >>> shift_cost(data, max_output=2).mean.tolist()
    [300.0]
    """
    settings = {"labels": tally.lists.source_codes, **_mixed_lists(tally, relabel)}
    shifting, keeping = copy(tally), copy(tally)
    for each, counter in ((shifting, "time_to_shift"), (keeping, "time_to_keep")):
        each.count(counter, later_outputs(tally, max_output), needs=("times",), **settings)
    return DifferenceTally(tally.label, tally.as_curve, shifting, keeping)


def _relabeling_partners(tally: CountTally) -> Iterator[tuple[Array, Array]]:
    """For each length, the selected single-source lists and all the mixed lists."""
    lists = tally.lists
    for length in np.unique(lists.list_length[lists.mixed_sources]):
        same_length = lists.list_length == length
        single = np.flatnonzero(same_length & tally.selected & ~lists.mixed_sources)
        if len(single):
            # A simulation's repeats of a mixed list add nothing to the first.
            yield single, np.flatnonzero(same_length & lists.mixed_sources)[:: lists.repeats]


def _shares_alike(labels: Array, length: int) -> Array:
    """(length, width): for each pair of positions, the share of rows with equal labels there."""
    by_position = np.ascontiguousarray(labels.T)
    alike = [(by_position == row).sum(axis=1) for row in by_position[:length]]
    return np.array(alike) / len(labels)


def _trains(lists: StudyLists) -> Array:
    """(lists, width): each item's train, from 0. The last column has a list's last train."""
    sources = lists.source_codes
    shifts = (sources != np.roll(sources, 1)) & lists.studied
    shifts[:, 0] = False
    return shifts.cumsum(axis=1, dtype=np.int32)


def _mixed_lists(tally: CountTally, relabel: bool) -> dict[str, Any]:
    """Arguments for `count` that select mixed lists, or relabelled single-source lists."""
    lists = tally.lists
    if not relabel:
        return {"only": lists.mixed_sources, "lacking": _NO_MIXED_LISTS}
    labelings = np.full((len(lists), N_RELABELINGS), -1, dtype=np.int32)
    for single, mixed in _relabeling_partners(tally):
        # A simulation's repeats of a list are relabelled as the list itself is.
        each = np.resize(mixed, (-(-len(single) // lists.repeats), N_RELABELINGS))
        labelings[single] = each.repeat(lists.repeats, axis=0)[: len(single)]
    return {"only": labelings[:, 0] >= 0, "lacking": _NO_PARTNERS, "labelings": labelings}
