import ctypes
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _c_api as c
from ._element_types import dtype_of, onnx_name_of
from ._errors import Error, InputError


@dataclass(frozen=True)
class Port:
    """An input or an output. `name`, `type` and `shape` read as they do in ONNX Runtime."""

    name: str
    #: As "tensor(float)".
    type: str
    #: For each axis a size, a dimension's name, or None.
    shape: list[int | str | None]
    dtype: np.dtype[Any]


class Session:
    """A loaded package, with the calls of onnxruntime.InferenceSession.

    Threads may share a session, and take turns. For calls at the same time, give each thread its own: the
    weights are mapped, so sessions share them.
    """

    def __init__(self, package: str | os.PathLike[str], threads: int = 0) -> None:
        """`threads` is how many work on a call; 0 means one for each processor."""
        if os.path.isfile(package):
            raise Error(f"{os.fspath(package)} is a file, not a package; make one with ingot.compile")
        self._model = _Handle(c.model_load, c.model_release, c.ModelOptions(folder=os.fsencode(package)))
        self._options = c.SessionOptions(threads=threads)
        self._inputs = _Side(self._model, c.model_input)
        self._outputs = _Side(self._model, c.model_output)
        self._call = (*self._inputs.array, *self._outputs.array)
        self._lock = threading.Lock()
        self.reset()

    def get_inputs(self) -> list[Port]:
        return list(self._inputs.ports)

    def get_outputs(self) -> list[Port]:
        return list(self._outputs.ports)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, ArrayLike]
    ) -> list[NDArray[Any]]:
        """Gives the named outputs, or else all of them, as arrays that the caller owns."""
        wanted = [self._outputs.position_of(name, "output") for name in output_names or ()]
        arrays = self._arrange(input_feed)
        with self._lock:
            for tensor, array in zip(self._inputs.tensors, arrays, strict=True):
                tensor.rank = array.ndim
                tensor.shape[: array.ndim] = array.shape
                tensor.data = array.ctypes.data
            c.session_infer_shapes(self._session, *self._call)
            sides = list(zip(self._outputs.tensors, self._outputs.ports, strict=True))
            placed = [_place(tensor, port) for tensor, port in sides]
            c.session_run(self._session, *self._call)
            results = [_copy(*sides[k]) if array is None else array for k, array in enumerate(placed)]
        return [results[k] for k in wanted] if wanted else results

    def reset(self) -> None:
        """Forgets whatever earlier calls left in the session."""
        with self._lock:
            self._session = _Handle(c.session_create, c.session_release, self._model, self._options)

    def _arrange(self, feed: Mapping[str, ArrayLike]) -> list[NDArray[Any]]:
        for name in feed:
            self._inputs.position_of(name, "input")
        if missing := [port.name for port in self._inputs.ports if port.name not in feed]:
            raise InputError(f"the call lacks {'inputs' if missing[1:] else 'input'} {_quoted(missing)}")
        return [_dense(feed[port.name], port) for port in self._inputs.ports]


class _Handle:
    """Owns an object of the runtime."""

    def __init__(self, create: Callable[..., None], release: Callable[..., None], *arguments: Any) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        create(*arguments, self._as_parameter_)
        # At exit, a daemon thread may still be inside a call.
        weakref.finalize(self, release, self._as_parameter_).atexit = False  # type: ignore[misc]


class _Side:
    """The inputs or the outputs, with the C array that stands for them in a call."""

    def __init__(self, model: _Handle, port_at: Callable[[_Handle, int], Any]) -> None:
        pointers = itertools.takewhile(bool, (port_at(model, k) for k in itertools.count()))
        declared = [pointer.contents for pointer in pointers]
        self.ports = [_describe(port) for port in declared]
        array = (c.Tensor * len(declared))(*(c.Tensor(type=port.type) for port in declared))
        self.array = (array, len(array))
        self.tensors: list[c.Tensor] = list(array)
        self._positions = {port.name: k for k, port in enumerate(self.ports)}

    def position_of(self, name: str, role: str) -> int:
        if name not in self._positions:
            known = _quoted(list(self._positions)) or "none"
            raise InputError(f'the model has no {role} "{name}"; it has {known}')
        return self._positions[name]


def _quoted(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _describe(port: c.Port) -> Port:
    def size_of(axis: int) -> int | str | None:
        size: int = port.shape[axis]
        name: bytes | None = port.dimension_names[axis]
        if size != c.UNKNOWN_SIZE:
            return size
        return name.decode(errors="replace") if name else None

    shape = [size_of(axis) for axis in range(port.rank)]
    name = port.name.decode(errors="replace")
    return Port(name, f"tensor({onnx_name_of(port.type)})", shape, dtype_of(port.type))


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
    if array.ndim > c.MAX_RANK:
        raise InputError(f'input "{port.name}" has rank {array.ndim}, but the model takes {len(port.shape)}')
    array = array.astype(port.dtype, order="C", copy=False)
    return array if array.flags.aligned else array.copy()


def _holds(dtype: np.dtype[Any], array: NDArray[Any]) -> bool:
    if array.dtype.kind not in "biuf":
        return False
    return dtype.kind not in "biu" or np.array_equal(array.astype(dtype), array)


def _place(tensor: c.Tensor, port: Port) -> NDArray[Any] | None:
    """Has the call write straight to a new array, if the output's shape is known beforehand."""
    shape = tensor.shape[: tensor.rank]
    if c.UNKNOWN_SIZE in shape:
        tensor.capacity = 0
        return None
    array = np.empty(shape, port.dtype)
    tensor.data = array.ctypes.data
    tensor.capacity = array.nbytes
    return array


def _copy(tensor: c.Tensor, port: Port) -> NDArray[Any]:
    array = np.empty(tensor.shape[: tensor.rank], port.dtype)
    ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
    return array
