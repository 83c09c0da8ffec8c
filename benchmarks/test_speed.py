"""The rows that run in this process, under pytest-benchmark: ``pytest benchmarks``."""

import pytest

from benchmarks.case import Unavailable, beside_draws
from benchmarks.cases import CASES


@pytest.mark.benchmark(min_rounds=3, max_time=0.5)
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.prepare])
def test_speed(benchmark, name):
    try:
        work = CASES[name].prepare()
    except Unavailable as reason:
        pytest.skip(str(reason))
    if benchmark.disabled:
        benchmark(work.call)
        return

    def measure():
        benchmark(work.call)
        return work.figures(benchmark.stats["min"])

    benchmark.group = name.split("/")[0]
    benchmark.extra_info.update(beside_draws(measure))
