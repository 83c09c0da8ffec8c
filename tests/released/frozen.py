"""What each release published: its manual's code blocks and names, and files that it wrote.

Never edit a release's folder.
"""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Release:
    commit: str
    version: str
    digest: str

    @property
    def folder(self):
        return Path(__file__).parent / self.commit

    @property
    def stored(self):
        return self.folder / "stored"

    @cached_property
    def names(self):
        """The dotted names, flags and measures that the manual showed."""
        return json.loads((self.folder / "names.json").read_bytes())

    @cached_property
    def expected(self):
        """What the release itself found in each of its stored files."""
        return json.loads((self.stored / "expected.json").read_bytes())

    def blocks(self, page, language):
        text = (self.folder / "manual" / page).read_text(encoding="utf-8")
        return re.findall(rf"^```{language}\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE)


FIRST = Release("ea1fe4f", "0.1.0", "acdbb7ae9d51342d")
SECOND = Release("538be75", "0.2.0", "d6c2f16bbba57278")
RELEASES = (FIRST, SECOND)


def files(pattern):
    """Each release with the name of each of its files that match, to parametrize a test."""
    return [
        pytest.param(release, path.name, id=f"{release.version}-{path.name}")
        for release in RELEASES
        for path in sorted(release.folder.glob(pattern))
    ]
