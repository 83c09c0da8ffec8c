"""Run partial pooling's chains on threads, in blocks of draws that are saved to a checkpoint."""

import base64
import io
from collections.abc import Iterator
from functools import cache, partial
from itertools import count, islice
from zipfile import BadZipFile

import numpy as np

from cmr import _threads
from cmr._kernels._chain import Chain
from cmr.data.arrays import Array
from cmr.errors import CheckpointError
from cmr.fitting.records import Checkpoint
from cmr.studies.guides import Guide
from cmr.studies.hierarchy import Draws, Hierarchy
from cmr.studies.runner import derived_seed, libraries

CHAINS = 4
WARM_UP = (1, 1, 2, 4)
"""The lengths of the blocks that are discarded, in eighths of a block that is kept."""


def block_length(n_free: int) -> int:
    """The draws of each chain in a block. A guide has more to learn when parameters are many."""
    return 40 + 4 * n_free


def blocks(
    model: Hierarchy, start: Array, seed: int, saved: Checkpoint, threads: int
) -> Iterator[Draws]:
    """Warm up, and then yield blocks of (chains, draws) indefinitely.

    `start` has the logits of the free parameters and then of the common ones. A block depends only
    on the seed and the blocks before it, so neither threads nor an interruption change it.
    """
    history = [_scattered(model, start, seed)]
    for number in count():
        n_kept, name = number - len(WARM_UP), f"block {number + 1} of the chains"
        # After warm-up the guide changes only when the draws have doubled, so adaptation dies away.
        # It is learned on first use, which spares a resumed run the guides of its saved blocks.
        if n_kept < 0 or n_kept.bit_count() <= 1:
            guide = cache(partial(_learn, model, history[1:] or history[:], threads))
        if name in saved.done:
            block = _unpacked(saved, name)
        else:
            block = _advance(model, guide(), history[-1], seed, number, threads)
            if saved.path:
                saved.add(name, {"result": _packed(block), "libraries": libraries()})
        history.append(block)
        if n_kept >= 0:
            yield block


def _scattered(model: Hierarchy, start: Array, seed: int) -> Draws:
    """(chains, draws) states about the start, from which the first guide is learned.

    Each chain starts from its last state, so the chains start apart, as R-hat needs.
    """
    rng, n = np.random.default_rng(seed), model.n_free
    size = CHAINS, block_length(n) // 8
    effects = rng.normal(0, 0.2, (*size, model.design.shape[1], n))
    effects[:, :, 0] += start[:n]
    sds = rng.uniform(0.2, 0.4, (*size, 1, n))
    common = rng.normal(start[n:], 0.1, (*size, model.n_common))
    return Draws(effects, np.eye(n) * sds**2, common, rng.normal(model.design @ effects, sds))


def _learn(model: Hierarchy, history: list[Draws], threads: int) -> Guide:
    """A guide from the gradients at up to half a block of evenly spaced draws.

    They come from the later half of the history, since the chains were at first on their way.
    """
    draws = Draws.joined(history)
    length = max(draws.logits.shape[1] // 2, history[-1].logits.shape[1])
    stride = -(-2 * length // block_length(model.n_free))
    some = Draws(*(np.concatenate(each[:, -length::stride]) for each in draws))
    points = some.with_common
    slopes = np.empty_like(points)

    def run(index: int, check: _threads.CancelCheck) -> None:
        slopes[index] = model.slopes(points[index])

    _threads.run([partial(run, index) for index in range(len(points))], threads)
    return Guide.learned(model, some, slopes, draws.position)


def _advance(
    model: Hierarchy, guide: Guide, last: Draws, seed: int, number: int, threads: int
) -> Draws:
    length = block_length(model.n_free) * (WARM_UP[number] if number < len(WARM_UP) else 8) // 8
    found: dict[int, Draws] = {}

    def run(index: int, check: _threads.CancelCheck) -> None:
        own_seed, draws = derived_seed(seed, "chain", index, number), []
        for draw in islice(_draws(model, guide, last.at(index, -1), own_seed), length):
            check()
            draws.append(draw)
        found[index] = Draws.stacked(draws)

    _threads.run([partial(run, index) for index in range(CHAINS)], threads)
    return Draws.stacked(found[index] for index in range(CHAINS))


def _draws(model: Hierarchy, guide: Guide, last: Draws, seed: int) -> Iterator[Draws]:
    """One chain's draws after `last`. Each takes more moves when parameters are many."""
    rng, n = np.random.default_rng(seed), model.n_free
    chain = Chain(model, guide, last, rng.bit_generator.random_raw())
    # A long walk on a somewhat flattened guide crosses a subject's posterior. A short walk on a
    # much flatter guide frees a subject from a tail that the guide lacks.
    long, short = (12 * n, 0.4, 1), (n, 0, 0.5)
    walks = [long, short, long] * (1 + n // 5)
    while True:
        leaders = rng.choice(len(guide.shares), (len(walks), 2), p=guide.shares).tolist()
        for walk, own in zip(walks, leaders, strict=True):
            chain.walk(*walk)
            chain.gibbs()
            for leader in own:
                chain.slide(leader)
        common, effects = np.split(chain.position[:-n].copy(), [model.n_common])
        logits = chain.logits[:, :n].astype(np.float32)
        yield Draws(effects.reshape(-1, n), np.linalg.inv(chain.precision), common, logits)


def _packed(block: Draws) -> str:
    """The block as text for a checkpoint. Lists of numbers would be four times as long."""
    np.savez(file := io.BytesIO(), *block)
    return base64.b64encode(file.getvalue()).decode()


def _unpacked(saved: Checkpoint, name: str) -> Draws:
    try:
        return Draws(*np.load(io.BytesIO(base64.b64decode(saved.done[name]["result"]))).values())
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError):
        raise CheckpointError(f"{saved.path} is damaged; delete it to start again") from None
