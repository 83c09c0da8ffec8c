import numpy as np
import pytest
from scipy import stats

from cmr._kernels import _random
from cmr.seeds import seed_key


@pytest.fixture(scope="module")
def draws():
    """Ten million: (draws of one list, lists)."""
    return _random.normal_draws(seed_key(0), 312_500).astype(np.float64)


def test_draws_are_normal_into_the_tails(draws):
    inner = stats.norm.ppf(np.linspace(0, 1, 201)[1:-1])
    tail = np.array([3, 3.5, 4, 4.5, np.inf])
    edges = np.r_[-tail[::-1], inner, tail]
    observed = np.histogram(draws, edges)[0]
    expected = draws.size * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(observed, expected).pvalue > 1e-4
    outer = np.r_[:4, -4:0]
    assert np.all(np.abs(observed - expected)[outer] < 4 * np.sqrt(expected[outer]))
    assert abs(draws.mean()) < 4 / np.sqrt(draws.size)
    assert abs(draws.var() - 1) < 4 * np.sqrt(2 / draws.size)


def test_tails_reach_past_five_and_a_half():
    # 11 are expected among 300 million.
    blocks = (_random.normal_draws(seed_key(seed), 31_250) for seed in range(300))
    far = sum(np.count_nonzero(np.abs(block) > 5.5) for block in blocks)
    low, high = stats.poisson.interval(1 - 1e-4, 3e8 * 2 * stats.norm.sf(5.5))
    assert 1 <= low <= far <= high


@pytest.mark.parametrize("power", [1, 2], ids=["values", "magnitudes"])
def test_lanes_and_steps_are_uncorrelated(draws, power):
    values = draws**power
    between_lanes = np.corrcoef(values.T)[np.triu_indices(values.shape[1], 1)]
    assert np.abs(between_lanes).max() < 5 / np.sqrt(len(values))
    values = (values - values.mean()) / values.std()
    for lag in 1, 2, 3, 16, 24, 40:
        assert abs(np.vdot(values[lag:], values[:-lag])) / values.size < 4.5 / np.sqrt(values.size)
