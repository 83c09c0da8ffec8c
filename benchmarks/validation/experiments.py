"""The real experiments that default fits are checked on."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import cmr


class Absent(Exception):
    """An experiment's data are not on this machine."""


@dataclass(frozen=True)
class Experiment:
    """Real data, and the `free` of their fits."""

    load: Callable[[], cmr.RecallData]
    free: list[str] | None = None


def _path(name: str) -> Path:
    if not (path := Path(os.environ.get("CMR_DATA_DIR", "."), name)).exists():
        raise Absent(f"there is no {path}")
    return path


def polyn() -> cmr.RecallData:
    _path("polyn2009")
    return cmr.load("polyn2009")


def _files(*names: str, **options: Any) -> Callable[[], cmr.RecallData]:
    return lambda: cmr.concat([cmr.load(_path(name), **options) for name in names])


def _psifr_sample(name: str, **options: Any) -> cmr.RecallData:
    from psifr import fr

    return cmr.load(fr.sample_data(name), **options)


def peers() -> cmr.RecallData:
    return _psifr_sample("peers_notask", recall_period=75_000)


def ltpfr2(first_session: int = 1) -> cmr.RecallData:
    """Four sessions of each subject."""
    data = cmr.load(_path("ltpfr2/ltpFR2_valence.mat"), recall_period=75_000)
    return data.select(session=list(range(first_session, first_session + 4)))


def pazdera() -> cmr.RecallData:
    stored = np.load(_path("pazdera2023/vectors.npz"))
    vectors = dict(zip(stored["words"].tolist(), stored["vectors"], strict=True))
    return cmr.load(_path("pazdera2023/pazdera_a.csv"), vectors=vectors, recall_period=60_000)


POSITIVE = "encoding_strength[valence=1]"
_MURDOCK = [f"murdock1962/fr{name}.txt" for name in ("10-2", "20-1", "40-1")]

EXPERIMENTS = {
    "Polyn": Experiment(polyn),
    "Murdock 10-2": Experiment(_files(_MURDOCK[0], recall_period=90_000)),
    "Murdock 20-1": Experiment(_files(_MURDOCK[1], recall_period=90_000)),
    "Murdock 40-1": Experiment(_files(_MURDOCK[2], recall_period=90_000)),
    "Murdock, all three": Experiment(_files(*_MURDOCK, recall_period=90_000)),
    "PEERS": Experiment(peers),
    "asymFR3": Experiment(_files("embam/data_asymFR3.mat", recall_period=45_000)),
    "K02": Experiment(_files("cmr2/K02_data.txt", recall_period=30_000)),
    "ltpFR2": Experiment(ltpfr2, ["default", POSITIVE]),
    "Morton2013": Experiment(
        lambda: _psifr_sample("Morton2013", source="category", recall_period=90_000)
    ),
    "repFR": Experiment(_files("embam/repFR.mat", recall_period=90_000)),
    "Pazdera": Experiment(pazdera),
}

CMR2_EXPERIMENTS = {
    **{name: EXPERIMENTS[name] for name in ("K02", "Polyn", "PEERS", "Pazdera")},
    "ltpFR2": Experiment(
        _files("ltpfr2/ltpFR2_valence.mat", source="valence", recall_period=75_000),
        ["default", "encoding_strength[source=1]", "encoding_strength[source=-1]"],
    ),
}
