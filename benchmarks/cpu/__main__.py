"""Times models in float32 beside other engines, once their outputs agree, and draws the chart."""

import argparse
import importlib.util
import itertools
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from benchmarks.commands import ROOT, report
from benchmarks.cpu.engines import ENGINES, Job
from benchmarks.cpu.race import race
from benchmarks.cpu.results import Result, Setting, print_tables
from benchmarks.workloads import Workload, add_model_flags, chosen_workloads

ALWAYS = ["ingot", "onnxruntime"]


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="Other flags go to `ingot compile`.",
        allow_abbrev=False,
    )
    add_model_flags(parser)
    installed = [name for name, engine in ENGINES.items() if name not in ALWAYS and engine.version()]
    parser.add_argument(
        "--also",
        nargs="*",
        choices=installed,
        default=installed,
        help="the engines to time beside Ingot and ONNX Runtime (default: all that are installed)",
    )
    for flag, default, meaning in [
        ("--threads", [1, 2], "for each engine"),
        ("--batch", [1], "items in a call"),
        ("--busy", [0], "other processes that spin meanwhile"),
    ]:
        described = f"{meaning} (default: {' '.join(map(str, default))})"
        parser.add_argument(flag, nargs="+", type=int, default=default, metavar="N", help=described)
    parser.add_argument(
        "--seconds", type=float, default=1.5, help="for each engine in each race (default: 1.5)"
    )
    parser.add_argument(
        "--chart", type=Path, default=ROOT / "build/speed.svg", help="default: build/speed.svg"
    )
    return parser.parse_known_args()


def reference_session(model: Path) -> Any:
    """Without optimisations, which get some graphs wrong."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def example_call(model: Path, sizes: dict[str, int]) -> tuple[dict[str, Any], list[Any]]:
    """Inputs, and the outputs that they should give. Integers other than tokens are 1, which suits a mask."""
    session, random = reference_session(model), np.random.default_rng(0)
    feed: dict[str, Any] = {}
    for port in session.get_inputs():
        shape = [sizes.get(size, size) for size in port.shape]
        if port.type == "tensor(float)":
            feed[port.name] = random.standard_normal(shape, np.float32)
        else:
            feed[port.name] = random.integers(*(1000, 30000) if port.name == "input_ids" else (1, 2), shape)
    return feed, session.run(None, feed)


def floor_ms(package: Path, weight_bytes: int, *flags: str) -> float:
    """The longer of the model's arithmetic at the measured peak, and one reading of its weights."""
    profile = report("profile", package, "--seconds=0.01", *flags)
    work, roofline = profile["tree"], profile["roofline"]
    reading = min(weight_bytes, work["bytes"]) / roofline["bytes_per_second"]
    return float(1e3 * max(work["flops"] / roofline["flops_per_second"], reading))


def measure(
    workload: Workload, arguments: argparse.Namespace, flags: list[str], package: Path
) -> Iterator[Result]:
    model = workload.path(arguments.seeded)
    weight_bytes = report("compile", model, "-o", package, *flags)["weight_bytes"]
    os.sync()  # Writing the package to disk would disturb the timing.
    for batch in arguments.batch:
        sizes = workload.sizes(batch)
        feed, expected = example_call(model, sizes)
        for threads, busy in itertools.product(arguments.threads, arguments.busy):
            setting = Setting(threads, batch, busy)
            print(f"{workload.title}: {setting}", file=sys.stderr)
            job = Job(model, package, sizes, feed, threads)
            outcomes = race(ALWAYS + arguments.also, job, expected, arguments.seconds, busy)
            for engine in ALWAYS:
                if isinstance(outcomes[engine], str):
                    sys.exit(f"{ENGINES[engine].title} fails on {workload.title}: {outcomes[engine]}")
            floor = floor_ms(package, weight_bytes, f"--threads={threads}", *workload.flags("--size", batch))
            yield Result(workload.title, setting, outcomes, floor)


def main() -> None:
    arguments, flags = parse_arguments()
    results: list[Result] = []
    try:
        for workload in chosen_workloads(arguments):
            with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
                results += measure(workload, arguments, flags, Path(scratch))
    finally:
        print_tables(results)
    if importlib.util.find_spec("matplotlib"):
        from benchmarks.cpu.chart import draw_chart

        draw_chart(results, arguments.chart)
        print(f"The chart is {arguments.chart}", file=sys.stderr)


if __name__ == "__main__":
    main()
