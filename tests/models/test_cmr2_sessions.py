"""CMR2 keeps sessions whole, whatever the lanes, threads and blocks, and refuses broken ones."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cmr
from cmr.data import as_data
from cmr.limits import MAX_SESSION_ITEMS
from cmr.models import sessions
from tests import oracle_cmr2 as oracle
from tests.models.cases import random_cmr2, random_sessions

QUICK = cmr.CMR2(dt=250)


@pytest.fixture(scope="module")
def lists():
    rng = np.random.default_rng(0)
    return cmr.StudyLists(
        presented=np.vstack([rng.permutation(80)[:48].reshape(8, 6) for _ in range(6)]),
        subject=np.repeat([1, 2, 3], 16),
        fields={"session": np.tile(np.repeat([1, 2], 8), 3), "cue": np.tile(["a", "b"], 24)},
        similarity=rng.normal(0.1, 0.1, (80, 80)),
        recall_period=20_000,
    )


def assert_same(first, second):
    for name in ("recalls", "recalled", "times", "rejected"):
        assert_array_equal(getattr(first, name), getattr(second, name))


@pytest.mark.parametrize("seed", range(12))
def test_candidates_side_by_side_give_what_each_gives_alone(seed):
    rng = np.random.default_rng(seed)
    model, lists = random_cmr2(rng), random_sessions(rng, 7)
    varied = [each.name for each in model.declarations.values() if each.search]
    models = [
        model.replace(**{name: other.value(name) for name in varied})
        for other in (random_cmr2(rng) for _ in range(18))
    ]
    simulator, rows = model.simulator(as_data(lists)), range(len(lists) * 9)
    together = simulator.simulate(np.array([each.vector for each in models]), rows, 9, 5, True, 2)
    for k, each in enumerate(models):
        alone = simulator.simulate(each.vector[None], rows, 9, 5, True, 1)
        for ours, theirs in zip(together, alone, strict=True):
            assert ours is theirs is None or np.array_equal(ours[k], theirs[0])


def test_threads_and_memory_do_not_change_a_simulation(lists, monkeypatch):
    expected = QUICK.simulate(lists, repeats=7, threads=1, seed=0)
    for threads in (2, 5, 64):
        assert_same(QUICK.simulate(lists, repeats=7, threads=threads, seed=0), expected)
    monkeypatch.setattr(sessions, "_BYTES_PER_THREAD", 6 * 8 * 48**2)
    assert_same(QUICK.simulate(lists, repeats=7, threads=1, seed=0), expected)
    assert not np.array_equal(QUICK.simulate(lists, repeats=7, seed=1).recalls, expected.recalls)


def test_a_session_does_not_depend_on_the_others(lists):
    whole = QUICK.simulate(lists, repeats=3, seed=0)
    assert_same(QUICK.simulate(lists[:8], seed=0), whole[: 8 * 3 : 3])
    mixed = np.arange(48).reshape(6, 8).T.ravel()
    assert_same(QUICK.simulate(lists[mixed], seed=0), whole[::3][mixed])


def test_each_repeat_is_a_session_of_its_own(lists):
    simulated = QUICK.simulate(lists, repeats=2, seed=0)
    assert_array_equal(simulated.presented, lists.presented.repeat(2, axis=0))
    assert simulated.lists.sessions[:4].tolist() == [0, 1, 0, 1]
    assert not np.array_equal(simulated.recalls[::2], simulated.recalls[1::2])
    assert QUICK.simulate(simulated, repeats=2, seed=0).lists.sessions.max() + 1 == 6 * 2 * 2


@pytest.mark.parametrize("interleaved", [False, True])
def test_blocks_do_not_change_a_loss(lists, monkeypatch, interleaved):
    lists = lists[np.arange(48).reshape(6, 8).T.ravel()] if interleaved else lists
    measures = ["spc", "prior_list_intrusions", "intrusion_recency", "repetitions"]
    loss = cmr.CurveLoss(QUICK, QUICK.simulate(lists, 2, seed=9), 3, measures=measures)
    xs = loss.x * np.random.default_rng(0).uniform(0.8, 1, (5, len(loss.x)))
    expected = [loss(x) for x in xs]
    for items in (2**21, 2000, 30):
        monkeypatch.setattr("cmr.fitting.simulated_cells._ITEMS_PER_BLOCK", items)
        assert loss.batch(xs).tolist() == expected


@pytest.mark.parametrize(
    ("authors", "outputs", "competitors"),
    [(True, [12, 2, 46], [48, 8, 60]), (False, [34, 14, 102], [40, 40, 40])],
)
def test_unset_limits(authors, outputs, competitors):
    lists = cmr.StudyLists(presented=[range(12), [12, 13], range(14, 60)], recall_period=1e6)
    talkative = cmr.CMR2(dt=100, context_threshold=0, noise=1, inhibition=0, authors_limits=authors)
    simulated = talkative.simulate(lists, seed=0)
    assert (simulated.recalls != 0).sum(axis=1).tolist() == outputs
    assert talkative.endings(simulated).tolist() == ["output limit"] * 3
    assert [talkative.trace(lists, k).competitors.sum() for k in range(3)] == competitors


def test_recall_does_not_collapse_on_long_lists():
    def recalls(n):
        lists = cmr.StudyLists(presented=np.arange(12 * n).reshape(12, n), recall_period=30_000)
        return cmr.analysis.recall_count(QUICK.simulate(lists, repeats=8, seed=0)).mean

    assert recalls(40) > 0.7 * recalls(10)


def test_the_default_cap_hides_no_intrusions():
    lists = cmr.StudyLists(presented=np.arange(120).reshape(12, 10), recall_period=90_000)
    capped, free = (
        model.simulate(lists, 16, seed=0) for model in (QUICK, QUICK.replace(max_outputs=100))
    )
    assert (capped.recalls == -1).sum() >= 0.99 * (free.recalls == -1).sum() > 50


def test_a_delay_past_the_recall_period_leaves_no_recalls(lists):
    assert not QUICK.replace(start_delay=lists.recall_period).simulate(lists, seed=0).recalls.any()


def test_values_can_differ_by_list(lists):
    quiet = QUICK.replace(**{"context_threshold[cue=b]": 1.0}).simulate(lists, seed=0)
    assert not quiet.recalls[1::2].any() and quiet.recalls[::2].any(axis=1).all()
    model = QUICK.replace(**{"encoding_drift_rate[cue=b]": 0.9, "learning_rate[session]": 0.2})
    values = dict(QUICK.parameters, learning_rate=QUICK.learning_rate + 0.2)
    session = oracle.Session(values, lists.presented[:8], lists.similarity)
    session.study(lists.presented[0], 1)
    session.p = values | {"encoding_drift_rate": 0.9}
    session.study(lists.presented[1], 1)
    trace = model.trace(lists, 1, races=[[], [(-1, 0)]])
    np.testing.assert_allclose(trace.support[0], session.support, atol=1e-12)


def test_a_trace_follows_the_responses(lists):
    model = QUICK.replace(externalized=True)
    simulated = model.simulate(lists, seed=0)
    trace = model.trace(simulated, 11)
    said = simulated.recalls[11] != 0
    assert trace.winners[: said.sum()].tolist() == simulated.recalled[11, said].tolist()
    rejected = trace.match[: said.sum()] < model.context_threshold
    assert rejected.tolist() == simulated.rejected[11, said].tolist()


@pytest.mark.parametrize("suffix", [".csv", ".h5"])
def test_an_export_keeps_intruded_words_and_sessions(lists, tmp_path, suffix):
    model = QUICK.replace(externalized=True, max_outputs=6)
    simulated = model.simulate(lists.replace(similarity=None), repeats=2, seed=0)
    cmr.io.save(simulated, tmp_path / f"simulated{suffix}")
    loaded = cmr.load(tmp_path / f"simulated{suffix}")
    assert simulated.names_intrusions and simulated.rejected.any()
    assert_same(loaded, simulated)
    assert_same(model.simulate(loaded, seed=0), model.simulate(simulated, seed=0))


def test_a_run_of_lists_or_none_is_accepted(lists):
    assert len(QUICK.simulate(lists[2:6], seed=0)) == 4
    assert len(QUICK.simulate(lists.select(session=2), seed=0)) == 24
    assert len(QUICK.simulate(lists[:0], seed=0)) == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.replace(presented=None, similarity=None), "do not say which were studied"),
        (lambda x: x.replace(recall_period=None), "state no recall period"),
        (lambda x: x.replace(recall_period=1e12), "check that both are in ms"),
        (lambda x: x.select(cue="a"), "lists of session 1 of subject 1 were left out"),
        (lambda x: x.split()[0], "whole_sessions=True"),
        (lambda x: x[::-1], "left out or reordered"),
        (lambda x: cmr.CMR(max_steps=5).simulate(x, repeats=2, seed=0), "left out or reordered"),
        (lambda x: x.replace(fields={"trial": np.arange(48) % 8}), "trial 0 follows trial 7"),
        (lambda x: x.replace(similarity=x.similarity * 1e20), "similarities give"),
        (
            lambda x: cmr.StudyLists(presented=np.zeros((401, 10), int), recall_period=1e4),
            f"studies 4,010 words, past the limit of {MAX_SESSION_ITEMS:,}",
        ),
    ],
)
def test_lists_that_it_cannot_run_are_refused(lists, change, message):
    with pytest.raises(cmr.InputError, match=message):
        QUICK.simulate(change(lists), seed=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: cmr.CMR2.preset("L12"), "L13"),
        (
            lambda x: cmr.CMR2(**{"learning_rate[cue=a]": 0.1}).simulate(x, seed=0),
            "only between sessions",
        ),
        (lambda x: cmr.CMR2(neutral_source=0).simulate(x, seed=0), "have no sources"),
        (lambda x: cmr.CMR2(neutral_source=[0]), "must be a label"),
        (
            lambda x: cmr.CMR2(neutral_source="nutral").simulate(
                x.replace(source=np.where(x.presented % 2, "neutral", "sad")), seed=0
            ),
            "did you mean 'neutral'",
        ),
        (lambda x: cmr.CMR2(max_outputs=2000).simulate(x, 10_000, seed=0), "lower max_outputs"),
        (lambda x: QUICK.log_likelihood(QUICK.simulate(x, seed=0)), "no tractable likelihood"),
        (lambda x: QUICK.trace(x, 1, races=[[]]), "give its first 2"),
        (lambda x: QUICK.trace(x, 0, races=[[(80, 1)]]), "does not study it"),
        (lambda x: QUICK.trace(x, 0, races=[[3]]), "pairs"),
        (lambda x: QUICK.trace(x, 0, races=3), "pairs"),
    ],
)
def test_other_mistakes_are_refused(lists, call, message):
    with pytest.raises(cmr.InputError, match=message):
        call(lists)
