"""Fit a model: `fit` minimises a `Loss`, which is an `Objective` and a `ParameterSpace`.

`run.fit` takes these steps:

1. `losses.make_loss` chooses the loss. The model's own defaults (which parameters are free, their
   ranges, and any departure from its paper) come from one hook, `Model.plan_fit`.
2. One of the `optimizers`, by default `Objective.optimizer`, searches the unit cube through
   `search.Search`.
3. `estimate.estimate` picks the best point, and gets its standard errors from `uncertainty`.
4. `result.FitResult` records it all.
"""

from cmr.fitting.config import read_config
from cmr.fitting.contrasts import Contrast
from cmr.fitting.losses import CurveLoss, LikelihoodLoss, Loss, make_loss
from cmr.fitting.objective import Likelihood, Objective
from cmr.fitting.result import FitResult
from cmr.fitting.run import fit
from cmr.fitting.space import ParameterSpace
from cmr.fitting.squared_error import SquaredError

__all__ = [
    "Contrast",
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
