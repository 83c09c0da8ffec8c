"""Fit without raw data: lists generated to a design, and summary curves of Polyn et al. (2009)."""

from cmr.demo.design import generate_lists, generate_similarity
from cmr.demo.polyn import CREDIT, polyn_curves, polyn_lists, polyn_similarity

__all__ = [
    "CREDIT",
    "generate_lists",
    "generate_similarity",
    "polyn_curves",
    "polyn_lists",
    "polyn_similarity",
]
