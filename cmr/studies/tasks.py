"""One task of a study, as it runs in this process or in a worker."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

import cmr
from cmr.data.arrays import Array
from cmr.errors import InputError

Work = Callable[[int, int], dict[str, Any]]
"""Given a task's index and a number of threads, returns its result as plain values for JSON."""


class Finished(NamedTuple):
    task: int
    result: dict[str, Any] | None
    error: str
    libraries: str


def attempt(work: Work, task: int, threads: int) -> Finished:
    """Run one task. An error in it becomes its outcome, so that the other tasks go on."""
    try:
        return Finished(task, work(task, threads), "", libraries())
    except MemoryError:
        raise
    except Exception as error:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return Finished(task, None, f"{kind}{error}", libraries())


@cache
def libraries() -> str:
    """What decides an optimizer's rounding here. NumPy and BLAS choose code by processor."""
    from numpy.lib.introspect import opt_func_info
    from threadpoolctl import threadpool_info

    exp = opt_func_info("^exp$", "float64").get("exp", {})
    targets = {each["current"] for each in exp.values()}
    targets |= {each["architecture"] for each in threadpool_info() if each.get("architecture")}
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "cma"))
    return f"{versions} on {'/'.join(sorted(targets))}"


@dataclass(frozen=True)
class Label:
    """Names a packed study, and the kernels that it must run on."""

    token: str
    version: str
    instruction_set: str


def pack(work: Work) -> tuple[Label, Array]:
    """The work and its data as an array of bytes, which joblib and Dask both share uncopied."""
    from joblib import wrap_non_picklable_objects

    # A user's measure may be a lambda, or live in a notebook.
    packed = pickle.dumps(wrap_non_picklable_objects(work, keep_wrapper=False))
    return Label(uuid4().hex, cmr.__version__, cmr.instruction_set), np.frombuffer(packed, np.uint8)


_unpacked: dict[str, Work] = {}


def attempt_packed(label: Label, packed: Array, task: int, threads: int) -> Finished:
    """`attempt` in a worker, which unpacks each study once."""
    if label.version != cmr.__version__:
        raise InputError(
            f"a worker has cmr {cmr.__version__} and this process has {label.version}; "
            "install the same version on both"
        )
    if label.instruction_set != cmr.instruction_set:
        raise InputError(
            f"a worker runs the {cmr.instruction_set} kernels and this process the "
            f"{label.instruction_set} ones, which round differently; set CMR_INSTRUCTION_SET, "
            "here and on every worker, to one that all of the machines have"
        )
    work = _unpacked.get(label.token)
    if work is None:
        work = pickle.loads(packed.data)
        _unpacked.clear()
        _unpacked[label.token] = work
    return attempt(work, task, threads)
