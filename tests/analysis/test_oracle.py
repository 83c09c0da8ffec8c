"""The kernels against the definitions in plain Python, up to the longest list allowed."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cmr import analysis
from tests.analysis.cases import messy_data


def count(data):
    hits, chances = Counter(), Counter()
    for row, responses in enumerate(data.recalls.tolist()):
        left = set(range(1, data.list_length[row] + 1))
        source = [None, *data.source[row]]
        train = np.cumsum([a != b for a, b in zip(source, [None, *source], strict=False)]).tolist()
        words = [None, *data.presented[row]]
        chances.update(("spc", item) for item in left)
        previous = None
        for item in responses:
            if item not in left:
                previous = None
                continue
            hits["spc", item] += 1
            if previous is not None:
                hits["lag_crp", item - previous] += 1
                chances.update(("lag_crp", other - previous) for other in left)
                if data.mixed_sources[row]:
                    hits["source_factor", None] += source[item] == source[previous]
                    chances["source_factor", None] += 1
                    hits["train_crp", train[item] - train[previous]] += 1
                    chances.update({("train_crp", train[i] - train[previous]) for i in left})
                support = data.similarity[:, words[previous]].tolist()
                distances = {
                    "temporal_factor": {other: abs(other - previous) for other in left},
                    "semantic_factor": {other: -support[words[other]] for other in left},
                }
                for name, distance in distances.items() if len(left) > 1 else ():
                    farther = sum(each > distance[item] for each in distance.values())
                    tied = sum(each == distance[item] for each in distance.values())
                    hits[name, None] += (farther + (tied - 1) / 2) / (len(left) - 1)
                    chances[name, None] += 1
            left.remove(item)
            previous = item
    return {cell: hits[cell] / chances[cell] for cell in chances}


@pytest.mark.parametrize(
    ("lengths", "n_lists", "max_lag"),
    [([1, 2, 3, 16], 80, 5), ([63, 64, 65, 127, 128, 129], 18, 70), ([500, 9], 8, 500)],
)
def test_kernels_follow_the_definitions(lengths, n_lists, max_lag):
    data = messy_data(lengths, n_lists)
    expected = count(data)
    for name in sorted({name for name, _ in expected}):
        options = {"max_lag": max_lag} if name.endswith("crp") else {}
        curve = analysis.measure(name, pooled=True, **options)(data)
        points = [None] if curve.x is None else curve.x
        wanted = [expected.get((name, point), np.nan) for point in points]
        assert_allclose(np.ravel(curve.mean), wanted, rtol=1e-12, err_msg=name)
    assert len({name for name, _ in expected}) == 6


def test_baseline_is_the_mean_over_every_relabelling():
    data = messy_data([8], 30)
    control, mixed = data[~data.mixed_sources], data[data.mixed_sources]
    each = [
        analysis.source_factor(control.replace(source=[sources] * len(control))).mean
        for sources in mixed.source
    ]
    assert analysis.source_baseline(data).mean == pytest.approx(np.mean(each), rel=1e-12)
