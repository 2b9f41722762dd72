"""Folders as Hugging Face's Optimum writes them, with a cache of keys and values."""

from pathlib import Path

from optimum.exporters.onnx import main_export

from . import checkpoints
from .request import Request

TASKS = {"t5_small_optimum": "text2text-generation", "whisper_tiny_optimum": "automatic-speech-recognition"}


def write(request: Request, path: Path) -> None:
    with checkpoints.source(request) as source:
        main_export(source, path, task=f"{TASKS.get(request.name, 'text-generation')}-with-past")
