import numpy as np
import pytest

from cmr.analysis import Curve, measure
from cmr.analysis.agreement import Comparison, coverage, effects, is_captured, misses
from cmr.notes import number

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


def test_a_miss_is_placed_at_the_widest_gap_and_given_in_its_unit():
    first = compared("pfr", [0.01, 0.2], [0.05, 0.45], sem=[0.001, 0.03])
    late = compared("first_recall_time", 900, 1500, sem=100)
    assert [each.text.partition(": ")[2].partition(";")[0] for each in misses([first, late])] == [
        "8.3 standard errors too high at serial position 2 (model 0.450, data 0.200)",
        "6.0 standard errors too high (model 1,500 ms, data 900 ms).",
    ]


def test_a_miss_that_chance_could_give_among_many_points_can_be_left_out():
    both = [compared("temporal_factor", 0.6, 0.7, sem=0.04), compared("spc", SPC, SPC)]
    assert len(misses(both)) == 1
    assert misses(both, beyond_chance=True) == []


def by_field(gain):
    """Subjects differ widely, but each recalls about `gain` more of the emotional words."""
    rng = np.random.default_rng(0)
    own = np.linspace(0.2, 0.8, 10)[:, None] + [0, gain] + rng.normal(0, 0.005, (10, 2))
    described = measure("recall_by_field", field="emotional", bins=2)
    sem = own.std(axis=0, ddof=1) / 10**0.5
    return Curve(
        described, own.mean(axis=0), sem, [10, 10], np.array([1, 2]), None, own, None, (0, 1)
    )


def test_a_reversed_effect_is_a_miss_although_every_point_is_in_its_interval():
    right, wrong = (Comparison(by_field(0.04), by_field(g), None, True) for g in (0.04, -0.04))
    assert coverage(wrong) == (2, 2)
    assert is_captured(right)
    assert not is_captured(wrong)
    assert [each.fault for each in effects([right, wrong])] == ["", "reversed"]
    found = misses([compared("temporal_factor", 0.1, 0.9), wrong], beyond_chance=True)
    assert "(emotional): reversed by the model, for level 1 minus level 0" in found[0].text


def test_an_uncertain_effect_of_the_wrong_sign_is_not_captured():
    asymmetry = compared("lag_crp[max_lag=1]", [0.2, 0.24], [0.24, 0.2], sem=0.05)
    assert [each.fault for each in effects([asymmetry])] == ["reversed"]
    gain = compared("recall_count[a=1] - recall_count[a=2]", 0.3, -0.1, sem=0.3)
    assert not any(map(is_captured, (asymmetry, gain)))
    assert misses([asymmetry, gain]) == []
