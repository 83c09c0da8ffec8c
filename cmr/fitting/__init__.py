"""Fit a model: an `Objective` and a `ParameterSpace` make a `Loss`, which `fit` minimises."""

from cmr.fitting.config import read_config
from cmr.fitting.likelihood import Likelihood
from cmr.fitting.losses import CurveLoss, LikelihoodLoss, Loss
from cmr.fitting.named_losses import make_loss
from cmr.fitting.objective import Objective
from cmr.fitting.result import FitResult
from cmr.fitting.run import fit
from cmr.fitting.space import ParameterSpace
from cmr.fitting.squared_error import SquaredError

__all__ = [
    "CurveLoss",
    "FitResult",
    "Likelihood",
    "LikelihoodLoss",
    "Loss",
    "Objective",
    "ParameterSpace",
    "SquaredError",
    "fit",
    "make_loss",
    "read_config",
]
