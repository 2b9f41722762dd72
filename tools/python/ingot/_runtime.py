"""The runtime's objects, with Python's lifetimes."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

from . import _c_api as c
from . import _dlpack as dlpack

#: CUDA's default stream, as both its driver and DLPack number it.
_DEFAULT_STREAM = 1


class Handle:
    """Owns an object of the runtime."""

    def __init__(self, create: Callable[..., None], release: Callable[..., None], *arguments: Any) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        create(*arguments, self._as_parameter_)
        # At exit, a daemon thread may still be inside a call.
        finalizer: Any = weakref.finalize(self, release, self._as_parameter_)
        finalizer.atexit = False

    @property
    def address(self) -> int:
        return self._as_parameter_.value or 0


class Runtime:
    """A model, and a session that is used only under `lock`."""

    def __init__(self, package: str | os.PathLike[str], threads: int, device: int | str | None) -> None:
        options = c.ModelOptions(
            folder=os.fsencode(package), device=None if device is None else str(device).encode()
        )
        self.model = Handle(c.model_load, c.model_release, options)
        described = c.model_device(self.model).contents
        self.device_name: str = described.name.decode(errors="replace")
        device_type = {c.CPU: dlpack.CPU, c.OPENCL: dlpack.OPENCL, c.CUDA: dlpack.CUDA}[described.target]
        self.dlpack_device: tuple[int, int] = (device_type, described.number)
        self.is_gpu = device_type != dlpack.CPU
        self.is_cuda = device_type == dlpack.CUDA
        self.has_state = bool(c.model_state_count(self.model))
        self.lock = threading.RLock()
        self.session = Handle(
            c.session_create, c.session_release, self.model, c.SessionOptions(threads=threads)
        )
        self.stream: int | None = None

    def stream_for(self, given: int | None) -> int | None:
        """None stands for the session's own."""
        return given or (_DEFAULT_STREAM if self.is_cuda else None)

    def move_to(self, stream: int | None) -> None:
        """The caller holds the lock."""
        if stream != self.stream:
            c.session_set_queue(self.session, stream)
            self.stream = stream

    def wait(self) -> None:
        with self.lock:
            c.session_wait(self.session)
