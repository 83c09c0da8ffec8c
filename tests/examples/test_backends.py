import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest
from joblib import parallel_config
from threadpoolctl import threadpool_limits

import cmr
from cmr.demo import generate_lists, polyn_similarity

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        with threadpool_limits(1):
            runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize("package", ["skopt", "scipy", "cma"])
def test_another_packages_optimizer_finds_the_true_values(run, package):
    printed = dict(line.split(" = ") for line in run(f"drive_with_{package}.py").splitlines())
    assert float(printed["encoding_drift_rate"]) == pytest.approx(0.6, abs=0.1)
    assert float(printed["recall_drift_rate"]) == pytest.approx(0.7, abs=0.1)


def test_the_coverage_script(run):
    with parallel_config(backend="sequential"):
        printed = run("coverage.py", "--experiments=1", "--samples=2", "--level=0.2")
    assert "Stated confidence: 20.0%" in printed
    assert printed.count(" of 1, ") == 4


def test_the_comparison_script(run):
    design = {"shift_share": 0.5, "run_length": (2, 4), "similarity": polyn_similarity(40)}
    lists = generate_lists(2, 12, 8, **design).replace(recall_period=2000)
    cmr.io.save(cmr.CMR().simulate(lists), "data.h5")
    run("compare_polyn.py", "--data=data.h5", "--folds=2", "--budget=4", "--out=out")
    table = pd.read_csv("out/comparison.csv", index_col="model")
    assert table["free"].to_dict() == {"full": 13, "pure_association": 12, "pure_disruption": 11}
