"""Which items are recalled, and how many."""

from collections.abc import Sequence
from copy import copy
from typing import Annotated, Any

import numpy as np

from cmr.analysis import options
from cmr.analysis.counting import next_presentations
from cmr.analysis.declaration import declare
from cmr.analysis.tally import CountTally, DifferenceTally, Tally
from cmr.data import arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.models.conditions import level_code, levels

__all__ = [
    "category_spc",
    "pfr",
    "pnr",
    "recall_by_field",
    "recall_count",
    "recall_gain",
    "spacing_curve",
    "spc",
    "stop_probability",
]


@declare("Serial position curve", "Recall probability", "Serial position")
def spc(tally: CountTally) -> None:
    """The serial position curve: the share of lists on which each position is recalled.

    Parameters
    ----------
    data, pooled, where

    Returns
    -------
    Curve
        One value per serial position, among the lists that are long enough to have it. A word
        studied twice counts at both of its positions.

    References
    ----------
    Murdock (1962). The serial position effect of free recall. J. Exp. Psychol., 64, 482-488.

    Examples
    --------
    >>> from cmr import RecallData
    >>> spc(RecallData([[3, 1], [3, 0]], list_length=3)).mean.tolist()
    [0.5, 0.0, 1.0]
    """
    tally.count("serial_position", tally.positions)


@declare("First recall", "Probability of first recall", "Serial position")
def pfr(tally: CountTally) -> None:
    """The probability of first recall: where the first valid recall came from.

    Parameters
    ----------
    data, pooled, where

    Returns
    -------
    Curve
        One value per serial position, among lists with a valid recall. A word studied twice
        counts at both of its positions, so the values can sum to more than 1.

    Examples
    --------
    >>> from cmr import RecallData
    >>> pfr(RecallData([[-1, 3], [1, 3], [0, 0]], list_length=3)).mean.tolist()
    [0.5, 0.0, 0.5]
    """
    tally.count("nth_recall", tally.positions)


@declare("Nth recall", "Probability of nth recall", "Serial position", series_label="Output")
def pnr(
    tally: CountTally,
    *,
    max_output: Annotated[int, options.position] = 3,
    from_position: Annotated[int, options.position] = 1,
) -> None:
    """The probability of nth recall: where the first, second, ... valid recall came from.

    Parameters
    ----------
    data, pooled, where
    max_output : int
        The last output position to count.
    from_position : int
        The first serial position to count.

    Returns
    -------
    Curve
        (`max_output`, positions), among lists that have an nth recall and on which the position
        was still unrecalled. The first row is `pfr`.

    Examples
    --------
    >>> from cmr import RecallData
    >>> pnr(RecallData([[3, 1], [2, 3]], list_length=3), max_output=2).mean.tolist()
    [[0.0, 0.5, 0.5], [0.5, 0.0, 1.0]]
    """
    x = tally.positions[from_position - 1 :]
    if not len(x):
        raise InputError(f"from_position is {from_position}, past the end of every list")
    tally.count("nth_recall", x, tuple(range(1, max_output + 1)), first=from_position - 1)


@declare(
    "Serial position curve by category",
    "Recall probability",
    "Serial position",
    series_label="Category",
)
def category_spc(
    tally: CountTally,
    *,
    field: Annotated[str, options.text] = "condition",
    categories: Annotated[Sequence[Any], options.categories] = (1, 2),
) -> None:
    """A serial position curve for each category of item.

    Parameters
    ----------
    data, pooled, where
    field : str
        The per-item or per-list field, or ``"source"``, that holds the categories.
    categories : sequence
        The values of `field` to count.

    Returns
    -------
    Curve
        (categories, positions): recalls of a position on lists whose item there is in the
        category, over the number of such lists.

    Examples
    --------
    >>> from cmr import RecallData
    >>> data = RecallData([[1], [1]], source=[list("ab"), list("ba")])
    >>> category_spc(data, field="source", categories=["a"]).mean.tolist()
    [[1.0, 0.0]]
    """
    lists, x = tally.lists, tally.positions
    values = lists.field(field).reshape(len(lists), -1)
    cells = np.full(lists.studied.shape, -1, dtype=np.int32)
    for index, category in enumerate(categories):
        np.copyto(cells, index * len(x) + np.arange(lists.width), where=values == category)
    found = np.asarray(((cells >= 0) & lists.studied).any(axis=1))
    lacking = f"no item's {field} is among {list(categories)}; give the categories that it holds"
    tally.count("recall_by_label", x, tuple(categories), only=found, lacking=lacking, labels=cells)


@declare("Recall by a field", "Recall probability", "Level or quantile of the field")
def recall_by_field(
    tally: CountTally,
    *,
    field: Annotated[str, options.text] = "condition",
    bins: Annotated[int, options.position] = 5,
) -> None:
    """The share of items recalled at each level of a field, such as a neural signal.

    Parameters
    ----------
    data, pooled, where
    field : str
        A per-item or per-list field.
    bins : int
        A numeric field with more values than this is cut into this many bins of equal counts.

    Returns
    -------
    Curve
        One value for each level or bin, in rising order. `levels` names them, as do the curve's
        table and plot. Items with no value are left out.

    Examples
    --------
    >>> from cmr import RecallData
    >>> data = RecallData([[4, 3, 1]], list_length=4, fields={"theta": [[0.1, 0.2, 0.8, 0.9]]})
    >>> curve = recall_by_field(data, field="theta", bins=2)
    >>> dict(zip(curve.levels, curve.mean.tolist()))
    {'0.1 to 0.2': 0.5, '0.8 to 0.9': 1.0}
    """
    lists = tally.lists
    values = np.broadcast_to(lists.field(field).reshape(len(lists), -1), lists.studied.shape)
    known = lists.studied & ~arrays.missing(values)
    levels, codes = arrays.encode(field, values[known])
    names: Sequence[Any] = level_names(levels)
    if len(levels) > bins:
        if any(isinstance(level, str) for level in levels):
            raise InputError(f"{field} has {len(levels)} levels of text; give as many bins")
        counts = np.bincount(codes)
        middles = (counts.cumsum() - counts / 2) / len(codes)
        bin_of = (middles * bins).astype(int)
        codes, names = bin_of[codes], [_span(levels[bin_of == each]) for each in range(bins)]
    tally.levels = (*names, *[None] * (bins - len(names)))
    cells = np.full(known.shape, -1, dtype=np.int32)
    cells[known] = codes
    x, lacking = np.arange(bins) + 1, f"no item has a value of {field}"
    tally.count(
        "recall_by_label", x, only=np.asarray(known.any(axis=1)), lacking=lacking, labels=cells
    )
    tally.informing += [(cells == each).any(axis=1) for each in range(cells.max() + 1)]


def level_names(levels: Array) -> tuple[Any, ...]:
    """The `levels` of a curve, with 1 for 1.0."""
    return tuple(int(v) if isinstance(v, float) and v.is_integer() else v for v in levels.tolist())


def _span(values: Array) -> str | None:
    """Name a bin by the first and last of its sorted `values`, as in "1 to 4"."""
    if not len(values):
        return None
    ends = (f"{end:.0f}" if abs(end) >= 1000 else f"{end:.3g}" for end in values[[0, -1]])
    return " to ".join(dict.fromkeys(ends))


@declare("Gain in recall", "Difference in recall probability", signed=True)
def recall_gain(
    tally: CountTally,
    *,
    field: Annotated[str, options.text] = "condition",
    level: Annotated[Any, options.level] = None,
) -> Tally:
    """The recall probability of items at one level of a field, minus that of the other items.

    It is a paired difference: if any subjects have both kinds of item, only those subjects count.

    Parameters
    ----------
    data, pooled, where
    field : str
        A per-item or per-list field.
    level : optional
        By default, the upper half of the field's values is compared with the lower half.

    Returns
    -------
    Curve
        One number.

    Examples
    --------
    >>> from cmr import RecallData
    >>> data = RecallData([[4, 3, 1]], list_length=4, fields={"emotional": [[0, 0, 1, 1]]})
    >>> float(recall_gain(data, field="emotional", level=1).mean)
    0.5
    """
    lists = tally.lists
    if level is None:
        values = np.broadcast_to(lists.field(field).reshape(len(lists), -1), lists.studied.shape)
        known, inside = lists.studied & ~arrays.missing(values), np.zeros(values.shape, dtype=bool)
        ranks = arrays.encode(field, values[known])[1]
        inside[known] = ranks * len(ranks) > ranks.sum()
    else:
        codes = levels(lists, field)[1].reshape(len(lists), -1)
        known, inside = lists.studied & (codes >= 0), codes == level_code(lists, field, str(level))
    subject = lists.subjects[1]
    sides = ((known & side).any(axis=1) & tally.selected for side in (inside, ~inside))
    has_both = np.all([np.bincount(subject, each) > 0 for each in sides], axis=0)
    if has_both.any():
        known = known & has_both[subject, None]
    gaining, others = copy(tally), copy(tally)
    others.label += " others"
    for each, items in ((gaining, known & inside), (others, known & ~inside)):
        lacking = f"it needs items on both sides of the contrast in {field}"
        labels, has_any = items.astype(np.int32) - 1, np.asarray(items.any(axis=1))
        each.count("recall_by_label", only=has_any, lacking=lacking, labels=labels)
    return DifferenceTally(tally.label, tally.as_curve, gaining, others)


@declare("Recall count", "Valid recalls per list", unit="recalls")
def recall_count(tally: CountTally) -> None:
    """The mean number of valid recalls per list.

    Parameters
    ----------
    data, pooled, where

    Returns
    -------
    Curve
        One number. Intrusions and repeats do not count.

    Examples
    --------
    >>> from cmr import RecallData
    >>> float(recall_count(RecallData([[3, 1, 3], [2, -1, 0]], list_length=3)).mean)
    1.5
    """
    tally.count("recall_count")


@declare("Stopping", "Stop probability", "Recalls so far")
def stop_probability(tally: CountTally) -> None:
    """Among lists with at least k valid recalls, the share with no more.

    Parameters
    ----------
    data, pooled, where

    Returns
    -------
    Curve
        One value for each k from 0 to the list length.

    Examples
    --------
    >>> from cmr import RecallData
    >>> stop_probability(RecallData([[2, 1], [2, 0]], list_length=2)).mean.tolist()
    [0.0, 0.5, 1.0]
    """
    tally.count("stopping", np.arange(len(tally.positions) + 1))


@declare("Spacing curve", "Recall probability", "Items between presentations", apart="once")
def spacing_curve(
    tally: CountTally, *, max_spacing: Annotated[int | None, options.optional_count] = None
) -> None:
    """The share of words recalled, by the number of items between their first two presentations.

    Parameters
    ----------
    data, pooled, where
    max_spacing : int, optional
        The widest spacing to count. By default the widest in the lists.

    Returns
    -------
    Curve
        The first point, at x = -1, is for words studied once. Spacings from 0 follow. Only lists
        that study some word twice count.

    Examples
    --------
    >>> from cmr import RecallData
    >>> curve = spacing_curve(RecallData([[1, 4]], presented=[[7, 8, 7, 9]]))
    >>> curve.x.tolist(), curve.mean.tolist()
    ([-1, 0, 1], [0.5, nan, 1.0])
    """
    lists, columns = tally.lists, np.arange(tally.lists.width)
    following = next_presentations(lists)
    # A word's cell is how far on it is studied next, which is 0 for a word studied once.
    ahead = 0 if following is None else following - columns
    cells = np.where(lists.first_positions == columns + 1, ahead, -1)
    n_points = cells[tally.selected].max() + 1 if max_spacing is None else max_spacing + 2
    tally.count(
        "recall_by_label",
        np.arange(n_points) - 1,
        only=lists.has_repeated_words,
        lacking="no list studies a word twice",
        labels=np.where(cells < n_points, cells, -1),
    )
