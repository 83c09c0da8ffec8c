import numpy as np
import pytest
from scipy.io import loadmat

import cmr
from cmr.fitting.records import has_fingerprint

STORED_FINGERPRINTS = {
    "polyn2009": "2c0ac2e20d54920f6871fc37321bf91054468929c304999cb4671e81a50bc8e6",
    "embam/data_asymFR3.mat": "fefa659f9b639d7f176762b56767604a3dcfa74c91b7f2c0ab29560d69c0acbe",
    "cmr2/K02_data.txt": "d96baceca2592fa1ca6024eb3e0c164f76cab739bfc36072f0e052d13b23100b",
    "bids": "29203414bdb27e6fdd9e9fdf3d1053912cdd1f1e6b6951dc24dfa618694c579d",
}


@pytest.mark.parametrize(
    ("name", "options", "lists", "length", "recalled"),
    [
        ("polyn2009/behavior.mat", {}, 1262, 24, 11.6173),
        ("polyn2009/behavior.mat", {"group": "co,sh"}, 1262, 24, 11.6173),
        ("polyn2009/behavior.mat", {"group": "full"}, 1394, 24, 11.4598),
        ("embam/data_asymFR3.mat", {}, 984, 12, 6.4492),
        ("jaxcmr/HealeyKahana2014.h5", {}, 14112, 16, 9.7397),
        ("murdock1962/fr10-2.txt", {}, 1200, 10, 6.3967),
        ("murdock1962/fr20-1.txt", {}, 1200, 20, 6.8167),
        ("murdock1962/fr40-1.txt", {}, 1200, 40, 8.1083),
        ("cmr2/K02_data.txt", {}, 900, 10, 5.4289),
        ("bids", {}, 24, 24, 9.5833),
        ("bids/sub-LTP093_ses-0_task-ltpFR2_events.tsv", {}, 24, 24, 9.5833),
    ],
)
def test_right_values(data_dir, name, options, lists, length, recalled):
    data = cmr.load(data_dir / name, **options)
    assert data.list_length.tolist() == [length] * lists
    valid = np.mean([len(set(row[row > 0].tolist())) for row in data.recalls])
    assert valid == pytest.approx(recalled, abs=5e-5)


def test_polyn_by_name_is_its_two_files(polyn, data_dir):
    folder = data_dir / "polyn2009"
    by_path = cmr.load(
        folder / "behavior.mat", similarity=folder / "stimuli.mat", recall_period=90_000
    )
    assert by_path.fingerprint() == polyn.fingerprint()
    assert set(polyn.fields) == {"session", "list_type"}
    assert (polyn.mixed_sources == (polyn.fields["list_type"] == 2)).all()
    assert np.diff(polyn.source).min() == -1
    assert (np.diff(polyn.subject) >= 0).all()
    np.testing.assert_array_equal(polyn.similarity, loadmat(folder / "stimuli.mat")["sem_mat"])
    assert cmr.load("polyn2009", recall_period=None).recall_period is None


def test_the_course_dict_has_638_intrusions(data_dir):
    path = data_dir / "polyn2009/behavior.mat"
    full = loadmat(path, simplify_cells=True)["data"]["full"]
    course = {
        "presented_items": full["pres_itemnos"] - 1,
        "recalled_items": full["rec_itemnos"] - 1,
    }
    recalls = cmr.load(course).recalls
    assert (recalls == -1).sum() == 638
    np.testing.assert_array_equal(recalls, cmr.load(path, group="full").recalls)


def test_lists_that_repeat_words(data_dir):
    data = cmr.load(data_dir / "embam/repFR.mat")
    assert (len(data), len(set(data.subject))) == (1680, 35)
    right = {1: (40, 14.17857), 2: (20, 11.94762), 3: (20, 12.69524), 4: (34, 13.63810)}
    for list_type, (words, recalled) in right.items():
        part = data.select(list_type=list_type)
        assert {len(set(row)) for row in part.presented.tolist()} == {words}
        valid = np.mean([len(set(row[row > 0].tolist())) for row in part.recalls])
        assert valid == pytest.approx(recalled, abs=5e-6)
    data = cmr.load(data_dir / "embam/repFR.mat", drop_repeated_words=True)
    assert data.fields["list_type"].tolist() == [1] * 420


def test_the_intrusions_of_k02_are_traced(data_dir):
    data = cmr.load(data_dir / "cmr2/K02_data.txt")
    assert np.bincount(data.lists.sessions).tolist() == [30] * 30
    prior = extra = 0
    for row, (recalls, words) in enumerate(zip(data.recalls, data.recalled, strict=True)):
        earlier = set(data.presented[row - row % 30 : row].ravel())
        named = set(words[(recalls == -1) & (words >= 0)])
        prior += len(named & earlier)
        extra += len(named - earlier) + ((recalls == -1) & (words < 0)).sum()
    assert (prior, extra) == (214, 233)


@pytest.mark.parametrize(("name", "stored"), STORED_FINGERPRINTS.items())
def test_fits_of_the_first_release_still_know_their_data(data_dir, name, stored):
    data = cmr.load(name if name == "polyn2009" else data_dir / name)
    assert has_fingerprint(data, stored) and not has_fingerprint(data[1:], stored)
