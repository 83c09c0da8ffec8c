"""Errors: words from earlier lists and from elsewhere, repetitions, and rejected responses.

A *prior-list intrusion* is a response that is not on the current list but was on an earlier one of
the same session. Its *list lag* counts back to the latest such list. Any other response that is not
on the list is an *extra-list intrusion*. An intruding word counts once per list.
"""

from typing import Annotated, Any

import numpy as np

from cmr.analysis import options
from cmr.analysis.declaration import declare
from cmr.analysis.tally import CountTally
from cmr.data import StudyLists
from cmr.errors import InputError

__all__ = [  # noqa: RUF022
    "prior_list_intrusions",
    "intrusion_recency",
    "extra_list_intrusions",
    "repetitions",
    "rejected_recalls",
    "rejected_intrusions",
]


@declare("Prior-list intrusions", "Intrusions per list", unit="intrusions")
def prior_list_intrusions(
    tally: CountTally, *, skip_lists: Annotated[int, options.count] = 0
) -> None:
    """The number of words per list that intruded from an earlier list of the same session.

    A word counts once per list. `where` picks the lists that count; earlier lists are looked up in
    all of the data, which must hold whole sessions.

    Parameters
    ----------
    data, pooled, where
    skip_lists : int
        Leave out this many lists at the start of each session.

    Returns
    -------
    Curve
        One number.

    References
    ----------
    Lohnas, Polyn and Kahana (2015). Expanding the scope of memory search: Modeling intralist and
    interlist effects in free recall. Psychological Review, 122, 337-363.

    Examples
    --------
    >>> from cmr import RecallData
    >>> data = RecallData([[0, 0], [-1, -1]], presented=[[0], [1]], recalled=[[-1, -1], [0, -1]])
    >>> float(prior_list_intrusions(data).mean)
    0.5
    """
    tally.count("intrusions", first=1, **_history(tally.lists, skip_lists))


@declare("Recency of intrusions", "Share of prior-list intrusions", "List lag")
def intrusion_recency(tally: CountTally, *, max_lag: Annotated[int, options.position] = 3) -> None:
    """The share of prior-list intrusions that came from one list back, two lists back and so on.

    Parameters
    ----------
    data, pooled, where
    max_lag : int
        The longest lag to count, in lists. This many lists at the start of each session are left
        out, so that every lag is possible on every list that counts.

    Returns
    -------
    Curve
        One value per lag from 1. Undefined for a subject with no prior-list intrusion.

    References
    ----------
    Lohnas, Polyn and Kahana (2015). Expanding the scope of memory search: Modeling intralist and
    interlist effects in free recall. Psychological Review, 122, 337-363.

    Examples
    --------
    >>> from cmr import RecallData
    >>> data = RecallData([[0, 0], [-1, -1]], presented=[[0], [1]], recalled=[[-1, -1], [0, -1]])
    >>> intrusion_recency(data, max_lag=1).mean.tolist()
    [1.0]
    """
    tally.count("intrusion_lag", np.arange(1, max_lag + 1), **_history(tally.lists, max_lag))


@declare("Extra-list intrusions", "Intrusions per list", unit="intrusions")
def extra_list_intrusions(tally: CountTally) -> None:
    """The number of intrusions per list whose word was on no earlier list of the session.

    A known word counts once per list, and each response whose word is unknown counts. Do not fit
    this measure, because a model's only extra-list words are those of later lists.

    Parameters
    ----------
    data, pooled, where

    Returns
    -------
    Curve
        One number.

    Examples
    --------
    >>> from cmr import RecallData
    >>> data = RecallData([[0, 0], [-1, -1]], presented=[[0], [1]], recalled=[[-1, -1], [0, -1]])
    >>> float(extra_list_intrusions(data).mean)
    0.5
    """
    tally.count("intrusions", stop=1, **_history(tally.lists))


@declare("Repetitions", "Repetitions per list", unit="repetitions")
def repetitions(tally: CountTally) -> None:
    """The number of responses per list that repeat an already recalled word of the list.

    Parameters
    ----------
    data, pooled, where

    Returns
    -------
    Curve
        One number.

    Examples
    --------
    >>> from cmr import RecallData
    >>> float(repetitions(RecallData([[2, 1, 2, 2]], list_length=3)).mean)
    2.0
    """
    tally.count("repetitions")


@declare("Rejected recalls", "Share of valid recalls rejected")
def rejected_recalls(tally: CountTally) -> None:
    """In externalised recall, the share of valid recalls that were marked as rejected.

    Parameters
    ----------
    data, pooled, where

    Returns
    -------
    Curve
        One number.

    Examples
    --------
    >>> from cmr import RecallData
    >>> data = RecallData([[2, 1]], list_length=3, rejected=[[False, True]])
    >>> float(rejected_recalls(data).mean)
    0.5
    """
    tally.count("rejected_valid", needs=("rejected",))


@declare("Rejected intrusions", "Share of prior-list intrusions rejected")
def rejected_intrusions(tally: CountTally) -> None:
    """In externalised recall, the share of prior-list intrusions that were marked as rejected.

    A word counts once per list, by its first mark.

    Parameters
    ----------
    data, pooled, where

    Returns
    -------
    Curve
        One number.

    Examples
    --------
    >>> from cmr import RecallData
    >>> data = RecallData([[0, 0], [-1, -1]], presented=[[0], [1]], recalled=[[-1, -1], [0, -1]])
    >>> marks = [[False, False], [True, False]]
    >>> float(rejected_intrusions(data.replace(rejected=marks)).mean)
    1.0
    """
    settings = _history(tally.lists)
    settings["needs"] += ("rejected",)
    tally.count("rejected_prior", **settings)


def _history(lists: StudyLists, skip_lists: int = 0) -> dict[str, Any]:
    """The arguments for `count` that let the kernel find which list an intrusion came from."""
    if lists.presented is None:
        raise InputError("the data do not say which words were studied, so none can be traced")
    order = np.argsort(lists.sessions, kind="stable")
    # A simulation's repeats of a list share its place.
    steps = np.diff(lists.places[order])[np.diff(lists.sessions[order]) == 0]
    if (lists.places < 0).any() or not np.isin(steps, (0, 1)).all():
        raise InputError(
            "lists were left out of their sessions or reordered, so intrusions cannot be traced; "
            "keep whole sessions, and select in the measure: 'prior_list_intrusions[list_type=1]'"
        )
    rank = np.argsort(order)
    place = rank - np.searchsorted(lists.sessions[order], lists.sessions)
    keys = lists.presented.astype(np.int64) * len(lists) + rank[:, None]
    return {
        "only": place >= skip_lists,
        "lacking": f"no session has more than {skip_lists} lists",
        "needs": ("recalled",),
        "indices": np.column_stack([rank, place, np.full(len(lists), len(lists))]),
        "keys": np.sort(keys[lists.studied]),
    }
