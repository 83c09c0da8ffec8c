"""Words studied twice in one list."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cmr
from tests import oracle
from tests.models.cases import golden, list_of, random_lists, random_network

both_equations = pytest.mark.parametrize("equations", ["published", "assignment"])


def with_repeats(rng, n_lists, **more):
    """Random lists over a pool of six words, each of which is recalled at most once."""
    data = random_lists(rng, n_lists, 10, **more)
    data = data.replace(presented=np.fmod(data.presented, 6))
    return data.replace(recalls=[list(dict.fromkeys(row[row > 0])) for row in data.recalls])


def words_of(data, index):
    return data.presented[index, : data.list_length[index]]


@pytest.mark.parametrize("case", golden("luce-repeats")["cases"])
def test_likelihood_matches_jaxcmr(case):
    given = golden("luce-repeats")
    data = cmr.RecallData(given["recalls"], presented=np.array(given["presented"]) - 1)
    ours = cmr.LuceCMR(**case["parameters"]).log_likelihood(data)
    assert_allclose(ours, case["log_likelihood"], rtol=0, atol=1e-8)


@both_equations
def test_trace_and_likelihood_match_the_oracle(equations):
    rng = np.random.default_rng(0)
    for _ in range(20):
        data = with_repeats(rng, 10)
        stopping = rng.choice(["positional", "support_ratio"])
        model = cmr.LuceCMR(**random_network(rng, equations), stopping=stopping)
        for index, ours in enumerate(model.log_likelihood(data)):
            source, similarity, recalls = list_of(data, index)
            words = words_of(data, index)
            expected = oracle.log_likelihood(model.parameters, source, similarity, recalls, words)
            assert ours == pytest.approx(expected, abs=1e-9)
            network = oracle.Network(model.parameters, source, similarity, words)
            trace = model.trace(data, index)
            assert_allclose(trace.support[0], network.support, atol=1e-9)
            assert_allclose(trace.context @ trace.m_cf.T, trace.support, atol=1e-12)


@both_equations
def test_without_noise_the_accumulators_recall_as_the_oracle_does(equations):
    rng = np.random.default_rng(1)
    data = with_repeats(rng, 40)
    n_recalls = 0
    for _ in range(4):
        network = random_network(rng, equations) | {"semantic_scale": 1.5}
        model = cmr.CMR(**network, noise=0, max_steps=30, dt=50, start_delay=125)
        simulated = model.simulate(data, seed=0)
        for index, row in enumerate(simulated.recalls):
            source, similarity, _ = list_of(data, index)
            ours = row[row > 0].tolist()
            recalls, times = oracle.simulate(
                model.parameters, source, similarity, None, rng, ours, words_of(data, index)
            )
            assert ours == recalls
            assert_array_equal(simulated.times[index, : len(times)], times)
            n_recalls += len(recalls)
    assert n_recalls > 100


def test_a_repeated_word_has_one_accumulator_and_recall_ends_with_the_last_word():
    lists = cmr.StudyLists(presented=[[0, 1, 0, 2, 1, 0]])
    noisy = cmr.CMR(semantic_scale=0, noise=2)
    for model in noisy, cmr.LuceCMR(stop_probability_scale=0):
        recalls = model.simulate(lists, 200, seed=0).recalls
        assert_array_equal(np.sort(recalls), [[0, 0, 0, 1, 2, 4]] * 200)
    assert set(noisy.endings(noisy.simulate(lists, 5, seed=0))) == {"all recalled"}


def test_the_stop_after_the_last_word_is_certain():
    every = [[], [1], [2], [1, 2], [2, 1]]
    data = cmr.RecallData(every, presented=[[0, 1, 0]] * 5)
    assert np.exp(cmr.LuceCMR().log_likelihood(data)).sum() == pytest.approx(1, abs=1e-12)
    assert cmr.LuceCMR().scorer(data).n_events == 9
