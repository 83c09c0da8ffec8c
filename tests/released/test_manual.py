"""The released manual's code and commands still run."""

import json
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import cmr
from cmr.cli import app
from cmr.demo import generate_lists, polyn_similarity
from tests.released.conftest import BUDGET
from tests.released.frozen import FIRST, SECOND, files


def run(code):
    names = {"__name__": "__main__"}
    exec(code, names)
    return names


PAGES = [each for each in files("manual/*") if each.values[0].blocks(each.values[1], "python")]


@pytest.mark.parametrize(("release", "page"), PAGES)
def test_a_pages_code_runs(release, page):
    run("\n".join(release.blocks(page, "python")))


def test_the_readmes_example():
    names = run(SECOND.blocks("README.md", "py")[0])
    assert len(names["simulated"]) == 20 * len(names["test"])
    assert names["result"].parameters != cmr.CMR().parameters


def test_polyns_files_load_by_path_as_they_do_by_name(polyn_folder):
    for name in ("behavior.mat", "stimuli.mat"):
        shutil.copyfile(polyn_folder / name, name)
    by_path = run("import cmr\n" + SECOND.blocks("data.md", "py")[0])["data"]
    assert by_path.fingerprint() == cmr.load("polyn2009").fingerprint()


def test_the_slurm_example_on_a_local_cluster(monkeypatch):
    distributed = pytest.importorskip("dask.distributed")
    bootstrap = cmr.studies.bootstrap

    class Cluster(distributed.LocalCluster):
        def __init__(self, **site_settings):
            super().__init__(n_workers=1, processes=False, dashboard_address=None)

        def scale(self, n=0, jobs=0):
            return super().scale(n or min(jobs, 1))

    def short_bootstrap(model, data, samples, **keywords):
        return bootstrap(model, data[::10], 2, free=["noise"], budget=16, **keywords)

    monkeypatch.setitem(sys.modules, "dask_jobqueue", SimpleNamespace(SLURMCluster=Cluster))
    monkeypatch.setattr(cmr.studies, "bootstrap", short_bootstrap)
    assert not run(SECOND.blocks("clusters.md", "py")[0])["found"].failures
    assert json.loads(Path("study.json").read_bytes())["results"]


@pytest.fixture
def users_files():
    """The files that the manual's commands name."""
    lists = generate_lists(
        4, 6, 8, shift_share=0.5, run_length=(2, 4), similarity=polyn_similarity(30)
    )
    words = [f"word{row}" for row in range(30)]
    lists = lists.replace(words=words, recall_period=8000, fields={"session": [1, 2, 3] * 8})
    table = cmr.CMR().simulate(lists, seed=0).replace(similarity=None).to_frame()
    table.drop(columns="recall_period_ms").to_csv("recalls.csv", index=False)
    table.rename(columns={"source": "category"}).to_csv("recall.csv", index=False)
    pd.DataFrame(lists.similarity, words, words).to_csv("lsa.csv")
    recalls = cmr.LuceCMR().simulate(cmr.RecallData([[]] * 40, list_length=20), seed=0).recalls
    lines = (" ".join(map(str, row[row > 0])) or "0" for row in recalls)
    Path("fr20-1.txt").write_text("\n".join(lines) + "\n")


# Options that follow the manual's own, and so replace them.
SHORTER = {
    "fit-each": "--jobs 1 --free noise --repeats 1",
    "bootstrap": "--jobs 1 --free noise --repeats 1 --samples 2",
    "recover": "--jobs 1 --free noise --repeats 1 --samples 2",
    "compare": "--jobs 1 --free encoding_drift_rate --repeats 1 --folds 2",
    "sweep": "--jobs 1 --repeats 1 --steps 2",
    "batch": "--jobs 1 --samples 4",
}


def cmr_command(line):
    arguments = shlex.split(line, comments=True)[1:]
    command, fits = arguments[0], arguments[0] not in ("analyze", "simulate", "sweep", "batch")
    arguments += SHORTER.get(command, "").split() + ["--budget", str(BUDGET)] * fits
    if command not in ("analyze", "simulate") and "polyn2009" in arguments:
        arguments += ["--where", "subject=1,2,3,4,5,6"]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"


def test_the_commands_for_getting_started(users_files):
    for line in FIRST.blocks("getting-started.md", "sh")[0].splitlines():
        cmr_command(line)
    written = {path.name for path in Path("described").iterdir()}
    assert written >= {"report.html", "measures.csv", "by_subject.csv"}
    for folder, model in {
        "fitted": cmr.CMR,
        "by-likelihood": cmr.LuceCMR,
        "polyn": cmr.CMR,
    }.items():
        assert isinstance(cmr.FitResult.load(f"{folder}/fit.json").model, model)
        assert Path(folder, "report.html").is_file()


def test_the_commands_for_choosing_data(users_files):
    for line in FIRST.blocks("command-line.md", "sh")[0].splitlines():
        cmr_command(line)
    assert Path("cmr-analysis/report.html").is_file()
    assert cmr.FitResult.load("cmr-fit-2/fit.json").context["load"]["source"] == "category"


def test_the_commands_for_simulating():
    cmr_command("cmr fit polyn2009")
    for line in FIRST.blocks("command-line.md", "sh")[1].splitlines():
        cmr_command(line)
    lists = len(cmr.load("polyn2009"))
    assert len(cmr.load("sim.h5")) == 10 * lists
    assert len(cmr.load("simulated.csv")) == lists


def test_the_commands_for_typed_responses():
    words = [f"word{letter}{other}" for letter in "abcdef" for other in "ghijkl"]
    emotional = {"emotional": {"shuffle": [0, 1]}}
    lists = cmr.design(subjects=4, lists=6, list_length=6, words=words, fields=emotional)
    data = cmr.LuceCMR().simulate(lists, seed=0)
    rows = [
        {
            "participant": f"P{subject}",
            "words": ",".join(words[word] for word in studied),
            "emotional": ",".join(map(str, flags)),
            "response": " ".join(words[studied[at - 1]] for at in recalls if at),
        }
        for subject, studied, flags, recalls in zip(
            data.subject, data.presented, data.fields["emotional"], data.recalls, strict=True
        )
    ]
    pd.DataFrame(rows).to_csv("recalls.csv", index=False)
    loaded = run("import cmr\n" + SECOND.blocks("getting-started.md", "py")[0])["data"]
    assert (loaded.recalls == data.recalls[:, : loaded.recalls.shape[1]]).all()
    for line in SECOND.blocks("getting-started.md", "sh")[0].splitlines():
        cmr_command(line)
    assert isinstance(cmr.FitResult.load("cmr-fit-2/fit.json").model, cmr.CMR2)
    assert "encoding_strength[emotional=1]" in cmr.FitResult.load("cmr-fit-3/fit.json").free
    assert set(pd.read_csv("cmr-comparison/comparison.csv")["model"]) == {"cmr", "luce"}


def test_the_commands_for_designs_and_studies():
    words = [f"word{row}" for row in range(400)]
    vectors = np.random.default_rng(0).normal(size=(400, 30)).round(3)
    Path("pool.txt").write_text("\n".join(words))
    pd.DataFrame(vectors, words).to_csv("glove.txt", sep=" ", header=False)
    Path("design.toml").write_text(SECOND.blocks("designs.md", "toml")[0])
    Path("mine.toml").write_text("[fixed]\nleak = 0.1\n")
    for page in ("designs.md", "fitting.md", "studies.md", "extending.md"):
        for line in "".join(SECOND.blocks(page, "sh")).splitlines():
            cmr_command(f"{line} --overwrite")
    for folder in ("subjects", "intervals", "recovery", "comparison", "sweep", "training-set"):
        assert json.loads(Path(folder, "study.json").read_bytes())["results"]
    assert len(cmr.load("new-subjects.h5")) == len(cmr.load("polyn2009"))
