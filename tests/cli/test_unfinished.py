"""What a command does with its own and other jobs' unfinished work."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import cmr
from cmr.cli import app
from cmr.report import Page

EARLIER = Path(__file__).parents[1] / "released/ea1fe4f/stored"
QUICK = "--model luce --free learning_rate --budget 8 --best-of 1"
EACH = f"fit-each data.h5 {QUICK} --jobs 1"


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    for name in ("fit_page", "data_page", "study_report"):
        monkeypatch.setattr(cmr.report, name, lambda *_: Page("", "", []))


def attempt(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def interrupt_after_the_report(command, monkeypatch):
    save = Page.save

    def interrupted(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Page, "save", interrupted)
        assert "same command to resume" in attempt(command).stderr


@pytest.mark.parametrize("command", [EACH, f"fit data.h5 {QUICK}", "analyze data.h5 --measure spc"])
@pytest.mark.parametrize("out", ["", " --out o"])
def test_an_interruption_among_the_result_files_resumes(run, here, monkeypatch, command, out):
    interrupt_after_the_report(command + out, monkeypatch)
    monkeypatch.setattr(cmr.studies.groups, "fit", lambda *_, **__: pytest.fail("fitted again"))
    run(command + out)
    [folder] = [path for path in here.iterdir() if path.is_dir()]
    assert len(list(folder.iterdir())) > 1
    assert not list(folder.glob("checkpoint*"))


def test_analyze_leaves_another_jobs_folder_alone(refusal, monkeypatch):
    interrupt_after_the_report(f"{EACH} --out o", monkeypatch)
    before = {path: path.read_bytes() for path in Path("o").iterdir()}
    message = refusal("analyze data.h5 --measure spc --out o --overwrite")
    assert "another job" in message
    assert "same command" not in message
    assert {path: path.read_bytes() for path in Path("o").iterdir()} == before


def test_a_failed_fit_is_an_error_and_the_same_command_tries_only_it(run, monkeypatch):
    fit, fitted = cmr.fit, []

    def flaky(model, data, **options):
        fitted.append(data.subject[0])
        if fitted == [1, 2]:
            raise OSError("the disk hiccuped")
        return fit(model, data, **options)

    monkeypatch.setattr(cmr.studies.groups, "fit", flaky)
    result = attempt(EACH)
    assert result.exit_code == 1
    assert "could not do subject 2" in result.stderr
    assert len(json.loads(Path("cmr-fits/study.json").read_text())["results"]) == 3
    run(EACH)
    np.testing.assert_array_equal(fitted, [1, 2, 3, 4, 2])
    assert len(json.loads(Path("cmr-fits/study.json").read_text())["results"]) == 4


def test_unfinished_work_of_an_earlier_release_is_named_and_kept(run, refusal):
    stored, kept = EARLIER / "checkpoint-study.json", Path("cmr-fits/checkpoint-0123456789ab.json")
    kept.parent.mkdir()
    shutil.copy(stored, kept)
    assert "finish it with cmr 0.1.0" in refusal(f"{EACH} --out cmr-fits --overwrite")
    assert "finish it with cmr 0.1.0" in run(EACH)
    assert kept.read_bytes() == stored.read_bytes()
    assert Path("cmr-fits-2/study.json").exists()
