"""Prints single operators beside ONNX Runtime, at shapes where a general method could fall far behind."""

import argparse
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

import ingot
from benchmarks import peer
from benchmarks.tables import print_headings, print_row
from benchmarks.turns import race_calls

RANDOM = np.random.default_rng(0)
TYPES = {"float32": "float", "int64": "int64", "uint8": "uint8"}


@dataclass
class Case:
    title: str
    #: In ONNX's text syntax. They give y.
    nodes: str
    #: Each has a free first size.
    inputs: dict[str, NDArray[Any]]
    constants: dict[str, Any] = field(default_factory=dict)

    def model(self) -> bytes:
        ports = ", ".join(
            f"{TYPES[x.dtype.name]}[{', '.join(['?', *map(str, x.shape[1:])])}] {name}"
            if x.ndim
            else f"int64 {name}"
            for name, x in self.inputs.items()
        )
        model = onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["": 19]> m ({ports}) => (y) {{ {self.nodes} }}'
        )
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(np.asarray(x), k) for k, x in self.constants.items()
        )
        return bytes(model.SerializeToString())


def normal(*shape: int) -> NDArray[np.float32]:
    return RANDOM.standard_normal(shape, np.float32)


def boxes(count: int, side: float) -> NDArray[np.float32]:
    corners = RANDOM.uniform(0, 0.8 * side, (count, 2))
    return np.concatenate([corners, corners + RANDOM.uniform(0.03, 0.2, (count, 2)) * side], 1).astype(
        np.float32
    )


def selections() -> Iterator[Case]:
    for title, classes, most, least in [
        ("80 classes with a threshold", 80, 100, 0.97),
        ("80 classes with a high threshold", 80, 100, 0.999),
        ("one class", 1, 8000, 0),
        ("the best 100 of one class", 1, 100, 0),
    ]:
        yield Case(
            f"NonMaxSuppression of 8,000 boxes: {title}",
            "y = NonMaxSuppression(boxes, scores, most, overlap, least)",
            {"boxes": boxes(8000, 640)[None], "scores": RANDOM.random((1, classes, 8000), np.float32)},
            {"most": [most], "overlap": np.array([0.5], np.float32), "least": np.array([least], np.float32)},
        )
    for kinds in 50, 50_000:
        values = RANDOM.integers(0, kinds, 100_000)
        yield Case(
            f"Unique, unsorted, of 100,000 values of {kinds:,} kinds",
            "y, a, b, c = Unique<sorted = 0>(x)",
            {"x": values},
        )
    for count in 150_000, 1000, 1:
        yield Case(
            f"TopK of 150,000: {count:,}", "values, y = TopK(x, k)", {"x": normal(1, 150_000)}, {"k": [count]}
        )


def images() -> Iterator[Case]:
    for ratio in 0, 2:
        yield Case(
            f"RoiAlign with `sampling_ratio` {ratio}",
            f"y = RoiAlign<output_height = 7, output_width = 7, sampling_ratio = {ratio}>(x, rois, images)",
            {"x": normal(1, 256, 100, 100), "rois": boxes(100, 100), "images": np.zeros(100, np.int64)},
        )
    yield Case(
        "Col2Im, 3 x 3",
        "y = Col2Im<pads = [1, 1, 1, 1]>(x, image, block)",
        {"x": normal(1, 576, 3136)},
        {"image": [56, 56], "block": [3, 3]},
    )
    yield Case(
        "Linear Resize from 1080p to 224",
        'y = Resize<mode = "linear">(x, "", "", sizes)',
        {"x": normal(1, 3, 1080, 1920)},
        {"sizes": [1, 3, 224, 224]},
    )
    for taps in 3, 4:
        yield Case(
            f"ConvTranspose {taps} x {taps} to 3 channels",
            "y = ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w)",
            {"x": normal(1, 64, 128, 128)},
            {"w": normal(64, 3, taps, taps)},
        )
    yield Case(
        "DeformConv",
        "y = DeformConv<pads = [1, 1, 1, 1]>(x, w, offsets)",
        {"x": normal(1, 64, 56, 56), "offsets": normal(1, 18, 56, 56)},
        {"w": normal(64, 64, 3, 3)},
    )
    yield Case(
        "MaxPool 13 x 13",
        "y = MaxPool<kernel_shape = [13, 13], pads = [6, 6, 6, 6]>(x)",
        {"x": normal(1, 512, 20, 20)},
    )


def arrays() -> Iterator[Case]:
    for axis in 0, 1:
        yield Case(
            f"CumSum over axis {axis} of 2,048 x 1,024",
            "y = CumSum(x, axis)",
            {"x": normal(2048, 1024)},
            {"axis": axis},
        )
    yield Case("Transpose of 4,096 x 4,096", "y = Transpose(x)", {"x": normal(4096, 4096)})
    image = RANDOM.integers(0, 256, (1, 1080, 1920, 3), np.uint8)
    yield Case(
        "Transpose of a uint8 image to channels first", "y = Transpose<perm = [0, 3, 1, 2]>(x)", {"x": image}
    )
    yield Case("Sin", "y = Sin(x)", {"x": normal(1000, 1000)})
    yield Case("Softmax of 4 x 150,000", "y = Softmax(x)", {"x": normal(4, 150_000)})
    loop = """Loop<body = turn(int64 i, bool go, {} before) => (bool again, {} after) {{
        again = Identity(go)  row = Gather(x, i)  {} }}>(turns, "", start)"""
    feed = {"x": normal(10_000, 16), "turns": np.array(10_000)}
    appending = loop.format("seq(float[16])", "seq(float[16])", "after = SequenceInsert(before, row)")
    yield Case(
        "A loop of 10,000 turns that appends",
        f"start = SequenceEmpty()  all = {appending}  y = ConcatFromSequence<axis = 0>(all)",
        feed,
    )
    scattering = loop.format(
        "float[?, 16]", "float[?, 16]", "at = Unsqueeze(i, front)  after = ScatterND(before, at, row)"
    )
    yield Case(
        "A loop of 10,000 turns that scatters", f"start = Neg(x)  y = {scattering}", feed, {"front": [0]}
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench cliffs", description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the titles")
    parser.add_argument("--threads", type=int, default=1, help="default: 1")
    arguments = parser.parse_args()
    print_headings(["Work", "ms", f"Speedup over {peer.TITLE}"])
    for case in *selections(), *images(), *arrays():
        if not re.search(arguments.only, case.title):
            continue
        ours = ingot.InferenceSession(
            case.model(), ingot.SessionOptions(intra_op_num_threads=arguments.threads)
        )
        sessions = [ours, peer.open_session(case.model(), arguments.threads)]
        actual, expected = (session.run(None, case.inputs)[0].astype(np.float64) for session in sessions)
        if actual.shape != expected.shape or np.linalg.norm(actual - expected) > 1e-4 * np.linalg.norm(
            expected
        ):
            sys.exit(f"the engines differ on {case.title}")
        own, theirs = race_calls(sessions, case.inputs, 3, pauses=arguments.threads > 1)
        print_row([case.title, f"{own * 1e3:.3g}", f"{theirs / own:.2f}"])


if __name__ == "__main__":
    main()
