"""ImageNet classifiers from timm."""

from dataclasses import dataclass
from pathlib import Path

import timm
import torch
from torch import Tensor, nn

from . import dynamo_fixes, seeding
from .export import export
from .request import Request, downloading

SIDE = 224
CLASSES = 1000


@dataclass(frozen=True)
class Classifier:
    architecture: str
    weights: str
    size: tuple[int | str, int | str] = (SIDE, SIDE)
    branch_ends: tuple[str, ...] = ()
    shift: float = 0


CLASSIFIERS = {
    "resnet50": Classifier("resnet50", "a1_in1k", size=("height", "width"), branch_ends=(".bn3",)),
    "mobilenetv2": Classifier("mobilenetv2_100", "ra_in1k", branch_ends=(".1.bn3", ".2.bn3", ".3.bn3")),
    "convnext_tiny": Classifier("convnext_tiny", "in12k_ft_in1k"),
    "efficientnet_b0": Classifier(
        "efficientnet_b0", "ra_in1k", branch_ends=(".1.bn3", ".2.bn3", ".3.bn3"), shift=0.5
    ),
    "densenet121": Classifier("densenet121", "ra_in1k"),
    "inception_v3": Classifier("inception_v3", "tv_in1k", shift=0.5),
    "regnety": Classifier("regnety_016", "tv2_in1k", branch_ends=(".conv3.bn",)),
    "swin_tiny": Classifier("swin_tiny_patch4_window7_224", "ms_in1k", branch_ends=(".attn.proj", ".fc2")),
}


def noise(count: int, seed: int) -> Tensor:
    return torch.randn(count, 3, SIDE, SIDE, generator=seeding.generator(seed))


def textures(seed: int) -> Tensor:
    """Images from flat colour to white noise, so that the calibration suits photographs and test data."""
    random = seeding.generator(seed)
    grids = [torch.randn(1, 3, side, side, generator=random) for side in (2, 4, 7, 14, 28, 56, 112, SIDE)]
    return torch.cat([nn.functional.interpolate(grid, size=SIDE, mode="bicubic") for grid in grids])


def build(request: Request) -> nn.Module:
    classifier = CLASSIFIERS[request.name]
    if not request.seeded:
        name = f"{classifier.architecture}.{classifier.weights}"
        with downloading(f"timm/{name}"):
            return timm.create_model(name, pretrained=True).eval()
    model = timm.create_model(classifier.architecture)
    seeding.seed(model, [torch.cat([textures(1), noise(2, 2)])], classifier.branch_ends, classifier.shift)
    seeding.verify(model, [noise(2, 3)], [noise(2, 4)])
    return model


def write(request: Request, path: Path) -> None:
    assert request.exporter
    model = build(request)
    if request.exporter == "dynamo":
        dynamo_fixes.fold_batch_norms(model)
        dynamo_fixes.pool_by_mean(model)
    export(
        model,
        [noise(2, 0)],
        {"image": ["batch", 3, *CLASSIFIERS[request.name].size]},
        {"logits": ["batch", CLASSES]},
        request.exporter,
        path,
    )
