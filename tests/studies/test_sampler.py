"""The sampler of partial pooling, on models whose posterior is known."""

from itertools import islice

import numpy as np
import pytest
from scipy import stats

import cmr
from cmr.fitting import Likelihood, Objective, ParameterSpace
from cmr.fitting.objective import IMPOSSIBLE_LIST
from cmr.fitting.records import Checkpoint
from cmr.studies import sampler
from cmr.studies.hierarchy import Draws, Hierarchy
from cmr.studies.posterior import Convergence


def sample(score, design, n_free, blocks, n_common=0):
    model = Hierarchy(score, design, n_free, n_common)
    made = sampler.blocks(model, np.zeros(n_free + n_common), 0, Checkpoint(None, {}), threads=1)
    return Draws.joined(islice(made, blocks))


def assert_mean(draws, expected):
    """To within four Monte Carlo errors."""
    errors = draws.std(axis=(0, 1)) / np.sqrt(Convergence.of(draws).ess)
    assert (abs(draws.mean(axis=(0, 1)) - expected) < 4 * errors).all()


def test_a_flat_likelihood_gives_back_the_prior():
    design = np.column_stack([np.ones(4), [-0.5, -0.5, 0.5, 0.5]])
    draws = sample(lambda logits: np.zeros(4), design, 3, blocks=10, n_common=1)
    assert_mean(draws.effects, 0)
    assert_mean(draws.effects**2, [[4], [1]])
    assert_mean(draws.common**2, 4)
    sds = np.sqrt(draws.covariance.diagonal(0, 2, 3))
    assert_mean(2 * stats.norm.cdf(sds) - 1, 0.5)
    correlations = (draws.covariance / sds[..., None] / sds[..., None, :])[
        ..., [0, 0, 1], [1, 2, 2]
    ]
    assert_mean(correlations**2, 1 / 3)  # as for a uniform on (−1, 1)


def test_intervals_hold_strong_correlations_among_many_parameters():
    """Ten parameters in five pairs, whose sample correlations are exactly 0.8."""
    normals = np.random.default_rng(0).normal(size=(20, 10))
    standard = np.linalg.qr(normals - normals.mean(axis=0))[0] * 19**0.5
    observed = standard @ np.kron(np.eye(5), [[1, 0.8], [0, 0.6]]) / 2

    def score(logits):
        return -np.square((logits - observed) / 0.2).sum(axis=1) / 2

    covariance = sample(score, np.ones((20, 1)), 10, blocks=2).covariance.reshape(-1, 10, 10)
    sds = np.sqrt(covariance.diagonal(0, 1, 2))
    pairs = covariance.diagonal(1, 1, 2)[:, ::2] / sds[:, ::2] / sds[:, 1::2]
    low, high = np.quantile(pairs, [0.05, 0.95], axis=0)
    assert ((low < 0.8) & (high > 0.8)).all()


def test_a_skewed_likelihood_gives_the_posterior_by_quadrature():
    hits, misses = np.array([[0, 1, 2, 4, 5, 6], [6, 5, 4, 2, 1, 0]])

    def score(logits):
        return -hits * np.logaddexp(0, -logits[..., 0]) - misses * np.logaddexp(0, logits[..., 0])

    mean, sd, z = np.linspace(-6, 6, 61), np.linspace(0.025, 6, 120), np.linspace(-6, 6, 121)
    logits = mean[:, None, None, None] + sd[:, None, None] * z[:, None]
    weights = np.exp(score(logits[..., None])) * stats.norm.pdf(z)[:, None]
    posterior = weights.sum(axis=2).prod(axis=2) * stats.norm.pdf(sd)
    posterior *= stats.norm(0, 2).pdf(mean)[:, None]
    posterior /= posterior.sum()
    subjects = (weights * logits).sum(axis=2) / (weights.sum(axis=2) + 1e-300)

    draws = sample(score, np.ones((6, 1)), 1, blocks=6)
    assert_mean(draws.effects[..., 0, 0] ** 2, posterior.sum(axis=1) @ mean**2)
    assert_mean(np.log(draws.covariance[..., 0, 0]) / 2, posterior.sum(axis=0) @ np.log(sd))
    assert_mean(draws.logits[..., 0], np.einsum("ms,msi->i", posterior, subjects))


def test_a_common_parameter_on_a_ridge_has_its_exact_posterior():
    observed, error = np.array([0.2, 1.5, 0.9, 2.4, 1.1]), 0.1

    def score(logits):
        own, common = logits.T
        return -(((own + common - observed) / error) ** 2 + (common - 1) ** 2) / 2

    mean, common, sd = np.meshgrid(*[np.linspace(-5, 5, 81)] * 2, np.linspace(0.025, 4, 80))
    spread = np.hypot(sd, error)[..., None]
    posterior = stats.norm.pdf(observed, (mean + common)[..., None], spread).prod(axis=-1)
    posterior *= np.exp(-((mean**2 + common**2) / 4 + sd**2 + 5 * (common - 1) ** 2) / 2)

    draws = sample(score, np.ones((5, 1)), 1, blocks=5, n_common=1)
    found = [draws.effects[..., 0], draws.common, np.sqrt(draws.covariance[..., 0])]
    for each, grid in zip(found, (mean, common, sd), strict=True):
        assert_mean(each, np.average(grid, weights=posterior))
        assert_mean(each**2, np.average(grid**2, weights=posterior))


def test_a_narrow_curved_ridge_is_followed_quickly_and_exactly():
    """The lists tell only own − common², and little of the common logit itself."""
    observed, error = np.random.default_rng(0).normal(0, 0.05, 20), 0.05

    def score(logits):
        own, common = logits.T
        return -(((own - common**2 - observed) / error) ** 2 + (common - 1) ** 2 / 2) / 2

    # The mean is integrated out: it is within 0.02 of common² + the mean of what was observed.
    common = np.linspace(-2, 4, 601)
    squares = 10 * (common - 1) ** 2 + (common**2 + (common**2 + observed.mean()) ** 2) / 4
    expected = np.average([common, common**2], axis=1, weights=np.exp(-squares / 2))

    draws = sample(score, np.ones((20, 1)), 1, blocks=8, n_common=1)
    assert_mean(draws.common ** [1, 2], expected)
    assert Convergence.of(draws.common).ess > draws.common.size / 20


def test_chains_mix_beside_values_that_make_a_list_impossible():
    observed = np.random.default_rng(0).normal(0, 0.3, (20, 3))

    def score(logits):
        is_impossible = logits[:, 0] + logits[:, 2] > 0.4
        return -2 * ((logits - observed) ** 2).sum(axis=1) - IMPOSSIBLE_LIST * is_impossible

    draws = sample(score, np.ones((20, 1)), 2, blocks=8, n_common=1)
    assert (draws.logits[..., 0] + draws.common <= 0.4 + 1e-6).all()
    assert (Convergence.of(draws.position).ess > 50).all()


def test_one_call_scores_each_subject_as_their_own_likelihood_does():
    rng = np.random.default_rng(0)
    subject, length = rng.integers(5, size=200), rng.choice([6, 9], 200)
    length[subject == 3] = 6
    fields = {"cue": rng.integers(2, size=200), "arousal": rng.normal(size=(200, 9))}
    model = cmr.LuceCMR(**{"primacy_scale[cue=1]": 4, "encoding_drift_rate[arousal]": 0.05})
    data = model.simulate(cmr.StudyLists(length, subject=subject, fields=fields), seed=0)
    space, likelihood = ParameterSpace(model, data), Likelihood(model, data)
    candidates = space.candidates_at(rng.uniform(0.2, 0.6, (5, len(space))))
    expected = [-likelihood.log_likelihoods(candidates)[i, subject == i].sum() for i in range(5)]
    assert likelihood.by_group(subject)(candidates) == pytest.approx(expected, abs=1e-4)  # float32
    assert Objective.by_group(likelihood, subject)(candidates) == pytest.approx(expected, rel=1e-12)
