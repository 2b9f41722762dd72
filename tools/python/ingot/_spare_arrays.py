import sys
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: Below this size, memory comes from the heap and not in fresh pages.
_LEAST_BYTES = 1 << 17


class SpareArrays:
    """Makes the arrays for one output, and takes up a large one again once nothing else refers to it.

    The first write to fresh pages can cost more than the call. Two are kept, for callers that feed one back.
    """

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype
        self._given: deque[NDArray[Any]] = deque(maxlen=2)

    def take(self, shape: Sequence[int]) -> NDArray[Any]:
        for k in range(len(self._given)):
            if sys.getrefcount(self._given[k]) == _UNSHARED and self._fits(self._given[k], shape):
                return self._given[k]
        array = np.empty(shape, self._dtype)
        if array.nbytes >= _LEAST_BYTES:
            self._given.append(array)
        return array

    def _fits(self, array: NDArray[Any], shape: Sequence[int]) -> bool:
        return array.shape == tuple(shape) and array.dtype == self._dtype and array.flags.carray


_PROBE = deque([np.empty(0)])
_UNSHARED = sys.getrefcount(_PROBE[0])
