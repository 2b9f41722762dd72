"""ONNX Runtime's options. Most only steer its own machinery, and mean nothing here."""

import enum
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ._errors import Error

#: Settings of these keys, other than these values, would change a session's results or what it reads.
_ONLY_VALUES = {
    "ep.context_enable": "0",
    "mlas.enable_gemm_fastmath_arm64_bfloat16": "0",
    "optimization.enable_gelu_approximation": "0",
    "session.load_model_format": "ONNX",
    "session.model_external_initializers_file_folder_path": "",
    "session.set_denormal_as_zero": "0",
}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def refuse(option: str) -> NoReturn:
    raise Error(f"Ingot lacks {option}; drop it, or give ONNX Runtime ingot.provider_library() as a plugin")


@dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict)
    _dimensions: dict[str, int] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        if _ONLY_VALUES.get(key, value) != value:
            refuse(f"the setting {key}={value}")
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f'the options have no entry "{key}"')
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dimensions[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Every size works without it."""

    def add_initializer(self, *_: Any) -> None:
        raise Error(
            "Ingot lacks add_initializer; list that initializer among the model's inputs, and feed it"
        )

    def add_external_initializers(self, *_: Any) -> None:
        refuse("add_external_initializers")

    def add_external_initializers_from_files_in_memory(self, *_: Any) -> None:
        refuse("add_external_initializers_from_files_in_memory")

    def register_custom_ops_library(self, *_: Any) -> None:
        refuse("register_custom_ops_library")

    def _flags(self) -> list[str]:
        return shlex.split(self._entries.get("ep.ingot.flags", ""))


class RunOptions:
    """Setting `terminate` stops the calls that have these options, and fails later ones."""

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._terminate = False
        self._entries: dict[str, str] = {}
        #: One for each call in progress.
        self._cancellers: list[Callable[[], None]] = []

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = value
        for cancel in self._cancellers.copy() if value else ():
            cancel()

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f'the options have no entry "{key}"')
        return self._entries[key]

    def add_active_adapter(self, *_: Any) -> None:
        refuse("LoRA adapters")

    def _frees_memory(self) -> bool:
        return bool(self._entries.get("memory.enable_memory_arena_shrinkage"))
