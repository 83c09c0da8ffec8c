import json
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import cmr
from cmr.demo import generate_lists, generate_similarity, polyn_lists


def runs_of(sources):
    return np.diff([0, *(np.flatnonzero(np.diff(sources)) + 1), len(sources)])


def test_the_demos_lists_follow_the_design():
    lists = polyn_lists()
    assert (len(set(lists.subject)), lists.recall_period) == (45, 90_000)
    assert (lists.mixed_sources.reshape(45, -1).mean(axis=1) == 0.5).all()
    np.testing.assert_array_equal(lists.fields["list_type"] == 2, lists.mixed_sources)
    shifts = lists.source[lists.mixed_sources]
    runs = [runs_of(row) for row in shifts]
    assert {len(each) for each in runs} == {6, 7}
    assert set(np.concatenate(runs)) == {2, 3, 4, 5, 6}
    assert (shifts.sum(axis=1) == 12).all()
    within = lists.similarity[lists.presented[:, :, None], lists.presented[:, None, :]]
    pairs = within[:, ~np.eye(24, dtype=bool)]
    figures = [pairs.mean(), pairs.std(), np.median(pairs)]
    np.testing.assert_allclose(figures, [0.074, 0.083, 0.054], atol=0.003)


def test_every_way_of_cutting_a_list_is_equally_likely():
    lists = generate_lists(1, 2700, 8, shift_share=1, run_length=(1, 3), runs=(4, 4))
    counts = Counter(tuple(runs_of(row)) for row in lists.source)
    assert len(counts) == 9
    assert all(abs(count - 300) < 4 * 300**0.5 for count in counts.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shift_share": 2}, "from 0 to 1"),
        ({"shift_share": 1, "run_length": (4, 4)}, "cannot be cut"),
        ({"shift_share": 1, "runs": 3}, "fewest, most"),
        ({"similarity": np.eye(3)}, "needs 10 words"),
    ],
)
def test_an_impossible_design_is_refused(options, message):
    with pytest.raises(cmr.InputError, match=message):
        generate_lists(2, 2, 10, **options)


def test_similarities_need_values():
    with pytest.raises(cmr.InputError, match="finite"):
        generate_similarity(10, [np.nan])


def test_table_1_behaves_on_generated_lists_as_on_real_ones(polyn):
    # Which words fall at a position moves its recall, by 0.014 in one set of lists, so take eight.
    real = cmr.CMR().simulate(polyn, 32, seed=0)
    generated = [cmr.CMR().simulate(polyn_lists(seed), 8, seed) for seed in range(8)]
    for each in cmr.analysis.DEFAULT_MEASURES:
        error = np.mean([each(data).mean for data in generated], axis=0) - each(real).mean
        assert np.sqrt(np.nanmean(error**2)) < 0.025, each.label


def test_the_shipped_figures_are_what_the_script_makes(polyn):
    script = runpy.run_path(Path(__file__).parents[2] / "scripts" / "make_demo_figures.py")
    shipped = Path(cmr.demo.__file__).with_name("polyn2009.json")
    assert script["figures"](polyn) == json.loads(shipped.read_text())
