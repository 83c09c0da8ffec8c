import numpy as np
import pytest

from cmr.analysis import Curve
from cmr.report.assessment import Comparison
from cmr.report.findings import effects, is_captured, misses
from cmr.report.wording import number

SPC = [0.6, 0.5, 0.4, 0.4, 0.4, 0.4, 0.5, 0.7, 0.9]


def compared(name, observed, fitted, sem=0.01):
    curves = Curve.from_summary(name, observed, sem, 30), Curve.from_summary(name, fitted)
    return Comparison(*curves, None, True)


def test_a_perfect_model_captures_everything():
    perfect = compared("spc", SPC, SPC)
    assert is_captured(perfect)
    assert misses([perfect]) == []
    assert [(each.name, each.fault) for each in effects([perfect])] == [
        ("Recency", ""),
        ("Primacy", ""),
    ]


def test_a_model_without_primacy_is_told_where_it_misses():
    flat = compared("spc", SPC, [0.39, 0.4, *SPC[2:-1], 0.95])
    assert [each.fault for each in effects([flat])] == ["", "absent"]
    assert [each.text for each in misses([flat])] == [
        "Serial position curve: 21 standard errors too low at serial position 1 (model 0.390, "
        "data 0.600); outside the interval at 3 of 9 points."
    ]


def test_misses_are_ranked_by_standard_errors_and_not_by_size():
    found = misses([compared("recall_count", 10, 13, sem=1), compared("temporal_factor", 0.6, 0.7)])
    assert [each.text for each in found] == [
        "Temporal clustering: 10 standard errors too high (model 0.700, data 0.600).",
        "Recall count: 3.0 standard errors too high (model 13.0, data 10.0).",
    ]


def test_a_trivial_miss_is_neither_listed_nor_called_captured():
    slight = compared("temporal_factor", 0.6, 0.605, sem=0.0005)
    assert misses([slight]) == []
    assert not is_captured(slight)


def test_one_large_miss_in_a_long_curve_is_not_captured():
    spike = compared("spc", [0.5] * 20, [0.5] * 19 + [0.7])
    assert not is_captured(spike)
    assert misses([spike])[0].size == pytest.approx(20)


def test_a_rare_event_that_nobody_showed_is_judged_by_the_models_spread():
    observed = Curve.from_summary("pfr", [0, 0.02, 0.02, 0.3], [0, 0.004, 0.004, 0.02], 30)
    fitted = Curve.from_summary("pfr", [0.01, 0.02, 0.02, 0.3], [0.002, 0.001, 0.001, 0.004], 30)
    assert misses([Comparison(observed, fitted, None, True)])[0].size == pytest.approx(10)
    assert is_captured(Comparison(observed, fitted, None, True, repeats=16))


def test_nothing_is_claimed_without_standard_errors():
    unknown = compared("temporal_factor", 0.6, 0.7, sem=None)
    assert misses([unknown]) == []
    assert not is_captured(unknown)


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.00025, "0.000250"), (0.99996, "1.00"), (-1234.5, "−1,234"), (0, "0"), (np.nan, "–")],
)
def test_numbers(value, text):
    assert number(value) == text
