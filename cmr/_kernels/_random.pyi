import numpy as np
from numpy.typing import NDArray

def normal_draws(key: int, pairs: int) -> NDArray[np.float32]: ...
