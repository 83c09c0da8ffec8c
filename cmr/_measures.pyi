import numpy as np
from numpy.typing import NDArray

def add(
    counter_name: str,
    counts: NDArray[np.float64],
    recalls: NDArray[np.int16],
    times: NDArray[np.float64] | None,
    first_row: int,
    repeats: int,
    list_length: NDArray[np.int32],
    group: NDArray[np.int32],
    by_row: bool,
    labels: NDArray[np.int32] | None,
    labelings: NDArray[np.int32] | None,
    pairs: NDArray[np.float64] | None,
    edges: NDArray[np.float64] | None,
) -> None: ...
def mean_ratios(counts: NDArray[np.float64], out: NDArray[np.float64]) -> None: ...
def close_up(
    recalls: NDArray[np.int16], list_length: NDArray[np.int32], out: NDArray[np.int16]
) -> None: ...
