"""The one model that these adapters run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cmr.compat.jaxcmr.components import context, linear_memory, termination
from cmr.errors import InputError
from cmr.models import LuceCMR

_STOPPING = {
    termination.PositionalTermination: "positional",
    termination.SupportRatioTermination: "support_ratio",
    termination.NoStopTermination: "observed",
}
_CHOICES = ([linear_memory.init_mfc], [linear_memory.init_mcf], [context.init], list(_STOPPING))


@dataclass(frozen=True)
class ModelFactory:
    stopping: str


def make_factory(
    mfc_create_fn: Any,
    mcf_create_fn: Any,
    context_create_fn: Any,
    termination_policy_create_fn: Any,
) -> ModelFactory:
    """Choose the model's parts. Others are refused, because the model is compiled as a whole.

    Parameters
    ----------
    mfc_create_fn, mcf_create_fn : function
        `init_mfc` and `init_mcf`.
    context_create_fn : function
        ``components.context.init``.
    termination_policy_create_fn : function
        `PositionalTermination`, `SupportRatioTermination` or `NoStopTermination`.

    Returns
    -------
    object
        What the other adapters take as `model_factory`.
    """
    components = (mfc_create_fn, mcf_create_fn, context_create_fn, termination_policy_create_fn)
    for given, choices in zip(components, _CHOICES, strict=True):
        if given not in choices:
            raise InputError(
                f"{getattr(given, '__name__', repr(given))} is not implemented as this part of "
                f"the model; in its place, pass {' or '.join(each.__name__ for each in choices)} "
                "from cmr.compat.jaxcmr.components"
            )
    return ModelFactory(_STOPPING[termination_policy_create_fn])


def model_with(factory: Any, parameters: Mapping[str, Any]) -> LuceCMR:
    """Build the factory's model. Values may be scalar arrays, and flags may be 0 or 1."""
    if not isinstance(factory, ModelFactory):
        raise InputError(
            f"the model factory {factory!r} is not implemented; "
            "pass the result of cmr.compat.jaxcmr.make_factory"
        )
    if not isinstance(parameters, Mapping):
        raise InputError(f"parameters must be a dict of names and values, not {parameters!r}")
    if "stopping" in parameters:
        raise InputError("stopping is not a parameter here; choose the rule in make_factory")
    values: dict[str, Any] = {"stopping": factory.stopping}
    for name, given in parameters.items():
        value = np.asarray(given).item() if np.ndim(given) == 0 else given
        is_flag = isinstance(LuceCMR.declaration(name).default, bool)
        values[name] = bool(value) if is_flag and np.isscalar(value) and value in (0, 1) else value
    return LuceCMR(**values)
