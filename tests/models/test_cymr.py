"""The softmax rule against cymr, run live."""

import numpy as np
import pytest
from cymr import cmr as cymr
from numpy.testing import assert_allclose

import cmr

LENGTH = 9
FLOOR = 1e-5
"""cymr raises the probability of any event to this."""

NAMES = {
    "B_enc": "encoding_drift_rate",
    "B_start": "start_drift_rate",
    "B_rec": "recall_drift_rate",
    "B_distract": "distractor_drift_rate",
    "B_retention": "retention_drift_rate",
    "Lfc": "learning_rate",
    "Acf": "shared_support",
    "P1": "primacy_scale",
    "P2": "primacy_decay",
    "X1": "stop_probability_scale",
    "X2": "stop_probability_growth",
    "T": "temperature",
}


def cymr_log_likelihood(model, data):
    definition, patterns = cymr.config_loc_cmr(LENGTH)
    definition.set_options(distraction=model.distractor_drift_rate > 0)
    values = {theirs: model.parameters[ours] for theirs, ours in NAMES.items()}
    values |= {"Afc": 0, "Dfc": 1 - model.learning_rate, "Lcf": 1}
    values["Dcf"] = model.item_support - model.shared_support
    study = {"input": [np.arange(LENGTH)], "item_index": [np.arange(LENGTH)]}
    recalls = [row[row > 0].astype(int) - 1 for row in data.recalls]
    return [
        cymr.CMR().likelihood_subject(
            study, {"input": [row], "item_index": [row]}, values, definition, patterns
        )[0]
        for row in recalls
    ]


@pytest.mark.parametrize("distractors", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_softmax_likelihood_matches_cymr(seed, distractors):
    rng = np.random.default_rng(seed)
    values = {name: rng.uniform(0.05, 0.95) for name in [*NAMES.values(), "item_support"]}
    # A warm rule and a stop probability from 0.001 to 0.4 keep events above cymr's floor.
    values["temperature"] += 0.9
    values["stop_probability_scale"] /= 50
    values["stop_probability_growth"] /= 2.5
    if not distractors:
        values |= {"distractor_drift_rate": 0, "retention_drift_rate": 0}
    model = cmr.LuceCMR(choice="softmax", **values)
    recalls = [rng.permutation(LENGTH)[:count] + 1 for count in range(LENGTH + 1)]
    data = cmr.RecallData(recalls, list_length=LENGTH)
    assert_allclose(model.log_likelihood(data), cymr_log_likelihood(model, data), rtol=1e-9)


def test_only_cymr_floors_an_unlikely_recall():
    model = cmr.LuceCMR(choice="softmax", temperature=0.02, stop_probability_scale=0.1)
    data = cmr.RecallData([[4]], list_length=LENGTH)
    floored = np.log(FLOOR * 0.1 * np.exp(model.stop_probability_growth))
    assert cymr_log_likelihood(model, data) == pytest.approx([floored])
    assert -np.inf < model.log_likelihood(data)[0] < floored - 10
