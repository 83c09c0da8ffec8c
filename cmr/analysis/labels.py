"""Write and read a measure's label, such as ``lag_crp[max_lag=3,list_type=[0,1]]``.

The part in brackets is a TOML inline table in which plain words need no quotes.
"""

import json
import re
import tomllib
from collections.abc import Collection, Iterable
from typing import Any

from cmr.errors import InputError

_LABEL = re.compile(r"\s*([^\s\[\]]+)\s*(?:\[(.*)\])?\s*", re.DOTALL)
_TOKEN = re.compile(r"""("(?:\\.|[^"\\])*"|'[^']*'|[^\s,=\[\]"']+)(\s*=)?""")
_QUOTED = re.compile(r"""["](?:\\.|[^"\\])*"|'[^']*[']""")
_LITERAL = re.compile(r"true|false|[+-]?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?")
_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")


def write(
    name: str,
    settings: Iterable[tuple[str, Any]],
    where: Iterable[tuple[str, Any]],
    reserved: Collection[str],
) -> str:
    """A field whose name is `reserved` for a setting is written as ``where.name``."""
    parts = [f"{key}={_written(value)}" for key, value in settings]
    for key, value in where:
        prefix = "where." if key in reserved or key == "where" else ""
        parts.append(f"{prefix}{_written(key)}={_written(value)}")
    return f"{name}[{','.join(parts)}]" if parts else name


def difference(label: str) -> tuple[str, str] | None:
    """The two labels in ``first - second``, or None for any other label."""
    # Blank out quoted text, which may hold anything.
    plain = _QUOTED.sub(lambda match: "_" * len(match[0]), label)
    for place, character in enumerate(plain):
        if character == "-" and plain.count("[", 0, place) == plain.count("]", 0, place):
            first, second = label[:place].strip(), label[place + 1 :].strip()
            if first.endswith("]") or label[place - 1 : place] == " ":
                return first, second
    return None


def read(label: str) -> tuple[str, dict[str, Any]]:
    """The name, and everything in the brackets."""
    problem = InputError(
        f"cannot read the measure {label!r}; write it like spc, spc[list_type=2] or "
        "lag_crp[max_lag=3,session=[1,2]]"
    )
    match = _LABEL.fullmatch(label)
    if not match:
        raise problem
    try:
        return match[1], tomllib.loads(f"all = {{{_TOKEN.sub(_as_toml, match[2] or '')}}}")["all"]
    except tomllib.TOMLDecodeError:
        raise problem from None


def _written(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{','.join(map(_written, value))}]"
    if isinstance(value, str) and _WORD.fullmatch(value) and not _LITERAL.fullmatch(value.lower()):
        return value
    return json.dumps(value, ensure_ascii=False)


def _as_toml(match: re.Match[str]) -> str:
    token, is_key = match.groups()
    if is_key or token[0] in "\"'":
        return match[0]
    if _LITERAL.fullmatch(token.lower()):
        return token.lower()
    return json.dumps(token, ensure_ascii=False)
