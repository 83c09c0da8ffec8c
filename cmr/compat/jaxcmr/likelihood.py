"""The likelihood's generator, under its other module name."""

from cmr.compat.jaxcmr.loss.sequence_likelihood import MemorySearchLikelihoodFnGenerator

__all__ = ["MemorySearchLikelihoodFnGenerator"]
