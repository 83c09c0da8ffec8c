"""The hierarchical model of partial pooling, and draws from it.

Each value is represented by the logit of its place in the unit cube. Subject i's logits are normal
about ``design[i] @ effects``, with a full covariance. A *common* parameter has one logit for all.

The first row of effects is the mean. The prior of a mean and of a common logit is
normal(0, `MEAN_PRIOR_SD`), and that of any other effect is normal(0, 1). The covariance has the
separation prior of Barnard, McCulloch and Meng (2000): each SD is half-normal(0, 1), and the
correlations of n parameters are those of an inverse Wishart with n + 1 degrees of freedom, so that
each is uniform from −1 to 1. This prior expects every parameter to be largely determined by the
others, which slows the chains and inflates the SD of any that is not. More degrees of freedom would
lessen that, but would nearly rule out the correlations of 0.7 to 0.9 that people show.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cmr.data.arrays import Array
from cmr.fitting.objective import IMPOSSIBLE_LIST

MEAN_PRIOR_SD = 2.0
"""About the SD of a logit whose value is uniform over its range."""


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
    common : (..., common)
    logits : (..., subjects, free)
    """

    effects: Array
    covariance: Array
    common: Array
    logits: Array

    @classmethod
    def stacked(cls, parts: Iterable["Draws"]) -> "Draws":
        return cls(*map(np.array, zip(*parts, strict=True)))

    @classmethod
    def joined(cls, blocks: Iterable["Draws"]) -> "Draws":
        """Blocks of (chains, draws), one after another."""
        return cls(*(np.concatenate(each, axis=1) for each in zip(*blocks, strict=True)))

    def at(self, *index: int | slice) -> "Draws":
        return Draws(*(each[index] for each in self))

    @property
    def with_common(self) -> Array:
        """(..., subjects, free + common): the logits that `Hierarchy.score` takes."""
        shared = self.common[..., None, :].repeat(self.logits.shape[-2], axis=-2)
        return np.concatenate([self.logits, shared], axis=-1)

    @property
    def position(self) -> Array:
        """(..., coordinates): the common logits, the flattened effects, and the log SDs."""
        effects = self.effects.reshape(*self.common.shape[:-1], -1)
        log_sds = np.log(self.covariance.diagonal(0, -2, -1)) / 2
        return np.concatenate([self.common, effects, log_sds], axis=-1)


@dataclass(frozen=True)
class Hierarchy:
    """The model's likelihood and its shape. `cmr._kernels._chain` samples from it.

    Attributes
    ----------
    score : callable
        From (subjects, free + common) logits to each subject's log-likelihood.
    design : (subjects, columns)
        The first column is 1, and the others have a mean of 0.
    """

    score: Callable[[Array], Array]
    design: Array
    n_free: int
    n_common: int

    @cached_property
    def prior_precision(self) -> Array:
        """The prior precision of the common logits and then of the flattened effects."""
        counts = self.n_common + self.n_free, (self.design.shape[1] - 1) * self.n_free
        return np.repeat([MEAN_PRIOR_SD**-2, 1], counts)

    def slopes(self, logits: Array) -> Array:
        """The gradient of each subject's log-likelihood at (subjects, free + common) logits."""
        step = 1e-3  # long enough for a likelihood in single precision
        shifted = [self.score(logits + shift) for shift in step * np.eye(logits.shape[1])]
        changes = np.transpose(shifted - self.score(logits))
        # Where a list becomes impossible there is a cliff, whose slope would swamp a guide.
        return np.where(abs(changes) < IMPOSSIBLE_LIST / 2, changes / step, 0)
