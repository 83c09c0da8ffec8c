"""Invented files, shaped like real ones that were once misread or refused."""

import json
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import cmr

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text(encoding="utf-8"))["cases"]
REFUSED = {
    "pool-header",
    "item-index-from-1-similarity",
    "bids-two-tasks",
    "typed-one-cell",
    "recall-items-are-positions",
    "subject-case",
    "subject-case-whole-list",
    "mat-zero-intrusion-mid",
    "positions-from-0-nan",
    "session-clock-a",
}
# The option that each of these refusals names, and which gives the right values.
SETTLED = {
    "response-per-row-a": {"columns": {"list": "List.Number"}},
    "relearned-blank-a": {"columns": {"list": "trial"}},
    "subject-id-one-list-each": {"columns": {"subject": "id"}},
    "subject-name-column": {"columns": {"subject": "Name"}},
    "responses-scored-column": {"columns": {"responses": "typed"}},
    "rows-typed-intrusion": {"trial_types": {"intrusion": "recall"}},
}
READINGS = {
    "recalls": lambda data: [row[row != 0].tolist() for row in data.recalls],
    "subjects": lambda data: len(set(data.subject)),
    "first_time_ms": lambda data: data.times[0, 0],
    "first_list_words": lambda data: data.words[data.presented[0, : data.list_length[0]]].tolist(),
    "similarity_of_first_two_studied": lambda data: round(
        data.similarity[data.presented[0, 0], data.presented[0, 1]], 4
    ),
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_file_gives_its_right_values_or_a_refusal_that_names_the_cause(case, monkeypatch):
    monkeypatch.chdir(FOLDER)
    modules = {"cmr": cmr, "json": json, "pd": pd}
    if case["id"] in {*REFUSED, *SETTLED}:
        with pytest.raises(cmr.InputError) as refusal:
            eval(case["load"], modules)
        cause = str(refusal.value).split(": ", 1)[1].lower()
        assert all(word in cause for word in case["or_refusal_holds"])
        if case["id"] in REFUSED:
            return
        assert all(f"{option}=" in cause for option in SETTLED[case["id"]])
        monkeypatch.setattr(cmr, "load", partial(cmr.load, **SETTLED[case["id"]]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        data = eval(case["load"], modules)
    assert {name: READINGS[name](data) for name in case["right"]} == case["right"]
