"""Prints the speed of a package for Windows under Wine, beside the same program on Linux."""

import argparse
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import ingot
from benchmarks import piped
from benchmarks.tables import print_headings, print_row
from benchmarks.workloads import add_model_flags, chosen_workloads, feed_for

MINGW = "x86_64-w64-mingw32-g++-posix"
ROUNDS, CALLS = 5, 20


@contextmanager
def wine_environment(folder: Path) -> Iterator[dict[str, str]]:
    """A Windows of its own, which is left running between programs and offers to download nothing."""
    settings = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml=", "LC_ALL": "C.UTF-8"}
    environment = {**os.environ, **settings, "WINEPREFIX": str(folder)}
    folder.mkdir(exist_ok=True)
    for command in ["wineserver", "--persistent"], ["wine", "wineboot", "--init"]:
        subprocess.run(
            command, env=environment, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
    try:
        yield environment
    finally:
        subprocess.run(["wineserver", "--kill"], env=environment)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench wine", description=__doc__)
    add_model_flags(parser)
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="ingot-") as scratch,
        wine_environment(Path(scratch, "wine")) as environment,
    ):
        programs = Path(scratch, "run"), Path(scratch, "run.exe")
        print_headings(["Model", "Linux, ms", "Speed under Wine"])
        for workload in chosen_workloads(arguments):
            model = workload.path(arguments.seeded)
            linux = ingot.compile(model, Path(scratch, "linux"))
            windows = ingot.compile(
                model, Path(scratch, "windows"), flags=["--triple=x86_64-w64-windows-gnu"]
            )
            if not programs[0].exists():
                piped.build(["c++"], linux, programs[0], "-pthread", "-ldl")
                piped.build([MINGW], windows, programs[1], "-static")
            session = ingot.Session(linux)
            feed = feed_for(session, workload.sizes())
            expected = session.run(None, feed)
            seconds: tuple[list[float], list[float]] = [], []
            commands: list[piped.Command] = [[programs[0], linux], ["wine", programs[1], windows]]
            for command, own in list(zip(commands, seconds, strict=True)) * ROUNDS:
                counts = [str(arguments.threads), str(CALLS)]
                outputs, more = piped.run(
                    [*command, *counts], feed.values(), [x.dtype for x in expected], environment
                )
                np.testing.assert_allclose(outputs[0], expected[0], rtol=1e-3, atol=1e-4)
                own.extend(more)
            here, there = map(statistics.median, seconds)
            print_row([workload.title, f"{here * 1e3:.2f}", f"{here / there:.2f}"])


if __name__ == "__main__":
    main()
