"""Assign lists to folds that resemble each other, within each subject and overall."""

from collections import defaultdict

import numpy as np

from cmr.data.arrays import Array


def stratified_folds(subjects: Array, strata: list[Array], count: int, seed: int) -> Array:
    """Each list's fold, from 0. `strata` are codes per list, with the list's type first."""
    rng = np.random.default_rng(seed)
    traits = np.column_stack([subjects, *strata])
    order = np.lexsort([rng.permutation(len(subjects)), *traits.T[::-1]])
    starts = np.flatnonzero(np.diff(traits[order], axis=0).any(axis=1)) + 1

    fold = np.empty(len(subjects), dtype=np.int64)
    extras: defaultdict[object, Array] = defaultdict(lambda: np.zeros(count, dtype=np.int64))
    for alike in np.split(order, starts):
        # Lists that do not divide evenly go to the folds with the fewest such extras so far:
        # of this subject and type first, then of this subject, of this kind, and of any.
        subject, *kind = traits[alike[0]].tolist()
        tallies = [extras[key] for key in ("any", tuple(kind), subject, (subject, kind[0]))]
        neediest = np.lexsort([rng.random(count), *tallies])
        fold[alike] = np.resize(neediest, len(alike))
        for tally in tallies:
            tally[neediest[: len(alike) % count]] += 1
    return fold
