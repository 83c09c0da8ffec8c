"""Run the chains of partial pooling in blocks: on threads, through warm-up, and to a checkpoint."""

import base64
import io
from collections.abc import Iterator
from functools import partial
from itertools import count
from zipfile import BadZipFile

import numpy as np

from cmr import _threads
from cmr.data.arrays import Array
from cmr.errors import CheckpointError
from cmr.fitting.records import Checkpoint
from cmr.studies.chain import Chain, Steps
from cmr.studies.guides import Guide
from cmr.studies.hierarchy import Draws, Hierarchy
from cmr.studies.runner import derived_seed, libraries

CHAINS = 4
WARM_UP = (2, 2, 4, 6, 6)
"""The moves from one draw to the next, in each block that is discarded."""


def block_length(n_free: int) -> int:
    """Draws by each chain. A guide has more to learn when parameters are many."""
    return 20 + 6 * n_free


def blocks(
    model: Hierarchy, start: Array, seed: int, saved: Checkpoint, threads: int
) -> Iterator[Draws | None]:
    """Blocks of (chains, draws) without end, after a None for each block of warm-up.

    A block depends only on the seed and the blocks before it, so neither the number of threads
    nor an interruption changes it.
    """
    history, steps = [_first(model, start, seed)], []
    for _ in range(CHAINS):
        sizes = (len(model.design), 1, model.n_free)
        steps.append(Steps(*(np.full(size, 0.3) for size in sizes)))
    guide = Guide.around(start, len(model.design))
    for number in count():
        # Ever more rarely after warm-up, so that the chains are plain Markov chains in between.
        if number and (number <= len(WARM_UP) or number.bit_count() == 1):
            seen = Draws.joined(history[1:])
            recent = seen.at(slice(None), slice(seen.scores.shape[1] // 3, None))
            # A walk would run off to a false peak of a quadratic that has seen too little.
            guide = Guide.learned(recent, with_cube=number > len(WARM_UP) // 2)
        name = f"block {number + 1} of the chains"
        if name in saved.done:
            block, steps = _unpacked(saved, name)
        else:
            block = _advance(model, guide, history[-1], steps, seed, number, threads)
            if saved.path:
                saved.add(name, {"result": _packed(block, steps), "libraries": libraries()})
        history.append(block)
        yield block if number >= len(WARM_UP) else None


def _first(model: Hierarchy, start: Array, seed: int) -> Draws:
    """(chains, 1) states that are scattered about the start, so that R-hat can tell."""
    rng, (n_subjects, n_columns) = np.random.default_rng(seed), model.design.shape
    effects = np.zeros((CHAINS, 1, n_columns, len(start)))
    effects[:, :, 0] = rng.normal(start, 0.3, (CHAINS, 1, len(start)))
    covariance = np.eye(len(start)) * rng.uniform(0.2, 0.6, (CHAINS, 1, 1, len(start))) ** 2
    logits = rng.normal(model.design @ effects, 0.1)
    return Draws(effects, covariance, logits, np.zeros((CHAINS, 1, n_subjects)))


def _advance(
    model: Hierarchy,
    guide: Guide,
    last: Draws,
    steps: list[Steps],
    seed: int,
    number: int,
    threads: int,
) -> Draws:
    is_warming = number < len(WARM_UP)
    moves = WARM_UP[number] if is_warming else 2 * model.n_free + 4
    found: dict[int, Draws] = {}

    def run(index: int, check: _threads.CancelCheck) -> None:
        rng = np.random.default_rng(derived_seed(seed, "chain", index, number))
        chain = Chain(model, guide, last.at(index, -1), steps[index], rng)
        found[index] = chain.run(block_length(model.n_free), moves, is_warming, check)

    _threads.run([partial(run, index) for index in range(CHAINS)], threads)
    return Draws.stacked(found[index] for index in range(CHAINS))


def _packed(block: Draws, steps: list[Steps]) -> str:
    """As text. Lists of numbers would be four times as long."""
    np.savez(file := io.BytesIO(), *block, *map(np.array, zip(*steps, strict=True)))
    return base64.b64encode(file.getvalue()).decode()


def _unpacked(saved: Checkpoint, name: str) -> tuple[Draws, list[Steps]]:
    try:
        parts = list(np.load(io.BytesIO(base64.b64decode(saved.done[name]["result"]))).values())
        sizes = zip(*parts[len(Draws._fields) :], strict=True)
        return Draws(*parts[: len(Draws._fields)]), [Steps(*each) for each in sizes]
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError):
        raise CheckpointError(f"{saved.path} is damaged; delete it to start again") from None
