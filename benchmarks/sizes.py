"""Prints the speed and the compile time of a package with free sizes beside one pinned to each size.

For the CPU it also times narrow calls of models whose sizes are all free, beside ONNX Runtime.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import peer
from benchmarks.commands import INGOT
from benchmarks.packages import Package, Workshop, run, target_flags
from benchmarks.pool import Failure, Pool, Task
from benchmarks.tables import print_headings, print_row
from models import cache

BATCHES, LENGTHS = (1, 4, 32), (16, 128, 2048)
#: The first size is the one that varies.
SIZES = {
    "resnet50": [{"batch": batch, "height": 224, "width": 224} for batch in BATCHES],
    "efficientnet_b0": [{"batch": batch} for batch in BATCHES],
    "vit_base": [{"batch": batch} for batch in BATCHES],
    "bert_long": [{"sequence_length": length, "batch_size": 1} for length in LENGTHS],
}
NARROW = "narrow"
MODELS = [*SIZES, NARROW]
GRAPHS = {
    "MatMul": "product (float[m, k] a, float[k, n] b) => (float[m, n] y) { y = MatMul(a, b) }",
    "Add": "sum (float[m, n] a, float[m, n] b) => (float[m, n] y) { y = Add(a, b) }",
    # Either operand may broadcast along either axis.
    "Broadcast": "sum (float[m, n] a, float[p, q] b) => (float[r, s] y) { y = Add(a, b) }",
}
NARROW_CALLS = [
    ("MatMul 4 x 200,000 x 4", "MatMul", {"m": 4, "k": 200_000, "n": 4}),
    ("MatMul 4,096 x 4,096 x 1", "MatMul", {"m": 4096, "k": 4096, "n": 1}),
    ("Add of two [1M, 1]", "Add", {"m": 10**6, "n": 1}),
    ("The same, with each size named apart", "Broadcast", {"m": 10**6, "n": 1, "p": 10**6, "q": 1}),
]
TIMEOUT_SECONDS = 600
#: Both packages round, each in its own order, and EfficientNet magnifies that the most.
HALVES_TOLERANCE = 3e-2


@dataclass(frozen=True)
class Comparison:
    name: str
    free: Package
    sizes: dict[str, int]
    #: Without one, the peer is ONNX Runtime.
    pinned: Package | None = None

    def tasks(self) -> list[Task]:
        return [package.task() for package in (self.free, self.pinned) if package]

    def bench(self, flags: Sequence[str]) -> Any:
        """The command compares the outputs, and then alternates between the two."""
        command: list[str | Path] = [self.free.workshop.compiler, "bench", self.free.path, "--json", *flags]
        command += [f"--size={name}={size}" for name, size in self.sizes.items()]
        if "--compute=f16" in self.free.flags:
            command.append(f"--max-error={HALVES_TOLERANCE}")
        if self.pinned:
            command += ["--vs", self.pinned.path]
        else:
            command += [
                "--vs=onnxruntime",
                "--vs-model",
                self.free.model.path,
                "--onnxruntime",
                peer.library(),
            ]
        return json.loads(run("timeout", str(TIMEOUT_SECONDS), *command)[0])

    def cells(self, report: Any) -> list[str]:
        milliseconds = report["ingot"]["median_ms"]
        cells = [f"{milliseconds:.3g}", f"{milliseconds * report['speedup']:.3g}", f"{report['speedup']:.2f}"]
        if not self.pinned:
            return cells
        free, pinned = (package.cost().processor_seconds for package in (self.free, self.pinned))
        return [*cells, f"{free:.1f} / {pinned:.1f}", f"{free / pinned:.2f}"]


Tables = dict[str, list[Comparison]]


def tables(workshop: Workshop, models: Sequence[str], targets: Sequence[str]) -> Tables:
    found: Tables = {}
    for target in targets:
        for name in (name for name in SIZES if name in models):
            free = Package(workshop, workshop.export(name), target, target_flags(target))
            found.setdefault(f"Free against pinned, {target}", []).extend(
                Comparison(
                    "{}, {} {}".format(name, *next(iter(sizes.items()))), free, sizes, free.pinned(sizes)
                )
                for sizes in SIZES[name]
            )
    if "cpu" in targets and NARROW in models:
        found[f"Against {peer.TITLE}"] = [
            Comparison(
                name,
                Package(workshop, workshop.written(graph, GRAPHS[graph]), "cpu", target_flags("cpu")),
                sizes,
            )
            for name, graph, sizes in NARROW_CALLS
        ]
    return found


def tasks(tables: Tables) -> list[Task]:
    return [task for rows in tables.values() for row in rows for task in row.tasks()]


def print_tables(
    tables: Tables, pool: Pool, seconds: float, record: Callable[[str, Any], None] | None
) -> bool:
    """Says whether every row ran and was right. `record` takes each report, with its launches' times."""
    flags = ["--threads=1", f"--seconds={seconds}", *["--kernels"] * (record is not None)]
    passed = True
    for title, rows in tables.items():
        print()
        against_pinned = ["Pinned, ms", "Free / pinned speed", "Compile, processor s", "Free / pinned"]
        print_headings(
            [title, "Free, ms", *(against_pinned if rows[0].pinned else ["Theirs, ms", "Speedup"])]
        )
        for row in rows:
            try:
                if not pool.has_done(row.tasks()):
                    raise Failure("it could not be prepared")
                report = row.bench(flags)
            except Failure as failure:
                print(f"FAIL {row.name}: {failure}", flush=True)
                passed = False
                continue
            print_row([row.name, *row.cells(report)])
            if record:
                record(f"{title}: {row.name}", report)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev bench sizes",
        description=__doc__,
        epilog="Other flags go to `ingot compile`.",
        allow_abbrev=False,
    )
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--targets", nargs="+", choices=["cpu", "cuda", "opencl"], default=["cpu"])
    parser.add_argument("--seconds", type=float, default=1, help="to time each package (default: 1)")
    parser.add_argument("--ingot", type=Path, default=INGOT, metavar="PATH", help="default: this checkout's")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory(prefix="ingot-") as scratch, Pool() as pool:
        workshop = Workshop(arguments.ingot, cache.default_directory(), Path(scratch), tuple(flags))
        chosen = tables(workshop, arguments.models, arguments.targets)
        pool.prepare(tasks(chosen))
        os.sync()  # Writing the packages to disk would disturb the timing.
        passed = print_tables(chosen, pool, arguments.seconds, None)
    raise SystemExit(0 if passed else "Some rows failed.")


if __name__ == "__main__":
    main()
