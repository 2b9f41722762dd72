"""Whole networks with seeded weights and free sizes, against PyTorch replayed as a CUDA graph."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.packages import Package, target_flags
from benchmarks.pool import Task
from models import cache, seeding
from models.catalogue import RECIPES
from models.request import Request

from .peers import Rival, as_reference, compiled_peer, eager_peer
from .race import Race, error_of, milliseconds, package_engine, race, usual_tolerance
from .settings import Settings
from .tables import Row, Table

TOKENS = 128
PINNED_SPEED, PINNED_COMPILE = "Free / pinned speed", "Free / pinned compile time"

Feed = dict[str, Tensor]


def normal(*shape: int) -> Tensor:
    return torch.randn(shape, generator=seeding.generator(5))


def images(side: int) -> Callable[[int], Feed]:
    return lambda batch: {"image": normal(batch, 3, side, side)}


def sentences(batch: int) -> Feed:
    ids = torch.randint(30000, (batch, TOKENS), generator=seeding.generator(5))
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids), "token_type_ids": torch.zeros_like(ids)}


def latents(batch: int) -> Feed:
    steps = torch.arange(batch) * 59 + 100
    return {"latent": normal(batch, 4, 64, 64), "step": steps, "text": normal(batch, 77, 768)}


@dataclass(frozen=True)
class Network:
    #: The inputs for a batch, in the model's order.
    feed: Callable[[int], Feed]
    large_batch: int = 32
    #: Of the free dimensions other than the batch.
    other_sizes: Mapping[str, int] = field(default_factory=dict)
    batch_name: str = "batch"


NETWORKS = {
    "resnet50": Network(images(224), other_sizes={"height": 224, "width": 224}),
    "mobilenetv2": Network(images(224)),
    "convnext_tiny": Network(images(224)),
    "bert_base": Network(sentences, other_sizes={"sequence_length": TOKENS}, batch_name="batch_size"),
    "efficientnet_b0": Network(images(224)),
    "vit_base": Network(images(224)),
    "unet": Network(images(128)),
    "whisper_tiny_encoder": Network(
        lambda batch: {"input_features": normal(batch, 80, 3000)}, large_batch=16
    ),
    "ssdlite_heads": Network(images(320)),
    "diffusion_unet": Network(latents, large_batch=16),
}


def save_module(name: str, path: Path) -> None:
    if not path.is_file():
        recipe = importlib.import_module(f"models.{RECIPES[name].module}")
        with cache.staged(path) as scratch:
            torch.save(recipe.build(Request(name, seeded=True, exporter="torchscript")), scratch)


def module_task(settings: Settings, name: str) -> tuple[Path, Task]:
    """For PyTorch. It is built beside the export, and comes to the same weights."""
    path = settings.workshop.kept / f"{name}.pt"
    return path, Task(f"building {name}", save_module, (name, path), seconds=15)


def in_halves(tensor: Tensor) -> Tensor:
    if tensor.ndim == 4:
        return tensor.half().contiguous(memory_format=torch.channels_last)
    return tensor.half() if tensor.is_floating_point() else tensor


@dataclass(frozen=True)
class Workload:
    settings: Settings
    name: str
    batch: int
    target: str

    def package(self) -> Package:
        workshop = self.settings.workshop
        return Package(workshop, workshop.export(self.name), self.target, target_flags(self.target))

    def pinned(self) -> Package:
        network = NETWORKS[self.name]
        return self.package().pinned({network.batch_name: self.batch, **network.other_sizes})

    def rival_task(self) -> Task:
        module, saving = module_task(self.settings, self.name)
        seconds = 50 if self.settings.with_peer and self.target == "cuda" else 3
        title = f"PyTorch's {self.name} for {self.target}, batch {self.batch}"
        return Task(title, Workload.rival, (self, module), (saving,), seconds)

    def rival(self, module: Path) -> Rival:
        """In PyTorch's fastest form: fused attention, and channels last for tensor cores."""
        model: nn.Module = torch.load(module, weights_only=False).cuda()
        feed = NETWORKS[self.name].feed(self.batch)
        inputs = [tensor.cuda() for tensor in feed.values()]
        with as_reference(self.settings):
            expected = model(*inputs)
        if not self.settings.with_peer:
            return Rival(feed, expected, None)
        for part in model.modules():
            if hasattr(part, "config"):
                part.config._attn_implementation = "sdpa"
        if self.target != "cuda":
            return Rival(feed, expected, eager_peer(self.settings, model, inputs))
        model.half().to(memory_format=torch.channels_last)
        return Rival(feed, expected, compiled_peer(self.settings, model, list(map(in_halves, inputs))))

    def measure(self, rival: Rival) -> Race:
        free = package_engine(self.package().path, rival.feed)
        result = race(free, rival.engine, rival.expected, self.settings.with_profiles)
        if not self.settings.with_pinned:
            return result
        pinned = package_engine(self.pinned().path, rival.feed)
        # Unlike max, this keeps a NaN.
        error = float(np.maximum(result.error, error_of(pinned, rival.expected)))
        free_ms, pinned_ms = milliseconds(free, pinned)
        compiling = self.package().cost().processor_seconds / self.pinned().cost().processor_seconds
        return replace(
            result, error=error, more={PINNED_SPEED: pinned_ms / free_ms, PINNED_COMPILE: compiling}
        )

    def row(self) -> Row:
        packages = [self.package(), *[self.pinned()] * self.settings.with_pinned]
        return Row(f"{self.name}, {self.batch}", packages, self.rival_task(), self.measure)


def tables(settings: Settings) -> list[Table]:
    return [
        Table(
            f"{target}, {'a large batch' if is_large else 'batch 1'}",
            [
                Workload(settings, name, NETWORKS[name].large_batch if is_large else 1, target).row()
                for name in settings.chosen(list(NETWORKS))
            ],
            # In float16, PyTorch's own EfficientNet is at the usual limit.
            2 * usual_tolerance(target == "cuda"),
            settings.with_peer,
            [PINNED_SPEED, PINNED_COMPILE] * settings.with_pinned,
        )
        for target in settings.targets
        if target != "cpu"
        for is_large in (False, True)
    ]
