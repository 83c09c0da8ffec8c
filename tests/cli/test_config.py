import pytest

import cmr
from cmr.fitting.config import read_config


@pytest.fixture
def config(tmp_path, experiment):
    def config(text, encoding="utf-8"):
        (tmp_path / "fit.toml").write_text(text, encoding=encoding)
        return read_config(tmp_path / "fit.toml", experiment)

    return config


def test_a_config_goes_straight_into_fit(config, experiment):
    arguments = config(
        'model = "luce"\nbudget = 16\n[fixed]\nchoice = "softmax"\n'
        '"learning_rate[list_type=0]" = 0.1\n[vary]\nlearning_rate = "list_type"',
        encoding="utf-8-sig",
    )
    result = cmr.fit(data=experiment, **arguments)
    varied = [name for name in result.free if name.startswith("learning_rate")]
    assert varied == ["learning_rate[list_type=1]", "learning_rate[list_type=2]"]
    assert result.parameters["learning_rate[list_type=0]"] == 0.1
    assert "temperature" in result.free


def test_default_stands_for_the_usual_free_parameters(config, experiment):
    settings = config('free = ["default", "start_drift_rate"]\n[fixed]\nleak = 0.1')
    free = cmr.fitting.make_loss(data=experiment, loss="curves", **settings).names
    assert set(free) == {*cmr.models.accumulator.TABLE_1, "start_drift_rate"} - {"leak"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[fixd]\nnoise = 1", "did you mean 'fixed'"),
        ("[fixed]\nnosie = 1", "did you mean 'noise'"),
        ('[fixed]\nnoise = 1\nloss = "spc"', "above the first table"),
        ('free = "noise"', "list of names"),
        ("free = [1]", "list of names"),
        ("[vary]\nnoise = 1", "name a field"),
        ('[vary]\nnoise = "sesion"', "unknown field"),
        ('[vary]\ndt = "list_type"', "cannot differ"),
        ("model = ", "not TOML"),
    ],
)
def test_bad_settings_are_refused(config, text, message):
    with pytest.raises(cmr.InputError, match=message):
        config(text)
