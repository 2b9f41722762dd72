"""Prints the speed of --target wasm beside native kernels with 128-bit vectors, and the size of its code."""

import argparse
import platform
import shlex
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

import ingot
from benchmarks.tables import print_headings, print_row
from benchmarks.workloads import add_model_flags, chosen_workloads, feed_for

from .hosts import CHROMIUM, Host, WebSession, chromium, node

ROUNDS = 5
#: A host first compiles each function in haste, and does better once it has run for a while.
WARM_CALLS = 10
NARROW = ["--cpu=x86-64-v2"] if platform.machine() == "x86_64" else []


def race(native: ingot.Session, sessions: list[WebSession], feed: dict[str, Any]) -> list[float]:
    """The median seconds of each, with the native one first."""
    expected = native.run(None, feed)[0]
    for session in sessions:
        error = np.linalg.norm(session.run(feed)[0] - expected) / np.linalg.norm(expected)
        if not error < 1e-3:
            raise SystemExit(f"WebAssembly's result is off by {error}")
        session.repeat(WARM_CALLS)

    def repeat_natively(calls: int) -> list[float]:
        times = [time.perf_counter()]
        for _ in range(calls):
            native.run(None, feed)
            times.append(time.perf_counter())
        return list(np.diff(times))

    repeats = [repeat_natively, *(session.repeat for session in sessions)]
    rounds = [[repeat(4) for repeat in repeats] for _ in range(ROUNDS)]
    return [statistics.median(np.concatenate(seconds)) for seconds in zip(*rounds, strict=True)]


def code_bytes(package: Path) -> int:
    """What a page downloads beside the schedule and the weights: one of the modules, and the scripts."""
    module = max(file.stat().st_size for file in package.glob("kernels/*.wasm"))
    return module + sum(file.stat().st_size for file in package.rglob("*.mjs"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench web", description=__doc__)
    add_model_flags(parser)
    parser.add_argument("--threads", type=int, default=1, help="default: 1")
    parser.add_argument("--node", default="node", metavar="COMMAND", help="default: node")
    parser.add_argument("--flags", nargs=argparse.REMAINDER, default=[], help="the rest go to --target wasm")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ingot-")))
        hosts: dict[str, Host] = {"Node": stack.enter_context(node(shlex.split(arguments.node)))}
        if CHROMIUM:
            hosts["Chromium"] = stack.enter_context(chromium(scratch))
        print_headings(["Model", "Native, ms", *(f"Speed in {name}" for name in hosts), "Code, KB"])
        for workload in chosen_workloads(arguments):
            model, folder = workload.path(arguments.seeded), scratch / workload.recipe
            native = ingot.Session(
                ingot.compile(model, folder / "native", flags=NARROW), threads=arguments.threads
            )
            package = ingot.compile(model, folder / "wasm", flags=["--target=wasm", *arguments.flags])
            with ExitStack() as opened:
                sessions = [
                    opened.enter_context(WebSession(host, package, arguments.threads))
                    for host in hosts.values()
                ]
                own, *others = race(native, sessions, feed_for(native, workload.sizes()))
            ratios = [f"{own / seconds:.2f}" for seconds in others]
            print_row([workload.title, f"{own * 1e3:.1f}", *ratios, f"{code_bytes(package) / 1e3:.0f}"])


if __name__ == "__main__":
    main()
