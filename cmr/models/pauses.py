"""A design's delays and distractors, which a model must represent or refuse."""

from typing import Any

import numpy as np

from cmr.data import RecallData, StudyLists
from cmr.data.designs import PAUSES
from cmr.errors import InputError
from cmr.models.conditions import Conditions, name_of
from cmr.models.plan import Plan


def plan_pauses(plan: Plan) -> None:
    """Free the drift that each pause causes, unless the user has chosen it."""
    if not plan.adapts:
        return
    for by, base in PAUSES.items():
        names = _without_values(plan.model, plan.lists, by)
        if names != [base] or not plan.frees(names):
            plan.also_free(names, f"for the design's {by}")
            _require(plan.model, plan.lists, by)


def require_pauses(model: Any, data: RecallData) -> None:
    """Refuse a design (data without recalls) if the model has no drift rate for its pauses."""
    if not data.recalls.shape[1]:
        for by in PAUSES:
            _require(model, data.lists, by)


def _without_values(model: Any, lists: StudyLists, by: str) -> list[str]:
    """The names of the drift rates that the model lacks for the pauses in the field `by`."""
    base, pauses = PAUSES[by], lists.fields.get(by)
    if pauses is None or pauses.dtype.kind not in "iuf" or not np.nan_to_num(pauses).any():
        return []
    if base not in model.declarations:
        if model._has_kernel:  # a user's own model may read the field itself
            raise InputError(
                f"the design has {by}, which {type(model).__name__} cannot represent; use a model "
                f"that has {base}, or remove the field"
            )
        return []
    conditions = Conditions(model, lists)
    if any(each.name == base and each.slope for each in conditions.varied.values()):
        return []
    left = np.unique(pauses[conditions.reach(base)])
    # The plain value can stand for one length of pause, and 0 stands for none unless it was chosen.
    if len(left) == 1:
        valued = {*model._chosen(), *(model.fitted_under.names if model.fitted_under else ())}
        return [base] if left[0] and not model.value(base) and base not in valued else []
    lengths = (str(each).removesuffix(".0") for each in left[left > 0].tolist())
    return [name_of(base, ((by, each),)) for each in lengths]


def _require(model: Any, lists: StudyLists, by: str) -> None:
    if _without_values(model, lists, by):
        base, longest = PAUSES[by], np.nanmax(lists.fields[by])
        raise InputError(
            f"the design has {by}, but no value of {base} for it; set one from 0 to 1 for each "
            f"pause, as in --fix '{base}[{by}={longest:.0f}]=0.9', or name it as free"
        )
