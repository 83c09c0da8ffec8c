"""Free-recall data: what was studied, and what was recalled."""

from cmr.data.account import Account
from cmr.data.designs import design
from cmr.data.joining import concat
from cmr.data.recall_data import RecallData, as_data, study_lists_of
from cmr.data.responses import INTRUSION
from cmr.data.study_lists import StudyLists

__all__ = [
    "INTRUSION",
    "Account",
    "RecallData",
    "StudyLists",
    "as_data",
    "concat",
    "design",
    "study_lists_of",
]
