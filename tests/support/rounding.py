"""The lossy forms as docs/precision.md defines them, in NumPy."""

import ml_dtypes
import numpy as np

HALVES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}
MICROSCALED = {"mxfp8": ml_dtypes.float8_e4m3fn, "mxfp4": ml_dtypes.float4_e2m1fn}


def rounded(x, dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    return np.clip(x, -largest, largest).astype(dtype).astype(np.float32)


def up_to_bfloat(x):
    return ((x.view(np.uint32) + 0xFFFF) & 0xFFFF0000).view(np.float32)


def integral(w, bits, affine, in_blocks):
    step_of = up_to_bfloat if in_blocks else np.asarray
    if not affine:
        step = step_of(abs(w).max(1, keepdims=True) / (2 ** (bits - 1) - 1))
        return np.round(w / step) * step
    levels, start = 2**bits - 1, w.min(1, keepdims=True)
    start = rounded(start, HALVES["bf16"]) if in_blocks else start
    step = step_of(w.max(1, keepdims=True) / levels - start / levels)
    return np.clip(np.round((w - start) / step), 0, levels) * step + start


def microscaled(w, dtype):
    top = np.floor(np.log2(float(ml_dtypes.finfo(dtype).max)))
    scale = (2 ** (np.floor(np.log2(abs(w).max(1, keepdims=True))) - top)).astype(np.float32)
    return rounded(w / scale, dtype) * scale


def dequantised(w, form):
    """`w` has a line for each output channel."""
    kind, *options = form.split(":")
    number = next((int(option) for option in options if option.isdigit()), None)
    if kind in HALVES:
        return rounded(w, HALVES[kind])
    if kind == "lowrank":
        u, s, vt = np.linalg.svd(w.astype(np.float64), full_matrices=False)
        return (u[:, :number] * s[:number] @ vt[:number]).astype(np.float32)
    if kind == "ternary":
        kept = abs(w) > 0.7 * abs(w).mean(1, keepdims=True)
        return np.sign(w) * kept * abs(w).mean(1, keepdims=True, where=kept)
    block = number or (None if kind == "int8" or "channel" in options else 32)
    parts = np.split(w, range(block, w.shape[1], block), 1) if block else [w]
    if kind in MICROSCALED:
        return np.hstack([microscaled(part, MICROSCALED[kind]) for part in parts])
    return np.hstack([integral(part, int(kind[3:]), "affine" in options, block) for part in parts])


def as_bytes(x, fixed_range=None):
    """Activations in 256 steps: over a fixed range in which 0 is exact, or else over each row's own."""
    if fixed_range:
        lo, hi = fixed_range
        step = np.float32((hi - lo) / 255)
        zero = round(-lo / step)
        return (np.clip(np.floor(x / step + zero + 0.5), 0, 255) - zero) * step
    start = x.min(-1, keepdims=True)
    step = np.maximum((x.max(-1, keepdims=True) - start) / 255, np.finfo(np.float32).tiny)
    return np.floor((x - start) / step + 0.5) * step + start
