"""Each measure as a function of the data."""

from collections.abc import Mapping, Sequence
from typing import Any

from cmr.analysis.curve import Curve
from cmr.analysis.description import measure
from cmr.data import RecallData

Where = Mapping[str, Any] | None


def spc(data: RecallData, pooled: bool = False, where: Where = None) -> Curve:
    """The serial position curve: the share of lists on which each position is recalled.

    Parameters
    ----------
    data : RecallData
    pooled : bool
        Pool all lists, instead of averaging each subject's own value.
    where : mapping, optional
        Count only the lists that meet these conditions, as in `RecallData.select`.

    Returns
    -------
    Curve
        One value per serial position, among the lists that are long enough to have it.

    Examples
    --------
    >>> spc(RecallData([[3, 1], [3, 0]], list_length=3)).mean.tolist()
    [0.5, 0.0, 1.0]
    """
    return measure("spc", pooled=pooled, where=where)(data)


def pfr(data: RecallData, pooled: bool = False, where: Where = None) -> Curve:
    """The probability of first recall: where the first valid recall came from.

    One value per serial position, among lists with a valid recall. Arguments are as in `spc`.

    Examples
    --------
    >>> pfr(RecallData([[-1, 3], [1, 3], [0, 0]], list_length=3)).mean.tolist()
    [0.5, 0.0, 0.5]
    """
    return measure("pfr", pooled=pooled, where=where)(data)


def lag_crp(
    data: RecallData, pooled: bool = False, where: Where = None, *, max_lag: int = 5
) -> Curve:
    """The conditional response probability by lag (Kahana, 1996).

    Transitions made at a lag, over those at which that lag led to an unrecalled item. One value
    per lag from -`max_lag` to `max_lag`, NaN at 0. Other arguments are as in `spc`.

    Examples
    --------
    >>> lag_crp(RecallData([[2, 3, 1]], list_length=4), max_lag=1).mean.tolist()
    [0.0, nan, 0.5]
    """
    return measure("lag_crp", pooled=pooled, where=where, max_lag=max_lag)(data)


def temporal_factor(data: RecallData, pooled: bool = False, where: Where = None) -> Curve:
    """Temporal clustering (Polyn, Norman and Kahana, 2009): one number, 0.5 by chance.

    The share of the other unrecalled items that were farther away in the list than the one
    recalled, with a tie as half, averaged over transitions. Arguments are as in `spc`.

    Examples
    --------
    >>> float(temporal_factor(RecallData([[2, 3]], list_length=4)).mean)
    0.75
    """
    return measure("temporal_factor", pooled=pooled, where=where)(data)


def source_factor(data: RecallData, pooled: bool = False, where: Where = None) -> Curve:
    """Source clustering: the share of transitions that keep the source.

    Only lists with more than one source count, and without any it is NaN. Compare it with
    `source_baseline`, not with 0.5. Arguments are as in `spc`.

    Examples
    --------
    >>> float(source_factor(RecallData([[1, 2, 4]], source=[list("aabb")])).mean)
    0.5
    """
    return measure("source_factor", pooled=pooled, where=where)(data)


def source_baseline(data: RecallData, pooled: bool = False, where: Where = None) -> Curve:
    """What `source_factor` would be if sources had no effect on recall.

    It is that measure on the single-source lists, averaged over relabelling each with the sources
    of every mixed list of its length. `where` selects the lists to relabel; the mixed lists come
    from all the data. Arguments are as in `spc`.
    """
    return measure("source_baseline", pooled=pooled, where=where)(data)


def category_spc(
    data: RecallData,
    pooled: bool = False,
    where: Where = None,
    *,
    field: str = "condition",
    categories: Sequence[Any] = (1, 2),
) -> Curve:
    """A serial position curve for each category of item, as (categories, positions).

    Recalls of a position on lists whose item there is in the category, over the number of such
    lists. `field` names the per-item or per-list field, or ``"source"``, that holds the
    `categories`. Other arguments are as in `spc`.
    """
    return measure("category_spc", pooled=pooled, where=where, field=field, categories=categories)(
        data
    )


def pnr(
    data: RecallData, pooled: bool = False, where: Where = None, *, max_output: int = 3
) -> Curve:
    """The probability of nth recall, as (`max_output`, positions).

    How often the nth valid recall came from a position, among lists that have an nth and on which
    that position was still unrecalled. The first row is `pfr`. Other arguments are as in `spc`.
    """
    return measure("pnr", pooled=pooled, where=where, max_output=max_output)(data)


def lag_crp_by_output(
    data: RecallData,
    pooled: bool = False,
    where: Where = None,
    *,
    max_lag: int = 5,
    outputs: Sequence[int] = (1, 4),
) -> Curve:
    """A `lag_crp` for each range of output positions, as (ranges, lags).

    `outputs` holds the start of each range, so the default gives 1-3 and 4 onward. A transition
    belongs to the valid recall that it leaves. Other arguments are as in `lag_crp`.
    """
    return measure(
        "lag_crp_by_output", pooled=pooled, where=where, max_lag=max_lag, outputs=outputs
    )(data)


def semantic_factor(data: RecallData, pooled: bool = False, where: Where = None) -> Curve:
    """Semantic clustering: `temporal_factor` with similarity in place of nearness in the list.

    A move from word j to word i has ``similarity[i, j]``, the support that j gives i.
    Arguments are as in `spc`.
    """
    return measure("semantic_factor", pooled=pooled, where=where)(data)


def semantic_crp(
    data: RecallData,
    pooled: bool = False,
    where: Where = None,
    *,
    edges: Sequence[float] | None = None,
) -> Curve:
    """The conditional response probability by similarity to the word just recalled.

    Transitions into a bin, over the unrecalled items that were in it. A bin includes its upper
    edge. Without `edges`, the bins are tenths of the word pool's similarities and `x` holds their
    means. Other arguments are as in `spc`.
    """
    return measure("semantic_crp", pooled=pooled, where=where, edges=edges)(data)


def train_spc(
    data: RecallData, pooled: bool = False, where: Where = None, *, relabel: bool = False
) -> Curve:
    """The share of items recalled from each train, or run of one source, on mixed lists.

    With `relabel`, the single-source lists count instead, each under the trains of 20 mixed lists
    of its length, dealt in turn. Other arguments are as in `spc`.
    """
    return measure("train_spc", pooled=pooled, where=where, relabel=relabel)(data)


def train_crp(
    data: RecallData,
    pooled: bool = False,
    where: Where = None,
    *,
    max_lag: int = 5,
    relabel: bool = False,
) -> Curve:
    """A `lag_crp` with lags counted in trains, so that lag 0 stays within the train.

    A lag is possible when its train has an unrecalled item. Arguments are as in `lag_crp` and
    `train_spc`.
    """
    return measure("train_crp", pooled=pooled, where=where, max_lag=max_lag, relabel=relabel)(data)


def first_recall_time(data: RecallData, pooled: bool = False, where: Where = None) -> Curve:
    """The mean time of the first valid recall, in ms. Arguments are as in `spc`."""
    return measure("first_recall_time", pooled=pooled, where=where)(data)


def irt(
    data: RecallData, pooled: bool = False, where: Where = None, *, max_output: int | None = None
) -> Curve:
    """The mean inter-response time of transitions, in ms, by the output position they reach.

    Output positions count valid recalls, and run from 2 to `max_output` or the list's length.
    Other arguments are as in `spc`.
    """
    return measure("irt", pooled=pooled, where=where, max_output=max_output)(data)


def stop_probability(data: RecallData, pooled: bool = False, where: Where = None) -> Curve:
    """Among lists with at least k valid recalls, the share with no more, for k from 0.

    Arguments are as in `spc`.
    """
    return measure("stop_probability", pooled=pooled, where=where)(data)


def recall_count(data: RecallData, pooled: bool = False, where: Where = None) -> Curve:
    """The mean number of valid recalls per list. Arguments are as in `spc`."""
    return measure("recall_count", pooled=pooled, where=where)(data)
