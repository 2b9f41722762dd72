"""The runtime's C API, as ingot.h and generator.h declare it. ctypes releases the GIL during each call."""

import ctypes
import struct
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

from . import _native
from ._errors import ArgumentError, Cancelled, Error, InputError, UnsupportedMachine

MAX_RANK = 16
UNKNOWN_SIZE = -1
LABELS_OF_ELEMENTS, STRING_KEYS = 1, 2
HOST, DEVICE = range(2)
CPU, OPENCL, CUDA, WEBGPU = range(4)
#: On CUDA it is the default stream, which DLPack numbers alike.
SHARED_QUEUE = 1
_ERRORS: dict[int, type[Error]] = {1: ArgumentError, 3: UnsupportedMachine, 4: InputError, 8: Cancelled}


class _Sized(ctypes.Structure):
    def __init__(self, **fields: Any) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **fields)


class Tensor(_Sized):
    _fields_ = (
        ("struct_size", c_size_t),
        ("type", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("data", c_void_p),
        ("capacity", c_size_t),
        ("location", c_int64),
    )


class Port(_Sized):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("type", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("dimension_names", c_char_p * MAX_RANK),
        ("fallback", c_void_p),
        ("labels", POINTER(c_char_p)),
        ("label_count", c_size_t),
        ("label_role", c_int32),
        ("has_open_rank", c_int32),
    )


class File(ctypes.Structure):
    _fields_ = (("path", c_char_p), ("contents", c_void_p), ("bytes", c_size_t))


class ModelOptions(_Sized):
    _fields_ = (
        ("struct_size", c_size_t),
        ("folder", c_char_p),
        ("kernels", c_void_p),
        ("schedule", c_void_p),
        ("schedule_bytes", c_size_t),
        ("weights", c_void_p),
        ("weights_bytes", c_size_t),
        ("device", c_char_p),
        ("context", c_void_p),
        ("cache_folder", c_char_p),
        ("files", POINTER(File)),
        ("file_count", c_size_t),
    )


class Device(_Sized):
    _fields_ = (
        ("struct_size", c_size_t),
        ("target", c_int32),
        ("number", c_int32),
        ("name", c_char_p),
        ("module", c_char_p),
        ("context", c_void_p),
    )


class SessionOptions(_Sized):
    _fields_ = (
        ("struct_size", c_size_t),
        ("threads", c_int32),
        ("parallel_for", c_void_p),
        ("parallel_for_context", c_void_p),
    )


class GeneratorOptions(_Sized):
    _fields_ = (
        ("struct_size", c_size_t),
        ("model", POINTER(ModelOptions)),
        ("session", POINTER(SessionOptions)),
        ("slots", c_int32),
        ("chunk", c_int32),
    )


class Request(_Sized):
    _fields_ = (
        ("struct_size", c_size_t),
        ("prompt", c_void_p),
        ("prompt_length", c_size_t),
        ("max_new_tokens", c_int64),
        ("stop", c_void_p),
        ("stop_count", c_size_t),
        ("temperature", c_double),
        ("top_k", c_int64),
        ("top_p", c_double),
        ("repetition_penalty", c_double),
        ("seed", POINTER(c_uint64)),
        ("encoding", POINTER(Tensor)),
    )


class GeneratorInfo(_Sized):
    _fields_ = (
        ("struct_size", c_size_t),
        ("defaults", POINTER(Request)),
        ("vocabulary", c_int64),
        ("context", c_int64),
        ("takes_rows", c_int64),
        ("encoding", POINTER(Port)),
        ("device", POINTER(Device)),
        ("session", c_void_p),
        ("pending", c_int64),
        ("fed", c_int64),
    )


#: An ingot_event: its request, token, end and message.
EVENT = struct.Struct("qiiP")


class CompileCall(ctypes.Structure):
    """As tools/cli/entries.h declares it."""

    _fields_ = (
        ("arguments", POINTER(c_char_p)),
        ("argument_count", c_size_t),
        ("model", c_char_p),
        ("model_bytes", c_size_t),
        ("messages", c_char_p),
        ("files", POINTER(File)),
        ("file_count", c_size_t),
        ("owner", c_void_p),
    )


_library = ctypes.CDLL(_native.__file__)


def _function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)((f"ingot_v1_{name}", _library))


def raise_on_failure(status: Any, *_: Any) -> None:
    if status != 0:
        raise _ERRORS.get(status, Error)(_last_error().decode(errors="replace"))


def _fallible(name: str, *parameters: Any) -> Any:
    function = _function(name, c_int32, *parameters)
    function.errcheck = raise_on_failure
    return function


_CALL = (c_void_p, POINTER(Tensor), c_size_t, POINTER(Tensor), c_size_t)


def _interruptible(name: str, *parameters: Any) -> Any:
    """From signals.cpp, which releases the GIL itself."""
    function: Any = ctypes.PYFUNCTYPE(c_int32, *parameters)((f"ingot_python_{name}", _library))
    function.errcheck = raise_on_failure
    return function


_last_error = _function("last_error", c_char_p)
model_load = _fallible("model_load", POINTER(ModelOptions), POINTER(c_void_p))
model_release = _function("model_release", None, c_void_p)
model_input = _function("model_input", POINTER(Port), c_void_p, c_size_t)
model_output = _function("model_output", POINTER(Port), c_void_p, c_size_t)
model_state_count = _function("model_state_count", c_size_t, c_void_p)
model_device = _function("model_device", POINTER(Device), c_void_p)
model_allocate = _fallible("model_allocate", c_void_p, c_size_t, POINTER(c_void_p))
model_free = _function("model_free", None, c_void_p, c_void_p)
session_create = _fallible("session_create", c_void_p, POINTER(SessionOptions), POINTER(c_void_p))
session_release = _function("session_release", None, c_void_p)
session_infer_shapes = _fallible("session_infer_shapes", *_CALL)
session_run = _interruptible("run", *_CALL)
session_enqueue = _interruptible("enqueue", *_CALL)
session_cancel = _function("session_cancel", None, c_void_p)
session_threads = _function("session_threads", c_int32, c_void_p)
session_set_seed = _fallible("session_set_seed", c_void_p, c_uint64)
session_release_memory = _fallible("session_release_memory", c_void_p)
session_length = _function("session_length", c_int64, c_void_p)
session_rewind = _fallible("session_rewind", c_void_p, c_int64)
session_wait = _fallible("session_wait", c_void_p)
session_switch_queue = _fallible("session_switch_queue", c_void_p, c_void_p)
session_write = _fallible("session_write", c_void_p, c_void_p, c_void_p, c_size_t)
session_read = _fallible("session_read", c_void_p, c_void_p, c_void_p, c_size_t)
generator_create = _fallible("generator_create", POINTER(GeneratorOptions), POINTER(c_void_p))
generator_release = _function("generator_release", None, c_void_p)
generator_describe = _function("generator_describe", POINTER(GeneratorInfo), c_void_p)
generator_add = _fallible("generator_add", c_void_p, POINTER(Request), POINTER(c_int64))
generator_step = _interruptible("step", c_void_p, POINTER(c_void_p), POINTER(c_size_t))
generator_drop = _function("generator_drop", None, c_void_p, c_int64)
generator_reset = _function("generator_reset", None, c_void_p)
compile_with = ctypes.PYFUNCTYPE(c_int32, c_void_p, POINTER(CompileCall))(("ingot_python_compile", _library))
