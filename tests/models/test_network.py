import numpy as np
import pytest
from numpy.testing import assert_allclose

import cmr
from tests import oracle
from tests.models.cases import golden, list_of, one_list, random_lists, random_network


@pytest.mark.parametrize("case", golden("network")["cases"])
def test_trace_matches_the_authors_code(case):
    data = one_list(case["source"], case["similarity"], case["recalls"])
    trace = cmr.CMR(**case["parameters"]).trace(data)
    assert_allclose(trace.support, case["support"], rtol=0, atol=1e-9)
    assert_allclose(trace.item_context, case["item_context"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("equations", ["published", "assignment"])
def test_trace_matches_the_oracle(equations):
    rng = np.random.default_rng(0)
    data = random_lists(rng, 300, longest=21)
    for index in range(len(data)):
        model = cmr.CMR(**random_network(rng, equations))
        source, similarity, recalls = list_of(data, index)
        n = len(source)
        trace = model.trace(data, index)
        network = oracle.Network(model.parameters, source, similarity)
        own = np.r_[: n + 1, list(dict.fromkeys(network.source))]
        ours = np.r_[: n + 1, -trace.n_sources : 0]
        assert_allclose(trace.m_fc[ours], network.m_fc[np.ix_(own, own)], atol=1e-9)
        assert_allclose(trace.m_cf[:, ours], network.m_cf[:, own], atol=1e-9)
        for k in range(len(recalls) + 1):
            assert_allclose(trace.support[k], network.support, atol=1e-9)
            assert_allclose(trace.context[k, ours], network.c[own], atol=1e-9)
            if k < len(recalls):
                network.recall(recalls[k] - 1)
        assert_allclose(trace.context @ trace.m_cf.T, trace.support, atol=1e-12)


def test_study_context_worked_by_hand():
    model = cmr.LuceCMR(encoding_drift_rate=0.6, shift_drift_rate=0.8, source_drift_rate=0.6)
    trace = model.trace(cmr.RecallData([[]], source=[["size", "life"]]))
    units = ("item 1", "item 2", "start", "placeholder 1", "source size", "source life")
    assert trace.units == units
    expected = [[0.6, 0, 0.8, 0, 1, 0], [0.288, 0.6, 0.384, 0.64, 0.8, 0.6]]
    assert_allclose(trace.study_context, expected)


def test_trace_passes_over_intrusions_and_reinstates_repeats():
    trace = cmr.LuceCMR().trace(cmr.RecallData([[3, -1, 1, 3, 0]], list_length=3))
    assert trace.recalls.tolist() == [3, 1, 3]
    assert trace.support.shape == (4, 3)
