"""The hierarchical model of partial pooling, and draws from it.

A subject's logit is that of their value's place in the unit cube. Subject i's logits are normal
about ``design[i] @ effects``, with a full covariance.

The first row of effects is the mean, whose prior is normal(0, `MEAN_PRIOR_SD`). Any other effect
is normal(0, 1). The covariance has the prior of Huang and Wand (2013), under which each SD is
half-t with a scale of 1, and each correlation r has a density in proportion to 1 − r².
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cmr.data.arrays import Array

MEAN_PRIOR_SD = 2.0
"""About that of a logit whose value is uniform over its range."""

PRIOR_FREEDOM = 4
"""Huang and Wand's ν. Their 2 favours nearly singular covariances when parameters are many."""


def expit(logits: Array) -> Array:
    return (1 + np.tanh(logits / 2)) / 2


def logit(points: Array, margin: float = 1e-9) -> Array:
    return 2 * np.arctanh(2 * np.clip(points, margin, 1 - margin) - 1)


class Draws(NamedTuple):
    """States of the model. Each array begins with the same axes, such as (chains, draws).

    Attributes
    ----------
    effects : (..., columns, free)
    covariance : (..., free, free)
    logits : (..., subjects, free)
    scores : (..., subjects)
        Each subject's log-likelihood.
    """

    effects: Array
    covariance: Array
    logits: Array
    scores: Array

    @classmethod
    def stacked(cls, parts: Iterable["Draws"]) -> "Draws":
        return cls(*map(np.array, zip(*parts, strict=True)))

    @classmethod
    def joined(cls, blocks: Iterable["Draws"]) -> "Draws":
        """Blocks of (chains, draws), one after another."""
        return cls(*(np.concatenate(each, axis=1) for each in zip(*blocks, strict=True)))

    def at(self, *index: int | slice) -> "Draws":
        return Draws(*(each[index] for each in self))


@dataclass(frozen=True)
class Hierarchy:
    """The model's densities, each up to a constant.

    Attributes
    ----------
    score : callable
        From (subjects, free) logits to each subject's log-likelihood.
    design : (subjects, columns)
        The first column is 1, and the others have a mean of 0.
    """

    score: Callable[[Array], Array]
    design: Array
    n_free: int

    @cached_property
    def effects_precision(self) -> Array:
        """Of the prior of the flattened effects."""
        by_column = [MEAN_PRIOR_SD**-2] + [1.0] * (self.design.shape[1] - 1)
        return np.diag(np.repeat(by_column, self.n_free))

    def subject_densities(self, logits: Array, effects: Array, precision: Array) -> Array:
        """(subjects,) log densities, without the determinant."""
        offsets = logits - self.design @ effects
        return np.vecdot(offsets @ precision, offsets) / -2

    def prior_density(self, effects: Array, precision: Array) -> float:
        """The log density, without the determinant."""
        flat, power = effects.ravel(), PRIOR_FREEDOM + self.n_free
        of_scales = power * np.log1p(PRIOR_FREEDOM * precision.diagonal()).sum()
        return float(flat @ self.effects_precision @ flat + of_scales) / -2

    @property
    def covariance_freedom(self) -> int:
        """The degrees of freedom of the covariance's inverse Wishart, given the subjects.

        When one SD grows by a factor d, the Jacobian and the determinants that the densities leave
        out shrink together by d to this power.
        """
        return len(self.design) + self.n_free + PRIOR_FREEDOM - 1

    def given_subjects(
        self, logits: Array, precision: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """A Gibbs step: new effects, and then a new precision."""
        design, n_free, size = self.design, self.n_free, len(self.effects_precision)
        joint = (design.T @ design)[:, None, :, None] * precision[:, None]
        joint = joint.reshape(size, size) + self.effects_precision
        noise = np.linalg.cholesky(joint) @ rng.standard_normal(size)
        pull = (design.T @ logits @ precision).ravel()
        effects = np.linalg.solve(joint, pull + noise).reshape(-1, n_free)

        rates = PRIOR_FREEDOM * precision.diagonal() + 1
        scales = rng.standard_gamma((PRIOR_FREEDOM + n_free) / 2, n_free) / rates
        offsets = logits - design @ effects
        root = np.linalg.cholesky(offsets.T @ offsets + np.diag(2 * PRIOR_FREEDOM * scales))
        normals = np.linalg.solve(root.T, rng.standard_normal((n_free, self.covariance_freedom)))
        return effects, normals @ normals.T
