"""Regenerate the demo's summary figures from the real data: python scripts/make_demo_figures.py"""

import json
from pathlib import Path
from typing import Any

import numpy as np

import cmr
from cmr.demo.polyn import FIGURES
from cmr.fitting import make_loss

ABOUT = (
    "Summary figures of the data collected by Polyn, Norman and Kahana (2009), as distributed in "
    "ContextLab/memory-models-course. train and test are the halves of "
    "cmr.load('polyn2009').split(seed=0). similarity_quantiles are evenly spaced quantiles of the "
    "similarity between different words of one list. Made by scripts/make_demo_figures.py."
)
QUANTILES = 500


def figures(data: cmr.RecallData) -> dict[str, Any]:
    measures = [*cmr.analysis.DEFAULT_MEASURES, cmr.analysis.measure("recall_count")]
    record: dict[str, Any] = {"about": ABOUT}
    halves = data.split(seed=0)
    moments = make_loss(cmr.CMR(), halves[0], "moments").objective.measures
    for name, half in zip(("train", "test"), halves, strict=True):
        record[name] = [each(half).to_dict() for each in measures]
        record[f"{name}_moments"] = [each(half).to_dict() for each in moments]
    words = np.asarray(data.presented)
    within = np.asarray(data.similarity)[words[:, :, None], words[:, None, :]]
    pairs = within[:, ~np.eye(words.shape[1], dtype=bool)]
    quantiles = np.quantile(pairs, (np.arange(QUANTILES) + 0.5) / QUANTILES)
    text = json.dumps(record | {"similarity_quantiles": quantiles.tolist()})
    return json.loads(text, parse_float=lambda digits: round(float(digits), 6))


if __name__ == "__main__":
    path = Path(__file__).parents[1] / "cmr" / "demo" / FIGURES
    path.write_text(json.dumps(figures(cmr.load("polyn2009"))) + "\n", encoding="utf-8")
    print(f"Wrote {path}")
