"""The ONNX Runtime of this Python, which is the peer in every table for the CPU, from C++ too."""

from pathlib import Path
from typing import Any

import onnxruntime

TITLE = f"ONNX Runtime {onnxruntime.__version__}"


def library() -> Path:
    return next(Path(onnxruntime.__file__).with_name("capi").glob("libonnxruntime.so*"))


def open_session(model: Path | bytes, threads: int) -> Any:
    """With all its optimisations."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
