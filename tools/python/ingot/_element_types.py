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
}
# NumPy lacks these, and only models that use them need the package that adds them.
_ML_DTYPES_NAMES = {
    16: "bfloat16",
    17: "float8_e4m3fn",
    18: "float8_e4m3fnuz",
    19: "float8_e5m2",
    20: "float8_e5m2fnuz",
    21: "uint4",
    22: "int4",
    23: "float4_e2m1fn",
    24: "float8_e8m0fnu",
    25: "uint2",
    26: "int2",
}


@cache
def dtype_of(number: int) -> np.dtype[Any]:
    if number in _NUMPY_NAMES:
        return np.dtype(_NUMPY_NAMES[number])
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _ML_DTYPES_NAMES[number]))
    return dtype


def number_of(dtype: np.dtype[Any]) -> int:
    return next(number for number, name in (_NUMPY_NAMES | _ML_DTYPES_NAMES).items() if name == dtype.name)


def onnx_name_of(number: int) -> str:
    name = (_NUMPY_NAMES | _ML_DTYPES_NAMES)[number]
    renamed = {
        "float32": "float",
        "float64": "double",
        "float4_e2m1fn": "float4e2m1",
        "float8_e8m0fnu": "float8e8m0",
    }
    return renamed.get(name, name.replace("_", ""))
