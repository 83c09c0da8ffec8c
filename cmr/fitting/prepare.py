"""From the arguments of `fit` to the loss that it minimises."""

from typing import Any

from cmr.data import RecallData
from cmr.errors import InputError
from cmr.losses import Loss, make_loss
from cmr.losses.free import Free, uninformed
from cmr.losses.loss import check_fittable
from cmr.models import Model

TYPICAL_SIMILARITY = 0.074
"""The mean among the words of a list in Polyn et al. (2009), to which the defaults were fitted."""


def prepare_loss(
    model: Model, data: RecallData, loss: str | Loss | None = None, **options: Any
) -> Loss:
    """The loss that `fit` minimises, given the same `loss` and the same options for it."""
    if isinstance(loss, Loss):
        check_fittable(model, data)
        for name in (name for name in options.keys() - {"threads"} if options[name] is not None):
            raise InputError(f"{name} belongs to the loss; give it there, or name the loss instead")
        changed = model.parameters.items() - loss.model.parameters.items()
        if loss.data is not data or changed or model.held != loss.model.held:
            loss = loss.on(data, model)
        return loss.with_threads(options.get("threads"))
    model, notes = adapt(model, data, options.get("free"))
    criterion = make_loss(loss, model, data, **options)
    criterion.notes[:0] = notes
    return criterion


def adapt(model: Model, data: RecallData, free: Free) -> tuple[Model, list[str]]:
    """Switch off what the data cannot inform, and say so. Values that the user chose are kept."""
    check_fittable(model, data)
    model = model.transfer()
    reasons = uninformed(data.lists) if free is None else {}
    changes = {
        name: 0.0
        for name in reasons.keys() - model.held
        if model.parameters[name] == model.declarations[name].default
    }
    stand_in = data.similarity is None and model.semantic_scale > 0
    if stand_in and "semantic_scale" not in model.held:
        reasons = {"semantic_scale": uninformed(data.lists)["semantic_scale"]} | reasons
        changes["semantic_scale"] = 0.0
    if stand_in and not model.shared_support and "shared_support" not in model.held:
        changes["shared_support"] = round(TYPICAL_SIMILARITY * model.semantic_scale, 3)
    model = model.replace(**changes)

    notes = []
    for why in dict.fromkeys(reasons.values()):
        held = [f"{name} = {model.parameters[name]:g}" for name in reasons if reasons[name] == why]
        notes.append(f"Held {', '.join(held)}: {why}.")
    if "semantic_scale" in changes and stand_in and model.shared_support:
        notes[0] += " A uniform shared_support stands in for them."
    return model, notes
