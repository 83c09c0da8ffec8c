"""Values that other people's code gave on real experiments."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cmr
from cmr import analysis
from cmr.analysis import measure


def test_the_93_statistics_of_polyn_2009(data_dir):
    golden = json.loads(
        (Path(__file__).parents[1] / "golden/polyn2009-statistics.json").read_text()
    )
    data = cmr.load("polyn2009", group="full")
    ours = np.concatenate([np.ravel(each(data).mean) for each in analysis.POLYN2009])
    assert len(ours) == 93
    assert np.abs((ours - golden["mean"]) / golden["se"]).max() < 0.6


@pytest.mark.parametrize(
    ("label", "cells", "expected"),
    [
        ("prior_list_intrusions", ..., 0.23778),
        ("prior_list_intrusions[skip_lists=3]", ..., 0.25309),
        ("intrusion_recency", ..., [0.41067, 0.10257, 0.06404]),
        ("intrusion_recency[pooled=true]", ..., [80 / 205, 21 / 205, 14 / 205]),
        ("repetitions", ..., 0.18889),
        ("extra_list_intrusions", ..., 0.25889),
        ("spc", [0, 9], [0.46111, 0.95111]),
        ("pfr", 9, 0.44706),
        ("lag_crp", [4, 6], [0.29407, 0.50794]),
    ],
)
def test_kahana_2002(label, cells, expected, data_dir):
    data = cmr.load(data_dir / "cmr2/K02_data.txt")
    assert_allclose(measure(label)(data).mean[cells], expected, atol=5e-6)


def test_words_studied_twice(data_dir):
    data = cmr.load(data_dir / "embam/repFR.mat")
    counts = [analysis.recall_count(data, where={"list_type": kind}).mean for kind in (1, 2, 3, 4)]
    assert_allclose(counts, [14.17857, 11.94762, 12.69524, 13.63810], atol=5e-6)
    data = data.select(list_type=4)
    # jaxcmr divides by all 420 lists, and we by the 416 that have a recall.
    pfr = analysis.pfr(data, pooled=True).mean * 416 / 420
    assert_allclose(analysis.spc(data).mean[[0, 39]], [0.63810, 0.30952], atol=5e-6)
    assert_allclose([pfr[0], pfr.sum()], [0.21190, 1.18333], atol=5e-6)
    assert_allclose(analysis.lag_crp(data).mean[[4, 6]], [0.17350, 0.27008], atol=5e-6)
    spaced = [0.43929, 0.48929, 0.46429, 0.54643, 0.55357, 0.57143, 0.54286, 0.61429, 0.57857]
    assert_allclose(analysis.spacing_curve(data).mean, [0.37279, *spaced], atol=5e-6)
