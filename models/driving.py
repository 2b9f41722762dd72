"""A network like a driving model: two cameras, a ConvNeXt trunk and attention over past features."""

from pathlib import Path

import torch
from torch import Tensor, nn

from . import seeding
from .export import export
from .request import RecipeError, Request

CAMERA = (1, 12, 128, 256)
FEATURES = 512
HISTORY = (1, 24, FEATURES)
HEADS = 8
PLAN = 990


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.window = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 3 * width)
        self.project = nn.Linear(3 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.expand(self.norm(self.window(x).permute(0, 2, 3, 1))).relu()
        return x + self.project(hidden * hidden).permute(0, 3, 1, 2)


class Head(nn.Module):
    """The newest features attend to those before them."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(FEATURES)
        self.query, self.key, self.value, self.project = (nn.Linear(FEATURES, FEATURES) for _ in range(4))
        self.plan = nn.Linear(FEATURES, PLAN)

    def forward(self, features: Tensor, history: Tensor) -> Tensor:
        def heads(x: Tensor) -> Tensor:
            return x.unflatten(-1, (HEADS, FEATURES // HEADS)).transpose(1, 2)

        frames = self.norm(torch.cat([history, features[:, None]], dim=1))
        scores = heads(self.query(frames[:, -1:])) @ heads(self.key(frames)).transpose(2, 3)
        attended = (scores * (FEATURES // HEADS) ** -0.5).softmax(-1) @ heads(self.value(frames))
        return self.plan(features + self.project(attended.flatten(1)))


class Driver(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            nn.Conv2d(2 * CAMERA[1], 192, 7, stride=4, padding=3),
            *(Block(192) for _ in range(3)),
            nn.Conv2d(192, 384, 2, stride=2),
            *(Block(384) for _ in range(6)),
        )
        self.summary = nn.Linear(384, FEATURES)
        self.head = Head()

    def forward(self, road: Tensor, wide_road: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        pixels = (torch.cat([road, wide_road], dim=1).to(history.dtype) - 127.5) / 64
        features = self.summary(self.trunk(pixels).mean((2, 3)))
        return self.head(features, history), features


def example(batch: int, seed: int) -> list[Tensor]:
    random = seeding.generator(seed)

    def camera() -> Tensor:
        # Noise alone would average to the same features for every frame.
        tint = torch.randint(128, (batch, CAMERA[1], 1, 1), generator=random)
        return (tint + torch.randint(128, (batch, *CAMERA[1:]), generator=random)).to(torch.uint8)

    return [camera(), camera(), torch.randn(batch, *HISTORY[1:], generator=random)]


def write(request: Request, path: Path) -> None:
    assert request.exporter
    if not request.seeded:
        raise RecipeError("it has no published weights; pass --seeded")
    model = Driver()
    seeding.seed(model, example(4, 1), branch_ends=(".project",))
    seeding.verify(model, example(1, 2), example(1, 3))
    road, wide_road, history = example(1, 0)
    export(
        model.half(),
        [road, wide_road, history.half()],
        {"road": CAMERA, "wide_road": CAMERA, "history": HISTORY},
        {"plan": (1, PLAN), "features": (1, FEATURES)},
        request.exporter,
        path,
    )
