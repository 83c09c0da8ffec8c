"""What a fit says of itself, once it has been set beside the data."""

import re

import numpy as np
import pytest

import cmr
from cmr.report import assess, fit_summary

QUICK = {"best_of": 1, "budget": 200, "threads": 1}
TWO = ["encoding_drift_rate", "recall_drift_rate"]


@pytest.fixture(scope="module")
def alternating():
    """Everyone recalls the even positions and then the odd ones, which no CMR does."""
    order = [2, 4, 6, 8, 1, 3, 5, 7]
    recalls = [order[: 4 + row % 5] + [0] * (4 - row % 5) for row in range(200)]
    return cmr.RecallData(recalls, list_length=12, subject=np.arange(200) // 10)


@pytest.mark.parametrize("loss", ["likelihood", "curves"])
def test_a_fit_names_its_misses_whatever_its_loss(alternating, loss, tmp_path):
    result = cmr.fit(cmr.LuceCMR(), alternating, loss=loss, free=TWO, **QUICK)
    assert sum("does not describe these data" in note for note in result.notes) == 1
    assert len(result.misses) == 3
    (start,) = (each for each in result.misses if each.startswith("First recall"))
    assert re.search(r"too low at serial position 2 \(model 0\.\d+, data 1\.00\)", start)
    result.save(tmp_path / "fit.json")
    assert cmr.FitResult.load(tmp_path / "fit.json").misses == result.misses
    assert fit_summary(assess(result, alternating)).count("standard errors too") == 3


def test_a_true_model_seldom_has_a_miss():
    truth, lists = cmr.LuceCMR(), cmr.StudyLists(8, subject=np.arange(200) // 10)
    results = [
        cmr.fit(truth, truth.simulate(lists, seed=seed), free=TWO, **QUICK) for seed in range(20)
    ]
    assert not any("does not describe" in note for each in results for note in each.notes)
    # At 5% each, more than 4 of 20 has a probability of 0.003.
    assert sum(bool(each.misses) for each in results) <= 4
