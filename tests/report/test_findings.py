import numpy as np
import pytest

from cmr.analysis import Curve
from cmr.fitting.assessment import Comparison
from cmr.report.findings import findings
from cmr.report.wording import number

SPC = [0.6, 0.5, 0.4, 0.4, 0.4, 0.4, 0.5, 0.7, 0.9]


def said(name, observed, fitted, sem=0.01):
    curves = Curve.from_summary(name, observed, sem, 30), Curve.from_summary(name, fitted)
    return {each.text: each.captured for each in findings([Comparison(*curves, None, True)])}


def test_a_perfect_model_captures_everything():
    assert list(said("spc", SPC, SPC).values()) == [True] * 3


def test_a_model_without_primacy_is_told_where_it_misses():
    assert said("spc", SPC, [0.39, 0.4, *SPC[2:-1], 0.95]) == {
        "Recency (the last item over the middle ones): +0.55 in the model, +0.50 in "
        "the data.": True,
        "Primacy is absent (the first item over the middle ones): −0.01 in the model, +0.20 in "
        "the data.": False,
        "Serial position curve: 6 of 9 points lie within the observed intervals; the largest miss "
        "is at serial position 1 to 2, where the model is too low "
        "(at worst 0.39 against 0.60).": False,
    }


def test_a_single_figure_is_placed_against_its_interval():
    assert said("temporal_factor", 0.6, 0.7) == {
        "Temporal clustering: the model's 0.700 is above the interval around the observed 0.600 "
        "(0.580 to 0.620).": False
    }


def test_nothing_is_claimed_without_an_interval():
    assert said("temporal_factor", 0.6, 0.7, sem=None) == {}


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.00025, "0.000250"), (0.99996, "1.00"), (-1234.5, "−1,234"), (0, "0"), (np.nan, "–")],
)
def test_numbers(value, text):
    assert number(value) == text
