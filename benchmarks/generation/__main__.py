"""Prints the seconds that greedy generation takes beside ONNX Runtime GenAI and llama.cpp, then perplexities.

Ingot and GenAI read the same 4-bit ONNX file. llama.cpp quantises the same weights to Q4_0 itself. It runs
with and without flash attention, and the faster counts.
"""

import argparse
import os
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import onnx

from benchmarks.commands import model_path
from benchmarks.generation.accuracy import check_tokens, perplexity
from benchmarks.generation.engine import Engine
from benchmarks.generation.genai import GenAI
from benchmarks.generation.llama import LlamaCpp
from benchmarks.generation.text import passages
from benchmarks.tables import print_headings, print_row


@dataclass(frozen=True)
class Job:
    title: str
    prompt_lengths: list[int]
    new_tokens: int


JOBS = [
    Job("96 tokens after 16", [16], 96),
    Job("A prompt of 512", [512], 1),
    Job("48 tokens for each of 8 prompts", [8, 24, 13, 19, 10, 22, 15, 17], 48),
]
#: Whether each has generated weights, whose perplexity means nothing.
MODELS = {"smollm2_genai": False, "llama_1b_genai": True}
TITLES = {"ingot": "Ingot", "genai": GenAI.title, "llama.cpp": LlamaCpp.title}
CHECKED_TOKENS = 16
SCORED_LENGTHS = [512] * 8
# Long enough for every engine's workers to stop spinning.
PAUSE_SECONDS = 0.3


def open_engines(name: str, package: Path, arguments: argparse.Namespace, flags: list[str]) -> list[Engine]:
    folder = model_path(name, MODELS[name])
    engines: list[Engine] = []
    if "ingot" in arguments.engines:
        from benchmarks.generation.ours import Ingot  # The peers run without a build.

        ours, reference = Ingot(folder, package, arguments.threads, flags), GenAI(folder, arguments.threads)
        for job in JOBS:
            prompts = passages(folder, job.prompt_lengths)
            check_tokens(ours, reference, prompts, min(job.new_tokens, CHECKED_TOKENS))
        engines.append(ours)
    if "genai" in arguments.engines:
        engines.append(GenAI(folder, arguments.threads))
    if "llama.cpp" in arguments.engines:
        checkpoint = model_path(name.replace("_genai", "_checkpoint"), MODELS[name])
        engines += [LlamaCpp(checkpoint, arguments.threads, flash) for flash in (False, True)]
    os.sync()  # Writing the files to disk would disturb the timing.
    return engines


def race(engines: list[Engine], prompts: list[list[int]], count: int, rounds: int) -> dict[str, float]:
    """The median seconds by title, of the fastest engine that has it. They take turns."""
    for engine in engines:
        engine.reset()
        engine.generate(prompts, min(count, 2))
    times: list[list[float]] = [[] for _ in engines]
    for _ in range(rounds):
        for engine, seconds in zip(engines, times, strict=True):
            engine.reset()
            time.sleep(PAUSE_SECONDS)
            start = time.perf_counter()
            tokens = engine.generate(prompts, count)
            seconds.append(time.perf_counter() - start)
            assert list(map(len, tokens)) == [count] * len(prompts)
    medians: dict[str, float] = {}
    for engine, median in zip(engines, map(statistics.median, times), strict=True):
        medians[engine.title] = min(median, medians.get(engine.title, median))
    return medians


def bytes_of_products(model: Path) -> int:
    """What each token must read."""
    graph = onnx.load(model).graph
    weights = {name for node in graph.node if node.op_type == "MatMulNBits" for name in node.input}
    return sum(len(tensor.raw_data) for tensor in graph.initializer if tensor.name in weights)


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="./dev bench generation",
        description=__doc__,
        epilog="Other flags go to `ingot compile`.",
        allow_abbrev=False,
    )
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, help="default: all")
    parser.add_argument("--engines", nargs="+", choices=TITLES, default=TITLES, help="default: all")
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    return parser.parse_known_args()


def main() -> None:
    arguments, flags = parse_arguments()
    titles = [title for engine, title in TITLES.items() if engine in arguments.engines]
    headings = ["Model", "Job", *(f"{title}, s" for title in titles)]
    if "ingot" in arguments.engines:
        from benchmarks.decoders import read_bandwidth  # It imports Ingot.

        bandwidth = read_bandwidth(arguments.threads)
        headings += ["Speedup over the faster peer", f"Weights read, of {bandwidth / 1e9:.0f} GB/s"]
    print_headings(headings)
    perplexities = {}
    for name in arguments.models:
        folder = model_path(name, MODELS[name])
        with tempfile.TemporaryDirectory(prefix="ingot-") as package:
            engines = open_engines(name, Path(package), arguments, flags)
            for job in JOBS:
                seconds = race(
                    engines, passages(folder, job.prompt_lengths), job.new_tokens, arguments.rounds
                )
                cells = [f"{seconds[title]:.3f}" for title in titles]
                if ours := seconds.pop(TITLES["ingot"], None):
                    read = bytes_of_products(folder / "model.onnx") * job.new_tokens
                    cells.append(f"{min(seconds.values()) / ours:.2f}" if seconds else "")
                    cells.append(f"{read / ours / bandwidth:.0%}" if job is JOBS[0] else "")
                print_row([name, job.title, *cells])
            if not MODELS[name]:
                text, by_title = (
                    passages(folder, SCORED_LENGTHS),
                    {engine.title: engine for engine in engines},
                )
                perplexities[name] = [perplexity(by_title[title], text) for title in titles]
    if perplexities:
        print()
        print_headings([f"Perplexity of {sum(SCORED_LENGTHS):,} tokens", *titles])
        for name, values in perplexities.items():
            print_row([name, *(f"{value:.2f}" for value in values)])


if __name__ == "__main__":
    main()
