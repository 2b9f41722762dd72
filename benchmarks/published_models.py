"""Prints a table of the published and quantised models' speed beside ONNX Runtime's, with free shapes."""

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from benchmarks import peer
from benchmarks.commands import model_path, report
from benchmarks.tables import print_headings, print_row
from benchmarks.workloads import add_seeded_flag
from models.published import SOURCES

RANDOM = np.random.default_rng(0)
TOKENS = RANDOM.integers(1000, 30000, (1, 128))


def noise(*shape: int) -> ArrayLike:
    return RANDOM.standard_normal(shape, np.float32) * 0.3


def page(side: int) -> ArrayLike:
    """Lines of marks. Where a detector finds no text, its output is little but rounding."""
    rows, columns = np.ogrid[:side, :side]
    ink = (RANDOM.random((side // 4, side // 4)) > 0.5).repeat(4, axis=0).repeat(4, axis=1)
    in_line = (rows % 48 < 24) & (columns % 24 < 16)
    return np.tile(np.where(ink & in_line, -1, 1).astype(np.float32), (1, 3, 1, 1))


# Each model's inputs, in its own order.
WORKLOADS: dict[str, list[ArrayLike]] = {
    "silero_vad": [noise(1, 576), np.zeros((2, 1, 128), np.float32), 16000],
    "ocr_detection": [page(640)],
    "ocr_recognition": [noise(1, 3, 48, 320)],
    "piper": [RANDOM.integers(14, 100, (1, 100)), [100], np.array([0, 1, 0], np.float32)],
    "vit_base": [noise(1, 3, 224, 224)],
    "whisper_tiny_encoder": [noise(1, 80, 3000)],
    "resnet50_int8": [noise(1, 3, 224, 224)],
    "resnet50_uint8": [noise(1, 3, 224, 224)],
    "minilm_int8": [TOKENS, np.ones_like(TOKENS), np.zeros_like(TOKENS)],
}


def race_cells(race: Any) -> list[str]:
    times = (f"{race[engine]['median_ms']:.3g}" for engine in ("ingot", "onnxruntime"))
    return [" / ".join(times), f"{race['speedup']:.2f}"]


def measure(name: str, arguments: argparse.Namespace, scratch: Path) -> list[str]:
    model = model_path(name, arguments.seeded and name not in SOURCES)
    report("compile", model, "-o", scratch / "package")
    files = [scratch / f"{k}.npy" for k in range(len(WORKLOADS[name]))]
    for file, values in zip(files, WORKLOADS[name], strict=True):
        np.save(file, values)
    os.sync()  # Writing the package to disk would disturb the timing.
    flags = ["--vs=onnxruntime", f"--vs-model={model}", f"--onnxruntime={peer.library()}"]
    flags.append(f"--seconds={arguments.seconds}")
    races = [
        report("bench", scratch / "package", *files, *flags, f"--threads={threads}") for threads in (1, 2)
    ]
    return [name, *(cell for race in races for cell in race_cells(race)), f"{races[0]['error']:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev bench published_models",
        description=__doc__,
        epilog=f"These are downloaded even with --seeded: {', '.join(SOURCES)}.",
    )
    parser.add_argument("--models", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="default: all")
    add_seeded_flag(parser)
    parser.add_argument("--seconds", type=float, default=2, help="for each engine in each race (default: 2)")
    arguments = parser.parse_args()
    print(f"Against {peer.TITLE}\n")
    print_headings(
        [
            "Model",
            "1 thread: ours / theirs, ms",
            "Speedup",
            "2 threads: ours / theirs, ms",
            "Speedup",
            "Error",
        ]
    )
    for name in arguments.models:
        with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
            print_row(measure(name, arguments, Path(scratch)))


if __name__ == "__main__":
    main()
