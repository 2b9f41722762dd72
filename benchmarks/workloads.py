"""The models that are timed on the CPU, and the sizes of their inputs."""

import argparse
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.commands import model_path


@dataclass(frozen=True)
class Workload:
    recipe: str
    title: str
    #: Of the free dimensions other than the batch.
    other_sizes: dict[str, int] = field(default_factory=dict)
    batch_name: str = "batch"
    #: Weights do not change the time, so the rest need no download.
    published: bool = False

    def path(self, seeded: bool = False) -> Path:
        return model_path(self.recipe, seeded or not self.published)

    def sizes(self, batch: int = 1) -> dict[str, int]:
        return {self.batch_name: batch, **self.other_sizes}

    def flags(self, flag: str, batch: int = 1) -> list[str]:
        return [f"{flag}={name}={size}" for name, size in self.sizes(batch).items()]


SETS = {
    "core": [
        Workload("resnet50", "ResNet-50", {"height": 224, "width": 224}, published=True),
        Workload("mobilenetv2", "MobileNetV2"),
        Workload("convnext_tiny", "ConvNeXt-T"),
        Workload("minilm", "MiniLM-L6", {"sequence_length": 128}, "batch_size", published=True),
        Workload("gpt2", "GPT-2 token", {"sequence": 1, "past": 128, "total": 129}, published=True),
    ],
    # These show how far the speed carries, so no choice in the compiler may be fitted to them.
    "further": [
        Workload("densenet121", "DenseNet-121"),
        Workload("inception_v3", "Inception-v3"),
        Workload("regnety", "RegNetY-1.6GF"),
        Workload("swin_tiny", "Swin-T"),
        Workload("unet", "U-Net"),
        Workload("lstm", "Bidirectional LSTM", {"frames": 100}),
    ],
    "tiny": [Workload("policy", "Policy network")],
}
CHOICES = SETS | {workload.recipe: [workload] for group in SETS.values() for workload in group}


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--models", nargs="+", choices=CHOICES, default=["core"], help="sets or models (default: core)"
    )
    add_seeded_flag(parser)


def add_seeded_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seeded", action="store_true", help="generate all weights; needs no network")


def chosen_workloads(arguments: argparse.Namespace) -> list[Workload]:
    return [workload for name in arguments.models for workload in CHOICES[name]]


def feed_for(session: Any, sizes: dict[str, int]) -> dict[str, Any]:
    """Random floats and integer ones, for a session's inputs."""
    random = np.random.default_rng(0)
    feed = {}
    for port in session.get_inputs():
        shape = [size if isinstance(size, int) else sizes[str(size)] for size in port.shape]
        is_real = port.type == "tensor(float)"
        feed[port.name] = random.standard_normal(shape, np.float32) if is_real else np.ones(shape, np.int64)
    return feed
