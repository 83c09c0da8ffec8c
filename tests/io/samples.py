"""Small data sets and files, made up for the tests."""

import h5py
import numpy as np
import pandas as pd

import cmr

WORDS = ["ant", "bee", "cat", "dog", "eel", "fox"]
RECALLS = [[3, 1, -1, 3], [0, 0, 0, 0], [2, 0, 0, 0]]
TIMES = [[500, 1200.5, 3000, 4000], [0, 0, 0, 0], [700, 0, 0, 0]]
PRESENTED = [[0, 1, 2], [3, 4, 5], [5, 0, 3]]

TABLE = """\
subject,list,trial_type,position,item,task,time_ms
1,1,study,1,ant,size,
1,1,study,2,bee,size,
1,1,study,3,cat,life,
1,1,recall,1,cat,,500
1,1,recall,2,ant,,1200.5
1,1,recall,3,fox,,3000
1,1,recall,4,cat,,4000
1,2,study,1,dog,life,
1,2,study,2,eel,life,
1,2,study,3,fox,life,
2,1,study,1,fox,size,
2,1,study,2,ant,life,
2,1,study,3,dog,size,
2,1,recall,1,ant,,700
"""

EVENTS = """\
onset trial_type trial item_name item_num
1 PRACTICE_WORD 0 eel 5
2 REC_START 0 n/a n/a
3 REC_WORD 0 eel 5
9 SESS_START n/a n/a n/a
10 WORD 1 ant 1
11 WORD 1 bee 2
12 WORD 1 cat 3
19 REC_START 1 n/a n/a
20 REC_START 1 n/a n/a
20.5 REC_WORD 1 cat 3
21 REC_WORD_VV 1 bee 2
21.2005 REC_WORD 1 ant 1
23 REC_WORD 1 yak -1
24 REC_WORD 1 cat 3
30 WORD 2 dog 4
31 WORD 2 eel 5
32 WORD 2 fox 6
33 REC_START 2 n/a n/a
40 WORD 3 fox 6
41 WORD 3 ant 1
42 WORD 3 dog 4
50 REC_START 3 n/a n/a
50.7 REC_WORD 3 ant 1
90 FFR_REC_WORD 3 dog 4
""".replace(" ", "\t")


def written(path, text):
    path.write_bytes(text.encode())
    return path


def struct(**changes):
    """The three lists above as an EMBAM struct. None removes a field."""
    fields = {
        "subject": np.array([[1], [1], [2]], dtype=np.uint8),
        "listLength": 3,
        "listType": np.array([[2], [1], [2]], dtype=np.uint8),
        "recalls": np.array([[3, 1, -1, -2], [0, 0, 0, 0], [2, 0, 0, 0]]),
        "rec_itemnos": np.array([[3, 1, 6, 3], [0, 0, 0, 0], [1, 0, 0, 0]]),
        "pres_itemnos": np.array(PRESENTED, dtype=np.uint16) + 1,
        "pres_items": np.array(WORDS, dtype=object)[PRESENTED],
        "pres_task": np.array([[0, 0, 1], [1, 1, 1], [0, 1, 0]], dtype=np.uint8),
        "times": np.array(TIMES),
        **changes,
    }
    return {name: values for name, values in fields.items() if values is not None}


def write_mat73(path, variables):
    """Lay out structs, numbers and cells of text as MATLAB's -v7.3 does."""

    def put(group, name, value):
        if isinstance(value, dict):
            inner = group.create_group(name)
            for key, member in value.items():
                put(inner, key, member)
            return inner
        if isinstance(value, str):
            group[name] = np.frombuffer(value.encode("utf-16-le"), "<u2")[:, None]
            group[name].attrs["MATLAB_class"] = np.bytes_("char")
        elif np.asarray(value).dtype == object:
            pool = group.file.require_group("#refs#")
            cells = [[put(pool, str(len(pool)), cell).ref for cell in row] for row in value.T]
            group.create_dataset(name, data=cells, dtype=h5py.ref_dtype)
        else:
            group[name] = np.atleast_2d(value).T
        return group[name]

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def everything():
    """Data with every feature that a writer must keep. The stored files hold exactly this."""
    words = ["=1+1", "NA", "null", "TRUE", "007", 'café, "au" lait', "'7", " pad ", "INTRUSION"]
    return cmr.RecallData(
        [[3, 1, -1, 3, -1], [0, 0, 0, 0, 0], [2, 0, 0, 0, 0], [-1, 4, 1, 0, 0]],
        presented=[[0, 1, 2], [3, 4, 5], [6, 7], [8, 4, 3, 1]],
        source=[["@a", "@a", "1"], ["1", "1", "1"], ["None", "1"], ["@a", "1", "@a", "None"]],
        subject=["02", "2", "02", "-x"],
        times=[[0.1 + 0.2, 1000 / 3, np.nan, 4e3, 5e3], [0] * 5, [7, 0, 0, 0, 0], [1, 2, 3, 0, 0]],
        similarity=np.arange(81).reshape(9, 9) / 81,
        words=words,
        recall_period=30_000.5,
        fields={
            "session": [2, 1, 1, 1],
            "list_type": ["pure", "mixed", "pure", "1e5"],
            "practice": [True, False, False, True],
            "position": [0.5, 1.5, np.nan, 2.5],
            "a/b": [[1, 2, 3, 0], [4, 5, 6, 0], [7, 8, 0, 0], [9, 1, 2, 3]],
        },
    )


def assert_same(found, expected):
    """Equal in all but similarities, padding, and the pool's unstudied words."""
    studied, responded = expected.lists.studied, expected.recalls != 0
    assert found.list_length.tolist() == expected.list_length.tolist()
    assert [row[row != 0].tolist() for row in found.recalls] == [
        row[row != 0].tolist() for row in expected.recalls
    ]
    np.testing.assert_array_equal(found.recall_period, expected.recall_period, strict=True)
    assert found.fields.keys() == expected.fields.keys()
    for name in ("times", "presented", "source", "words"):
        assert (getattr(found, name) is None) == (getattr(expected, name) is None), name
    assert found.recalled[found.recalls != 0].tolist() == expected.recalled[responded].tolist()
    if expected.times is not None:
        np.testing.assert_array_equal(found.times[found.recalls != 0], expected.times[responded])
    pairs = [(getattr(found, n), getattr(expected, n)) for n in ("subject", "presented", "source")]
    pairs += [(found.fields[name], values) for name, values in expected.fields.items()]
    if expected.words is not None:
        pairs.append((found.words[found.presented], expected.words[expected.presented]))
    for ours, theirs in pairs:
        if theirs is not None:
            assert ours.shape == theirs.shape
            cells = studied if theirs.ndim == 2 else slice(None)
            pd.testing.assert_series_equal(
                pd.Series(ours[cells].tolist()), pd.Series(theirs[cells].tolist()), check_exact=True
            )
