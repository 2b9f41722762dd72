"""torchvision's detectors, with their post-processing: each class keeps as many boxes as the data decides."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_320_fpn, ssdlite320_mobilenet_v3_large

from . import seeding
from .export import Shapes, export
from .request import RecipeError, Request

SIDE = 320
#: The shape of each one's image.
IMAGES: Shapes = {"ssdlite": [3, SIDE, SIDE], "faster_rcnn": [3, "height", "width"]}


class Detector(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        build = ssdlite320_mobilenet_v3_large if name == "ssdlite" else fasterrcnn_mobilenet_v3_large_320_fpn
        self.network = build(weights=None, weights_backbone=None)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        found = self.network([image])[0]
        return found["boxes"], found["scores"], found["labels"]


def write(request: Request, path: Path) -> None:
    if not request.seeded or request.exporter != "torchscript":
        raise RecipeError("it is exported only with --seeded, by the TorchScript exporter")
    model = Detector(request.name)
    # The last feature map has one position, so its statistics need several images.
    images = torch.rand(8, 3, SIDE, SIDE, generator=seeding.generator(0))
    seeding.seed(model.network, [images])
    if request.name == "faster_rcnn":
        # Its norms are frozen, so features are large. Saturated scores and vast boxes would turn on rounding.
        proposer, predictor = model.network.rpn.head, model.network.roi_heads.box_predictor
        for head, gain in (
            (proposer.cls_logits, 0.05),
            (proposer.bbox_pred, 0.005),
            (predictor.cls_score, 0.2),
            (predictor.bbox_pred, 0.01),
        ):
            head.weight.mul_(gain)
    outputs: Shapes = {"boxes": ["found", 4], "scores": ["found"], "labels": ["found"]}
    export(model, [images[0]], {"image": IMAGES[request.name]}, outputs, request.exporter, path)
