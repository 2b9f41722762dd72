"""The recipes by name, and the files and folders that they leave in the cache."""

import importlib
from dataclasses import dataclass
from pathlib import Path

from . import cache, published
from .folders import FOLDERS, FORMS, REPOSITORIES
from .request import Exporter, RecipeError, Request
from .zoo import NEED_DYNAMO, ZOO


@dataclass(frozen=True)
class Recipe:
    module: str  # Has write(request, path). Imported late, so a cache hit does not load PyTorch.
    default_exporter: Exporter | None = "torchscript"


RECIPES = {
    "resnet50": Recipe("vision"),
    "mobilenetv2": Recipe("vision"),
    "convnext_tiny": Recipe("vision"),
    "minilm": Recipe("bert", default_exporter=None),
    "bert_base": Recipe("bert"),
    "driving": Recipe("driving"),
    "gpt2": Recipe("gpt2"),
    "vit_base": Recipe("vit"),
    "whisper_tiny_encoder": Recipe("whisper"),
    "whisper_tiny_decoder": Recipe("whisper_decoder"),
    "gpt2_optimized": Recipe("gpt2_optimized"),
    "smollm2": Recipe("smollm2"),
    "world_model": Recipe("world_model"),
    **dict.fromkeys(["ssdlite", "faster_rcnn"], Recipe("detectors")),
    "ssdlite_heads": Recipe("ssdlite_heads"),
    "diffusion_unet": Recipe("diffusion"),
    "llama_1b": Recipe("llama"),
    "bert_long": Recipe("bert"),
    "efficientnet_b0": Recipe("vision"),
    **dict.fromkeys(["densenet121", "inception_v3", "regnety", "swin_tiny"], Recipe("vision")),
    **dict.fromkeys(["unet", "lstm", "policy"], Recipe("small_networks")),
    "resnet50_int8": Recipe("quantized"),
    "resnet50_uint8": Recipe("quantized"),
    "minilm_int8": Recipe("quantized", default_exporter=None),
    "smollm2_int4": Recipe("quantized"),
    **dict.fromkeys(published.SOURCES, Recipe("published", default_exporter=None)),
    **{name: Recipe(FORMS[form], default_exporter=None) for name, (_, form) in FOLDERS.items()},
}


def recipe_of(name: str) -> Recipe:
    library, _, member = name.partition(".")
    if library in ZOO and member:
        return Recipe(f"zoo_{library}")
    if name not in RECIPES:
        raise RecipeError("there is no such recipe; --help lists them")
    return RECIPES[name]


def default_exporter(name: str, seeded: bool) -> Exporter | None:
    if name in NEED_DYNAMO:
        return "dynamo"
    return "torchscript" if seeded and name not in FOLDERS else recipe_of(name).default_exporter


def folder_name(request: Request) -> str:
    if request.exporter:
        raise RecipeError("its name chooses the exporter, so --exporter does not apply")
    published = FOLDERS[request.name][0] in REPOSITORIES
    if published and request.seeded:
        raise RecipeError("it has only the published weights, so --seeded does not apply")
    return request.name if published else f"{request.name}-seeded"


def file_name(request: Request) -> str:
    stem = f"{request.name}-seeded" if request.seeded else request.name
    if request.exporter != default_exporter(request.name, request.seeded):
        stem += f"-{request.exporter}"
    return f"{stem}.onnx"


def obtain(request: Request) -> Path:
    recipe = recipe_of(request.name)
    if request.name not in RECIPES and not request.seeded:
        raise RecipeError("it has only generated weights; pass --seeded")
    path = request.cache / (folder_name if request.name in FOLDERS else file_name)(request)
    if not path.exists():
        with cache.staged(path) as scratch:
            importlib.import_module(f".{recipe.module}", __package__).write(request, scratch)
    return path
