import ctypes
import functools
import os
import sys
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _c_api as c
from ._errors import CompileError
from ._package_files import PackageFiles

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

    The compiler runs in this process, without the GIL.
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

    contents = model if isinstance(model, bytes) else None
    source = "model.onnx" if isinstance(model, bytes) else Path(model).absolute()
    with ExitStack() as files:
        for input_name, value in (constants or {}).items():
            file = files.enter_context(tempfile.NamedTemporaryFile(prefix="ingot-", suffix=".npy"))
            np.save(file.name, np.asarray(value))
            arguments.append(f"--const={input_name}={file.name}")
        _call(_library().ingot_compile, [source, "-o", package, *arguments, *flags], contents)
    return Path(package)


def compile_cached(model: Path | bytes, flags: Sequence[str]) -> PackageFiles:
    path, contents = ("", model) if isinstance(model, bytes) else (model, None)
    call = _call(_library().ingot_compile_cached, [path, *flags], contents)
    owner = ctypes.c_void_p(call.owner)
    finalizer: Any = weakref.finalize(owner, _library().ingot_release_files, ctypes.c_void_p(call.owner))
    finalizer.atexit = False
    files = {}
    for file in call.files[: call.file_count]:
        view: Any = (ctypes.c_uint8 * file.bytes).from_address(file.contents)
        view.owner = owner
        files[os.fsdecode(file.path)] = view
    return PackageFiles(files)


def provider_library() -> Path:
    """The plugin for `onnxruntime.register_execution_provider_library`."""
    return EXECUTABLE.resolve().parents[1] / "lib/ingot/libingot.so"


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(str(provider_library()))


def _call(entry: Any, arguments: Sequence[str | os.PathLike[str]], contents: bytes | None) -> c.CompileCall:
    words = [os.fsencode(argument) for argument in arguments]
    if any(b"\0" in word for word in words):
        raise ValueError("embedded null byte")
    call = c.CompileCall((ctypes.c_char_p * len(words))(*words), len(words), contents, len(contents or b""))
    status = c.compile_with(entry, call)
    messages = call.messages.decode(errors="replace")
    if status != 0:
        raise CompileError(messages.removeprefix("error: ").strip())
    if sys.stderr:
        sys.stderr.write(messages)
    return call
