import io
import sys
from functools import partial

import pytest
from typer.testing import CliRunner

import cmr
from cmr import _progress
from cmr.cli import app
from cmr.demo import generate_lists
from cmr.studies import Population

LISTS = cmr.StudyLists(8, subject=[1, 2] * 50, recall_period=5000)
DATA = cmr.LuceCMR().simulate(LISTS, seed=0)
QUICK = {"free": ["learning_rate"], "best_of": 1, "budget": 48, "threads": 1}


@pytest.mark.parametrize(
    "make",
    [
        cmr.LuceCMR,
        partial(cmr.CMR, semantic_match=0),
        partial(Population, cmr.LuceCMR(), {"learning_rate": 0.1}),
        partial(cmr.studies.fit_each, cmr.LuceCMR(), DATA, jobs=1, **QUICK),
    ],
)
def test_simulations_are_fresh_unless_they_have_a_seed(make):
    simulate = partial(make().simulate, LISTS)
    assert simulate().fingerprint() != simulate().fingerprint()
    assert simulate(seed=0).fingerprint() == simulate(seed=0).fingerprint()


def test_none_is_fresh_where_the_default_is_fixed():
    for draw in (DATA.split, lambda **seed: [generate_lists(2, 20, 8, shift_share=0.5, **seed)]):
        assert draw()[0].fingerprint() == draw()[0].fingerprint()
        assert draw(seed=None)[0].fingerprint() != draw(seed=None)[0].fingerprint()


def test_a_fit_records_the_seed_that_it_drew():
    fit = partial(cmr.fit, cmr.LuceCMR(), DATA, loss="curves", **QUICK)
    first, second = fit(seed=None), fit(seed=None)
    assert first.search["seed"] != second.search["seed"]
    assert fit(seed=first.search["seed"]) == first
    assert fit().search["seed"] == 0


def test_the_simulate_command_repeats_itself(tmp_path):
    cmr.io.save(DATA, tmp_path / "data.csv")
    for name in ("a.csv", "b.csv"):
        arguments = [tmp_path / "data.csv", "--model", "luce", "--out", tmp_path / name]
        assert CliRunner().invoke(app, ["simulate", *map(str, arguments)]).exit_code == 0
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


def test_only_a_long_fit_writes_its_progress_to_a_log(monkeypatch):
    def logged(seconds, **options):
        monkeypatch.setattr(_progress, "SECONDS_BETWEEN_LINES", seconds)
        monkeypatch.setattr(sys, "stderr", log := io.StringIO())
        cmr.fit(cmr.LuceCMR(), DATA, **QUICK, **options)
        return log.getvalue()

    assert logged(1000) == logged(1e-9, progress=False) == ""
    *lines, last = logged(1e-9).split("\n")
    assert lines
    assert not last
    assert all(each.startswith("Fitting") and "loss" in each and "\r" not in each for each in lines)
