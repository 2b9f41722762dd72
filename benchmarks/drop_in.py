"""Prints what a program for ONNX Runtime gains from `import ingot as ort`, and from Ingot as a plugin."""

import argparse
import os
import statistics
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import ingot
from benchmarks import peer
from benchmarks.commands import ROOT
from benchmarks.tables import print_headings, print_row
from benchmarks.turns import ROUNDS, race_calls
from benchmarks.workloads import add_model_flags, chosen_workloads

START = """import sys, time, {0}
start = time.perf_counter()
{0}.InferenceSession(sys.argv[1])
print(time.perf_counter() - start)"""


def with_plugin(model: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_provider_for_devices(
        [each for each in onnxruntime.get_ep_devices() if each.ep_name == "Ingot"], {}
    )
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)


def feed_of(session: ingot.InferenceSession, sizes: dict[str, int]) -> dict[str, Any]:
    feed = {}
    for port in session.get_inputs():
        shape = [size if isinstance(size, int) else sizes[size or ""] for size in port.shape]
        values = np.random.default_rng(0).standard_normal(shape) if port.dtype.kind == "f" else np.ones(shape)
        feed[port.name] = values.astype(port.dtype)
    return feed


def seconds_to_start(module: str, model: Path) -> float:
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    command = [sys.executable, "-c", START.format(module), str(model)]
    return statistics.median(float(subprocess.check_output(command, env=environment)) for _ in range(5))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench drop_in", description=__doc__)
    add_model_flags(parser)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="default: 1 2")
    parser.add_argument("--seconds", type=float, default=1.5, help="to time each engine (default: 1.5)")
    arguments = parser.parse_args()
    onnxruntime.register_execution_provider_library("Ingot", str(ingot.provider_library()))
    print_headings(
        [
            "Model",
            "Threads",
            "One changed line, ms",
            f"Speedup over {peer.TITLE}",
            "The plugin's speed, as a multiple of that line's",
            "A second start, and the peer's, ms",
        ]
    )
    for workload in chosen_workloads(arguments):
        name, model = workload.title, workload.path(arguments.seeded)
        for threads in arguments.threads:
            ours = ingot.InferenceSession(model, ingot.SessionOptions(intra_op_num_threads=threads))
            feed = feed_of(ours, workload.sizes())
            sessions = [ours, with_plugin(model, threads), peer.open_session(model, threads)]
            *results, expected = (session.run(None, feed)[0] for session in sessions)
            if max(np.linalg.norm(each - expected) for each in results) > 1e-4 * np.linalg.norm(expected):
                sys.exit(f"the engines differ on {name}")
            once = timeit.timeit(partial(ours.run, None, feed), number=5) / 5
            bare, plugin, theirs = race_calls(sessions, feed, max(int(arguments.seconds / ROUNDS / once), 5))
            starts = ", ".join(
                f"{seconds_to_start(module, model) * 1e3:.0f}" for module in ("ingot", "onnxruntime")
            )
            print_row(
                [
                    name,
                    str(threads),
                    f"{bare * 1e3:.3g}",
                    f"{theirs / bare:.2f}",
                    f"{bare / plugin:.2f}",
                    starts,
                ]
            )


if __name__ == "__main__":
    main()
