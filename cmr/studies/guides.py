"""What a sampler learns from its earlier draws, to shape its proposals."""

from typing import NamedTuple

import numpy as np

from cmr.data.arrays import Array
from cmr.studies.hierarchy import Draws, expit


class Quadratics(NamedTuple):
    """For each subject, pull·x − x·curvature·x / 2, which stands in for their log-likelihood.

    Attributes
    ----------
    curvature : (subjects, free, free)
    pull : (subjects, free)
    """

    curvature: Array
    pull: Array

    @classmethod
    def fitted(cls, points: Array, scores: Array) -> "Quadratics":
        """By least squares, to (draws, subjects, free) points and (draws, subjects) scores."""
        rows, columns = np.triu_indices(n_free := points.shape[2])
        curvatures, pulls = [], []
        for own, score in zip(points.swapaxes(0, 1), scores.T, strict=True):
            centre, spread = own.mean(axis=0), own.std(axis=0) + 1e-9
            z = (own - centre) / spread
            terms = np.column_stack([z, z[:, rows] * z[:, columns]])
            terms -= terms.mean(axis=0)
            ridge = 0.01 * np.eye(terms.shape[1])
            found = np.linalg.solve(terms.T @ terms + ridge, terms.T @ (score - score.mean()))
            half = np.zeros((n_free, n_free))
            half[rows, columns] = -found[n_free:]
            sizes, axes = np.linalg.eigh(half + half.T)
            curvatures.append(axes * np.maximum(sizes, 0) @ axes.T / np.outer(spread, spread))
            pulls.append(found[:n_free] / spread + curvatures[-1] @ centre)
        return cls(np.array(curvatures), np.array(pulls))


class Guide(NamedTuple):
    """The stand-ins for the likelihood, and which SDs need moves of their own.

    Attributes
    ----------
    in_logits : Quadratics
        With the population's normal, these make each subject's posterior a normal.
    in_cube : Quadratics or None
        In logits these level off, as the likelihood does where a value nears its bound.
    slowness : (free,)
        Shares that sum to 1, in proportion to each SD's autocorrelation time under Gibbs steps.
    """

    in_logits: Quadratics
    in_cube: Quadratics | None
    slowness: Array

    @classmethod
    def around(cls, start: Array, n_subjects: int) -> "Guide":
        """A first guess, that every subject is within about half a logit of the start."""
        curvature = np.tile(4 * np.eye(len(start)), (n_subjects, 1, 1))
        return cls(
            Quadratics(curvature, curvature @ start), None, np.full(len(start), 1 / len(start))
        )

    @classmethod
    def learned(cls, draws: Draws, with_cube: bool) -> "Guide":
        """From (chains, draws)."""
        _, covariance, logits, scores = (np.concatenate(each, dtype=float) for each in draws)
        variances = covariance.diagonal(0, 1, 2)
        # An SD is tied to the subjects' logits as tightly as the other parameters predict its own.
        inflation = (variances * np.linalg.inv(covariance).diagonal(0, 1, 2)).mean(axis=0)
        slowness = inflation * np.log(variances).var(axis=0)
        in_cube = Quadratics.fitted(expit(logits), scores) if with_cube else None
        return cls(Quadratics.fitted(logits, scores), in_cube, slowness / slowness.sum())
