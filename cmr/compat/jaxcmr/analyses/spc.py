"""Plot serial position curves."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cmr import plot
from cmr.compat.jaxcmr import _trials
from cmr.data.arrays import Array
from cmr.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_spc(
    datasets: Sequence[Mapping[str, Any]] | Mapping[str, Any],
    trial_masks: Any,
    labels: Sequence[str] | str | None = None,
    axis: "Axes | None" = None,
) -> "Axes":
    """Plot each data set's serial position curve, with its selected lists pooled as in the loss.

    Parameters
    ----------
    datasets : a data set, or several
    trial_masks : a mask for each
        A result of `simulate_h5_from_h5` takes a mask of its own rows, or of the rows of the
        data that it was simulated from.
    labels : a label for each, optional
    axis : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if isinstance(datasets, Mapping):
        datasets = [datasets]
        trial_masks = trial_masks if np.shape(trial_masks)[:1] == (1,) else [trial_masks]
    names = (
        [labels] if isinstance(labels, str) else [""] * len(datasets) if labels is None else labels
    )
    if not 0 < len(datasets) == len(trial_masks) == len(names):
        raise InputError(
            f"there are {len(datasets)} datasets, {len(trial_masks)} trial_masks and "
            f"{len(names)} labels; give a mask and a label for each dataset"
        )
    pairs = list(zip(datasets, trial_masks, strict=True))
    sizes = [_trials.count(dataset) for dataset in datasets]
    observed = [mask for dataset, mask in pairs if _trials.ORIGINAL_ROW not in dataset]
    chosen = [
        _trials.take(dataset, _trials.selected(_own_mask(dataset, mask, observed), size))
        for (dataset, mask), size in zip(pairs, sizes, strict=True)
    ]
    for name, data in zip(names, chosen, strict=True):
        axis = plot.spc({name: data}, axis, pooled=True)
    assert axis is not None
    return axis


def _own_mask(dataset: Mapping[str, Any], mask: Array, observed: list[Array]) -> ArrayLike:
    """A mask of the data set's own rows, given that or a mask of its original rows."""
    if _trials.ORIGINAL_ROW not in dataset:
        return mask
    size = int(np.max(dataset[_trials.ORIGINAL_SIZE], initial=0))
    if np.size(mask) != size:
        return mask
    carried = _trials.as_mask(mask, size)[np.ravel(dataset[_trials.ORIGINAL_ROW])]
    # Half of the lists simulated twice have as many rows as the data, so length cannot decide.
    is_the_datas = carried.all() or any(np.array_equal(mask, other) for other in observed)
    return carried if is_the_datas or len(carried) != size else mask
