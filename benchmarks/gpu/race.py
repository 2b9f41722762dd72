"""Times a package beside PyTorch on one card, with inputs and outputs on the device."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

import ingot

ROUNDS = 7
ROUND_SECONDS = 0.03


@dataclass(frozen=True)
class Engine:
    call: Callable[[], object]
    #: Returns once every call so far has finished.
    wait: Callable[[], object]
    result: Callable[[], Tensor]


@dataclass(frozen=True)
class Race:
    name: str
    ours_ms: float
    theirs_ms: float
    error: float
    their_error: float

    @property
    def speedup(self) -> float:
        return self.theirs_ms / self.ours_ms


def package_engine(package: Path, feed: Mapping[str, Tensor]) -> Engine:
    session = ingot.Session(package)
    call = session.bind({name: session.to_device(tensor.cpu().numpy()) for name, tensor in feed.items()})
    return Engine(call, call.wait, lambda: torch.from_numpy(call.outputs[0].numpy()))


def graph_engine(function: Callable[..., Tensor], arguments: Sequence[Tensor]) -> Engine:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            function(*arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function(*arguments)
    # The closure keeps alive the tensors that the graph reads.
    return Engine(graph.replay, torch.cuda.synchronize, lambda: (function, arguments, result)[2])


def seconds_per_call(engine: Engine, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        engine.call()
    engine.wait()
    return (time.perf_counter() - start) / calls


def race(name: str, ours: Engine, theirs: Engine, expected: Tensor) -> Race:
    errors = []
    for engine in (ours, theirs):
        seconds_per_call(engine, 3)
        errors.append(float((engine.result().to(expected) - expected).norm() / expected.norm()))
    calls = max(3, round(ROUND_SECONDS / seconds_per_call(theirs, 3)))
    rounds = [[seconds_per_call(engine, calls) for engine in (ours, theirs)] for _ in range(ROUNDS)]
    ours_ms, theirs_ms = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
    return Race(name, ours_ms, theirs_ms, *errors)


def usual_tolerance(halves: bool) -> float:
    return 1e-2 if halves else 1e-4


def report(title: str, races: Sequence[Race], tolerance: float) -> bool:
    """Prints a table, and says whether every result was right."""
    print(f"\n| {title} | Ours, ms | Theirs, ms | Speedup | Our error | Theirs |\n| --- {'| --: ' * 5}|")
    for row in races:
        times = f"{row.ours_ms:.3g} | {row.theirs_ms:.3g} | {row.speedup:.2f}"
        verdict = "" if row.error <= tolerance else f", over {tolerance}"
        print(f"| {row.name} | {times} | {row.error:.1e}{verdict} | {row.their_error:.1e} |")
    mean = statistics.geometric_mean(row.speedup for row in races)
    print(f"| Geometric mean | | | {mean:.2f} | | |", flush=True)
    return all(row.error <= tolerance for row in races)
