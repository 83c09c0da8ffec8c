"""What a loss relies on."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cmr import CMR, CurveLoss, InputError, RecallData, analysis
from cmr.analysis import JointTally, custom, measure
from cmr.data.responses import Responses
from tests.analysis.cases import messy_data

REPEATS = 3
LOOK_AT_OTHER_LISTS = {"source_baseline", "train_spc", *analysis.intrusions.__all__}


def first_three(recalls, presentations):
    return (recalls[:, :3] / presentations.max(axis=1, keepdims=True)).mean(axis=0)


def start_by_source(data):
    began = data.recalls[:, 0] > 0
    return np.nanmean(data.times[began & (data.source[:, 0] == 0), 0]) / 1000


EVERY = [*analysis.MEASURES, "train_spc[relabel=true]", "train_crp[relabel=true]"]
EVERY += ["spc - pfr", "source_factor[shuffles=3]", "source_baseline[remote=true]"]
EVERY += [first_three, start_by_source]


@pytest.fixture(scope="module")
def candidates(twice):
    """Two sets of responses, each row borrowed from some list of the same length."""
    rng = np.random.default_rng(1)
    peers = [np.flatnonzero(twice.list_length == length) for length in twice.list_length]
    rows = np.array([np.concatenate([rng.choice(each, REPEATS) for each in peers]) for _ in "ab"])
    return twice.recalls[rows], twice.times[rows], twice.recalled[rows], twice.rejected[rows]


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("what", EVERY)
def test_chunks_batches_and_pickling_change_no_bit(what, pooled, twice, candidates):
    recalls, times, words, marks = candidates
    described = measure(what, pooled=pooled, where={"session": 2}).settled(twice)
    tally = pickle.loads(pickle.dumps(JointTally([described.prepare(twice.lists)])))
    counts = tally.zeros(2, REPEATS)
    for first in range(0, recalls.shape[1], 50):
        chunk = Responses(*(each[:, first : first + 50].copy() for each in candidates))
        tally.add(counts, chunk, first)
    means = tally.means(counts)
    assert np.isfinite(means).any()
    for candidate in range(2):
        data = RecallData.from_checked(
            twice.lists,
            recalls[candidate],
            times[candidate],
            REPEATS,
            words[candidate],
            marks[candidate],
        )
        curve, expanded = described(data), described(data[:])
        assert_array_equal(means[candidate], np.ravel(curve.mean))
        if not dict(described.options).get("relabel"):
            assert_allclose([curve.mean, curve.sem], [expanded.mean, expanded.sem], rtol=1e-12)


@pytest.mark.parametrize("n_candidates", [1, 2])
def test_joining_and_threads_change_no_bit(n_candidates):
    data = messy_data([7, 12], 120, repeated_words=True).replace(subject=np.arange(120) // 10)
    rows = np.stack([np.arange(120).repeat(60)] * n_candidates)
    responses = Responses(data.recalls, data.times, data.recalled, data.rejected).at(rows)
    measures = [measure(each, pooled=k % 3 == 0) for k, each in enumerate(EVERY)]
    tallies = [each.settled(data).prepare(data.lists) for each in measures]

    def means(parts, threads=1):
        tally = JointTally(parts)
        counts = tally.zeros(n_candidates, 60)
        tally.add(counts, responses, 0, threads)
        return tally.means(counts)

    alone = np.hstack([means([each]) for each in tallies])
    for threads in (1, 2, 3):
        assert_array_equal(means(tallies, threads), alone)


@pytest.mark.parametrize("name", sorted({*analysis.MEASURES} - LOOK_AT_OTHER_LISTS))
def test_where_is_select(name, messy):
    where = {"session": 1, "list_length": [2, 7], "subject": ["a", "c"]}
    ours = measure(name, where=where)(messy)
    selected = measure(name).settled(messy)(messy.select(**where))
    assert_array_equal([ours.mean, ours.sem], [selected.mean, selected.sem])
    assert ours.subjects.tolist() == ["a", "c"]


def test_error_between_lists_spans_chunks():
    recalled = np.random.default_rng(0).random(5000) < 0.3
    curve = analysis.spc(RecallData(recalled[:, None] * 40, list_length=40))
    assert curve.sem[39] == pytest.approx(recalled.std(ddof=1) / 5000**0.5)
    assert curve.n[39] == 5000


def test_rows_that_do_not_fit_are_refused(messy):
    tally, other = (JointTally([measure(name).prepare(messy.lists)]) for name in ("irt", "spc"))
    whole = Responses(messy.recalls[None], messy.times[None])
    for arguments in [
        (tally.zeros(1, 1), whole, 1),
        (tally.zeros(1, 2), whole, -1),
        (tally.zeros(1, 0), whole, 0),
        (tally.zeros(2, 1), whole, 0),
        (tally.zeros(1, 1), whole._replace(times=whole.times[:, :5]), 0),
        (tally.zeros(1, 1), whole._replace(times=None), 0),
        (other.zeros(1, 1), whole, 0),
    ]:
        with pytest.raises(InputError):
            tally.add(*arguments)


def test_too_many_cells_are_refused():
    data = RecallData(np.zeros((300, 1)), list_length=500, subject=np.arange(300))
    with pytest.raises(InputError, match="past the limit"):
        analysis.pnr(data, max_output=500)


def test_a_function_sees_valid_recalls_and_positions():
    seen = []
    spy = measure(lambda *arrays: seen.extend(each.tolist() for each in arrays) or 0)
    spy(RecallData([[2, -1, 2, 1, 1], [3, 0, 0, 0, 0]], list_length=[2, 3]))
    assert seen == [[[2, 1, 0], [3, 0, 0]], [[1, 2, 0], [1, 2, 3]]]


@pytest.mark.parametrize(
    ("function", "takes_data"),
    [
        (lambda lists: 0, True),
        (lambda data, cutoff=3: 0, True),
        (partial(lambda lists, cutoff: 0, cutoff=3), True),
        (lambda recalls, presentations=None: 0, False),
        (lambda data, presentations: 0, False),
        (lambda recalls, *rest: 0, False),
    ],
)
def test_which_form_a_function_has(function, takes_data):
    assert custom.takes_data(function) == takes_data


def test_a_function_of_the_data_sees_all_of_the_selected_lists(messy):
    seen = []
    measure(lambda data: seen.append(data) or 0, where={"session": 2})(messy)
    assert [each.fingerprint() for each in seen] == [messy.select(session=2).fingerprint()]


def test_a_function_by_subject_matches_the_built_in_measure(messy):
    counted = measure(lambda recalls, _: (recalls > 0).sum(axis=1).mean(), pooled=False)(messy)
    built_in = analysis.recall_count(messy)
    assert_allclose([counted.mean, counted.sem], [built_in.mean, built_in.sem])
    assert_allclose(counted.by_subject, built_in.by_subject)


def test_a_function_must_keep_its_shape():
    def distinct(recalls, _):
        return np.unique(recalls)

    data = RecallData([[1, 2]], list_length=2)
    tally = measure(distinct).prepare(data.lists)
    assert tally.curve(data).mean.tolist() == [1, 2]
    joint = JointTally([tally])
    counts = joint.zeros(1, 1)
    joint.add(counts, Responses(np.zeros((1, 1, 2), dtype=np.int16), None), 0)
    with pytest.raises(InputError, match=r"distinct returned shape \(2,\) and then \(1,\)"):
        joint.means(counts)


@pytest.mark.parametrize("result", [None, "3", [], [[1], [1, 2]], 1j])
def test_a_function_must_return_numbers(result, messy):
    with pytest.raises(InputError, match="return a real number"):
        measure(lambda *_: result)(messy)


def test_what_a_function_leaves_undefined_is_nan(messy):
    result = np.ma.array([1, np.nan, np.inf, 4], mask=[0, 0, 0, 1])
    assert_array_equal(measure(lambda *_: result)(messy).mean, [1, np.nan, np.nan, np.nan])


NOT_FROM_CMR = {*analysis.intrusions.__all__, "spacing_curve"}


@pytest.mark.parametrize("what", [each for each in EVERY if each not in NOT_FROM_CMR])
def test_every_measure_can_be_fitted_under_a_selection(what, messy):
    described = measure(what, where={"session": 1})
    loss = CurveLoss(CMR(max_steps=200), messy, repeats=2, free=["noise"], measures=[described])
    simulated = CMR(max_steps=200, noise=0.5).simulate(messy, repeats=2, seed=0)
    assert loss([0.5]) == loss.distance([each(simulated) for each in loss.objective.measures]) > 0
