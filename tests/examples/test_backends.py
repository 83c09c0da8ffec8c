import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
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


def test_the_comparison_script(run):
    design = {"shift_share": 0.5, "run_length": (2, 4), "similarity": polyn_similarity(40)}
    lists = generate_lists(2, 12, 8, **design).replace(recall_period=4000)
    cmr.io.save(cmr.CMR().simulate(lists, seed=0), "data.h5")
    run("compare_polyn.py", "--data=data.h5", "--folds=2", "--budget=4", "--out=out")
    table = pd.read_csv("out/comparison.csv", index_col="model")
    assert table["free"].to_dict() == {"full": 17, "pure_association": 16, "pure_disruption": 15}


def test_the_cmr2_script(run):
    words = np.tile(np.arange(20).reshape(5, 4), (6, 1))
    lists = cmr.StudyLists(presented=words, subject=np.arange(30) // 5, recall_period=5000)
    cmr.io.save(cmr.CMR2(interlist_drift_rate=0.2).simulate(lists, seed=0), "data.h5")
    printed = run("fit_cmr2.py", "data.h5", "--recall-period=5000", "--budget=4")
    assert printed.count("on the held-out sessions") == 2
    assert Path("cmr2.png").exists()


def test_the_spacing_script(run):
    lists = cmr.StudyLists(presented=[[0, 0, 1, 2, 1, 3]] * 40, fields={"list_type": [4] * 40})
    cmr.io.save(cmr.LuceCMR().simulate(lists, seed=0), "data.h5")
    assert "LuceCMR: [" in run("spacing_effect.py", "data.h5", "--budget=4")
    assert Path("spacing.png").exists()
