"""Compiles ONNX models ahead of time, and runs the packages.

>>> package = ingot.compile("model.onnx", "package")
>>> outputs = ingot.Session(package).run(None, {"x": array})
"""

from ._compiler import compile
from ._errors import CompileError, Error, InputError
from ._session import Port, Session

__all__ = ["CompileError", "Error", "InputError", "Port", "Session", "compile"]
