"""One Markov chain over a `Hierarchy`: Metropolis within Gibbs, with guided proposals.

Every proposal is judged by the exact likelihood, so a poor guide costs time and nothing else.
Each move scores all subjects once. Three kinds move the subjects, each on their own. Two move the
population and carry the subjects along, without which it would creep wherever the data say little.
"""

from collections.abc import Callable
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from cmr._kernels import _proposals
from cmr.data.arrays import Array
from cmr.studies.guides import Guide
from cmr.studies.hierarchy import Draws, Hierarchy

_TAIL_FREEDOM = 10
_ACCEPTANCE = 0.3


class Steps(NamedTuple):
    """The sizes of a chain's proposals, which warm-up tunes in place.

    Attributes
    ----------
    subjects : (subjects,)
    effects : (1,)
    sds : (free,)
    """

    subjects: Array
    effects: Array
    sds: Array


def _times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[..., None])[..., 0]


class _Normals:
    """Each subject's posterior under the guide and a population's precision, but for its centre."""

    def __init__(self, guide: Guide, design: Array, precision: Array) -> None:
        self.precision, self._pull, self._design = precision, guide.in_logits.pull, design
        self.whiten = np.linalg.cholesky(guide.in_logits.curvature + precision).mT
        self.root = np.linalg.inv(self.whiten)

    @property
    def log_volume(self) -> float:
        return float(np.log(self.root.diagonal(0, 1, 2)).sum())

    def centres(self, effects: Array) -> Array:
        """In whitened coordinates."""
        return _times(self.root.mT, self._pull + self._design @ effects @ self.precision)


class Chain:
    """A chain's state under one guide."""

    def __init__(
        self, model: Hierarchy, guide: Guide, last: Draws, steps: Steps, rng: np.random.Generator
    ) -> None:
        self.model, self.guide, self.steps, self.rng = model, guide, steps, rng
        self.effects, self.logits = last.effects, last.logits.astype(np.float64)
        self.scores = model.score(self.logits)
        self.normals = _Normals(guide, model.design, np.linalg.inv(last.covariance))
        self._tuning = 0.0

    def run(
        self, n_draws: int, moves_per_draw: int, tunes: bool, check: Callable[[], None]
    ) -> Draws:
        """Advance, and return (draws,) states."""
        walk = self._walk if self.guide.in_cube else self._redraw
        moves = cycle([walk, self._shift, self._rescale, self._redraw, walk, self._stretch])
        draws = []
        for count in range(n_draws):
            check()
            self._tuning = tunes * 2 / (count + 10) ** 0.7
            for move in islice(moves, moves_per_draw):
                move()
            covariance = np.linalg.inv(self.normals.precision)
            draws.append(
                Draws(self.effects, covariance, self.logits.astype(np.float32), self.scores)
            )
        return Draws.stacked(draws)

    def _walk(self) -> None:
        """Walk far on the cheap stand-in, and correct for it at the end (delayed acceptance)."""
        assert self.guide.in_cube
        precision, root = self.normals.precision, self.normals.root
        directions = np.empty((len(root), 2 * len(precision), len(precision)))
        directions[:, ::2], directions[:, 1::2] = root.mT, np.diag(precision.diagonal() ** -0.5 / 2)
        logits, gains = self.logits.copy(), np.empty(len(root))
        prior = precision, self.model.design @ self.effects @ precision
        steps, key = 8 * directions.shape[1], self.rng.bit_generator.random_raw()
        _proposals.walk(logits, *self.guide.in_cube, *prior, directions, steps, key, gains)
        self._judge_each(logits, -gains)

    def _redraw(self) -> None:
        """Draw from about the guide's posterior. Then draw the population, given the subjects."""
        taken = self._move_whitened(lambda z: self._crank_nicolson(z, self.steps.subjects))
        self._tune(self.steps.subjects, taken)
        self.effects, precision = self.model.given_subjects(
            self.logits, self.normals.precision, self.rng
        )
        self.normals = _Normals(self.guide, self.model.design, precision)

    def _rescale(self) -> None:
        """Draw a new distance from the guide's centre, which frees a subject from a far tail."""

        def propose(z: Array) -> tuple[Array, Array]:
            n_free = z.shape[1]
            old, scale = np.log(np.vecdot(z, z) / n_free) / 2, n_free**-0.5
            new = self.rng.laplace(0, scale, len(z))
            hastings = n_free * (new - old) + (np.abs(new) - np.abs(old)) / scale
            return z * np.exp(new - old)[:, None], hastings

        self._move_whitened(propose)

    def _shift(self) -> None:
        """Draw effects from about their posterior under the guide, with subjects integrated out."""
        design, normals, (n_columns, n_free) = self.model.design, self.normals, self.effects.shape
        weights = normals.precision @ normals.root
        each = normals.precision - weights @ np.ascontiguousarray(weights.mT)
        pairs = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
        joint = (pairs.T @ each.reshape(len(design), -1)).reshape(-1, n_columns, n_free, n_free)
        joint = joint.swapaxes(1, 2).reshape(self.effects.size, -1) + self.model.effects_precision
        lower = np.linalg.cholesky(joint)
        inverse = np.linalg.inv(lower)
        pulls = _times(weights, _times(normals.root.mT, self.guide.in_logits.pull))
        centre = inverse @ (design.T @ pulls).ravel()
        z = self.effects.reshape(1, -1) @ lower - centre
        z, hastings = self._crank_nicolson(z, self.steps.effects)
        effects = ((z + centre) @ inverse).reshape(n_columns, n_free)
        self._tune(self.steps.effects, self._carry(effects, normals, hastings[0]))

    def _stretch(self) -> None:
        """Scale one SD up or down."""
        which = self.guide.slowness[:-1].cumsum().searchsorted(self.rng.random())
        step = self.steps.sds[which : which + 1]
        growth = step[0] * self.rng.standard_normal()
        factors = np.ones(self.model.n_free)
        factors[which] = np.exp(-growth)
        precision = self.normals.precision * factors * factors[:, None]
        normals = _Normals(self.guide, self.model.design, precision)
        volume = normals.log_volume - self.normals.log_volume
        taken = self._carry(self.effects, normals, volume - self.model.covariance_freedom * growth)
        self._tune(step, taken)

    def _crank_nicolson(self, z: Array, step: Array) -> tuple[Array, Array]:
        """For each row, a step that keeps a standard t in place, and its log Hastings ratio."""
        freedom, before = _TAIL_FREEDOM + z.shape[1], _TAIL_FREEDOM + np.vecdot(z, z)
        step = np.minimum(step * self.rng.uniform(0.3, 1.7, len(z)), 1)
        size = step * np.sqrt(before / self.rng.chisquare(freedom, len(z)))
        z = np.sqrt(1 - step**2)[:, None] * z + size[:, None] * self.rng.standard_normal(z.shape)
        return z, freedom / 2 * np.log((_TAIL_FREEDOM + np.vecdot(z, z)) / before)

    def _move_whitened(self, propose: Callable[[Array], tuple[Array, Array]]) -> Array:
        normals, centres = self.normals, self.normals.centres(self.effects)
        z, hastings = propose(_times(normals.whiten, self.logits) - centres)
        logits, population = _times(normals.root, z + centres), (self.effects, normals.precision)
        new, old = (self.model.subject_densities(x, *population) for x in (logits, self.logits))
        return self._judge_each(logits, hastings + new - old)

    def _judge_each(self, logits: Array, rest: Array) -> Array:
        """Accept or reject each subject. `rest` is all of the log ratio but the likelihood."""
        scores = self.model.score(logits)
        taken = self.rng.standard_exponential(len(rest)) > self.scores - scores - rest
        self.logits = np.where(taken[:, None], logits, self.logits)
        self.scores = np.where(taken, scores, self.scores)
        return taken

    def _carry(self, effects: Array, normals: _Normals, rest: float) -> bool:
        """Accept or reject a population, with each subject at the same place in their normal."""
        z = _times(self.normals.whiten, self.logits) - self.normals.centres(self.effects)
        logits = _times(normals.root, z + normals.centres(effects))
        scores = self.model.score(logits)
        gain = (scores - self.scores).sum() + self._density(logits, effects, normals.precision)
        gain -= self._density(self.logits, self.effects, self.normals.precision)
        if taken := bool(self.rng.standard_exponential() > -(gain + rest)):
            self.effects, self.normals, self.logits, self.scores = effects, normals, logits, scores
        return taken

    def _density(self, logits: Array, effects: Array, precision: Array) -> float:
        of_subjects = self.model.subject_densities(logits, effects, precision).sum()
        return float(of_subjects) + self.model.prior_density(effects, precision)

    def _tune(self, step: Array, taken: Array | bool) -> None:
        if self._tuning:
            np.minimum(step * np.exp(self._tuning * (taken - _ACCEPTANCE)), 1.5, out=step)
