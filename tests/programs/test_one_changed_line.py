"""Published programs, with `ingot` wherever they import `onnxruntime`."""

import json
import os
import sys

import pytest

from tests.support.command import ROOT, execute

MAGIKA = """
import magika, pathlib
paths = [pathlib.Path(root, name) for name in ("dev", "README.md", "docs/speed.svg")]
results = magika.Magika().identify_paths(paths)
answer = [(str(result.output.label), result.score) for result in results]
"""
RAPIDOCR = """
import cv2, numpy, rapidocr
page = numpy.full((200, 700, 3), 255, numpy.uint8)
for row, words in enumerate(["Ahead of time", "Invoice 2048"]):
    cv2.putText(page, words, (30, 70 + 90 * row), cv2.FONT_HERSHEY_SIMPLEX, 1.8, (0, 0, 0), 3)
result = rapidocr.RapidOCR()(page)
answer = list(zip(result.txts, result.scores))
"""


@pytest.mark.parametrize(
    ("program", "first"), [(MAGIKA, "shell"), (RAPIDOCR, "Ahead of time")], ids=["magika", "rapidocr"]
)
def test_a_program_gives_the_same_answers(program, first, cache):
    def answers_of(module):
        start = f"import json, sys, {module}; sys.modules['onnxruntime'] = {module}; root = sys.argv[1]"
        script = f"{start}\n{program}\nprint(json.dumps(answer))"
        printed = execute(
            sys.executable, "-c", script, ROOT, env=os.environ | {"PYTHONPATH": ROOT / "build/python"}
        )
        return zip(*json.loads(printed.stdout.splitlines()[-1]), strict=True)

    (labels, scores), (expected_labels, expected_scores) = map(answers_of, ["ingot", "onnxruntime"])
    assert labels == expected_labels and labels[0] == first
    assert scores == pytest.approx(expected_scores, abs=1e-4)
    assert [*cache.glob("*.bundle")]
