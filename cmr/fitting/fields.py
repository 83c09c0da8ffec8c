"""Notes on the data's fields: effects that a fit pools, and covariates with missing values."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations
from typing import NamedTuple, cast

import numpy as np

from cmr.analysis import measure, valid_recalls
from cmr.analysis.agreement import TRIVIAL
from cmr.analysis.tally import between_groups, ratio
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting.losses import Loss
from cmr.fitting.squared_error import AUTO_LISTS
from cmr.models import Model
from cmr.models.conditions import Conditions, levels, per_condition
from cmr.notes import Note, listed, number

FALSE_ALARMS = 0.001
"""The chance of a note on a pooled field, over all fields, if none of them changes recall."""

MOST_LEVELS = 8
"""A field with more levels than this is not treated as a condition of the experiment."""

_BOOKKEEPING = re.compile(
    r"(subj(ect)?|participant|sess(ion)?|ses|day|block|run|list|trial)"
    r"[ _.-]?(id|n|no|nr|num|number|index|sess(ion)?)?",
    re.IGNORECASE,
)
"""Fields that only number people or lists. Practice changes recall, but is not a condition."""


def condition_fields(lists: StudyLists) -> list[str]:
    """The per-list and per-item fields that could be conditions of the experiment."""
    return [name for name in lists.fields if _could_be_condition(lists, name)]


def _could_be_condition(lists: StudyLists, field: str) -> bool:
    try:
        words, codes = levels(lists, field)
    except InputError:  # such as dates, or a list without a value
        return False
    # What is the same in every list is a constant, or another name for the serial position.
    lengths = lists.list_length
    parts = [codes[lengths == each] for each in np.unique(lengths)] if codes.ndim == 2 else [codes]
    differs = any(((part != part.max(axis=0)) & (part >= 0)).any() for part in parts)
    return differs and len(words) <= MOST_LEVELS and not _BOOKKEEPING.fullmatch(field)


def missing_values(model: Model, lists: StudyLists) -> Iterator[Note]:
    """A note for each slope whose field has missing values."""
    conditions = Conditions(model, lists)
    for name, declared in conditions.varied.items():
        if declared.slope and (count := conditions.n_missing(name)):
            what = "item" if lists.field(declared.slope).ndim == 2 else "list"
            text = (
                f"{declared.slope} is missing for {count:,} {what}{'s' * (count > 1)}. {name} "
                f"takes the field's mean there, {number(conditions.stand_in(name))}."
            )
            yield Note(text, names=[name])


def pooled_effects(model: Model, loss: Loss, simulated: RecallData) -> Iterator[Note]:
    """A note for each field that changes how much is recalled, where the model ignores the field.

    The effect must be significant both in the data and in the residuals (data minus model). The
    model may already explain the effect in another way, such as by the words or their sources.
    """
    data, lists = loss.data, loss.data.lists
    modelled = {by for each in Conditions(model, lists).varied.values() for by in each.fields}
    fields = [name for name in condition_fields(lists) if name not in modelled]
    n_pairs = sum(math.comb(len(levels(lists, name)[0]), 2) for name in fields)
    for field in fields:
        words, by_item = levels(lists, field)[0], lists.field(field).ndim == 2
        found = (_shares if by_item else _counts_by_level)(field, model, data, simulated)
        gaps = {
            pair: min(_clear_gap(each[:, pair], FALSE_ALARMS / n_pairs) for each in found.tested)
            for pair in combinations(range(len(words)), 2)
        }
        pair = max(gaps, key=gaps.__getitem__)
        if gaps[pair] > TRIVIAL * np.nanmean(found.seen):
            people, model_gives = (
                " and ".join(map(number, np.nanmean(each[:, pair], axis=0)))
                for each in (found.seen, found.predicted)
            )
            amount = f"recall probabilities of {people}" if by_item else f"{people} recalls a list"
            text = (
                f"Recall differs by {field}, which this fit pools: levels "
                f"{listed(words[level] for level in pair)} give {amount}, and the model gives "
                f"{model_gives}.{_advice(model, loss, field, gaps[pair])}"
            )
            yield Note(text, "pooled", [field])


class _ByLevel(NamedTuple):
    """How much is recalled at each level of a field, in tables of (subjects, levels)."""

    seen: Array
    predicted: Array
    tested: list[Array]
    """The tables to test for an effect: the data, and the data minus the model."""


def _shares(field: str, model: Model, data: RecallData, simulated: RecallData) -> _ByLevel:
    """The share of items recalled at each level of a per-item field."""
    by_level = measure("recall_by_field", field=field, bins=len(levels(data.lists, field)[0]))
    seen, predicted = (cast(Array, by_level(each).by_subject) for each in (data, simulated))
    # A level whose items are always or never recalled records the outcome, and is not its cause.
    is_outcome = np.isin(np.nanmean(seen, axis=0), (0, 1))
    tested = np.where(is_outcome, np.nan, seen)
    return _ByLevel(seen, predicted, [tested, tested - predicted])


def _counts_by_level(field: str, model: Model, data: RecallData, simulated: RecallData) -> _ByLevel:
    """The mean number of recalls per list at each level of a per-list field."""
    lists, varied = data.lists, Conditions(model, data.lists).varied.values()
    seen, predicted = _counts(data), _counts(simulated).reshape(len(data), -1).mean(axis=1)
    # Levels are compared only among lists that the model treats alike.
    traits = [lists.list_length, lists.mixed_sources, lists.recall_periods]
    split = {by for each in varied for by, _ in each.levels if lists.field(by).ndim == 1}
    traits += [levels(lists, by)[1] for by in sorted(split)]
    strata = np.unique(np.column_stack(traits), axis=0, return_inverse=True)[1].ravel()
    by_list = seen, predicted, _centred(seen, strata), _centred(seen - predicted, strata)
    tables = [_by_subject(each, lists, levels(lists, field)[1]) for each in by_list]
    return _ByLevel(tables[0], tables[1], tables[2:])


def _counts(data: RecallData) -> Array:
    return np.count_nonzero(valid_recalls(data), axis=1)


def _centred(values: Array, strata: Array) -> Array:
    return values - (np.bincount(strata, values) / np.bincount(strata))[strata]


def _by_subject(values: Array, lists: StudyLists, codes: Array) -> Array:
    """(subjects, levels): the mean of each subject's lists at each level, or NaN without any."""
    shape = (len(lists.subjects[0]), codes.max() + 1)
    cells = np.ravel_multi_index((lists.subjects[1], codes), shape)
    sums, counts = (np.bincount(cells, each, math.prod(shape)) for each in (values, None))
    return ratio(sums, counts).reshape(shape)


def _clear_gap(by_subject: Array, chance: float) -> float:
    """The gap between the two columns' means, or 0 if it is not significant at p < `chance`.

    `by_subject` is (subjects, 2). The t test is paired for subjects who have both values, and
    unpaired for the others.
    """
    from scipy.special import stdtrit

    n_subjects, fewest = len(by_subject), np.isfinite(by_subject).sum(axis=0).min()
    if fewest < 2:
        return 0
    errors = between_groups(by_subject, np.arange(n_subjects), n_subjects) @ [1, -1]
    gap = abs(float(np.nanmean(by_subject, axis=0) @ [1, -1]))
    return gap * bool(gap > stdtrit(fewest - 1, 1 - chance / 2) * np.linalg.norm(errors))


def _advice(model: Model, loss: Loss, field: str, gap: float) -> str:
    """A sentence that suggests what to free so that the model can show the field's effect.

    Parameters are tried in turn until one can change recall by `gap`, because the answer depends on
    the model and its stop rule.
    """
    data, varied = loss.data, Conditions(model, loss.data.lists).varied
    taken = {*model.held, *(each.name for each in varied.values())}
    repeats = math.ceil(AUTO_LISTS / len(data))

    def recalled(base: str, end: float) -> float:
        halfway = model.replace(**{base: (float(model.value(base)) + end) / 2})
        return float(_counts(halfway.simulate(data, repeats, 1, loss.objective.threads)).mean())

    bases = dict.fromkeys(["encoding_strength", *loss.names])
    reach = {base: 0.0 for base in bases if base in model.declarations and base not in taken}
    if (codes := levels(data.lists, field)[1]).ndim == 2:
        # A value that differs within a list changes which items win, if not how many.
        is_mixed = ((codes != codes.max(axis=1, keepdims=True)) & (codes >= 0)).any()
        reach = {base: 0.0 for base in reach if model.declarations[base].by_item and is_mixed}
    else:
        for base in reach:
            ends = loss.space.ranges.get(base) or model.declarations[base].search or ()
            with suppress(InputError):
                reach[base] = np.ptp([recalled(base, end) for end in ends])
            if reach[base] > gap:
                break
    if not reach:
        return ""
    names = per_condition(max(reach, key=reach.__getitem__), field, data)[1:]
    free = ["default", *(name for name in loss.names if name in varied), *names]
    written = json.dumps(free, ensure_ascii=False)
    return f" To model it, free a value for each level, as in free={written}."
