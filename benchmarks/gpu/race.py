"""Times a package beside a peer on one card, with inputs and outputs on the device."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

import ingot

from .launches import time_launches

ROUNDS = 7
ROUND_SECONDS = 0.03


@dataclass(frozen=True)
class Engine:
    call: Callable[[], object]
    #: Returns once every call so far has finished.
    wait: Callable[[], object]
    result: Callable[[], Tensor]
    #: Times each launch of one of our packages.
    launches: Callable[[], list[dict[str, Any]]] = list


@dataclass(frozen=True)
class Race:
    ours_ms: float
    error: float
    theirs_ms: float | None = None
    their_error: float | None = None
    #: Further columns, by their headings.
    more: dict[str, float] = field(default_factory=dict)
    launches: list[dict[str, Any]] = field(default_factory=list)


def package_engine(package: Path, feed: Mapping[str, Tensor]) -> Engine:
    session = ingot.Session(package)
    call = session.bind({name: session.to_device(tensor.cpu().numpy()) for name, tensor in feed.items()})
    return Engine(
        call,
        call.wait,
        lambda: torch.from_numpy(np.asarray(call.outputs[0])),
        lambda: time_launches(package, session, call),
    )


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


def milliseconds(*engines: Engine) -> list[float]:
    """The medians of alternating rounds."""
    calls = [max(3, round(ROUND_SECONDS / seconds_per_call(engine, 3))) for engine in engines]
    rounds = [list(map(seconds_per_call, engines, calls)) for _ in range(ROUNDS)]
    return [1e3 * statistics.median(times) for times in zip(*rounds, strict=True)]


def error_of(engine: Engine, expected: Tensor) -> float:
    seconds_per_call(engine, 3)
    return float((engine.result().to(expected) - expected).norm() / expected.norm())


def race(ours: Engine, theirs: Engine | None, expected: Tensor, with_launches: bool) -> Race:
    engines = [ours, theirs] if theirs else [ours]
    error, *their_error = (error_of(engine, expected) for engine in engines)
    ours_ms, *theirs_ms = milliseconds(*engines)
    launches = ours.launches() if with_launches else []
    if not theirs:
        return Race(ours_ms, error, launches=launches)
    return Race(ours_ms, error, theirs_ms[0], their_error[0], launches=launches)


def usual_tolerance(halves: bool) -> float:
    return 1e-2 if halves else 1e-4
