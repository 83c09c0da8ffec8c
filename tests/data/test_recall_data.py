import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cmr
from cmr import InputError, RecallData, StudyLists

GIVEN = {
    "recalls": [[3, -1, 1, 3], [2], [], [1, 2]],
    "presented": [[0, 1, 2], [3, 4], [4, 2, 0], [1, 3]],
    "source": [["a", "b", "a"], ["b", "b"], ["a", "a", "a"], ["a", "b"]],
    "subject": ["x", "y", "x", "y"],
    "times": [[1000, 2000, np.nan, 4000], [1500], [], [500, 600]],
    "similarity": np.arange(25.0).reshape(5, 5),
    "words": ["ant", "bee", "cat", "dog", "eel"],
    "recall_period": 100,
    "fields": {"session": [1, 1, 2, 3], "condition": [[1, 1, 2], [1, 1, 0], [2, 2, 2], [1, 2, 0]]},
}
DATA = RecallData(**GIVEN)
ARRAYS = (
    "recalls",
    "list_length",
    "presented",
    "source",
    "subject",
    "times",
    "similarity",
    "words",
)


def every_array(data):
    return [*(getattr(data, name) for name in ARRAYS), *data.fields.values()]


def test_ragged_rows_are_padded_and_give_the_lengths():
    assert DATA.recalls.tolist() == [[3, -1, 1, 3], [2, 0, 0, 0], [0, 0, 0, 0], [1, 2, 0, 0]]
    assert DATA.presented[1].tolist() == [3, 4, -1]
    assert DATA.times[1].tolist() == [1500, 0, 0, 0]
    assert DATA.list_length.tolist() == [3, 2, 3, 2]
    assert DATA.mixed_sources.tolist() == [True, False, False, True]
    assert StudyLists(source=GIVEN["source"]).list_length.tolist() == [3, 2, 3, 2]
    assert repr(DATA) == "<RecallData: lists=4, length=2/3, subjects=2>"


@pytest.mark.parametrize(
    ("key", "rows"),
    [
        (1, [1]),
        (-1, [3]),
        (np.int8(2), [2]),
        (slice(None, None, -2), [3, 1]),
        ([2, 0, 2], [2, 0, 2]),
        (np.array([True, False, False, True]), [0, 3]),
        ([], []),
    ],
)
def test_indexing_keeps_each_list_with_all_that_describes_it(key, rows):
    picked = DATA[key]
    width = DATA.list_length[rows].max(initial=0)
    for name in ("recalls", "times", "subject", "list_length"):
        assert_array_equal(getattr(picked, name), getattr(DATA, name)[rows])
    assert_array_equal(picked.presented, DATA.presented[rows, :width])
    assert_array_equal(picked.source, DATA.source[rows, :width])
    assert_array_equal(picked.fields["condition"], DATA.fields["condition"][rows, :width])
    assert_array_equal(picked.fields["session"], DATA.fields["session"][rows])
    assert picked.recall_period == 100


@pytest.mark.parametrize(
    ("conditions", "rows"),
    [
        ({"subject": "y"}, [1, 3]),
        ({"session": [1, 3]}, [0, 1, 3]),
        ({"session": 1, "list_length": 3}, [0]),
        ({"mixed_sources": False}, [1, 2]),
        ({"source": "b"}, [1]),
        ({"condition": 1}, [1]),
        ({"session": 9}, []),
        ({}, [0, 1, 2, 3]),
    ],
)
def test_select(conditions, rows):
    assert DATA.select(**conditions).recalls.tolist() == DATA.recalls[rows].tolist()


def test_a_simulation_acts_like_its_lists_written_out():
    simulated = cmr.CMR(semantic_scale=0.01).simulate(
        DATA.replace(recall_period=9000), repeats=3, seed=0
    )
    written = DATA[np.arange(12) // 3].replace(
        recalls=simulated.recalls, times=simulated.times, recall_period=9000
    )
    for view in (
        lambda data: data,
        lambda data: data[[11, 4]],
        lambda data: data.select(session=1),
        lambda data: data.split()[1],
        lambda data: pickle.loads(pickle.dumps(data)),
    ):
        assert view(simulated).fingerprint() == view(written).fingerprint()


def test_replace_changes_only_what_is_named():
    changed = DATA.replace(recall_period=None, subject=7)
    assert (changed.recall_period, changed.subject.tolist()) == (None, [7] * 4)
    assert (
        changed.replace(recall_period=100, subject=DATA.subject).fingerprint() == DATA.fingerprint()
    )


@pytest.mark.parametrize("seed", range(3))
def test_split_halves_each_subjects_lists_of_each_type(seed):
    rng = np.random.default_rng(seed)
    fields = {"list_type": rng.integers(3, size=201), "row": np.arange(201)}
    data = StudyLists(4, subject=rng.integers(7, size=201), fields=fields)
    train, test = data.split(seed)
    assert sorted([*train.fields["row"], *test.fields["row"]]) == list(range(201))
    groups = [{}, *({"subject": subject} for subject in range(7))]
    groups += [group | {"list_type": kind} for group in groups[1:] for kind in range(3)]
    for group in groups:
        assert abs(len(train.select(**group)) - len(test.select(**group))) <= 1
    assert set(data.split(seed)[0].fields["row"]) == set(train.fields["row"])
    assert set(data.split(seed + 1)[0].fields["row"]) != set(train.fields["row"])


def test_the_callers_arrays_are_copied_and_left_writable():
    recalls, similarity = np.array([[2, 1]], dtype=np.int16), np.eye(2)
    data = RecallData(recalls, presented=[[0, 1]], similarity=similarity)
    recalls[0, 0] = similarity[0, 0] = 99
    assert (data.recalls[0, 0], data.similarity[0, 0]) == (2, 1)


@pytest.mark.parametrize("data", [DATA, DATA[[1, 0]], cmr.CMR().simulate(DATA, 2, seed=0)])
def test_nothing_can_be_changed_in_place(data):
    assert not any(array.flags.writeable for array in every_array(data))
    with pytest.raises(AttributeError):
        data.recalls = None
    with pytest.raises(TypeError):
        data.fields["session"] = None


def test_pickling_keeps_everything():
    for before, after in zip(
        every_array(DATA), every_array(pickle.loads(pickle.dumps(DATA))), strict=True
    ):
        assert_array_equal(after, before, strict=True)


def test_the_fingerprint_follows_values_and_not_their_types():
    changes = {
        "recalls": [[3, -1, 1, 2], [2], [], [1, 2]],
        "presented": DATA.presented[[2, 1, 0, 3]],
        "source": DATA.source[[2, 1, 0, 3]],
        "subject": "x",
        "times": DATA.times + 1,
        "similarity": DATA.similarity.T,
        "words": DATA.words[::-1],
        "recall_period": None,
        "fields": GIVEN["fields"] | {"session": 1},
    }
    prints = {DATA.replace(**{name: value}).fingerprint() for name, value in changes.items()}
    assert len(prints | {DATA.fingerprint()}) == len(changes) + 1
    fields = {name: np.float32(values) for name, values in reversed(GIVEN["fields"].items())}
    assert DATA.replace(fields=fields).fingerprint() == DATA.fingerprint()


def test_the_table_has_a_row_per_event():
    frame = DATA[0].to_frame()
    assert frame["trial_type"].tolist() == ["study"] * 3 + ["recall"] * 4
    assert frame["position"].tolist() == [1, 2, 3, 1, 2, 3, 4]
    assert frame["item"].tolist() == ["ant", "bee", "cat", "cat", "INTRUSION", "ant", "cat"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"recalls": [1, 2]}, r"must be 2-D.*\[\[\.\.\.\]\]"),
        ({"recalls": [[1.5]]}, r"recalls\[0, 0\] is 1.5; recalls are serial positions"),
        ({"recalls": [[1, np.nan]]}, r"recalls\[0, 1\] is nan.*0 to pad"),
        ({"recalls": [[-2]]}, "-1 for an intrusion"),
        ({"recalls": [[2**16 + 1]]}, "only 2 items"),
        ({"recalls": [[0, 1]]}, "it follows a 0"),
        ({"recalls": [["ant"]]}, "must hold real numbers"),
        ({"recalls": [[True]]}, "must hold real numbers"),
        ({"recalls": np.ma.masked_equal([[1, 2]], 2)}, "masked values"),
        ({"list_length": None}, "give list_length, presented or source"),
        ({"list_length": 0}, "from 1 to 500 items"),
        ({"list_length": [2, 2]}, "one per list"),
        ({"presented": [[0, 1, 2]]}, "needs list_length items"),
        ({"recalled": [[0]]}, "give presented too"),
        ({"presented": [[0, 1]], "recalled": [[1]]}, "does not agree"),
        ({"recalls": [[-1]], "presented": [[0, 1]], "recalled": [[1]]}, "does not agree"),
        ({"presented": [[0, 1]], "words": ["a", "b"], "recalled": [[2]]}, "row of words"),
        ({"presented": [[0, 2]], "similarity": np.eye(2)}, "the pool has 2 words"),
        ({"presented": [[0, 1]], "similarity": np.ones((2, 3))}, "square matrix"),
        ({"presented": [[0, 1]], "similarity": np.full((2, 2), np.nan)}, "0 for unrelated"),
        ({"presented": [[0, 1]], "similarity": np.eye(2), "words": ["a"]}, "one word per row"),
        ({"similarity": np.eye(2)}, "need presented"),
        ({"source": [["a"]]}, "one value per studied item"),
        ({"source": [[1, np.nan]]}, "label every item"),
        ({"subject": [None]}, "give every list a subject"),
        ({"times": [[-1]]}, "ms since recall began"),
        ({"recall_period": 0}, "positive number of ms"),
        ({"recall_period": np.nan}, "positive number of ms"),
        ({"fields": {"subject": [1]}}, "cannot be called 'subject'"),
        ({"fields": {"session": [1, 2]}}, r"fields\['session'\] has shape"),
    ],
)
def test_bad_arguments_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        RecallData(**{"recalls": [[1]], "list_length": 2} | given)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: DATA["session"], r"see also \.select"),
        (lambda: DATA[0, 1], "a mask, indices or a slice"),
        (lambda: DATA.select(sesion=1), "did you mean 'session'"),
        (lambda: DATA.replace(recall_perod=1), "did you mean 'recall_period'"),
        (lambda: DATA[0].split(), "cannot be split 2 ways"),
        (lambda: DATA.folds(1), "at least 2"),
    ],
)
def test_bad_uses_are_refused(use, message):
    with pytest.raises(InputError, match=message):
        use()


def test_split_balances_list_types_when_lengths_differ():
    data = StudyLists([4, 4, 5, 5], fields={"list_type": [1, 2, 1, 2]})
    for half in data.split():
        assert sorted(half.fields["list_type"]) == [1, 2]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda data: pickle.loads(pickle.dumps(data))])
def test_a_copy_is_read_only_too(clone):
    data = cmr.RecallData([[1]], presented=[[0, 1]], similarity=np.eye(2), fields={"a": [1]})
    data = clone(data)
    for array in (data.list_length, data.presented, data.similarity, data.fields["a"]):
        assert not array.flags.writeable


def test_labels_past_the_lists_end_are_refused_but_padding_is_not():
    assert cmr.RecallData([[1]], 2, source=[[1, 2, 0]]).source.tolist() == [[1, 2]]
    with pytest.raises(cmr.InputError, match=r"source has shape \(1, 3\) but needs \(1, 2\)"):
        cmr.RecallData([[1]], 2, source=[["a", "b", "a"]])


@pytest.mark.parametrize("per_type", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_odd_lists_of_a_type_do_not_all_go_to_one_half(per_type, seed):
    rows = np.arange(80 * per_type)
    subject, types = rows // (2 * per_type), {"list_type": rows % 2}
    for half in StudyLists(4, subject=subject, fields=types).split(seed):
        assert np.bincount(half.fields["list_type"]).tolist() == [20 * per_type] * 2
        assert np.bincount(half.subject).tolist() == [per_type] * 40


def test_what_is_missing_is_not_invented():
    assert np.isnan(RecallData([[1, 2]] * 2, 2, times=[[900], [900, 1800]]).times[0, 1])
    assert RecallData([[1]], source=[["a", "a", np.nan]]).list_length.tolist() == [2]
    with pytest.raises(InputError, match="give every list a subject"):
        RecallData([[1], [1]], 2, subject=["a", np.nan])
