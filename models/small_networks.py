"""Networks that are short enough to write out. They have no published weights."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from . import seeding
from .export import Shapes, export
from .request import RecipeError, Request


def two_convolutions(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in inputs, outputs:
        layers += [nn.Conv2d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    """One level, around the deeper ones."""

    def __init__(self, inputs: int, width: int, deeper_levels: int) -> None:
        super().__init__()
        self.down = two_convolutions(inputs, width)
        inner = (
            UNet(width, 2 * width, deeper_levels - 1)
            if deeper_levels > 1
            else two_convolutions(width, 2 * width)
        )
        self.deeper = nn.Sequential(nn.MaxPool2d(2), inner, nn.ConvTranspose2d(2 * width, width, 2, stride=2))
        self.up = two_convolutions(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        skipped = self.down(x)
        return self.up(torch.cat([skipped, self.deeper(skipped)], dim=1))


class Transcriber(nn.Module):
    """Scores the letters at each frame of a spectrogram."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(80, 256, num_layers=3, batch_first=True, bidirectional=True)
        self.letters = nn.Linear(512, 32)

    def forward(self, spectrogram: Tensor) -> Tensor:
        return self.letters(self.lstm(spectrogram)[0])


def policy() -> nn.Module:
    return nn.Sequential(nn.Linear(24, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 6))


@dataclass(frozen=True)
class Network:
    build: Callable[[], nn.Module]
    inputs: Shapes
    outputs: Shapes

    def example(self, seed: int) -> list[Tensor]:
        shapes = ([4 if isinstance(size, str) else size for size in shape] for shape in self.inputs.values())
        return [torch.randn(shape, generator=seeding.generator(seed)) for shape in shapes]


NETWORKS = {
    "unet": Network(
        lambda: nn.Sequential(UNet(3, 32, deeper_levels=4), nn.Conv2d(32, 2, 1)),
        {"image": ("batch", 3, 128, 128)},
        {"classes": ("batch", 2, 128, 128)},
    ),
    "lstm": Network(
        Transcriber, {"spectrogram": ("batch", "frames", 80)}, {"letters": ("batch", "frames", 32)}
    ),
    "policy": Network(policy, {"observation": ("batch", 24)}, {"action": ("batch", 6)}),
}


def build(request: Request) -> nn.Module:
    if not request.seeded:
        raise RecipeError("it has no published weights; pass --seeded")
    network = NETWORKS[request.name]
    model = network.build()
    seeding.seed(model, network.example(1))
    seeding.verify(model, network.example(2), network.example(3))
    return model


def write(request: Request, path: Path) -> None:
    assert request.exporter
    network = NETWORKS[request.name]
    export(build(request), network.example(0), network.inputs, network.outputs, request.exporter, path)
