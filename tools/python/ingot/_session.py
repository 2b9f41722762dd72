import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _c_api as c
from . import _native
from ._arguments import checked_seed, is_on_device
from ._call import Call
from ._device_array import DeviceArray, upload
from ._errors import Error, InputError
from ._metadata import ModelMetadata
from ._ports import Port, Side, quoted
from ._runtime import Model, Runtime
from ._spare_arrays import SpareArrays


class Session:
    """A loaded package, with the calls of onnxruntime.InferenceSession.

    Threads may share a session, and take turns. For calls at the same time, give each thread its own:
    sessions of one package share its weights. A session pickles by value.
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
        self._open(Model.load(package, device), threads, seed)

    @classmethod
    def _of(cls, model: Model, threads: int, seed: int | None) -> "Session":
        session = cls.__new__(cls)
        session._open(model, threads, seed)
        return session

    def _open(self, model: Model, threads: int, seed: int | None) -> None:
        self._runtime = Runtime(model, threads)
        self._threads_asked = threads
        self._inputs = Side("input", model, c.model_input)
        self._outputs = Side("output", model, c.model_output)
        self._prepare_quick_calls()
        self._seed: int | None = None
        if seed is not None:
            self.set_seed(seed)

    def _prepare_quick_calls(self) -> None:
        """As quick_call.cpp reads them."""
        inputs, outputs = (
            tuple(
                (port.name, port.dtype, number, SpareArrays(port.dtype))
                for port, number in zip(side.ports, side.type_numbers, strict=True)
            )
            for side in (self._inputs, self._outputs)
        )
        self._quick = self._runtime.session.address, inputs, outputs

    def __getstate__(self) -> tuple[Any, ...]:
        runtime = self._runtime
        if runtime.has_state and not runtime.is_fresh:
            raise Error("a session's state cannot be pickled; call reset() first")
        return runtime.model.files, runtime.model.device, self._threads_asked, self._seed

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        files, device, threads, seed = state
        self._open(Model.load(files, device), threads, seed)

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

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata.of(self._runtime.model.files.manifest)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], *, stream: int | None = None
    ) -> list[Any]:
        """Gives the named outputs, or else all of them, as arrays that the caller owns.

        They are NumPy's, unless an input is on the GPU: then each is a DeviceArray.
        """
        wanted = [self._outputs.position_of(name) for name in output_names] if output_names else None
        runtime, results = self._runtime, None
        if stream is None:
            with runtime.lock:
                session, inputs, outputs = self._quick
                results = _native.run(session, inputs, outputs, input_feed)
                runtime.is_fresh = False
        if type(results) is not list:
            c.raise_on_failure(results or 0)
            on_device = runtime.is_gpu and any(map(is_on_device, input_feed.values()))
            results = self._run_into({}, input_feed, on_device, stream)
        if self._outputs.labellers:
            self._label(results, wanted)
        return [results[k] for k in wanted] if wanted else results

    def _label(self, results: list[Any], wanted: list[int] | None) -> None:
        for k, label in self._outputs.labellers.items():
            if not wanted or k in wanted:
                results[k] = label(results[k])

    def _fixed_inputs_in(self, feed: Mapping[str, Any]) -> set[str]:
        strangers = feed.keys() - {port.name for port in self._inputs.ports}
        return strangers and strangers.intersection(
            self._runtime.model.files.manifest.get("fixed_inputs", ())
        )

    def _call_on(self, feed: Mapping[str, Any], stream: int | None) -> Call:
        for name in sorted(self._fixed_inputs_in(feed)):
            raise InputError(
                f'input "{name}" was compiled as its initializer; compile with --optional {name}'
            )
        return Call(self._runtime, self._inputs, self._outputs, feed, stream)

    def _run_into(
        self, given: Mapping[str, Any], feed: Mapping[str, Any], on_device: bool, stream: int | None = None
    ) -> list[Any]:
        """An output that is sized during the call gets a new array, even if one is given."""
        call = self._call_on(feed, stream)
        # No other thread may change the state between these two.
        with self._runtime.lock:
            call._place_outputs(given, on_device)
            call._run(on_device)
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
            self._seed = seed

    def release_memory(self) -> None:
        """Frees the working memory that calls have taken. The state stays."""
        with self._runtime.lock:
            self._prepare_quick_calls()
            c.session_release_memory(self._runtime.session)

    def to_device(self, array: ArrayLike) -> DeviceArray:
        """A copy in the memory of the session's device."""
        return upload(self._runtime, array)

    @property
    def length(self) -> int:
        """How many entries calls have appended to the state: for a decoder, the tokens that it has seen."""
        with self._runtime.lock:
            return int(c.session_length(self._runtime.session))

    def rewind(self, length: int) -> None:
        """Goes back to the state at an earlier length."""
        with self._runtime.lock:
            c.session_rewind(self._runtime.session, length)
            self._runtime.is_fresh = length == 0

    def reset(self) -> None:
        """Forgets the state that earlier calls left in the session."""
        self.rewind(0)
