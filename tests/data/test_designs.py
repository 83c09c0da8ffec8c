import numpy as np
import pytest

import cmr
from cmr import InputError

CONDITIONS = {
    "short": {"list_length": 4, "lists": 3, "recall_period": 20_000},
    "long": {"list_length": 8, "delay_ms": 16_000, "source": list("aabb")},
}
SHARED = {"subjects": 5, "sessions": 2, "lists": 2, "source": "a"}
TOML = """
subjects = 5
sessions = 2
lists = 2
source = "a"
[conditions.short]
list_length = 4
lists = 3
recall_period = 20_000
[conditions.long]
list_length = 8
delay_ms = 16_000
source = ["a", "a", "b", "b"]
"""


def test_every_session_has_each_conditions_lists_in_an_order_of_its_own():
    lists = cmr.design(CONDITIONS, **SHARED)
    assert lists.subject.tolist() == np.repeat(range(1, 6), 10).tolist()
    assert lists.fields["session"].tolist() == ([1] * 5 + [2] * 5) * 5
    assert lists.places.tolist() == [0, 1, 2, 3, 4] * 10
    orders = lists.list_length.reshape(10, 5)
    assert (np.sort(orders) == [4, 4, 4, 8, 8]).all() and len(np.unique(orders, axis=0)) > 1
    short, long = (lists.select(condition=name) for name in CONDITIONS)
    assert (short.recall_period, long.recall_period) == (20_000, None)
    assert (set(short.fields["delay_ms"]), set(long.fields["delay_ms"])) == ({0}, {16_000})
    assert (short.source == "a").all() and (long.source == list("aabbaabb")).all()


def test_between_subjects():
    lists = cmr.design(CONDITIONS, between_subjects=True, **SHARED)
    assert set(lists.select(condition="short").subject) == {1, 2, 3, 4, 5}
    assert set(lists.select(condition="long").subject) == {6, 7, 8, 9, 10}


def test_the_rules_for_items():
    fields = {
        "emotional": {"shuffle": [1, 0, 0]},
        "theta": {"normal": [2, 0.5]},
        "room": {"choose": ["x", "y"]},
    }
    source = {"alternate": ["size", "life"], "run_length": [2, 4], "runs": [4, 4]}
    lists = cmr.design(list_length=12, lists=500, source=source, fields=fields)
    emotional, theta = lists.fields["emotional"], lists.fields["theta"]
    assert (emotional.sum(axis=1) == 4).all()
    np.testing.assert_allclose(emotional.mean(axis=0), 1 / 3, atol=0.1)
    assert (theta.mean(), theta.std()) == pytest.approx((2, 0.5), abs=0.03)
    assert lists.fields["room"].shape == (500,) and set(lists.fields["room"]) == {"x", "y"}
    assert ((lists.source == "size").sum(axis=1) == 6).all()
    assert ((lists.source[:, 1:] != lists.source[:, :-1]).sum(axis=1) == 3).all()
    assert set(lists.source[:, 0]) == {"size", "life"}


def test_a_session_repeats_no_word_until_the_pool_runs_out():
    lists = cmr.design(list_length=5, lists=6, subjects=3, words=20)
    assert not lists.has_repeated_words.any()
    for session in lists.presented.reshape(3, 30):
        assert sorted(session[:20]) == list(range(20))


def test_a_file_gives_what_the_function_does(tmp_path):
    words = [*"abcdefghij"]
    (tmp_path / "pool.txt").write_text("\n".join(words))
    np.save(tmp_path / "vectors.npy", np.eye(10))
    (tmp_path / "a.toml").write_text(f'words = "pool.txt"\nvectors = "vectors.npy"\n{TOML}')
    expected = cmr.design(CONDITIONS, words=words, similarity=np.eye(10), **SHARED)
    assert cmr.load(tmp_path / "a.toml").fingerprint() == cmr.data.as_data(expected).fingerprint()
    other = cmr.design(CONDITIONS, words=words, seed=1, **SHARED)
    assert (other.presented != expected.presented).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"list_lenght": 4}, "did you mean 'list_length'"),
        ({"list_length": None}, "list_length must be a whole number"),
        ({"recall_period": 45}, "for 45 seconds, give 45000"),
        ({"delay_ms": -1}, "delay_ms must be a number"),
        ({"source": ["a", "b", "c"]}, "do not fit evenly into a list of 4"),
        ({"source": {"shufle": [1, 2]}}, "did you mean 'shuffle'"),
        ({"fields": {"x": {"normal": [0, -1]}}}, "a mean and an SD"),
        ({"conditions": {"a": {"source": 1}, "b": {}}}, "condition 'b' has no source"),
        ({"words": 3}, "the pool has only 3"),
        ({"subjects": 10**9}, "past the limit"),
    ],
)
def test_bad_designs_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        cmr.design(**{"list_length": 4} | arguments)


def test_a_pause_is_never_ignored_in_silence():
    lists, base = cmr.design(CONDITIONS, **SHARED), "retention_drift_rate"
    for ignoring in ({}, {base: 0.9}, {f"{base}[delay_ms=0]": 0}):
        with pytest.raises(InputError, match=rf"{base}\[delay_ms=16000\]"):
            cmr.LuceCMR(**ignoring).simulate(lists, seed=0)
    names = (f"{base}[delay_ms=16000]", f"{base}[condition=long]")
    first, second = (cmr.LuceCMR(**{name: 0.9}).simulate(lists, seed=0) for name in names)
    assert (first.recalls == second.recalls).all()
    assert len(cmr.LuceCMR(**{base: 0.9}).simulate(lists.select(condition="long"), seed=0)) == 20


def test_each_list_ends_at_its_own_recall_period(tmp_path):
    conditions = {"brief": {"recall_period": 2000}, "open": {}}
    lists = cmr.design(conditions, subjects=4, lists=10, list_length=8)
    model = cmr.CMR(semantic_scale=0, shared_support=0.2)
    data = model.simulate(lists, seed=0)
    brief, unlimited = (data.select(condition=name) for name in conditions)
    assert brief.times.max() <= 2000 < unlimited.times.max()
    assert "2,000 ms, not stated" in str(cmr.analysis.summarize(data))
    cmr.fit(model, data, free=["noise"], budget=16).save(tmp_path / "fit.json")
    fitted = cmr.FitResult.load(tmp_path / "fit.json").model
    assert len(fitted.simulate(brief, seed=0)) == 40
    with pytest.raises(InputError, match="fitted under a 2000 ms or no recall period"):
        fitted.simulate(lists.replace(recall_period=5000), seed=0)
    with pytest.raises(InputError, match="for 90 seconds, give 90000"):
        model.simulate(lists.replace(recall_period=90), seed=0)
