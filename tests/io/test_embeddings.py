"""Similarities from a real embedding model, which the first run downloads (90 MB)."""

import shutil
import sys

import numpy as np
import pooch
import pytest

import cmr
from cmr.fitting import FitResult
from cmr.io.words import embeddings

hub = pytest.importorskip("huggingface_hub", reason="needs the extra called embeddings")

WORDS = ["cat", "dog", "hammer", "wrench", "apple", "pear"]
LISTS = cmr.StudyLists(presented=[range(6)] * 40, words=WORDS)
DATA = cmr.LuceCMR(semantic_scale=0).simulate(LISTS, threads=1, seed=0)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")


def test_each_word_is_nearest_to_its_kin_and_vectors_are_centred():
    similarity = cmr.load(DATA, vectors="embed").similarity
    assert (similarity - 2 * np.eye(6)).argmax(axis=1).tolist() == [1, 0, 3, 2, 5, 4]
    # Six centred vectors of one length would have a mean cosine of -1/5.
    assert similarity[~np.eye(6, dtype=bool)].mean() == pytest.approx(-0.2, abs=0.01)


def test_a_second_load_needs_neither_the_hub_nor_the_network_of_the_model(monkeypatch):
    first, download = cmr.load(DATA, vectors="embed"), hub.snapshot_download

    def offline(*arguments, local_files_only, **options):
        assert local_files_only
        return download(*arguments, local_files_only=True, **options)

    monkeypatch.setattr(hub, "snapshot_download", offline)
    monkeypatch.setitem(sys.modules, "fastembed", None)
    capitals = DATA.replace(words=[word.upper() for word in WORDS])
    assert (cmr.load(capitals, vectors="embed").similarity == first.similarity).all()
    with pytest.raises(cmr.InputError, match=r"cmr-sim\[embeddings\]"):
        cmr.load(DATA.replace(words=[*WORDS[:5], "plum"]), vectors="embed")


def test_a_folder_gives_what_the_hub_does(tmp_path):
    named = cmr.load(DATA, vectors="embed")
    shutil.copytree(embeddings._find(embeddings.DEFAULT_MODEL)[0], tmp_path / "model")
    kept = cmr.load(DATA, vectors=f"embed:{tmp_path / 'model'}")
    np.testing.assert_allclose(kept.similarity, named.similarity, atol=1e-6)
    assert len(kept.similarity_origin["revision"]) == 64
    with pytest.raises(cmr.InputError, match=r"has no onnx/model\.onnx"):
        cmr.load(DATA, vectors=f"embed:{tmp_path}")


def test_a_fit_records_the_model_and_its_revision(tmp_path):
    cmr.io.save(cmr.load(DATA, vectors="embed"), tmp_path / "a.h5")
    train = cmr.load(tmp_path / "a.h5").split()[0]
    result = cmr.fit(cmr.LuceCMR(), train, free=["semantic_scale"], threads=1)
    result.save(tmp_path / "fit.json")
    recorded = FitResult.load(tmp_path / "fit.json").data["embedding"]
    assert (recorded["model"], len(recorded["revision"])) == (embeddings.DEFAULT_MODEL, 40)
    assert not any("embed" in note for note in result.notes)
    assert cmr.load(train, similarity=np.eye(6)).similarity_origin is None


@pytest.mark.parametrize("model", [cmr.CMR(), cmr.LuceCMR(), cmr.CMR2()])
def test_a_fit_to_words_alone_says_how_to_get_similarities(model):
    data = DATA.replace(recall_period=10_000)
    assert any("--vectors embed" in note for note in cmr.fitting.make_loss(model, data).notes)
    numbered = data.replace(words=None)
    assert not any("embed" in note for note in cmr.fitting.make_loss(model, numbered).notes)


def test_numbers_cannot_be_embedded():
    with pytest.raises(cmr.InputError, match="no words to embed"):
        cmr.load(DATA.replace(words=None), vectors="embed")
