"""Prints what compiling each model takes, and what it costs to leave its dimensions free."""

import argparse
import json
import os
import tempfile
from pathlib import Path

from benchmarks.commands import INGOT, report, run
from benchmarks.tables import MEGABYTE, print_headings, print_row
from benchmarks.workloads import Workload, add_model_flags, chosen_workloads


def measure(workload: Workload, arguments: argparse.Namespace, flags: list[str], scratch: Path) -> list[str]:
    model, free, pinned = workload.path(arguments.seeded), scratch / "free", scratch / "pinned"
    output, peak_bytes = run(INGOT, "compile", model, "-o", free, "--json", *flags)
    compiled = json.loads(output)
    run(INGOT, "compile", model, "-o", pinned, *workload.flags("--dim"), *flags)
    os.sync()  # Writing the packages to disk would disturb the timing.
    timing = ["--threads=1", f"--seconds={arguments.seconds}", *workload.flags("--size")]
    return [
        workload.title,
        f"{compiled['seconds']:.1f}",
        f"{peak_bytes / MEGABYTE:.0f} / {model.stat().st_size / MEGABYTE:.0f}",
        str(compiled["launches"]),
        f"{1 / report('bench', free, *timing, '--vs', pinned)['speedup']:.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev bench compiling",
        description=__doc__,
        epilog="Other flags go to `ingot compile`.",
        allow_abbrev=False,
    )
    add_model_flags(parser)
    parser.add_argument("--seconds", type=float, default=1, help="to time each package (default: 1)")
    arguments, flags = parser.parse_known_args()
    print_headings(["Model", "Compile, s", "Peak / file, MB", "Launches", "Free / pinned time"])
    for workload in chosen_workloads(arguments):
        with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
            print_row(measure(workload, arguments, flags, Path(scratch)))


if __name__ == "__main__":
    main()
