"""A MatMulNBits, and what it should give."""

import numpy as np

from tests.support.models import normal, write_model

COLUMNS = 75


class CodeProduct:
    def __init__(self, folder, bits=4, block=32, depth=192, has_zeros=False, level=4):
        random, blocks = np.random.default_rng(block), -(-depth // block)
        codes = random.integers(0, 1 << bits, (COLUMNS, blocks, block), np.uint8)
        zeros = random.integers(0, 1 << bits, (COLUMNS, blocks + blocks % 2 * (bits == 4)), np.uint8)
        scales = normal(COLUMNS, blocks)
        centred = codes.astype(np.float64) - (zeros[:, :blocks, None] if has_zeros else 1 << (bits - 1))
        self.weights = (centred * scales[..., None]).reshape(COLUMNS, -1)[:, :depth].T
        self.run = np.gcd.reduce([block, depth, 128])
        codes, zeros = (x[..., ::2] | x[..., 1::2] << 4 if bits == 4 else x for x in (codes, zeros))
        form = f"K = {depth}, N = {COLUMNS}, bits = {bits}, block_size = {block}, accuracy_level = {level}"
        self.path = write_model(
            folder / "model.onnx",
            f"""(float[rows, {depth}] x) => (float[rows, {COLUMNS}] y) {{
                y = com.microsoft.MatMulNBits<{form}>(x, codes, scales{", zeros" * has_zeros}) }}""",
            codes=codes,
            scales=scales,
            zeros=zeros,
        )

    def exact(self, x):
        return (x @ self.weights).astype(np.float32)

    def in_bytes(self, x):
        runs = x.reshape(len(x), -1, self.run)
        sizes = np.abs(runs).max(2, keepdims=True)
        return self.exact((np.round(runs * (127 / sizes)) * sizes / 127).reshape(x.shape))
