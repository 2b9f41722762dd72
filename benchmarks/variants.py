"""Prints the speed of the C target and the AVX2 kernels beside this machine's own, on one thread."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from benchmarks.commands import INGOT, ROOT, report, run
from benchmarks.tables import print_headings, print_row
from benchmarks.workloads import add_model_flags, chosen_workloads

AVX2 = "--cpu=x86-64-v3"


def peak_flops(*flags: str) -> float:
    command = "profile", f"{ROOT}/examples/digits/digits.onnx", "--threads=1", "--seconds=0.01", *flags
    return float(max(report(*command)["roofline"]["flops_per_second"] for _ in range(2)))


def compile_with_plain_flags(model: Path, package: Path) -> None:
    """Puts a `cc` first on PATH that leaves -O2 -march=native, and takes back Ingot's other flags."""
    wrapper = package.with_name("cc")
    wrapper.write_text(
        f'#!/bin/sh\nexec "{shutil.which("cc")}" "$@" -march=native -fmath-errno -ftrapping-math\n'
    )
    wrapper.chmod(0o755)
    run(
        "env",
        f"PATH={wrapper.parent}:{os.environ['PATH']}",
        INGOT,
        "compile",
        model,
        "-o",
        package,
        "--target=c",
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench variants", description=__doc__)
    add_model_flags(parser)
    parser.add_argument("--seconds", type=float, default=1, help="to time each package (default: 1)")
    arguments = parser.parse_args()
    own_peak, avx2_peak = peak_flops(), peak_flops(AVX2)
    print(f"A core's peak is {own_peak / 1e9:.0f} GFLOP/s, and {avx2_peak / 1e9:.0f} with AVX2 alone.\n")
    print_headings(["Model", "Speed in C", "Speed with AVX2", "AVX2's share of peak over our own"])
    for workload in chosen_workloads(arguments):
        with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
            model = workload.path(arguments.seeded)
            own, c, avx2 = (Path(scratch, name) for name in ("own", "c", "avx2"))
            run(INGOT, "compile", model, "-o", own)
            run(INGOT, "compile", model, "-o", avx2, AVX2)
            compile_with_plain_flags(model, c)
            os.sync()
            timing = ["--threads=1", f"--seconds={arguments.seconds}", *workload.flags("--size")]
            in_c, with_avx2 = (report("bench", each, *timing, "--vs", own)["speedup"] for each in (c, avx2))
        ratios = in_c, with_avx2, with_avx2 * own_peak / avx2_peak
        print_row([workload.title, *(f"{ratio:.2f}" for ratio in ratios)])


if __name__ == "__main__":
    main()
