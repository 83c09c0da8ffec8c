"""What the package exports, for the API reference and for the test of its docstrings."""

import inspect
import pkgutil
from importlib import import_module
from typing import Any

import cmr

_NESTED = ("cmr.io.jaxcmr", "cmr.plot.studies", "cmr.compat.jaxcmr")


def exported() -> dict[str, dict[str, Any]]:
    """Each public module's ``__all__``, with every object under the first name that it has."""
    packages = [f"cmr.{each.name}" for each in pkgutil.iter_modules(cmr.__path__) if each.ispkg]
    modules, seen = {}, set()
    for module in map(import_module, ["cmr", *sorted([*packages, *_NESTED])]):
        own = {}
        for name in getattr(module, "__all__", ()):
            value = getattr(module, name)
            if not inspect.ismodule(value) and id(value) not in seen:
                own[name] = value
                seen.add(id(value))
        if own:
            modules[module.__name__] = own
    return modules
