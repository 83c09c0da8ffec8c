"""When recalls are made."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from cmr.analysis import options
from cmr.analysis.declaration import declare
from cmr.analysis.tally import CountTally
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.limits import MAX_LIST_LENGTH

__all__ = ["first_recall_time", "irt", "irt_distribution"]

_KNOT_QUANTILES = (0.02, 0.18, 0.34, 0.5, 0.66, 0.82, 0.98)
_KNOT_BLOCK = 8
"""The kernel reads its tables of knots in whole blocks of this size."""


@declare("Time to first recall", "Time (ms)", unit="ms")
def first_recall_time(tally: CountTally) -> None:
    """The mean time of the first valid recall.

    Parameters
    ----------
    data, pooled, where

    Returns
    -------
    Curve
        One number, in ms from the start of recall. Unknown times are left out.

    Examples
    --------
    >>> from cmr import RecallData
    >>> float(first_recall_time(RecallData([[-1, 2]], list_length=2, times=[[900, 1500]])).mean)
    1500.0
    """
    tally.count("first_time", needs=("times",))


@declare("Inter-response times", "Inter-response time (ms)", "Output position", unit="ms")
def irt(
    tally: CountTally, *, max_output: Annotated[int | None, options.later_position] = None
) -> None:
    """The mean inter-response time of transitions, by the output position that they reach.

    Parameters
    ----------
    data, pooled, where
    max_output : int, optional
        The last output position to count. By default the list length.

    Returns
    -------
    Curve
        In ms, for each output position from 2. Output positions count valid recalls.

    Examples
    --------
    >>> from cmr import RecallData
    >>> irt(RecallData([[3, 1, 2]], list_length=3, times=[[900, 1500, 3500]])).mean.tolist()
    [600.0, 2000.0]
    """
    tally.count("time_between", later_outputs(tally, max_output), needs=("times",))


def _knots_of(data: RecallData) -> list[float]:
    """The default knots: quantiles of the wait before each response, to two digits."""
    if data.times is None:
        raise InputError("the data have no recall times, which irt_distribution needs")
    waits = np.diff(data.times, prepend=0)[data.recalls != 0]
    waits = waits[waits > 0]
    quantiles = np.quantile(waits, _KNOT_QUANTILES) if len(waits) else [1000]
    knots = sorted({float(f"{each:.2g}") for each in quantiles})
    return knots if knots[1:] else [knots[0], 2 * knots[0]]


@declare(
    "Distribution of inter-response times",
    "Share of waits",
    "Wait",
    series_label="Output",
    x_unit="ms",
    from_data={"knots": _knots_of},
)
def irt_distribution(
    tally: CountTally,
    *,
    knots: Annotated[Sequence[float] | None, options.knots] = None,
    outputs: Annotated[Sequence[int], options.rising_positions] = (1, 2, 5, 9),
) -> None:
    """The distribution of inter-response times, for ranges of output positions.

    A wait is the time of the first valid recall, or the time that a transition takes. Each wait is
    split between the two knots around it, by its nearness to each in log time, so that the shares
    change smoothly with a model's parameters. A wait beyond the knots goes to the nearest knot.

    Parameters
    ----------
    data, pooled, where
    knots : sequence of float, optional
        Two or more rising times in ms. By default, seven evenly spaced quantiles, from 2% to 98%,
        of the waits before all of the data's responses. The curve's `measure` holds the knots, so
        call ``curve.measure(simulated)`` to compare other data with the curve.
    outputs : sequence of int
        The output position that starts each range.

    Returns
    -------
    Curve
        (ranges, knots): shares that sum to 1 in each range. `x` holds the knots. Unknown times are
        left out.

    Examples
    --------
    >>> data = RecallData([[3, 1, 2]], list_length=3, times=[[400, 1400, 3400]])
    >>> irt_distribution(data, knots=[1000, 4000], outputs=[1, 2]).mean.round(2).tolist()
    [[1.0, 0.0], [0.75, 0.25]]
    """
    if knots is None:
        raise InputError("irt_distribution has no observed times to take knots from; give knots")
    logs, padding = np.log(knots), np.zeros(_KNOT_BLOCK)
    tally.count(
        "time_shares",
        np.array(knots),
        options.range_names(outputs),
        needs=("times",),
        edges=np.r_[logs, padding],
        weights=np.r_[1 / np.diff(logs), padding],
        indices=np.r_[np.array(outputs) - 1, MAX_LIST_LENGTH],
    )


def later_outputs(tally: CountTally, max_output: int | None) -> Array:
    """The output positions that a transition can reach."""
    return np.arange(2, (max_output or max(len(tally.positions), 2)) + 1)
