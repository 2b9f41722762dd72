import contextlib
import copy
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from . import _providers
from ._element_types import dtype_of, onnx_name_of
from ._errors import CompileError, InputError, UnsupportedMachine
from ._io_binding import IOBinding
from ._looser_flags import flags_to_take
from ._metadata import ModelMetadata
from ._model_files import ModelFiles
from ._options import RunOptions, SessionOptions, refuse
from ._ort_value import OrtValue, offer_device
from ._package_files import PackageFiles
from ._ports import Port
from ._providers import CPU, CUDA, Chosen, Providers
from ._runtime import Model
from ._session_pool import SessionPool

Result = TypeVar("Result")


class InferenceSession:
    """Stands in for ONNX Runtime's. It compiles the model, or finds it compiled in the user's cache."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **keywords: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes).__name__}")
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError("sess_options must be an ingot.SessionOptions")
        self._source = ModelFiles(path_or_bytes)
        self._options = copy.deepcopy(sess_options or SessionOptions())
        self._seed = _providers.seed
        self._falls_back = bool(int(keywords.pop("enable_fallback", True)))
        for unknown in keywords.keys() - {"disabled_optimizers", "read_config_from_model"}:
            warnings.warn(f"InferenceSession has no argument {unknown}", stacklevel=2)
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
        try:
            results = self._pool.run(output_names, input_feed, run_options)
        except InputError as refusal:
            results = self._retry(
                refusal, input_feed, lambda pool: pool.run(output_names, input_feed, run_options)
            )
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
            except Exception as error:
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
        def call(pool: SessionPool) -> None:
            with pool.session_under(run_options) as session:
                iobinding._run_on(session)

        try:
            call(self._pool)
        except InputError as refusal:
            self._retry(refusal, iobinding._inputs, call)

    def get_inputs(self) -> list[Port]:
        return [*map(self._as_declared, self._pool.first.get_inputs())]

    def get_outputs(self) -> list[Port]:
        return [*map(self._as_declared, self._pool.first.get_outputs())]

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

    def get_provider_options(self) -> Chosen:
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
        return vars(self) | {"_pool": files, "_looser_pools": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        try:
            self._adopt(self._pool_of(state["_pool"], self._providers), self._providers)
        except UnsupportedMachine:
            self._compile_for(self._providers)

    def _compile_for(self, providers: Chosen) -> None:
        try:
            self._adopt(self._compiled_pool(providers), providers)
        except UnsupportedMachine as error:
            if CUDA not in providers or not self._falls_back:
                raise
            warnings.warn(f"running on the CPU, because {error}", stacklevel=4)
            self._compile_for({CPU: {}})

    def _compiled_pool(self, providers: Chosen, *more_flags: str) -> SessionPool:
        flags = [*self._options._flags(), *more_flags, *["--target=cuda"] * (CUDA in providers)]
        return self._pool_of(self._source.compile(flags), providers)

    def _pool_of(self, files: PackageFiles, providers: Chosen) -> SessionPool:
        model = Model.load(files, providers.get(CUDA, {}).get("device_id"))
        return SessionPool(model, max(self._options.intra_op_num_threads, 0), self._seed)

    def _adopt(self, pool: SessionPool, providers: Chosen) -> None:
        offer_device(pool.first._runtime)
        self._metadata = pool.model.files.manifest["metadata"]
        self._pool, self._providers, self._is_on_gpu = pool, providers, pool.first._runtime.is_gpu
        #: By their further flags.
        self._looser_pools: dict[tuple[str, ...], SessionPool] = {}

    def _retry(
        self, refusal: InputError, feed: Mapping[str, Any], call: Callable[[SessionPool], Result]
    ) -> Result:
        """With a package that is compiled for the feed. If that refuses too, the first cause is clearer."""
        if flags := flags_to_take(feed, self._pool.first):
            if flags not in self._looser_pools:
                try:
                    self._looser_pools[flags] = self._compiled_pool(self._providers, *flags)
                except CompileError as error:
                    raise InputError(f"{refusal} (compiling for this call failed: {error})") from None
            with contextlib.suppress(InputError):
                return call(self._looser_pools[flags])
        raise refusal

    def _as_declared(self, port: Port) -> Port:
        """Only the names that the model has are told, and sizes that flags pin."""
        declared = self._metadata["shapes"].get(port.name)
        if declared is None or (port.shape and len(declared) != len(port.shape)):
            known = [size for shape in self._metadata["shapes"].values() for size in shape]
            declared = [size if isinstance(size, int) or size in known else "" for size in port.shape]
        elif port.shape and self._options._flags():
            declared = [
                own if isinstance(own, int) else size for size, own in zip(declared, port.shape, strict=True)
            ]
        pinned = self._options._dimensions
        shape = [None if size == "" else pinned.get(size, size) for size in declared]
        return Port(port.name, port.type, shape, port.dtype, port.is_optional)


def _on_host(result: Any) -> Any:
    return result if isinstance(result, list) else np.asarray(result)
