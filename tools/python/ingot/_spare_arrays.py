import sys
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray


class SpareArrays:
    """Makes the large arrays for one output, and takes one up again once nothing else refers to it.

    The first write to fresh pages can cost more than the call. Two are kept, for callers that feed one back.
    """

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype
        self._given: deque[NDArray[Any]] = deque(maxlen=2)

    def take(self, shape: tuple[int, ...]) -> NDArray[Any]:
        for k in range(len(self._given)):
            if sys.getrefcount(self._given[k]) == _UNSHARED and self._fits(self._given[k], shape):
                return self._given[k]
        array = np.empty(shape, self._dtype)
        self._given.append(array)
        return array

    def _fits(self, array: NDArray[Any], shape: tuple[int, ...]) -> bool:
        return array.shape == shape and array.dtype == self._dtype and array.flags.carray


_PROBE = deque([np.empty(0)])
_UNSHARED = sys.getrefcount(_PROBE[0])
