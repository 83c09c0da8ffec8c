"""Losses by name, as `fit`, the command line and saved fits refer to them."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from cmr.analysis import Curve, Measure
from cmr.data import RecallData
from cmr.errors import InputError, unknown
from cmr.losses.curves import CurveLoss
from cmr.losses.free import Free
from cmr.losses.likelihood import LikelihoodLoss
from cmr.losses.loss import Loss
from cmr.losses.targets import keeps_given_curves
from cmr.models import LuceCMR, Model

LOSSES: dict[str, Callable[..., Loss]] = {
    "curves": CurveLoss,
    "chi_square": partial(CurveLoss, chi_square=True),
    "spc": CurveLoss.serial_position,
    "category_spc": CurveLoss.by_category,
    "likelihood": LikelihoodLoss,
}

_NOT_TAKEN = {
    "spc": {"measures"},
    "category_spc": {"measures"},
    "likelihood": {"measures", "weights", "repeats"},
}


def make_loss(name: str | None, model: Model, data: RecallData, **options: Any) -> Loss:
    """One of `LOSSES`, with those `options` that are not None.

    By default `LuceCMR` gets its likelihood, unless measures are named, and `CMR` its curves.
    """
    options = {key: value for key, value in options.items() if value is not None}
    if name is None:
        name = (
            "likelihood" if isinstance(model, LuceCMR) and "measures" not in options else "curves"
        )
    if not isinstance(name, str) or name not in LOSSES:
        raise unknown("loss", name, LOSSES)
    for option in options.keys() & _NOT_TAKEN.get(name, ()):
        raise InputError(f"the {name} loss takes no {option}; leave it out, or use the curves loss")
    return LOSSES[name](model, data, **options)


def recorded_curves(record: Mapping[str, Any], functions: Iterable[Measure] = ()) -> list[Curve]:
    """The observed curves in what `CurveLoss.to_dict` gave.

    A record holds only the names of measures that wrap a function, so pass those in `functions`.
    """
    by_record = {str(each.to_dict()): each for each in functions}
    return [
        Curve.from_summary(own, curve["mean"], curve["sem"], curve["n"])
        if (own := by_record.get(str(curve["measure"])))
        else Curve.from_dict(curve)
        for curve in record["observed"]
    ]


def loss_from_dict(
    record: Mapping[str, Any],
    fingerprint: str,
    model: Model,
    data: RecallData,
    free: Free,
    threads: int | None = None,
    functions: Iterable[Measure] = (),
) -> Loss:
    """What `Loss.on` would give, from `Loss.to_dict` and the fingerprint of that loss's data."""
    if record["kind"] == LikelihoodLoss.kind:
        return LikelihoodLoss(model, data, threads, free=free)
    keep = any(record["given"]) and keeps_given_curves(data, fingerprint)
    aims = zip(recorded_curves(record, functions), record["given"], strict=True)
    return CurveLoss(
        model,
        data,
        record["repeats"],
        record["seed"],
        threads,
        free=free,
        measures=[curve if keep and given else curve.measure for curve, given in aims],
        weights=record["weights"],
        chi_square=record["chi_square"],
        drop_uninformed=True,
    )
