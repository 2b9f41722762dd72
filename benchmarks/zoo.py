"""Prints the speed of many architectures beside ONNX Runtime's, worst first, with free sizes."""

import argparse
import json
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from matplotlib.figure import Figure

from benchmarks import peer
from benchmarks.charts import save_chart
from benchmarks.commands import INGOT, ROOT, model_paths
from benchmarks.tables import print_headings, print_row
from models.zoo import ZOO

SIZES = {"batch": 1, "tokens": 128, "samples": 48_000}


@dataclass
class Race:
    library: str
    model: str
    ms: float
    speedup: float


def race(name: str, model: Path, arguments: argparse.Namespace) -> Race | None:
    """Nothing, if the model is refused or the engines' results differ."""
    inputs = onnx.load(model).graph.input
    free = {size.dim_param for value in inputs for size in value.type.tensor_type.shape.dim}
    flags = [f"--size={symbol}={size}" for symbol, size in SIZES.items() if symbol in free]
    # With --size, one command would also make the kernels for those sizes alone.
    package = ROOT / "build/zoo/package"
    peers = ["--vs=onnxruntime", f"--vs-model={model}", f"--onnxruntime={peer.library()}"]
    timing = [f"--threads={arguments.threads}", f"--seconds={arguments.seconds}", "--json"]
    try:
        subprocess.check_output(
            [INGOT, "compile", model, "-o", package, *["--option=split=0"] * arguments.vectors_only]
        )
        result = json.loads(subprocess.check_output([INGOT, "bench", package, *flags, *peers, *timing]))
    except subprocess.CalledProcessError:
        return None
    library, _, member = name.partition(".")
    print(f"{name}: {result['speedup']:.2f}", file=sys.stderr, flush=True)
    return Race(library, member, result["ingot"]["median_ms"], result["speedup"])


def draw_spread(races: dict[str, list[Race]], title: str, path: Path) -> None:
    figure = Figure(figsize=(9, 0.8 + 1.0 * len(races)), layout="constrained")
    axes = figure.subplots()
    labels = []
    for row, (library, members) in enumerate(races.items()):
        speedups = [member.speedup for member in members]
        # Steps of the golden ratio keep neighbours apart.
        heights = row + 0.6 * (np.arange(len(speedups)) * 0.618 % 1 - 0.5)
        axes.scatter(speedups, heights, s=16, color="#d9730d", linewidths=0)
        labels.append(f"{len(speedups)} of {library}\nmean {statistics.geometric_mean(speedups):.2f}")
    axes.axvline(1, color="#2f6fb5")
    axes.set_xscale("log")
    axes.set_xticks([1, 1.25, 1.5, 2, 3, 4], ["1", "1.25", "1.5", "2", "3", "4"])
    axes.minorticks_off()
    axes.set_yticks(range(len(races)), labels)
    axes.invert_yaxis()
    axes.set_title(title, loc="left", fontsize=10)
    axes.tick_params(length=0)
    axes.spines[["left", "right", "top"]].set_visible(False)
    save_chart(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench zoo", description=__doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        default=[f"{library}.{member}" for library, members in ZOO.items() for member in members],
        metavar="LIBRARY.NAME",
        help="any of timm's models or transformers' model types; default: one of each family",
    )
    parser.add_argument("--threads", type=int, default=1, help="default: 1")
    parser.add_argument("--seconds", type=float, default=1, help="for each engine in each race (default: 1)")
    parser.add_argument("--vectors-only", action="store_true", help="leave out the matrix unit")
    parser.add_argument("--chart", type=Path, default=ROOT / "build/zoo.svg", help="default: build/zoo.svg")
    arguments = parser.parse_args()
    paths = model_paths(arguments.models, seeded=True)
    outcomes = {name: race(name, path, arguments) for name, path in zip(arguments.models, paths, strict=True)}
    races = sorted(filter(None, outcomes.values()), key=lambda each: each.speedup)
    libraries = {name: members for name in ZOO if (members := [r for r in races if r.library == name])}
    print_headings(["Model", "ms", f"Speedup over {peer.TITLE}"])
    for each in races:
        print_row([f"{each.library}.{each.model}", f"{each.ms:.3g}", f"{each.speedup:.2f}"])
    for library, members in libraries.items():
        mean = statistics.geometric_mean(member.speedup for member in members)
        print_row([f"Geometric mean of {len(members)} of {library}", "", f"{mean:.2f}"])
    title = f"Speed as a multiple of {peer.TITLE}'s: float32, batch 1, threads: {arguments.threads}"
    draw_spread(libraries, title, arguments.chart)
    if failures := [name for name, outcome in outcomes.items() if not outcome]:
        sys.exit(f"failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
