"""A response surface: each simulated residual as a quadratic function of the parameters."""

from typing import NamedTuple

import numpy as np

from cmr.data.arrays import Array

_MOST_PRODUCTS = 160
"""Enough for every pair of 17 parameters. With more, the pairs of the widest axes are kept."""


class Simulations(NamedTuple):
    """The residuals (points, cells) at some points (points, free) of the unit cube."""

    points: Array
    residuals: Array
    repeats: Array
    """(points,) how often each point simulated the data."""
    batches: Array
    """(points,) in rising order, a number that is the same for points that shared their draws."""

    def nearness(self, centre: Array, axes: Array) -> Array:
        """(points,) each point's weight in a `Surface`: 1 at its centre, and 0 far from it."""
        offsets = (self.points - centre) @ np.linalg.inv(axes).T
        nearness = np.exp(-np.square(np.square(offsets).sum(axis=1) / (len(centre) + 4)) / 2)
        return np.where(nearness > 0.01, nearness, 0)


class Surface:
    """A locally weighted regression of the residuals on the parameters and their products.

    Each product has its own ridge penalty, by automatic relevance determination (MacKay 1992). So
    a product that no cell depends on adds no noise to the slopes.

    About half of a point's noise is common to its batch. The regression is by generalised least
    squares, so that this half cancels between the points of a batch.

    Parameters
    ----------
    centre : (free,)
    axes : (free, free)
        The columns are the principal axes of the cloud of points that the surface describes, each
        one standard deviation long.

    Attributes
    ----------
    size : float
        The number of simulations of the data behind the surface, weighted by their nearness.
    error : float
        The variance of the residuals at the centre, as a share of one simulation's variance.
    scatter : float
        The variance of one simulation about the surface, summed over the cells.
    noise : float
        The variance of one simulation's noise along the residuals at the centre, without the noise
        that its batch shares.
    """

    def __init__(self, found: Simulations, centre: Array, axes: Array) -> None:
        self.centre, self.whiten = centre, np.linalg.inv(axes).T
        offsets, nearness = (found.points - centre) @ self.whiten, found.nearness(centre, axes)
        near = nearness > 0
        offsets, nearness, residuals = offsets[near], nearness[near], found.residuals[near]
        weights = nearness * found.repeats[near]
        self.size = float(weights.sum())
        self._first, self._second = _terms(axes, min(_MOST_PRODUCTS, int(nearness.sum() / 2)))
        features, residuals = (
            _within_batches(each, found.batches[near], nearness)
            for each in (self._features(offsets), residuals)
        )
        weighted = features.T * weights
        gram, moments = weighted @ features, weighted @ residuals
        total = weights @ np.square(residuals).sum(axis=1)
        is_product = self._second > 0
        ridge = np.where(is_product, 1, 1e-6)
        for _ in range(5):
            inverse = np.linalg.inv(gram + np.diag(ridge))
            self._coefficients = inverse @ moments
            used = 1 - ridge * inverse.diagonal()  # each term's degrees of freedom
            squares = np.square(self._coefficients).sum(axis=1)
            # Weights under 1 leave the coefficients less noisy than `inverse` says.
            discount = nearness @ weights / self.size
            freedom = max(1, nearness.sum() - discount * used.sum())
            unexplained = total - (self._coefficients * moments).sum() - ridge @ squares
            scatter = max(unexplained, 0) / freedom
            ridge[is_product] = np.clip(scatter * used / (squares + 1e-30), 1e-6, 1e9)[is_product]
        self._covariance, self.scatter = inverse * discount, scatter
        self.error = self._covariance[0, 0] / 2
        along = self._coefficients[0]
        errors = residuals @ along - features @ (self._coefficients @ along)
        self.noise = float(weights @ np.square(errors) / freedom)

    def residuals(self, point: Array) -> Array:
        """(cells,): the residuals at `point`."""
        return np.asarray(self._features((point - self.centre) @ self.whiten) @ self._coefficients)

    def jacobian(self, point: Array) -> Array:
        """(cells, free): the slopes of the residuals at `point`."""
        return np.transpose(self._slopes(point) @ self._coefficients)

    def information(self, point: Array) -> Array:
        """JᵀJ, with half of the bias from the regression's own error subtracted.

        Half is enough: the sandwich divides by this matrix twice, and the same error inflates the
        variance of the scores once.
        """
        jacobian = self.jacobian(point)
        product = jacobian.T @ jacobian
        return within(product - self.scatter * self.slope_error(point) / 2, product, 1 / 2)

    def slope_error(self, point: Array) -> Array:
        """(free, free): the covariance of a cell's slopes, per unit of within-batch variance."""
        slopes = self._slopes(point)
        return np.asarray(slopes @ self._covariance @ slopes.T)

    def bends(self) -> Array:
        """(free, free, cells): the second derivatives of the residuals."""
        here = self._slopes(self.centre)
        changes = [self._slopes(self.centre + step) - here for step in np.eye(len(self.centre))]
        return np.asarray(changes @ self._coefficients)

    def _features(self, offsets: Array) -> Array:
        factors = np.insert(offsets, 0, 1, axis=-1)
        return np.asarray(factors[..., self._first] * factors[..., self._second])

    def _slopes(self, point: Array) -> Array:
        """(free, terms): the derivatives of the features."""
        factors = np.r_[1, (point - self.centre) @ self.whiten]
        rates = np.insert(self.whiten, 0, 0, axis=1)
        first, second = self._first, self._second
        return np.asarray(rates[:, first] * factors[second] + rates[:, second] * factors[first])


def _within_batches(values: Array, batches: Array, nearness: Array) -> Array:
    """Subtract part of each batch's mean from (points, columns), to decorrelate the noise."""
    _, starts, batch_of = np.unique(batches, return_index=True, return_inverse=True)
    sizes = np.add.reduceat(nearness, starts)
    shares = (1 - 1 / np.sqrt(1 + sizes)) / sizes
    sums = np.add.reduceat(values * nearness[:, None], starts)
    return np.asarray(values - (sums * shares[:, None])[batch_of])


def _terms(axes: Array, n_products: int) -> tuple[Array, Array]:
    """The two factors of each term, as axes counted from 1. A factor of 0 is the constant."""
    lengths = np.linalg.norm(axes, axis=0)
    first, second = np.triu_indices(len(axes))
    # Squares come first, as without them the cloud and its centre cannot both be fitted.
    kept = np.lexsort([-lengths[first] * lengths[second], first != second])[:n_products]
    plain = np.arange(len(axes) + 1)
    return np.r_[plain, first[kept] + 1], np.r_[0 * plain, second[kept] + 1]


def within(matrix: Array, ceiling: Array, least: float) -> Array:
    """Clip a symmetric matrix between `least` × `ceiling` and `ceiling` in all directions."""
    sizes, axes = np.linalg.eigh(ceiling)
    informed = sizes > 1e-12 * sizes.max(initial=0)
    root = axes[:, informed] * np.sqrt(sizes[informed])
    inverse = axes[:, informed] / np.sqrt(sizes[informed])
    shares, directions = np.linalg.eigh(inverse.T @ matrix @ inverse)
    root = root @ directions * np.sqrt(np.clip(shares, least, 1))
    return np.asarray(root @ root.T)
