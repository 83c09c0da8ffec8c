import numpy as np
import pandas as pd
import pytest

import cmr
from tests.io.samples import PRESENTED, RECALLS, WORDS, write_mat73, written

MATRIX = np.arange(36).reshape(6, 6) / 64
LABELLED = pd.DataFrame(MATRIX, WORDS, WORDS)
SHUFFLED = LABELLED.iloc[[3, 1, 5, 0, 2, 4], ::-1]
BACKWARDS = {"sem_mat": MATRIX[::-1, ::-1], "pool": np.array([WORDS[::-1]], dtype=object)}
VECTORS = dict(zip(WORDS, [[1, 0], [0, 2], [3, 4], [-1, 0], [1, 1], [2, 0]], strict=True))
NUMBERED = {"recalls": RECALLS, "presented": PRESENTED}


@pytest.mark.parametrize(
    "make",
    [
        lambda folder, mat: SHUFFLED,
        lambda folder, mat: SHUFFLED.reset_index(),
        lambda folder, mat: SHUFFLED.reset_index().iloc[:, ::-1].assign(note="checked"),
        lambda folder, mat: written(folder / "s.csv", SHUFFLED.to_csv().upper()),
        lambda folder, mat: written(folder / "s.csv", LABELLED.to_csv(index=False)),
        lambda folder, mat: written(folder / "s.csv", SHUFFLED.to_csv(sep=";", decimal=",")),
        lambda folder, mat: written(folder / "s.txt", SHUFFLED.to_csv(sep=" ", index_label=False)),
        lambda folder, mat: SHUFFLED.to_excel(folder / "s.xlsx") or folder / "s.xlsx",
        lambda folder, mat: mat(BACKWARDS),
        lambda folder, mat: write_mat73(folder / "s.mat", BACKWARDS),
    ],
)
def test_a_labelled_matrix_is_matched_by_word(table, tmp_path, mat, make):
    assert cmr.load(table, similarity=make(tmp_path, mat)).similarity.tolist() == MATRIX.tolist()


def test_a_bare_matrix_is_matched_by_number_or_given_words(table, tmp_path):
    np.save(tmp_path / "s.npy", MATRIX)
    np.savetxt(tmp_path / "s.txt", MATRIX, delimiter=",")
    by_number = pd.DataFrame(MATRIX, range(1, 7), range(1, 7)).iloc[::-1]
    for given in (tmp_path / "s.npy", tmp_path / "s.txt", MATRIX, by_number):
        assert cmr.load(NUMBERED, similarity=given).similarity.tolist() == MATRIX.tolist()
    with pytest.raises(cmr.InputError, match=r"s.npy: it has no words.*--words"):
        cmr.load(table, similarity=tmp_path / "s.npy")
    pool = written(tmp_path / "pool.txt", "\n".join(WORDS[::-1]))
    data = cmr.load(table, similarity=tmp_path / "s.npy", words=pool)
    assert data.similarity.tolist() == MATRIX[::-1, ::-1].tolist()


@pytest.mark.parametrize("top", ["", "7 2\n", "word x y\n"])
def test_vectors_give_cosines(table, tmp_path, top):
    lines = "".join(f"{word} {x} {y}\n" for word, (x, y) in {**VECTORS, ",": [1, 2]}.items())
    for given in (written(tmp_path / "v.txt", top + lines), VECTORS, pd.DataFrame(VECTORS).T):
        first = cmr.load(table, vectors=given).similarity[0]
        np.testing.assert_allclose(first, [1, 0, 0.6, -1, 0.5**0.5, 1], atol=1e-15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"similarity": LABELLED.iloc[2:, 2:]}, "lacks 2 of the 6 studied words: 'ant', 'bee'"),
        ({"similarity": LABELLED.iloc[:, :2]}, "--vectors"),
        ({"similarity": LABELLED.replace(0, np.nan)}, "give a finite number"),
        ({"similarity": MATRIX, "words": WORDS[1:]}, "6 rows for 5 words"),
        ({"vectors": VECTORS | {"cat": [0, np.nan]}}, "the vector of 'cat' is not finite"),
        ({"vectors": pd.DataFrame(np.eye(7), [*WORDS, "ant"])}, "several rows for 'ant'"),
        ({"vectors": VECTORS, "similarity": MATRIX}, "not both"),
        ({"similarity": "absent.npy"}, "absent.npy: no such file"),
    ],
)
def test_unusable_similarities(table, options, message):
    with pytest.raises(cmr.InputError, match=message):
        cmr.load(table, **options)


def test_numbers_without_words_need_the_whole_pool():
    with pytest.raises(
        cmr.InputError, match="covers 5 words, but the lists use a pool of at least 6"
    ):
        cmr.load(NUMBERED, similarity=np.eye(5))
    with pytest.raises(cmr.InputError, match="no words to look up"):
        cmr.load(NUMBERED, vectors=VECTORS)
    assert cmr.load(NUMBERED, vectors=VECTORS, words=WORDS).similarity[0, 3] == -1


@pytest.mark.parametrize("first", [",0.5,0.25", "0.5,0.25,"])
def test_a_first_vector_that_lacks_a_cell_is_not_taken_for_a_header(tmp_path, first):
    path = written(tmp_path / "v.csv", first + "\n0.5,0.25,0.75" * 7)
    with pytest.raises(cmr.InputError, match="the vector of row 1 is not finite"):
        cmr.load(NUMBERED, vectors=path)
