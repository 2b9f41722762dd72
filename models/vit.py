"""The image classifier ViT-B/16."""

from pathlib import Path

from torch import Tensor, nn
from transformers import ViTConfig, ViTForImageClassification

from . import seeding
from .export import export
from .request import Request, downloading
from .vision import CLASSES, SIDE, noise

REPOSITORY = "google/vit-base-patch16-224"


class Classifier(nn.Module):
    def __init__(self, vit: ViTForImageClassification) -> None:
        super().__init__()
        self.vit = vit

    def forward(self, image: Tensor) -> Tensor:
        return self.vit(pixel_values=image).logits


def build(request: Request) -> nn.Module:
    if not request.seeded:
        with downloading(REPOSITORY):
            return Classifier(ViTForImageClassification.from_pretrained(REPOSITORY)).eval()
    model = Classifier(ViTForImageClassification(ViTConfig(num_labels=CLASSES)))
    seeding.seed(model, [noise(8, 1)], branch_ends=(".output.dense",))
    seeding.verify(model, [noise(1, 2)], [noise(1, 3)])
    return model


def write(request: Request, path: Path) -> None:
    assert request.exporter
    inputs = {"image": ("batch", 3, SIDE, SIDE)}
    export(build(request), [noise(2, 0)], inputs, {"logits": ("batch", CLASSES)}, request.exporter, path)
