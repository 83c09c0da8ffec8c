"""The options of `load`, as readers receive them."""

from dataclasses import dataclass
from typing import Any

KEEP = "keep"
NONE = "none"


@dataclass(frozen=True)
class Options:
    """`load` describes each one."""

    group: str | None = None
    source: str | None = None
    times: str | None = None
    similarity: Any = None
    vectors: Any = None
    words: Any = None
    recall_period: float | str | None = KEEP
    list_length: int | None = None
    recalls: Any = None
    subjects: Any = None
    drop_repeated_words: bool = False


def spelled(name: str, value: str | None = None) -> str:
    """An option for a message, both as a keyword and as a command-line flag."""
    flag = "--" + name.replace("_", "-")
    return f"{name}=True ({flag})" if value is None else f"{name}={value} ({flag} {value})"
