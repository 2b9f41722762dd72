"""Matrix products of two inputs, against cuBLAS."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
from torch import Tensor

import ingot

from .race import Race, graph_engine, package_engine, race, report, usual_tolerance

SCALE = 0.25


@dataclass(frozen=True)
class Product:
    rows: int
    columns: int
    depth: int
    #: How many of the left operand's last columns are zeros that the graph adds.
    padding: int = 0
    epilogue: bool = False

    def __str__(self) -> str:
        return (
            f"{self.rows} x {self.columns} x {self.depth}"
            + ", padded" * (self.padding > 0)
            + ", scale and residual" * self.epilogue
        )

    def shapes(self) -> dict[str, list[int]]:
        shapes = {"a": [self.rows, self.depth - self.padding], "b": [self.depth, self.columns]}
        return shapes | ({"residual": [self.rows, self.columns]} if self.epilogue else {})

    def model(self, dtype: torch.dtype) -> bytes:
        element = "float16" if dtype == torch.float16 else "float"
        inputs = ", ".join(f"{element}{shape} {name}" for name, shape in self.shapes().items())
        ending = "scale = CastLike(factor, a) scaled = Mul(product, scale) y = Add(scaled, residual)"
        model = onnx.parser.parse_model(f"""
            <ir_version: 8, opset_import: ["": 17]>
            product ({inputs}) => ({element}[{self.rows}, {self.columns}] y)
            <int64[4] pads = {{0, 0, 0, {self.padding}}}, float factor = {{{SCALE}}}> {{
                padded = Pad(a, pads)
                product = MatMul(padded, b)
                {ending if self.epilogue else "y = Identity(product)"}
            }}""")
        return bytes(model.SerializeToString())

    def __call__(self, a: Tensor, b: Tensor, residual: Tensor | None = None) -> Tensor:
        product = (torch.nn.functional.pad(a, (0, self.padding)) if self.padding else a) @ b
        return product if residual is None else residual.add(product, alpha=SCALE)

    def feed(self, dtype: torch.dtype) -> dict[str, Tensor]:
        return {
            name: (torch.randn(shape, device="cuda") * self.depth**-0.25).to(dtype)
            for name, shape in self.shapes().items()
        }


PRODUCTS = [
    Product(4096, 50304, 768),
    Product(4096, 768, 50304, padding=47),
    Product(4096, 4096, 4096),
    Product(128, 384, 1536, epilogue=True),
]


def measure(product: Product, package: Path, dtype: torch.dtype) -> Race:
    feed = product.feed(dtype)
    expected = product(*(tensor.double() for tensor in feed.values()))
    theirs = graph_engine(product, list(feed.values()))
    return race(str(product), package_engine(package, feed), theirs, expected)


def run(scratch: Path) -> bool:
    right = True
    for target, dtype in [("cuda", torch.float16), ("cuda", torch.float32), ("opencl", torch.float32)]:
        with ThreadPoolExecutor() as pool:
            packages = [
                pool.submit(ingot.compile, product.model(dtype), scratch / f"product{k}", target=target)
                for k, product in enumerate(PRODUCTS)
            ]
        races = [
            measure(product, package.result(), dtype)
            for product, package in zip(PRODUCTS, packages, strict=True)
        ]
        right &= report(f"M x N x K, {target}, {dtype}", races, usual_tolerance(dtype == torch.float16))
    return right
