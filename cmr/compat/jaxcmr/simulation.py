"""Simulate a data set from fitted parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmr.compat.jaxcmr import _trials
from cmr.compat.jaxcmr.models.cmr import model_with
from cmr.data import RecallData, arrays
from cmr.errors import InputError, whole_number
from cmr.io.jaxcmr import Dataset, to_dataset
from cmr.models import LuceCMR
from cmr.models.model import check_size
from cmr.seeds import seed_number


def simulate_h5_from_h5(
    model_factory: Any,
    dataset: Mapping[str, Any],
    features: ArrayLike | None,
    parameters: Mapping[str, Any],
    trial_mask: ArrayLike,
    experiment_count: int,
    rng: int | np.random.Generator,
    size: int = 3,
) -> Dataset:
    """Simulate the selected lists, each with its subject's parameters. No file is touched.

    Parameters
    ----------
    model_factory : object
        From `make_factory`.
    dataset : dict of arrays
        The lists to study.
    features : (pool, dimensions) array or None
        A vector per word, whose cosines are the similarities.
    parameters : dict
        The `fits` of `ScipyDE.fit`: `subject` and each parameter, with a value per fit. One fit
        for subject -1, or with no `subject`, serves every list.
    trial_mask : (lists,) bool
        The lists to simulate.
    experiment_count : int
        Simulations of each list. They come in consecutive rows: a, a, b, b.
    rng : int or numpy.random.Generator
        Takes the place of a JAX key.
    size : int, default 3
        In jaxcmr, the most study positions that a word can have. As in jaxcmr, it does not change
        the result: a recall is coded by the word's first position.

    Returns
    -------
    dict of arrays
        A data set, whose `original_row` holds the row of `dataset` behind each list.
    """
    whole_number("size", size, 1)
    count = _trials.count(dataset)
    rows = _trials.selected(trial_mask, count)
    data = _trials.take(dataset, rows, features)
    repeats = check_size(data.lists, whole_number("experiment_count", experiment_count, 1))
    if not isinstance(rng, np.random.Generator):
        rng = np.random.default_rng(whole_number("rng, unless it is a NumPy generator,", rng, 0))

    models = _models(model_factory, parameters)
    subjects = _trials.by_subject(data)
    if list(models) == [_trials.POOLED]:
        subjects = {_trials.POOLED: np.arange(len(data))}
    recalls = np.zeros((len(data), repeats, data.lists.width), dtype=np.int16)
    for subject, own in subjects.items():
        if subject not in models:
            raise InputError(
                f"parameters has no fit for subject {subject!r}; "
                "fit that subject, or leave its lists out of trial_mask"
            )
        simulated = models[subject].simulate(data[own], repeats, seed_number(rng)).recalls
        recalls[own, :, : simulated.shape[1]] = simulated.reshape(len(own), repeats, -1)

    together = RecallData.from_checked(data.lists, np.concatenate(recalls), None, repeats)
    return to_dataset(together, keep_repeats=True) | {
        _trials.ORIGINAL_ROW: rows.repeat(repeats)[:, None],
        _trials.ORIGINAL_SIZE: np.full((len(together), 1), count),
    }


def _models(factory: Any, parameters: Mapping[str, Any]) -> dict[Any, LuceCMR]:
    """The model of each fit, by subject."""
    if not isinstance(parameters, Mapping) or "fits" in parameters:
        raise InputError("parameters must map names to a value per fit; pass results['fits']")
    columns = {name: arrays.copied(name, values).ravel() for name, values in parameters.items()}
    subjects = columns.pop("subject", np.array([_trials.POOLED])).tolist()
    if len(set(subjects)) < len(subjects):
        raise InputError("parameters has several fits for one subject; keep one for each")
    for name, values in columns.items():
        if len(values) not in (1, len(subjects)):
            raise InputError(
                f"parameters has {len(values)} values of {name} for {len(subjects)} subjects; "
                "give one for each entry of parameters['subject']"
            )
    return {
        subject: model_with(
            factory, {name: values[fit % len(values)] for name, values in columns.items()}
        )
        for fit, subject in enumerate(subjects)
    }
