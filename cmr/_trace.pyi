from cmr.data import StudyLists
from cmr.data.arrays import Array

def trace(parameters: Array, lists: StudyLists, index: int, recalls: Array) -> dict[str, Array]: ...
