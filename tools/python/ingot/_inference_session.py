import copy
import dataclasses
import os
import re
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _providers
from ._element_types import dtype_of, onnx_name_of
from ._errors import Error, InputError, UnsupportedMachine
from ._io_binding import IOBinding
from ._metadata import ModelMetadata
from ._model_files import ModelFiles
from ._options import RunOptions, SessionOptions, refuse
from ._ort_value import OrtValue, offer_device
from ._package_files import PackageFiles
from ._ports import Port
from ._providers import CPU, CUDA, Providers
from ._runtime import Model
from ._session_pool import SessionPool


class InferenceSession:
    """Stands in for ONNX Runtime's. It compiles the model, or finds it compiled in the user's cache."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        disabled_optimizers: Any = None,
        enable_fallback: Any = True,
        read_config_from_model: Any = False,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes).__name__}")
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError("sess_options must be an ingot.SessionOptions")
        self._source = ModelFiles(path_or_bytes)
        self._options = copy.deepcopy(sess_options or SessionOptions())
        self._seed = _providers.seed
        self._falls_back = bool(int(enable_fallback))
        #: What calls have shown that the package must allow: inputs in the place of their initializers, and
        #: different sizes under one name.
        self._optional: set[str] = set()
        self._apart: set[str] = set()
        self.set_providers(providers, provider_options)
        if self._options.enable_profiling:
            warnings.warn("no profile is written; `ingot profile MODEL` makes one", stacklevel=2)
        if copy_path := self._options.optimized_model_filepath:
            if self._metadata["data_files"]:
                refuse("optimized_model_filepath for a model with external data")
            Path(copy_path).write_bytes(self._model_bytes or Path(self._model_path or "").read_bytes())

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        pool = self._pool
        try:
            results = pool.run(output_names, input_feed, run_options)
        except InputError:
            if not self._adapt(input_feed, pool):
                raise
            return self.run(output_names, input_feed, run_options)
        return results if not self._is_on_gpu else [_on_host(result) for result in results]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        def work() -> None:
            try:
                results, message = self.run(output_names, input_feed, run_options), ""
            except Error as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=work).start()

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [*map(OrtValue, self.run(output_names, input_dict_ort_values, run_options))]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        self._adapt(iobinding._inputs, self._pool)
        with self._pool.session_under(run_options) as session:
            iobinding._run_on(session)

    def get_inputs(self) -> list[Port]:
        return [*self._inputs]

    def get_outputs(self) -> list[Port]:
        return [*self._outputs]

    def get_overridable_initializers(self) -> list[Port]:
        return [
            self._as_declared(Port(name, f"tensor({onnx_name_of(number)})", [], dtype_of(number), True))
            for name, number in self._metadata["overridable"].items()
        ]

    def get_modelmeta(self) -> ModelMetadata:
        return self._pool.first.get_modelmeta()

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [*self._providers]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return copy.deepcopy(self._providers)

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        self._compile_for(_providers.choose(providers, provider_options))

    def enable_fallback(self) -> None:
        self._falls_back = True

    def disable_fallback(self) -> None:
        self._falls_back = False

    def end_profiling(self) -> str:
        return ""

    @property
    def _model_path(self) -> str | None:
        """Optimum reads these two."""
        return os.fspath(self._source.path) if self._source.path else None

    @property
    def _model_bytes(self) -> bytes | None:
        return self._source.contents

    def __getstate__(self) -> dict[str, Any]:
        files = self._pool.first.__getstate__()[0]
        return vars(self) | {"_pool": files}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        try:
            self._open(state["_pool"], self._providers)
        except UnsupportedMachine:
            self._compile_for(self._providers)

    def _compile_for(self, providers: dict[str, dict[str, str]]) -> None:
        flags = [*self._options._flags(), *(f"--optional={name}" for name in sorted(self._optional))]
        if self._apart:
            flags += [f"--shape={port.name}={self._shape_flag(port)}" for port in self._inputs if port.shape]
        try:
            self._open(
                self._source.compile([*flags, "--target=cuda"] if CUDA in providers else flags), providers
            )
        except UnsupportedMachine as error:
            if CUDA not in providers or not self._falls_back:
                raise
            warnings.warn(f"running on the CPU, because {error}", stacklevel=4)
            self._compile_for({CPU: {}})

    def _open(self, files: PackageFiles, providers: dict[str, dict[str, str]]) -> None:
        model = Model.load(files, providers.get(CUDA, {}).get("device_id"))
        pool = SessionPool(model, max(self._options.intra_op_num_threads, 0), self._seed)
        offer_device(pool.first._runtime)
        self._metadata = files.manifest["metadata"]
        self._inputs = [*map(self._as_declared, pool.first.get_inputs())]
        self._outputs = [*map(self._as_declared, pool.first.get_outputs())]
        self._pool, self._providers, self._is_on_gpu = pool, providers, pool.first._runtime.is_gpu

    def _as_declared(self, port: Port) -> Port:
        shape = self._metadata["shapes"].get(port.name, port.shape)
        pinned = self._options._dimensions
        return dataclasses.replace(
            port, shape=[None if size == "" else pinned.get(size, size) for size in shape]
        )

    def _shape_flag(self, port: Port) -> str:
        def spelled(axis: int, size: int | str | None) -> str:
            if isinstance(size, int):
                return str(size)
            if size and size != "None" and size not in self._apart and re.fullmatch(r"[A-Za-z_][^,=]*", size):
                return size
            return f"size {self._inputs.index(port)}.{axis}"

        return ",".join(spelled(axis, size) for axis, size in enumerate(port.shape))

    def _adapt(self, feed: Mapping[str, Any], tried: SessionPool) -> bool:
        """Compiles again if that lets the feed in. Says whether there is now another package than `tried`."""
        sizes = defaultdict(set)
        for port in self._inputs:
            shape = getattr(value := feed.get(port.name), "shape", None) or np.array(value, object).shape
            for name, size in zip(port.shape, shape() if callable(shape) else shape, strict=False):
                if isinstance(name, str):
                    sizes[name].add(size)
        apart = {name for name, found in sizes.items() if len(found) > 1} - self._apart
        optional = tried.first._fixed_inputs_in(feed) - self._optional
        if apart or optional:
            trial = object.__new__(InferenceSession)
            vars(trial).update(vars(self))
            trial._apart, trial._optional = self._apart | apart, self._optional | optional
            trial._compile_for(self._providers)
            vars(self).update(vars(trial))
        return self._pool is not tried


def _on_host(result: Any) -> Any:
    return result if isinstance(result, list) else np.asarray(result)
