"""Compare names and words as people mean them."""

import re
import unicodedata
from collections.abc import Iterable

NONE = "none"


def plain_name(name: object) -> str:
    """A name without its case and punctuation, so that listType, list_type and List Type agree."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def field_name(name: str) -> str:
    """The name under which a file's column or variable is kept among the fields."""
    usual = {"listtype": "list_type", "session": "session", "source": "pres_source"}
    return usual.get(plain_name(name), name)


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The name that is `wanted`, or else one that differs only in case and punctuation."""
    alike = [name for name in names if plain_name(name) == plain_name(wanted)]
    return wanted if wanted in alike else next(iter(alike), None)


def folded(word: str) -> str:
    """A word without its case, the spaces around it, and the way its accents were typed."""
    return unicodedata.normalize("NFKC", word).strip().casefold()


def spelled(name: str, value: str | None = None) -> str:
    """An option for a message, both as a keyword and as a command-line flag."""
    flag = "--" + name.replace("_", "-")
    return f"{name}=True ({flag})" if value is None else f"{name}={value} ({flag} {value})"
