"""Check that the similarities can be cosines of unit vectors, as the feature layer requires."""

from weakref import WeakKeyDictionary

import numpy as np

from cmr import _threads
from cmr.data import StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError

FEATURE_SUPPORTS = ("feature_support", "feature_learning_rate")
"""The layer is unused while both are 0."""

_ROUNDING = 1e-6
_VALUES_AT_ONCE = 2**21

_LEAST_PASSED: WeakKeyDictionary[StudyLists, Array] = WeakKeyDictionary()


def require_vectors(lists: StudyLists, overlap: Array) -> None:
    """Refuse a list if no unit vectors have the dot products that the feature layer needs.

    `overlap` is each list's `source_overlap`. The smallest eigenvalue of the products is concave in
    the overlap, and not negative at 1. So a list that passes at one overlap passes at every larger
    one. Most lists pass at 0, and are never checked again.
    """
    if lists not in _LEAST_PASSED:
        at_zero = _smallest_eigenvalues(lists, np.arange(len(lists)), np.zeros(len(lists)))
        _LEAST_PASSED[lists] = np.where(at_zero < -_ROUNDING, 1.0, 0.0)
    passed = _LEAST_PASSED[lists]
    if not len(rows := np.flatnonzero(overlap < passed)):
        return
    smallest = _smallest_eigenvalues(lists, rows, overlap)
    if smallest.min() < -_ROUNDING:
        row = rows[smallest.argmin()]
        raise InputError(
            "the feature layer needs similarities that are the cosines of some vectors, but at "
            f"source_overlap={overlap[row]:.3g} the list at index {row} has an eigenvalue of "
            f"{smallest.min():.2g}; load the data with vectors=, scale the similarities down, or "
            "use the item cue, which takes any"
        )
    passed[rows] = overlap[rows]


def _smallest_eigenvalues(lists: StudyLists, rows: Array, overlap: Array) -> Array:
    assert lists.presented is not None and lists.similarity is not None
    smallest, positions = np.empty(len(rows)), np.arange(lists.width)
    for part in _threads.split(len(rows), -(-len(rows) * lists.width**2 // _VALUES_AT_ONCE)):
        own = rows[part]
        words, source, share = (
            lists.presented[own],
            lists.source_codes[own],
            overlap[own, None, None],
        )
        similarity = lists.similarity[words[:, :, None], words[:, None]]
        products = (1 - share) * (similarity + similarity.transpose(0, 2, 1)) / 2
        products += share * (source[:, :, None] == source[:, None])
        is_word = lists.first_positions[own] == positions + 1
        products *= is_word[:, :, None] & is_word[:, None]
        products[:, positions, positions] = 1
        smallest[part] = np.linalg.eigvalsh(products)[:, 0]
    return smallest
