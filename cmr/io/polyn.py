"""Find or download the data of Polyn, Norman and Kahana (2009)."""

import os
from pathlib import Path

from cmr.errors import InputError

NAME = "polyn2009"
RECALL_PERIOD = 90_000
URL = (
    "https://raw.githubusercontent.com/ContextLab/memory-models-course/"
    "d42f510330c799588d7bb22b88a07bc98a7d1513/content/assignments/"
    "Assignment_3%3AContext_Maintenance_and_Retrieval_Model/PolyEtal09%20data/"
)
CHECKSUMS = {
    "behavior.mat": "2cef1f8fd86613dd08cfcd9a78f5b528c9ede73674d9171da9a79635bfa2e8a3",
    "stimuli.mat": "3605252e3794e0cd9e9549a79a70a6f90fd6c722d9a1978189baf73388f2e759",
}
_TIMEOUT_SECONDS = 30


def files() -> list[Path]:
    """The paths of behavior.mat and stimuli.mat: in CMR_DATA_DIR, or else in the cache."""
    if folder := os.environ.get("CMR_DATA_DIR"):
        paths = [Path(folder).expanduser() / NAME / name for name in CHECKSUMS]
        if all(path.is_file() for path in paths):
            return paths
    return [_download(name) for name in CHECKSUMS]


def _download(name: str) -> Path:
    import pooch

    cache = pooch.create(pooch.os_cache("cmr") / NAME, URL, registry=CHECKSUMS)
    try:
        return Path(cache.fetch(name, downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)))
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
    except ValueError:
        cause = "what arrived has the wrong checksum"
    raise InputError(
        f"could not download {URL}{name} ({cause}); check the connection and try again, or put "
        f"{' and '.join(CHECKSUMS)} in a folder called {NAME} and set CMR_DATA_DIR to its parent"
    )
