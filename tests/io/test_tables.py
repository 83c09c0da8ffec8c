from io import StringIO

import numpy as np
import pandas as pd
import pytest

import cmr
from tests.io.samples import PRESENTED, RECALLS, TABLE, TIMES, WORDS, written

HEADER, *ROWS = TABLE.splitlines()


def frame():
    return pd.read_csv(StringIO(TABLE))


def check(data):
    assert data.recalls.tolist() == RECALLS
    assert data.times.tolist() == TIMES
    assert data.presented.tolist() == PRESENTED
    assert data.words.tolist() == WORDS
    assert data.subject.tolist() == [1, 1, 2]
    assert data.source[2].tolist() == ["size", "life", "size"]
    assert not data.fields


SAVED_AS = {
    "clean": TABLE,
    "tabs": TABLE.replace(",", "\t"),
    "semicolons and decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "byte-order mark and CRLF": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "CR": TABLE.replace("\n", "\r"),
    "spaces": TABLE.replace(",", " , "),
    "quotes": "\n".join('"' + row.replace(",", '", "') + '"' for row in [HEADER, *ROWS]),
    "header case": TABLE.replace(HEADER, HEADER.upper().replace("_", " ")),
    "value case": TABLE.replace("recall,1,cat", "Recall,1,CAT"),
    "title": "Experiment 2, final\n\n" + TABLE,
    "empty rows": TABLE.replace("\n", "\n,,,,,,\n\n"),
    "empty column": TABLE.replace("\n", ",\n"),
    "other order": "\n".join([HEADER, *ROWS[::-1]]),
    "floats": TABLE.replace("\n1,1,", "\n1.0,1.0,"),
    "blanks from R": TABLE.replace(",\n", ",NA\n").replace(",,", ",NA,"),
    "gaps in output": TABLE.replace("recall,4", "recall,2000000000"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it(tmp_path, form):
    check(cmr.load(written(tmp_path / "table.txt", SAVED_AS[form])))


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f,
        lambda f: f.convert_dtypes(),
        lambda f: f.astype(object),
        lambda f: f.astype("category"),
        lambda f: f.set_index(["subject", "list"]),
    ],
)
def test_a_frame_of_any_types(change):
    given = change(frame())
    before = given.copy()
    check(cmr.load(given))
    pd.testing.assert_frame_equal(given, before)


def test_the_sheet_is_found_or_chosen(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="notes")
        frame().to_excel(book, sheet_name="one", index=False, startrow=2, startcol=1)
    check(cmr.load(path))
    with pd.ExcelWriter(path, mode="a") as book:
        frame().assign(position=0).to_excel(book, sheet_name="two", index=False)
    check(cmr.load(path, group="one"))
    with pytest.raises(cmr.InputError, match=r"several sheets \(one, two\)"):
        cmr.load(path)
    with pytest.raises(cmr.InputError, match="row 2 of sheet two: position is 0"):
        cmr.load(path, group="two")


def test_list_numbers_may_restart_in_each_session():
    data = cmr.load(pd.concat([frame().assign(Session=2), frame().assign(Session=1)]))
    assert data.fields["session"].tolist() == [1, 1, 2, 2, 1, 2]
    assert data.fields["list"].tolist() == [1, 2, 1, 2, 1, 1]


def test_fields_are_kept_per_list_or_per_item():
    given = frame().rename(columns={"task": "category", "time_ms": "latency"})
    data = cmr.load(given.assign(listType=given["list"] * 2))
    assert data.source is None and data.times is None
    assert data.fields["list_type"].tolist() == [2, 4, 2]
    assert len(data.select(category="life")) == 1
    chosen = cmr.load(given, source="category", times="latency")
    assert chosen.source[0].tolist() == ["size", "size", "life"]
    assert chosen.times.tolist() == TIMES


def test_words_that_look_like_blanks_are_words(tmp_path):
    text = TABLE.replace("ant", "NA").replace("bee", "null").replace("cat", "TRUE")
    data = cmr.load(written(tmp_path / "t.csv", text.replace("dog", "007").replace("eel", "7")))
    assert data.recalls.tolist() == RECALLS
    assert data.words[data.presented[:2]].tolist() == [["NA", "null", "TRUE"], ["007", "7", "fox"]]


def test_leading_zeros_keep_a_label_text(tmp_path):
    path = written(tmp_path / "t.csv", TABLE.replace("\n1,", "\n01,").replace("\n2,", "\n1,"))
    assert cmr.load(path).subject.tolist() == ["01", "01", "1"]


def test_a_long_table_whose_columns_change_type_late(tmp_path):
    count = 10_000
    given = pd.DataFrame({"subject": np.arange(count).astype(object), "list": 1, "position": 1})
    given = given.assign(trial_type="study", item="ant", stamp=[f"t{n}" for n in range(count)])
    given.loc[count - 1, "subject"] = "pilot"
    given.to_csv(tmp_path / "long.csv", index=False)
    data = cmr.load(tmp_path / "long.csv")
    assert data.subject[[0, -1]].tolist() == ["0", "pilot"]
    assert data.fields["stamp"][[0, -1]].tolist() == ["t0", "t9999"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("study,2,bee", "study,two,bee", "row 3: position is 'two'"),
        ("study,2,bee", "study,1,bee", "row 3: position is 1; its list has that position twice"),
        ("study,3,cat", "study,999999999,cat", "row 4: position is 999999999; .* no study row"),
        ("study,2,bee", "stduy,2,bee", "row 3: trial_type is 'stduy'"),
        ("study,2,bee", "study,2,", "row 3: item is blank"),
        ("bee,size", "bee,", "list 1 of subject 1 .* no task at position 2.*--source none"),
        ("bee,size", "bee,size,,,x", "row 3 has more cells than the header"),
        ("ant,size", "ant,size,,,x", "row 2 has more cells than the header"),
        ("2,1,recall", ",1,recall", "row 15: subject is blank"),
        ("2,1,recall", "2,7,recall", "row 15: list is 7; that list has recalls but no study"),
        ("3000", '"3,000"', "row 7: time_ms is '3,000'"),
        ("3000", "-3", "row 7: time_ms is -3"),
        (",item,", ",word,", "there is no column called item"),
        (",task,", ",Item,", "two columns are called item"),
        ("ant,,700\n", "an", "row 15 is cut off"),
        ("bee", "b\0e", "it is damaged, or is not text"),
    ],
)
def test_faults_are_named_by_file_row_and_field(tmp_path, old, new, message):
    with pytest.raises(cmr.InputError, match=f"bad.csv: {message}"):
        cmr.load(written(tmp_path / "bad.csv", TABLE.replace(old, new)))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_the_encodings_that_excel_saves(tmp_path, encoding):
    (tmp_path / "old.csv").write_bytes(TABLE.replace("bee", "bée").encode(encoding))
    assert cmr.load(tmp_path / "old.csv").words[1] == "bée"


def test_a_word_studied_twice(tmp_path):
    path = written(tmp_path / "twice.csv", TABLE.replace("study,2,bee", "study,2,cat"))
    assert cmr.load(path).recalls[0].tolist() == [2, 1, -1, 2]
    assert cmr.load(path, drop_repeated_words=True).recalls.tolist() == RECALLS[1:]


def test_lists_stand_in_the_order_of_their_numbers():
    given = frame().assign(list=lambda f: f["list"].map({1: "L9", 2: "L10"}))
    assert cmr.load(given).fields["list"].tolist() == ["L9", "L10", "L9"]


def test_words_that_only_intruded_get_no_similarities():
    given = frame().assign(item_index=lambda f: f["item"].map(WORDS.index))
    given.loc[5, ["item", "item_index"]] = "yak", -1
    for options in ({"similarity": np.eye(8)}, {"vectors": dict.fromkeys([*WORDS, "yak"], (1,))}):
        data = cmr.load(given, **options)
        assert data.words[data.recalled[0]].tolist() == ["cat", "ant", "yak", "cat"]
        assert data.recalled[0, 2] == len(data.similarity)


def test_several_files_are_joined(tmp_path):
    other = TABLE.replace("\n1,", "\n3,").replace("\n2,", "\n4,").replace("ant", "yak")
    paths = [written(tmp_path / "a.csv", TABLE), written(tmp_path / "b.csv", other)]
    data = cmr.load(paths)
    assert (data.subject.tolist(), data.recalls.tolist()) == ([1, 1, 2, 3, 3, 4], RECALLS * 2)
    assert data.words[data.presented[[0, 3], 0]].tolist() == ["ant", "yak"]
    with pytest.raises(cmr.InputError, match=r"a\.csv is given twice"):
        cmr.load([*paths, paths[0]])


def test_psifr_traces_prior_list_intrusions_in_our_table(tmp_path):
    fr = pytest.importorskip("psifr.fr")
    raw = fr.sample_data("peers_notask").query("subject <= 66")
    cmr.io.save(cmr.load(raw), tmp_path / "peers.csv")
    traced = ["subject", "list", "item", "output", "prior_list", "prior_input"]
    theirs, ours = (
        fr.merge_free_recall(table).dropna(subset="prior_list")[traced].to_numpy().tolist()
        for table in (raw, pd.read_csv(tmp_path / "peers.csv", keep_default_na=False))
    )
    assert ours == theirs and len(ours) == 4


def test_psifr_scores_its_sample_as_we_do_and_scores_our_table(tmp_path):
    fr = pytest.importorskip("psifr.fr")
    raw = fr.sample_data("Morton2013").query("subject <= 3")
    data = cmr.load(raw, source="category")
    cmr.io.save(data, tmp_path / "morton.csv")
    scored = [fr.merge_free_recall(table) for table in (raw, pd.read_csv(tmp_path / "morton.csv"))]
    keys = ["subject", "list", "output"]
    for one in scored:
        # psifr repeats an intrusion's row for each other list that studied the word.
        theirs = one[one["recall"]].sort_values(keys).drop_duplicates(keys)
        assert theirs["input"].fillna(-1).tolist() == data.recalls[data.recalls != 0].tolist()
    assert set(data.source.ravel()) == {"cel", "loc", "obj"}


def _one_list(**recall_columns):
    study = pd.DataFrame({"trial_type": "study", "position": [1, 2, 3], "item": list("abc")})
    recall = pd.DataFrame({"trial_type": "recall", "item": list("ca"), **recall_columns})
    return pd.concat([study, recall], ignore_index=True).assign(subject=1, list=1)


def test_serial_positions_are_not_taken_for_the_output_order():
    with pytest.raises(cmr.InputError, match="give the output order"):
        cmr.load(_one_list(position=[3, 1]))
    assert cmr.load(_one_list(position=[1, 3])).recalls.tolist() == [[3, 1]]


def test_seconds_and_gaps_are_not_taken_for_times_since_recall_began():
    with pytest.raises(cmr.InputError, match="looks like times between responses"):
        cmr.load(_one_list(position=[1, 2], rectime=[3000, 1200]))
    with pytest.raises(cmr.InputError, match="looks like seconds"):
        cmr.load(_one_list(position=[1, 2], rectime=[1.2, 34.5]))
    with pytest.raises(cmr.InputError, match="time_ms never passes"):
        cmr.load(_one_list(position=[1, 2], time_ms=[1.2, 34.5]))
    falling = _one_list(position=[1, 2], time_ms=[900, 500])
    with pytest.raises(cmr.InputError, match="--times time_ms"):
        cmr.load(falling)
    assert cmr.load(falling, times="time_ms").times.tolist() == [[900, 500]]


def test_subjects_that_differ_only_as_text_stay_apart(tmp_path):
    rows = [f"{who},1,{kind},1,cat" for who in ("1.1", "1.10") for kind in ("study", "recall")]
    (tmp_path / "a.csv").write_text("\n".join(["subject,list,trial_type,position,item", *rows]))
    assert cmr.load(tmp_path / "a.csv").subject.tolist() == ["1.1", "1.10"]
