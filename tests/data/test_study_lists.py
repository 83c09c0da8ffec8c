import pickle
import tracemalloc

import numpy as np
import pytest

import cmr
from cmr import InputError, RecallData, StudyLists
from cmr.data import as_data, study_lists_of

INTRUDED = RecallData(
    [[2, -1], [-1, -1]],
    presented=[[0, 1], [2, 3]],
    words=["ant", "bee", "cat", "dog", "zebra"],
    similarity=np.eye(4),
    recalled=[[-1, 4], [0, -1]],
)


def test_lists_are_counted_from_any_argument_with_rows():
    assert len(StudyLists(list_length=10, n_lists=7)) == 7
    assert len(StudyLists(4, fields={"session": [1, 1, 2]})) == 3
    assert StudyLists(presented=[[0, 1], [2]]).list_length.tolist() == [2, 1]
    with pytest.raises(InputError, match="give n_lists"):
        StudyLists(10, subject="ann")


def test_lists_cannot_be_changed():
    lists = StudyLists(3, fields={"session": [1, 2]})
    for each in (lists, lists[[1]], pickle.loads(pickle.dumps(lists)), as_data(lists).lists):
        with pytest.raises(TypeError):
            each.fields["session"] = None
        with pytest.raises(AttributeError, match="replace"):
            each.subject = 1
    assert lists.replace(subject=["a", "b"]).select(subject="b").fields["session"].tolist() == [2]


def test_anything_else_is_not_lists():
    with pytest.raises(InputError, match="not a dict"):
        study_lists_of({})


def test_a_session_belongs_to_one_subject():
    lists = StudyLists(2, subject=["b", "a", "b", "b"], fields={"session": [1, 1, 2, 1]})
    assert lists.sessions.tolist() == [1, 0, 2, 1]


def test_each_simulated_repeat_is_a_session_and_stays_one():
    recalls, recalled = np.full((4, 1), -1, np.int16), np.full((4, 1), 4, np.int32)
    data = RecallData.from_checked(INTRUDED.lists, recalls, None, 2, recalled)
    for same in (data, data[:], data.replace(subject=3), pickle.loads(pickle.dumps(data))):
        assert same.lists.sessions.tolist() == [0, 1, 0, 1]


def test_repeats_do_not_copy_their_lists_until_asked():
    lists = StudyLists(presented=[range(500)])
    recalls = np.zeros((10_000, 1), np.int16)
    tracemalloc.start()
    data = RecallData.from_checked(lists, recalls, None, 10_000)
    assert (len(data.lists), data.lists.width, len(data[:3].presented)) == (10_000, 500, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.presented.nbytes / 20


def test_a_word_studied_twice_is_recalled_at_its_first_position():
    data = RecallData([[3, 2, 1, -1], [3, 0, 0, 0]], presented=[[7, 8, 7, 9], [1, 2, 3]])
    assert data.recalls.tolist() == [[1, 2, 1, -1], [3, 0, 0, 0]]
    assert data.lists.has_repeated_words.tolist() == [True, False]
    assert data.lists.first_positions.tolist() == [[1, 2, 1, 4], [1, 2, 3, 0]]
    assert data.recalled.tolist() == [[7, 8, 7, -1], [3, -1, -1, -1]]


def test_intruded_words_follow_their_responses():
    assert INTRUDED.recalled.tolist() == [[1, 4], [0, -1]]
    assert INTRUDED[1].recalled.tolist() == [[0, -1]]
    assert INTRUDED.replace(subject=5).recalled.tolist() == [[1, 4], [0, -1]]
    assert INTRUDED.replace(recalls=[[-1], [1]]).recalled.tolist() == [[-1], [2]]
    assert pickle.loads(pickle.dumps(INTRUDED)).fingerprint() == INTRUDED.fingerprint()
    assert INTRUDED.replace(recalled=None).fingerprint() != INTRUDED.fingerprint()


def test_every_kind_of_seed_splits():
    lists = StudyLists(3, subject=np.arange(40) // 20)
    for make in (np.random.default_rng, np.random.SeedSequence):
        assert (lists.folds(2, make(1)) == lists.folds(2, make(1))).all()
        assert (lists.folds(2, make(1)) != lists.folds(2, make(2))).any()


def test_concat_merges_pools_by_word():
    other = RecallData(
        [[3, -1, 1]],
        presented=[[0, 1, 2]],
        words=["eel", "ant", "fox", "dog"],
        similarity=[[1, 0.5, 0], [0.25, 1, 0], [0, 0, 1]],
        recalled=[[2, 3, 0]],
        times=[[1000, 2000, 3000]],
        subject=1,
        fields={"pace": [[1, 2, 3]]},
    )
    data = cmr.concat([INTRUDED, other])
    named = np.append(data.words, "")
    assert named[data.presented[2]].tolist() == ["eel", "ant", "fox"]
    assert named[data.recalled].tolist() == [
        ["bee", "zebra", ""],
        ["ant", "", ""],
        ["fox", "dog", "eel"],
    ]
    items = data.presented[2]
    np.testing.assert_array_equal(data.similarity[np.ix_(items, items)], other.similarity)
    assert len(data.similarity) == len(data.words) - 1
    assert np.isnan(data.times[0, :2]).all() and np.isnan(data.fields["pace"][0]).all()
    assert cmr.concat([data[:1], data[1:]]).fingerprint() == data.fingerprint()
    assert len(cmr.concat([INTRUDED.lists, other.lists]).presented) == 3


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (INTRUDED.replace(similarity=None), "1 has similarity but data set 2 does not"),
        (INTRUDED.replace(similarity=np.ones((4, 4))), "other similarities to the same words"),
        (INTRUDED.lists, "cannot join StudyLists with RecallData"),
    ],
)
def test_concat_refuses_what_it_cannot_keep(other, message):
    with pytest.raises(InputError, match=message):
        cmr.concat([INTRUDED, other])


def test_lists_keep_their_own_recall_periods():
    parts = [StudyLists(3, 2, recall_period=period) for period in (30_000, None, 60_000)]
    lists = cmr.concat(parts)
    assert lists.recall_period.tolist() == [30_000] * 2 + [np.inf] * 2 + [60_000] * 2
    assert [lists[n : n + 2].recall_period for n in (0, 2, 4)] == [30_000, None, 60_000]
    assert cmr.concat(parts[:1] * 2).recall_period == 30_000
    with pytest.raises(InputError, match=r"recall_period\[1\] is nan"):
        StudyLists(3, recall_period=[1000, np.nan])
