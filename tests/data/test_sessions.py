"""Whole sessions, and the marks of externalised recall."""

import pickle

import numpy as np
import pandas as pd
import pytest

import cmr


@pytest.fixture
def lists():
    return cmr.StudyLists(
        presented=np.arange(48).reshape(24, 2),
        subject=np.repeat([1, 2, 3], 8),
        fields={"session": np.tile([1, 2], 12)},
    )


@pytest.fixture
def marked():
    return cmr.RecallData(
        [[2, -1, 1], [1]],
        presented=[[0, 1], [2, 3]],
        recalled=[[1, 3, 0], [2]],
        rejected=[[False, True, False], [True]],
    )


def test_a_split_can_keep_sessions_whole(lists):
    for half in lists.split(seed=3, whole_sessions=True):
        assert half.subject.tolist() == [1] * 4 + [2] * 4 + [3] * 4
        assert half.places.tolist() == [0, 1, 2, 3] * 3
    with pytest.raises(cmr.InputError, match="6 sessions cannot be split 7 ways"):
        lists.folds(7, whole_sessions=True)


def test_subjects_with_one_session_are_divided_evenly(lists):
    alone = lists.replace(subject=np.arange(24) // 2, fields=None)
    assert np.bincount(alone.folds(3, whole_sessions=True)).tolist() == [8, 8, 8]


def test_lists_remember_their_place_in_the_session(lists):
    picked = cmr.data.as_data(lists)[[0, 4, 6, 9]]
    for same in (
        picked,
        picked.replace(recall_period=1000),
        picked.replace(subject=["b", "b", "b", "a"]),
        pickle.loads(pickle.dumps(picked)),
        cmr.concat([picked[:2], picked[2:]]),
    ):
        assert same.lists.places.tolist() == [0, 2, 3, 0]
    assert picked.replace(fields={"session": [1, 2, 2, 1]}).lists.places.tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".h5"])
def test_rejections_are_saved(marked, tmp_path, suffix):
    cmr.io.save(marked, tmp_path / f"data{suffix}")
    loaded = cmr.load(tmp_path / f"data{suffix}")
    assert loaded.rejected.tolist() == [[False, True, False], [True, False, False]]
    assert loaded.recalled.tolist() == marked.recalled.tolist()
    assert not loaded.fields


def test_rejections_follow_their_lists(marked):
    assert marked[1].rejected.tolist() == [[True, False, False]]
    assert cmr.concat([marked, marked]).rejected.sum() == 4
    assert pickle.loads(pickle.dumps(marked)).fingerprint() == marked.fingerprint()
    assert marked.replace(rejected=None).fingerprint() != marked.fingerprint()
    assert marked.replace(subject=2).rejected.sum() == 2
    assert marked.replace(recalls=[[1], [2]]).rejected is None


def test_a_column_of_study_rows_stays_a_field(marked):
    frame = marked.replace(rejected=None).to_frame().assign(rejected="no")
    loaded = cmr.load(frame)
    assert loaded.rejected is None
    assert cmr.load(loaded.to_frame()).fields["rejected"].tolist() == ["no", "no"]


def test_other_marks_are_refused(marked):
    with pytest.raises(cmr.InputError, match="True or False"):
        marked.replace(rejected=[[0, 2, 0], [0, 0, 0]])
    frame = marked.to_frame()
    frame["rejected"] = pd.Series("maybe", frame.index).where(frame.trial_type == "recall")
    with pytest.raises(cmr.InputError, match="give 1 for a rejected response"):
        cmr.load(frame)
