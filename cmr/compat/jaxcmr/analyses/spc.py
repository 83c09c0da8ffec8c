"""Plot serial position curves."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cmr import plot
from cmr.compat.jaxcmr import _trials
from cmr.data.arrays import Array
from cmr.errors import InputError, whole_number
from cmr.plot.style import axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_spc(
    datasets: Sequence[Mapping[str, Any]] | Mapping[str, Any],
    trial_masks: Any,
    color_cycle: Sequence[Any] | None = None,
    labels: Sequence[str] | str | None = None,
    contrast_name: str | None = None,
    axis: "Axes | None" = None,
    size: int = 3,
    confidence_level: float = 0.95,
) -> "Axes":
    """Plot each data set's serial position curve, with its selected lists pooled as in the loss.

    Parameters
    ----------
    datasets : dict of arrays, or a sequence of them
        The data sets.
    trial_masks : (lists,) bool, or one for each data set
        The lists to plot. For a result of `simulate_h5_from_h5`, the mask may select rows of either
        the simulated data or the original data.
    color_cycle : sequence of colours, optional
        The curves take these in turn.
    labels : sequence of str, optional
        Each data set's name in the legend.
    contrast_name : str, optional
        The legend's title.
    axis : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    size : int, default 3
        In jaxcmr, the most study positions that a word can have. Here every position counts.
    confidence_level : float, default 0.95
        The level of the shaded interval, which reflects the variation between lists.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.
    """
    from matplotlib.colors import is_color_like

    whole_number("size", size, 1)
    colors = [] if color_cycle is None else list(color_cycle)
    if not all(map(is_color_like, colors)):
        raise InputError(
            f"color_cycle, {color_cycle!r}, is not a list of colours; for names, use labels="
        )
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
    counts = [_trials.count(dataset) for dataset in datasets]
    observed = [mask for dataset, mask in pairs if _trials.ORIGINAL_ROW not in dataset]
    chosen = [
        _trials.take(dataset, _trials.selected(_own_mask(dataset, mask, observed), count))
        for (dataset, mask), count in zip(pairs, counts, strict=True)
    ]
    axis = axes_or_new(axis)
    for index, (name, data) in enumerate(zip(names, chosen, strict=True)):
        bands = len(axis.collections)
        plot.spc({name: data}, axis, pooled=True, level=confidence_level)
        if colors:
            color = colors[index % len(colors)]
            axis.lines[-1].set(color=color, markerfacecolor="white" if index else color)
            for band in axis.collections[bands:]:
                band.set_color(color)
    if any(names):
        axis.legend(title=contrast_name and literal(contrast_name), frameon=False)
    return axis


def _own_mask(dataset: Mapping[str, Any], mask: Array, observed: list[Array]) -> ArrayLike:
    """Return a mask of `dataset`'s rows. Convert a mask of the original data if needed."""
    if _trials.ORIGINAL_ROW not in dataset:
        return mask
    size = int(np.max(dataset[_trials.ORIGINAL_SIZE], initial=0))
    if np.size(mask) != size:
        return mask
    carried = _trials.as_mask(mask, size)[np.ravel(dataset[_trials.ORIGINAL_ROW])]
    # Half of the lists simulated twice have as many rows as the data, so length cannot decide.
    is_the_datas = carried.all() or any(np.array_equal(mask, other) for other in observed)
    return carried if is_the_datas or len(carried) != size else mask
