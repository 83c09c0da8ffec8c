"""Best-of-N timing. Peers' interpreters import this too, so it needs only NumPy."""

import math
import time
from collections.abc import Callable

import numpy as np

LONG_CALL_SECONDS = 2.0
"""A call that takes longer is timed only twice."""


def best_seconds(call: Callable[[], object], min_time: float) -> float:
    """The quickest of at least three calls, and of as many more as fit in `min_time` seconds."""
    best, spent, rounds = math.inf, 0.0, 0
    while rounds < 3 or spent < min_time:
        start = time.perf_counter()
        call()
        seconds = time.perf_counter() - start
        best, spent, rounds = min(best, seconds), spent + seconds, rounds + 1
        if best > LONG_CALL_SECONDS and rounds > 1:
            break
    return best


def draw_ns() -> float:
    """NumPy's time for one float32 normal, written to a buffer that stays in the cache."""
    rng, out = np.random.default_rng(0), np.empty(2**16, dtype=np.float32)
    seconds = best_seconds(lambda: rng.standard_normal(dtype=np.float32, out=out), min_time=0.02)
    return seconds / out.size * 1e9
