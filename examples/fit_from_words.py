"""Fit CMR to data that have words but no similarities, by taking those from an embedding model.

Install the extra first, with ``pip install ".[embeddings]"`` in the project's folder. The first run
downloads all-MiniLM-L6-v2 (90 MB, Apache 2.0) from Hugging Face.
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from psifr import fr
from tokenizers import Tokenizer

import cmr

MODEL = "Xenova/all-MiniLM-L6-v2"


def embed(words):
    """A vector for each word: the mean over its tokens."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    network = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    encoded = tokenizer.encode_batch(words)
    ids = np.array([each.ids for each in encoded], dtype=np.int64)
    mask = np.array([each.attention_mask for each in encoded], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    tokens = network.run(None, inputs)[0]
    return (tokens * mask[:, :, None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="?", help="a table of words; by default psifr's sample of PEERS")
parser.add_argument("--recall-period", type=float, default=75_000, help="in ms")
parser.add_argument("--budget", type=int, help="evaluations of the loss")
given = parser.parse_args()

data = cmr.load(given.data or fr.sample_data("peers_notask"), recall_period=given.recall_period)
words = data.words[: data.pool_size].tolist()
vectors = embed(words)
# These vectors share a direction, which makes any two words look alike. Centring removes it.
data = cmr.load(data, vectors=dict(zip(words, vectors - vectors.mean(axis=0), strict=True)))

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
