"""SSDlite without its post-processing: four offsets and 91 scores for each anchor. Seeded only."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torchvision.models.detection import ssdlite320_mobilenet_v3_large

from . import seeding
from .export import Shapes, export
from .request import RecipeError, Request
from .vision import textures

SIDE = 320
ANCHORS = 3234
INPUTS: Shapes = {"image": ("batch", 3, SIDE, SIDE)}


class Heads(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        network = ssdlite320_mobilenet_v3_large(weights=None, weights_backbone=None)
        self.backbone, self.head = network.backbone, network.head

    def forward(self, image: Tensor) -> Tensor:
        found = self.head(list(self.backbone(image).values()))
        return torch.cat([found["bbox_regression"], found["cls_logits"]], dim=2)


def example(batch: int, seed: int) -> list[Tensor]:
    return [torch.randn(batch, 3, SIDE, SIDE, generator=seeding.generator(seed))]


def build(request: Request) -> nn.Module:
    if not request.seeded:
        raise RecipeError("it has no published weights; pass --seeded")
    model = Heads()
    branch_ends = tuple(
        f"{name}.block.{len(block.block) - 1}.1"
        for name, block in model.named_modules()
        if getattr(block, "use_res_connect", False)
    )
    # Noise alone pools to nearly one value, and scales fitted to that would magnify rounding.
    images = torch.cat([nn.functional.interpolate(textures(1), size=SIDE), *example(2, 1)])
    seeding.seed(model, [images], branch_ends, shift=0.5)
    seeding.verify(model, example(1, 2), example(1, 3))
    return model


def write(request: Request, path: Path) -> None:
    assert request.exporter
    export(build(request), example(2, 0), INPUTS, {"anchors": ("batch", ANCHORS, 95)}, request.exporter, path)
