from typing import Any

import numpy as np
from numpy.typing import NDArray

class Counters:
    size: int
    n_cells: int
    def __init__(
        self,
        list_length: NDArray[np.int32],
        same_words: NDArray[np.int16] | None,
        counters: list[dict[str, Any]],
    ) -> None: ...
    def add(
        self,
        counts: NDArray[np.float64],
        recalls: NDArray[np.int16],
        times: NDArray[np.float64] | None,
        words: NDArray[np.int32] | None,
        rejected: NDArray[np.bool_] | None,
        first_row: int,
        repeats: int,
        by_row: bool = False,
        part: int = 0,
        n_parts: int = 1,
    ) -> None: ...
    def means(self, counts: NDArray[np.float64], out: NDArray[np.float64]) -> None: ...

def close_up(
    recalls: NDArray[np.int16],
    list_length: NDArray[np.int32],
    same_words: NDArray[np.int16] | None,
    out: NDArray[np.int16],
) -> None: ...
