"""Compiles ONNX models ahead of time, and runs the packages.

>>> package = ingot.compile("model.onnx", "package")
>>> outputs = ingot.Session(package).run(None, {"x": array})
"""

from ._compiler import compile
from ._device_array import DeviceArray
from ._errors import Cancelled, CompileError, Error, InputError, PromptError
from ._generator import Generator
from ._ports import Port
from ._session import Call, Session

__all__ = [
    "Call",
    "Cancelled",
    "CompileError",
    "DeviceArray",
    "Error",
    "Generator",
    "InputError",
    "Port",
    "PromptError",
    "Session",
    "compile",
]
