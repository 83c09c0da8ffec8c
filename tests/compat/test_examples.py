"""The calls of jaxcmr's guide to its MSE losses, with shorter searches."""

import json
from functools import partial
from importlib import import_module

import matplotlib.pyplot as plt
import numpy as np
import pytest

import cmr
from cmr.compat import jaxcmr
from cmr.compat.jaxcmr.analyses.spc import plot_spc
from cmr.compat.jaxcmr.components.context import init as init_context
from cmr.compat.jaxcmr.components.linear_memory import init_mcf, init_mfc
from cmr.compat.jaxcmr.components.termination import PositionalTermination
from cmr.compat.jaxcmr.experimental.mse_loss import MemorySearchMseFnGenerator
from cmr.compat.jaxcmr.fitting import ScipyDE
from cmr.compat.jaxcmr.likelihood import MemorySearchLikelihoodFnGenerator
from cmr.compat.jaxcmr.loss.cat_spc_mse import MemorySearchCatSpcMseFnGenerator
from cmr.compat.jaxcmr.loss.spc_mse import MemorySearchSpcMseFnGenerator
from cmr.compat.jaxcmr.models.cmr import make_factory
from cmr.compat.jaxcmr.simulation import simulate_h5_from_h5
from cmr.io.jaxcmr import to_dataset
from tests.compat.conftest import TRUTHS, generate

FACTORY = make_factory(init_mfc, init_mcf, init_context, PositionalTermination)
FIXED = {"allow_repeated_recalls": False, "learn_after_context_update": True}
FREE = {f"{phase}_drift_rate": [0.0, 1.0] for phase in ("encoding", "start", "recall")} | {
    "primacy_scale": [0.0, 10.0],
    "primacy_decay": [0.0, 5.0],
}


def fitter(data, generator, **hyperparams):
    return ScipyDE(
        dataset=data,
        features=None,
        base_params=FIXED,
        model_factory=FACTORY,
        loss_fn_generator=generator,
        hyperparams={"bounds": FREE, **hyperparams},
    )


def recalls_per_list(recalls, pres):
    return np.mean(np.sum(recalls > 0, axis=1))


@pytest.mark.parametrize(
    ("module", "names"),
    {
        "analyses.spc": "plot_spc",
        "components.context": "init",
        "components.linear_memory": "init_mfc init_mcf",
        "components.termination": "PositionalTermination",
        "experimental.mse_loss": "MemorySearchMseFnGenerator",
        "fitting": "ScipyDE",
        "helpers": "load_data generate_trial_mask",
        "likelihood": "MemorySearchLikelihoodFnGenerator",
        "loss.cat_spc_mse": "MemorySearchCatSpcMseFnGenerator",
        "loss.sequence_likelihood": "MemorySearchLikelihoodFnGenerator",
        "loss.spc_mse": "MemorySearchSpcMseFnGenerator",
        "models.cmr": "make_factory",
        "simulation": "simulate_h5_from_h5",
    }.items(),
)
def test_both_import_paths_give_the_same_object(module, names):
    for name in names.split():
        assert getattr(import_module(f"cmr.compat.jaxcmr.{module}"), name) is getattr(jaxcmr, name)


def test_fit_simulate_and_plot_the_serial_position_curve(data, trial_mask):
    results = fitter(data, MemorySearchSpcMseFnGenerator, num_steps=4, best_of=3).fit(trial_mask)
    assert set(results) == {"fixed", "free", "fitness", "fits", "hyperparameters", "fit_time"}
    assert (results["fixed"], results["free"]) == (FIXED, FREE)
    assert set(results["fits"]) == {*FIXED, *FREE, "subject"}
    assert results["fits"]["subject"] == list(TRUTHS)
    assert {len(values) for values in [results["fitness"], *results["fits"].values()]} == {2}
    assert json.loads(json.dumps(results)) == results

    sim = simulate_h5_from_h5(
        FACTORY, data, None, results["fits"], trial_mask, experiment_count=100, rng=0
    )
    axis = plot_spc(
        datasets=[data, sim], trial_masks=[trial_mask, trial_mask], labels=["Data", "Model"]
    )
    plt.close(axis.figure)
    assert [text.get_text() for text in axis.get_legend().get_texts()] == ["Data", "Model"]
    observed, fitted = (line.get_ydata() for line in axis.lines)
    # A share of 60 lists has a standard error of up to 0.065.
    assert np.sqrt(np.mean((observed - fitted) ** 2)) < 0.065


@pytest.mark.parametrize(
    "generator",
    [
        MemorySearchSpcMseFnGenerator,
        MemorySearchCatSpcMseFnGenerator,
        partial(MemorySearchMseFnGenerator, analysis_fn=lambda r, _: np.mean(r, axis=0)),
        MemorySearchLikelihoodFnGenerator,
    ],
)
def test_each_loss_is_fitted_better_than_a_typical_point(generator, data, trial_mask):
    results = fitter(data, generator, num_steps=3).fit(trial_mask, fit_to_subjects=False)
    assert results["fits"]["subject"] == [-1]
    loss = generator(FACTORY, data, None)(np.flatnonzero(trial_mask), FIXED, list(FREE))
    low, high = np.transpose(list(FREE.values()))
    points = np.random.default_rng(0).uniform(low, high, (40, len(FREE)))
    assert loss([results["fits"][name][0] for name in FREE]) < np.quantile(loss(points.T), 0.1)


def test_a_custom_analysis_gives_its_squared_error(data, lists):
    generator = MemorySearchMseFnGenerator(FACTORY, data, None, analysis_fn=recalls_per_list)
    loss = generator(np.arange(len(lists)), FIXED, ["stop_probability_scale"])
    simulated = cmr.LuceCMR(stop_probability_scale=0.1).simulate(lists, repeats=20, seed=0)
    error = recalls_per_list(simulated.recalls, None) - recalls_per_list(lists.recalls, None)
    assert loss([0.1]) == pytest.approx(error**2)


def test_the_likelihood_fit_recovers_each_subjects_parameters():
    data = to_dataset(generate(1500))
    bounds = {name: FREE[name] for name in TRUTHS[3]}
    search = fitter(
        data, MemorySearchLikelihoodFnGenerator, bounds=bounds, pop_size=6, relative_tolerance=1e-5
    )
    results = search.fit(np.ones(3000, dtype=bool))
    for index, truth in enumerate(TRUTHS.values()):
        found = {name: results["fits"][name][index] for name in truth}
        assert found == pytest.approx(truth, rel=0.15)
        for name in ("encoding_drift_rate", "recall_drift_rate"):
            assert found[name] == pytest.approx(truth[name], abs=0.03)
        # Twice the gain over the truth is χ² on 3 degrees of freedom: 16.3 at p = 0.001.
        rows = np.arange(1500) + 1500 * index
        at_truth = search.loss_fn_generator(rows, FIXED, truth.keys())(list(truth.values()))
        assert 0 < 2 * (at_truth - results["fitness"][index]) < 16.3
