import runpy
from pathlib import Path

import numpy as np
import pytest

import cmr
from cmr import InputError

Strength = runpy.run_path(Path(__file__).parents[2] / "examples" / "own_model.py")["Strength"]
LISTS = cmr.StudyLists(8, subject=np.arange(400) // 40, fields={"pace": [0, 1] * 200})
TRUTH = Strength(primacy=1.5, recency=3, stop=0.2)


class Racer(cmr.CustomModel):
    """One recall, by the accumulators."""

    has_times = True
    recency: float = cmr.parameter(default=0.5, search=(0, 2))

    def recall(self, lists, rng):
        support = np.full((len(lists), lists.width), 0.3)
        support[:, -1] += self.recency
        won = cmr.accumulate(support, seed=rng)
        return won.winner[:, None], won.time[:, None]


class Scored(cmr.CustomModel):
    primacy: float = cmr.parameter(default=1.0, search=(0, 5))

    def score(self, data):
        return TRUTH.replace(primacy=self.primacy).log_likelihood(data)


@pytest.fixture(scope="module")
def data():
    return TRUTH.simulate(LISTS, seed=1)


def assert_recovers(result, truth):
    for name, error in result.standard_errors.items():
        assert abs(result.parameters[name] - truth.value(name)) < 4 * error < 2, name


@pytest.mark.parametrize("loss", [None, "moments"])
def test_a_model_is_fitted_saved_and_reported(data, tmp_path, loss):
    result = cmr.fit(Strength(), data, loss=loss)
    assert_recovers(result, TRUTH)
    result.save(tmp_path / "fit.json")
    assert cmr.FitResult.load(tmp_path / "fit.json") == result
    assert "Strength fit" in cmr.report.fit_report(result, data).html()


def test_a_model_with_times_and_no_likelihood():
    truth = Racer(recency=0.8)
    result = cmr.fit(Racer(), truth.simulate(LISTS, seed=0), measures=["pfr", "first_recall_time"])
    assert_recovers(result, truth)
    with pytest.raises(InputError, match="give it a score method"):
        cmr.fit(Racer(), truth.simulate(LISTS, seed=0), loss="likelihood")


def test_a_model_with_only_a_likelihood(data):
    train, test = data.split()
    result = cmr.fit(Scored(), train)
    assert_recovers(result, TRUTH)
    assert "AIC" in cmr.report.fit_report(result, train, test).html()
    with pytest.raises(InputError, match="give it a recall method"):
        result.model.simulate(LISTS, seed=0)


def test_its_parameters_can_differ_by_list():
    truth = TRUTH.replace(**{"recency[pace=1]": 0.5})
    data = truth.simulate(LISTS, seed=0)
    assert_recovers(cmr.fit(TRUTH, data, free=["recency", "recency[pace=1]"]), truth)
    fast = data.select(pace=1)
    assert (truth.log_likelihood(fast) == TRUTH.replace(recency=0.5).log_likelihood(fast)).all()


def test_studies_take_it_to_other_processes(data):
    models = {"own": Strength(), "luce": cmr.LuceCMR()}
    found = cmr.studies.compare(models, data, 2, best_of=1, budget=300, jobs=2)
    assert found.to_frame()["model"][0] == "own"
    assert not cmr.studies.bootstrap(Strength(), data, 3, budget=100, jobs=1).failures


@pytest.mark.parametrize(
    ("method", "result", "message"),
    [
        ("recall", np.full((400, 1), 9), "Broken.recall on 400 lists .* only 8 items"),
        ("recall", np.ones((3, 1)), "Broken.recall on 400 lists"),
        ("recall", (np.ones((400, 1)),) * 2, "exactly when has_times"),
        ("score", np.full(400, np.nan), r"Broken.score\(data\)\[0\] is nan"),
        ("score", -1.0, "one value for each list"),
    ],
)
def test_a_bad_result_is_refused(data, method, result, message):
    broken = type("Broken", (cmr.CustomModel,), {method: lambda *_: result})()
    with pytest.raises(InputError, match=message):
        broken.simulate(data, seed=0) if method == "recall" else broken.log_likelihood(data)


@pytest.mark.parametrize(
    ("name", "declared", "message"),
    [
        ("score", cmr.parameter(default=1.0), "its own 'score'"),
        ("held", cmr.parameter(default=1.0), "its own 'held'"),
        ("name", cmr.parameter(default=1.0), "its own 'name'"),
        ("primacy", 3.0, "would hide a parameter"),
        ("rate", cmr.parameter(default=1, search=(2, 0)), "give low < high"),
        ("rate", cmr.parameter(default=1, search=(0, np.inf)), "are not valid"),
        ("rate", cmr.parameter(default=1, search=2), r"must be \(low, high\)"),
        ("rate", cmr.parameter(default="a", search=(0, 2)), "default is a number"),
        ("rate", cmr.parameter(default=3.0, valid=(0, 1)), "rate is 3.0"),
        ("rate", cmr.parameter(default=1, search=(0, 2), warp=0), "warp of rate"),
    ],
)
def test_a_bad_declaration_is_refused(name, declared, message):
    with pytest.raises(InputError, match=message):
        type("Broken", (Scored,), {name: declared})


def test_a_saved_fit_names_the_class_that_it_needs(data):
    record = cmr.fit(Scored(), data, budget=16).to_dict() | {"model": "Absent"}
    with pytest.raises(InputError, match="Absent; define or import"):
        cmr.FitResult.from_dict(record)


def test_a_loss_with_a_term_for_each_list_gets_standard_errors(data):
    def scaled(model, data):
        return -1e-4 * model.log_likelihood(data)

    own, usual = cmr.fit(Strength(), data, loss=scaled), cmr.fit(Strength(), data)
    assert own.parameters == pytest.approx(usual.parameters, abs=0.02)
    assert own.standard_errors == pytest.approx(usual.standard_errors, rel=0.5)
    assert own.score(data[:9]) == pytest.approx(scaled(own.model, data[:9]).sum())
    assert "the loss scaled" in cmr.report.fit_report(own, data).html()
    assert len(cmr.studies.fit_each(Strength(), data[:80], loss=scaled, jobs=1).to_frame()) == 2


def test_a_loss_of_one_number_fits_without_them(data):
    result = cmr.fit(Strength(), data, loss=lambda m, _: (m.recency - 5) ** 2 - 1, free="recency")
    assert result.model.recency == pytest.approx(5, abs=0.01)
    with pytest.raises(InputError, match="no standard errors"):
        result.intervals()
    with pytest.raises(InputError, match="keep it finite"):
        cmr.fit(Strength(), data, loss=lambda *_: np.nan)


def test_a_loss_that_is_not_smooth_claims_no_precision(data):
    def simulated(model, data):
        return ((model.simulate(data, seed=0).recalls > 0).sum(axis=1) - 3.0) ** 2

    def exact(model, data):
        return -model.log_likelihood(data)

    for loss, lists, why in ((simulated, data, "in jumps"), (exact, data[:1], "do not differ")):
        result = cmr.fit(Strength(), lists, loss=loss, free="stop", budget=32)
        assert result.uncertainty is None
        assert why in " ".join(result.notes)


def test_lists_that_a_model_cannot_produce(data):
    class Capped(cmr.CustomModel):
        most: float = cmr.parameter(default=5, search=(1, 20))

        def score(self, data):
            counts = (data.recalls > 0).sum(axis=1)
            return np.where(counts <= self.most, -np.log(self.most), -np.inf)

    assert cmr.fit(Capped(), data, best_of=1).standard_errors["most"] > 8 / len(data)
    too_long = np.count_nonzero(data.recalls[:, 4])
    capped = cmr.fit(Capped(), data, bounds={"most": (1, 4.5)}, best_of=1)
    assert f"cannot produce {too_long} of the lists" in " ".join(capped.notes)


def test_a_recall_of_a_words_second_position_is_coded_as_its_first():
    class Backward(cmr.CustomModel):
        def recall(self, lists, rng):
            return np.tile([5, 3, 2], (len(lists), 1))

    simulated = Backward().simulate(cmr.StudyLists(presented=[[0, 1, 2, 3, 0]]), seed=0)
    assert simulated.recalls.tolist() == [[1, 3, 2]]


def test_a_parameter_cannot_take_the_name_of_a_tables_column(plain):
    class Forgetful(cmr.CustomModel):
        loss: float = cmr.parameter(default=0.5, search=(0.01, 0.99))

        def score(self, data):
            return np.log(self.loss) * (data.recalls > 0).sum(axis=1)

    with pytest.raises(cmr.InputError, match="loss"):
        cmr.studies.fit_each(Forgetful(), plain, jobs=1)


def test_a_parameter_that_no_kernel_reads_is_refused():
    with pytest.raises(cmr.InputError, match="fatigue"):

        class Tired(cmr.LuceCMR):
            fatigue: float = cmr.parameter(default=0, search=(0, 1))
