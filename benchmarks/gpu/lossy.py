"""Bytes and float16 sums on tensor cores: products against cuBLAS, and networks against `--compute f16`."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor

from benchmarks.packages import Model, Package
from benchmarks.pool import Task
from models import seeding

from . import networks
from .peers import Rival, as_reference, library_peer
from .race import Race, package_engine
from .settings import Settings
from .tables import Row, Table, measure_package

SHAPES = [(4096, 4096, 4096), (4096, 3072, 768), (128, 384, 1536)]
NETWORKS = ["resnet50", "bert_base"]
#: Bytes keep seven bits of each weight and activation, through dozens of layers.
NETWORK_TOLERANCE = 0.2
SAMPLE_BATCH = 32


@dataclass(frozen=True)
class Product:
    settings: Settings
    shape: tuple[int, int, int]
    in_bytes: bool

    def operands(self) -> tuple[Tensor, Tensor]:
        (rows, columns, depth), random = self.shape, seeding.generator(0)
        if not self.in_bytes:
            x, weights = (torch.randn(size, generator=random) for size in [(rows, depth), (depth, columns)])
            return (x * depth**-0.25).half(), (weights * depth**-0.25).half()
        # PyTorch multiplies only signed bytes, and is fastest with the weights' sums along memory.
        x = torch.randint(0, 128, (rows, depth), dtype=torch.uint8, generator=random)
        return x, torch.randint(-127, 128, (columns, depth), dtype=torch.int8, generator=random).T

    def write(self, path: Path) -> None:
        (rows, columns, depth), weights = self.shape, self.operands()[1]
        if self.in_bytes:
            given, made, nodes = "uint8", "int32", "y = MatMulInteger(x, w)"
        else:
            given, made, nodes = "float16", "float16", "a = Cast<to=1>(x) b = MatMul(a, w) y = Cast<to=10>(b)"
            weights = weights.float()
        model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
            product ({given}[{rows}, {depth}] x) => ({made}[{rows}, {columns}] y) {{ {nodes} }}""")
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights.numpy(), "w"))
        onnx.save(model, path)

    def rival(self) -> Rival:
        x, weights = (tensor.cuda() for tensor in self.operands())
        with as_reference(self.settings):
            expected = x.double() @ weights.double()
        if not self.settings.with_peer:
            return Rival({"x": x}, expected, None)
        function, left = (torch._int_mm, x.view(torch.int8)) if self.in_bytes else (torch.mm, x)
        return Rival({"x": x}, expected, library_peer(self.settings, function, [left, weights]))

    def row(self, accumulate: str | None = None) -> Row:
        workshop, name = self.settings.workshop, " x ".join(map(str, self.shape))
        path = workshop.scratch / f"{'bytes' if self.in_bytes else 'halves'}-{name.replace(' ', '')}.onnx"
        model = Model(path, Task(f"writing {path.stem}", Product.write, (self, path), seconds=1))
        flags = ("--compute=f16", f"--accumulate={accumulate}") if accumulate else ()
        package = Package(workshop, model, accumulate or "cuda", ("--target=cuda", *flags), seconds=2)
        return Row(
            f"{name}, {accumulate}" if accumulate else name,
            [package],
            Task(f"cuBLAS's {path.stem}", Product.rival, (self,), seconds=1),
            functools.partial(measure_package, self.settings, package),
        )


def write_samples(name: str, folder: Path) -> None:
    (folder / "0").mkdir(parents=True)
    for input_name, tensor in networks.NETWORKS[name].feed(SAMPLE_BATCH).items():
        np.save(folder / f"0/{input_name}.npy", tensor.numpy())


def measure_form(settings: Settings, package: Package, halves: Package, rival: Rival) -> Race:
    return measure_package(settings, package, replace(rival, engine=package_engine(halves.path, rival.feed)))


def network_rows(settings: Settings, name: str, batch: int) -> list[Row]:
    workload = networks.Workload(settings, name, batch, "cuda")
    halves, folder = workload.package(), settings.workshop.scratch / f"{name}.samples"
    writing = Task(f"sampling {name}", write_samples, (name, folder))
    samples = f"--data={folder}"
    forms = {
        "f16 sums": ["--compute=f16", "--accumulate=f16"],
        "int8": ["--compute=int8"],
        "int8 from samples": ["--compute=int8", samples],
    }
    reference = replace(workload, settings=replace(settings, with_peer=False)).rival_task()
    rows = []
    for form, flags in forms.items():
        needs = (writing,) if samples in flags else ()
        package = replace(halves, label=form, flags=("--target=cuda", *flags), needs=needs)
        measure = functools.partial(measure_form, settings, package, halves)
        rows.append(Row(f"{name}, {form}", [package, halves], reference, measure))
    return rows


def tables(settings: Settings) -> list[Table]:
    in_bytes = [Product(settings, shape, True).row() for shape in SHAPES]
    sums = [
        Product(settings, shape, False).row(each) for shape in SHAPES for each in ("f32", "f16", "f16:256")
    ]
    names = settings.chosen(list(networks.NETWORKS)) if settings.models else NETWORKS
    return [
        Table("M x N x K, bytes", in_bytes, 0, settings.with_peer),
        Table("M x N x K, float16, and its sums", sums, 1e-2, settings.with_peer),
        *(
            Table(
                f"Against --compute f16, batch {batch}",
                [row for name in names for row in network_rows(settings, name, batch)],
                NETWORK_TOLERANCE,
                with_peer=True,
            )
            for batch in (1, 32)
        ),
    ]
