"""The kernels against the definitions in plain Python, up to the longest list allowed."""

from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cmr import RecallData, analysis
from tests.analysis.cases import messy_data


def count(data):
    hits, chances = Counter(), Counter()
    labels = sorted({*data.source[data.lists.studied]})
    for row, responses in enumerate(data.recalls.tolist()):
        length = data.list_length[row]
        source = [None, *data.source[row]]
        train = np.cumsum([a != b for a, b in zip(source, [None, *source], strict=False)]).tolist()
        words = [None, *data.presented[row, :length].tolist()]
        places = {word: [p for p, w in enumerate(words) if w == word] for word in words[1:]}
        left = set(places)
        chances.update(("spc", item) for item in range(1, length + 1))
        previous = None
        for word in (words[item] if item > 0 else None for item in responses):
            if word not in left:
                previous = None
                continue
            hits.update(("spc", item) for item in places[word])
            if len(left) == len(places):
                hits.update(("pfr", item) for item in places[word])
                chances.update(("pfr", item) for item in range(1, length + 1))
            if previous is not None:
                moves = {each: list(product(places[previous], places[each])) for each in left}
                possible = [move for each in left for move in moves[each]]
                hits.update({("lag_crp", b - a) for a, b in moves[word]})
                chances.update({("lag_crp", b - a) for a, b in possible})
                if data.mixed_sources[row]:
                    same = [source[a] == source[b] for a, b in moves[word]]
                    hits["source_factor", None] += sum(same) / len(same)
                    chances["source_factor", None] += 1
                    alike = {w: source[places[w][0]] == source[places[previous][0]] for w in left}
                    cell = "source_crp", labels.index(source[places[previous][0]]) + 1
                    hits[cell] += alike[word] - sum(alike.values()) / len(left)
                    chances[cell] += 1
                    for (a, b), kept in zip(moves[word], same, strict=True):
                        remote = (train[a] != train[b]) / len(same)
                        hits["source_factor[remote=true]", None] += remote * kept
                        chances["source_factor[remote=true]", None] += remote
                    hits.update({("train_crp", train[b] - train[a]) for a, b in moves[word]})
                    chances.update({("train_crp", train[b] - train[a]) for a, b in possible})
                support = data.similarity[:, previous].tolist()
                distances = {
                    "temporal_factor": {w: min(abs(b - a) for a, b in moves[w]) for w in left},
                    "semantic_factor": {each: -support[each] for each in left},
                }
                for name, distance in distances.items() if len(left) > 1 else ():
                    farther = sum(each > distance[word] for each in distance.values())
                    tied = sum(each == distance[word] for each in distance.values())
                    hits[name, None] += (farther + (tied - 1) / 2) / (len(left) - 1)
                    chances[name, None] += 1
            left.remove(word)
            previous = word
    return {cell: hits[cell] / chances[cell] for cell in chances}


@pytest.mark.parametrize("repeated_words", [False, True])
@pytest.mark.parametrize(
    ("lengths", "n_lists", "max_lag"),
    [([1, 2, 3, 16], 80, 5), ([63, 64, 65, 127, 128, 129], 18, 70), ([500, 9], 4, 500)],
)
def test_kernels_follow_the_definitions(lengths, n_lists, max_lag, repeated_words):
    data = messy_data(lengths, n_lists, repeated_words=repeated_words)
    expected = count(data)
    for name in sorted({name for name, _ in expected}):
        options = {"max_lag": max_lag} if name in ("lag_crp", "train_crp") else {}
        curve = analysis.measure(name, pooled=True, **options)(data)
        points = [None] if curve.x is None else curve.x
        wanted = [expected.get((name, point), np.nan) for point in points]
        assert_allclose(np.ravel(curve.mean), wanted, rtol=1e-12, err_msg=name)
    assert len({name for name, _ in expected}) == 9


@pytest.mark.parametrize("repeated_words", [False, True])
def test_baseline_is_the_mean_over_every_relabelling(repeated_words):
    data = messy_data([8], 30, repeated_words=repeated_words)
    control, mixed = data[~data.mixed_sources], data[data.mixed_sources]
    each = [
        analysis.source_factor(control.replace(source=[sources] * len(control))).mean
        for sources in mixed.source
    ]
    assert analysis.source_baseline(data).mean == pytest.approx(np.mean(each), rel=1e-12)


def test_remote_baseline_pools_every_relabelling():
    data = messy_data([8], 30, repeated_words=True)
    control, mixed = data[~data.mixed_sources], data[data.mixed_sources]
    every = control[np.tile(np.arange(len(control)), len(mixed))]
    relabelled = every.replace(source=mixed.source.repeat(len(control), axis=0))
    expected = analysis.source_factor(relabelled, remote=True).mean
    assert analysis.source_baseline(data, remote=True).mean == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("name", ["temporal_factor", "semantic_factor", "source_factor"])
def test_shuffles_approach_the_mean_over_every_order(name):
    design = {"presented": [0, 1, 2, 3, 1, 4, 5, 6], "source": list("aaabbbab")}
    similarity = np.random.default_rng(0).random((7, 7))

    def score(recalls, **options):
        lists = {key: [values] * len(recalls) for key, values in design.items()}
        return analysis.measure(name, **options)(
            RecallData(recalls, similarity=similarity, **lists)
        )

    exact = score(list(permutations([1, 2, 3, 7]))).mean
    shuffled = score([[1, 2, 3, 7]] * 50, shuffles=1000)
    assert 0 < shuffled.sem < 0.002
    assert abs(shuffled.mean - exact) < 4 * shuffled.sem


def test_binned_lags_by_hand():
    # From 3: to 5 (lag 2) of 1, 2, 4, 5, 6. From 5: to 1 (lag -4) of 1, 2, 4, 6. 1 is too early.
    data = RecallData([[3, 5, 1, 2]], list_length=6)
    curve = analysis.binned_lag_crp(data, edges=[2, 5], outputs=[1, 2], from_position=2)
    assert_allclose(curve.mean, [[0, 1 / 2], [1 / 2, np.nan]])
    only_from_3 = analysis.binned_lag_crp(
        data, edges=[2, 5], outputs=[1], from_position=3, to_position=3
    )
    assert_allclose(only_from_3.mean, [[0, 1 / 2]])


def test_short_lists_align_their_trains_from_both_ends():
    data = RecallData([[1, 2, 3], [1, 5, 0]], source=[list("abbab"), list("aaabb")])
    assert_allclose(analysis.train_spc(data).mean, [(1 + 1 / 3) / 2, 1, 0, (0 + 1 / 2) / 2])


def test_intrusions_follow_the_definitions(twice):
    totals, lags, marks = Counter(), Counter(), []
    for row, session in enumerate(twice.lists.sessions):
        earlier = twice.presented[:row][twice.lists.sessions[:row] == session][::-1]
        seen = set()
        for code, word, mark in zip(
            twice.recalls[row], twice.recalled[row], twice.rejected[row], strict=True
        ):
            found = np.flatnonzero((earlier == word).any(axis=1)) if word >= 0 else []
            if code > 0:
                totals["repetitions"] += word in seen
            elif code < 0 and (word < 0 or word not in seen):
                totals["prior_list_intrusions" if len(found) else "extra_list_intrusions"] += 1
                marks += [mark] * bool(len(found))
                lags.update(found[:1] if len(earlier) >= 4 else [])
            seen.add(word)
    assert len(totals) == 3
    for name, total in totals.items():
        assert analysis.measure(name, pooled=True)(twice).mean == pytest.approx(total / len(twice))
    recency = analysis.intrusion_recency(twice, pooled=True, max_lag=4).mean
    assert_allclose(recency, [lags[lag] / lags.total() for lag in range(4)])
    assert analysis.rejected_intrusions(twice, pooled=True).mean == pytest.approx(np.mean(marks))


def test_intrusions_without_their_words_are_not_traced():
    data = RecallData([[1], [-1]], presented=[[0], [1]])
    assert "which words intruded" in analysis.measure("prior_list_intrusions").why_not(data)
