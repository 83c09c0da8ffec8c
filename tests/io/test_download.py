import hashlib
import socket
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pooch
import pytest

import cmr
from cmr.io import matlab, polyn
from tests.io.samples import WORDS, struct


@pytest.fixture
def served(tmp_path, monkeypatch, mat):
    """The folder of a server on loopback, which stands in for the real host."""
    folder = tmp_path / "polyn2009"
    folder.mkdir()
    stimuli = {"sem_mat": np.eye(6), "tfr_wp": np.array(WORDS, dtype=object)}
    paths = [
        mat({"data": struct()}, "polyn2009/behavior.mat"),
        mat(stimuli, "polyn2009/stimuli.mat"),
    ]
    checksums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(polyn, "URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(polyn, "CHECKSUMS", checksums)
        monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("CMR_DATA_DIR", raising=False)
        yield folder
        server.shutdown()


def test_the_files_are_downloaded_once(served):
    first = cmr.load("polyn2009")
    assert (len(first), first.recall_period, first.words.tolist()) == (3, 90_000, WORDS)
    for path in served.iterdir():
        path.unlink()
    assert cmr.load("polyn2009").fingerprint() == first.fingerprint()


def test_only_the_published_files_skip_the_second_process(served, monkeypatch):
    monkeypatch.setenv("CMR_DATA_DIR", str(served.parent))
    monkeypatch.setattr(matlab, "_read_apart", lambda path: {})
    assert len(cmr.load("polyn2009")) == 3
    with (served / "behavior.mat").open("ab") as file:
        file.write(b"changed")
    with pytest.raises(cmr.InputError, match="its variables are none"):
        cmr.load("polyn2009")


def test_a_damaged_cache_is_downloaded_again(served, tmp_path):
    cmr.load("polyn2009")
    (tmp_path / "cache/polyn2009/behavior.mat").write_bytes(b"broken")
    assert len(cmr.load("polyn2009")) == 3


def test_the_data_folder_is_used_first(served, tmp_path, monkeypatch):
    monkeypatch.setenv("CMR_DATA_DIR", str(tmp_path))
    assert len(cmr.load("polyn2009")) == 3
    assert not (tmp_path / "cache").exists()


def test_a_bad_checksum_is_refused_and_not_cached(served, tmp_path):
    (served / "behavior.mat").write_bytes(b"something else")
    with pytest.raises(cmr.InputError, match=r"wrong checksum.*CMR_DATA_DIR"):
        cmr.load("polyn2009")
    assert not list((tmp_path / "cache/polyn2009").iterdir())


def test_a_file_that_the_server_lacks(served):
    (served / "stimuli.mat").unlink()
    with pytest.raises(cmr.InputError, match=r"stimuli.mat \(HTTP 404\).*CMR_DATA_DIR"):
        cmr.load("polyn2009")


def test_a_server_that_does_not_answer(served, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(polyn, "URL", f"http://127.0.0.1:{silent.getsockname()[1]}/")
        monkeypatch.setattr(polyn, "_TIMEOUT_SECONDS", 0.05)
        with pytest.raises(cmr.InputError, match=r"Timeout.*check the connection"):
            cmr.load("polyn2009")
