"""Objectives for any optimizer: plain functions from free parameters to a finite number."""

from cmr.losses.curves import CurveLoss
from cmr.losses.likelihood import LikelihoodLoss
from cmr.losses.loss import Loss
from cmr.losses.named import LOSSES, loss_from_dict, make_loss

__all__ = ["LOSSES", "CurveLoss", "LikelihoodLoss", "Loss", "loss_from_dict", "make_loss"]
