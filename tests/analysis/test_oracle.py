"""The kernels against the definitions in plain Python, up to the longest list allowed."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cmr import analysis
from tests.analysis.cases import messy_data


def count(data):
    hits, chances = Counter(), Counter()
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
        options = {"max_lag": max_lag} if name.endswith("crp") else {}
        curve = analysis.measure(name, pooled=True, **options)(data)
        points = [None] if curve.x is None else curve.x
        wanted = [expected.get((name, point), np.nan) for point in points]
        assert_allclose(np.ravel(curve.mean), wanted, rtol=1e-12, err_msg=name)
    assert len({name for name, _ in expected}) == 7


@pytest.mark.parametrize("repeated_words", [False, True])
def test_baseline_is_the_mean_over_every_relabelling(repeated_words):
    data = messy_data([8], 30, repeated_words=repeated_words)
    control, mixed = data[~data.mixed_sources], data[data.mixed_sources]
    each = [
        analysis.source_factor(control.replace(source=[sources] * len(control))).mean
        for sources in mixed.source
    ]
    assert analysis.source_baseline(data).mean == pytest.approx(np.mean(each), rel=1e-12)
