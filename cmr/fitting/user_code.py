"""A fingerprint of the user's own functions, so that a job does not resume after one is edited."""

import hashlib
import sys
import sysconfig
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def user_code(root: object, probe: Callable[[], Iterable[Any]]) -> dict[str, str]:
    """An entry for a checkpoint's job, or nothing if `root` holds no function of the user's.

    Parameters
    ----------
    root : object
        A loss, model or measure, or a list of them. The code of the user's functions in it counts,
        and that of the functions which they call. Comments and line numbers do not.
    probe : callable
        Gives arrays that those functions computed. These show a change in a variable or a file
        that the functions read.
    """
    stack, seen, codes = [root], {}, set()
    while stack:
        item = stack.pop()
        if id(item) not in seen:
            seen[id(item)] = item
            stack += _parts(item)
            if isinstance(item, FunctionType) and not _is_ours(item):
                codes.add(_text(item.__code__))
    if not codes:
        return {}
    # The last digits of a user's NumPy code can differ between processors.
    values = [f"{value:.6g}" for array in probe() for value in np.ravel(array).astype(float)]
    return {"user_functions": hashlib.sha256(repr([sorted(codes), values]).encode()).hexdigest()}


def _is_ours(item: type | FunctionType) -> bool:
    return str(item.__module__).partition(".")[0] == "cmr"


def _is_users(item: type | FunctionType | ModuleType) -> bool:
    """Whether it comes from a script, a notebook or a module that is not installed."""
    module = item if isinstance(item, ModuleType) else sys.modules.get(item.__module__)
    name, file = getattr(module, "__name__", "__main__"), getattr(module, "__file__", None)
    if name.partition(".")[0] in {"cmr", *sys.stdlib_module_names}:
        return False
    return name == "__main__" or not (file or "").startswith(_LIBRARIES)


def _parts(item: Any) -> list[Any]:
    """The objects within `item` that may be, or lead to, a function of the user's."""
    if isinstance(item, FunctionType):
        return _used_by(item) if _is_users(item) else [getattr(item, "__wrapped__", None)]
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    if isinstance(item, MethodType):
        return [item.__func__, item.__self__]
    if isinstance(item, property):
        return [item.fget]
    if isinstance(item, Mapping | list | tuple):
        return list(item.values() if isinstance(item, Mapping) else item)
    if isinstance(item, type):
        return [*vars(item).values(), *item.__bases__] if _is_users(item) else []
    if _is_ours(type(item)) or _is_users(type(item)):
        return [type(item), *getattr(item, "__dict__", {}).values()]
    return [getattr(item, "__wrapped__", None)] if callable(item) else []


def _used_by(function: FunctionType) -> list[Any]:
    names = _names(function.__code__)
    used = [function.__globals__.get(name) for name in names]
    used += [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
    modules = [each for each in used if isinstance(each, ModuleType) and _is_users(each)]
    used += [vars(module).get(name) for module in modules for name in names]
    return [*used, function.__defaults__, function.__kwdefaults__]


def _names(code: CodeType) -> set[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*map(_names, inner))


def _text(constant: Any) -> str:
    if isinstance(constant, CodeType):
        return repr([constant.co_code, constant.co_names, *map(_text, constant.co_consts)])
    # A set's order changes from one run of Python to the next.
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)
