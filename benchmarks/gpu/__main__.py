"""Checks and times the CUDA and OpenCL targets on an NVIDIA GPU.

Needs the ingot module, and torch, timm, transformers, onnx and onnxruntime. It downloads nothing.
"""

import argparse
import tempfile
from pathlib import Path

import onnx
import torch

from . import checks, decoder, lossy, matmuls, networks

PARTS = ["cases", "models", "sanitizer", "matmuls", "networks", "decoder", "lossy"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--onnx-cases",
        type=Path,
        default=Path(onnx.__path__[0], "backend/test/data"),
        metavar="DIR",
        help="the test data of onnx 1.22 (default: that of the installed onnx)",
    )
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", flush=True)
    networks.configure_torch()
    with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
        scratch = Path(folder)
        passed = [
            "cases" not in arguments.only or checks.cases(arguments.onnx_cases),
            "models" not in arguments.only or checks.models(scratch),
            "sanitizer" not in arguments.only or checks.sanitizer(scratch),
            "matmuls" not in arguments.only or matmuls.run(scratch),
            "networks" not in arguments.only or networks.run(scratch),
            "decoder" not in arguments.only or decoder.run(scratch),
            "lossy" not in arguments.only or lossy.run(scratch),
        ]
    raise SystemExit(0 if all(passed) else "Some results are wrong.")


if __name__ == "__main__":
    main()
