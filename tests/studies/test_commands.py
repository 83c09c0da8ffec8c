import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import cmr
from cmr.fitting.records import read_checkpoint
from tests.cli.conftest import experiment, here, refusal, run  # noqa: F401
from tests.studies.conftest import lists_of

# ruff: noqa: F811 (the imported fixtures are used by name)

QUICK = "--model luce --free learning_rate,primacy_scale --budget 32 --jobs 1"


def test_bootstrap_and_its_finished_results(run, refusal):
    command = f"bootstrap data.h5 {QUICK} --samples 3 --out b"
    assert "too few for 95% intervals" in run(command)
    assert len(pd.read_csv("b/samples.csv")) == 3
    assert not list(Path("b").glob("checkpoint*"))
    assert "--overwrite" in refusal(command)


def test_recover_around_a_fit(run, experiment):
    fitted = cmr.fit(cmr.LuceCMR(), experiment, free={"learning_rate": (0.1, 0.3)}, budget=16)
    fitted.save("fit.json")
    run("recover data.h5 --parameters fit.json --spread 0 --samples 2 --budget 16 --jobs 1 --out r")
    table = pd.read_csv("r/recovery.csv")
    assert table["truth"].tolist() == pytest.approx([fitted.parameters["learning_rate"]] * 2)
    assert table["recovered"].between(0.1, 0.3).all()


def test_compare_named_models_and_a_file(run):
    Path("$a$ & <b>.toml").write_text("[fixed]\nnoise = 0.3\n")
    options = "--free noise,shift_drift_rate,leak --measure spc --repeats 1 --budget 16 --folds 2"
    options += " --bounds shift_drift_rate=0.2:0.8"
    run(
        f"compare data.h5 {options} --jobs 1 --out c --models",
        "cmr,pure_association,$a$ & <b>.toml",
    )
    table = pd.read_csv("c/comparison.csv", index_col="model")
    assert table["free"].to_dict() == {"cmr": 3, "pure_association": 2, "$a$ & <b>": 2}
    assert "$a$ &amp; &lt;b&gt;" in Path("c/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("fixed", ["--fix shift_drift_rate=0.5,noise=0.3", "--config shared.toml"])
def test_a_shared_value_leaves_alone_what_defines_a_model(run, fixed):
    Path("shared.toml").write_text("[fixed]\nshift_drift_rate = 0.5\nnoise = 0.3\n")
    options = "--free learning_rate --measure lag_crp --repeats 5 --budget 8 --folds 2 --jobs 1"
    run(f"compare data.h5 --models cmr,pure_association,luce {fixed} {options} --out c")
    models = json.loads(Path("c/study.json").read_text())["settings"]["models"]
    values = [each["model"]["parameters"] for _, each in models]
    assert [each["shift_drift_rate"] for each in values] == [0.5, 0, 0.5]
    assert [each.get("noise") for each in values] == [0.3, 0.3, None]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("simulate --fix learning_rate=0.1", "name one of learning_rate[session=1], learning"),
        ("recover --fix learning_rate=0.1", "shared value has no effect"),
        ("sweep --over learning_rate", "shared value has no effect"),
        ("recover --vary primacy_scale=session", "has no primacy_scale[session=1]"),
    ],
)
def test_an_option_that_a_saved_fit_would_override(refusal, group, command, message):
    cmr.io.save(group, "group.h5")
    free = ["learning_rate[session=1]", "learning_rate[session=2]"]
    cmr.fit(cmr.LuceCMR(), group, free=free, budget=8).save("fit.json")
    assert message in refusal(f"{command} group.h5 --parameters fit.json")


@pytest.mark.parametrize(
    "command", ["sweep --over noise --steps 2", "recover --samples 1 --budget 8"]
)
def test_a_fit_under_another_recall_period_needs_transfer(run, refusal, experiment, command):
    cmr.fit(cmr.CMR(), experiment, free=["noise"], repeats=1, budget=8).save("fit.json")
    command += " data.h5 --parameters fit.json --recall-period 7000 --repeats 1 --jobs 1 --out o"
    assert "--transfer" in refusal(command)
    run(f"{command} --transfer")
    assert Path("o/study.json").exists()


def test_sweep_and_batch(run):
    over = "--over noise=0.2:0.4 --over dt=50,100 --steps 3"
    run(f"sweep data.h5 {over} --measure recall_count --repeats 1 --jobs 1 --out s")
    table = pd.read_csv("s/sweep.csv")
    assert table["noise"].tolist() == pytest.approx([0.2, 0.2, 0.3, 0.3, 0.4, 0.4])
    assert table["dt"].tolist() == [50, 100] * 3
    run("batch data.h5 --free noise --bounds noise=0.2:0.3 --samples 5 --jobs 1 --out b")
    assert pd.read_csv("b/simulations.csv")["noise"].between(0.2, 0.3).tolist() == [True] * 5


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit-each data.h5 --by subjet", "did you mean 'subject'"),
        ("fit-each data.h5 --optimizer cmaa --jobs 1", "did you mean 'cma'"),
        ("compare data.h5 --model luce", "--models"),
        ("compare data.h5 --models cmr,cmr", "the same name"),
        ("sweep data.h5 --over noise=a:b", "noise=0.1:0.5"),
        ("sweep data.h5 --over noise --over noise", "twice"),
    ],
)
def test_refusals(refusal, command, message):
    assert message in refusal(command)


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_a_command_that_is_interrupted_and_then_killed_resumes(run, here):
    data = cmr.LuceCMR().simulate(lists_of(range(24), 20), seed=0)
    cmr.io.save(data, "many.h5")
    command = "fit-each many.h5 --model luce --free learning_rate --budget 160 --out f"
    environment = os.environ | {"PYTHONPATH": str(Path(cmr.__file__).parents[1])}

    def saved():
        files = here.glob("f/checkpoint-*.json")
        return next((read_checkpoint(file)[1] for file in files), {})

    def stopped(send, how):
        enough = len(saved()) + 2
        with subprocess.Popen(
            [sys.executable, "-m", "cmr", *command.split(), "--jobs", "2"],
            env=environment,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while len(saved()) < enough and process.poll() is None:
                time.sleep(0.005)
            send(process.pid, how)
            # The pipe closes only once the workers have ended too.
            return process.communicate(timeout=60)[1], process.returncode

    message, status = stopped(os.killpg, signal.SIGINT)
    assert status == 130
    assert message == "Interrupted. Progress is saved in f; run the same command to resume.\n"
    assert stopped(os.kill, signal.SIGTERM) == (message, 143)
    assert stopped(os.kill, signal.SIGKILL)[1] == -signal.SIGKILL
    before = saved()
    assert 4 <= len(before) < 24

    run(f"{command} --jobs 1")
    after = json.loads(Path("f/study.json").read_text())["results"]
    assert all(after[task] == each["result"] for task, each in before.items())
    options = {"free": ["learning_rate"], "budget": 160, "jobs": 1}
    unbroken = cmr.studies.fit_each(cmr.LuceCMR(), cmr.load("many.h5"), **options)
    assert [cmr.FitResult.from_dict(each) for each in after.values()] == list(
        unbroken.fits.values()
    )
