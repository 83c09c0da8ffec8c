import struct as binary
import tracemalloc
import warnings
import zipfile
from collections import Counter

import h5py
import numpy as np
import pandas as pd
import pytest

import cmr
from cmr import limits
from tests.io.samples import EVENTS, TABLE, WORDS, everything, struct, write_mat73, written


def refused_in_little_memory(message, given, **options):
    tracemalloc.start()
    try:
        with pytest.raises(cmr.InputError, match=message):
            cmr.load(given, **options)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.fixture(params=["v5.mat", "v7.mat", "v73.mat", "data.h5", "data.xlsx"])
def binary_file(request, tmp_path, mat):
    path = tmp_path / request.param
    if path.stem == "v73":
        return write_mat73(path, {"data": struct()})
    if path.suffix == ".mat":
        return mat({"data": struct()}, path.name, do_compression=path.stem == "v7")
    cmr.io.save(everything().replace(similarity=None), path)
    return path


def test_a_truncated_file_is_refused(binary_file):
    whole = binary_file.read_bytes()
    for size in np.linspace(0, len(whole) - 1, 12, dtype=int):
        binary_file.write_bytes(whole[:size])
        with pytest.raises(cmr.InputError, match=f"{binary_file.name}: .*again"):
            cmr.load(binary_file)


def damaged_copies(path, trials):
    """What is loaded after a few bytes change. Any error but InputError fails the test."""
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for _ in range(trials):
        changed = np.frombuffer(whole, dtype=np.uint8).copy()
        changed[random.integers(len(whole), size=2)] = random.integers(256, size=2)
        path.write_bytes(changed.tobytes())
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                yield cmr.load(path)
        except cmr.InputError as error:
            assert path.name in str(error)


def test_changed_bytes_in_a_binary_file_are_refused_or_change_nothing(binary_file):
    whole = cmr.load(binary_file)
    for data in damaged_copies(binary_file, 30):
        if binary_file.stem in ("v5", "v73"):
            # These have no checksum, but positions are checked against item numbers.
            kept = data.recalls > 0
            assert data.presented is None or (data.recalls[kept] == whole.recalls[kept]).all()
        else:
            assert data.fingerprint() == whole.fingerprint()


@pytest.mark.parametrize(
    ("name", "text"), [("t.csv", TABLE), ("s_events.tsv", EVENTS), ("fr5-1.txt", "1 2 3\n" * 9)]
)
def test_changed_bytes_in_text_touch_only_their_own_lists(tmp_path, name, text):
    def responses(data):
        return Counter(tuple(row[row != 0]) for row in data.recalls)

    path = written(tmp_path / name, text)
    whole = responses(cmr.load(path))
    for data in damaged_copies(path, 60):
        assert (whole - responses(data)).total() <= 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ((5, 8, 3, 3), (5, 8, 40_000, 40_000)),  # A huge matrix, or huge cells.
        ((5, 8, 1, 1), (5, 8, 40_000, 40_000)),  # A huge array of structs.
        ((5, 8, 1, 3), (5, 0, 1, 0)),  # Text with no axes, which crashes SciPy.
        ((9, 96), (99, 96)),  # An unknown type, which crashes SciPy.
    ],
)
def test_a_mat_file_that_misdeclares_an_array(mat, old, new):
    path = mat({"data": struct()})
    old, new = (binary.pack(f"<{len(numbers)}I", *numbers) for numbers in (old, new))
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    refused_in_little_memory("damaged", path)


@pytest.mark.parametrize("shape", [(10**6, 10**6), (10**4, 10**4)])
def test_a_small_hdf5_file_that_declares_a_huge_array(tmp_path, shape):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("data/recalls", shape, "i8", chunks=(10, 10))
    refused_in_little_memory("would take", tmp_path / "huge.h5")


def test_a_npy_file_that_declares_a_huge_array_or_holds_a_pickle(tmp_path, table):
    with (tmp_path / "huge.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**5, 10**5)}
        np.lib.format.write_array_header_1_0(file, header)
    np.save(tmp_path / "objects.npy", np.full((6, 6), None))
    for name in ("huge.npy", "objects.npy"):
        refused_in_little_memory("not a .npy file", table, similarity=tmp_path / name, words=WORDS)


def test_a_workbook_that_unpacks_to_too_much(tmp_path):
    with zipfile.ZipFile(tmp_path / "huge.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", bytes(40_000_000))
    refused_in_little_memory("out of all proportion", tmp_path / "huge.xlsx")


def test_tables_that_would_make_a_huge_matrix():
    short = pd.DataFrame({"list": range(20_000), "trial_type": "study", "position": 1, "item": "a"})
    long = pd.DataFrame(
        {"list": 0, "trial_type": "recall", "position": range(1, 2002), "item": "a"}
    )
    refused_in_little_memory("padded", pd.concat([short, long[:-1]]).assign(subject=1))
    refused_in_little_memory("more than 2,000", pd.concat([short[:1], long]).assign(subject=1))
    refused_in_little_memory("a pool of", short[:1].assign(subject=1, item_index=2 * 10**9))


@pytest.mark.parametrize("kind", ["external", "soft", "storage", "virtual", "loop"])
@pytest.mark.parametrize("name", ["linked.h5", "linked.mat"])
def test_hdf5_links_are_not_followed(tmp_path, kind, name):
    other = str(tmp_path / "other.h5")
    with h5py.File(other, "w") as file:
        file["recalls"] = [[1]]
    with h5py.File(tmp_path / name, "w") as file:
        file["data/pres_itemnos"] = [[1]]
        if kind == "external":
            file["data/recalls"] = h5py.ExternalLink(other, "recalls")
        elif kind == "soft":
            file["#hidden"] = h5py.ExternalLink(other, "/")
            file["data/recalls"] = h5py.SoftLink("/#hidden/recalls")
        elif kind == "storage":
            file.create_dataset("data/recalls", (1, 1), "u1", external=[(other, 0, 1)])
        elif kind == "virtual":
            layout = h5py.VirtualLayout((1, 1), "i8")
            layout[:] = h5py.VirtualSource(other, "recalls", (1, 1))
            file.create_virtual_dataset("data/recalls", layout)
        else:
            file["data/again"] = file["data"]
    with pytest.raises(
        cmr.InputError, match="there is no|damaged" if kind == "loop" else "never followed"
    ):
        cmr.load(tmp_path / name)


def test_files_that_are_not_opened(tmp_path, table, monkeypatch):
    for given, message in [
        (tmp_path / "absent.csv", "absent.csv: no such file"),
        (tmp_path, "this folder has no BIDS files"),
        (written(tmp_path / "data.egg", "x"), "never opened.*export a CSV"),
        (written(tmp_path / "data.xls", "x"), "save it as .csv"),
    ]:
        with pytest.raises(cmr.InputError, match=message):
            cmr.load(given)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
    with pytest.raises(cmr.InputError, match="past the limit of 100"):
        cmr.load(table)
