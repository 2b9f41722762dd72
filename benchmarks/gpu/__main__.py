"""Checks and times the CUDA, OpenCL and WebGPU targets on an NVIDIA GPU.

Needs the ingot module, and torch, torchvision, timm, transformers, onnx and onnxruntime.
It downloads nothing.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import onnx
import torch

from benchmarks import sizes
from benchmarks.packages import Workshop
from benchmarks.pool import Pool
from ingot._compiler import EXECUTABLE

from . import attention, checks, decoder, generation, llama, lossy, matmuls, networks, peers, webgpu
from .settings import Settings
from .tables import Timekeeper

#: A kernel's fault loses the peers that its worker holds, so those that take long to compile are timed first.
RACES = {
    "llama": llama.tables,
    "generation": generation.tables,
    "networks": networks.tables,
    "decoder": decoder.tables,
    "attention": attention.tables,
    "matmuls": matmuls.tables,
    "lossy": lossy.tables,
    "webgpu": webgpu.tables,
}
PARTS = ["cases", "models", "sanitizer", *RACES, "sizes"]
SIZES_SECONDS = 0.15


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    models = list(dict.fromkeys([*networks.NETWORKS, *sizes.MODELS]))
    add(
        "--models", nargs="+", choices=models, help="for networks, lossy and sizes (default: each part's own)"
    )
    add(
        "--targets",
        nargs="+",
        choices=["cuda", "opencl", "cpu"],
        default=["cuda", "opencl"],
        help="for networks, matmuls and sizes, which alone takes cpu (default: cuda opencl)",
    )
    add("--pinned", action="store_true", help="also time each network with its sizes pinned")
    add("--layers", type=int, default=16, metavar="N", help="the Llama's depth (default: 16)")
    weights = list(llama.TOLERANCES)
    add("--weights", nargs="+", choices=weights, default=weights, help="the Llama's (default: both)")
    add("--without-peer", action="store_true", help="check the results, but time no peer in PyTorch")
    add("--keep", type=Path, metavar="DIR", help="keep exports and PyTorch's caches for later runs")
    add("--profiles", type=Path, metavar="FILE", help="write the time of each row's launches, as JSON")
    add(
        "--onnx-cases",
        type=Path,
        default=Path(onnx.__path__[0], "backend/test/data"),
        metavar="DIR",
        help="the test data of onnx 1.22 (default: that of the installed onnx)",
    )
    add(
        "--flags",
        nargs=argparse.REMAINDER,
        default=[],
        help="the rest go to the compiler, in the timed parts",
    )
    return parser.parse_args()


def configure_workers(kept: Path) -> None:
    os.environ.update(
        # There is a worker for each processor.
        OMP_NUM_THREADS="1",
        TORCHINDUCTOR_COMPILE_THREADS="1",
        TORCHINDUCTOR_CACHE_DIR=str(kept / "inductor"),
        TRITON_CACHE_DIR=str(kept / "triton"),
        # The most that the driver allows.
        CUDA_CACHE_MAXSIZE=str(1 << 32),
        # The tracer warns of every size that transformers compares.
        PYTHONWARNINGS="ignore",
    )


def time_parts(arguments: argparse.Namespace, workshop: Workshop) -> bool:
    settings = Settings(
        workshop,
        models=arguments.models and tuple(arguments.models),
        targets=tuple(arguments.targets),
        with_peer=not arguments.without_peer,
        with_pinned=arguments.pinned,
        with_profiles=arguments.profiles is not None,
        layers=arguments.layers,
        weights=tuple(arguments.weights),
    )
    tables = [
        table for part in RACES if part in arguments.only for table in RACES[part](settings) if table.rows
    ]
    models = settings.chosen(sizes.MODELS) if "sizes" in arguments.only else []
    comparisons = sizes.tables(workshop, models, settings.targets)
    configure_workers(workshop.kept)
    with Pool(peers.tidy) as pool:
        tasks = [task for table in tables for row in table.rows for task in row.tasks()]
        pool.prepare([*tasks, *sizes.tasks(comparisons)])
        timekeeper = Timekeeper(pool, arguments.profiles)
        verdicts = [timekeeper.print_table(table) for table in tables]
        record = timekeeper.record if settings.with_profiles else None
        return sizes.print_tables(comparisons, pool, SIZES_SECONDS, record) and all(verdicts)


def main() -> None:
    arguments = parse_arguments()
    start = time.perf_counter()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", flush=True)
    with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
        scratch = Path(folder)
        kept = (arguments.keep or scratch).absolute()
        kept.mkdir(parents=True, exist_ok=True)
        passed = [
            "cases" not in arguments.only or checks.cases(arguments.onnx_cases),
            "models" not in arguments.only or checks.models(kept),
            "sanitizer" not in arguments.only or checks.sanitizer(kept),
            time_parts(arguments, Workshop(EXECUTABLE, kept, scratch, tuple(arguments.flags))),
        ]
    print(f"\nFinished in {time.perf_counter() - start:.0f} s.")
    raise SystemExit(0 if all(passed) else "Some rows failed, or their results are wrong.")


if __name__ == "__main__":
    main()
