"""One GPT-2 token in float16, against torch.compile replayed as a CUDA graph.

Ours is a whole call from Python, with host arrays and a growing cache. PyTorch only replays one length.
"""

import statistics
import time
from pathlib import Path

import numpy as np
import torch

import ingot
from models import gpt2
from models.decoder import Decoder, write_decoder
from models.request import Request

from .race import ROUNDS, Race, graph_engine, report, seconds_per_call, usual_tolerance

PROMPTS = (128, 900)
TOKENS = 32


def step(session: ingot.Session, ids: torch.Tensor, first: int, end: int) -> torch.Tensor:
    feed = {
        "input_ids": ids.numpy()[:, first:end],
        "attention_mask": np.ones((1, end), np.int64),
        "position_ids": np.arange(first, end)[None],
    }
    return torch.from_numpy(session.run(None, feed)[0])


def measure(session: ingot.Session, model: Decoder, length: int) -> Race:
    ids, mask, positions, *empty = gpt2.SIZES.example(1, length + TOKENS, 0, length)
    prompt = [tensor[:, :length].cuda() for tensor in (ids, mask, positions)]
    _, *cache = model.float()(*prompt, *(tensor.cuda() for tensor in empty))
    token = [tensor.cuda() for tensor in (ids[:, [length]], mask[:, : length + 1], positions[:, [length]])]
    expected = model(*token, *cache)[0].cpu()
    compiled = torch.compile(model.half(), dynamic=False)
    theirs = graph_engine(
        lambda *inputs: compiled(*inputs)[0], [*token, *(tensor.half() for tensor in cache)]
    )

    session.reset()
    step(session, ids, 0, length)
    seconds_per_call(theirs, 1)
    results = (step(session, ids, length, length + 1), theirs.result().float().cpu())
    errors = [float((result - expected).norm() / expected.norm()) for result in results]

    def generate() -> float:
        session.rewind(length)
        start = time.perf_counter()
        for position in range(length, length + TOKENS):
            step(session, ids, position, position + 1)
        return (time.perf_counter() - start) / TOKENS

    rounds = [(generate(), seconds_per_call(theirs, TOKENS)) for _ in range(ROUNDS)]
    ours_ms, theirs_ms = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
    return Race(f"after {length}", ours_ms, theirs_ms, *errors)


def bytes_per_second() -> float:
    numbers = torch.ones(1 << 28, device="cuda")
    summing = graph_engine(torch.sum, [numbers])
    return float(numbers.nbytes / min(seconds_per_call(summing, 10) for _ in range(3)))


def run(scratch: Path) -> bool:
    request = Request("gpt2", seeded=True, exporter="torchscript")
    model = gpt2.build(request)
    write_decoder(model, gpt2.SIZES, request, scratch / "gpt2.onnx")
    session = ingot.Session(
        ingot.compile(scratch / "gpt2.onnx", scratch / "gpt2", target="cuda", compute="f16", kv_cache=True)
    )
    model.config._attn_implementation = "sdpa"
    races = [measure(session, Decoder(model).cuda(), length) for length in PROMPTS]
    is_right = report("A GPT-2 token", races, usual_tolerance(True))
    bandwidth = bytes_per_second()
    reading_ms = 1e3 * (scratch / "gpt2/weights.bin").stat().st_size / bandwidth
    shares = " and ".join(f"{reading_ms / race.ours_ms:.0%}" for race in races)
    print(f"Our weights are read at {shares} of the card's {bandwidth / 1e9:.0f} GB/s.")
    return is_right
