"""The runtime's C API, as ingot.h declares it. ctypes releases the GIL during each call."""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, ClassVar

from ._errors import Error, InputError

MAX_RANK = 16
UNKNOWN_SIZE = -1
_BAD_INPUT = 4


class _Sized(ctypes.Structure):
    _fields_: ClassVar[Sequence[Any]] = (("struct_size", c_size_t),)

    def __init__(self, **fields: Any) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **fields)


class Tensor(_Sized):
    _fields_ = (
        ("type", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("data", c_void_p),
        ("capacity", c_size_t),
    )


class Port(_Sized):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("dimension_names", c_char_p * MAX_RANK),
    )


class ModelOptions(_Sized):
    _fields_ = (
        ("folder", c_char_p),
        ("kernels", c_void_p),
        ("schedule", c_void_p),
        ("schedule_bytes", c_size_t),
        ("weights", c_void_p),
        ("weights_bytes", c_size_t),
    )


class SessionOptions(_Sized):
    _fields_ = (("threads", c_int32), ("parallel_for", c_void_p), ("parallel_for_context", c_void_p))


_library = ctypes.CDLL(str(Path(__file__).with_name("libingot_runtime.so")))


def _function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)((f"ingot_v1_{name}", _library))


def _raise_on_failure(status: int, *_: Any) -> None:
    if status != 0:
        raise (InputError if status == _BAD_INPUT else Error)(_last_error().decode(errors="replace"))


def _fallible(name: str, *parameters: Any) -> Any:
    function = _function(name, c_int32, *parameters)
    function.errcheck = _raise_on_failure
    return function


_CALL = (c_void_p, POINTER(Tensor), c_size_t, POINTER(Tensor), c_size_t)

_last_error = _function("last_error", c_char_p)
model_load = _fallible("model_load", POINTER(ModelOptions), POINTER(c_void_p))
model_release = _function("model_release", None, c_void_p)
model_input = _function("model_input", POINTER(Port), c_void_p, c_size_t)
model_output = _function("model_output", POINTER(Port), c_void_p, c_size_t)
session_create = _fallible("session_create", c_void_p, POINTER(SessionOptions), POINTER(c_void_p))
session_release = _function("session_release", None, c_void_p)
session_infer_shapes = _fallible("session_infer_shapes", *_CALL)
session_run = _fallible("session_run", *_CALL)
