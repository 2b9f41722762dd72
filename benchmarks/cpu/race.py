"""Times engines in turns. Each has a process of its own, so that they share no threads and one may crash."""

import multiprocessing
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from benchmarks.cpu.engines import ENGINES, Call, Job

BLOCKS = 8
# The start of a block refills the caches and wakes the workers, and is not counted.
WARM_UP_SHARE = 0.1
MAX_ERROR = 1e-4
PROCESSES = multiprocessing.get_context("spawn")


@dataclass(frozen=True)
class Timing:
    median_ms: float
    p99_ms: float
    calls: int
    error: float


#: A timing, or why there is none.
Outcome = Timing | str


def repeat_for(seconds: float, call: Call) -> list[float]:
    """At least once."""
    stamps = [time.perf_counter()]
    while stamps[-1] - stamps[0] <= seconds:
        call()
        stamps.append(time.perf_counter())
    return list(np.diff(stamps))


def wait_for_idle_workers() -> None:
    """Some engines spin for a fifth of a second after a call."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.0005:
            return


def serve(engine: str, job: Job, parent: Connection) -> None:
    """Sends the outputs or a cause, and then the times of each block that is asked for."""
    try:
        call = ENGINES[engine].open(job)
        outputs = [np.array(output) for output in call()]
    except Exception as error:
        return parent.send(f"{type(error).__name__}: {error}".splitlines()[0])
    parent.send(outputs)
    times = [0.0]
    while True:
        seconds = parent.recv()
        if times[-1] < seconds:  # A call that fills a block is its own warm-up.
            repeat_for(seconds * WARM_UP_SHARE, call)
        times = repeat_for(seconds, call)
        wait_for_idle_workers()
        parent.send(times)


def spin() -> None:
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive():
        sum(range(1_000_000))


@contextmanager
def running(targets: Sequence[tuple[Any, ...]]) -> Iterator[None]:
    """Each target is a function and its arguments."""
    processes = [PROCESSES.Process(target=function, args=arguments) for function, *arguments in targets]
    try:
        for process in processes:
            process.start()
        yield
    finally:
        for process in filter(lambda process: process.pid, processes):
            process.kill()
            process.join()


def relative_error(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    """For the worst output, the norm of the difference over the norm of the reference."""
    if [each.shape for each in actual] != [each.shape for each in expected]:
        return np.inf
    errors = [np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(actual, expected, strict=True)]
    return float(np.max(errors))


def judge(worker: Connection, expected: Sequence[Any]) -> float | str:
    """The error of its outputs, or why it cannot race."""
    answer: Any = "it crashed"
    with suppress(EOFError):
        answer = worker.recv()
    if isinstance(answer, str):
        return answer
    error = relative_error(answer, expected)
    return error if error <= MAX_ERROR else f"its outputs differ from the reference by {error:.0e}"


def time_in_turns(workers: dict[str, Connection], seconds: float) -> dict[str, list[float]]:
    """An engine whose calls are long sits out the rest once it has had several times its share."""
    times: dict[str, list[float]] = {engine: [] for engine in workers}
    for _ in range(BLOCKS):
        for engine, worker in workers.items():
            if len(times[engine]) < 3 or sum(times[engine]) < 2 * seconds:
                worker.send(seconds / BLOCKS)
                times[engine] += worker.recv()
    return times


def race(
    engines: Sequence[str], job: Job, expected: Sequence[Any], seconds: float, busy: int
) -> dict[str, Outcome]:
    """Only engines that give the expected outputs are timed. `busy` other processes spin meanwhile."""
    pipes = {engine: PROCESSES.Pipe() for engine in engines}
    with running([(serve, engine, job, theirs) for engine, (_, theirs) in pipes.items()]):
        for _, theirs in pipes.values():
            theirs.close()
        verdicts = {engine: judge(ours, expected) for engine, (ours, _) in pipes.items()}
        workers = {engine: pipes[engine][0] for engine in engines if not isinstance(verdicts[engine], str)}
        with running([(spin,)] * busy):
            times = time_in_turns(workers, seconds)

    def outcome(engine: str, verdict: float | str) -> Outcome:
        if isinstance(verdict, str):
            return verdict
        median, p99 = np.percentile(times[engine], [50, 99]) * 1e3
        return Timing(median, p99, len(times[engine]), verdict)

    return {engine: outcome(engine, verdict) for engine, verdict in verdicts.items()}
