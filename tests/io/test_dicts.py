import numpy as np
import pytest

import cmr
from cmr.io import jaxcmr
from tests.io.samples import PRESENTED, RECALLS, WORDS, everything

NAN = np.nan
DATASET = {
    "subject": [[1], [2]],
    "listLength": [[3], [2]],
    "listtype": [[5], [6]],
    "pres_itemnos": [[1, 2, 3], [1, 2, 0]],
    "pres_itemids": [[9, 8, 7], [4, 5, 0]],
    "condition": [[1, 1, 2], [2, 1, 0]],
    "recalls": [[3, 1, 0], [0, 0, 0]],
    "rec_itemids": [[7, -1, 9], [0, 0, 0]],
}


def course(recalled):
    return {
        "words": [np.array([word]) for word in WORDS],
        "sem_mat": np.eye(6),
        "presented_items": np.array(PRESENTED),
        "recalled_items": np.array(recalled),
        "task": np.array([[0, 0, 1]] * 3, dtype=np.uint8),
        "session": np.ones(3),
        "subject": np.array([[1], [1], [2]]),
        "list_type": np.array([2, 2, 2]),
        "list_length": np.array([[3]]),
    }


@pytest.mark.parametrize(
    "recalled",
    [
        [[2, 0, -2, 2], [-1] * 4, [0, -1, -1, -1]],
        [[2, 0, 5, 2], [-1] * 4, [0, -1, -1, -1]],
        [[2, 0, -1, 2], [NAN] * 4, [0, NAN, NAN, NAN]],
    ],
)
def test_the_course_dict_in_both_codings(recalled):
    data = cmr.load(course(recalled))
    assert (data.recalls.tolist(), data.words.tolist()) == (RECALLS, WORDS)
    assert data.source.tolist() == [[0, 0, 1]] * 3
    assert set(data.fields) == {"session", "list_type"}


def test_a_course_dict_that_could_be_either_is_refused():
    with pytest.raises(cmr.InputError, match="padding or an intrusion"):
        cmr.load(course([[2.0, -1.0]] * 3))


def test_a_jaxcmr_dataset():
    data = cmr.load(DATASET, source="condition")
    assert data.recalls.tolist() == DATASET["recalls"]
    assert data.presented.tolist() == [[8, 7, 6], [3, 4, -1]]
    assert data.source.tolist() == DATASET["condition"]
    assert set(data.fields) == {"list_type", "condition"}
    back = jaxcmr.to_dataset(jaxcmr.from_dataset(DATASET))
    expected = DATASET | {"rec_itemids": [[7, 9, 0], [0, 0, 0]]}
    assert {key: values.tolist() for key, values in back.items()} == expected


def test_jaxcmr_positions_are_not_pool_numbers():
    dataset = {"pres_itemnos": [[1, 2, 3], [1, 2, 1]], "recalls": [[3], [1]]}
    assert cmr.load(dataset).lists.first_positions.tolist() == [[1, 2, 3], [1, 2, 1]]
    assert jaxcmr.to_dataset(cmr.load(dataset))["pres_itemnos"].tolist() == dataset["pres_itemnos"]
    assert cmr.load(dataset, drop_repeated_words=True).recalls.tolist() == [[3]]
    with pytest.raises(cmr.InputError, match="no pres_itemids"):
        cmr.load(dataset, similarity=np.eye(9))


def test_a_dataset_has_no_intrusions_repeats_or_text():
    dataset = jaxcmr.to_dataset(everything())
    assert dataset["recalls"].tolist() == [[3, 1, 0, 0], [0] * 4, [2, 0, 0, 0], [4, 1, 0, 0]]
    assert dataset["subject"].tolist() == [[2], [3], [2], [1]]
    assert jaxcmr.to_dataset(everything(), keep_repeats=True)["recalls"][0].tolist() == [3, 1, 3, 0]


def test_the_arguments_of_recall_data():
    given = {"recalls": [[1], [2]], "presented": [[0, 0, 1], [0, 1]], "words": ["a", "b"]}
    assert cmr.load(given, drop_repeated_words=True).recalls.tolist() == [[2]]
    with pytest.raises(cmr.InputError, match="did you mean 'subject'"):
        cmr.load({"recalls": [[1]], "list_length": 1, "subjects": [1]})


def test_recall_data_passes_through_with_the_options_applied():
    data = everything()
    assert cmr.load(data) is data
    assert cmr.load(data, source="none").recall_period == data.recall_period
    assert cmr.load(data, source="list_type").source[1, :3].tolist() == ["mixed"] * 3
    assert cmr.load(data, similarity="none").similarity is None
    for given, period in [(None, None), ("none", None), ("45000", 45_000), (5000, 5000)]:
        expected = data.replace(recall_period=period)
        assert cmr.load(data, recall_period=given).fingerprint() == expected.fingerprint()


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (3, {}, "cannot load a int"),
        (DATASET, {"format": "jaxcrm"}, "did you mean 'jaxcmr'"),
        (DATASET, {"format": "murdock"}, "come in a file, not a dict"),
        (DATASET, {"group": "co"}, "does not apply to jaxcmr"),
        (DATASET, {"recall_period": "soon"}, "recall_period must be"),
        (DATASET, {"recall_period": "90"}, "for 90 seconds, give 90000"),
        (DATASET, {"source": [1]}, "source must be a name"),
        (DATASET | {"listLength": [[3], [3]]}, {}, "row 2, column 3: .* give listLength items"),
    ],
)
def test_unusable_requests(given, options, message):
    with pytest.raises(cmr.InputError, match=message):
        cmr.load(given, **options)
