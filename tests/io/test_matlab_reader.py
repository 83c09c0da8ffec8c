"""The second process that reads MATLAB files never gets in the user's way."""

import os
import subprocess
import sys

import pytest

import cmr
from cmr.io import matlab
from tests.io.samples import RECALLS, struct, written

IN_OTHER_PROCESSES = """
import multiprocessing, os, pathlib, signal, sys, threading, warnings
import cmr

def load():
    return len(cmr.load("data.mat"))

def keep_loading():
    while not stop.is_set():
        load()

warnings.simplefilter("ignore", DeprecationWarning)
sys.path.append(pathlib.Path("elsewhere"))
print(load())
stop = threading.Event()
threading.Thread(target=keep_loading).start()
# A daemon, as the workers of a pool are, which is forked in the middle of a read.
child = multiprocessing.get_context("fork").Process(target=load, daemon=True)
child.start()
stop.set()
child.join(60)
print(child.exitcode)
"""


def test_a_reader_that_was_ended_while_idle_is_replaced(mat):
    path = mat({"data": struct()})
    cmr.load(path)
    os.kill(matlab._reader().submit(os.getpid).result(), 9)
    assert cmr.load(path).recalls.tolist() == RECALLS


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_an_odd_search_path_a_fork_and_a_daemon(mat, tmp_path):
    mat({"data": struct()})
    program = written(tmp_path / "program.py", IN_OTHER_PROCESSES)
    done = subprocess.run(
        [sys.executable, program], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert (done.stdout.split(), done.stderr) == (["3", "0"], "")
