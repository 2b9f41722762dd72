"""Ingot's generator."""

import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.commands import ROOT

sys.path.insert(0, str(ROOT / "build/python"))
import ingot  # noqa: E402


class Ingot:
    title = "Ingot"

    def __init__(self, folder: Path, package: Path, threads: int, flags: list[str]) -> None:
        ingot.compile(folder / "model.onnx", package, kv_cache=True, flags=flags)
        self.package, self.threads = package, threads
        self.generator = ingot.Generator(package, threads=threads)

    @cached_property
    def session(self) -> Any:
        return ingot.Session(self.package, self.threads)

    def reset(self) -> None:
        self.generator.reset()

    def generate(self, prompts: list[list[int]], count: int) -> list[list[int]]:
        return [list(tokens) for tokens in self.generator.generate(prompts, max_new_tokens=count, stop=[])]

    def logits(self, tokens: list[int]) -> NDArray[Any]:
        self.session.reset()
        ids = np.array([tokens], np.int64)
        return np.array(self.session.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})[0][0])
