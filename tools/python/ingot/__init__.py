"""Compiles ONNX models ahead of time, and runs the packages.

>>> package = ingot.compile("model.onnx", "package")
>>> outputs = ingot.Session(package).run(None, {"x": array})

A program that is written for ONNX Runtime needs only `import ingot as ort`.
"""

from ._call import Call
from ._compiler import compile, provider_library
from ._device_array import DeviceArray
from ._errors import Cancelled, CompileError, Error, InputError, PromptError, UnsupportedMachine
from ._generator import Generator
from ._inference_session import InferenceSession
from ._io_binding import IOBinding
from ._metadata import ModelMetadata
from ._native import VERSION
from ._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from ._ort_value import OrtValue
from ._ports import Port
from ._providers import (
    do_nothing,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    get_version_string,
    set_seed,
)
from ._session import Session

__version__ = VERSION
NodeArg = Port
disable_telemetry_events = enable_telemetry_events = preload_dlls = do_nothing
set_default_logger_severity = set_default_logger_verbosity = do_nothing

__all__ = [
    "Call",
    "Cancelled",
    "CompileError",
    "DeviceArray",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Generator",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InputError",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "Port",
    "PromptError",
    "RunOptions",
    "Session",
    "SessionOptions",
    "UnsupportedMachine",
    "compile",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "provider_library",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]
