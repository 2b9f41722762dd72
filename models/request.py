"""What a recipe is asked for, and how it declines."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .cache import default_directory

Exporter = Literal["torchscript", "dynamo"]


@dataclass(frozen=True)
class Request:
    name: str
    seeded: bool
    exporter: Exporter | None  # None asks for the publisher's own ONNX file.
    cache: Path = field(default_factory=default_directory)


class RecipeError(Exception):
    """A failure that one line explains, so it needs no traceback."""


@contextmanager
def downloading(repository: str) -> Iterator[None]:
    """Turn a failed download into advice."""
    try:
        yield
    except OSError as error:  # The hub's missing-file, offline and HTTP errors all derive from it.
        raise RecipeError(
            f"cannot download {repository} ({type(error).__name__}); pass --seeded to use generated weights"
        ) from error
