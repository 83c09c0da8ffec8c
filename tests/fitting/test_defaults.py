"""What a fit changes of the published model, and what it never overrides."""

import numpy as np
import pytest

import cmr
from cmr import InputError
from cmr.fitting import make_loss
from cmr.models.accumulator import TABLE_1
from cmr.notes import of_kind
from cmr.studies import Population

POSITIONAL = {"stop_probability_scale", "stop_probability_growth"}


def test_published_fits_the_papers_parameters_with_no_departure(data):
    published = make_loss(cmr.CMR(), data, free="published")
    assert published.names == list(TABLE_1)
    assert published.model == cmr.CMR()
    assert not of_kind(published.notes, "departure")
    usual = make_loss(cmr.CMR(), data)
    departed = {name for note in of_kind(usual.notes, "departure") for name in note.names}
    assert departed == {*usual.names} - {*TABLE_1} != set()


def test_departures_are_saved_with_the_fit(plain):
    result = cmr.fit(cmr.LuceCMR(), plain, budget=16, best_of=1)
    assert result.model.stopping == "logistic"
    assert any("logistic" in each for each in result.departures)
    assert cmr.FitResult.from_dict(result.to_dict()).departures == result.departures


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (cmr.LuceCMR(), {"free": "published"}),
        (cmr.LuceCMR(stopping="positional"), {}),
        (cmr.LuceCMR(stop_probability_growth=0.35), {}),
        (cmr.LuceCMR(), {"free": ["default", "stop_probability_scale"]}),
        (cmr.LuceCMR(), {"bounds": {"stop_probability_growth": (0, 1)}}),
    ],
)
def test_choosing_anything_of_the_positional_rule_keeps_it(plain, model, options):
    loss = make_loss(model, plain, **options)
    assert loss.model.stopping == "positional"
    assert {name for name in loss.names if name.startswith("stop")} == POSITIONAL


def test_a_default_fit_follows_recall_counts_over_list_lengths():
    data = cmr.concat(
        [
            cmr.LuceCMR(stop_probability_growth=growth).simulate(
                cmr.StudyLists(length, 150), seed=0
            )
            for length, growth in {10: 0.9, 20: 0.45}.items()
        ]
    )
    simulated = cmr.fit(cmr.LuceCMR(), data, best_of=1).model.simulate(data, 20, seed=0)
    for length in (10, 20):
        seen, predicted = (
            (each.select(list_length=length).recalls > 0).sum(axis=1).mean()
            for each in (data, simulated)
        )
        assert predicted == pytest.approx(seen, abs=0.3)


def test_stopping_differs_by_what_another_parameter_differs_by(plain):
    data = plain.replace(fields={"pace": np.arange(len(plain)) % 2})
    names = make_loss(cmr.LuceCMR(), data, free=["default", "learning_rate[pace=1]"]).names
    assert "stop_log_odds[pace=1]" in names
    assert "stop_length_slope" not in names


def test_a_parameter_of_another_stop_rule_is_refused():
    assert cmr.LuceCMR(stop_log_odds=-1).stopping == "logistic"
    with pytest.raises(InputError, match="no effect under stopping='logistic'"):
        cmr.LuceCMR(stopping="logistic").replace(stop_probability_growth=0.2)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (cmr.LuceCMR(), "encoding_drift_rate[theta]"),
        (cmr.LuceCMR(stopping="support_ratio"), "stop_probability_growth"),
    ],
)
def test_a_sweep_covers_the_range_that_a_fit_searches(model, name):
    lists = cmr.design(subjects=20, list_length=6, fields={"theta": {"normal": [0, 1]}})
    searched = cmr.LikelihoodLoss(model, model.simulate(lists, seed=0), free=[name]).bounds[0]
    swept = cmr.studies.sweep(model, lists, [name], steps=2, repeats=1, jobs=1).to_frame()[name]
    assert (swept.min(), swept.max()) == searched


def test_a_population_spreads_a_slope_over_both_signs():
    lists = cmr.design(subjects=500, list_length=6, fields={"theta": {"normal": [0, 1]}})
    name = "encoding_drift_rate[theta]"
    drawn = Population(cmr.LuceCMR(**{name: 0.05}), {name: 0.1}).draw(lists, seed=0)[name]
    assert (drawn < 0).mean() == pytest.approx(0.31, abs=0.07)


def test_a_spread_or_a_level_that_reaches_no_list_is_refused():
    lists = cmr.design({"a": {}, "b": {}}, subjects=4, lists=5, list_length=8)
    names = cmr.models.per_condition("primacy_scale", "condition", lists)
    data = cmr.LuceCMR().simulate(lists, seed=0)
    fitted = cmr.fit(cmr.LuceCMR(), data, free=names, budget=16, best_of=1).model
    typo = "encoding_drift_rate[condition=A]"
    for make in (
        lambda: Population(fitted, {"primacy_scale": 1}),
        lambda: Population(fitted, {typo: 0.1}),
        lambda: fitted.replace(**{typo: 0.1}),
    ):
        with pytest.raises(InputError, match=r"unknown condition|every list"):
            make().simulate(lists, seed=0)


def test_a_fit_frees_the_drift_of_each_pause_or_refuses_it():
    curve = [cmr.analysis.Curve.from_summary("spc", [0.7, 0.5, 0.5, 0.5], sem=0.03, n=20)]
    delayed = cmr.design(delay_ms=16_000, lists=10, list_length=4)
    both = cmr.design({"now": {}, "later": {"delay_ms": 8000}}, lists=10, list_length=4)
    assert "retention_drift_rate" in make_loss(cmr.LuceCMR(), delayed, measures=curve).names
    names = make_loss(cmr.CMR(), both, measures=curve).names
    assert "retention_drift_rate[delay_ms=8000]" in names
    with pytest.raises(InputError, match="no value of retention_drift_rate"):
        make_loss(cmr.LuceCMR(), delayed, measures=curve, free=["learning_rate"])
    with pytest.raises(InputError, match="no value of retention_drift_rate"):
        make_loss(cmr.LuceCMR().hold(retention_drift_rate=0.5), both, measures=curve)
    with pytest.raises(InputError, match="no value of retention_drift_rate"):
        cmr.fitting.CurveLoss(cmr.LuceCMR(), delayed, measures=curve)
    bounds = {"retention_drift_rate": (0.1, 0.9)}
    assert (0.1, 0.9) in make_loss(cmr.LuceCMR(), delayed, measures=curve, bounds=bounds).bounds
    given = cmr.LuceCMR(retention_drift_rate=0.8)
    assert make_loss(given, delayed, measures=curve, free="published").model == given


def test_cmr2_refuses_distractors_which_it_cannot_represent():
    spaced = cmr.design(distractor_ms=16_000, lists=3, list_length=6, words=50, recall_period=5000)
    with pytest.raises(InputError, match="CMR2 cannot represent"):
        cmr.CMR2().simulate(spaced)


def test_paired_contrasts_are_fitted_for_fields_that_vary_within_subjects(data):
    data = data.replace(fields={**data.fields, "group": data.subject % 2, "age": data.subject + 1})
    free = [
        *cmr.models.per_condition("encoding_strength", "condition", data),
        *("noise[list_type=1]", "leak[group=1]", "inhibition[age]"),
    ]
    measures = make_loss(cmr.CMR(), data, free=free).objective.measures
    assert [each.label for each in measures if each.name == "recall_gain"] == [
        "recall_gain[level=2]",
        "recall_gain[field=list_type,level=1]",
    ]


def test_an_effect_keeps_its_sign_when_the_model_misses_the_level_of_recall():
    # Subjects differ far more than the two kinds of word do, and the model recalls too much.
    fields = {"emotional": {"shuffle": [0, 1] * 5}}
    lists = cmr.design(subjects=10, lists=60, list_length=10, recall_period=8000, fields=fields)
    name = "encoding_strength[emotional=1]"
    people = Population(cmr.CMR(semantic_match=0, **{name: 1.15}), {"time_constant": 150})
    data = people.simulate(lists, seed=0)
    result = cmr.fit(cmr.CMR(time_constant=450), data.replace(times=None), free=[name])
    seen, predicted = (
        cmr.analysis.recall_gain(each, field="emotional", level=1)
        for each in (data, result.model.simulate(data, 20, seed=0))
    )
    assert seen.mean > 2 * seen.sem
    assert predicted.mean == pytest.approx(seen.mean, abs=2 * seen.sem)


@pytest.mark.parametrize(("field", "has_slope"), [("list_length", 0), ("named", 0), ("odd", 1)])
def test_a_length_slope_is_not_freed_beside_a_stop_level_for_each_length(field, has_slope):
    lengths = np.repeat([6, 12], 20)
    fields = {"named": lengths, "odd": 6 + 6 * (np.arange(40) % 2)}
    data = cmr.LuceCMR().simulate(cmr.StudyLists(lengths, fields=fields), seed=0)
    free = ["default", f"encoding_drift_rate[{field}=12]"]
    names = cmr.fitting.make_loss(cmr.LuceCMR(), data, free=free).names
    assert f"stop_log_odds[{field}=12]" in names
    assert names.count("stop_length_slope") == has_slope


@pytest.mark.parametrize(
    ("lengths", "field", "has_slope"),
    [([6, 12], "named", 0), ([6, 9, 12], "list_length", 0), ([6, 12], "odd", 1)],
)
def test_a_length_slope_is_not_freed_beside_a_stop_slope_on_length(lengths, field, has_slope):
    lengths = np.repeat(lengths, 20)
    fields = {"named": lengths, "odd": np.arange(len(lengths)) % 2}
    data = cmr.LuceCMR().simulate(cmr.StudyLists(lengths, fields=fields), seed=0)
    names = make_loss(cmr.LuceCMR(), data, free=["default", f"encoding_drift_rate[{field}]"]).names
    assert f"stop_log_odds[{field}]" in names
    assert names.count("stop_length_slope") == has_slope
