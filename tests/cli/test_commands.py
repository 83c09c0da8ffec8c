import inspect
import socket
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cmr
from cmr.cli.data_options import DataOptions


def test_version(run):
    assert run("--version").startswith(f"cmr {cmr.__version__}")


def test_every_option_of_load_is_a_flag():
    flags = {field.name for field in fields(DataOptions)} - {"files", "where"}
    assert flags == inspect.signature(cmr.load).parameters.keys() - {"data"}


@pytest.mark.parametrize("command", ["fit", "analyze", "simulate"])
def test_a_missing_file_is_named(refusal, command):
    assert "nothing.csv" in refusal(command, "nothing.csv")


def test_a_failed_download_says_what_to_do(refusal, monkeypatch, tmp_path_factory):
    import pooch

    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.delenv("CMR_DATA_DIR", raising=False)
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(pooch, "os_cache", lambda _: cache)
    monkeypatch.setattr(pooch.HTTPDownloader, "__call__", offline)
    assert "CMR_DATA_DIR" in refusal("fit polyn2009")


def test_demo_needs_no_network_and_says_what_it_fitted(run, monkeypatch):
    monkeypatch.delenv("CMR_DATA_DIR", raising=False)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    run("demo --budget 16")
    page = Path("cmr-demo/report.html").read_text(encoding="utf-8")
    assert "Polyn, Norman and Kahana (2009)" in page
    assert "generated similarities" in page
    assert len(cmr.FitResult.load("cmr-demo/fit.json").free) == 17


def test_analyze_writes_the_measures(run, experiment):
    assert "Lists          24" in run("analyze data.h5 --where list_type=2 --out a")
    table = pd.read_csv("a/measures.csv")
    expected = cmr.analysis.spc(experiment.select(list_type=2)).mean
    np.testing.assert_allclose(table.query("measure == 'spc'")["mean"], expected)
    assert {"semantic_crp", "irt", "source_factor"} <= set(table["measure"])
    assert set(pd.read_csv("a/by_subject.csv")["subject"]) == {1, 2, 3, 4}


def test_labels_and_names_stay_text(run, experiment):
    labels = np.array(["=1+1", "<b>a,b</b>", "$x_$", "007"])
    cmr.io.save(experiment.replace(subject=labels[experiment.subject - 1]), "a&b.h5")
    run("analyze a&b.h5 --out a --where subject==1+1,$x_$ --measure", 'spc[subject="$x_$"],pfr')
    assert set(pd.read_csv("a/by_subject.csv")["subject"]) == {"'=1+1", "$x_$"}
    run("analyze a&b.h5 --out b --measure recall_count --where subject=<b>a,b</b>")
    page = Path("b/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;a,b" in page
    assert "a&amp;b.h5" in page
    assert "<b>" not in page
    run("analyze a&b.h5 --out c --measure recall_count --where subject=007")
    assert set(pd.read_csv("c/by_subject.csv")["subject"]) == {"'007"}


@pytest.mark.parametrize("out", ["sim.csv", "sim.h5"])
def test_simulate_gives_what_the_saved_model_does(run, refusal, experiment, out):
    result = cmr.fit(cmr.CMR(), experiment, budget=16, repeats=1, free=["noise"])
    result.save("fit.json")
    command = f"simulate data.h5 --parameters fit.json --repeats 2 --seed 4 --out {out}"
    assert "--transfer" in refusal(f"{command} --recall-period 5000")
    run(command)
    expected = cmr.analysis.valid_recalls(result.model.simulate(experiment, 2, 4))
    np.testing.assert_array_equal(cmr.analysis.valid_recalls(cmr.load(out)), expected)
    assert "--overwrite" in refusal(command)
    run(f"{command} --recall-period 5000 --transfer --overwrite")
    assert np.nanmax(cmr.load(out).times) < 5000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out sim.mat", ".csv"),
        ("--parameters data.h5", "not JSON"),
        ("--parameters fit.json --model luce", "not both"),
        ("--repeats 0", "repeats"),
        ("--recall-period 90", " ms"),
    ],
)
def test_simulate_refuses(refusal, options, message):
    assert message in refusal(f"simulate data.h5 {options}")
