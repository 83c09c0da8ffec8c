import numpy as np

from cmr import RecallData


def messy_data(lengths, n_lists, seed=0, repeated_words=False):
    """Random lists with everything a measure can use, and intrusions, repeats and unknown times."""
    rng = np.random.default_rng(seed)
    pool = max(lengths) + 10
    recalls, presented, source = [], [], []
    list_length = np.resize(lengths, n_lists)
    for length in list_length:
        responses = list(rng.permutation(length)[: rng.integers(length + 1)] + 1)
        for extra in rng.integers(length + 1, size=rng.integers(4)):
            responses.insert(rng.integers(len(responses) + 1), extra or -1)
        recalls.append(responses)
        presented.append(rng.choice(pool, length, replace=repeated_words).tolist())
        shifts = rng.random(length) < rng.choice([0, 0.3])
        source.append((shifts.cumsum() % 3).tolist())
    times = rng.uniform(200, 3000, (n_lists, max(map(len, recalls)))).cumsum(axis=1)
    times[rng.random(times.shape) < 0.1] = np.nan
    data = RecallData(
        recalls,
        presented=presented,
        source=source,
        subject=rng.choice(["c", "a", "b"], n_lists),
        times=times,
        similarity=rng.integers(8, size=(pool, pool)) / 8,
        fields={
            "session": rng.integers(1, 3, n_lists),
            "condition": rng.integers(4, size=(n_lists, max(lengths))),
        },
    )
    recalled = data.recalled.copy()
    for row, column in np.argwhere(data.recalls < 0):
        recalled[row, column] = rng.choice(np.setdiff1d(np.arange(-1, pool), presented[row]))
    rejected = (rng.random(times.shape) < 0.3) & (data.recalls != 0)
    return data.replace(recalled=recalled, rejected=rejected)
