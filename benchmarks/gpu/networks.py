"""Whole networks with seeded weights, against PyTorch replayed as a CUDA graph."""

import copy
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

import ingot
from models import bert, vision
from models.request import Request

from .race import Engine, Race, graph_engine, package_engine, race, report, usual_tolerance

NAMES = ["resnet50", "mobilenetv2", "convnext_tiny", "bert_base"]
TOKENS = 128


@dataclass(frozen=True)
class Workload:
    name: str
    batch: int
    target: str

    @property
    def is_text(self) -> bool:
        return self.name in bert.SIZES

    @property
    def in_halves(self) -> bool:
        return self.target == "cuda"

    def feed(self) -> dict[str, Tensor]:
        if self.is_text:
            return dict(zip(bert.INPUTS, bert.example(self.batch, TOKENS, 5), strict=True))
        return {"image": vision.noise(self.batch, 5)}

    def sizes(self) -> dict[str, int]:
        if self.is_text:
            return dict(zip(bert.TOKENS, (self.batch, TOKENS), strict=True))
        return {"batch": self.batch} | {
            side: vision.SIDE for side in vision.CLASSIFIERS[self.name].size if isinstance(side, str)
        }

    def package(self, scratch: Path) -> Path:
        return scratch / f"{self.name}-{self.batch}-{self.target}"


def make(file: Path) -> None:
    """Writes the model that a file is named after, for ONNX or for PyTorch."""
    torch.set_num_threads(2)
    recipe = bert if file.stem in bert.SIZES else vision
    request = Request(file.stem, seeded=True, exporter="torchscript")
    if file.suffix == ".onnx":
        recipe.write(request, file)
    else:
        torch.save(recipe.build(request), file)


def configure_torch() -> None:
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)


def load(workload: Workload, scratch: Path) -> tuple[nn.Module, list[Tensor]]:
    configure_torch()
    model = torch.load(scratch / f"{workload.name}.pt", weights_only=False).cuda()
    return model, [tensor.cuda() for tensor in workload.feed().values()]


def peer(workload: Workload, model: nn.Module, inputs: list[Tensor]) -> Engine:
    """In PyTorch's fastest form: fused attention, and channels last for tensor cores."""
    model = copy.deepcopy(model)
    if workload.is_text:
        model.bert.config._attn_implementation = "sdpa"
    function: Callable[..., Tensor] = model
    if workload.in_halves:
        torch.compiler.reset()
        function = torch.compile(model.half().to(memory_format=torch.channels_last), dynamic=False)
        if not workload.is_text:
            inputs = [inputs[0].half().contiguous(memory_format=torch.channels_last)]
    return graph_engine(function, inputs)


def prepare(workload: Workload, scratch: Path) -> None:
    """Compiles for both engines, which also fills the drivers' and PyTorch's caches."""
    compute = "f16" if workload.in_halves else None
    package = workload.package(scratch)
    ingot.compile(
        scratch / f"{workload.name}.onnx",
        package,
        target=workload.target,
        compute=compute,
        dims=workload.sizes(),
    )
    ingot.Session(package)
    if workload.in_halves:
        peer(workload, *load(workload, scratch))


def measure(workload: Workload, scratch: Path) -> Race:
    model, inputs = load(workload, scratch)
    ours = package_engine(workload.package(scratch), workload.feed())
    return race(workload.name, ours, peer(workload, model, inputs), model(*inputs))


def run(scratch: Path) -> bool:
    tables = {
        f"{target}, batch {batch}": [Workload(name, batch, target) for name in NAMES]
        for target in ("cuda", "opencl")
        for batch in (1, 32)
    }
    workloads = [workload for rows in tables.values() for workload in rows]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(make, [scratch / (name + suffix) for name in NAMES for suffix in (".onnx", ".pt")]))
        list(pool.map(prepare, workloads, [scratch] * len(workloads)))
    verdicts = [
        report(title, [measure(row, scratch) for row in rows], usual_tolerance(rows[0].in_halves))
        for title, rows in tables.items()
    ]
    return all(verdicts)
