"""What a fit says of itself, once it has been set beside the data."""

import datetime
import json
import re

import numpy as np
import pytest

import cmr
from cmr.notes import of_kind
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


def two_paces(model, slower, between=False):
    """Twenty subjects, whose slow lists have the values in `slower`."""
    subject = np.arange(400) // 20
    pace = np.where((subject if between else np.arange(400)) % 2, "slow", "fast")
    lists = cmr.StudyLists(10, subject=subject, recall_period=8000, fields={"pace": pace})
    values = {f"{name}[pace=slow]": value for name, value in slower.items()}
    return model.replace(**values).simulate(lists, seed=1)


def pooled(result):
    return of_kind(result.notes, "pooled")


LUCE = cmr.LuceCMR(stopping="logistic")


@pytest.mark.parametrize(
    ("model", "slower", "between"),
    [
        (LUCE, {"stop_log_odds": -1.0}, False),
        (LUCE, {"stop_log_odds": -1.0}, True),
        (cmr.CMR(semantic_match=0), {"encoding_strength": 2.0}, False),
    ],
)
def test_a_pooled_effect_is_noted_with_the_free_that_models_it(model, slower, between):
    data = two_paces(model, slower, between)
    usual = ["stop_log_odds"] if model.has_likelihood else ["noise"]
    (note,) = pooled(cmr.fit(model, data, free=usual, **QUICK))
    assert note.names == ("pace",)
    _, *advised = json.loads(re.search(r"free=(.*)\.$", note)[1])
    assert advised == [f"{name}[pace=slow]" for name in slower]
    result = cmr.fit(model, data, free=[*usual, *advised], **QUICK)
    assert not pooled(result)
    gain = cmr.analysis.measure("recall_count[pace=slow] - recall_count[pace=fast]")
    predicted = gain(result.model.simulate(data, 20, seed=2)).mean
    assert predicted == pytest.approx(gain(data).mean, abs=2 * gain(data).sem)


def test_a_pooled_effect_of_a_per_item_field_is_noted_until_it_is_modelled():
    rng, name = np.random.default_rng(0), "encoding_strength[emotional=1]"
    fields = {each: rng.integers(2, size=(600, 10)) for each in ("emotional", "colour")}
    lists = cmr.StudyLists(10, subject=np.arange(600) // 30, fields=fields)
    data = LUCE.replace(**{name: 2.0}).simulate(lists, seed=1)
    (note,) = pooled(cmr.fit(LUCE, data, free=TWO, **QUICK))
    assert note.names == ("emotional",)
    assert note.endswith(f'free=["default", "{name}"].')
    assert not pooled(cmr.fit(LUCE, data, free=[*TWO, name], **QUICK))


def test_dates_positions_and_outcomes_are_not_taken_for_conditions():
    truth = LUCE.replace(primacy_scale=15)
    data = truth.simulate(cmr.StudyLists(10, subject=np.arange(600) // 30), seed=1)
    fields = {
        "date": [datetime.date(2020, 1, 1 + row // 30) for row in range(600)],
        "early": np.tile(np.arange(10) < 3, (600, 1)),
        "said": (data.recalls[:, :, None] == np.arange(1, 11)).any(axis=1),
    }
    result = cmr.fit(LUCE, data.replace(fields=fields), free=TWO, **QUICK)
    assert result.misses
    assert not pooled(result)


def test_bookkeeping_and_other_names_for_a_modelled_field_get_no_note():
    data = two_paces(LUCE, {"stop_log_odds": -1.0})
    slow = data.fields["pace"] == "slow"
    renamed = data.replace(fields={"session": slow + 1, "Block_No": slow + 1})
    assert not pooled(cmr.fit(LUCE, renamed, free=TWO, **QUICK))
    twinned = data.replace(fields={"pace": data.fields["pace"], "seconds": slow + 1})
    assert not pooled(cmr.fit(LUCE, twinned, free=["learning_rate[pace=slow]"], **QUICK))


def test_arbitrary_groups_of_unlike_subjects_get_no_note():
    rng, subject = np.random.default_rng(0), np.arange(1200) // 100
    labels = {f"label{k}": rng.permutation(np.arange(12) % 2)[subject] for k in range(20)}
    own = {f"stop_log_odds[subject={k}]": x for k, x in enumerate(rng.normal(-2, 1, 12))}
    data = LUCE.replace(**own).simulate(cmr.StudyLists(10, subject=subject, fields=labels), seed=1)
    assert not pooled(cmr.fit(LUCE, data, free=["stop_log_odds"], **QUICK))


def test_a_field_that_only_names_list_lengths_gets_no_note():
    length = np.tile([6, 14], 100)
    lists = cmr.StudyLists(length, subject=np.arange(200) // 10, fields={"kind": length})
    data = LUCE.replace(stop_length_slope=-2).simulate(lists, seed=1)
    assert not pooled(cmr.fit(LUCE, data, free=TWO, **QUICK))


def test_missing_values_of_a_covariate_are_counted(plain):
    theta = np.tile([1.0, 3.0], (len(plain), 4))
    theta[:7, :2] = np.nan
    data = plain.replace(fields={"theta": theta})
    result = cmr.fit(cmr.LuceCMR(), data, free=["encoding_strength[theta]"], **QUICK)
    text = "theta is missing for 14 items. encoding_strength[theta] takes the field's mean there"
    assert f"{text}, 2.00." in result.notes


def test_a_field_that_names_serial_positions_is_no_condition_whatever_the_lengths():
    lengths = np.repeat([4, 6], 3)
    last_two = (np.arange(6) >= lengths[:, None] - 2).astype(int)
    shifting = (np.arange(6) + np.arange(6)[:, None]) % 2
    lists = cmr.StudyLists(lengths, fields={"last_two": last_two, "shifting": shifting})
    assert cmr.fitting.fields.condition_fields(lists) == ["shifting"]
