from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._device_array import DeviceArray
from ._errors import Error, InputError
from ._ort_value import OrtValue, runtime_on
from ._session import Session

if TYPE_CHECKING:
    from ._inference_session import InferenceSession


class IOBinding:
    """The arrays of a call, as ONNX Runtime's class binds them. A call has ended when it returns."""

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        #: A value to write to, or else the kind of device on which to make one in each call.
        self._outputs: dict[str, OrtValue | str] = {}
        self._results: list[OrtValue] | None = None

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue._array

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self.bind_ortvalue_input(
            name, OrtValue._at(buffer_ptr, shape, element_type, runtime_on(device_type, device_id))
        )

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_output(name, ortvalue)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        runtime = runtime_on(device_type, device_id)
        if buffer_ptr is None:
            return self._bind_output(name, device_type)
        if element_type is None or shape is None:
            raise ValueError("a buffer_ptr needs its element_type and shape")
        self._bind_output(name, OrtValue._at(buffer_ptr, shape, element_type, runtime))

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were bound."""
        if self._results is not None:
            return [*self._results]
        given = [place for place in self._outputs.values() if isinstance(place, OrtValue)]
        if len(given) < len(self._outputs):
            raise Error("an output without a buffer has no value before run_with_iobinding")
        return given

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [np.array(value._array) if value.is_tensor() else value._array for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results = None

    def synchronize_inputs(self) -> None:
        """Calls follow the work in CUDA's default stream."""

    def synchronize_outputs(self) -> None:
        """Calls wait for their own work."""

    def _bind_output(self, name: str, place: OrtValue | str) -> None:
        self._session._pool.first._outputs.position_of(name)
        self._outputs[name] = place

    def _run_on(self, session: Session) -> None:
        if not self._outputs:
            raise InputError("no output is bound")
        given = {name: place._array for name, place in self._outputs.items() if isinstance(place, OrtValue)}
        arrays = session._run_into(given, self._inputs, on_device="cuda" in self._outputs.values())
        positions = [*map(session._outputs.position_of, self._outputs)]
        session._label(arrays, positions)
        self._results = []
        for place, array in zip(self._outputs.values(), (arrays[k] for k in positions), strict=True):
            if isinstance(place, str):
                place = OrtValue(
                    array.numpy() if place == "cpu" and isinstance(array, DeviceArray) else array
                )
            elif array is not place._array:
                place.update_inplace(array)
            self._results.append(place)
