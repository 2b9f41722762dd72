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
from ._package_files import PackageFiles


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


class Model(Handle):
    """A loaded package, which any number of sessions may share."""

    #: So that a GPU holds the weights of a package once.
    _on_gpus: "weakref.WeakValueDictionary[tuple[bytes, str], Model]" = weakref.WeakValueDictionary()

    def __init__(self, files: PackageFiles, device: int | str | None, options: c.ModelOptions) -> None:
        super().__init__(c.model_load, c.model_release, options)
        self.files = files
        self.device = device

    @classmethod
    def load(cls, package: str | os.PathLike[str] | PackageFiles, device: int | str | None) -> "Model":
        if isinstance(package, PackageFiles):
            files, options = package, model_options("", device)
            options.files = table = files.for_runtime()
            options.file_count = len(table)
        else:
            options, files = model_options(package, device), PackageFiles.of_folder(package)
        if (identity := files.identity_on_gpu()) is None:
            return cls(files, device, options)
        key = identity, str(device or 0)
        return cls._on_gpus.get(key) or cls._on_gpus.setdefault(key, cls(files, device, options))


class Runtime:
    """A session of a model, which is used only under `lock`."""

    def __init__(self, model: Model, threads: int) -> None:
        self.model = model
        described = c.model_device(self.model).contents
        self.device_name: str = described.name.decode(errors="replace")
        types = {c.CPU: dlpack.CPU, c.OPENCL: dlpack.OPENCL, c.CUDA: dlpack.CUDA, c.WEBGPU: dlpack.WEBGPU}
        device_type = types[described.target]
        self.dlpack_device: tuple[int, int] = (device_type, described.number)
        self.is_gpu = device_type != dlpack.CPU
        self.is_cuda = device_type == dlpack.CUDA
        self.has_state = bool(c.model_state_count(self.model))
        #: Whether there has been no call since the state was last empty.
        self.is_fresh = True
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
        self.is_fresh = False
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
