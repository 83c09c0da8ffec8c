"""The released manual's code and commands still run."""

import json
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from typer.testing import CliRunner

import cmr
from cmr.cli import app
from cmr.demo import generate_lists, polyn_similarity
from tests.released.conftest import BUDGET
from tests.released.frozen import PAGES, blocks


def run(code):
    names = {"__name__": "__main__"}
    exec(code, names)
    return names


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_a_pages_code_runs(page):
    run("\n".join(blocks(page, "python")))


def test_the_readmes_example():
    names = run(blocks("README.md", "py")[0])
    assert len(names["simulated"]) == 20 * len(names["test"])
    assert names["result"].parameters != cmr.CMR().parameters


def test_polyns_files_load_by_path_as_they_do_by_name(polyn_folder):
    for name in ("behavior.mat", "stimuli.mat"):
        shutil.copyfile(polyn_folder / name, name)
    by_path = run("import cmr\n" + blocks("data.md", "py")[0])["data"]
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
    assert not run(blocks("clusters.md", "py")[0])["found"].failures
    assert json.loads(Path("study.json").read_bytes())["results"]


@pytest.fixture
def users_files():
    """The files that the manual's commands name."""
    lists = generate_lists(
        4, 6, 8, shift_share=0.5, run_length=(2, 4), similarity=polyn_similarity(30)
    )
    words = [f"word{row}" for row in range(30)]
    lists = lists.replace(words=words, recall_period=8000, fields={"session": [1, 2, 3] * 8})
    table = cmr.CMR().simulate(lists).to_frame()
    table.drop(columns="recall_period_ms").to_csv("recalls.csv", index=False)
    table.rename(columns={"source": "category"}).to_csv("recall.csv", index=False)
    pd.DataFrame(lists.similarity, words, words).to_csv("lsa.csv")
    recalls = cmr.LuceCMR().simulate(cmr.RecallData([[]] * 40, list_length=20)).recalls
    lines = (" ".join(map(str, row[row > 0])) or "0" for row in recalls)
    Path("fr20-1.txt").write_text("\n".join(lines) + "\n")


def cmr_command(line):
    arguments = shlex.split(line, comments=True)[1:]
    if arguments[0] == "fit":
        arguments += ["--budget", str(BUDGET)]
    if arguments[0] == "fit" and "polyn2009" in arguments:
        arguments += ["--where", "subject=1,2,3,4,5,6"]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"


def test_the_commands_for_getting_started(users_files):
    for line in blocks("getting-started.md", "sh")[0].splitlines():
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
    for line in blocks("command-line.md", "sh")[0].splitlines():
        cmr_command(line)
    assert Path("cmr-analysis/report.html").is_file()
    assert cmr.FitResult.load("cmr-fit-2/fit.json").context["load"]["source"] == "category"


def test_the_commands_for_simulating():
    cmr_command("cmr fit polyn2009")
    for line in blocks("command-line.md", "sh")[1].splitlines():
        cmr_command(line)
    lists = len(cmr.load("polyn2009"))
    assert len(cmr.load("sim.h5")) == 10 * lists
    assert len(cmr.load("simulated.csv")) == lists
