"""Free-recall data: what was studied, and what was recalled."""

from cmr.data.recall_data import INTRUSION, RecallData
from cmr.data.study_lists import StudyLists

__all__ = ["INTRUSION", "RecallData", "StudyLists"]
