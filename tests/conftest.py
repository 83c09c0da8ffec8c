import os
import signal
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("CMR_DATA_DIR")
    if not folder:
        pytest.skip("needs the real data sets: set CMR_DATA_DIR")
    return Path(folder)


@pytest.fixture(scope="session")
def polyn(data_dir):
    import cmr

    return cmr.load("polyn2009")


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_interrupts():
    # A shell's background job ignores SIGINT, and the tests that send it would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
