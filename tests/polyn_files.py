"""Generated stand-ins for the two files of Polyn et al. (2009), in the same layout."""

import numpy as np
from scipy.io import savemat

import cmr
from cmr.demo import generate_lists, polyn_similarity

WORDS = 300


def write_generated(folder):
    """Write behavior.mat and stimuli.mat, with recalls simulated by the paper's model."""
    similarity = polyn_similarity(WORDS)
    design = {"shift_share": 0.5, "run_length": (2, 6), "runs": (6, 7)}
    lists = generate_lists(10, 12, 24, similarity=similarity, recall_period=90_000, **design)
    data = cmr.CMR().simulate(lists, seed=0)
    task = np.unique(data.source, return_inverse=True)[1].reshape(len(data), -1)
    columns = {
        "subject": data.subject[:, None],
        "session": np.ones((len(data), 1)),
        "listType": np.where(data.mixed_sources, 2, task[:, 0])[:, None],
        "pres_itemnos": data.presented + 1,
        "pres_task": task,
        "recalls": data.recalls,
        "times": np.nan_to_num(data.times),
    }
    groups = {"co": ~data.mixed_sources, "sh": data.mixed_sources, "full": slice(None)}
    structs = {
        group: {name: values[rows] for name, values in columns.items()} | {"listLength": 24}
        for group, rows in groups.items()
    }
    words = np.array([[f"WORD{row}"] for row in range(WORDS)], dtype=object)
    folder.mkdir(parents=True)
    savemat(folder / "behavior.mat", {"data": structs})
    savemat(folder / "stimuli.mat", {"tfr_wp": words, "sem_mat": similarity})
