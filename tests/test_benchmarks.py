"""The benchmarks count and judge correctly. Nothing here depends on how fast anything is."""

import json
import subprocess
import sys

import numpy as np
import pytest

import cmr
from benchmarks import __main__ as command
from benchmarks import case, inputs, processes
from benchmarks.case import Case, at_least, at_most, beside_draws, compare
from benchmarks.cases import CASES
from benchmarks.unit_steps import unit_steps
from tests import oracle

PLAIN = {"semantic_scale": 0, "shared_support": 0.2}


@pytest.fixture(autouse=True)
def generated_lists(monkeypatch):
    for name, value in {"generated": True, "min_time": 0, "peer_python": None}.items():
        monkeypatch.setattr(case.settings, name, value)


@pytest.mark.parametrize(
    ("times", "period", "steps"),
    [
        ([], None, 50),
        ([500, 1200], None, 4 + 6 + 50),
        ([500, 1200], 90_000, 4 + 6 + 50),
        ([500, 1200], 2000, 4 + 6 + 6),  # a win on step 7 would leave the clock at 2000
        ([500, 1200], 2001, 4 + 6 + 7),
        ([500, 1900], 2000, 4 + 13),
        ([500, 1200, 1400], None, 4 + 6 + 1),
    ],
)
def test_unit_steps_worked_by_hand(times, period, steps):
    padding = [0] * (3 - len(times))
    recalls = [*range(1, len(times) + 1), *padding]
    data = cmr.RecallData([recalls], 3, times=[times + padding], recall_period=period)
    assert unit_steps(cmr.CMR(max_steps=50), data) == 3 * steps


def test_unit_steps_equal_the_oracles_draws():
    class Counting(np.random.Generator):
        draws = 0

        def standard_normal(self, size):
            self.draws += size
            return super().standard_normal(size)

    model, rng = cmr.CMR(**PLAIN, dt=33.3, max_steps=120), Counting(np.random.PCG64(0))
    lengths = [2, 2, 3, 5, 8, 8, 13]
    runs = [oracle.simulate(model.parameters, [0] * n, None, None, rng) for n in lengths]
    recalls, times = map(list, zip(*runs, strict=True))
    simulated = cmr.RecallData(recalls, lengths, times=times)
    assert set(model.endings(simulated)) == {"all recalled", "step limit"}
    assert unit_steps(model, simulated) == rng.draws


def test_a_batch_makes_the_recalls_that_are_counted_for_it():
    data = cmr.CMR(**PLAIN).simulate(cmr.StudyLists(8, n_lists=20, recall_period=9000), seed=0)
    loss = cmr.CurveLoss(cmr.CMR(**PLAIN), data, repeats=3, seed=5)
    xs = inputs.candidates(loss, 4)
    for x, value in zip(xs, loss.batch(xs), strict=True):
        simulated = loss.model_at(x).simulate(data, loss.objective.repeats, loss.objective.seed)
        assert loss.distance(each(simulated) for each in loss.objective.measures) == pytest.approx(
            value
        )


def test_only_absolute_targets_are_scaled_by_the_draw():
    figures = beside_draws(lambda: {"seconds": 3, "lists": 30, "unit_steps": 3e9, "draw_ns": 19.4})
    figures["instruction_set"] = "avx2"
    targets = at_most(seconds=2) + at_least(lists_per_second=30, draw_ratio={"avx2": 20})
    verdicts = [target.judge(figures) for target in targets]
    assert figures["draw_ratio"] == pytest.approx(19.4)
    assert [(each["scaled"], each["met"]) for each in verdicts] == [
        (4, True),
        (15, False),
        (20, False),
    ]
    assert targets[2].judge(figures | {"instruction_set": "baseline"}) is None


def test_rows_are_compared_per_unit_of_work():
    assert compare({"seconds": 1, "lists": 100}, {"seconds": 2, "lists": 10}) == {"speedup": 20}
    assert compare({"seconds": 1, "lists": 100}, {"seconds": 2}) == {"speedup": 2}
    assert compare({"seconds": 1}, {}) == {}
    assert {each.against for each in CASES.values()} <= {None, *CASES}


@pytest.mark.skipif(sys.platform == "win32", reason="needs the resource module")
def test_peak_memory_is_the_commands_own():
    ballast = b"x" * 100_000_000
    idle = processes.python("-c", "pass")["megabytes"]
    busy = processes.python("-c", "b'x' * 60_000_000")["megabytes"]
    assert idle < 60 < busy < len(ballast) / 1e6


def test_the_command_prints_and_saves_a_row(tmp_path):
    arguments = ["^simulate/lists=1$", "--generated", "--min-time=0", "--out", tmp_path / "r.json"]
    printed = subprocess.check_output(
        [sys.executable, "-m", "benchmarks", *arguments], cwd=processes.ROOT, text=True
    )
    saved = json.loads((tmp_path / "r.json").read_text())
    (row,) = saved["rows"]
    assert saved["machine"]["instruction_set"] == cmr.instruction_set
    assert row["figures"]["lists"] == 1
    assert row["targets"][0]["stated"] == 0.0003
    assert "polyn_lists: generated" in printed
    assert "simulate/lists=1 " in printed


def test_a_missing_peer_or_a_failure_does_not_end_the_run(monkeypatch, tmp_path, capsys):
    cases = [
        Case("peer", lambda: case.require("no_such_peer")),
        Case("broken", measure=lambda: 1 / 0),
        Case("ours", targets=at_least(speedup=2), against="peer", measure=lambda: {"seconds": 1}),
    ]
    monkeypatch.setattr(command, "CASES", {each.name: each for each in cases})
    assert command.main(["broken", "ours", "--generated", f"--out={tmp_path / 'r.json'}"]) == 1
    assert "0 of 0 targets met.\nSkipped: peer\nFailed: broken\n" in capsys.readouterr().out
