"""No finished work is lost, and none is reused where it would be wrong."""

import importlib
import sys

import numpy as np
import pytest

import cmr
from cmr import InputError, LuceCMR, studies
from cmr.fitting.records import Checkpoint
from cmr.io import atomic_write

TINY = {"free": ["learning_rate"], "budget": 8, "best_of": 1}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "progress.json"


def test_a_write_cut_short_at_any_byte_loses_only_its_own_entry(file):
    saved = Checkpoint(file, {"job": 1})
    for name in "ab":
        before, kept = file.read_bytes(), dict(saved.done)
        saved.add(f"{name}\n", {"nested": {"value": np.float64(1)}})
        after = file.read_bytes()
        for end in range(len(before), len(after)):
            file.write_bytes(after[:end])
            resumed = Checkpoint(file, {"job": 1})
            assert resumed.done in (kept, saved.done)
            resumed.add("c", 1)
            assert Checkpoint(file, {"job": 1}).done == resumed.done
        file.write_bytes(after)


def test_a_checkpoint_that_was_removed_comes_back_whole(file):
    saved = Checkpoint(file, {})
    saved.add("a", 1)
    file.unlink()
    saved.add("b", 2)
    assert Checkpoint(file, {}).done == {"a": 1, "b": 2}


def test_a_write_removes_the_draft_that_a_killed_one_left(tmp_path):
    for name in ("a.csv", "b.csv"):
        with atomic_write(tmp_path / name) as draft:
            pass
        draft.touch()
    with atomic_write(tmp_path / "a.csv", overwrite=True):
        pass
    assert list(tmp_path.glob(".*")) == [draft]


SOURCE = """
POSITION = 1

def helper(recalls):
    return recalls[:, 0] == POSITION

def mine(recalls, presentations):
    return helper(recalls).mean()
"""
JOBS = {
    "sweep": lambda data, f, **k: studies.sweep(
        LuceCMR(), data, {"primacy_scale": [0, 8]}, [f], repeats=1, jobs=1, **k
    ),
    "fit": lambda data, f, **k: cmr.fit(LuceCMR(), data, measures=["spc", f], **TINY, **k),
    "fit_each": lambda data, f, **k: studies.fit_each(
        LuceCMR(), data, "session", measures=["spc", f], jobs=1, **TINY, **k
    ),
    "batch": lambda data, f, **k: studies.BatchSimulator(LuceCMR(), data, measures=[f]).sample(
        2, jobs=1, **k
    ),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_does_not_resume_after_the_users_function_is_edited(job, group, file, monkeypatch):
    monkeypatch.syspath_prepend(file.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(source):
        (file.parent / "my_measures.py").write_text(source)
        importlib.invalidate_caches()
        try:
            JOBS[job](group, importlib.import_module("my_measures").mine, checkpoint=file)
        finally:
            del sys.modules["my_measures"]

    run(SOURCE)
    saved = file.read_bytes()
    for old, new in (("POSITION = 1", "POSITION = 8"), (":, 0]", ":, 1]")):
        with pytest.raises(InputError, match="another job"):
            run(SOURCE.replace(old, new))
    run(f"# A comment changes nothing.\n{SOURCE}")
    assert file.read_bytes() == saved


def test_a_study_does_not_resume_after_an_edit_that_the_default_values_hide(file):
    recent = [2]

    class Recency(cmr.CustomModel):
        boost: float = cmr.parameter(default=0, search=(0, 5))

        def score(self, data):
            weight = np.where(data.recalls[:, 0] > 12 - recent[0], 1 + self.boost, 1)
            return np.log(weight / (12 + recent[0] * self.boost))

    data = cmr.RecallData(np.r_[1:13, 7:13].repeat(10)[:, None], 12)
    settings = {"budget": 64, "best_of": 1, "jobs": 1, "checkpoint": file}
    studies.fit_each(Recency(), data, **settings)
    recent[0] = 6
    with pytest.raises(InputError, match="another job"):
        studies.fit_each(Recency(), data, **settings)
