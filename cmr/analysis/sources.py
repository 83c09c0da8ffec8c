"""Recall by source, such as the encoding task, and by train, which is a run of one source."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np

from cmr.analysis import options
from cmr.analysis.clustering import output_ranges
from cmr.analysis.declaration import declare
from cmr.analysis.tally import CountTally
from cmr.data.arrays import Array

__all__ = ["source_baseline", "source_factor", "train_crp", "train_spc"]

N_RELABELINGS = 20

_NO_MIXED_LISTS = "no list has more than one source"
_NO_PARTNERS = "it needs single-source lists, and mixed-source lists of the same length"


@declare("Source clustering", "Same-source transitions")
def source_factor(tally: CountTally) -> None:
    """Source clustering: the share of transitions that keep the source.

    Only lists with more than one source count. Compare it with `source_baseline`, not with 0.5.
    A transition between words studied twice takes the mean over their pairs of positions.

    Parameters
    ----------
    data, pooled, where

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
    mixed, sources = tally.lists.mixed_sources, tally.lists.source_codes
    tally.count("same_label", only=mixed, lacking=_NO_MIXED_LISTS, labels=sources)


@declare("Relabelled source clustering", "Same-source transitions")
def source_baseline(tally: CountTally) -> None:
    """What `source_factor` would be if sources had no effect on recall.

    It is that measure on the single-source lists, averaged over relabelling each with the sources
    of every mixed list of its length. `where` selects the lists to relabel; the mixed lists come
    from all the data.

    Parameters
    ----------
    data, pooled, where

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
    shares = [np.zeros(lists.width)]
    for takers, donors in _relabeling_partners(tally):
        length = lists.list_length[donors[0]]
        rows[takers, :length] = len(shares) + np.arange(length)
        sources = lists.source_codes[donors]
        shares += [(sources == sources[:, [item]]).mean(axis=0) for item in range(length)]
    tally.count(
        "same_label", only=rows[:, 0] > 0, lacking=_NO_PARTNERS, labels=rows, pairs=np.array(shares)
    )


@declare("Recall by train", "Recall probability", "Train")
def train_spc(tally: CountTally, *, relabel: Annotated[bool, options.flag] = False) -> None:
    """The share of items recalled from each train, or run of one source, on mixed lists.

    Parameters
    ----------
    data, pooled, where
    relabel : bool
        Count the single-source lists instead, each under the trains of 20 mixed lists of its
        length, taken in turn.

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
    trains = _trains(tally, relabel)
    counted = tally.selected & trains["only"]
    rows = trains["labelings"][counted] if relabel else counted
    n_trains = trains["labels"][:, -1][rows].max(initial=0) + 1
    tally.count("recall_by_label", np.arange(1, n_trains + 1), **trains)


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
    tally.count("train_lag", lags, edges=output_ranges(1), **_trains(tally, relabel))


def _relabeling_partners(tally: CountTally) -> Iterator[tuple[Array, Array]]:
    """For each length, the selected single-source lists and all the mixed lists."""
    lists = tally.lists
    for length in np.unique(lists.list_length[lists.mixed_sources]):
        same_length = lists.list_length == length
        takers = np.flatnonzero(same_length & tally.selected & ~lists.mixed_sources)
        if len(takers):
            # A simulation's repeats of a mixed list add nothing to the first.
            yield takers, np.flatnonzero(same_length & lists.mixed_sources)[:: lists.repeats]


def _trains(tally: CountTally, relabel: bool) -> dict[str, Any]:
    """The arguments of `count` that label each item with its train, from 0."""
    lists, sources = tally.lists, tally.lists.source_codes
    shifts = (np.diff(sources, axis=1, prepend=sources[:, :1]) != 0) & lists.studied
    trains = shifts.cumsum(axis=1, dtype=np.int32)
    if not relabel:
        return {"only": lists.mixed_sources, "lacking": _NO_MIXED_LISTS, "labels": trains}
    labelings = np.full((len(lists), N_RELABELINGS), -1, dtype=np.int32)
    for takers, donors in _relabeling_partners(tally):
        # A simulation's repeats of a list are relabelled as the list itself is.
        each = np.resize(donors, (-(-len(takers) // lists.repeats), N_RELABELINGS))
        labelings[takers] = each.repeat(lists.repeats, axis=0)[: len(takers)]
    only = labelings[:, 0] >= 0
    return {"only": only, "lacking": _NO_PARTNERS, "labels": trains, "labelings": labelings}
