"""The released examples still run, and still find what they found."""

import json
import runpy
import sys

import pandas as pd
import pytest
from joblib import parallel_config

import cmr
from cmr.demo import generate_lists, polyn_similarity
from tests.released.conftest import BUDGET
from tests.released.frozen import FIRST


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(FIRST.folder / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("package", ["skopt", "scipy", "cma"])
def test_another_packages_optimizer_finds_the_true_values(run, package):
    printed = dict(line.split(" = ") for line in run(f"drive_with_{package}.py").splitlines())
    assert float(printed["encoding_drift_rate"]) == pytest.approx(0.6, abs=0.1)
    assert float(printed["recall_drift_rate"]) == pytest.approx(0.7, abs=0.1)


def test_the_coverage_script(run):
    with parallel_config(backend="sequential"):
        printed = run("coverage.py", "--experiments=1", "--samples=2", "--level=0.2")
    assert printed.count(" of 1, ") == 4


def test_the_comparison_script(run):
    design = {"shift_share": 0.5, "run_length": (2, 4), "similarity": polyn_similarity(40)}
    lists = generate_lists(6, 12, 8, **design).replace(recall_period=4000)
    cmr.io.save(cmr.CMR().simulate(lists, seed=0), "data.h5")
    run("compare_polyn.py", "--data=data.h5", "--folds=2", "--budget=4", "--out=out")
    table = pd.read_csv("out/comparison.csv", index_col="model")
    free = table["free"] - table["free"]["full"]
    assert free.to_dict() == {"full": 0, "pure_association": -1, "pure_disruption": -2}


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_the_notebook(monkeypatch):
    monkeypatch.setenv("CMR_NOTEBOOK_BUDGET", str(BUDGET))
    names = {}
    for cell in json.loads((FIRST.folder / "examples/polyn2009.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert (names["errors"]["test error"] > 0).all()
