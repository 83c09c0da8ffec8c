"""Every name that the released manual shows still exists, also where its code does not run it."""

import inspect
from pkgutil import resolve_name

import pytest
import typer

import cmr
from cmr.cli import app
from tests.released.frozen import FIRST, RELEASES, SECOND

JAXCMR = "cmr.compat.jaxcmr"
STORED = FIRST.stored
DOTTED = sorted({name for release in RELEASES for name in release.names["dotted"]})
MEASURES = sorted({each for release in RELEASES for each in release.names["measures"].items()})

# Names that the prose shows without their owner.
MEMBERS = {
    "cmr.analysis": "Curve DEFAULT_MEASURES measure summarize valid_recalls",
    "cmr.analysis.Curve": "from_dict from_summary",
    "cmr.CurveLoss": "by_category of_function serial_position",
    "cmr.demo": "generate_lists generate_similarity polyn_curves polyn_lists polyn_similarity",
    "cmr.io": "NotSavedWarning",
    "cmr.io.jaxcmr": "read_dataset from_dataset to_dataset",
    "cmr.studies": "BatchSimulator bootstrap compare fit_each recover sweep",
    JAXCMR: "load_data make_factory init_mfc init_mcf PositionalTermination ScipyDE plot_spc "
    "simulate_h5_from_h5 MemorySearchSpcMseFnGenerator MemorySearchCatSpcMseFnGenerator "
    "MemorySearchMseFnGenerator MemorySearchLikelihoodFnGenerator",
    f"{JAXCMR}.helpers": "load_data",
    f"{JAXCMR}.models.cmr": "make_factory",
    f"{JAXCMR}.components.linear_memory": "init_mfc init_mcf",
    f"{JAXCMR}.components.context": "init",
    f"{JAXCMR}.components.termination": "PositionalTermination",
    f"{JAXCMR}.loss.spc_mse": "MemorySearchSpcMseFnGenerator",
    f"{JAXCMR}.loss.cat_spc_mse": "MemorySearchCatSpcMseFnGenerator",
    f"{JAXCMR}.loss.sequence_likelihood": "MemorySearchLikelihoodFnGenerator",
    f"{JAXCMR}.experimental.mse_loss": "MemorySearchMseFnGenerator",
    f"{JAXCMR}.likelihood": "MemorySearchLikelihoodFnGenerator",
    f"{JAXCMR}.fitting": "ScipyDE",
    f"{JAXCMR}.simulation": "simulate_h5_from_h5",
    f"{JAXCMR}.analyses.spc": "plot_spc",
}
KEYWORDS = {
    "cmr.load": "format source group recall_period similarity vectors words times list_length "
    "recalls subjects drop_repeated_words",
    "cmr.fit": "optimizer seed loss free bounds measures weights repeats start budget best_of "
    "options threads progress checkpoint",
    "cmr.CurveLoss": "free bounds measures weights repeats chi_square seed threads",
    "cmr.io.save": "overwrite",
    "cmr.accumulate": "seed",
    "cmr.demo.generate_lists": "subjects lists_per_subject list_length shift_share run_length runs "
    "similarity recall_period seed",
    "cmr.studies.bootstrap": "samples level",
    "cmr.studies.recover": "samples spread truths",
    "cmr.studies.compare": "folds",
    "cmr.studies.fit_each": "by",
}


def resolve(name):
    # Not resolve_name alone, for which a module hides a function of the same name.
    owner, _, member = name.rpartition(".")
    found = resolve_name(owner)
    return getattr(found, member) if hasattr(found, member) else resolve_name(name)


def lacking(owner, names):
    return [name for name in names.split() if not hasattr(owner, name)]


@pytest.mark.parametrize("name", DOTTED)
def test_a_dotted_name(name):
    assert resolve(name) is not None


@pytest.mark.parametrize("owner", MEMBERS)
def test_a_modules_names(owner):
    assert not lacking(resolve_name(owner), MEMBERS[owner])


@pytest.mark.parametrize("function", KEYWORDS)
def test_a_functions_keywords(function):
    assert set(KEYWORDS[function].split()) <= set(inspect.signature(resolve(function)).parameters)


@pytest.fixture(scope="module")
def data():
    return cmr.load(STORED / "data.h5")


def test_the_members_of_objects(data):
    model, luce = cmr.CMR(), cmr.LuceCMR()
    common = "batch bounds model_at names resampled x"
    members = [
        (data, "recalls list_length subject presented source times words similarity recall_period"),
        (data, "fields replace select split to_frame"),
        (model, "endings hold oscillation paper_units parameters preset replace trace transfer"),
        (luce, "hold log_likelihood parameters replace simulate trace transfer"),
        (model.trace(data, index=0), "support context study_context m_fc m_cf"),
        (cmr.analysis.spc(data), "by_subject ci mean n sem series subjects to_dict to_frame x"),
        (cmr.CurveLoss(model, data), f"{common} summaries target"),
        (cmr.LikelihoodLoss(luce, data), common),
        (cmr.studies.BatchSimulator(model, data), "bounds cells observed sample"),
        (cmr.FitResult.load(STORED / "fit-luce.json"), "aic bic history loss notes save score"),
        (model, "values_on"),
        (cmr.CMR2(), "endings hold oscillation preset simulate trace"),
        (cmr.CurveLoss(model, data), "cells objective residuals space"),
        (cmr.LikelihoodLoss(luce, data), "log_likelihoods objective space"),
        (
            cmr.FitResult.load(SECOND.stored / "fit-luce.json"),
            "covariance describe free intervals loss_error loss_on open standard_errors to_frame",
        ),
    ]
    assert not [name for owner, names in members for name in lacking(owner, names)]


@pytest.mark.parametrize(("name", "options"), MEASURES)
def test_a_measure_takes_its_options_and_has_its_plot(name, options):
    data, given = cmr.load(SECOND.stored / "externalized.h5"), eval(f"dict({options})")
    data = data.replace(fields={**data.fields, "condition": data.fields["emotional"] + 1})
    curve = getattr(cmr.analysis, name)(data, pooled=True, where={"session": [1, 2]}, **given)
    assert curve.to_frame().shape[0] > 0
    assert callable(getattr(cmr.plot, name))


def test_every_parameter_keeps_its_default():
    for name, model in {
        "fit-cmr-chi-square.json": cmr.CMR,
        "fit-luce-spc.json": cmr.LuceCMR,
    }.items():
        stored = cmr.FitResult.load(STORED / name)
        held = {key: value for key, value in stored.parameters.items() if key not in stored.free}
        assert held == {name: getattr(model(), name) for name in held}
    assert cmr.CMR(equations="assignment") != cmr.CMR()
    assert cmr.CMR.preset("pure_association") != cmr.CMR.preset("pure_disruption")


def test_every_command_and_flag():
    commands = typer.main.get_command(app).commands
    named = "demo analyze fit simulate fit-each bootstrap recover compare sweep batch"
    assert set(named.split()) <= set(commands)
    flags = {flag for each in commands.values() for option in each.params for flag in option.opts}
    shown = {flag for release in RELEASES for flag in release.names["flags"]}
    assert shown - {"--data"} <= flags  # that one is an example script's
