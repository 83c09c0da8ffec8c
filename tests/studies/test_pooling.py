"""Subjects who differ: simulating them, and fitting them with partial pooling."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cmr
from cmr import InputError, LuceCMR
from cmr.fitting.records import Checkpoint, read_checkpoint
from cmr.studies import Population, fit_each, rounds
from cmr.studies.laplace import Normal
from cmr.studies.runner import Runner
from tests.cli.conftest import experiment, here, refusal, run  # noqa: F401
from tests.studies.conftest import lists_of

# ruff: noqa: F811 (the imported fixtures are used by name)

SPREAD = {"encoding_drift_rate": 0.08, "choice_sensitivity": 0.3, "stop_probability_growth": 0.06}
PEOPLE = Population(LuceCMR(), SPREAD)
LISTS = lists_of(range(30), 14, length=12)
POOLED = {"pooling": "partial", "free": list(SPREAD), "jobs": 1}


@pytest.fixture(scope="module")
def data():
    return PEOPLE.simulate(LISTS, seed=0)


@pytest.fixture(scope="module")
def pooled(data):
    return fit_each(LuceCMR(), data, **POOLED)


def test_values_have_the_given_mean_and_spread_within_their_range():
    spread = {"encoding_drift_rate": 0.2, "primacy_scale": 2, "learning_rate": 0}
    values = Population(LuceCMR(), spread).draw(lists_of(range(20_000), 1), seed=0)
    np.testing.assert_allclose(values.mean(), [0.75, 2, 0.4], rtol=0.03)
    np.testing.assert_allclose(values.std(), [0.2, 2, 0], rtol=0.03, atol=1e-12)
    assert values["encoding_drift_rate"].between(0, 1).all()


def test_each_subject_recalls_by_their_own_values_in_the_lists_order():
    people = Population(LuceCMR(), {"stop_probability_growth": 0.2})
    lists = cmr.StudyLists([6, 12] * 6, subject=list("cab") * 4)
    simulated = people.simulate(lists, repeats=500, seed=3)
    np.testing.assert_array_equal(simulated.subject, lists.subject.repeat(500))
    assert (simulated.recalls.max(axis=1) <= simulated.list_length).all()
    for subject, values in people.draw(lists, seed=3).iterrows():
        expected = LuceCMR(**values).simulate(lists.select(subject=subject), 500, seed=0)
        found = simulated.select(subject=subject)
        assert (found.recalls > 0).sum() == pytest.approx((expected.recalls > 0).sum(), rel=0.03)


@pytest.mark.parametrize(
    ("spread", "message"),
    [
        ({"lerning_rate": 0.1}, "did you mean"),
        ({"learning_rate": -1}, "0 or more"),
        ({"learning_rate": float("nan")}, "0 or more"),
        ({"learning_rate": 0.6}, "at most"),
        ({"start_drift_rate": 0.1}, "cannot vary"),
        ({"choice": 1}, "setting"),
        (0.1, "take dicts"),
    ],
)
def test_a_spread_that_is_refused(spread, message):
    with pytest.raises(InputError, match=message):
        Population(LuceCMR(start_drift_rate=0), spread)


def test_values_have_the_given_correlations():
    spread = {"encoding_drift_rate": 0.05, "learning_rate": 0.05, "primacy_scale": 0.3}
    people = Population(LuceCMR(), spread, None, {"primacy_scale": {"learning_rate": -0.7}})
    values = people.draw(lists_of(range(10_000), 1), seed=0)
    np.testing.assert_allclose(values.corr().iloc[2], [0, -0.7, 1], atol=0.03)
    np.testing.assert_allclose(values.std(), list(spread.values()), rtol=0.03)


@pytest.mark.parametrize(
    ("correlations", "message"),
    [
        (0.5, "dict of dicts"),
        ({"choice_sensitivity": {"learning_rate": 0.5}}, "no spread"),
        ({"choice_sensitivity": {"encoding_drift_rate": 2}}, "between -1 and 1"),
        ({"stop_probability_growth": dict.fromkeys(list(SPREAD)[:2], 0.9)}, "no population"),
    ],
)
def test_correlations_that_are_refused(correlations, message):
    with pytest.raises(InputError, match=message):
        Population(LuceCMR(), SPREAD, correlations=correlations)


def test_the_rounds_solve_a_normal_model():
    observed, error = np.random.default_rng(0).normal(1, np.hypot(0.8, 0.5), 400), 0.5

    def posterior(name, prior, guess, threads):
        covariance = 1 / (1 / prior.covariance + error**-2)
        mean = prior.mean / prior.covariance[0] + observed[int(name)] / error**2
        return Normal(covariance[0] * mean, covariance)

    saved = Checkpoint(None, {"study": "test"})
    names = [str(number) for number in range(400)]
    stage = lambda tasks: Runner(jobs=1).stage(saved, tasks)  # noqa: E731
    found = rounds.alternate(names, np.zeros(1), posterior, stage, 40).found
    assert found.location[0] == pytest.approx(observed.mean(), abs=0.02)
    assert found.scale[0] == pytest.approx(np.sqrt(observed.var() - error**2), abs=0.02)
    assert found.location_covariance[0, 0] == pytest.approx(observed.var() / 400, rel=0.1)


def test_pooling_finds_the_population_and_beats_separate_fits(data, pooled):
    truth, summary = PEOPLE.draw(LISTS, seed=0), pooled.summary().set_index("parameter")
    assert (abs(summary["mean"] - truth.mean()) < 3 * summary["mean_se"]).all()
    np.testing.assert_allclose(summary["sd"].iloc[[0, 2]], truth.std().iloc[[0, 2]], rtol=0.3)
    assert pooled.population.spread == summary["sd"].to_dict()
    assert summary["mean_ess"].min() >= 400
    # Reliability is the squared correlation of the estimates with the truth.
    achieved = pooled.to_frame()[list(SPREAD)].corrwith(truth) ** 2
    np.testing.assert_allclose(summary["reliability"].iloc[[0, 2]], achieved.iloc[[0, 2]], atol=0.2)

    def error(found):
        return (((found.to_frame()[list(SPREAD)] - truth) / truth.std()) ** 2).mean(
            axis=None
        ) ** 0.5

    apart = fit_each(LuceCMR(), data, free=list(SPREAD), budget=200, best_of=1, jobs=1)
    assert error(pooled) < 0.75 * error(apart)
    ends = np.array([list(each.intervals().values()) for each in pooled.fits.values()])
    assert 0.78 < np.mean((ends[..., 0] <= truth) & (truth <= ends[..., 1])) < 0.98
    with pytest.raises(InputError, match="pooling='partial'"):
        _ = apart.population


def test_the_result_simulates_each_subject_with_their_own_values(data, pooled):
    observed = cmr.analysis.recall_count(data).by_subject
    simulated = cmr.analysis.recall_count(pooled.simulate(repeats=20, seed=0)).by_subject
    assert (
        np.corrcoef(PEOPLE.draw(LISTS, seed=0)["stop_probability_growth"], simulated.ravel())[0, 1]
        < -0.8
    )
    table = pooled.predictions().query("measure == 'recall_count'")
    np.testing.assert_allclose(table["observed"], observed.ravel())
    np.testing.assert_allclose(table["model"], simulated.ravel(), atol=0.5)
    with pytest.raises(InputError, match="subject 99 has no fit"):
        pooled.simulate(lists_of([0, 99], 2), seed=0)


def test_accumulators_pool_too_and_lose_only_a_subject_with_too_few_lists():
    model, name = cmr.CMR(semantic_scale=0, shared_support=0.2), "time_constant"
    lists = lists_of(range(9), 20).replace(recall_period=8000)[:161]
    people = Population(model, {name: 80})
    found = fit_each(
        model, people.simulate(lists, seed=0), pooling="partial", free=name, budget=40, jobs=1
    )
    assert list(found.failures) == ["subject 8"]  # who has one list
    assert found.summary()["mean_se"].isna().all()
    table, truth = found.to_frame()[:8], people.draw(lists, seed=0)[name][:8]
    assert (abs(table[name] - truth) < 3.5 * table[f"{name}_se"]).all()
    assert table[f"{name}_se"].max() < truth.std()


def test_pooling_resumes_and_passes_over_a_subject_who_cannot_be_fitted(
    data, tmp_path, monkeypatch
):
    few = data.select(subject=range(6))
    few = few.replace(recalls=np.where(few.subject[:, None] == 2, 0, few.recalls))
    options = POOLED | {"free": ["encoding_drift_rate"]}
    unbroken, add, calls = fit_each(LuceCMR(), few, threads=1, **options), Checkpoint.add, []

    def interrupted(*given):
        calls.append(add(*given))
        if len(calls) in (3, 7):
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "add", interrupted)
    for _ in ("in warm-up", "after it"):
        with pytest.raises(KeyboardInterrupt):
            fit_each(LuceCMR(), few, checkpoint=tmp_path / "saved.json", **options)
    resumed = fit_each(LuceCMR(), few, threads=3, checkpoint=tmp_path / "saved.json", **options)
    assert resumed.fits == unbroken.fits
    assert len(calls) == len(read_checkpoint(tmp_path / "saved.json")[1]) + len(resumed.fits)
    assert list(resumed.failures) == ["subject 2"]
    assert len(resumed.simulate()) == 5 * 14


def test_a_subject_who_missed_a_condition_gets_the_groups_value(data):
    some = data[(data.subject < 6) & ((data.subject > 0) | (data.fields["session"] == 1))]
    free = [f"encoding_drift_rate[session={session}]" for session in (1, 2)]
    found = fit_each(LuceCMR(), some, **POOLED | {"free": free, "max_draws": 1})
    assert found.to_frame()[f"{free[1]}_se"].idxmax() == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pooling": "parital"}, "did you mean 'partial'"),
        ({"by": "session"}, "too few"),
        ({"free": "learning_rate[subject=1]"}, "belongs to one group"),
    ],
)
def test_pooling_that_is_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        fit_each(LuceCMR(), data, **POOLED | options)


def test_the_commands_fit_a_spread_and_simulate_it(run, refusal):
    name = "stop_probability_growth"
    cmr.io.save(LuceCMR().simulate(LISTS, seed=0), "alike.h5")
    run(f"simulate alike.h5 --model luce --spread {name}=0.15 --out unlike.h5")
    run(f"fit-each unlike.h5 --model luce --free {name} --pooling partial --jobs 1 --out p")
    assert pd.read_csv("p/summary.csv")["sd"][0] == pytest.approx(0.15, rel=0.35)
    assert "Data and model, by group" in Path("p/report.html").read_text(encoding="utf-8")
    run("simulate alike.h5 --population p/study.json --seed 1 --out new.h5")
    run(f"simulate alike.h5 --population p/study.json --fix {name}=0.35 --out fixed.h5")
    alike, fixed, new = (
        cmr.analysis.recall_count(cmr.load(f"{file}.h5")).sem for file in ("alike", "fixed", "new")
    )
    assert new > 2 * max(alike, fixed)
    assert "own model" in refusal("simulate alike.h5 --population p/study.json --model luce")
