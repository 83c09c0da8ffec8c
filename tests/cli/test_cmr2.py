"""Every command with --model cmr2."""

import json

import numpy as np
import pandas as pd
import pytest

import cmr

QUICK = "--model cmr2 --fix dt=250"
SEARCH = "--free interlist_drift_rate,context_threshold --budget 8 --repeats 1"


@pytest.fixture(scope="module")
def experiment():
    lists = cmr.StudyLists(
        presented=np.tile(np.arange(36).reshape(6, 6), (8, 1)),
        subject=np.repeat([1, 2], 24),
        fields={"session": np.arange(48) // 6 % 4, "cue": np.tile([1, 2], 24)},
        recall_period=20_000,
    )
    return cmr.CMR2(dt=250, interlist_drift_rate=0.4, threshold_boost=2).simulate(lists, seed=0)


def test_a_fit_holds_out_whole_sessions_and_can_be_simulated(run, here):
    printed = run(f"fit data.h5 {QUICK} {SEARCH} --out fit")
    assert "Fitting 24 of the 48 lists" in printed and "K02" in printed
    record = json.loads((here / "fit/fit.json").read_text())
    assert (record["model"], record["parameters"]["max_competitors"]) == ("cmr2", 40)
    assert "Prior-list intrusions" in (here / "fit/report.html").read_text(encoding="utf-8")

    run("simulate data.h5 --parameters fit/fit.json --repeats 3 --out simulated.csv")
    expected = cmr.FitResult.load("fit/fit.json").model.simulate(cmr.load("data.h5"), 3, seed=0)
    assert cmr.load("simulated.csv").recalled.max() == expected.recalled.max()
    assert cmr.analysis.prior_list_intrusions(cmr.load("simulated.csv")).mean == pytest.approx(
        cmr.analysis.prior_list_intrusions(expected).mean
    )
    run("recover data.h5 --parameters fit/fit.json --samples 2 --budget 4 --jobs 1 --out again")
    assert len(pd.read_csv("again/recovery.csv")) == 4


def test_externalized_recall_is_simulated_and_fitted(run, refusal, here):
    strict = "--fix externalized=true --fix context_threshold=0.35"
    run(f"simulate data.h5 {QUICK} {strict} --out said.csv")
    assert "externalized=true" in refusal(f"fit said.csv {QUICK} {SEARCH}")
    run(f"fit said.csv {QUICK} {SEARCH} --fix externalized=true --out fit")
    fitted = cmr.FitResult.load("fit/fit.json").objective_on(cmr.load("said.csv")).measures
    assert {"rejected_recalls", "rejected_intrusions"} <= {each.name for each in fitted}


@pytest.mark.parametrize(
    "command",
    [
        f"fit-each data.h5 {QUICK} {SEARCH}",
        f"fit-each data.h5 {QUICK} {SEARCH} --by session",
        f"bootstrap data.h5 {QUICK} {SEARCH} --samples 3",
        f"compare data.h5 --models cmr2,cmr2_l13 --fix dt=250 {SEARCH} --folds 2",
        f"sweep data.h5 {QUICK} --over noise=0.2,0.4 --measure prior_list_intrusions",
        f"batch data.h5 {QUICK} --samples 3",
    ],
    ids=lambda command: command.split()[0],
)
def test_the_studies_run(run, here, command):
    run(f"{command} --jobs 1 --out study")
    assert not json.loads((here / "study/study.json").read_text()).get("failures")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit data.h5 --where cue=1", "left out or reordered"),
        ("fit data.h5 --where subject=1 --where session=0", "give --all-lists"),
        ("fit-each data.h5 --by cue --jobs 1", "groups by cue would cut"),
    ],
)
def test_broken_sessions_are_refused(refusal, command, message):
    assert message in refusal(f"{command} {QUICK} {SEARCH}")


def test_a_recovery_uses_no_times_that_the_data_lack(experiment):
    def recovered(data):
        study = cmr.studies.recover(cmr.CMR2(dt=250), data, 2, budget=4, repeats=1, jobs=1)
        return set(study.to_frame()["parameter"])

    timed, untimed = recovered(experiment), recovered(experiment.replace(times=None))
    assert timed - untimed == {"time_constant", "start_delay"}
