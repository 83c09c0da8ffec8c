import numpy as np
import pytest
from scipy.io import loadmat

import cmr
from tests.io.samples import PRESENTED, RECALLS, TIMES, WORDS, struct, write_mat73

SHORT = struct(
    subject=3,
    listLength=2,
    listType=0,
    recalls=np.array([[2]]),
    rec_itemnos=np.array([[2]]),
    pres_itemnos=np.array([[1, 2]]),
    pres_items=np.array([WORDS[:2]], dtype=object),
    pres_task=np.array([[0, 1]]),
    times=np.array([[900]]),
)


@pytest.mark.parametrize("form", ["v5", "v7", "v7.3", "nested", "flat", "dict"])
def test_every_form_gives_the_same_data(form, mat, tmp_path):
    given = {
        "v5": lambda: mat({"data": struct()}),
        "v7": lambda: mat({"data": struct()}, do_compression=True),
        "v7.3": lambda: write_mat73(tmp_path / "new.mat", {"data": struct()}),
        "nested": lambda: mat({"exp": {"co": struct()}}),
        "flat": lambda: mat(struct()),
        "dict": lambda: loadmat(mat({"data": struct()}), simplify_cells=True),
    }[form]()
    data = cmr.load(given)
    assert data.recalls.tolist() == RECALLS
    assert data.times.tolist() == TIMES
    assert data.presented.tolist() == PRESENTED
    assert data.words.tolist() == WORDS
    assert data.recalled[0].tolist() == [2, 0, 5, 2]
    assert data.subject.tolist() == [1, 1, 2]
    assert np.diff(data.source[2]).tolist() == [1, -1]
    assert {name: v.tolist() for name, v in data.fields.items()} == {"list_type": [2, 1, 2]}


def test_recalls_come_from_item_numbers_when_there_are_no_positions(mat):
    assert cmr.load(mat({"data": struct(recalls=None)})).recalls.tolist() == RECALLS


@pytest.mark.parametrize(
    ("subject", "recalls", "expected"),
    [(1, [3, 1, np.nan], [[3, 1, 0]]), ([1, 1, 2], [3, 1, 2], [[3], [1], [2]])],
)
def test_squeezed_matrices(mat, subject, recalls, expected):
    path = mat({"data": {"subject": subject, "recalls": recalls, "list_length": 3}})
    assert cmr.load(path).recalls.tolist() == expected


def test_a_struct_per_list_length_is_joined(mat):
    data = cmr.load(mat({"data": {"ll3": struct(), "ll2": SHORT}}))
    assert data.recalls.tolist() == [*RECALLS, [2, 0, 0, 0]]
    assert data.presented.tolist() == [*PRESENTED, [0, 1, -1]]
    assert data.words.tolist() == WORDS


def test_an_array_of_structs_is_joined(mat):
    both = [tuple(one.values()) for one in (struct(), SHORT)]
    structs = np.array(both, dtype=[(name, object) for name in SHORT])
    assert cmr.load(mat({"data": structs})).list_length.tolist() == [3, 3, 3, 2]


def test_groups_of_one_length_must_be_chosen(mat):
    path = mat({"data": {"young": struct(), "old": struct(subject=np.full((3, 1), 9))}})
    with pytest.raises(cmr.InputError, match=r"data.young, data.old.*--group"):
        cmr.load(path)
    with pytest.raises(cmr.InputError, match=r"unknown group 'olde'"):
        cmr.load(path, group="olde")
    assert cmr.load(path, group="old, young").subject.tolist() == [9, 9, 9, 1, 1, 2]


def test_practice_is_left_out_and_the_order_kept(mat):
    def rows(*picked):
        return {name: v[list(picked)] if np.ndim(v) else v for name, v in struct().items()}

    path = mat({"data": {"full": struct(), "co": rows(2), "sh": rows(1)}})
    assert cmr.load(path).presented.tolist() == PRESENTED[1:]
    assert len(cmr.load(path, group="full")) == 3
    cmr.CMR2().check(cmr.load(path, recall_period=30_000).lists)
    for group in ("co", "co,sh"):
        with pytest.raises(cmr.InputError, match="their order is unknown"):
            cmr.CMR2().simulate(cmr.load(path, group=group, recall_period=30_000), seed=0)


def test_the_source_can_be_chosen_or_removed(mat):
    category = np.array([list("xyx"), list("yyy"), list("xxy")], dtype=object)
    path = mat({"data": struct(pres={"category": category})})
    assert cmr.load(path, source="category").source.tolist() == category.tolist()
    assert cmr.load(path, source="none").source is None
    with pytest.raises(cmr.InputError, match="did you mean 'category'"):
        cmr.load(path, source="categry")


@pytest.mark.parametrize(
    ("field", "cell", "value", "message"),
    [
        ("recalls", (2, 0), 4, "row 3, column 1: recalls.* is 4; rec_itemnos"),
        ("recalls", (2, 0), 1, "row 3, column 1: recalls.* is 1; rec_itemnos"),
        ("recalls", (0, 1), -1, "row 1, column 2: recalls.* is -1; rec_itemnos"),
        ("recalls", (0, 1), 1.5, "row 1, column 2: recalls.* is 1.5"),
        ("recalls", (0, 1), 0, "row 1, column 3: recalls.* is -1; it follows a 0"),
        ("times", (0, 1), -5, "row 1, column 2: times.* is -5"),
        ("pres_itemnos", (1, 2), 0, "row 2, column 3: .* needs list_length items"),
        ("pres_task", (1, 2), np.nan, "list 2 of subject 1 has no pres_task at position 3"),
    ],
)
def test_faults_are_named_by_file_row_and_field(mat, field, cell, value, message):
    values = struct()[field].astype(float)
    values[cell] = value
    with pytest.raises(cmr.InputError, match=f"data.mat: .*{message}"):
        cmr.load(mat({"data": struct(**{field: values})}))


def test_a_repeat_without_item_numbers_is_not_guessed(mat):
    with pytest.raises(cmr.InputError, match=r"column 4: recalls.* is -2"):
        cmr.load(mat({"data": struct(rec_itemnos=None)}))


@pytest.mark.parametrize(
    ("times", "message"), [([1.2, 3.4, 0], "like seconds"), ([3000, 1200, 0], "between responses")]
)
def test_times_on_another_clock_are_refused(times, message):
    struct = {"recalls": np.array([[3, 1, 0]]), "listLength": 3}
    with pytest.raises(cmr.InputError, match=message):
        cmr.load(struct | {"times": np.array([times])}, format="embam")
    data = cmr.load(struct | {"times": np.array([[1200, 3400, 0]])}, format="embam")
    assert data.times[0, :2].tolist() == [1200, 3400]


def test_an_intrusion_without_a_number_is_known_by_its_word(mat):
    said = np.array([["cat", "ant", "yak", "cat"], [""] * 4, ["ant", "", "", ""]], dtype=object)
    numbers = np.array([[3, 1, -1, 3], [0] * 4, [1, 0, 0, 0]])
    data = cmr.load(mat({"data": struct(rec_items=said, rec_itemnos=numbers)}))
    assert data.words[data.recalled[0]].tolist() == said[0].tolist()
