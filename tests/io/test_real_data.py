import numpy as np
import pytest
from scipy.io import loadmat

import cmr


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


def test_lists_that_repeat_words_are_refused_or_left_out(data_dir):
    with pytest.raises(cmr.InputError, match="row 1 of data studies item 170 twice"):
        cmr.load(data_dir / "embam/repFR.mat")
    data = cmr.load(data_dir / "embam/repFR.mat", drop_repeated_words=True)
    assert data.fields["list_type"].tolist() == [1] * 420
