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
from numpy.typing import NDArray

from benchmarks import peer
from benchmarks.commands import ROOT, model_path
from benchmarks.cpu.race import MAX_ERROR, relative_error
from benchmarks.tables import print_headings, print_row
from benchmarks.turns import PAUSE_SECONDS
from benchmarks.workloads import add_seeded_flag

sys.path.insert(0, str(ROOT / "build/python"))
import ingot  # noqa: E402

# The lengths after which tokens are timed.
MODELS = {"gpt2": (128, 900), "gpt2_optimized": (128,), "smollm2": (128,), "smollm2_int4": (128,)}
PROMPT, BLOCKS, TOKENS_A_BLOCK = 512, 6, 8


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

    def logits_for(self, count: int) -> NDArray[Any]:
        """Feeds that many tokens in one call, and gives the logits of the last."""
        positions = np.arange(self.length, self.length + count)[None]
        self.length += count
        feed = {"input_ids": positions + 1000, "position_ids": positions}
        feed["attention_mask"] = np.ones((1, self.length), np.int64)
        logits, *present = self.session.run(None, feed | self.cache)
        self.cache = dict(zip(self.cache, present, strict=True))
        return np.asarray(logits[0, -1])

    def seconds_for(self, count: int) -> float:
        start = time.perf_counter()
        self.logits_for(count).argmax()
        return time.perf_counter() - start

    def outputs(self, after: int) -> list[NDArray[Any]]:
        """The logits of a prompt of that length, and those of the next token."""
        self.reset()
        return [self.logits_for(count).copy() for count in (after, 1)]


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
    parser = argparse.ArgumentParser(
        prog="./dev bench decoders",
        description=__doc__,
        epilog="Other flags go to `ingot compile`.",
        allow_abbrev=False,
    )
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, help="default: all")
    add_seeded_flag(parser)
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    parser.add_argument(
        "--max-error",
        type=float,
        default=MAX_ERROR,
        help="between the engines' logits (default: %(default)s)",
    )
    arguments, flags = parser.parse_known_args()
    bandwidth = read_bandwidth(arguments.threads)
    print_headings(
        [
            "Model",
            "Call",
            f"Ours / {peer.TITLE}, ms",
            "Speedup",
            f"Weights read, of {bandwidth / 1e9:.0f} GB/s",
        ]
    )
    for name in arguments.models:
        model = model_path(name, arguments.seeded)
        with tempfile.TemporaryDirectory(prefix="ingot-") as package:
            ingot.compile(model, package, kv_cache=True, flags=flags)
            weight_bytes = Path(package, "weights.bin").stat().st_size
            sessions = ingot.Session(package, arguments.threads), peer.open_session(model, arguments.threads)
            engines = list(map(Decoder, sessions))
            for after in (*MODELS[name], None):
                error = relative_error(*(engine.outputs(after or PROMPT) for engine in engines))
                if not error <= arguments.max_error:
                    sys.exit(f"{name}: the engines' logits differ by {error:.0e}, which is over --max-error")
                ours, theirs = race(engines, after)
                call = f"A token after {after}" if after else f"A prompt of {PROMPT}"
                share = f"{weight_bytes / ours / bandwidth:.0%}" if after else ""
                times = f"{ours * 1e3:.1f} / {theirs * 1e3:.1f}"
                print_row([name, call, times, f"{theirs / ours:.2f}", share])


if __name__ == "__main__":
    main()
