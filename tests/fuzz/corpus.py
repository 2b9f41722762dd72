"""Fills a folder with valid files for one of the fuzzers to start from."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import ingot
from tests.conformance import DATA, ROOT
from tests.support import contrib_recipes, operator_recipes
from tests.support.drawn_case import draw_case

CASES = sorted(ROOT.glob("tests/cases/*/model.onnx"))


def importer(folder):
    for model in [*CASES, *DATA.glob("*/*/model.onnx")]:
        if model.stat().st_size < 4096 and "expanded" not in model.parent.name:
            (folder / model.parent.name).write_bytes(model.read_bytes())
    for family, recipe in (operator_recipes.RECIPES | contrib_recipes.RECIPES).items():
        for seed in range(12):
            (folder / f"{family}{seed}").write_bytes(draw_case(recipe, seed)[0].SerializeToString())


def npy(folder):
    for number, dtype in enumerate(["<f4", ">f8", "<f2", "?", "u1", ">i8"]):
        for shape in [(), (0,), (2, 3), (2, 1, 2)]:
            np.save(folder / f"{number}-{len(shape)}", np.ones(shape, dtype, order="CF"[number % 2]))


def schedule(folder):
    for model in CASES:
        flags = ["--kv-cache"] * ("kv_cache" in model.parent.name)
        with tempfile.TemporaryDirectory() as package:
            ingot.compile(model, package, flags=flags)
            (folder / model.parent.name).write_bytes(Path(package, "schedule.bin").read_bytes())


if __name__ == "__main__":
    reader, destination = sys.argv[1:]
    Path(destination).mkdir(parents=True, exist_ok=True)
    {"importer": importer, "npy": npy, "schedule": schedule}[reader](Path(destination))
