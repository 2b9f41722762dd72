"""Prints a table of decoders' speed beside ONNX Runtime's, from Python, with the length growing.

Ingot keeps the cache in its session. ONNX Runtime has all its optimisations, and gets its outputs fed back.
"""

import argparse
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from benchmarks.commands import ROOT, model_path
from benchmarks.tables import print_headings, print_row

sys.path.insert(0, str(ROOT / "build/python"))
import ingot  # noqa: E402

# The lengths after which tokens are timed.
MODELS = {"gpt2": (128, 900), "gpt2_optimized": (128,), "smollm2": (128,), "smollm2_int4": (128,)}
PROMPT, BLOCKS, TOKENS_A_BLOCK = 512, 6, 8
# Long enough for either engine's workers to stop spinning.
PAUSE_SECONDS = 0.3


class Decoder:
    def __init__(self, session: Any) -> None:
        self.session = session
        self.reset()

    def reset(self) -> None:
        self.length = 0
        if isinstance(self.session, ingot.Session):
            self.session.reset()
        self.cache = {
            port.name: np.zeros([{"batch": 1, "past": 0}.get(size, size) for size in port.shape], np.float32)
            for port in self.session.get_inputs()[3:]
        }

    def seconds_for(self, count: int) -> float:
        """Feeds that many tokens in one call."""
        start = time.perf_counter()
        positions = np.arange(self.length, self.length + count)[None]
        self.length += count
        feed = {"input_ids": positions + 1000, "position_ids": positions}
        feed["attention_mask"] = np.ones((1, self.length), np.int64)
        logits, *present = self.session.run(None, feed | self.cache)
        self.cache = dict(zip(self.cache, present, strict=True))
        logits[0, -1].argmax()
        return time.perf_counter() - start


def race(engines: list[Decoder], after: int | None) -> list[float]:
    """Each engine's median time for a token after that many, or else for a prompt. They take turns."""
    times: list[list[float]] = [[] for _ in engines]
    for block in range(BLOCKS):
        for engine, seconds in zip(engines, times, strict=True):
            time.sleep(PAUSE_SECONDS)
            if after is None or block == 0:
                engine.reset()
                first = engine.seconds_for(after or PROMPT)
            seconds += [engine.seconds_for(1) for _ in range(TOKENS_A_BLOCK)] if after else [first]
    return [statistics.median(seconds) for seconds in times]


def read_bandwidth(threads: int) -> float:
    """In bytes a second: the fastest that NumPy reads a gigabyte, with a share for each thread."""
    shares = np.ones((threads, (1 << 27) // threads), np.int64)
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(5):
            start = time.perf_counter()
            list(pool.map(np.max, shares))
            seconds.append(time.perf_counter() - start)
    return shares.nbytes / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `ingot compile`.")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, help="default: all")
    parser.add_argument("--threads", type=int, default=2)
    arguments, flags = parser.parse_known_args()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    bandwidth = read_bandwidth(arguments.threads)
    print_headings(
        ["Model", "Call", "Ours / theirs, ms", "Speedup", f"Weights read, of {bandwidth / 1e9:.0f} GB/s"]
    )
    for name in arguments.models:
        model = model_path(name)
        with tempfile.TemporaryDirectory(prefix="ingot-") as package:
            ingot.compile(model, package, kv_cache=True, flags=flags)
            weight_bytes = Path(package, "weights.bin").stat().st_size
            sessions = ingot.Session(package, arguments.threads), onnxruntime.InferenceSession(model, options)
            for after in (*MODELS[name], None):
                ours, theirs = race(list(map(Decoder, sessions)), after)
                call = f"A token after {after}" if after else f"A prompt of {PROMPT}"
                share = f"{weight_bytes / ours / bandwidth:.0%}" if after else ""
                times = f"{ours * 1e3:.1f} / {theirs * 1e3:.1f}"
                print_row([name, call, times, f"{theirs / ours:.2f}", share])


if __name__ == "__main__":
    main()
