"""Response surfaces, and the simulations that they are fitted to."""

import numpy as np
import pytest

import cmr
from cmr.fitting.surface import Simulations, Surface

CENTRE, AXES = np.full(3, 0.5), np.diag([0.2, 0.1, 0.05])


def surface_of(function, noise, shared_noise=0):
    rng = np.random.default_rng(0)
    points = CENTRE + rng.standard_normal((2000, 3)) @ AXES
    residuals = function(*points.T).T
    batches = np.arange(2000) // 16
    residuals += rng.normal(0, noise, residuals.shape)
    residuals += rng.normal(0, shared_noise, residuals.shape)[batches]
    return Surface(Simulations(points, residuals, np.ones(2000), batches), CENTRE, AXES)


def test_a_surface_gives_the_derivatives_of_a_quadratic():
    surface = surface_of(lambda a, b, c: np.array([a * b, c - 2 * a**2]), noise=1e-5)
    point = np.array([0.6, 0.4, 0.5])
    assert surface.residuals(point) == pytest.approx([0.24, -0.22], abs=1e-4)
    assert surface.jacobian(point).ravel() == pytest.approx([0.4, 0.6, 0, -2.4, 0, 1], abs=1e-3)
    bends = np.zeros((3, 3, 2))
    bends[0, 1, 0] = bends[1, 0, 0] = 1
    bends[0, 0, 1] = -4
    assert surface.bends() == pytest.approx(bends, abs=0.01)


def test_noise_does_not_pass_for_curvature():
    surface = surface_of(lambda a, b, c: np.array([a + b] * 200), noise=1)
    unpenalised = 1 / np.sqrt(2000) / np.outer(AXES.diagonal(), AXES.diagonal())
    assert (surface.bends().std(axis=2) < unpenalised / 2).all()


def test_noise_that_a_batch_shares_stays_out_of_the_slopes():
    def error(**noise):
        return surface_of(lambda a, b, c: np.array([0 * a] * 200), **noise).jacobian(CENTRE).std()

    # Plain least squares would be √2 times as noisy.
    assert error(noise=1, shared_noise=1) < 1.1 * error(noise=1)


@pytest.mark.parametrize("repeats", [40, 1000])
def test_the_true_model_matches_subjects_who_have_few_lists(repeats):
    # The mean of these subjects' lag-CRPs differs from that of subjects with many lists.
    model, lists = cmr.LuceCMR(), cmr.design(subjects=50, lists=1, list_length=12)
    many = model.simulate(cmr.design(subjects=40_000, lists=1, list_length=12), seed=0)
    expected = cmr.analysis.lag_crp(many).mean
    data = model.simulate(lists, seed=1)
    loss = cmr.fitting.make_loss(model, data, "moments", measures=["lag_crp"], repeats=repeats)
    simulated = loss.objective.summaries(model.vector[None])[0]
    pooled = cmr.analysis.lag_crp(model.simulate(lists, repeats, seed=2)).mean
    limit = 4 * 0.4 * np.sqrt(1 / (50 * repeats) + 1 / 40_000)
    assert simulated == pytest.approx(expected[~np.isnan(expected)], abs=limit)
    assert repeats < 1000 or np.nanmax(np.abs(pooled - expected)) > limit


def test_a_cheap_evaluation_simulates_some_subjects_of_every_condition():
    group = np.arange(60).repeat(20) < 3
    lists = cmr.StudyLists(10, subject=np.arange(60).repeat(20), fields={"rare": group * 1})
    model = cmr.LuceCMR(**{"encoding_drift_rate[rare=1]": 0.3})
    data = model.simulate(lists, seed=0)
    measures = ["spc", "spc[rare=1]"]
    objective = cmr.fitting.SquaredError(model, data, measures=measures)
    samples = [objective.resampled(seed, 0.2) for seed in range(200)]
    assert samples[0].share < 1
    mean = np.mean([each.summaries(model.vector[None])[0] for each in samples], axis=0)
    whole = objective.resampled(0, 50).summaries(model.vector[None])[0]
    assert mean == pytest.approx(whole, abs=0.04)


def test_a_cheap_evaluation_simulates_every_bin_of_a_field_of_the_subjects():
    subject = np.arange(20).repeat(60)
    model, lists = cmr.LuceCMR(), cmr.StudyLists(8, subject=subject, fields={"age": subject + 60})
    data = model.simulate(lists, seed=0)
    objective = cmr.fitting.SquaredError(model, data, measures=["recall_by_field[field=age]"])
    sample = objective.resampled(1, 0.4)
    assert sample.share < 1
    assert sample.summaries(model.vector[None])[0] == pytest.approx(objective.target, abs=0.1)
