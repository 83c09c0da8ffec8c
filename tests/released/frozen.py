"""What commit ea1fe4f released: its user manual, its examples, and files that it wrote.

Never edit that folder. The notebook's outputs were cleared; everything else is as released.
"""

import re
from pathlib import Path

RELEASE = Path(__file__).parent / "ea1fe4f"
STORED = RELEASE / "stored"
PAGES = {
    page.name: page.read_text(encoding="utf-8")
    for page in [RELEASE / "README.md", *sorted(RELEASE.glob("docs/*.md"))]
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], flags=re.DOTALL | re.MULTILINE)
