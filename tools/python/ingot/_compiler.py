import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ._errors import CompileError

EXECUTABLE = Path(__file__).with_name("bin") / "ingot"


def compile(
    model: str | os.PathLike[str] | bytes,
    package: str | os.PathLike[str],
    *,
    target: str | None = None,
    cpu: str | None = None,
    gpu: str | None = None,
    weights: str | None = None,
    compute: str | None = None,
    name: str | None = None,
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    shapes: Mapping[str, Sequence[int | str]] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    states: Mapping[str, str] | None = None,
    kv_cache: bool = False,
    embed: bool = False,
    flags: Sequence[str] = (),
) -> Path:
    """Writes a package, as `ingot compile` does, and gives its path.

    `model` is an ONNX file or the contents of one. `dims` pins named dimensions, or bounds them with a pair;
    `shapes` replaces inputs' shapes; `constants` fixes inputs' values; `states` maps inputs to the
    outputs that become them. `flags` are any others of the command.
    """
    valued = {"target": target, "cpu": cpu, "gpu": gpu, "weights": weights, "compute": compute, "name": name}
    arguments = [f"--{flag}={value}" for flag, value in valued.items() if value is not None]
    for dimension, size in (dims or {}).items():
        arguments.append(f"--dim={dimension}={':'.join(map(str, np.atleast_1d(size)))}")
    for input_name, shape in (shapes or {}).items():
        arguments.append(f"--shape={input_name}={','.join(map(str, shape))}")
    arguments += [f"--state={source}={result}" for source, result in (states or {}).items()]
    if kv_cache:
        arguments.append("--kv-cache")
    if embed:
        arguments.append("--embed")

    with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
        for position, (input_name, value) in enumerate((constants or {}).items()):
            file = Path(scratch, f"{position}.npy")
            np.save(file, np.asarray(value))
            arguments.append(f"--const={input_name}={file}")
        source = Path(scratch, "model.onnx") if isinstance(model, bytes) else Path(model).absolute()
        if isinstance(model, bytes):
            source.write_bytes(model)
        _run(["compile", str(source), "-o", os.fspath(package), *arguments, *flags])
    return Path(package)


def _run(arguments: list[str]) -> None:
    result = subprocess.run([EXECUTABLE, *arguments], capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        message = result.stderr.removeprefix("error: ").strip()
        raise CompileError(message or f"the compiler ended with status {result.returncode}")
    sys.stderr.write(result.stderr)
