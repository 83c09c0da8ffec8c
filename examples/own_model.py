"""Define a model without context, fit it, and compare it with LuceCMR on PEERS lists.

An item's strength depends only on its position, so the model has primacy and recency but no
contiguity. The data are from the Kahana lab, and come with psifr.
"""

import numpy as np
from psifr import fr

import cmr


class Strength(cmr.CustomModel):
    primacy: float = cmr.parameter(default=1.0, search=(0, 5))
    recency: float = cmr.parameter(default=2.0, search=(0, 8))
    stop: float = cmr.parameter(default=0.1, search=(0.01, 0.5), valid=(0, 1))

    def strengths(self, n):
        position = np.arange(n)
        return np.exp(self.primacy * 0.5**position + self.recency * 0.7 ** position[::-1])

    def recall(self, lists, rng):
        shape = (len(lists), lists.width)
        order = np.argsort(rng.exponential(size=shape) / self.strengths(lists.width)) + 1
        return order * (np.arange(lists.width) < rng.geometric(self.stop, (len(lists), 1)) - 1)

    def score(self, data):
        recalls = cmr.analysis.valid_recalls(data)
        made, strengths = recalls > 0, self.strengths(recalls.shape[1])
        chosen = strengths[recalls - 1] * made
        left = strengths.sum() - chosen.cumsum(axis=1) + chosen
        chances = np.divide((1 - self.stop) * chosen, left, out=np.ones(made.shape), where=made)
        return np.log(chances).sum(axis=1) + np.log(self.stop) * ~made[:, -1]


if __name__ == "__main__":
    data = cmr.load(fr.sample_data("peers_notask")).select(subject=range(63, 75))
    result = cmr.fit(Strength(), data)
    print(result)
    cmr.report.fit_report(result, data).save("strength.html", overwrite=True)
    models = {"strength": Strength(), "context": cmr.LuceCMR()}
    print(cmr.studies.compare(models, data, folds=3, best_of=1).to_frame())
