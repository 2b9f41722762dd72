import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _c_api as c
from ._arguments import set_input, set_output
from ._device_array import DeviceArray, upload
from ._errors import InputError
from ._ports import Side, quoted
from ._runtime import Runtime


class Call:
    """A call whose arrays are settled, so that repeating it costs little. `Session.bind` makes one."""

    def __init__(
        self, runtime: Runtime, inputs: Side, outputs: Side, feed: Mapping[str, Any], stream: int | None
    ) -> None:
        for name in feed:
            inputs.position_of(name)
        if missing := [port.name for port in inputs.ports if port.name not in feed and not port.is_optional]:
            raise InputError(f"the call lacks {'inputs' if missing[1:] else 'input'} {quoted(missing)}")
        self._runtime = runtime
        self._stream = stream or runtime.default_stream
        self._ports = outputs.ports
        sources, self._results = inputs.new_tensors(), outputs.new_tensors()
        self._tensors = (sources, len(sources), self._results, len(self._results))
        self._owners: list[object] = [None] * len(sources)
        for k, port in enumerate(inputs.ports):
            if port.name in feed:
                self._owners[k] = set_input(sources[k], feed[port.name], port, runtime, self._stream)
            else:
                sources[k].type = 0
        #: In the model's order. Each call overwrites them.
        self.outputs: list[Any] = []

    def __call__(self) -> None:
        """Does not wait for a GPU, if every array is on it."""
        runtime = self._runtime
        with runtime.lock:
            if runtime.has_state:
                self._require_same_shapes()
            runtime.call(c.session_enqueue, self._tensors, self._stream)

    def wait(self) -> None:
        """Until the session's calls have finished. Raises what their kernels found wrong with the inputs."""
        self._runtime.wait()

    def _require_same_shapes(self) -> None:
        c.session_infer_shapes(self._runtime.session, *self._tensors)
        for k, (port, array) in enumerate(zip(self._ports, self.outputs, strict=True)):
            if self._shape_of(k) != tuple(array.shape):
                raise InputError(f'the state has changed the shape of output "{port.name}", so bind again')

    def _place_outputs(self, given: Mapping[str, Any], on_device: bool) -> None:
        """Leaves None for an output whose shape is not known before the call."""
        runtime = self._runtime
        with runtime.lock:
            c.session_infer_shapes(runtime.session, *self._tensors)
        for k, port in enumerate(self._ports):
            shape = self._shape_of(k)
            array = None
            if c.UNKNOWN_SIZE not in shape:
                array = given[port.name] if port.name in given else self._new_array(k, on_device)
                self._owners.append(set_output(self._results[k], array, port, runtime, self._stream))
            self.outputs.append(array)

    def _run(self, on_device: bool) -> None:
        runtime = self._runtime
        with runtime.lock:
            runtime.call(c.session_run, self._tensors, self._stream)
            late = {k: self._new_array(k, False) for k, array in enumerate(self.outputs) if array is None}
            for k, array in late.items():
                ctypes.memmove(array.ctypes.data, self._results[k].data, array.nbytes)
        for k, array in late.items():
            self.outputs[k] = upload(runtime, array) if on_device else array

    def _shape_of(self, position: int) -> tuple[int, ...]:
        tensor = self._results[position]
        return tuple(tensor.shape[: tensor.rank])

    def _new_array(self, position: int, on_device: bool) -> Any:
        shape, dtype = self._shape_of(position), self._ports[position].dtype
        return DeviceArray(self._runtime, shape, dtype) if on_device else np.empty(shape, dtype)
