"""Files that the release wrote open whole. `ea1fe4f/stored/write.py` made them."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import cmr
from tests.released.frozen import RELEASE, STORED

EXPECTED = json.loads((STORED / "expected.json").read_bytes())
FITS = sorted(path.name for path in STORED.glob("fit-*.json"))


def test_the_frozen_files_are_unchanged():
    digest = hashlib.sha256()
    for path in sorted(RELEASE.rglob("*.*"), key=Path.as_posix):
        if path.suffix != ".pyc":
            digest.update(path.name.encode() + path.read_bytes())
    assert digest.hexdigest()[:16] == "46cf759588705300"


@pytest.fixture(scope="module")
def data():
    return cmr.load(STORED / "data.h5")


@pytest.mark.parametrize("name", ["data.csv", "data.tsv", "data.xlsx", "data.h5"])
def test_exported_data_load_as_they_did(name):
    data, expected = cmr.load(STORED / name), dict(EXPECTED[name])
    assert np.nan_to_num(data.times, nan=-1).tolist() == expected.pop("times")
    assert {key: each.tolist() for key, each in data.fields.items()} == expected.pop("fields")
    for attribute, values in expected.items():
        assert np.asarray(getattr(data, attribute)).tolist() == values, attribute


def assert_holds(record, stored, where="the record"):
    """All that was stored is in the record, which may have gained keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert key in record, f"{where} lacks {key}"
            assert_holds(record[key], value, key)
    elif isinstance(stored, list):
        assert len(record) == len(stored), where
        for found, value in zip(record, stored, strict=True):
            assert_holds(found, value, where)
    else:
        assert record == stored, where


@pytest.mark.parametrize("name", FITS)
def test_a_fit_opens_whole_and_saves_whole(name):
    stored = json.loads((STORED / name).read_bytes())
    del stored["format_version"]
    result = cmr.FitResult.load(STORED / name)
    assert type(result.model) is {"accumulator": cmr.CMR, "luce": cmr.LuceCMR}[stored["model"]]
    assert_holds(result.parameters, stored["parameters"])
    assert result.free == list(stored["bounds"])
    result.save("again.json")
    assert_holds(json.loads(Path("again.json").read_bytes()), stored)


@pytest.mark.parametrize("name", FITS)
def test_a_fit_scores_its_data_as_it_did(name, data):
    # A simulated score varies with the draws, which a release may change.
    score, sd = EXPECTED[name]["score"], EXPECTED[name]["sd"]
    result = cmr.FitResult.load(STORED / name)
    assert result.score(data) == pytest.approx(score, rel=1e-6, abs=5 * sd)


@pytest.mark.parametrize("name", ["fit-cmr.json", "fit-luce.json", "fit-luce-curves.json"])
def test_a_fits_search_can_be_run_again(name, data):
    saved = cmr.FitResult.load(STORED / name)
    assert data.fingerprint() == saved.data["fingerprint"]
    again = cmr.fit(saved.model, data, loss=saved.loss_on(data), **saved.search)
    assert again.bounds == saved.bounds


def test_a_fit_still_refuses_other_conditions(data):
    model = cmr.FitResult.load(STORED / "fit-cmr.json").model
    with pytest.raises(cmr.InputError, match="transfer"):
        model.simulate(data.replace(recall_period=5000))


def test_a_studys_fits_open_whole(data):
    stored = json.loads((STORED / "study.json").read_bytes())
    assert list(stored["results"]) == ["subject s1", "subject s2", "subject s3"]
    for task, record in stored["results"].items():
        result = cmr.FitResult.from_dict(record)
        assert_holds(json.loads(json.dumps(result.to_dict())), record)
        own = data.select(subject=task.removeprefix("subject "))
        assert result.score(own) == pytest.approx(record["loss"], rel=1e-6)


def test_a_study_is_still_saved_under_the_released_keys(data):
    stored = json.loads((STORED / "study.json").read_bytes())
    cmr.studies.fit_each(cmr.LuceCMR(), data, free=["learning_rate"], budget=32, jobs=1).save("new")
    new = json.loads(Path("new").read_bytes())
    assert new["format"] == stored["format"]
    assert new.keys() >= stored.keys()
    for task, record in stored["results"].items():
        assert new["results"][task].keys() >= record.keys()
