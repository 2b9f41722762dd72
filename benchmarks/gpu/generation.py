"""Greedy tokens through ingot.Generator, against bare calls of the same package that pick no token.

Each bare call is waited for, as a loop that needs its token must.
"""

import functools
import itertools
from collections.abc import Callable

import numpy as np

import ingot
from benchmarks.pool import Task

from .llama import TOLERANCES, Workload, package
from .peers import Rival
from .race import Engine, Race, milliseconds
from .settings import Settings
from .tables import Row, Table

STEPS = 128
RATE, QUEUED = "Tokens a second", "Calls not waited for, ms"


def measure(workload: Workload, weights: str, rival: Rival) -> Race:
    ids = rival.feed["input_ids"]
    prompts = ids[:, : workload.past + 1].tolist()
    generator = ingot.Generator(package(workload.settings, weights).path, slots=workload.batch)
    # The prompts then lie in the cache, and later calls feed only their last tokens.
    first = np.ravel(generator.generate(prompts, max_new_tokens=1, stop=[]))
    expected = rival.expected[:, -1].float().cpu().numpy()
    shortfall = (expected.max(1) - expected[np.arange(workload.batch), first]) / np.linalg.norm(
        expected, axis=1
    )

    bare = workload.engine(weights, ids, STEPS)

    def calls(waits: bool) -> None:
        for _ in itertools.repeat(None, STEPS):
            bare.call()
            if waits:
                bare.wait()

    runs: list[Callable[[], object]] = [
        functools.partial(generator.generate, prompts, max_new_tokens=STEPS, stop=[]),
        *(functools.partial(calls, waits) for waits in (True, False)),
    ]
    ours, theirs, queued = (
        ms / STEPS for ms in milliseconds(*(Engine(run, bare.wait, bare.result) for run in runs))
    )
    error = float(shortfall.max() * np.sqrt(expected.shape[1]))
    return Race(ours, error, theirs, 0, {RATE: 1e3 * workload.batch / ours, QUEUED: queued})


def tables(settings: Settings) -> list[Table]:
    def row(workload: Workload, weights: str) -> Row:
        rival = Task(
            f"PyTorch's logits, {workload.name}", Workload.rival, (workload, False, STEPS), seconds=30
        )
        return Row(
            workload.name, [package(settings, weights)], rival, functools.partial(measure, workload, weights)
        )

    workloads = [
        Workload(settings, f"batch {batch}, from {past}", batch, past, 1)
        for batch, past in [(1, 128), (32, 512)]
    ]
    return [
        Table(
            f"Generator against bare calls, Llama of {settings.layers} layers, {weights}",
            [row(workload, weights) for workload in workloads],
            # Of how far the first token's logit lies below the greatest, beside a typical logit.
            TOLERANCES[weights] * 4,
            True,
            [RATE, QUEUED],
        )
        for weights in settings.weights
    ]
