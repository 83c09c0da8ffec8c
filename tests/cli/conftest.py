import pytest
from typer.testing import CliRunner

import cmr
from cmr.cli import app
from cmr.demo import generate_lists, polyn_similarity


@pytest.fixture(scope="session")
def experiment():
    lists = generate_lists(
        4, 12, 8, shift_share=0.5, run_length=(2, 4), similarity=polyn_similarity(40)
    )
    return cmr.CMR().simulate(lists.replace(recall_period=10_000), seed=0)


@pytest.fixture
def here(tmp_path, monkeypatch, experiment):
    """An empty working folder but for data.h5."""
    monkeypatch.chdir(tmp_path)
    cmr.io.save(experiment, "data.h5")
    return tmp_path


@pytest.fixture
def run(here):
    """Runs a command that must succeed, and gives what it printed."""

    def run(command, *more):
        result = CliRunner().invoke(app, [*command.split(), *more], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run


@pytest.fixture
def refusal(here):
    """Runs a command that must fail with one line and leave no file, and gives that line."""

    def refusal(command, *more):
        before = sorted(here.rglob("*"))
        result = CliRunner().invoke(app, [*command.split(), *more], catch_exceptions=False)
        assert result.exit_code == 1
        assert sorted(here.rglob("*")) == before
        (message,) = result.stderr.splitlines()
        return message

    return refusal
