"""Controls tests/mock/libcuda.cpp. Once it is loaded, it is the process's CUDA driver."""

import ctypes
from ctypes import POINTER, c_bool, c_int64, c_size_t, c_uint
from dataclasses import dataclass

from tests.support.command import ROOT

LIBRARY = ROOT / "build/mock/libcuda.so.1"
_HOOK = ctypes.CFUNCTYPE(None, c_uint, POINTER(c_int64), POINTER(c_int64), c_size_t, c_bool)


@dataclass
class Launch:
    grid: int
    #: Points into the block of arguments.
    words: object
    #: For each tensor map, its address and its sizes.
    maps: list
    overlaps: bool


class MockCuda:
    def __init__(self):
        self._library = ctypes.CDLL(LIBRARY)
        self._library.mockSetting.restype = POINTER(c_int64)
        self._library.mockTakeLog.restype = ctypes.c_char_p
        self._hook = _HOOK(self._on_kernel)
        self._library.mockReset(self._hook)
        #: Stands in for every kernel.
        self.kernel = lambda launch: None
        self.launches = []

    def close(self):
        self._library.mockReset(None)

    def __getitem__(self, setting):
        return self._library.mockSetting(setting.encode())[0]

    def __setitem__(self, setting, value):
        self._library.mockSetting(setting.encode())[0] = value

    def calls_of(self, action):
        """The driver's functions that it calls, apart from queries. `launches` then has its kernels."""
        self._library.mockTakeLog()
        self.launches = []
        action()
        return self._library.mockTakeLog().decode().split()

    def _on_kernel(self, grid, words, maps, map_count, overlaps):
        described = [(maps[16 * k], *filter(None, maps[16 * k + 1 : 16 * k + 6])) for k in range(map_count)]
        self.launches.append(Launch(grid, words, described, overlaps))
        self.kernel(self.launches[-1])
