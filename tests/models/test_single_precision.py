"""The float32 likelihood of the sampler, against float64."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cmr
from cmr.fitting import make_loss
from tests import oracle

FEATURES = {"feature_support": 0.3, "feature_encoding_drift_rate": 0.5, "source_overlap": 0.2}
LAYER = [name for name in cmr.LuceCMR.declarations if name.startswith("feature_")]


def subject(kind, rng, n_lists=28):
    """Recalls that the model finds unlikely, as those magnify any error."""
    lengths = rng.choice([7, 16, 24], n_lists)
    recalls = [list(rng.permutation(n)[: rng.integers(n + 1)] + 1) for n in lengths]
    if kind == "plain":
        return cmr.RecallData(recalls, list_length=lengths)
    vectors = rng.normal(0.3, 1, (40, 12))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return cmr.RecallData(
        recalls,
        presented=[list(rng.choice(40, n, replace=kind == "repeats")) for n in lengths],
        source=[list(rng.integers(rng.integers(1, 4), size=n)) for n in lengths],
        similarity=vectors @ vectors.T,
    )


def all_over(space, rng, count):
    """Candidates from the whole cube, from near its faces, and from on them."""
    inside = rng.random((3, count, len(space)))
    gaps = np.array([0, 1, 0])[:, None, None] * 10 ** -rng.uniform(1, 9, inside.shape)
    is_moved = rng.random(inside.shape) < np.array([0, 0.4, 0.4])[:, None, None]
    return space.candidates_at(np.vstack(np.where(is_moved, abs(inside.round() - gaps), inside)))


def in_both(model, data, candidates):
    """(candidates, lists) in float64 and in float32."""
    scorer = model.scorer(data)
    single = scorer.by_group(np.zeros(len(data), dtype=int))
    return scorer.log_likelihoods(candidates, 1), np.array([single(c[None]) for c in candidates])


@pytest.mark.parametrize("stopping", ["positional", "support_ratio", "logistic", "observed"])
@pytest.mark.parametrize("choice", ["power", "softmax"])
@pytest.mark.parametrize("kind", ["plain", "similar", "repeats", "features"])
def test_a_subject_scores_alike_all_over_the_search_ranges(kind, choice, stopping):
    rng = np.random.default_rng(0)
    data = subject(kind, rng)
    model = cmr.LuceCMR(choice=choice, stopping=stopping, **FEATURES if kind == "features" else {})
    loss = make_loss(model, data, free=["default", *LAYER] if kind == "features" else None)
    exact, single = in_both(loss.model, data, all_over(loss.space, rng, 30))
    assert not np.isnan(single).any()
    assert np.array_equal(np.isinf(single), np.isinf(exact))
    errors = np.subtract(single, exact, out=np.zeros_like(exact), where=np.isfinite(exact))
    assert np.abs(errors.sum(axis=1)).max() < 0.005
    assert np.median(np.abs(errors.sum(axis=1))) < 1e-4
    assert np.count_nonzero(errors) > errors.size / 4  # or float64 did the work


@pytest.mark.parametrize(
    "values",
    [
        {"choice_sensitivity": 0.05, "encoding_drift_rate": 0.99999, "shared_support": 0},
        {"choice_sensitivity": 1e50},
        {"encoding_strength": 1e40},
        {"encoding_strength": 1e-40, "shared_support": 0, "item_support": 0},
        {"choice": "softmax", "temperature": 1e-50},
    ],
)
def test_float64_takes_over_beyond_the_range_of_float32(values):
    model, data = cmr.LuceCMR(**values), cmr.RecallData([[1, 16, 8], [16, 15, 1]], list_length=16)
    exact, single = in_both(model, data, model.vector[None])
    assert single.tolist() == exact.tolist()


@pytest.mark.parametrize("kind", ["plain", "repeats"])
def test_a_score_does_not_depend_on_its_neighbours_or_on_earlier_calls(kind):
    rng = np.random.default_rng(1)
    data, group_of = subject(kind, rng, 200), rng.integers(4, size=200)
    loss = make_loss(cmr.LuceCMR(), data)
    scorer = loss.model.scorer(data)
    rounds = all_over(loss.space, rng, 20).reshape(15, 4, -1)
    rounds[::3] = loss.model.vector  # which leaves sources and similarities unused
    with ThreadPoolExecutor(2) as threads:
        found = list(threads.map(scorer.by_group(group_of), rounds))
    for candidates, scores in zip(rounds, found, strict=True):
        _, together = in_both(loss.model, data, candidates)
        assert scores.tolist() == together[group_of, np.arange(200)].tolist()


@pytest.mark.parametrize("choice", ["power", "softmax"])
def test_long_recalls_match_the_oracle_in_both_precisions(choice):
    model = cmr.LuceCMR(choice=choice, choice_sensitivity=40, stopping="logistic")
    recalls = np.random.default_rng(2).permutation(90)[:70] + 1
    expected = oracle.log_likelihood(model.parameters, [0] * 90, None, recalls)
    exact, single = in_both(model, cmr.RecallData([recalls], 90), model.vector[None])
    assert exact.item() == pytest.approx(expected, abs=1e-8)
    assert single.item() == pytest.approx(expected, abs=1e-3)
    assert single.item() != exact.item()


def test_differences_of_a_thousandth_give_the_gradient():
    data = cmr.LuceCMR().simulate(cmr.StudyLists(16, 28), seed=0)
    loss = make_loss(cmr.LuceCMR(), data)
    shifts = np.vstack([np.zeros(len(loss.names)), 1e-3 * np.eye(len(loss.names))])
    candidates = loss.space.candidates_at(loss.space.to_unit(loss.x) + shifts)
    exact, single = np.sum(in_both(loss.model, data, candidates), axis=2)
    assert_allclose((single[1:] - single[0]) / 1e-3, (exact[1:] - exact[0]) / 1e-3, atol=0.1)
