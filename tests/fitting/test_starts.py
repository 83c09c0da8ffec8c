"""Searches from several starts, on losses that have two minima."""

import numpy as np
import pytest

import cmr
from cmr.fitting.descent import Descent, Terrain
from cmr.fitting.estimate import _rivals
from cmr.fitting.records import Checkpoint
from cmr.fitting.search import Finalists, Log, Search
from cmr.fitting.space import StableRegion


def two_wells(x, gap):
    """0 in a narrow well at 0.9, and `gap` in a wide one at 0.4, which holds the middle."""
    return np.minimum(40 * (x - 0.9) ** 2, gap + (x - 0.4) ** 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_simulated_fit_leaves_the_minimum_nearest_to_its_start(seed):
    class Wells(cmr.CustomModel):
        x: float = cmr.parameter(default=0.9, search=(0, 1))

        def recall(self, lists, rng):
            share = 0.3 + two_wells(self.x, gap=0.2)
            return np.arange(1, 9) * (rng.random((len(lists), 8)).cumsum(axis=1) < 4 * share)

    data = Wells().simulate(cmr.StudyLists(8, 600), seed=0)
    result = cmr.fit(Wells(), data, seed=seed, measures=["spc"], repeats=1)
    assert result.model.x == pytest.approx(0.9, abs=0.05)
    assert result.evaluations <= result.search["budget"] * result.search["best_of"]


def scored(gap, between_subjects):
    class Wells(cmr.CustomModel):
        x: float = cmr.parameter(default=0.5, search=(0, 1))

        def score(self, data):
            # Half of the subjects favour one well, and half the other.
            taste = between_subjects * (-1.0) ** data.subject
            scatter = 3 * self.x * (-1.0) ** np.arange(len(data))
            return scatter - two_wells(self.x, gap) + taste * np.tanh(40 * (self.x - 0.7))

    lists = cmr.StudyLists(4, subject=np.arange(10).repeat(100))
    return cmr.fit(Wells(), cmr.LuceCMR().simulate(lists, seed=0), "gauss_newton")


def test_a_likelihood_fit_finds_the_better_minimum_and_stops_early():
    result = scored(gap=0.1, between_subjects=0)
    assert result.intervals()["x"] == pytest.approx((0.9, 0.9), abs=0.01)
    assert result.evaluations < result.search["budget"]


def test_an_interval_spans_a_minimum_that_other_subjects_could_have_preferred():
    result = scored(gap=0.1, between_subjects=0.3)
    assert result.model.x == pytest.approx(0.9, abs=0.01)
    assert result.intervals()["x"][0] <= 0.4
    assert "Quite different values of x" in " ".join(result.notes)


def test_a_search_that_does_not_converge_says_so(plain):
    options = {"loss": "moments", "free": ["encoding_drift_rate", "recall_drift_rate"]}
    assert "converged" in " ".join(cmr.fit(cmr.LuceCMR(), plain, budget=100, **options).notes)
    assert "converged" not in " ".join(cmr.fit(cmr.LuceCMR(), plain, **options).notes)


def test_a_budget_too_small_for_one_round_says_so(plain):
    assert "budget" in " ".join(cmr.fit(cmr.LuceCMR(), plain, loss="moments", budget=40).notes)


class Steep(cmr.CustomModel):
    """The data pin both rates to a tiny part of their ranges, so a step leaves its cloud."""

    early: float = cmr.parameter(default=0.5, search=(0, 20))
    late: float = cmr.parameter(default=0.5, search=(0, 20))

    def recall(self, lists, rng):
        shares = 1 - np.exp(-np.repeat([self.early, self.late], 4))
        return -np.sort(-np.arange(1, 9) * (rng.random((len(lists), 8)) < shares), axis=1)


@pytest.mark.parametrize(("seed", "budget"), [(8, 129), (36, 79)])
def test_a_search_can_end_far_from_its_last_simulations(seed, budget):
    data = Steep().simulate(cmr.StudyLists(8, 1000), seed=0)
    result = cmr.fit(Steep(), data, seed=seed, measures=["spc"], start="random", budget=budget)
    assert np.isfinite(result.covariance).all()
    assert "budget" in " ".join(result.notes)


def test_seeds_agree_where_the_likelihood_has_several_maxima(data_dir):
    train = cmr.load(data_dir / "murdock1962/fr20-1.txt").split(seed=0)[0]
    losses = [cmr.fit(cmr.LuceCMR(), train, seed=seed).loss for seed in range(2)]
    assert losses == pytest.approx([10_187.2] * 2, abs=0.1)


def test_a_likelihood_search_that_the_budget_cuts_short_says_so(plain):
    assert "budget" in " ".join(cmr.fit(cmr.LuceCMR(), plain, budget=200).notes)


def test_a_short_search_toward_a_bound_is_not_taken_for_a_flat_loss(plain):
    result = cmr.fit(cmr.LuceCMR(), plain, free={"encoding_drift_rate": (0.1, 0.4)}, budget=100)
    assert result.model.encoding_drift_rate == pytest.approx(0.4, abs=0.001)


class Valley(cmr.CustomModel):
    """Recall depends steeply on b − a², so the loss has a curved valley. Only one cell tells a."""

    a: float = cmr.parameter(default=0.8, search=(0, 1))
    b: float = cmr.parameter(default=0.64, search=(0, 1))

    def recall(self, lists, rng):
        shares = np.r_[np.full(7, 0.5 + np.tanh(3 * (self.b - self.a**2)) / 2), self.a / 2]
        recalled = np.arange(1, 9) * (rng.random((len(lists), 8)) < shares)
        return -np.sort(-recalled, axis=1)


class Ridge(cmr.CustomModel):
    """The data tell only the sum of `a` and `b`, and nothing of `idle`."""

    a: float = cmr.parameter(default=0.5, search=(0, 1))
    b: float = cmr.parameter(default=0.5, search=(0, 1))
    idle: float = cmr.parameter(default=0.5, search=(0, 1))

    def recall(self, lists, rng):
        recalled = rng.random((len(lists), 8)) < (self.a + self.b) / 2
        return -np.sort(-np.arange(1, 9) * recalled, axis=1)


def search_of(loss):
    log = Log(Checkpoint(None, {}), lambda *_: None)
    return Search(loss, StableRegion(loss.space, loss.data.lists, None), log)


def test_probes_start_at_both_ends_of_each_open_direction():
    data = Ridge().simulate(cmr.StudyLists(8, 600), seed=0)
    loss = cmr.fitting.make_loss(Ridge(), data, "moments", measures=["spc"])
    descent = Descent(Terrain(search_of(loss), np.random.default_rng(0), 1000), np.full(3, 0.5))
    for _ in range(20):
        descent.advance(moves=False)
    starts = sorted((2 * each.point).round().tolist() for each in descent.probes())
    assert starts == [[0, 2, 1], [1, 1, 0], [1, 1, 2], [2, 0, 1]]


def test_intervals_reach_a_point_that_the_search_passed_only_if_it_fits_as_well():
    data = Ridge().simulate(cmr.StudyLists(8, 600), seed=0)
    loss = cmr.fitting.make_loss(Ridge(), data, "moments", measures=["spc"])
    search = search_of(loss)
    best, as_good, worse = np.array([[0.5, 0.5, 0.5], [0.5, 0.5, 0.9], [0.6, 0.5, 0.5]])
    finalists = Finalists(best[None], passed=[as_good, worse])
    rivals = _rivals(search, best, [finalists], np.random.default_rng(0))
    assert np.array_equal(rivals, [as_good])


def test_seeds_agree_along_a_curved_valley():
    data = Valley().simulate(cmr.StudyLists(8, 600), seed=0)
    fits = [cmr.fit(Valley(), data, seed=seed, measures=["spc"]) for seed in range(3)]
    share = cmr.analysis.spc(data).mean[-1]
    error = 2 * np.sqrt(share * (1 - share) / 600)
    assert [each.model.a for each in fits] == pytest.approx([2 * share] * 3, abs=error / 2)
    assert [each.standard_errors["a"] for each in fits] == pytest.approx([error] * 3, rel=0.25)


@pytest.mark.parametrize(("free", "is_open"), [(["a"], False), (["a", "b"], True)])
def test_a_descent_goes_on_after_it_converges_only_along_an_open_valley(free, is_open):
    data = Ridge().simulate(cmr.StudyLists(8, 600), seed=0)
    loss = cmr.fitting.make_loss(Ridge(), data, "moments", measures=["spc"], free=free)
    terrain = Terrain(search_of(loss), np.random.default_rng(0), 1000)
    descent, goes_on = Descent(terrain, np.full(len(free), 0.5)), []
    for _ in range(40):
        descent.advance()
        if descent.has_converged:
            goes_on.append(descent.needs_rounds)
    assert goes_on
    assert any(goes_on) == is_open
