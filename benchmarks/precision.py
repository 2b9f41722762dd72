"""Prints the speed and accuracy of lossy packages on real inputs, beside ONNX Runtime's own quantiser.

Both are measured against ONNX Runtime in float32. The text is Python's language reference. Run this with
`./dev python -m benchmarks.precision`.
"""

import argparse
import re
import statistics
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization
from PIL import Image
from tokenizers import Tokenizer

from benchmarks.commands import ROOT, model_path, report
from benchmarks.decoders import PAUSE_SECONDS, Decoder, race
from benchmarks.tables import print_headings, print_row

sys.path.insert(0, str(ROOT / "build/python"))
import ingot  # noqa: E402

Feed = dict[str, NDArray[Any]]
ROUNDS, CALLS_A_ROUND = 6, 12


def paragraphs() -> list[str]:
    """Prose, without the indented code and grammar."""
    blocks = (block for topic in topics.values() for block in topic.split("\n\n"))
    prose = (" ".join(block.split()) for block in blocks if re.match(r"[A-Z]", block) and len(block) > 200)
    return list(dict.fromkeys(prose))


class Workload(ABC):
    name: str
    #: Flags of `ingot compile`: for each row, and for all.
    rows: list[str]
    flags: list[str] = []

    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments, self.scratch = arguments, scratch
        self.model = model_path(self.name)

    @abstractmethod
    def results(self, session: Any) -> NDArray[Any]: ...

    @abstractmethod
    def accuracy(self, results: NDArray[Any], exact: NDArray[Any]) -> str: ...

    @abstractmethod
    def times(self, sessions: list[Any]) -> list[float]: ...

    def quantise(self, path: Path) -> None:
        quantization.quantize_dynamic(self.model, path, per_channel=True)


def race_calls(sessions: list[Any], feed: Feed) -> list[float]:
    """Each session's median time for a call. They take turns."""
    times: list[list[float]] = [[] for _ in sessions]
    for _ in range(ROUNDS):
        for session, seconds in zip(sessions, times, strict=True):
            time.sleep(PAUSE_SECONDS)
            for _ in range(CALLS_A_ROUND):
                start = time.perf_counter()
                session.run(None, feed)
                seconds.append(time.perf_counter() - start)
    return [statistics.median(seconds) for seconds in times]


class Gpt2(Workload):
    name = "gpt2"
    rows = ["--weights f16", "--weights int8"]
    flags = ["--kv-cache"]
    PASSAGES, LENGTH = 8, 512

    def results(self, session: Any) -> NDArray[Any]:
        """The log-probability of each next token."""
        tokens = Tokenizer.from_pretrained("openai-community/gpt2").encode("\n\n".join(paragraphs())).ids
        decoder, scores = Decoder(session), []
        for passage in np.reshape(tokens[: self.PASSAGES * self.LENGTH], (self.PASSAGES, 1, self.LENGTH)):
            decoder.reset()
            feed = {"input_ids": passage, "position_ids": np.arange(self.LENGTH)[None]}
            feed["attention_mask"] = np.ones_like(passage)
            logits = session.run(None, feed | decoder.cache)[0][0, :-1]
            logits -= logits.max(1, keepdims=True)
            scores.append(logits[np.arange(self.LENGTH - 1), passage[0, 1:]] - np.log(np.exp(logits).sum(1)))
        return np.concatenate(scores)

    def accuracy(self, results: NDArray[Any], exact: NDArray[Any]) -> str:
        return f"perplexity {np.exp(-results.mean()):.2f}, {np.expm1(exact.mean() - results.mean()):+.2%}"

    def times(self, sessions: list[Any]) -> list[float]:
        return race(list(map(Decoder, sessions)), 128)


class MiniLm(Workload):
    name = "minilm"
    rows = ["--compute bf16", "--compute int8"]
    TEXTS, LENGTH = 200, 128

    def feeds(self, texts: list[str]) -> list[Feed]:
        tokenizer = Tokenizer.from_pretrained("Xenova/all-MiniLM-L6-v2")
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.LENGTH)
        return [
            {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            for ids in (np.array([tokenizer.encode(text).ids]) for text in texts)
        ]

    def results(self, session: Any) -> NDArray[Any]:
        means = np.array(
            [session.run(None, feed)[0][0].mean(0) for feed in self.feeds(paragraphs()[: self.TEXTS])]
        )
        return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))

    def accuracy(self, results: NDArray[Any], exact: NDArray[Any]) -> str:
        cosines = (results * exact).sum(1)
        return f"cosine {cosines.mean():.4f}, at least {cosines.min():.4f}"

    def times(self, sessions: list[Any]) -> list[float]:
        return race_calls(sessions, self.feeds([" ".join(paragraphs()[:9])])[0])


class ResNet(Workload):
    name = "resnet50"
    SIDE, MEAN, DEVIATION = 224, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        super().__init__(arguments, scratch)
        photos = sorted(arguments.photos.iterdir())
        self.samples = self.crops(photos[::6], 1)
        self.tests = self.crops([photo for photo in photos if photo not in photos[::6]], 4)
        (scratch / "samples").mkdir()
        for number, feed in enumerate(self.samples):
            np.save(scratch / f"samples/{number}.npy", feed["image"])
        plan, data = scratch / "tuned.json", scratch / "samples"
        report(
            "tune", self.model, "-o", plan, "--data", data, "--max-error=0.01", "--budget=30", "--threads=1"
        )
        self.rows = [f"--compute int8 --data {data}", f"--plan {plan}"]

    def crops(self, photos: list[Path], count: int) -> list[Feed]:
        random, feeds = np.random.default_rng(0), []
        for photo in (Image.open(path).convert("RGB") for path in photos):
            for _ in range(count):
                side = min(photo.size) * random.uniform(0.6, 1)
                x, y = (random.uniform(0, size - side) for size in photo.size)
                pixels = np.asarray(photo.resize((self.SIDE,) * 2, box=(x, y, x + side, y + side))) / 255
                image = ((pixels - self.MEAN) / self.DEVIATION).transpose(2, 0, 1)[None]
                feeds.append({"image": np.ascontiguousarray(image, np.float32)})
        return feeds

    def results(self, session: Any) -> NDArray[Any]:
        return np.array([session.run(None, feed)[0].argmax() for feed in self.tests])

    def accuracy(self, results: NDArray[Any], exact: NDArray[Any]) -> str:
        return f"same class on {np.mean(results == exact):.1%} of {len(exact)}"

    def times(self, sessions: list[Any]) -> list[float]:
        return race_calls(sessions, self.tests[0])

    def quantise(self, path: Path) -> None:
        """Unsigned activations are the ones that ONNX Runtime runs fast on x86."""
        quantization.quant_pre_process(self.model, path, skip_symbolic_shape=True)
        reader = SimpleNamespace(get_next=partial(next, iter(self.samples), None))
        quantization.quantize_static(
            path, path, reader, per_channel=True, activation_type=quantization.QuantType.QUInt8
        )


def compare(workload: Workload, scratch: Path, threads: int) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    workload.quantise(scratch / "quantised.onnx")
    sessions = {
        "ONNX Runtime, float32": onnxruntime.InferenceSession(workload.model, options),
        "ONNX Runtime, int8": onnxruntime.InferenceSession(scratch / "quantised.onnx", options),
    }
    for number, row in enumerate(workload.rows):
        package = ingot.compile(workload.model, scratch / str(number), flags=[*row.split(), *workload.flags])
        sessions[f"`{row.replace(f'{scratch}/', '')}`"] = ingot.Session(package, threads)
    results = [workload.results(session) for session in sessions.values()]
    times = workload.times(list(sessions.values()))
    for label, result, seconds in zip(sessions, results, times, strict=True):
        speed = f"{seconds * 1e3:.1f}", f"{times[0] / seconds:.2f}"
        print_row([workload.name, label, *speed, workload.accuracy(result, results[0])])


def main() -> None:
    workloads: dict[str, type[Workload]] = {"gpt2": Gpt2, "minilm": MiniLm, "resnet50": ResNet}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=workloads, default=workloads, help="default: all")
    parser.add_argument("--photos", type=Path, help="a folder of photographs, for resnet50")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    if "resnet50" in arguments.models and not arguments.photos:
        parser.error("resnet50 needs --photos")
    print_headings(["Model", "Engine", "ms", "Speedup", "Accuracy"])
    for name in arguments.models:
        with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
            compare(workloads[name](arguments, Path(scratch)), Path(scratch), arguments.threads)


if __name__ == "__main__":
    main()
