"""Prints the speed of lossy packages, or their accuracy, beside that of ONNX Runtime's own quantiser.

Speed takes generated inputs, and needs no downloads with --seeded. Accuracy takes the published weights,
photographs and the text of Python's language reference, and is measured against ONNX Runtime in float32.
"""

import argparse
import os
import sys
import tempfile
from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnxruntime import quantization
from PIL import Image
from tokenizers import Tokenizer

from benchmarks import peer
from benchmarks.commands import ROOT, model_path, report
from benchmarks.cpu.race import relative_error
from benchmarks.decoders import Decoder, race
from benchmarks.generation.text import paragraphs
from benchmarks.tables import print_headings, print_row
from benchmarks.turns import race_calls
from benchmarks.workloads import add_seeded_flag

sys.path.insert(0, str(ROOT / "build/python"))
import ingot  # noqa: E402

Feed = dict[str, NDArray[Any]]
THEIR_FLOAT32, THEIR_INT8 = "ONNX Runtime, float32", "ONNX Runtime, int8"


class Workload(ABC):
    name: str
    #: Flags of `ingot compile`: for each row, and for all.
    rows: list[str]
    flags: list[str] = []
    #: The call that is timed.
    feed: Feed

    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments, self.scratch = arguments, scratch
        self.model = model_path(self.name, arguments.seeded)

    @abstractmethod
    def results(self, session: Any) -> NDArray[Any]: ...

    @abstractmethod
    def accuracy(self, results: NDArray[Any], exact: NDArray[Any]) -> str: ...

    def outputs(self, session: Any) -> list[NDArray[Any]]:
        """Of the call that is timed."""
        return list(session.run(None, self.feed))

    def times(self, sessions: list[Any]) -> list[float]:
        return race_calls(sessions, self.feed)

    def quantise(self, path: Path) -> None:
        quantization.quantize_dynamic(self.model, path, per_channel=True)


class Gpt2(Workload):
    name = "gpt2"
    rows = ["--weights f16", "--weights int8"]
    flags = ["--kv-cache"]
    PASSAGES, LENGTH, TIMED_AFTER = 8, 512, 128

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

    def outputs(self, session: Any) -> list[NDArray[Any]]:
        return Decoder(session).outputs(self.TIMED_AFTER)

    def times(self, sessions: list[Any]) -> list[float]:
        return race(list(map(Decoder, sessions)), self.TIMED_AFTER)


def feed_of_tokens(ids: NDArray[Any]) -> Feed:
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


class MiniLm(Workload):
    name = "minilm"
    rows = ["--compute bf16", "--compute int8"]
    TEXTS, LENGTH = 200, 128
    feed = feed_of_tokens(np.random.default_rng(0).integers(1000, 30000, (1, LENGTH)))

    def feeds(self, texts: list[str]) -> list[Feed]:
        tokenizer = Tokenizer.from_pretrained("Xenova/all-MiniLM-L6-v2")
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.LENGTH)
        return [feed_of_tokens(np.array([tokenizer.encode(text).ids])) for text in texts]

    def results(self, session: Any) -> NDArray[Any]:
        means = np.array(
            [session.run(None, feed)[0][0].mean(0) for feed in self.feeds(paragraphs()[: self.TEXTS])]
        )
        return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))

    def accuracy(self, results: NDArray[Any], exact: NDArray[Any]) -> str:
        cosines = (results * exact).sum(1)
        return f"cosine {cosines.mean():.4f}, at least {cosines.min():.4f}"


class ResNet(Workload):
    name = "resnet50"
    SIDE, MEAN, DEVIATION = 224, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        super().__init__(arguments, scratch)
        if arguments.photos:
            photos = sorted(arguments.photos.iterdir())
            self.samples = self.crops(photos[::6], 1)
            self.tests = self.crops([photo for photo in photos if photo not in photos[::6]], 4)
        else:
            noise = np.random.default_rng(0).standard_normal((9, 1, 3, self.SIDE, self.SIDE), np.float32)
            self.samples, self.tests = [{"image": image} for image in noise[1:]], [{"image": noise[0]}]
        self.feed = self.tests[0]
        plan, data = scratch / "tuned.json", scratch / "samples"
        data.mkdir()
        for number, feed in enumerate(self.samples):
            np.save(data / f"{number}.npy", feed["image"])
        self.rows = [f"--compute int8 --data {data}"]
        # Which layers bear int8 depends on the real weights and inputs.
        if arguments.photos and not arguments.seeded:
            budget = "--max-error=0.01", "--budget=30", "--threads=1"
            report("tune", self.model, "-o", plan, "--data", data, *budget)
            self.rows.append(f"--plan {plan}")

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

    def quantise(self, path: Path) -> None:
        """Unsigned activations are the ones that ONNX Runtime runs fast on x86."""
        quantization.quant_pre_process(self.model, path, skip_symbolic_shape=True)
        reader = SimpleNamespace(get_next=partial(next, iter(self.samples), None))
        quantization.quantize_static(
            path, path, reader, per_channel=True, activation_type=quantization.QuantType.QUInt8
        )


def open_sessions(workload: Workload, threads: int) -> dict[str, Any]:
    """By each row's label. The first is the reference."""
    scratch = workload.scratch
    workload.quantise(scratch / "quantised.onnx")
    sessions = {
        THEIR_FLOAT32: peer.open_session(workload.model, threads),
        THEIR_INT8: peer.open_session(scratch / "quantised.onnx", threads),
    }
    for number, row in enumerate(["", *workload.rows]):
        package = ingot.compile(workload.model, scratch / str(number), flags=[*row.split(), *workload.flags])
        label = f"`{row.replace(f'{scratch}/', '')}`" if row else "Ingot, float32"
        sessions[label] = ingot.Session(package, threads)
    return sessions


def print_speed(workload: Workload, sessions: dict[str, Any]) -> None:
    exact = workload.outputs(sessions[THEIR_FLOAT32])
    errors = {label: relative_error(workload.outputs(session), exact) for label, session in sessions.items()}
    os.sync()  # Writing the packages to disk would disturb the timing.
    times = dict(zip(sessions, workload.times(list(sessions.values())), strict=True))
    for label, seconds in times.items():
        speedups = (f"{times[theirs] / seconds:.2f}" for theirs in (THEIR_FLOAT32, THEIR_INT8))
        print_row([workload.name, label, f"{seconds * 1e3:.1f}", *speedups, f"{errors[label]:.0e}"])


def print_accuracy(workload: Workload, sessions: dict[str, Any]) -> None:
    results = {label: workload.results(session) for label, session in sessions.items()}
    for label, result in results.items():
        print_row([workload.name, label, workload.accuracy(result, results[THEIR_FLOAT32])])


def main() -> None:
    workloads: dict[str, type[Workload]] = {"gpt2": Gpt2, "minilm": MiniLm, "resnet50": ResNet}
    parser = argparse.ArgumentParser(prog="./dev bench precision", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=workloads, default=workloads, help="default: all")
    add_seeded_flag(parser)
    parser.add_argument("--accuracy", action="store_true", help="measure accuracy, and not speed")
    parser.add_argument(
        "--photos", type=Path, help="a folder of photographs, to calibrate and tune resnet50 (default: noise)"
    )
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    arguments = parser.parse_args()
    if arguments.accuracy and arguments.seeded:
        parser.error("--accuracy needs the published weights, so it cannot go with --seeded")
    if arguments.accuracy and "resnet50" in arguments.models and not arguments.photos:
        parser.error("the accuracy of resnet50 needs --photos")
    print(f"Against {peer.TITLE}\n")
    speed = ["ms", "Speedup over its float32", "Over its int8", "Error"]
    print_headings(["Model", "Engine", *(["Accuracy"] if arguments.accuracy else speed)])
    print_rows = print_accuracy if arguments.accuracy else print_speed
    for name in arguments.models:
        with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
            workload = workloads[name](arguments, Path(scratch))
            print_rows(workload, open_sessions(workload, arguments.threads))


if __name__ == "__main__":
    main()
