"""DLPack, by which array libraries lend each other tensors. Layouts and numbers are those of dlpack.h."""

import ctypes
import math
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Any

import numpy as np

CPU = 1
CUDA = 2
PINNED = 3
OPENCL = 4
WEBGPU = 15
MANAGED = 13

_CODES_OF_KINDS = {"i": 0, "u": 1, "f": 2, "b": 6}
_CODES_OF_NAMES = {
    "bfloat16": 4,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )

    def has_type(self, dtype: np.dtype[Any]) -> bool:
        return bool((self.code, self.bits, self.lanes) == (_code_of(dtype), 8 * dtype.itemsize, 1))

    def is_dense(self) -> bool:
        shape = self.shape[: self.rank]
        if not self.strides or 0 in shape:
            return True
        return all(size == 1 or self.strides[k] == math.prod(shape[k + 1 :]) for k, size in enumerate(shape))


_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _code_of(dtype: np.dtype[Any]) -> int | None:
    return _CODES_OF_NAMES.get(dtype.name, _CODES_OF_KINDS.get(dtype.kind))


def tensor_in(capsule: object) -> Tensor:
    """Valid for as long as the capsule, which frees it."""
    return Tensor.from_address(_pointer_in(capsule, b"dltensor"))


def lend(
    owner: object, data: int, shape: tuple[int, ...], dtype: np.dtype[Any], device: tuple[int, int]
) -> object:
    """A capsule that keeps `owner` alive. NumPy makes it, since its deleter must not be written in Python."""
    if (code := _code_of(dtype)) is None:
        raise BufferError(f"DLPack has no form of {dtype} with a byte for each element")
    interface = {"version": 3, "data": (data, False), "shape": shape, "typestr": f"<u{dtype.itemsize}"}
    capsule = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).__dlpack__()
    tensor = tensor_in(capsule)
    tensor.data, tensor.code = data, code
    tensor.device_type, tensor.device_id = device
    return capsule
