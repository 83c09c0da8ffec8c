"""Draw docs/fit.png by running the README's example, which needs Polyn's data."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def example() -> str:
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    return re.findall(r"^```py\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE)[0]


if __name__ == "__main__":
    import matplotlib.pyplot as plt

    exec(example(), {})
    plt.savefig(ROOT / "docs" / "fit.png", dpi=90)
