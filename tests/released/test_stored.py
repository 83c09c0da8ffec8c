"""Files that each release wrote open whole. The `write.py` beside them made them."""

import hashlib
import json
import shutil
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

import cmr
from tests.released.frozen import FIRST, RELEASES, SECOND, files

FITS = files("stored/fit-*.json")
EXPORTS = [each for end in ("csv", "tsv", "xlsx", "h5") for each in files(f"stored/*.{end}")]
MODELS = {"accumulator": cmr.CMR, "luce": cmr.LuceCMR, "cmr2": cmr.CMR2}


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.version)
def test_the_frozen_files_are_unchanged(release):
    digest = hashlib.sha256()
    for path in sorted(release.folder.rglob("*.*"), key=Path.as_posix):
        if path.suffix != ".pyc":
            digest.update(path.name.encode() + path.read_bytes())
    assert digest.hexdigest()[:16] == release.digest


@cache
def data_of(release):
    return cmr.load(release.stored / "data.h5")


@pytest.fixture
def data():
    return data_of(FIRST)


def plain(values):
    values = np.asarray(values)
    return (np.nan_to_num(values, nan=-1) if values.dtype == float else values).tolist()


@pytest.mark.parametrize(("release", "name"), EXPORTS)
def test_exported_data_load_as_they_did(release, name):
    data, expected = cmr.load(release.stored / name), dict(release.expected[name])
    assert {key: plain(each) for key, each in data.fields.items()} == expected.pop("fields")
    for attribute, values in expected.items():
        assert plain(getattr(data, attribute)) == values, attribute


DERIVED = ("standard_errors", "intervals", "covariance")
"""A loaded fit computes these again, with powers whose last bit depends on the processor."""


def assert_holds(record, stored, where="the record", rel=0):
    """All that was stored is in the record, which may have gained keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert key in record, f"{where} lacks {key}"
            assert_holds(record[key], value, key, rel)
    elif isinstance(stored, list):
        assert len(record) == len(stored), where
        for found, value in zip(record, stored, strict=True):
            assert_holds(found, value, where, rel)
    else:
        assert record == (pytest.approx(stored, rel=rel, abs=0) if rel else stored), where


@pytest.mark.parametrize(("release", "name"), FITS)
def test_a_fit_opens_whole_and_saves_whole(release, name):
    stored = json.loads((release.stored / name).read_bytes())
    del stored["format_version"]
    result = cmr.FitResult.load(release.stored / name)
    assert type(result.model) is MODELS[stored["model"]]
    assert_holds(result.parameters, stored["parameters"])
    assert result.free == list(stored["bounds"])
    result.save("again.json")
    again = json.loads(Path("again.json").read_bytes())
    for key, value in stored.items():
        assert_holds(again[key], value, key, rel=1e-12 * (key in DERIVED))
    assert cmr.FitResult.load("again.json") == result


@pytest.mark.parametrize(("release", "name"), FITS)
def test_a_fit_scores_its_data_as_it_did(release, name):
    # A simulated score varies with the draws, which a release may change.
    score, sd = release.expected[name]["score"], release.expected[name]["sd"]
    result = cmr.FitResult.load(release.stored / name)
    assert result.score(data_of(release)) == pytest.approx(score, rel=1e-6, abs=5 * sd)


def assert_simulates_as_it_did(model, name):
    simulated = model.simulate(data_of(SECOND), 50, seed=0)
    for label, was in SECOND.expected[name]["simulated"].items():
        found = cmr.analysis.measure(label, pooled=True)(simulated).mean
        assert found == pytest.approx(was["mean"], abs=5 * was["sd"]), label


@pytest.mark.parametrize("name", sorted(path.name for path in SECOND.stored.glob("fit-*.json")))
def test_a_fit_simulates_as_it_did(name):
    assert_simulates_as_it_did(cmr.FitResult.load(SECOND.stored / name).model, name)


@pytest.mark.parametrize("name", ["study-luce.json", "study-cmr.json"])
def test_a_pooled_study_gives_its_population(name):
    people = cmr.studies.Population.load(SECOND.stored / name)
    drawn = people.draw(data_of(SECOND), seed=3)
    for parameter, values in SECOND.expected[name]["drawn"].items():
        assert drawn[parameter].tolist() == pytest.approx(values, rel=1e-6)
    assert_simulates_as_it_did(people, name)
    for record in json.loads((SECOND.stored / name).read_bytes())["results"].values():
        errors = cmr.FitResult.from_dict(record).standard_errors
        assert errors == pytest.approx(record["standard_errors"], rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("release", "name"),
    [
        *((FIRST, f"fit-{name}.json") for name in ("cmr", "luce", "luce-curves")),
        *((SECOND, f"fit-{name}.json") for name in ("cmr-by-item", "luce", "cmr2-by-cue")),
    ],
)
def test_a_fits_search_can_be_run_again(release, name):
    saved, data = cmr.FitResult.load(release.stored / name), data_of(release)
    assert data.fingerprint() == saved.data["fingerprint"]
    again = cmr.fit(saved.model, data, loss=saved.loss_on(data), **saved.search)
    assert again.bounds == saved.bounds


@pytest.mark.parametrize(("release", "name"), files("stored/checkpoint-*.json"))
def test_a_checkpoint_is_kept_and_its_release_named(release, name):
    shutil.copy(release.stored / name, name)
    run = cmr.fit if "fit" in name else partial(cmr.studies.bootstrap, jobs=1)
    with pytest.raises(cmr.InputError, match=f"finish it with cmr {release.version}"):
        run(cmr.LuceCMR(), data_of(release), free=["learning_rate"], checkpoint=name)
    assert Path(name).read_bytes() == (release.stored / name).read_bytes()


def test_a_fit_still_refuses_other_conditions(data):
    model = cmr.FitResult.load(FIRST.stored / "fit-cmr.json").model
    with pytest.raises(cmr.InputError, match="transfer"):
        model.simulate(data.replace(recall_period=5000), seed=0)


def test_a_studys_fits_open_whole(data):
    stored = json.loads((FIRST.stored / "study.json").read_bytes())
    assert list(stored["results"]) == ["subject s1", "subject s2", "subject s3"]
    for task, record in stored["results"].items():
        result = cmr.FitResult.from_dict(record)
        assert_holds(json.loads(json.dumps(result.to_dict())), record)
        own = data.select(subject=task.removeprefix("subject "))
        assert result.score(own) == pytest.approx(record["loss"], rel=1e-6)


def test_a_study_is_still_saved_under_the_released_keys(data):
    stored = json.loads((FIRST.stored / "study.json").read_bytes())
    cmr.studies.fit_each(cmr.LuceCMR(), data, free=["learning_rate"], budget=32, jobs=1).save("new")
    new = json.loads(Path("new").read_bytes())
    assert new["format"] == stored["format"]
    assert new.keys() >= stored.keys()
    for task, record in stored["results"].items():
        assert new["results"][task].keys() >= record.keys()
