import base64
import re
from dataclasses import replace

import numpy as np
import pytest

import cmr
from cmr.analysis import Curve
from cmr.demo import generate_lists, polyn_similarity
from cmr.report import Section, Text, assess, fit_page, fit_report, fit_summary
from cmr.report.parameters import on_bounds, parameters_section


@pytest.fixture(scope="module")
def halves():
    lists = generate_lists(
        6, 12, 8, shift_share=0.5, similarity=polyn_similarity(40), recall_period=10_000
    )
    return cmr.CMR().simulate(lists).split()


@pytest.fixture(scope="module")
def result(halves):
    return cmr.fit(cmr.CMR(), halves[0], loss="curves", budget=16, repeats=2)


def test_scores_are_those_of_the_public_functions(result, halves):
    train, test = halves
    found = assess(result, train, test)
    between = result.loss_on(test).distance(result.objective_on(train).observed)
    assert found.train_scores.fit == result.loss
    assert found.train_scores.table_1 == pytest.approx(result.score(train, cmr.CMR()))
    assert found.test_scores.fit == pytest.approx(result.score(test))
    assert found.test_scores.table_1 == pytest.approx(result.score(test, cmr.CMR()))
    assert found.test_scores.sampling_noise == pytest.approx(between / 2)
    np.testing.assert_array_equal(found.comparisons[0].observed.mean, cmr.analysis.spc(test).mean)
    assert sum(found.endings.values()) == pytest.approx(1)


def test_the_page_is_whole_and_self_contained(result, halves, tmp_path):
    named = replace(result, context={"data": "<i>lab</i>.csv"})
    page = fit_page(assess(named, *halves), [Section("More", [Text("a")]), Section("Empty", [])])
    page.save(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    links = re.findall(r'(?:src|href)="([^"]*)"', html)
    assert all(link.startswith(("#", "data:")) for link in links)
    drawn = "".join(base64.b64decode(link.split(",")[1]).decode() for link in links if "," in link)
    assert all(each.title in drawn for each in cmr.analysis.DEFAULT_MEASURES)
    for expected in ("0.174", "0.159", "574", "Sampling noise", "oscillation", "More", "&lt;i&gt;"):
        assert expected in html
    assert "Empty" not in html
    assert "<i>lab" not in html
    with pytest.raises(cmr.InputError, match="already exists"):
        page.save(tmp_path / "report.html")


def test_likelihood_of_one_subject_with_mixed_lengths_and_nothing_else():
    lists = cmr.StudyLists(list_length=[6] * 20 + [9] * 20 + [4])
    data = cmr.LuceCMR().simulate(lists)
    data = data.replace(recalls=np.column_stack([np.full(41, -1), data.recalls]))
    train, test = data.split()
    result = cmr.fit(cmr.LuceCMR(), train, budget=32)
    found = assess(result, train, test)
    assert found.scores()["held_out"] == pytest.approx(-result.model.log_likelihood(test).sum())
    assert found.test_scores.table_1 is None
    assert found.test_scores.sampling_noise > 0
    assert re.search(f"Intrusions skipped +{len(train)} +{len(test)}", fit_summary(found))
    html = fit_page(found).html()
    for expected in ("AIC", "BIC", "9 items", "no similarities", f"to {len(train)} lists,"):
        assert expected in html


def test_halves_whose_longest_lists_differ():
    data = cmr.LuceCMR().simulate(cmr.StudyLists(list_length=[5] * 20 + [7]))
    for train, test in (data.split(), data.split()[::-1]):
        result = cmr.fit(cmr.LuceCMR(), train, measures=["spc"], budget=16, repeats=2)
        assert assess(result, train, test).test_scores.fit == pytest.approx(result.score(test))


def test_published_curves_and_a_users_function():
    lists = generate_lists(1, 20, 4)
    published = Curve.from_summary("spc", [0.7, 0.5, 0.6, 0.9])
    result = cmr.fit(cmr.LuceCMR(), lists, measures=[published], budget=16, repeats=2)
    assert "no held-out data" in fit_report(result, lists).html()

    def first(recalls, presentations):
        return recalls[:, :2].mean(axis=0)

    train, test = cmr.LuceCMR().simulate(lists).split()
    result = cmr.fit(cmr.LuceCMR(), train, measures=[first], budget=16, repeats=2)
    found = assess(result, train, test)
    assert [each.measure.name for each in found.comparisons if each.is_target] == ["first"]
    assert found.test_scores.fit == pytest.approx(result.score(test))


def test_a_fit_is_still_reported_if_the_held_out_lists_cannot_be_scored(halves):
    train, test = halves
    result = cmr.fit(cmr.LuceCMR(), train, loss="chi_square", budget=16, repeats=2)
    found = assess(result, train, test[0])
    assert found.test_scores is None
    assert "standard errors" in found.notes[-1]


def test_swapped_halves_are_refused(result, halves):
    with pytest.raises(cmr.InputError, match="not the data that were fitted"):
        fit_report(result, *halves[::-1])


def test_values_by_condition_replace_the_shared_one(result, halves):
    noise = {"noise[mixed_sources=False]": 0.2, "noise[mixed_sources=True]": 0.6}
    varied = replace(result, model=result.model.replace(time_constant=400, **noise))
    table = parameters_section(varied, halves[0].lists).blocks[0]
    assert [row[1] for row in table.rows if row[1].startswith("noise")] == list(noise)
    assert [row[2] for row in table.rows if row[0].text == "η·√(dt/τ)"] == ["0.100", "0.300"]


def test_bounds_are_marked(result):
    values = {"leak": 0.0, "noise": 0.699, "inhibition": 0.35, "primacy_scale": 0.002}
    ranges = {name: result.bounds[name] for name in values} | {"primacy_scale": (1e-6, 5)}
    marked = on_bounds(replace(result, model=result.model.replace(**values), bounds=ranges))
    assert marked == {"leak": "lower", "noise": "upper"}
