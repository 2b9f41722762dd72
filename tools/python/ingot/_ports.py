import ctypes
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _c_api as c
from ._element_types import dtype_of, onnx_name_of
from ._errors import InputError
from ._labels import labeller_of
from ._runtime import Handle


@dataclass(frozen=True)
class Port:
    """An input or an output. `name`, `type` and `shape` read as they do in ONNX Runtime."""

    name: str
    #: As "tensor(float)".
    type: str
    #: For each axis a size, a dimension's name, or None.
    shape: list[int | str | None] = field(hash=False)
    #: For strings and maps, that of the numbers which stand for them.
    dtype: np.dtype[Any]
    is_optional: bool = False


class Side:
    """The inputs or the outputs."""

    def __init__(self, role: str, model: Handle, port_at: Callable[[Handle, int], Any]) -> None:
        pointers = itertools.takewhile(bool, (port_at(model, k) for k in itertools.count()))
        declared = [pointer.contents for pointer in pointers]
        self.ports = [_describe(port) for port in declared]
        #: By position, for the outputs that are strings or maps.
        self.labellers = {k: labeller_of(port)[1] for k, port in enumerate(declared) if port.label_role}
        self.type_numbers = [port.type for port in declared]
        self._role = role
        self._blank = (c.Tensor * len(declared))(*(c.Tensor(type=port.type) for port in declared))
        self._positions = {port.name: k for k, port in enumerate(self.ports)}

    def new_tensors(self) -> "ctypes.Array[c.Tensor]":
        """The C array that stands for them in a call."""
        return type(self._blank).from_buffer_copy(self._blank)

    def position_of(self, name: str) -> int:
        if name not in self._positions:
            known = quoted(self._positions) or "none"
            raise InputError(f'the model has no {self._role} "{name}"; it has {known}')
        return self._positions[name]


def quoted(names: Iterable[str]) -> str:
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
    kind = labeller_of(port)[0] if port.label_role else f"tensor({onnx_name_of(port.type)})"
    return Port(name, kind, [] if kind.startswith("seq") else shape, dtype_of(port.type), bool(port.fallback))
