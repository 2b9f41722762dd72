import ctypes
import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._device_array import DeviceArray, upload
from ._element_types import dtype_of, number_of, onnx_name_of
from ._errors import Error
from ._runtime import Runtime

_CUDA_RUNTIMES: weakref.WeakSet[Runtime] = weakref.WeakSet()


def offer_device(runtime: Runtime) -> None:
    """Lets values be made on its GPU."""
    if runtime.is_cuda:
        _CUDA_RUNTIMES.add(runtime)


def runtime_on(device_type: str, device_id: int) -> Runtime | None:
    """None stands for the host."""
    if device_type == "cpu":
        return None
    for runtime in _CUDA_RUNTIMES if device_type == "cuda" else ():
        if runtime.dlpack_device[1] == device_id:
            return runtime
    raise Error(f"no session runs on {device_type} {device_id}; make the session before its values")


def dtype_for(element_type: Any) -> np.dtype[Any]:
    """It is NumPy's type, or ONNX's number."""
    return dtype_of(element_type) if isinstance(element_type, int) else np.dtype(element_type)


class OrtValue:
    """A NumPy array or a DeviceArray, with the methods of ONNX Runtime's class."""

    def __init__(self, array: Any) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, array: NDArray[Any], device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        runtime = runtime_on(device_type, device_id)
        return cls(upload(runtime, array) if runtime else np.asarray(array, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        runtime, dtype = runtime_on(device_type, device_id), dtype_for(element_type)
        return cls(DeviceArray(runtime, tuple(shape), dtype) if runtime else np.zeros(shape, dtype))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], onnx_element_type: int) -> "OrtValue":
        return cls(data.view(dtype_of(onnx_element_type)))

    @classmethod
    def _at(
        cls, address: int, shape: Sequence[int], element_type: Any, runtime: Runtime | None
    ) -> "OrtValue":
        dtype = dtype_for(element_type)
        if runtime:
            return cls(DeviceArray(runtime, tuple(shape), dtype, address))
        memory = (ctypes.c_uint8 * (math.prod(shape) * dtype.itemsize)).from_address(address)
        return cls(np.ctypeslib.as_array(memory).view(dtype).reshape(shape))

    def numpy(self) -> NDArray[Any]:
        return np.asarray(self._array)

    def update_inplace(self, data: Any) -> None:
        array = np.asarray(data)
        if isinstance(self._array, DeviceArray):
            self._array.assign(array)
        elif (array.shape, array.dtype) != (self._array.shape, self._array.dtype):
            raise ValueError(
                f"a value of {self.data_type()} {self.shape()} cannot take {array.dtype} {[*array.shape]}"
            )
        else:
            self._array[...] = array

    def shape(self) -> list[int]:
        return [*self._array.shape]

    def element_type(self) -> int:
        return number_of(self._array.dtype)

    def data_type(self) -> str:
        return f"tensor({onnx_name_of(self.element_type())})"

    def device_name(self) -> str:
        return "cuda" if isinstance(self._array, DeviceArray) else "cpu"

    def data_ptr(self) -> int:
        return int(self._array.address if isinstance(self._array, DeviceArray) else self._array.ctypes.data)

    def tensor_size_in_bytes(self) -> int:
        return int(self._array.nbytes)

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return not isinstance(self._array, list)

    def is_tensor_sequence(self) -> bool:
        return False

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def __dlpack__(self, **options: Any) -> object:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, number = self._array.__dlpack_device__()
        return kind, number
