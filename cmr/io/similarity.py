"""Give a data set its similarities."""

import numpy as np

from cmr.data import RecallData
from cmr.io.checks import reading
from cmr.io.contents import Contents
from cmr.io.matlab import read_mat
from cmr.io.options import Options


def with_similarity(data: RecallData, contents: Contents, options: Options) -> RecallData:
    if options.similarity is None:
        return data
    with reading(options.similarity) as path:
        variables = read_mat(path)
        return data.replace(similarity=variables["sem_mat"], words=np.ravel(variables["tfr_wp"]))
