"""The progress bar of every long job."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm


def progress_bar(shown: bool | None, **options: Any) -> "tqdm[Any]":
    """A bar on stderr, shown by default only in a terminal or a notebook."""
    # Not tqdm.auto, which warns in a notebook that lacks widgets.
    from tqdm import tqdm

    if shown is None and type(sys.stderr).__module__.startswith("ipykernel"):
        shown = True
    return tqdm(disable=None if shown is None else not shown, leave=False, **options)
