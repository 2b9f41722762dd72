"""From what a caller passes to the tensors of the C API."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _c_api as c
from . import _dlpack as dlpack
from ._device_array import DeviceArray
from ._errors import InputError
from ._ports import Port
from ._runtime import Runtime

# Each function that fills in a tensor gives an object that keeps its memory alive.


def set_input(tensor: c.Tensor, value: Any, port: Port, runtime: Runtime, stream: int | None) -> object:
    only_lends = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    if only_lends or is_on_device(value) or isinstance(value, DeviceArray):
        return _borrow(tensor, value, f'input "{port.name}"', port, runtime, stream)
    return _point_at(tensor, _dense(value, port))


def set_output(tensor: c.Tensor, value: Any, port: Port, runtime: Runtime, stream: int | None) -> object:
    """`tensor` has the shape that the call will give."""
    title = f'output "{port.name}"'
    shape = tensor.shape[: tensor.rank]
    if not isinstance(value, np.ndarray):
        owner = _borrow(tensor, value, title, port, runtime, stream)
    elif value.dtype == port.dtype and value.flags.carray:
        owner = _point_at(tensor, value)
    else:
        raise InputError(f"{title} needs a dense array of {port.dtype} that can be written")
    if tensor.shape[: tensor.rank] != shape:
        raise InputError(f"{title} has shape {shape}, and its array {tensor.shape[: tensor.rank]}")
    tensor.capacity = math.prod(shape) * port.dtype.itemsize
    return owner


def checked_seed(seed: int) -> int:
    if not 0 <= (number := operator.index(seed)) < 1 << 64:
        raise ValueError(f"a seed must be from 0 to 2**64 - 1, not {seed}")
    return number


def is_on_device(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] not in (
        dlpack.CPU,
        dlpack.PINNED,
    )


def set_shape(tensor: c.Tensor, shape: Any) -> None:
    # The runtime refuses a higher rank before it reads any size.
    tensor.rank = len(shape)
    tensor.shape[: min(len(shape), c.MAX_RANK)] = shape[: c.MAX_RANK]


def _point_at(tensor: c.Tensor, array: NDArray[Any]) -> object:
    set_shape(tensor, array.shape)
    tensor.data = array.ctypes.data
    return array


def _borrow(
    tensor: c.Tensor, value: Any, title: str, port: Port, runtime: Runtime, stream: int | None
) -> object:
    on_device = is_on_device(value)
    device_type, number = value.__dlpack_device__()
    if (
        on_device
        and (dlpack.CUDA if device_type == dlpack.MANAGED else device_type, number) != runtime.dlpack_device
    ):
        raise InputError(f"{title} is on another device than the session, which is on {runtime.device_name}")
    # The lender has the stream wait for whatever still writes the tensor.
    capsule = value.__dlpack__(stream=stream) if on_device and runtime.is_cuda else value.__dlpack__()
    lent = dlpack.tensor_in(capsule)
    if not lent.has_type(port.dtype):
        raise InputError(
            f"{title} has type {getattr(value, 'dtype', 'unknown')}, but the model takes {port.dtype}"
        )
    if not lent.is_dense() or (device_type == dlpack.OPENCL and lent.byte_offset != 0):
        raise InputError(f"{title} must be dense and row-major; make a contiguous copy of it")
    set_shape(tensor, lent.shape[: lent.rank])
    tensor.data = (lent.data or 0) + lent.byte_offset
    tensor.location = c.DEVICE if on_device else c.HOST
    return capsule


def _dense(value: ArrayLike, port: Port) -> NDArray[Any]:
    """Only Python's own numbers and lists change type: they have none to begin with."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f'input "{port.name}": {error}') from None
    if array.dtype != port.dtype and array.dtype.newbyteorder() != port.dtype:
        is_untyped = type(value) in (list, tuple, bool, int, float)
        if not is_untyped or not _holds(port.dtype, array):
            raise InputError(f'input "{port.name}" has type {array.dtype}, but the model takes {port.dtype}')
    array = array.astype(port.dtype, order="C", copy=False)
    return array if array.flags.aligned else array.copy()


def _holds(dtype: np.dtype[Any], array: NDArray[Any]) -> bool:
    if array.dtype.kind not in "biuf":
        return False
    return dtype.kind not in "biu" or np.array_equal(array.astype(dtype), array)
