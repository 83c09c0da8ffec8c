"""Search for the parameters that minimise a loss, and keep a record of it."""

from cmr.fitting.checkpoint import Checkpoint
from cmr.fitting.config import read_config
from cmr.fitting.optimizers import OPTIMIZERS
from cmr.fitting.prepare import prepare_loss
from cmr.fitting.result import FitResult
from cmr.fitting.run import fit

__all__ = ["OPTIMIZERS", "Checkpoint", "FitResult", "fit", "prepare_loss", "read_config"]
