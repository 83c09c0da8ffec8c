"""Stand-ins for the parts of the model, which is compiled as a whole."""

from collections.abc import Callable
from typing import Any, NoReturn

from cmr.errors import InputError


def component(name: str, meaning: str) -> Callable[..., NoReturn]:
    def part(*arguments: Any) -> NoReturn:
        raise InputError(
            f"{name} only names a part of the compiled model, for make_factory; "
            "to look at context and the matrices, use cmr.LuceCMR().trace(data)"
        )

    part.__name__ = part.__qualname__ = name
    part.__doc__ = f"""{meaning}

    Parameters
    ----------
    *arguments
        Any call is refused. Pass this function itself to `make_factory`.
    """
    return part
