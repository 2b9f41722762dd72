"""Any classifier of timm, at its own image size."""

from pathlib import Path

import timm
import torch

from . import seeding
from .export import export
from .request import RecipeError, Request
from .vision import noise, textures


def write(request: Request, path: Path) -> None:
    assert request.exporter
    architecture = request.name.partition(".")[2]
    if not timm.is_model(architecture):
        raise RecipeError("timm has no such model")
    model = timm.create_model(architecture)
    size = model.pretrained_cfg["input_size"]
    images = torch.nn.functional.interpolate(torch.cat([noise(2, 2), textures(1)[1::2]]), size[1:])
    seeding.seed(model, [images], shift=0.5)
    outputs = {"logits": ["batch", *seeding.require_finite(model(images[:2])).shape[1:]]}
    # Bare, the exporter would trace the defaults of further arguments as tensors.
    export(
        torch.nn.Sequential(model), [images[:2]], {"image": ["batch", *size]}, outputs, request.exporter, path
    )
