"""Bad input gets one message that names the cause and the mend, and never reaches a kernel."""

import numpy as np
import pytest

import cmr
from cmr import limits
from cmr.models import race
from cmr.models.model import FittedUnder

DATA = cmr.RecallData(
    [[2, 1], [3, 0]], list_length=3, fields={"session": [1, 2], "c": [[1, 2, 1]] * 2}
)
CMR, LUCE = cmr.CMR(semantic_scale=0), cmr.LuceCMR()
NUMBERS = [
    pytest.param(kind, declared, id=f"{kind.__name__}-{name}")
    for kind in (cmr.CMR, cmr.LuceCMR)
    for name, declared in kind.declarations.items()
    if declared.is_continuous
]


@pytest.mark.parametrize(("kind", "declared"), NUMBERS)
def test_each_number_is_valid_up_to_its_limits_and_no_further(kind, declared):
    name, (low, high) = declared.name, declared.valid
    assert [kind(**{name: edge}).parameters[name] for edge in (low, high)] == [low, high]
    assert high <= limits.MAX_MAGNITUDE
    for value in (np.nextafter(low, -np.inf), np.nextafter(high, np.inf), np.nan, np.inf, 10**400):
        with pytest.raises(cmr.InputError, match=rf"^{name} is .*; give a finite number \("):
            kind(**{name: value})
    for value in ("0.5", None, True, 0.5j, [0.5], np.array([0.5, 0.5])):
        with pytest.raises(cmr.InputError, match=f"^{name} must be a number"):
            kind(**{name: value})


PARAMETERS = {
    "unknown CMR parameter 'nosie'; did you mean 'noise'": lambda: cmr.CMR(nosie=0.3),
    "unknown LuceCMR parameter 'leak'": lambda: LUCE.replace(leak=0.3),
    "unknown CMR parameter 'x'; choose from": lambda: CMR.hold("x"),
    "did you mean 'softmax'": lambda: cmr.LuceCMR(choice="softmx"),
    "did you mean 'pure_disruption'": lambda: cmr.CMR.preset("disruption"),
    "must be True or False, not 'no'": lambda: cmr.LuceCMR(allow_repeated_recalls="no"),
    "max_steps must be a whole number from 1": lambda: cmr.CMR(max_steps=0),
    "dt is a setting": lambda: cmr.CMR(**{"dt[session=1]": 10}),
    "both a and b; combine": lambda: cmr.CMR(**{"noise[a=1]": 0.1, "noise[b=1]": 0.2}),
    "did you mean 'session'": lambda: CMR.replace(**{"noise[sesion=1]": 0}).simulate(DATA, seed=0),
    "can differ only by list": lambda: CMR.replace(**{"noise[c=1]": 0}).simulate(DATA, seed=0),
    "no similarities; give similarity= or vectors='embed'.*semantic_match=0": lambda: (
        cmr.CMR().simulate(DATA, seed=0)
    ),
    "is 2.78 but the data have no": lambda: cmr.CMR(semantic_match=0.1).simulate(DATA, seed=0),
    "or set semantic_scale=0": lambda: cmr.LuceCMR(semantic_scale=1).simulate(DATA, seed=0),
    "use a larger dt, or set max_steps": lambda: CMR.replace(dt=0.01).simulate(DATA, seed=0),
    "keep it under 1e.12": lambda: CMR.replace(primacy_scale=1e14).simulate(DATA, seed=0),
    r"noise·√\(dt/time_constant\) is 4.17e\+19": lambda: cmr.accumulate([1], noise=1e20),
    "are the same parameter": lambda: cmr.CMR(**{"leak[a=1,b=2]": 0, "leak[b=2,a=1]": 0}),
    "'c' has a value per item, but leak": lambda: CMR.replace(**{"leak[c]": 0}).simulate(
        DATA, seed=0
    ),
    r"name a level of it, as in leak\[cue=x\]": lambda: CMR.replace(**{"leak[cue]": 1}).simulate(
        DATA.replace(fields={"cue": ["x", "y"]}), seed=0
    ),
    "fitted under a 90000 ms recall period": lambda: CMR.transfer(FittedUnder(9e4, False)).simulate(
        DATA, seed=0
    ),
}
ARGUMENTS = {
    "not a ndarray; read data with cmr.load": lambda: CMR.simulate(DATA.recalls, seed=0),
    "not dict; use cmr.load": lambda: LUCE.log_likelihood({}),
    "repeats must be a whole number .* not 0": lambda: CMR.simulate(DATA, repeats=0, seed=0),
    "repeats must be a whole number .* not 1.5": lambda: LUCE.simulate(DATA, repeats=1.5, seed=0),
    "seed must be a whole number of at least 0, not -1": lambda: CMR.simulate(DATA, seed=-1),
    "threads must be .* not 0": lambda: CMR.simulate(DATA, threads=0, seed=0),
    "threads must be .* not 100000": lambda: LUCE.log_likelihood(DATA, threads=100_000),
    "index must be a whole number from -2 to 1": lambda: CMR.trace(DATA, 2),
    "no list to trace": lambda: CMR.trace(DATA[:0]),
    "no lists to fit": lambda: cmr.CurveLoss(CMR, DATA[:0]),
    "these data have no times": lambda: CMR.endings(DATA),
    r"recalls\[0, 1\] is 4; that list has only 3 items": lambda: DATA.replace(
        recalls=[[1, 4], [1, 0]]
    ),
    r"times has shape \(1, 2\) but needs \(2, 2\)": lambda: DATA.replace(times=[[1, 2]]),
}
COMPETITIONS = {
    r"support\[1\] is nan; give finite numbers": lambda: cmr.accumulate([1, np.nan]),
    "support must hold real numbers": lambda: cmr.accumulate([1j, 2]),
    "support has rows of different lengths": lambda: cmr.accumulate([[1, 2], [1]]),
    r"support has shape \(\)": lambda: cmr.accumulate(1.0),
    r"recalled has shape \(3,\) for 2 items": lambda: cmr.accumulate([1, 2], [0, 0, 1]),
    "not serial positions": lambda: cmr.accumulate([1, 2], [2, 0]),
    "unknown accumulator parameter 'learning_rate'": lambda: cmr.accumulate([1], learning_rate=1),
    "one competition, not 2": lambda: race([[1, 2], [1, 2]]),
    r"draws has shape \(1, 1\) but needs \(1, 2\)": lambda: race([1, 2], draws=[[0]]),
    "give standard normal draws": lambda: race([1, 2], draws=[[0, np.inf]]),
}
LONG = limits.MAX_LIST_LENGTH + 1
REPEATS = limits.MAX_SIMULATED_ITEMS // 6 + 1
LIMITS = {
    "a list has from 1 to 500 items": lambda: cmr.RecallData([[]], list_length=LONG),
    "needs 1 to 500 items": lambda: cmr.accumulate(np.ones(LONG)),
    "past the limit of 2,000; lists go in rows": lambda: cmr.RecallData(
        np.ones((1, limits.MAX_RESPONSES + 1)), list_length=3
    ),
    "250,000,000 simulated items; use fewer repeats": lambda: CMR.simulate(DATA, REPEATS, seed=0),
    "3 items is past the limit": lambda: cmr.CurveLoss(LUCE, DATA, REPEATS),
    "max_steps must be .* to 10,000,000": lambda: cmr.CMR(max_steps=limits.MAX_STEPS + 1),
    r"similarity\[0, 0\] is 1e\+51; give a finite number": lambda: cmr.RecallData(
        [[]], presented=[[0]], similarity=[[1e51]]
    ),
    r"support\[0\] is 1e\+51": lambda: cmr.accumulate([1e51]),
}
REFUSALS = PARAMETERS | ARGUMENTS | COMPETITIONS | LIMITS


@pytest.mark.parametrize("message", REFUSALS)
def test_message(message):
    with pytest.raises(cmr.InputError, match=message):
        REFUSALS[message]()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(cmr.InputError, match=r"absent\.mat"):
        cmr.load(tmp_path / "absent.mat")


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 99)
    (tmp_path / "large.csv").write_bytes(bytes(100))
    with pytest.raises(cmr.InputError, match=r"large\.csv.*past the limit of 99; split the file"):
        cmr.load(tmp_path / "large.csv")


def test_models_cannot_be_changed_in_place():
    with pytest.raises(AttributeError, match=r"use model\.replace\(noise=\.\.\.\)"):
        CMR.noise = 0
    with pytest.raises(TypeError):
        CMR.parameters["noise"] = 0


@pytest.mark.filterwarnings("error")
def test_narrow_floats_are_checked_like_others():
    assert cmr.CMR(noise=np.float32(0.5)).noise == 0.5
    for name, value in [("noise", np.inf), ("time_constant", 0)]:
        with pytest.raises(cmr.InputError, match="give a finite number"):
            cmr.CMR(**{name: np.float32(value)})


def test_a_misspelt_condition_is_refused():
    data = cmr.RecallData([[], []], 3, fields={"pace": ["slow", "fast"]})
    with pytest.raises(cmr.InputError, match="did you mean 'fast'"):
        cmr.LuceCMR(**{"learning_rate[pace=fats]": 0.1}).simulate(data, seed=0)
