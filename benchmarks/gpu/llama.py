"""A decoder of Llama 3.2 1B's shape: whole calls in float16 against torch.compile, and int4 against those.

Our tokens follow each other, so each call has a new length. PyTorch only replays the first of them.
"""

import functools
import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

import ingot
from benchmarks.packages import Model, Package
from benchmarks.pool import Task
from models import cache, seeding
from models.request import Request

from .launches import time_launches
from .peers import Rival, as_reference
from .race import Engine, Race, milliseconds, race
from .settings import Settings
from .tables import Row, Table

#: How many tokens follow the prompt before the session is rewound.
STEPS = 8
#: The most tokens in a call that fills the cache. Each has half a megabyte of logits.
CHUNK = 2048
TOLERANCES = {"f16": 1e-2, "int4": 0.4}
WAITING, SIZE, COMPILE, PROCESSOR = "Waiting for each, ms", "Package, GB", "Compile, s", "Processor, s"


def export(layers: int, path: Path) -> None:
    # The main process never needs transformers, which takes seconds to import.
    from models import llama

    if not path.is_file():
        with cache.staged(path) as scratch:
            llama.write(Request("llama_1b", seeded=True, exporter="torchscript"), scratch, layers)


def package(settings: Settings, weights: str) -> Package:
    path = settings.workshop.kept / f"llama_1b-{settings.layers}-layers.onnx"
    model = Model(path, Task("exporting llama_1b", export, (settings.layers, path), seconds=30))
    flags = "--target=cuda", "--compute=f16", "--kv-cache", *["--weights=int4"] * (weights == "int4")
    return Package(settings.workshop, model, weights, flags, seconds=60)


@functools.cache
def session_of(path: Path) -> ingot.Session:
    return ingot.Session(path)


@dataclass(frozen=True)
class Workload:
    settings: Settings
    name: str
    batch: int
    past: int
    sequence: int

    def rival(self, is_timed: bool = True, steps: int = STEPS) -> Rival:
        from models import llama

        from . import llama_peer

        length = self.past + self.sequence
        ids = torch.randint(
            llama.SIZES.vocabulary, (self.batch, length + steps), generator=seeding.generator(5)
        )
        with as_reference(self.settings):
            model = llama.build(self.settings.layers, "cuda")
            tokens = ids[:, :length].cuda()
            expected, caches = llama_peer.reference(model, tokens, self.past)
        peer = None
        if is_timed and self.settings.with_peer:
            peer = llama_peer.engine(self.settings, model, tokens, self.past, caches)
        return Rival({"input_ids": ids}, expected, peer)

    def engine(self, weights: str, ids: Tensor, steps: int = STEPS) -> Engine:
        path = package(self.settings, weights).path
        session = session_of(path)

        def feed(first: int, end: int) -> dict[str, Any]:
            arrays = {
                "input_ids": ids.numpy()[:, first:end],
                "attention_mask": np.ones((self.batch, end), np.int64),
                "position_ids": np.tile(np.arange(first, end), (self.batch, 1)),
            }
            return {name: session.to_device(array) for name, array in arrays.items()}

        session.reset()
        for first in range(0, self.past, CHUNK // self.batch):
            session.run(None, feed(first, min(first + CHUNK // self.batch, self.past)))
        calls = []
        for first in range(self.past, self.past + (steps if self.sequence == 1 else 1)):
            calls.append(session.bind(feed(first, first + self.sequence)))
            calls[-1]()
        turns = itertools.cycle(calls)

        def call() -> None:
            if (step := next(turns)) is calls[0]:
                session.rewind(self.past)
            step()

        return Engine(
            call,
            calls[0].wait,
            lambda: torch.from_numpy(np.asarray(calls[0].outputs[0])),
            lambda: time_launches(path, session, call),
        )

    def measure(self, weights: str, rival: Rival) -> Race:
        ids = rival.feed["input_ids"]
        ours = self.engine(weights, ids)
        theirs = rival.engine if weights == "f16" else self.engine("f16", ids)
        result = race(ours, theirs, rival.expected, self.settings.with_profiles)
        # A loop that picks each token on the host cannot queue the next call.
        [waiting_ms] = milliseconds(replace(ours, call=lambda: (ours.call(), ours.wait())))
        cost = package(self.settings, weights).cost()
        costs = {SIZE: cost.package_bytes / 1e9, COMPILE: cost.seconds, PROCESSOR: cost.processor_seconds}
        return replace(result, more={WAITING: waiting_ms, **costs})

    def row(self, weights: str) -> Row:
        rival = Task(f"PyTorch's Llama, {self.name}", Workload.rival, (self,), seconds=70)
        packages = [package(self.settings, each) for each in dict.fromkeys([weights, "f16"])]
        return Row(self.name, packages, rival, functools.partial(self.measure, weights))


def tables(settings: Settings) -> list[Table]:
    workloads = [
        Workload(settings, "a prompt of 2,048", batch=1, past=0, sequence=2048),
        Workload(settings, "32 tokens after 512 each", batch=32, past=512, sequence=1),
        Workload(settings, "a token after 128", batch=1, past=128, sequence=1),
    ]
    return [
        Table(
            f"Llama of {settings.layers} layers, {weights}" + " against our f16" * (weights != "f16"),
            [workload.row(weights) for workload in workloads],
            TOLERANCES[weights],
            settings.with_peer or weights != "f16",
            [WAITING, SIZE, COMPILE, PROCESSOR],
        )
        for weights in settings.weights
    ]
