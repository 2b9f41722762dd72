import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _c_api as c
from . import _dlpack as dlpack
from ._errors import InputError
from ._runtime import Handle, Runtime


class DeviceArray:
    """A dense array in the memory of a session's device. Other libraries take it through DLPack."""

    def __init__(
        self, runtime: Runtime, shape: tuple[int, ...], dtype: np.dtype[Any], address: int | None = None
    ) -> None:
        """With an `address`, the memory is someone else's."""
        self.shape = shape
        self.dtype = dtype
        self.nbytes = math.prod(shape) * dtype.itemsize
        self._runtime = runtime
        if address is None:
            free = functools.partial(c.model_free, runtime.model)
            self._memory = Handle(c.model_allocate, free, runtime.model, self.nbytes)
        self.address = self._memory.address if address is None else address

    def numpy(self) -> NDArray[Any]:
        """A copy, made after the session's earlier calls."""
        array = np.empty(self.shape, self.dtype)
        with self._runtime.lock:
            c.session_read(self._runtime.session, self.address, array.ctypes.data, self.nbytes)
        return array

    def assign(self, array: NDArray[Any]) -> None:
        """Overwrites it, after the session's earlier calls."""
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            raise ValueError(f"{self!r} cannot take {array.dtype} {list(array.shape)}")
        dense = np.ascontiguousarray(array)
        with self._runtime.lock:
            c.session_write(self._runtime.session, dense.ctypes.data, self.address, self.nbytes)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array on a device reaches NumPy only as a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._runtime.dlpack_device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a DeviceArray is lent only where it is; use its numpy() for a copy")
        self._runtime.wait()
        return dlpack.lend(self, self.address, self.shape, self.dtype, self.__dlpack_device__())

    def __repr__(self) -> str:
        return f"DeviceArray({self.dtype} {list(self.shape)} on {self._runtime.device_name})"


def upload(runtime: Runtime, value: ArrayLike) -> DeviceArray:
    array = np.asarray(value)
    if array.dtype.hasobject:
        raise InputError("only an array of numbers can go to a device")
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    copy = DeviceArray(runtime, array.shape, array.dtype)
    copy.assign(array)
    return copy
