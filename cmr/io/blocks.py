"""Cut a data set into blocks, so that an export never holds a copy of the whole."""

from collections.abc import Iterator

import numpy as np

from cmr.data import RecallData

BLOCK_EVENTS = 500_000


def blocks(data: RecallData) -> Iterator[tuple[slice, RecallData]]:
    """Consecutive rows, and their data."""
    step = max(1, BLOCK_EVENTS // (data.lists.width + data.recalls.shape[1]))
    for start in range(0, len(data), step):
        stop = min(start + step, len(data))
        yield slice(start, stop), data.take(np.arange(start, stop))
