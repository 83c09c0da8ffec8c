"""A stand-in for a part of the model, which is compiled as a whole."""

from dataclasses import dataclass
from typing import Any, NoReturn

from cmr.errors import InputError


@dataclass(frozen=True)
class Component:
    name: str

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise InputError(
            f"{self.name} only names a part of the compiled model, for make_factory; "
            "to look at context and the matrices, use cmr.LuceCMR().trace(data)"
        )
