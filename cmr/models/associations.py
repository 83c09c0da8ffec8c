"""Private associations: generated similarities for the personal associations that LSA misses."""

from functools import cache

import numpy as np

from cmr._kernels import _random
from cmr.data.arrays import Array, frozen

# Words are random points, and some resemble many others. With these values, Table 1's parameters
# recall as they do on the lists of Polyn et al. (2009).
DIMENSIONS = 6
WORD_EFFECT = 0.33

# Quantiles of the LSA similarities within those lists, whose mean is 0.074 and SD 0.083.
_LSA = {
    0: -0.11, 0.001: -0.085, 0.01: -0.048, 0.05: -0.02, 0.15: 0.002, 0.3: 0.024, 0.5: 0.054,
    0.65: 0.083, 0.8: 0.128, 0.9: 0.182, 0.95: 0.234, 0.98: 0.306, 0.99: 0.363, 0.997: 0.453,
    0.999: 0.516, 1: 0.8,
}  # fmt: skip


def bank(list_length: int) -> Array:
    """Similarities among a long sequence of generated words. A list takes consecutive words.

    A list can start anywhere in the sequence, so thousands of different lists fit in little memory,
    and no serial position is favoured.

    Returns
    -------
    (words, 2·reach) float32
        ``bank[w, reach + d]`` is the similarity of words w and w + d. `reach` ≥ `list_length`.
    """
    return _bank(max(32, 1 << (list_length - 1).bit_length()))


@cache
def _bank(reach: int) -> Array:
    n_words = max(4096, 2**19 // reach) + reach
    # The kernels' own generator, which does not change with NumPy's version.
    draws = _random.normal_draws(reach, n_words // 2).T[: DIMENSIONS + 1].copy()
    points, typicality = draws[1:] / DIMENSIONS**0.25, WORD_EFFECT * draws[0]
    closeness = [
        (points[:, :-d] * points[:, d:]).sum(axis=0) + typicality[:-d] + typicality[d:]
        for d in range(1, reach)
    ]
    ordered = np.sort(np.concatenate(closeness[:31]))
    knots = ordered[(np.array(list(_LSA)) * (len(ordered) - 1)).astype(int)]
    band = np.zeros((2 * reach, n_words), dtype=np.float32)
    band[reach] = 1
    for d, values in enumerate(closeness, start=1):
        band[reach + d, :-d] = band[reach - d, d:] = np.interp(values, knots, list(_LSA.values()))
    return frozen(np.ascontiguousarray(band.T))
