"""Put a model in the cache, unless it is there already, and print its path."""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from . import cache, published
from .request import Exporter, RecipeError, Request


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
    **dict.fromkeys(published.SOURCES, Recipe("published", default_exporter=None)),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m models", description=__doc__)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("--seeded", action="store_true", help="generate the weights; needs no network")
    parser.add_argument(
        "--exporter",
        choices=get_args(Exporter),
        help="which of PyTorch's exporters to use (default: the published file, or else torchscript)",
    )
    parser.add_argument(
        "--cache",
        type=Path,
        default=cache.default_directory(),
        metavar="DIR",
        help="where models are kept (default: %(default)s)",
    )
    return parser.parse_args()


def default_exporter(recipe: Recipe, seeded: bool) -> Exporter | None:
    return "torchscript" if seeded else recipe.default_exporter


def file_name(recipe: Recipe, request: Request) -> str:
    stem = f"{request.name}-seeded" if request.seeded else request.name
    if request.exporter != default_exporter(recipe, request.seeded):
        stem += f"-{request.exporter}"
    return f"{stem}.onnx"


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep stdout for the path. Swaps descriptors because the exporters also print from C++."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def main() -> None:
    arguments = parse_arguments()
    recipe = RECIPES[arguments.name]
    exporter = arguments.exporter or default_exporter(recipe, arguments.seeded)
    request = Request(arguments.name, arguments.seeded, exporter)
    path = arguments.cache.absolute() / file_name(recipe, request)
    # Unwind on SIGTERM as on Ctrl-C, so that the scratch directory is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if not path.is_file():
            with stdout_to_stderr(), cache.staged(path) as scratch:
                importlib.import_module(f".{recipe.module}", __package__).write(request, scratch)
    except (RecipeError, OSError) as error:
        sys.exit(f"{request.name}: {error}")
    print(path)


if __name__ == "__main__":
    main()
