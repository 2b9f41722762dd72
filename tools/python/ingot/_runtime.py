"""The runtime's objects, with Python's lifetimes."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Protocol

from . import _c_api as c
from . import _dlpack as dlpack
from ._errors import Error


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


def model_options(package: str | os.PathLike[str], device: int | str | None) -> c.ModelOptions:
    if os.path.isfile(package):
        raise Error(f"{os.fspath(package)} is a file, not a package; make one with ingot.compile")
    return c.ModelOptions(
        folder=os.fsencode(package), device=None if device is None else str(device).encode()
    )


class Runtime:
    """A model, and a session that is used only under `lock`."""

    def __init__(self, package: str | os.PathLike[str], threads: int, device: int | str | None) -> None:
        self.model = Handle(c.model_load, c.model_release, model_options(package, device))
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
        #: Sessions share a queue, so that a call follows those of other sessions that wrote its arrays.
        self.default_stream = c.SHARED_QUEUE if self.is_gpu else None
        c.session_switch_queue(self.session, self.default_stream)
        LOCKED.add(self)

    def call(self, function: Callable[..., None], tensors: tuple[Any, ...], stream: int | None) -> None:
        """The caller holds the lock. The stream is let go at once, since its owner may destroy it."""
        if stream == self.default_stream:
            return function(self.session, *tensors)
        try:
            c.session_switch_queue(self.session, stream)
            function(self.session, *tensors)
        finally:
            c.session_switch_queue(self.session, self.default_stream)

    def wait(self) -> None:
        with self.lock:
            c.session_wait(self.session)


class Locked(Protocol):
    lock: "threading.RLock"


#: Whatever has a lock that a forked child needs anew.
LOCKED: weakref.WeakSet[Locked] = weakref.WeakSet()


def _renew_locks() -> None:
    """A forked child lacks the threads that held them. The runtime refuses a session that was in a call."""
    for owner in LOCKED:
        owner.lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
