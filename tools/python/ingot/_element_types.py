"""Element types, by the numbers that ONNX and the C API give them."""

from functools import cache
from typing import Any

import numpy as np

_NUMPY_NAMES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    16: "bfloat16",
}


@cache
def dtype_of(number: int) -> np.dtype[Any]:
    name = _NUMPY_NAMES[number]
    if name == "bfloat16":
        import ml_dtypes  # NumPy has no such type, and only models that use it need this package.

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)


def onnx_name_of(number: int) -> str:
    name = _NUMPY_NAMES[number]
    return {"float32": "float", "float64": "double"}.get(name, name)
