"""ONNX Runtime takes some calls that a package refuses. These flags give a package that takes them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._session import Session


def flags_to_take(feed: Mapping[str, Any], session: Session) -> tuple[str, ...]:
    """Empty, if the call is simply wrong."""
    flags = [f"--optional={name}" for name in sorted(session._fixed_inputs_in(feed))]
    first_sizes: dict[str, int] = {}
    for number, port in enumerate(session.get_inputs()):
        shape = _shape_of(feed.get(port.name))
        if not port.shape and shape and set(shape) == {1}:
            flags.append(f"--shape={port.name}={','.join('1' * len(shape))}")
        named = [
            (size, given) for size, given in zip(port.shape, shape, strict=False) if isinstance(size, str)
        ]
        apart = {name for name, given in named if first_sizes.setdefault(name, given) != given}
        if apart:
            sizes = (
                str(size) if isinstance(size, int) or _can_stay(size, apart) else f"size {number}.{axis}"
                for axis, size in enumerate(port.shape)
            )
            flags.append(f"--shape={port.name}={','.join(sizes)}")
    return tuple(flags)


def _can_stay(name: str | None, apart: set[str]) -> bool:
    return name is not None and name not in apart and bool(re.fullmatch(r"[A-Za-z_][^,=]*", name))


def _shape_of(value: Any) -> tuple[int, ...]:
    try:
        shape = value.shape if hasattr(value, "shape") else np.shape(value)
    except ValueError:
        return ()
    return tuple(shape() if callable(shape) else shape)
