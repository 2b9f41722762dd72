"""Compiles the packages that tests/e2e/apps is built against, for its test and for the linter."""

import sys
from pathlib import Path

import onnx

import ingot
from tests.support.command import DIGITS, ROOT
from tests.support.language_model import LanguageModel


def write_packages(folder):
    folder.mkdir(parents=True, exist_ok=True)
    ingot.compile(DIGITS, folder / "digits")
    ingot.compile(DIGITS, folder / "embedded", name="embedded", embed=True)
    ingot.compile(DIGITS, folder / "on_opencl", name="on_opencl", target="opencl", embed=True)
    ingot.compile(
        LanguageModel().write(folder / "decoder.onnx"), folder / "decoder", kv_cache=True, embed=True
    )
    classifier = onnx.parser.parse_model(
        (ROOT / "tests/e2e/apps/classifier.onnxtxt").read_text()
    ).SerializeToString()
    ingot.compile(classifier, folder / "classifier", name="classifier", embed=True, flags=["--optional=bias"])


if __name__ == "__main__":
    write_packages(Path(sys.argv[1]))
