"""When recalls are made."""

from typing import Annotated

import numpy as np

from cmr.analysis import options
from cmr.analysis.declaration import declare
from cmr.analysis.tally import CountTally
from cmr.data.arrays import Array

__all__ = ["first_recall_time", "irt"]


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


def later_outputs(tally: CountTally, max_output: int | None) -> Array:
    """The output positions that a transition can reach."""
    return np.arange(2, (max_output or max(len(tally.positions), 2)) + 1)
