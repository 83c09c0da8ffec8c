from typing import Any

import numpy as np
from numpy.typing import NDArray

PARAMETER_NAMES: tuple[str, ...]

def gather_blocks(given: Any, blocks: NDArray[np.float64]) -> None: ...
