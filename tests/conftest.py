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


@pytest.fixture(scope="session")
def polyn_folder(tmp_path_factory):
    """A folder called polyn2009: the real one in CMR_DATA_DIR, or else a generated one."""
    from tests.polyn_files import write_generated

    data_dir = os.environ.get("CMR_DATA_DIR")
    if data_dir and (Path(data_dir) / "polyn2009").is_dir():
        return Path(data_dir).resolve() / "polyn2009"
    folder = tmp_path_factory.mktemp("generated") / "polyn2009"
    write_generated(folder)
    return folder


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_interrupts():
    # A shell's background job ignores SIGINT, and the tests that send it would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
