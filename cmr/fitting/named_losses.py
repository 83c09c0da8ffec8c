"""The losses that `fit` knows by name, and `make_loss`, which builds them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from cmr.analysis import POLYN2009, Curve, Measure
from cmr.data import RecallData, StudyLists
from cmr.data.study_lists import LOST_SIMILARITY
from cmr.errors import InputError, unknown
from cmr.fitting.custom import FunctionObjective, LossFunction
from cmr.fitting.losses import CurveLoss, LikelihoodLoss, Loss, loss_from
from cmr.fitting.moments import moment_measures
from cmr.fitting.objective import checked_data
from cmr.fitting.space import DEFAULT_FREE, Free, ParameterSpace, effective, free_mapping
from cmr.fitting.squared_error import SquaredError
from cmr.fitting.targets import as_measures, measure_of
from cmr.models import Model


def _moments(
    model: Model,
    data: RecallData,
    free: dict[str, Any],
    bounds: Mapping[str, Any] | None = None,
    measures: list[Measure | Curve] | None = None,
    **options: Any,
) -> Loss:
    # The design is split by the conditions in the model's names, so it needs the free ones too.
    with_conditions = model.with_names(free.keys() - {DEFAULT_FREE})
    asked = as_measures(moment_measures(with_conditions, data)) if measures is None else measures
    if DEFAULT_FREE in free:
        fitted = {measure_of(each).name for each in asked}
        informed = [n for n, by in model.freed_by.items() if by in fitted and not model.holds(n)]
        free = free | {name: free.get(name) for name in effective(model, data.lists, informed)}
    space = ParameterSpace(model, data, free, bounds)
    objective = SquaredError(
        space.model,
        data,
        measures=asked,
        chi_square=True,
        smooth_errors=True,
        drop_uninformed=measures is None,
        **options,
    )
    return loss_from(objective, space)


def _of_function(
    function: LossFunction,
    model: Model,
    data: RecallData,
    threads: int | None = None,
    **options: Any,
) -> Loss:
    space = ParameterSpace(model, data, **options)
    return Loss(FunctionObjective(function, space.model, data, threads), space)


LOSSES: dict[str, Callable[..., Loss]] = {
    "moments": _moments,
    "curves": CurveLoss,
    "chi_square": partial(CurveLoss, chi_square=True),
    "polyn2009": partial(CurveLoss, measures=POLYN2009, chi_square=True),
    "spc": CurveLoss.serial_position,
    "category_spc": CurveLoss.by_category,
    "likelihood": LikelihoodLoss,
}

_NOT_TAKEN = {
    "polyn2009": {"measures"},
    "spc": {"measures"},
    "category_spc": {"measures"},
    "function": {"measures", "weights", "repeats"},
    "likelihood": {"measures", "weights", "repeats"},
}


def make_loss(
    model: Model,
    data: RecallData | StudyLists,
    loss: str | Loss | LossFunction | None = None,
    **options: Any,
) -> Loss:
    """Build the loss that `cmr.fit` minimises when it is given the same arguments.

    Parameters
    ----------
    model : Model
        Effects that the lists do not have are switched off, with a note.
    loss : str, Loss or callable, optional
        A name, a ready loss to apply to this model and these data, or a function of the two.
    **options
        `free`, `bounds`, `measures`, `weights`, `repeats` and `threads`. None is the default.
    """
    data = checked_data(model, data)
    options = {key: value for key, value in options.items() if value is not None}
    if isinstance(loss, Loss):
        for name in options.keys() - {"threads"}:
            raise InputError(f"{name} belongs to the loss; give it there, or name the loss instead")
        if loss.data is not data or model != loss.model:
            loss = loss.on(data, model)
        return loss.with_threads(options.get("threads"))

    if "measures" in options:
        options["measures"] = as_measures(options["measures"])
    if loss is None:
        loss = _default_loss(model, options.get("measures"))
    if not callable(loss) and not (isinstance(loss, str) and loss in LOSSES):
        raise unknown("loss", loss, LOSSES)
    name = "function" if callable(loss) else loss
    build = partial(_of_function, loss) if callable(loss) else LOSSES[loss]
    for option in options.keys() & _NOT_TAKEN.get(name, ()):
        raise InputError(f"the {name} loss takes no {option}; leave it out, or use the curves loss")
    options["free"] = free_mapping(options.get("free"))
    model, notes = adapted_model(model, data.lists, options["free"])
    made = build(model, data, **options)
    made.notes = [*notes, *made.notes]
    return made


def _default_loss(model: Model, measures: list[Measure | Curve] | None) -> str:
    if model.has_likelihood:
        return "likelihood" if measures is None else "curves"
    published = [each for each in measures or () if isinstance(each, Curve)]
    return "moments" if all(np.any(each.sem > 0) for each in published) else "curves"


def adapted_model(model: Model, lists: StudyLists, free: Free = None) -> tuple[Model, list[str]]:
    """The model with effects that these lists lack switched off, and notes on what was changed."""
    if LOST_SIMILARITY in lists.fields and lists.similarity is None:
        raise InputError(
            "these lists were simulated with similarities, which their table does not hold; give "
            "them again with similarity= (--similarity FILE, or polyn2009), simulate to an .h5 "
            "file, or give similarity='none' (--similarity none) to fit a model without them"
        )
    names = free_mapping(free).keys()
    return model.transfer().adapted_to(lists, names - {DEFAULT_FREE}, DEFAULT_FREE in names)
