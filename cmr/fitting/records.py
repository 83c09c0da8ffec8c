"""What is stored: versioned JSON records, their upgrade from earlier versions, and checkpoints."""

import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from cmr import __version__, instruction_set
from cmr.data import RecallData
from cmr.errors import CheckpointError, InputError
from cmr.io.atomic import atomic_write
from cmr.limits import MAX_FILE_BYTES
from cmr.models import CMR2
from cmr.models.model import MODELS, FittedUnder, Model

PathLike = str | os.PathLike[str]

FORMAT_VERSION = 3
_CHECKPOINT = "cmr checkpoint"


def software() -> dict[str, str]:
    """What a fit's exact result depends on, beyond its data and settings."""
    return {"cmr": __version__, "instruction_set": instruction_set, **_libraries()}


@cache
def _libraries() -> dict[str, str]:
    return {name: version(name) for name in ("numpy", "scipy", "cma", "scikit-optimize")}


def to_json(record: Any, indent: int | None = None) -> str:
    return json.dumps(record, indent=indent, allow_nan=False, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"{value!r} cannot be saved; use numbers, text, lists and dicts")


def labelled(kind: str, record: Mapping[str, Any]) -> dict[str, Any]:
    return {"format": kind, "format_version": FORMAT_VERSION, **record}


def write(
    path: PathLike, kind: str, record: Mapping[str, Any], overwrite: bool, indent: int | None = None
) -> None:
    text = to_json(labelled(kind, record), indent)
    with atomic_write(path, overwrite=overwrite) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def read(path: PathLike, kind: str) -> dict[str, Any]:
    """The record that `write` stored, without its format's name and version."""
    return parse(read_bytes(path, kind), path, kind)


def read_bytes(path: PathLike, kind: str) -> bytes:
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"there is no file {path}; check the path")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is too large to be a {kind} file; check the path")
    return file.read_bytes()


def parse(content: bytes, path: PathLike, kind: str) -> dict[str, Any]:
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or not JSON ({error}); check the path") from None
    if not isinstance(record, dict) or record.pop("format", None) != kind:
        raise InputError(f"{path} is not a {kind} file; check the path")
    stored = record.pop("format_version", None)
    if stored not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format version {stored}, which this release cannot read; upgrade cmr"
        )
    return record


def model_record(model: Model) -> dict[str, Any]:
    return {
        "model": model.name,
        "parameters": dict(model.parameters),
        "held": sorted(model.held),
        "fitted_under": model.fitted_under and asdict(model.fitted_under),
    }


def data_record(data: RecallData) -> dict[str, Any]:
    embedding = {"embedding": data.similarity_origin} if data.similarity_origin else {}
    return {"fingerprint": data.fingerprint(), "lists": len(data), **embedding}


def data_and_model(model: Model, data: RecallData) -> dict[str, Any]:
    """The entries that identify the data and the model in a checkpoint's job."""
    return {"data": data_record(data), "model": model_record(model)}


def model_from_record(record: Mapping[str, Any]) -> Model:
    if record["model"] not in MODELS:
        raise InputError(f"its model is {record['model']}; define or import that class first")
    model = MODELS[record["model"]](**record["parameters"]).hold(*record["held"])
    return model.transfer(record["fitted_under"] and FittedUnder(**record["fitted_under"]))


def upgrade(record: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a fit's or a population's record from any format version to the current one."""
    new = dict(record)
    if issubclass(MODELS.get(new["model"], Model), CMR2):
        # Before this setting, the limits that were left unset followed the authors' rule.
        new["parameters"] = {"authors_limits": True} | new["parameters"]
    if (under := new["fitted_under"]) and "names" not in under:  # before version 3
        model = model_from_record(new)
        varied = {n: model.declaration(n) for n in model.parameters if n not in model.declarations}
        # A missing value of a slope's field counted as 0.
        stand_ins = {name: 0.0 for name, each in varied.items() if each.slope}
        names = list(dict.fromkeys([*new["bounds"], *varied]))
        new["fitted_under"] = under | {"names": names, "stand_ins": stand_ins}
    if "criterion" not in new:
        return {"correlations": {}} | new
    new.setdefault("note_kinds", [("caution", [])] * len(new["notes"]))
    new = {"loss_error": None, "uncertainty": None} | new  # which version 1 lacks
    if "observed" in new["criterion"]:
        later_options = ("smooth_errors", "separate_repeats", "pools_lengths")
        new["criterion"] = dict.fromkeys(later_options, False) | new["criterion"]
        if "measures" not in new["criterion"]:
            new["criterion"] = _criterion_from_version_1(new["criterion"], new["data"])
    return new


def _criterion_from_version_1(criterion: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
    """Infer which measures the user asked for, since format version 1 did not record them.

    Version 1 split some measures by list length and pooled others. On the fitted data the stored
    curves remain the target, so that the fit's score does not change.
    """
    observed = [curve["measure"] for curve in criterion["observed"]]
    joined = [
        each | {"where": {k: v for k, v in each["where"].items() if k != "list_length"}}
        for each in observed
    ]
    asked = [
        whole if joined.count(whole) > 1 and not any(criterion["given"]) else each
        for each, whole in zip(observed, joined, strict=True)
    ]
    return criterion | {
        "measures": list({str(each): each for each in asked}.values()),
        "given_for": data["fingerprint"],
        "pools_lengths": True,
    }


def has_fingerprint(data: RecallData, fingerprint: str) -> bool:
    """Whether a stored fingerprint is that of these data.

    Version 1 did not read the words that intruded, so its fingerprints leave them out.
    """
    if fingerprint == data.fingerprint():
        return True
    words = None if data.words is None else data.words[: data.pool_size]
    return fingerprint == data.replace(words=words, recalled=None).fingerprint()


class Checkpoint:
    """Saves a long job's finished work, so that the job can resume. `done` holds it by name.

    The file is JSON Lines: the job, and then a line for each finished piece of work. As a context
    manager, a checkpoint removes its file if nothing was finished.

    Parameters
    ----------
    path : path or None
        With None, nothing is read or written.
    job : mapping
        Everything that the results depend on. A file from any other job is refused and kept.
    """

    def __init__(self, path: PathLike | None, job: Mapping[str, Any]) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise InputError(f"checkpoint must be a file's path, not {path!r}")
        self.path = None if path is None else Path(path).expanduser()
        # Rounding differs between instruction sets, so a resumed run would not match.
        build = {"cmr": __version__, "instruction_set": instruction_set}
        self.job = json.loads(to_json({**job, **build}))
        self.done: dict[str, Any] = {}
        if self.path is None:
            return
        if self.path.exists():
            stored, self.done = read_checkpoint(self.path)
            if names := sorted(n for n in stored | self.job if stored.get(n) != self.job.get(n)):
                raise self._another_job(f"it differs in: {', '.join(names)}")
        self._write(self.path)  # so that a place that cannot be written to fails before the work

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(self, *_: object) -> None:
        # An empty checkpoint would only stand in the way of a corrected command.
        if not self.done and self.path is not None:
            self.path.unlink(missing_ok=True)

    def add(self, name: str, value: Any) -> None:
        """Save one finished piece of work."""
        line = to_json([name, value])
        # Through JSON, so that a fresh result is exactly what a resumed run reads.
        self.done[name] = json.loads(line)[1]
        if self.path is None:
            return
        try:
            with self.path.open("r+b") as file:
                file.seek(0, os.SEEK_END)
                file.write(f"{line}\n".encode())
        except OSError:
            self._write(self.path)  # brings back a file that was removed, or says what is wrong

    def require_same(self, recorded: Any, repeated: Any) -> None:
        """Refuse to resume if recorded work gave other values when it was done again."""
        if not _agree(recorded, json.loads(to_json(repeated))):
            raise self._another_job("your own model, loss or measure now gives other values")

    def _another_job(self, why: str) -> CheckpointError:
        return CheckpointError(
            f"{self.path} is the checkpoint of another job ({why}); repeat that job to resume it, "
            "use another place, or delete it"
        )

    def _write(self, path: Path) -> None:
        lines = [labelled(_CHECKPOINT, {"job": self.job}), *self.done.items()]
        with atomic_write(path, overwrite=True) as draft:
            draft.write_bytes("".join(f"{to_json(line)}\n" for line in lines).encode())


def _agree(first: Any, second: Any) -> bool:
    """Whether two JSON values are equal, ignoring rounding error and the key "seconds"."""
    if isinstance(first, dict) and isinstance(second, dict):
        return all(_agree(first[key], second.get(key)) for key in first.keys() - {"seconds"})
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_agree, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-12)
    return bool(first == second)


def read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The job and the finished work in a checkpoint of this release."""
    header, *lines = read_bytes(path, _CHECKPOINT).split(b"\n")
    # Every version names its release in the first line, whatever follows.
    found = re.match(rb'{"format": "cmr checkpoint".*?"cmr": "([^"]+)"', header)
    if found and (release := found[1].decode()) != __version__:
        raise CheckpointError(
            f"{path} holds unfinished work of cmr {release}, which this release ({__version__}) "
            f"cannot finish to the same result. It is kept as it is: finish it with cmr "
            f"{release}, or start again in another place"
        )
    try:
        # What follows the last line break was cut short, or is still being written.
        return dict(parse(header, path, _CHECKPOINT)["job"]), dict(map(json.loads, lines[:-1]))
    except InputError as error:
        raise CheckpointError(str(error)) from None
    except (KeyError, TypeError, ValueError):
        raise CheckpointError(f"{path} is damaged; delete it to start again") from None
