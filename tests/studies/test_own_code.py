"""Studies of a model or a loss that the user wrote."""

import numpy as np
import pytest

import cmr
from cmr import InputError, LuceCMR, studies

QUICK = {"budget": 8, "best_of": 1, "jobs": 1}


def only_scored(power):
    class Stopping(cmr.CustomModel):
        stop: float = cmr.parameter(default=0.1, search=(0.01, 0.5), valid=(0, 1))

        def score(self, data):
            return (data.recalls > 0).sum(axis=1) * np.log(1 - self.stop) + power * np.log(
                self.stop
            )

    return Stopping()


def total(model, data):
    return -model.log_likelihood(data).sum()


def test_a_loss_without_standard_errors_serves_every_study(group):
    options = QUICK | {"loss": total, "free": ["learning_rate"]}
    models = {"full": LuceCMR(), "flat": LuceCMR().hold(primacy_scale=0)}
    each = studies.fit_each(LuceCMR(), group, "session", **options)
    compared = studies.compare(models, group, 2, **options)
    recovered = studies.recover(LuceCMR(), group, 2, **options)
    assert each.to_frame()["learning_rate_se"].isna().all()
    assert compared.to_frame()["difference_se"].isna().all()
    assert recovered.summary()["coverage"].isna().all()
    assert studies.bootstrap(LuceCMR(), group, 2, **options).to_frame()["se"][0] > 0
    assert "95% interval" not in cmr.report.study_report(compared).html()
    assert "<td>total</td>" in cmr.report.study_report(recovered).html()


def test_a_model_that_only_scores_can_be_pooled_and_reported(group):
    found = studies.fit_each(only_scored(1), group, pooling="partial", jobs=1)
    expected = len(group) / (len(group) + (group.recalls > 0).sum())
    assert found.summary()["mean"][0] == pytest.approx(expected, rel=0.1)
    assert found.predictions().empty
    assert "Data and model" not in cmr.report.study_report(found).html()


def test_an_edited_model_does_not_resume(group, tmp_path):
    options = QUICK | {"by": "session", "checkpoint": tmp_path / "saved.json"}
    first = studies.fit_each(only_scored(1), group, **options)
    assert studies.fit_each(only_scored(1), group, **options).outcome == first.outcome
    with pytest.raises(InputError, match="another job"):
        studies.fit_each(only_scored(2), group, **options)
