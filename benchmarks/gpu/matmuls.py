"""Matrix products of two inputs, against cuBLAS."""

import functools
from dataclasses import dataclass

import torch
from torch import Tensor

from benchmarks.packages import Package
from benchmarks.pool import Task

from .peers import Rival, as_reference, library_peer
from .race import usual_tolerance
from .settings import Settings
from .tables import Row, Table, measure_package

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

    def model(self, dtype: torch.dtype) -> str:
        element = "float16" if dtype == torch.float16 else "float"
        inputs = ", ".join(f"{element}{shape} {name}" for name, shape in self.shapes().items())
        ending = "scale = CastLike(factor, a) scaled = Mul(product, scale) y = Add(scaled, residual)"
        return f"""
            product ({inputs}) => ({element}[{self.rows}, {self.columns}] y)
            <int64[4] pads = {{0, 0, 0, {self.padding}}}, float factor = {{{SCALE}}}> {{
                padded = Pad(a, pads)
                product = MatMul(padded, b)
                {ending if self.epilogue else "y = Identity(product)"}
            }}"""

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


def rival(settings: Settings, product: Product, dtype: torch.dtype) -> Rival:
    with as_reference(settings):
        feed = product.feed(dtype)
        expected = product(*(tensor.double() for tensor in feed.values())).float()
    peer = library_peer(settings, product, list(feed.values())) if settings.with_peer else None
    return Rival(feed, expected, peer)


def row(settings: Settings, product: Product, target: str, dtype: torch.dtype) -> Row:
    name = f"product-{product.rows}-{product.columns}-{product.depth}-{dtype.itemsize}"
    model = settings.workshop.written(name, product.model(dtype))
    package = Package(settings.workshop, model, target, (f"--target={target}",), seconds=2)
    task = Task(f"cuBLAS's {product}", rival, (settings, product, dtype), seconds=1)
    return Row(str(product), [package], task, functools.partial(measure_package, settings, package))


def tables(settings: Settings) -> list[Table]:
    return [
        Table(
            f"M x N x K, {target}, {dtype}",
            [row(settings, product, target, dtype) for product in PRODUCTS],
            usual_tolerance(dtype == torch.float16),
            settings.with_peer,
        )
        for target, dtype in [("cuda", torch.float16), ("cuda", torch.float32), ("opencl", torch.float32)]
        if target in settings.targets
    ]
