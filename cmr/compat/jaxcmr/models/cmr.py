"""The one model that these adapters run."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cmr.compat.jaxcmr.components import context, linear_memory, termination
from cmr.errors import InputError
from cmr.models import LuceCMR

_COMPONENTS = (
    linear_memory.init_mfc,
    linear_memory.init_mcf,
    context.init,
    termination.PositionalTermination,
)


def make_factory(
    mfc_create_fn: Any,
    mcf_create_fn: Any,
    context_create_fn: Any,
    termination_policy_create_fn: Any,
) -> type[LuceCMR]:
    """The model factory for `init_mfc`, `init_mcf`, `context.init` and `PositionalTermination`.

    Any other component is refused, because the model is compiled as a whole.

    Parameters
    ----------
    mfc_create_fn, mcf_create_fn : function
        `init_mfc` and `init_mcf`.
    context_create_fn : function
        ``components.context.init``.
    termination_policy_create_fn : function
        `PositionalTermination`.

    Returns
    -------
    object
        What the other adapters take as `model_factory`.
    """
    components = (mfc_create_fn, mcf_create_fn, context_create_fn, termination_policy_create_fn)
    for given, needed in zip(components, _COMPONENTS, strict=True):
        if given != needed:
            name = getattr(given, "__name__", repr(given))
            raise InputError(
                f"{name} is not implemented as this part of the model; in its place, "
                f"pass {needed.__name__} from cmr.compat.jaxcmr.components"
            )
    return LuceCMR


def check_factory(model_factory: Any) -> None:
    if model_factory is not LuceCMR:
        raise InputError(
            f"the model factory {model_factory!r} is not implemented; "
            "pass the result of cmr.compat.jaxcmr.make_factory"
        )


def model_with(parameters: Mapping[str, Any]) -> LuceCMR:
    """The model for values that may be scalar arrays, with flags that may be 0 or 1."""
    if not isinstance(parameters, Mapping):
        raise InputError(f"parameters must be a dict of names and values, not {parameters!r}")
    values = {}
    for name, given in parameters.items():
        value = np.asarray(given).item() if np.ndim(given) == 0 else given
        is_flag = isinstance(LuceCMR.declaration(name).default, bool)
        values[name] = bool(value) if is_flag and np.isscalar(value) and value in (0, 1) else value
    return LuceCMR().replace(**values)
