"""Effects of groups and covariates under partial pooling."""

import json
from dataclasses import replace
from pathlib import Path

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import cmr
from cmr import InputError, LuceCMR
from cmr.fitting import LikelihoodLoss
from cmr.studies import Population, fit_each
from cmr.studies.population import simulate_each
from tests.cli.conftest import experiment, here, refusal, run  # noqa: F401

# ruff: noqa: F811 (the imported fixtures are used by name)

MODEL = LuceCMR(stopping="logistic")
FREE = ["encoding_drift_rate", "stop_log_odds"]
GROUP, AGE = np.array(["old", "mid", "young"] * 8), np.linspace(20, 80, 24)
DRIFT = 0.65 + 0.15 * (GROUP == "young") + np.random.default_rng(0).normal(0, 0.03, 24)
STOP = -2 + 0.03 * AGE + np.random.default_rng(1).normal(0, 0.3, 24)


def pool(data, **options):
    return fit_each(MODEL, data, **{"pooling": "partial", "free": FREE, "threads": 1} | options)


@pytest.fixture(scope="module")
def data():
    subject = np.arange(24).repeat(20)
    fields = {"group": GROUP[subject], "age": AGE[subject], "cue": np.arange(480) % 2}
    fields |= {"months": 12 * AGE[subject], "rare": subject < 2, "site": np.ones(480)}
    fields["score"] = np.where(subject, subject, np.nan)
    lists = cmr.StudyLists(10, subject=subject, fields=fields)
    models = [LuceCMR(**dict(zip(FREE, each, strict=True))) for each in np.c_[DRIFT, STOP]]
    return simulate_each(models, subject, lists, 1, 0, 1)


@pytest.fixture(scope="module")
def pooled(data):
    return pool(data, between=["group", "age"])


def regression_of_separate_fits(data):
    """The effects by least squares, on each subject's maximum of the likelihood over a grid."""
    best = []
    for name, grid in zip(FREE, np.linspace([0.3, -3], [0.99, 2], 200).T, strict=True):
        scores = LikelihoodLoss(MODEL, data, free=name).log_likelihoods(grid[:, None])
        best.append(grid[scores.reshape(len(grid), 24, -1).sum(axis=2).argmax(axis=0)])
    design = np.column_stack([GROUP == "old", GROUP == "young", AGE, np.ones(24)])
    return np.linalg.lstsq(design, np.transpose(best))[0][:3].T.ravel()


def test_effects_are_in_the_parameters_own_units(data, pooled):
    table = pooled.effects()
    assert table["term"].tolist() == ["group=old vs mid", "group=young vs mid", "age"] * 2
    assert (abs(table["estimate"] - regression_of_separate_fits(data)) < table["se"]).all()
    assert (abs(table["estimate"] - [0, 0.15, 0, 0, 0, 0.03]) < 3 * table["se"]).all()
    assert (table["low"][[1, 5]] > 0).all()
    assert (table["ess"] >= 400).all() and (table["rhat"] <= 1.05).all()
    assert (pooled.effects(0.5)["low"] > table["low"]).all()


def test_the_summary_is_of_all_groups_together(pooled):
    summary = pooled.summary()
    for kind, truth in {"mean": np.mean, "sd": np.std}.items():
        misses = abs(summary[kind] - truth([DRIFT, STOP], axis=1))
        assert (misses < 3 * summary[f"{kind}_se"]).all()
    [pair] = pooled.correlations().itertuples()
    assert abs(pair.estimate - np.corrcoef(DRIFT, STOP)[0, 1]) < 3 * pair.se


def test_the_table_of_subjects_has_their_own_fields(pooled):
    table = pooled.to_frame()
    assert table["group"].tolist() == GROUP.tolist() and table["age"].tolist() == AGE.tolist()
    assert "score" in table and "cue" not in table
    assert table[f"{FREE[1]}_reliability"].between(0.5, 1).all()


def test_the_draws_export_to_arviz(pooled):
    draws = pooled.to_arviz()
    assert draws.posterior["value"].dims == ("chain", "draw", "subject", "parameter")
    found = arviz_stats.ess(draws, var_names="effect")["effect"].to_numpy().ravel()
    np.testing.assert_allclose(found, pooled.effects()["ess"])


def test_a_saved_study_keeps_its_effects_and_correlations(pooled, tmp_path):
    pooled.save(path := tmp_path / "study.json")
    assert json.loads(path.read_text())["effects"] == pooled.effects().to_dict("records")
    [[correlation]] = (row.values() for row in Population.load(path).correlations.values())
    assert correlation == pytest.approx(pooled.correlations()["estimate"][0])


def test_the_plots_draw_every_effect_and_subject(pooled):
    effects, groups, ages = Figure().subplots(3)
    cmr.plot.studies.effects(pooled, "group=young vs mid", effects)
    assert effects.lines[0].get_xdata()[0] == pytest.approx(0.15 / DRIFT.std(), rel=0.35)
    cmr.plot.studies.values_by_field(pooled, FREE[0], "group", groups)
    assert [len(line.get_xdata()) for line in groups.lines] == [8, 8, 8]
    cmr.plot.studies.values_by_field(pooled, FREE[0], "age", ages)
    np.testing.assert_array_equal(ages.lines[0].get_xdata(), AGE)


def test_what_has_not_converged_is_withheld(data, tmp_path, monkeypatch):
    monkeypatch.setattr("cmr.studies.posterior.LEAST_ESS", 1000)
    monkeypatch.setattr("cmr.studies.pooled_likelihood.MAX_RHAT", 0)
    found = pool(data[:240], between="group", max_draws=1)
    [rough] = (note for note in found.notes if "disagree about 12 of 12 groups" in note)
    assert "subject 3, subject 4 and 7 more." in rough
    assert found.effects()[["estimate", "se", "low", "high"]].isna().all(axis=None)
    assert found.summary()[["mean", "sd", "median"]].isna().all(axis=None)
    assert any(note.startswith("Withheld") for note in found.notes)
    with pytest.raises(InputError, match="raise max_draws"):
        _ = found.population
    found.save(tmp_path / "study.json")
    with pytest.raises(InputError, match="withheld"):
        Population.load(tmp_path / "study.json")


@pytest.mark.parametrize("kind", ["correlation", "common"])
def test_a_population_needs_every_value_that_it_holds(pooled, kind):
    posterior = pooled.distribution.posterior
    assert posterior.has_population
    apart = posterior.draws.correlation + np.arange(4)[:, None, None]
    assert not replace(posterior, draws=posterior.draws._replace(**{kind: apart})).has_population


def test_sampling_goes_on_while_the_chains_disagree_about_a_subject(data, monkeypatch):
    monkeypatch.setattr("cmr.studies.posterior.Posterior.is_enough", True)
    monkeypatch.setattr("cmr.studies.pooled_likelihood.MAX_RHAT", 0)
    assert pool(data[:80], max_draws=500).outcome.settings["draws"] >= 500


def test_the_choice_sensitivity_is_common_to_all_unless_it_is_named(data, monkeypatch):
    few, names = data[:80], ["choice_sensitivity", "shared_support"]
    model = LuceCMR().hold(*(name for name in LuceCMR().parameters if name not in names))
    found = fit_each(model, few, pooling="partial", max_draws=500)
    assert found.free == ["shared_support"]
    [common] = found.tables()["common"].itertuples()
    assert abs(common.estimate - MODEL.choice_sensitivity) < 3 * common.se
    for each in (*found.fits.values(), found.population):
        assert each.model.choice_sensitivity == pytest.approx(common.estimate)
    draws = found.to_arviz().posterior
    support = draws["value"].mean("subject")
    assert np.corrcoef(np.ravel(draws["common"]), np.ravel(support))[0, 1] > 0.3
    monkeypatch.setattr("cmr.studies.posterior.LEAST_ESS", 1000)  # so that it is withheld
    notes = fit_each(model, few, pooling="partial", max_draws=1).notes
    assert any("share one choice_sensitivity (not converged)" in note for note in notes)
    assert pool(few, free=names, max_draws=1, best_of=1).free == names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"between": "gruop"}, "did you mean 'group'"),
        ({"between": "cue"}, "varies within a subject"),
        ({"between": "site"}, "the same site"),
        ({"between": "rare"}, "too few subjects have rare=True"),
        ({"between": "score"}, r"score\[0\] is nan"),
        ({"between": "subject"}, "not 'subject' itself"),
        ({"between": ["age", "months"]}, "cannot be told apart"),
        ({"between": 3}, "names of fields"),
        ({"between": "group", "free": "learning_rate[group=old]"}, "already lets"),
        ({"between": "group", "by": ["subject", "cue"]}, "leave by out"),
        ({"between": "group", "loss": "moments"}, "result.contrast"),
        ({"between": "group", "pooling": "none"}, "pooling='partial'"),
        ({"max_draws": 0}, "max_draws must be"),
        ({"max_draws": 10, "pooling": "none"}, "leave it out"),
    ],
)
def test_a_design_that_is_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        pool(data, **options)


def test_the_command_does_it_all(data, run, refusal):
    cmr.io.save(data[:240], "groups.csv")
    command = "fit-each groups.csv --pooling partial --between group"
    assert "--model luce" in refusal(command)
    printed = run(f"{command} --model luce --free {FREE[0]} --out found")
    assert "group=young vs mid" in printed and "effects.csv" in printed
    assert pd.read_csv("found/effects.csv")["low"][1] > 0
    assert "Subjects by group" in Path("found/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("lengths", "has_slope"), [([6] * 16 + [10] * 16, 0), ([6, 10] * 16, 1)])
def test_a_length_slope_is_pooled_only_if_a_subject_has_two_lengths(lengths, has_slope):
    data = cmr.LuceCMR().simulate(cmr.StudyLists(lengths, subject=np.arange(32) // 4), seed=0)
    network = [name for name, each in cmr.LuceCMR.declarations.items() if each.free]
    model = cmr.LuceCMR().hold(*(name for name in network if not name.startswith("stop")))
    pooled = cmr.studies.fit_each(model, data, pooling="partial", max_draws=1, progress=False)
    assert "stop_log_odds" in pooled.to_frame()
    assert ("stop_length_slope" in pooled.to_frame()) == has_slope
