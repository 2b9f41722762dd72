"""A classifier's strings and maps, which the runtime gives as numbers beside a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _c_api as c


def labeller_of(port: c.Port) -> tuple[str, Callable[[Any], Any]]:
    """The output's type as ONNX Runtime names it, and what makes that of an array."""
    names = [port.labels[k].decode(errors="replace") for k in range(port.label_count)]
    if port.label_role == c.LABELS_OF_ELEMENTS:
        table = np.array(names, object)
        return "tensor(string)", lambda positions: np.asarray(table[np.asarray(positions)], object)
    is_text = port.label_role == c.STRING_KEYS
    keys = names if is_text else list(map(int, names))
    return (
        f"seq(map({'string' if is_text else 'int64'},tensor(float)))",
        lambda rows: [dict(zip(keys, row, strict=True)) for row in np.asarray(rows).tolist()],
    )
