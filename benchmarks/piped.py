"""Talks to tests/e2e/apps/run_piped.cpp, which runs a package on a machine that Python cannot be in."""

import io
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.commands import ROOT

SOURCE = ROOT / "tests/e2e/apps/run_piped.cpp"
Command = Sequence[str | Path]


def build(compiler: Command, package: Path, program: Path, *flags: str | Path) -> Path:
    """With the runtime that a package carries."""
    sources = [SOURCE, *package.glob("runtime/*.cpp")]
    warnings = ["-Wall", "-Wextra", "-Werror"]
    subprocess.run(
        [
            *compiler,
            "-std=c++17",
            "-O1",
            *warnings,
            "-I",
            package / "include",
            *sources,
            *flags,
            "-o",
            program,
        ],
        check=True,
    )
    return program


def run(
    command: Command,
    inputs: Iterable[NDArray[Any]],
    dtypes: Iterable[Any],
    environment: Mapping[str, str] | None = None,
) -> tuple[list[NDArray[Any]], list[float]]:
    """Gives the outputs, and the seconds of each further call."""
    piped = b"".join(np.array([x.ndim, *x.shape, x.nbytes], np.int64).tobytes() + x.tobytes() for x in inputs)
    result = subprocess.run(command, input=piped, capture_output=True, timeout=600, env=environment)
    if result.returncode != 0:
        raise RuntimeError(result.stderr.decode(errors="replace"))
    stream = io.BytesIO(result.stdout)
    outputs = [_read(stream, dtype) for dtype in dtypes]
    return outputs, list(np.frombuffer(stream.read(), np.int64) / 1e9)


def _read(stream: io.BytesIO, dtype: Any) -> NDArray[Any]:
    [rank] = np.frombuffer(stream.read(8), np.int64)
    *shape, length = np.frombuffer(stream.read(8 * (rank + 1)), np.int64)
    return np.frombuffer(stream.read(length), dtype).reshape(shape)
