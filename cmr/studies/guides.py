"""What the sampler learns from earlier draws and their gradients, to shape its proposals."""

from typing import NamedTuple

import numpy as np

from cmr.data.arrays import Array
from cmr.studies.hierarchy import Draws, Hierarchy, expit


class Quadratics(NamedTuple):
    """Each subject's log-likelihood, as pull·u − u·curvature·u / 2 at the place u in the unit cube.

    In logits this levels off near a bound, as a likelihood does.

    Attributes
    ----------
    curvature : (subjects, free, free)
    pulls : (subjects, free, 1 + 2·common)
        The pull is a curve in the common logits. These are the coefficients of 1, of their standard
        scores t, and of √(1 + t²).
    in_logits : (subjects, free, free)
        The typical curvature in logits.
    """

    curvature: Array
    pulls: Array
    in_logits: Array

    @classmethod
    def learned(cls, draws: Draws, slopes: Array, t: Array) -> "Quadratics":
        """Regress the (draws, subjects, free + common) gradients on the places and on `t`."""
        places = expit(draws.logits.astype(np.float64)).swapaxes(0, 1)
        n_free, per_logit = places.shape[2], places * (1 - places) + 1e-9
        slopes = slopes[..., :n_free].swapaxes(0, 1) / per_logit
        terms = np.column_stack([np.ones(len(t)), t, np.hypot(1, t)])
        spread = places.std(axis=1, keepdims=True) + 1e-9
        offsets = (places - terms @ _regression(terms, places)) / spread
        found = -_regression(offsets, slopes * spread)
        sizes, axes = np.linalg.eigh((found + found.mT) / 2)
        curvature = axes * np.maximum(sizes, 0)[:, None] @ axes.mT / spread / spread.mT
        pulls = _regression(terms, slopes + places @ curvature).mT
        typical = per_logit.mean(axis=1, keepdims=True)
        return cls(*map(np.ascontiguousarray, (curvature, pulls, curvature * typical * typical.mT)))


class Ridges(NamedTuple):
    """For each coordinate of `Draws.position`, the curve along which it changes most freely.

    Parameters trade off, so one coordinate can move far only if the others make up for it. Each of
    the others follows a hyperbola, which can bend as a ridge does and can level off near a bound.

    Attributes
    ----------
    lines, bends : (coordinates, coordinates)
        For each leading coordinate, the coefficients of SD·t and of SD·√(1 + t²), where t is its
        standard score.
    widths : (coordinates,)
        The leading coordinate's SD along its curve.
    """

    lines: Array
    bends: Array
    widths: Array

    @classmethod
    def learned(
        cls, model: Hierarchy, draws: Draws, slopes: Array, standard: Array, scale: Array
    ) -> "Ridges":
        """Find the curves with the least Fisher information, from the subjects' gradients.

        Every subject's gradient is at right angles to a ridge of the likelihood. A few draws thus
        give its direction, even before the chains have travelled along it.
        """
        size, own = len(scale), slopes[..., : model.n_free]
        by_effect = (model.design[..., None] * own[:, :, None]).reshape(*own.shape[:2], -1)
        by_sd = own * (draws.logits - model.design @ draws.effects)
        gradients = np.concatenate([slopes[..., model.n_free :], by_effect, by_sd], axis=2)
        information = gradients.mT @ gradients
        # The prior of a small log SD falls at a rate of 1 without any curvature, so 1 is added.
        of_sds = 1 + 2 * draws.covariance.mean(axis=0).diagonal()
        information += np.diag(np.concatenate([model.prior_precision, of_sds]))
        (lines, bends), widths = np.zeros((2, size, size)), np.empty(size)
        for leader, t in enumerate(standard.T):
            others, steepness = np.arange(size) != leader, t / np.hypot(1, t)
            plain, mixed, bent = (
                np.tensordot(steepness**power, information, 1) / len(t) for power in range(3)
            )
            bent += np.diag(scale**-2)  # a bend of more than an SD would be mostly noise
            whole = np.block([[plain, mixed[:, others]], [mixed[others], bent[others][:, others]]])
            column = np.linalg.solve(whole, np.eye(len(whole))[leader])
            lines[leader], bends[leader, others] = np.split(column / column[leader], [size])
            widths[leader] = np.sqrt(column[leader])
        return cls(lines, bends, widths)


class Guide(NamedTuple):
    """All that shapes a chain's proposals.

    Attributes
    ----------
    quadratics : Quadratics
    ridges : Ridges
    centre, scale : (coordinates,)
        The means and SDs that define standard scores.
    shares : (coordinates,)
        How often each coordinate should lead a move along its ridge. They sum to 1.
    """

    quadratics: Quadratics
    ridges: Ridges
    centre: Array
    scale: Array
    shares: Array

    @classmethod
    def learned(cls, model: Hierarchy, draws: Draws, slopes: Array, path: Array) -> "Guide":
        """From (draws,) with their gradients, and the (chains, draws, coordinates) path so far."""
        centre, scale = draws.position.mean(axis=0), draws.position.std(axis=0) + 1e-9
        standard = (draws.position - centre) / scale
        quadratics = Quadratics.learned(draws, slopes, standard[:, : model.n_common])
        ridges = Ridges.learned(model, draws, slopes, standard, scale)
        return cls(quadratics, ridges, centre, scale, _shares(path))


def _shares(positions: Array) -> Array:
    """Shares that favour the slow coordinates of (chains, draws, coordinates) positions."""
    jumps = np.square(positions[:, 2:] - positions[:, :-2]).mean(axis=(0, 1))
    # This is ρ / (1 − ρ) for an autocorrelation of ρ at lag 2. The floor leaves none out.
    slowness = np.maximum(2 * positions.var(axis=(0, 1)) / (jumps + 1e-9) - 1, 0.05)
    return np.asarray(slowness / slowness.sum())


def _regression(known: Array, values: Array) -> Array:
    """The least-squares coefficients of (..., draws, values) on (..., draws, known)."""
    return np.linalg.solve(known.mT @ known + 1e-9 * np.eye(known.shape[-1]), known.mT @ values)
