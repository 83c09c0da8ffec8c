import pytest

import cmr
from tests.io.samples import EVENTS, PRESENTED, RECALLS, TIMES, WORDS, written


@pytest.mark.parametrize(
    "text",
    [
        "3 1 88 3 \r\n0\r\n2 \r\n0",
        "\ufeffPilot data\n\n3\t1\t88\t3\n0\t\t\t\n2\t\t\t\n\n",
        "# 3 items\n3,1,50,3\n0,,,\n2,0,0,0\n",
    ],
)
def test_murdock(tmp_path, text):
    assert cmr.load(written(tmp_path / "fr3-1.txt", text)).recalls.tolist() == RECALLS
    subjects = written(tmp_path / "who.txt", "a\na\nb\n")
    data = cmr.load(written(tmp_path / "x.txt", text), list_length="4", subjects=subjects)
    assert (data.list_length.tolist(), data.subject.tolist()) == ([4] * 3, ["a", "a", "b"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("mine.txt", "1 2\n", "--list-length"),
        ("fr3-1.txt", "1 2\n\n3\n", "line 2 is blank"),
        ("fr3-1.txt", "1 2\n3 x\n1\n", "line 2: number 2 is 'x'"),
        ("fr3-1.txt", "1 2 0\n3 0 1\n", "row 2, column 3: .* is 1; it follows a 0"),
        ("fr3-1.txt", "1 2\n5 4\n", "row 2, column 1: .* is 5; 2 positions are past the end"),
        ("fr90-1.txt", "1 88\n", "from 1 to 87"),
    ],
)
def test_murdock_faults(tmp_path, name, text, message):
    with pytest.raises(cmr.InputError, match=f"{name}: .*{message}"):
        cmr.load(written(tmp_path / name, text))


@pytest.fixture
def study(tmp_path):
    return written(tmp_path / "K_data.txt", "1,2,3\n4,5,6\n6,1,4\n")


@pytest.mark.parametrize("intrusion", ["6", "-1", "-99", "-9.9e+01"])
def test_cmr2_finds_its_companions(tmp_path, study, intrusion):
    written(tmp_path / "K_recs.txt", f"3,1,{intrusion},3\n0,0,0,0\n1,0,0,0\n")
    written(tmp_path / "K_subject_ids.txt", "1\n1\n2\n")
    data = cmr.load(study)
    assert (data.recalls.tolist(), data.presented.tolist()) == (RECALLS, PRESENTED)
    assert data.subject.tolist() == [1, 1, 2]
    assert data.recalled[0].tolist() == [2, 0, 5 if intrusion == "6" else -1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3\n4\n", "3 rows of studied items and 2 of recalls"),
        ('3,"1,013"\n0\n1\n', "line 1: number 2 is '1,013'"),
        ("3;1 013\n0\n1\n", "line 1: number 2 is '1 013'"),
        ("3,,1\n0\n1\n", "line 1: number 2 is ''"),
        ("3\n-2\n1\n", "row 2, column 1: .* is -2"),
        ("7,8,9,10\n" * 3, "files belong together"),
    ],
)
def test_cmr2_faults(tmp_path, study, text, message):
    with pytest.raises(cmr.InputError, match=f"said.txt: .*{message}"):
        cmr.load(study, recalls=written(tmp_path / "said.txt", text))


def test_cmr2_needs_its_recalls(study):
    with pytest.raises(cmr.InputError, match="--recalls FILE"):
        cmr.load(study)


@pytest.mark.parametrize(
    "text",
    [
        EVENTS,
        EVENTS.replace("11\tWORD", "11\t word."),
        "\n".join(EVENTS.splitlines()[:1] + EVENTS.splitlines()[:0:-1]),
    ],
)
def test_bids(tmp_path, text):
    data = cmr.load(written(tmp_path / "sub-A1_ses-2_events.tsv", text))
    assert (data.recalls.tolist(), data.times.tolist()) == (RECALLS, TIMES)
    assert (data.presented.tolist(), data.words.tolist()) == (PRESENTED, [*WORDS, "yak"])
    assert data.subject.tolist() == ["A1"] * 3
    assert data.fields["session"].tolist() == [2] * 3


def test_a_bids_folder(tmp_path):
    for subject, session in ["b1", "a2", "a1"]:
        (tmp_path / subject).mkdir(exist_ok=True)
        path = written(tmp_path / subject / f"sub-{subject}_ses-{session}_events.tsv", EVENTS)
    data = cmr.load(tmp_path)
    assert data.recalls.tolist() == RECALLS * 3
    assert "".join(data.subject) == "aaaaaabbb"
    written(path, EVENTS.replace("24\tREC_WORD\t1\tcat", "24\tREC_WORD\t1\tbee"))
    with pytest.raises(cmr.InputError, match=r"row 15 of a.sub-a_ses-1_events.tsv: item is .bee"):
        cmr.load(tmp_path)


def test_a_bids_list_that_was_never_tested_is_left_out(tmp_path):
    path = written(tmp_path / "cut_events.tsv", EVENTS[: EVENTS.index("42\t")])
    with pytest.warns(UserWarning, match="left out 1 list.*broken off"):
        assert cmr.load(path, first_list=1).recalls.tolist() == RECALLS[:2]
