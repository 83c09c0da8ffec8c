"""Sampling errors: each unit's influence on the observed cells."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cmr import RecallData, analysis
from cmr.analysis import measure


def covariance(what, data, units, **options):
    errors = measure(what, **options).settled(data).prepare(data.lists).influence(data, units)
    assert len(errors) == units.max() + 1
    return errors.T @ errors


def experiment(rng, n_subjects, n_lists, spread):
    """Each of three items is recalled with a chance that differs by subject and by list."""
    subject = np.arange(n_subjects).repeat(n_lists)
    chance = 0.5 + spread * rng.uniform(-1, 1, n_subjects)[subject]
    chance += rng.uniform(-0.2, 0.2, len(subject))
    recalled = (rng.random((len(subject), 3)) < chance[:, None]) * rng.permuted(
        [[1, 2, 3]] * len(subject), axis=1
    )
    recalls = np.take_along_axis(recalled, np.argsort(recalled == 0, kind="stable"), axis=1)
    return RecallData(recalls, 3, subject=subject, fields={"half": np.arange(len(subject)) % 2})


@pytest.mark.parametrize("name", analysis.MEASURES)
@pytest.mark.parametrize("pooled", [False, True])
def test_it_gives_the_standard_errors_of_curves(name, pooled, twice):
    units = np.arange(len(twice)) if pooled else twice.lists.subjects[1]
    errors = np.sqrt(np.diag(covariance(name, twice, units, pooled=pooled)))
    sem = np.ravel(measure(name, pooled=pooled)(twice).sem)
    assert np.isfinite(errors).all()
    assert_allclose(errors[np.isfinite(sem)], sem[np.isfinite(sem)], atol=1e-12)


@pytest.mark.parametrize(
    ("pooled", "n_subjects", "n_lists", "by_list"),
    [(False, 20, 8, False), (True, 20, 8, False), (False, 2, 80, True), (True, 1, 160, True)],
)
def test_it_estimates_the_covariance_over_experiments(pooled, n_subjects, n_lists, by_list):
    rng = np.random.default_rng(0)
    labels = ["spc", "pfr", "recall_count[half=0] - recall_count[half=1]"]
    measures = [measure(each, pooled=pooled) for each in labels]
    means, estimates = [], []
    for _ in range(250):
        data = experiment(rng, n_subjects, n_lists, spread=0 if by_list else 0.3)
        means.append(np.hstack([each(data).mean for each in measures]))
        units = np.arange(len(data)) if by_list else data.subject
        errors = np.hstack([each.prepare(data.lists).influence(data, units) for each in measures])
        estimates.append(errors.T @ errors)
    actual = np.cov(means, rowvar=False)
    scale = np.sqrt(np.outer(np.diag(actual), np.diag(actual)))
    # A variance from 250 samples has a relative standard error of 0.09.
    assert np.abs((np.mean(estimates, axis=0) - actual) / scale).max() < 0.3


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("by_list", [False, True])
def test_a_function_has_the_influence_of_the_built_in_measure(pooled, by_list):
    data = experiment(np.random.default_rng(1), 4, 10, 0.3)
    units = np.arange(len(data)) if by_list else data.subject
    own = covariance(lambda data: (data.recalls > 0).mean() * 3, data, units, pooled=pooled)
    # Within subjects the jackknife is larger by (39/40) / (9/10).
    factor = 39 / 36 if by_list and not pooled else 1
    assert_allclose(own, covariance("recall_count", data, units, pooled=pooled) * factor)


def test_a_difference_is_paired_within_subjects_and_unpaired_between():
    data = experiment(np.random.default_rng(2), 10, 10, 0.3)
    first, second = (analysis.spc(data, where={"half": half}) for half in (0, 1))
    paired = measure("spc[half=0] - spc[half=1]")(data)
    each = first.by_subject - second.by_subject
    assert_allclose(paired.by_subject, each)
    assert_allclose(
        [paired.mean, paired.sem], [each.mean(0), each.std(0, ddof=1) / 10**0.5], atol=1e-15
    )

    first, second = (measure("spc", where={"subject": who}) for who in (range(3), range(3, 10)))
    assert_allclose((first - second)(data).sem, np.hypot(first(data).sem, second(data).sem))
