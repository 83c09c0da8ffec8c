"""Private associations: `semantic_match` below 1."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cmr
from cmr.models.associations import bank
from tests.models.cases import random_lists


@pytest.mark.parametrize("length", [24, 100])
def test_the_bank_is_symmetric_and_distributed_as_lsa(length):
    band = bank(length)
    reach = band.shape[1] // 2
    for d in 1, 7, length - 1:
        assert_array_equal(band[:-d, reach + d], band[d:, reach - d])
    pairs = band[:-reach, reach + 1 :]
    assert (pairs.mean(), pairs.std()) == pytest.approx((0.074, 0.083), abs=0.003)


@pytest.mark.parametrize("equations", ["published", "assignment"])
def test_the_model_mixes_given_and_private_similarities(equations):
    data = cmr.StudyLists(presented=[range(9)], similarity=np.arange(81).reshape(9, 9) / 99)
    given, private, mixed = (
        cmr.CMR(semantic_match=w, equations=equations).trace(data) for w in (1, 0, 0.15)
    )
    assert np.abs(given.m_cf - private.m_cf).max() > 0.1
    assert_allclose(mixed.m_cf, 0.15 * given.m_cf + 0.85 * private.m_cf, atol=1e-12)
    assert_allclose(mixed.support, mixed.context @ mixed.m_cf.T, atol=1e-12)


def test_each_simulated_list_has_its_own_which_candidates_share():
    lists = cmr.StudyLists(12, 1, recall_period=20_000)
    model = cmr.CMR(semantic_match=0, noise=0, dt=10)
    simulated = model.simulate(lists, repeats=50, seed=0)
    recalls = simulated.recalls
    # Without noise, only their associations make the lists differ.
    assert len(np.unique(simulated.times, axis=0)) == 50
    nearby = model.replace(semantic_scale=2.781).simulate(lists, repeats=50, seed=0).recalls
    assert (nearby[:, :3] == recalls[:, :3]).all(axis=1).mean() > 0.8


def test_a_batch_may_mix_candidates_with_and_without_them():
    lists = random_lists(np.random.default_rng(1), 40, 10, recall_period=10_000)
    loss = cmr.CurveLoss(cmr.CMR(), lists, 3, free=["semantic_match", "semantic_scale"])
    xs = [[1, 2], [0.15, 2], [0, 0], [0, 3]]
    assert loss.batch(xs).tolist() == [loss(x) for x in xs]


@pytest.mark.parametrize("length", [1, 32, 33, 500])
def test_every_list_length_has_them(length):
    model = cmr.CMR(semantic_match=0, inhibition=0.002, max_steps=300)
    assert model.simulate(cmr.StudyLists(length, 3), seed=0).recalls[:, 0].all()


def test_they_serve_as_the_real_similarities_do_but_for_semantic_clustering(data_dir):
    data = cmr.load("polyn2009")
    real, private, mixed = (
        cmr.CMR(semantic_match=w).simulate(data, 10, seed=0) for w in (1, 0, 0.15)
    )
    counts = [(each.recalls > 0).sum(axis=1).mean() for each in (real, private)]
    assert counts[1] == pytest.approx(counts[0], abs=0.3)
    assert cmr.analysis.semantic_factor(private).mean == pytest.approx(0.5, abs=0.01)
    assert cmr.analysis.semantic_factor(mixed).mean == pytest.approx(0.536, abs=0.01)
