"""Tell recall times that are not milliseconds since recall began."""

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError

_SOONEST_LAST_RESPONSE = 300
"""In ms. Nobody answers so soon, so times that never pass it are seconds."""

_MOST_FALLS = 0.2
"""The falls in time, for each rise, that can be slips of scoring."""


def refuse_other_clocks(name: str, times: Array, responded: Array, otherwise: str) -> None:
    """Refuse (lists, responses) times that are in seconds, or since the last response."""
    times = np.where(responded, times, np.nan)
    if 0 < (latest := np.nanmax(times, initial=0)) <= _SOONEST_LAST_RESPONSE:
        raise InputError(
            f"{name} never passes {latest:g}, so it looks like seconds; multiply it by 1000, "
            f"or {otherwise}"
        )
    steps = np.diff(times)
    if (steps < 0).sum() > _MOST_FALLS * (steps > 0).sum():
        raise InputError(
            f"{name} often falls within a list, so it looks like times between responses; add "
            f"them up, or {otherwise}"
        )
