"""Deal lists into folds that resemble each other, within each subject and overall."""

from collections import defaultdict

import numpy as np

from cmr.data import arrays
from cmr.data.arrays import Array
from cmr.data.study_lists import StudyLists


def deal(lists: StudyLists, count: int, rng: np.random.Generator) -> Array:
    """Each list's fold, from 0."""
    list_type = lists.fields.get("list_type")
    if list_type is None or list_type.ndim != 1:
        list_type = lists.mixed_sources
    types = arrays.encode("list_type", list_type.astype(str))[1]
    traits = np.column_stack([lists.subjects[1], types, lists.mixed_sources, lists.list_length])
    order = np.lexsort([rng.permutation(len(lists)), *traits.T[::-1]])
    starts = np.flatnonzero(np.diff(traits[order], axis=0).any(axis=1)) + 1

    fold = np.empty(len(lists), dtype=np.int64)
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
