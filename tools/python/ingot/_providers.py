"""ONNX Runtime's names for where a model runs, and the functions of its module that programs call."""

import ctypes
import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ._native import VERSION
from ._options import refuse

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
Providers = Sequence[str | tuple[str, Mapping[str, Any]]]
#: The options of each provider that a session uses.
Chosen = dict[str, dict[str, str]]
#: For the sessions that are made from now on.
seed: int | None = None


@functools.cache
def _has_cuda_driver() -> bool:
    """Loading it is not starting it, which would leave forked children without a GPU."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if _has_cuda_driver() else [CPU]


def get_device() -> str:
    return "GPU" if _has_cuda_driver() else "CPU"


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Ingot {VERSION}"


def set_seed(value: int) -> None:
    global seed
    seed = value % 2**64


def do_nothing(*arguments: Any, **keywords: Any) -> None:
    """Ingot has no log, no telemetry and no libraries to preload."""


def choose(providers: Providers | None, options: Sequence[Mapping[str, Any]] | None) -> Chosen:
    """The first that is available, and then the CPU, each with its options."""
    providers = [providers] if isinstance(providers, str) else providers or []
    if options and len(options) != len(providers):
        raise ValueError("providers and provider_options must be of one length")
    for entry, listed in zip(providers, options or [{}] * len(providers), strict=True):
        name, given = (entry, listed) if isinstance(entry, str) else entry
        if name == CPU:
            break
        if name == CUDA and _has_cuda_driver():
            if "user_compute_stream" in given:
                refuse("user_compute_stream")
            return {CUDA: {"device_id": "0"} | {key: str(value) for key, value in given.items()}, CPU: {}}
        warnings.warn(
            f"{name} is not available; there are {', '.join(get_available_providers())}", stacklevel=4
        )
    return {CPU: {}}
