import runpy
import sys
from pathlib import Path

import pytest

import cmr

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_recency_is_lost_and_regained(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "predict_distraction.py"))
    recency = {row.split()[0]: row.split()[-1] for row in capsys.readouterr().out.splitlines()}
    assert float(recency["immediate"]) > 0.3 and float(recency["continual"]) > 0.3
    assert abs(float(recency["delayed"])) < 0.1
    assert (tmp_path / "distraction.png").is_file()


def test_words_alone_give_a_fit(monkeypatch):
    for package in ("fastembed", "psifr"):
        pytest.importorskip(package, reason="needs the extra called embeddings")
    monkeypatch.setattr(sys, "argv", ["fit_from_words.py", "--budget=48"])
    found = runpy.run_path(str(EXAMPLES / "fit_from_words.py"))
    # People recall together the words that the embedding finds alike.
    assert cmr.analysis.semantic_factor(found["test"]).ci()[0] > 0.55
    assert found["result"].model.parameters["semantic_scale"] > 0
