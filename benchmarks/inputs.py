"""The lists and parameters that are timed. All of them are seeded."""

import atexit
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import cmr
from benchmarks.case import require, settings
from cmr.data.arrays import Array
from cmr.demo import polyn_lists
from cmr.fitting import Loss
from cmr.models.accumulator import TABLE_1

POLYN_LISTS = 1262
SUBJECT_LISTS = 28
BY_ITEM: dict[str, Any] = {
    "encoding_strength[emotional=1]": 1.5,
    "encoding_drift_rate[theta]": 0.05,
}


@cache
def scratch() -> Path:
    folder = tempfile.mkdtemp(prefix="cmr-benchmarks-")
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


@cache
def real_polyn() -> cmr.RecallData | None:
    if settings.generated:
        return None
    try:
        return cmr.load("polyn2009")
    except cmr.InputError as error:
        print(f"Using generated lists: {error}", file=sys.stderr)
        return None


@cache
def polyn() -> cmr.RecallData:
    """Polyn's lists, or else lists of their design with recalls that Table 1's values give."""
    if (real := real_polyn()) is not None:
        return real
    return cmr.CMR().simulate(resized(polyn_lists(), POLYN_LISTS), seed=1)


@cache
def polyn_argument() -> str:
    """What to give a command, or `cmr.load`, for `polyn()`."""
    if real_polyn() is not None:
        return "polyn2009"
    cmr.io.save(polyn(), scratch() / "generated.h5")
    return str(scratch() / "generated.h5")


def resized(data: cmr.RecallData, n_lists: int) -> cmr.RecallData:
    """The first `n_lists` lists, starting over as often as it takes."""
    return data[np.arange(n_lists) % len(data)]


def of_length(n_items: int) -> cmr.RecallData:
    """Polyn's word pool and sequences of tasks, cut or cycled to another list length."""
    data: Any = polyn()
    rng, pool = np.random.default_rng(0), len(data.similarity)
    return cmr.RecallData(
        np.zeros((len(data), 0)),
        presented=[rng.choice(pool, n_items, replace=False) for _ in range(len(data))],
        source=data.source[:, np.arange(n_items) % 24],
        similarity=data.similarity,
        recall_period=data.recall_period,
    )


def with_item_fields(data: cmr.RecallData) -> cmr.RecallData:
    """The lists with the fields of `BY_ITEM`, which differ for every item."""
    rng, shape = np.random.default_rng(0), data.lists.studied.shape
    fields = {"emotional": rng.integers(2, size=shape), "theta": rng.normal(size=shape)}
    return data.replace(fields=fields)


@cache
def peers_table() -> Any:
    return require("psifr.fr").sample_data("peers_notask")


@cache
def peers() -> cmr.RecallData:
    """psifr's sample of PEERS: 126 subjects with 28 lists of 16 words each."""
    return cmr.load(peers_table())


def random_model(seed: int) -> cmr.CMR:
    """Each of Table 1's parameters drawn uniformly from its search range."""
    rng = np.random.default_rng(seed)
    ranges: dict[str, Any] = {name: cmr.CMR.declarations[name].search for name in TABLE_1}
    return cmr.CMR(**{name: rng.uniform(*bounds) for name, bounds in ranges.items()})


def candidates(loss: Loss, count: int, spread: float | None = 0.05) -> Array:
    """Points within `spread` × each range of the model's values, or anywhere for None."""
    low, high = np.transpose(loss.bounds)
    if spread is not None:
        reach = spread * (high - low)
        low, high = np.maximum(low, loss.x - reach), np.minimum(high, loss.x + reach)
    return np.random.default_rng(0).uniform(low, high, (count, len(low)))
