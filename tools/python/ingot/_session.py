import ctypes
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _c_api as c
from ._arguments import checked_seed, is_on_device, set_input, set_output, set_shape
from ._device_array import DeviceArray
from ._errors import Error, InputError
from ._ports import Port, Side, quoted
from ._runtime import Runtime
from ._spare_arrays import SpareArrays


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
            self.outputs[k] = _upload(runtime, array) if on_device else array

    def _shape_of(self, position: int) -> tuple[int, ...]:
        tensor = self._results[position]
        return tuple(tensor.shape[: tensor.rank])

    def _new_array(self, position: int, on_device: bool) -> Any:
        shape, dtype = self._shape_of(position), self._ports[position].dtype
        return DeviceArray(self._runtime, shape, dtype) if on_device else np.empty(shape, dtype)


class _Rerun:
    """Makes a finished call again on other NumPy arrays, at a fraction of the cost in Python."""

    def __init__(self, call: Call, inputs: Side) -> None:
        self._runtime, self._tensors = call._runtime, call._tensors
        self._inputs = [(port.name, port.dtype, call._tensors[0][k]) for k, port in enumerate(inputs.ports)]
        self._inputs = [(name, dtype, tensor) for name, dtype, tensor in self._inputs if tensor.type]
        self._outputs = [(SpareArrays(array.dtype), call._results[k]) for k, array in enumerate(call.outputs)]
        self._input_shapes = [tuple(tensor.shape[: tensor.rank]) for *_, tensor in self._inputs]
        self._output_shapes: list[Sequence[int]] | None = None

    def attempt(self, feed: Mapping[str, Any]) -> list[Any] | None:
        """The caller holds the lock."""
        if len(feed) != len(self._inputs):
            return None
        runtime = self._runtime
        for k, (name, dtype, tensor) in enumerate(self._inputs):
            array = feed.get(name)
            if type(array) is not np.ndarray or array.dtype != dtype:
                return None
            if not (flags := array.flags).c_contiguous or not flags.aligned:
                return None
            if array.shape != self._input_shapes[k]:
                set_shape(tensor, array.shape)
                self._input_shapes[k], self._output_shapes = array.shape, None
            tensor.data = array.ctypes.data
        if self._output_shapes is None or runtime.has_state:
            c.session_infer_shapes(runtime.session, *self._tensors)
            self._output_shapes = [tensor.shape[: tensor.rank] for _, tensor in self._outputs]
        results = []
        for (spares, tensor), shape in zip(self._outputs, self._output_shapes, strict=True):
            results.append(array := spares.take(shape))
            tensor.data, tensor.capacity = array.ctypes.data, array.nbytes
        c.session_run(runtime.session, *self._tensors)
        return results


class Session:
    """A loaded package, with the calls of onnxruntime.InferenceSession.

    Threads may share a session, and take turns. For calls at the same time, give each thread its own: on the
    CPU the weights are mapped, so sessions share them.
    """

    def __init__(
        self,
        package: str | os.PathLike[str],
        threads: int = 0,
        *,
        device: int | str | None = None,
        seed: int | None = None,
    ) -> None:
        """`threads` is how many work on a call; 0 means one for each processor that the process may use.

        `device` is a GPU's number or a part of its name; without it, a package for a GPU takes the first.
        `seed` is as for `set_seed`.
        """
        self._runtime = Runtime(package, threads, device)
        self._manifest = Path(package, "manifest.json").absolute()
        self._inputs = Side("input", self._runtime.model, c.model_input)
        self._outputs = Side("output", self._runtime.model, c.model_output)
        self._rerun: _Rerun | None = None
        if seed is not None:
            self.set_seed(seed)

    @property
    def threads(self) -> int:
        return int(c.session_threads(self._runtime.session))

    @property
    def device(self) -> str:
        return self._runtime.device_name

    def get_inputs(self) -> list[Port]:
        """Those that every call must give."""
        return [port for port in self._inputs.ports if not port.is_optional]

    def get_overridable_initializers(self) -> list[Port]:
        """The inputs that were compiled as optional."""
        return [port for port in self._inputs.ports if port.is_optional]

    def get_outputs(self) -> list[Port]:
        return list(self._outputs.ports)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], *, stream: int | None = None
    ) -> list[Any]:
        """Gives the named outputs, or else all of them, as arrays that the caller owns.

        They are NumPy's, unless an input is on the GPU: then each is a DeviceArray.
        """
        wanted = [self._outputs.position_of(name) for name in output_names or ()]
        results = None
        with self._runtime.lock:
            # It is out of reach meanwhile, of a signal's handler and of a forked child.
            rerun, self._rerun = self._rerun, None
            if rerun and stream is None:
                results = rerun.attempt(input_feed)
            self._rerun = rerun
        if results is None:
            results = self._run_afresh(input_feed, stream)
        for k, label in self._outputs.labellers.items():
            if not wanted or k in wanted:
                results[k] = label(results[k])
        return [results[k] for k in wanted] if wanted else results

    def _call_on(self, feed: Mapping[str, Any], stream: int | None) -> Call:
        strangers = feed.keys() - {port.name for port in self._inputs.ports}
        if strangers and self._manifest.is_file():
            fixed = json.loads(self._manifest.read_bytes()).get("fixed_inputs", ())
            for name in sorted(strangers.intersection(fixed)):
                raise InputError(
                    f'input "{name}" was compiled as its initializer; compile with --optional {name}'
                )
        return Call(self._runtime, self._inputs, self._outputs, feed, stream)

    def _run_afresh(self, feed: Mapping[str, Any], stream: int | None) -> list[Any]:
        call = self._call_on(feed, stream)
        on_device = self._runtime.is_gpu and any(map(is_on_device, feed.values()))
        # No other thread may change the state between these two.
        with self._runtime.lock:
            call._place_outputs({}, on_device)
            shapes_are_known = all(array is not None for array in call.outputs)
            call._run(on_device)
        if shapes_are_known and not on_device and stream is None:
            self._rerun = _Rerun(call, self._inputs)
        return call.outputs

    def bind(
        self,
        input_feed: Mapping[str, Any],
        outputs: Mapping[str, Any] | None = None,
        *,
        stream: int | None = None,
    ) -> Call:
        """A call that reads these arrays each time that it is made.

        `outputs` gives arrays for some outputs; the rest get new ones on the session's device. `stream` is
        the handle of a CUDA stream or an OpenCL queue.
        """
        for name in outputs or ():
            self._outputs.position_of(name)
        call = self._call_on(input_feed, stream)
        for port, used in zip(self._inputs.ports, call._owners, strict=True):
            if isinstance(used, np.ndarray) and used.flags.owndata and used is not input_feed[port.name]:
                raise InputError(f'input "{port.name}" must be a dense array, for calls to see it change')
        call._place_outputs(outputs or {}, self._runtime.is_gpu)
        if late := [
            port.name for port, array in zip(self._outputs.ports, call.outputs, strict=True) if array is None
        ]:
            raise Error(f"the inputs' values decide the shape of {quoted(late)}, so use run and not bind")
        return call

    def cancel(self) -> None:
        """From another thread: has the call in progress raise `Cancelled`, and leave the state as it was."""
        c.session_cancel(self._runtime.session)

    def set_seed(self, seed: int) -> None:
        """Has the random operators without a seed of their own draw this one's sequence, from its start."""
        with self._runtime.lock:
            c.session_set_seed(self._runtime.session, checked_seed(seed))

    def release_memory(self) -> None:
        """Frees the working memory that calls have taken. The state stays."""
        with self._runtime.lock:
            self._rerun = None
            c.session_release_memory(self._runtime.session)

    def to_device(self, array: ArrayLike) -> DeviceArray:
        """A copy in the memory of the session's device."""
        return _upload(self._runtime, array)

    @property
    def length(self) -> int:
        """How many entries calls have appended to the state: for a decoder, the tokens that it has seen."""
        with self._runtime.lock:
            return int(c.session_length(self._runtime.session))

    def rewind(self, length: int) -> None:
        """Goes back to the state at an earlier length."""
        with self._runtime.lock:
            c.session_rewind(self._runtime.session, length)

    def reset(self) -> None:
        """Forgets the state that earlier calls left in the session."""
        self.rewind(0)


def _upload(runtime: Runtime, value: ArrayLike) -> DeviceArray:
    array = np.asarray(value)
    if array.dtype.hasobject:
        raise InputError("only an array of numbers can go to a device")
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    copy = DeviceArray(runtime, array.shape, array.dtype)
    copy.assign(array)
    return copy
