"""One GPT-2 token in float16, against torch.compile replayed as a CUDA graph.

Ours is a whole call from Python, with host arrays and a growing cache. PyTorch only replays one length.
"""

import functools
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import ingot
from benchmarks.packages import Package
from benchmarks.pool import Task

from .launches import time_launches
from .networks import module_task
from .peers import Rival, as_reference, compiled_peer
from .race import Engine, Race, graph_engine, race, seconds_per_call, usual_tolerance
from .settings import Settings
from .tables import Row, Table

PROMPTS = (128, 900)
TOKENS = 32
SHARE = "Weights read, share of bandwidth"


def step(session: ingot.Session, ids: torch.Tensor, first: int, end: int) -> torch.Tensor:
    feed = {
        "input_ids": ids.numpy()[:, first:end],
        "attention_mask": np.ones((1, end), np.int64),
        "position_ids": np.arange(first, end)[None],
    }
    return torch.from_numpy(session.run(None, feed)[0])


def rival(settings: Settings, module: Path, length: int) -> Rival:
    # The main process never needs transformers, which takes seconds to import.
    from models import gpt2
    from models.decoder import Decoder

    model = Decoder(torch.load(module, weights_only=False)).cuda()
    model.model.config._attn_implementation = "sdpa"
    ids, mask, positions, *empty = gpt2.SIZES.example(1, length + TOKENS, 0, length)
    prompt = [tensor[:, :length].cuda() for tensor in (ids, mask, positions)]
    token = [tensor.cuda() for tensor in (ids[:, [length]], mask[:, : length + 1], positions[:, [length]])]
    with as_reference(settings):
        _, *cache = model(*prompt, *(tensor.cuda() for tensor in empty))
        expected = model(*token, *cache)[0]
    if not settings.with_peer:
        return Rival({"input_ids": ids}, expected, None)
    peer = compiled_peer(settings, model.half(), [*token, *(tensor.half() for tensor in cache)])
    return Rival({"input_ids": ids}, expected, replace(peer, result=lambda: peer.result()[0]))


def bytes_per_second() -> float:
    numbers = torch.ones(1 << 28, device="cuda")
    summing = graph_engine(torch.sum, [numbers])
    return float(numbers.nbytes / min(seconds_per_call(summing, 10) for _ in range(3)))


def measure(settings: Settings, package: Path, length: int, rival: Rival) -> Race:
    session, ids = ingot.Session(package), rival.feed["input_ids"]
    step(session, ids, 0, length)
    first = step(session, ids, length, length + 1)
    positions = itertools.cycle(range(length, length + TOKENS))

    def call() -> None:
        if (position := next(positions)) == length:
            session.rewind(length)
        step(session, ids, position, position + 1)

    ours = Engine(call, lambda: None, lambda: first, lambda: time_launches(package, session, call))
    result = race(ours, rival.engine, rival.expected, settings.with_profiles)
    reading_ms = 1e3 * (package / "weights.bin").stat().st_size / bytes_per_second()
    return replace(result, more={SHARE: reading_ms / result.ours_ms})


def tables(settings: Settings) -> list[Table]:
    workshop = settings.workshop
    package = Package(
        workshop, workshop.export("gpt2"), "cuda", ("--target=cuda", "--compute=f16", "--kv-cache")
    )
    module, saving = module_task(settings, "gpt2")
    rows = [
        Row(
            f"after {length}",
            [package],
            Task(f"PyTorch's gpt2 after {length}", rival, (settings, module, length), (saving,), seconds=40),
            functools.partial(measure, settings, package.path, length),
        )
        for length in PROMPTS
    ]
    return [Table("A GPT-2 token", rows, usual_tolerance(True), settings.with_peer, [SHARE])]
