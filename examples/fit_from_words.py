"""Fit CMR to data that have words but no similarities, by taking those from an embedding model.

Install the extra first, with ``pip install ".[embeddings]"`` in the project's folder. The first run
downloads all-MiniLM-L6-v2 (90 MB, Apache 2.0) from Hugging Face.
"""

import argparse

from psifr import fr

import cmr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="?", help="a table of words; by default psifr's sample of PEERS")
parser.add_argument("--recall-period", type=float, default=75_000, help="in ms")
parser.add_argument("--budget", type=int, help="evaluations of the loss")
given = parser.parse_args()

table = given.data or fr.sample_data("peers_notask")
data = cmr.load(table, vectors="embed", recall_period=given.recall_period)

train, test = data.split()
result = cmr.fit(cmr.CMR(), train, budget=given.budget)
print(result)

simulated = result.model.simulate(test, repeats=5, seed=0)
print("\nHeld-out lists    people  model")
for measure in (
    cmr.analysis.recall_count,
    cmr.analysis.temporal_factor,
    cmr.analysis.semantic_factor,
):
    print(f"{measure.__name__:<16} {measure(test).mean:>7.3f} {measure(simulated).mean:>6.3f}")
