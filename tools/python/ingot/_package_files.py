import contextlib
import ctypes
import functools
import json
import mmap
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _c_api as c

_ALIGNMENT = 64
_PATTERNS = "schedule.bin", "manifest.json", "kernels/*.so", "kernels/*.ptx", "kernels/*.cl"


class PackageFiles:
    """What a session needs of a package. It outlasts the package's folder, and pickles by value."""

    def __init__(self, contents: dict[str, Any]) -> None:
        self._contents = {path: _aligned(np.frombuffer(each, np.uint8)) for path, each in contents.items()}

    @classmethod
    def of_folder(cls, package: str | os.PathLike[str]) -> "PackageFiles":
        """Passes over what cannot be read, of which the runtime gives the better account."""
        folder = Path(package)
        contents: dict[str, Any] = {}
        for file in (file for pattern in _PATTERNS for file in folder.glob(pattern)):
            with contextlib.suppress(OSError):
                contents[str(file.relative_to(folder))] = file.read_bytes()
        with contextlib.suppress(OSError, ValueError), (folder / "weights.bin").open("rb") as weights:
            contents["weights.bin"] = mmap.mmap(weights.fileno(), 0, access=mmap.ACCESS_READ)
        return cls(contents)

    def __reduce__(self) -> tuple[Any, ...]:
        return PackageFiles, (self._contents,)

    @functools.cached_property
    def manifest(self) -> dict[str, Any]:
        """Empty if the package was shipped without it."""
        file = self._contents.get("manifest.json")
        return {} if file is None else dict(json.loads(file.tobytes()))

    def identity_on_gpu(self) -> bytes | None:
        """The schedule has the checksums of the weights and the kernels."""
        schedule = self._contents.get("schedule.bin")
        is_for_gpu = any(path.endswith((".ptx", ".cl")) for path in self._contents)
        return schedule.tobytes() if is_for_gpu and schedule is not None else None

    def for_runtime(self) -> "ctypes.Array[c.File]":
        files = [
            c.File(os.fsencode(path), each.ctypes.data, each.size) for path, each in self._contents.items()
        ]
        return (c.File * len(files))(*files)


def _aligned(contents: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if contents.ctypes.data % _ALIGNMENT == 0:
        return contents
    room = np.empty(contents.size + _ALIGNMENT, np.uint8)
    copy = room[-room.ctypes.data % _ALIGNMENT :][: contents.size]
    copy[:] = contents
    return copy
