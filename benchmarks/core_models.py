"""Compiles the core models with free shapes, and prints a table of their speed beside ONNX Runtime's.

Flags that are not listed here go to `ingot compile`: for example, --cpu x86-64-v3.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
INGOT = ROOT / "build/bin/ingot"
THREADS = (1, 2)
MEGABYTE = 1e6


@dataclass(frozen=True)
class Workload:
    sizes: dict[str, int]
    #: Weights do not change the time, so these models need no download.
    seeded: bool = False

    def flags(self, flag: str) -> list[str]:
        return [f"{flag}={name}={size}" for name, size in self.sizes.items()]


WORKLOADS = {
    "resnet50": Workload({"batch": 1, "height": 224, "width": 224}),
    "mobilenetv2": Workload({"batch": 1}, seeded=True),
    "convnext_tiny": Workload({"batch": 1}, seeded=True),
    "minilm": Workload({"batch_size": 1, "sequence_length": 128}),
    "gpt2": Workload({"batch": 1, "sequence": 1, "past": 128, "total": 129}),
}

HEADINGS = [
    "Model",
    *(heading for n in THREADS for heading in (f"{n} thread{'s' * (n > 1)}: ours / theirs, ms", "Speedup")),
    "Free / pinned time",
    "Launches",
    "Compile, s",
    "Peak / file, MB",
    "Error",
]


def run(*command: str | Path) -> tuple[str, int]:
    """Gives a command's output and its peak memory in bytes. One that fails has already said why."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return output, usage.ru_maxrss * 1024


def measure(name: str, arguments: argparse.Namespace, compile_flags: list[str], scratch: Path) -> list[str]:
    workload = WORKLOADS[name]
    seeded = ["--seeded"] if arguments.seeded or workload.seeded else []
    model = Path(run(ROOT / "dev", "model", name, *seeded)[0].strip())
    free, pinned = scratch / "free", scratch / "pinned"
    report, peak_bytes = run(INGOT, "compile", model, "-o", free, "--json", *compile_flags)
    compiled = json.loads(report)
    run(INGOT, "compile", model, "-o", pinned, *workload.flags("--dim"), *compile_flags)
    os.sync()  # Writing the packages to disk would disturb the timing.

    def bench(threads: int, *peer: str | Path) -> Any:
        flags = [f"--threads={threads}", f"--seconds={arguments.seconds}", *workload.flags("--size")]
        return json.loads(run(INGOT, "bench", free, *flags, "--json", "--vs", *peer)[0])

    races = [bench(threads, "onnxruntime", "--vs-model", model) for threads in THREADS]
    return [
        name,
        *(cell for race in races for cell in race_cells(race)),
        f"{1 / bench(1, pinned)['speedup']:.2f}",
        str(compiled["launches"]),
        f"{compiled['seconds']:.1f}",
        f"{peak_bytes / MEGABYTE:.0f} / {model.stat().st_size / MEGABYTE:.0f}",
        f"{max(race['error'] for race in races):.0e}",
    ]


def race_cells(race: Any) -> list[str]:
    times = (f"{race[engine]['median_ms']:.3g}" for engine in ("ingot", "onnxruntime"))
    return [" / ".join(times), f"{race['speedup']:.2f}"]


def print_row(cells: Sequence[str]) -> None:
    """As Markdown, and at once: a row takes half a minute."""
    name = cells[0].ljust(max(map(len, WORKLOADS)))
    figures = (cell.rjust(len(heading)) for cell, heading in zip(cells[1:], HEADINGS[1:], strict=True))
    print("|", " | ".join([name, *figures]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("--models", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="default: all")
    parser.add_argument(
        "--seeded", action="store_true", help="generate every model's weights; needs no network"
    )
    parser.add_argument("--seconds", type=float, default=2, help="for each engine in each race (default: 2)")
    arguments, compile_flags = parser.parse_known_args()
    print_row(HEADINGS)
    print_row(["---"] + ["--:"] * (len(HEADINGS) - 1))
    for name in arguments.models:
        with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
            print_row(measure(name, arguments, compile_flags, Path(scratch)))


if __name__ == "__main__":
    main()
