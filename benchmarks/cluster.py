"""Prints the throughput of the examples for Ray, on two workers with one thread each, beside ONNX Runtime."""

import argparse
import asyncio
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import onnx
from numpy.typing import NDArray

import ingot
from benchmarks import peer
from benchmarks.local_cluster import URL, WORKERS, local_cluster, tokenizer_of_numbers, write_rows
from benchmarks.tables import print_headings, print_row

TOKENS, ROWS, REQUESTS, CLIENTS = 64, 2048, 768, 64


class PeerSession:
    """ONNX Runtime's own does not pickle, and its ports have no dtype."""

    def __init__(self, model: bytes, inputs: list[ingot.Port], outputs: list[ingot.Port]) -> None:
        self._arguments = model, inputs, outputs
        self.get_inputs, self.get_outputs = inputs.copy, outputs.copy
        self.run = peer.open_session(model, threads=1).run

    def __reduce__(self) -> tuple[Any, ...]:
        return PeerSession, self._arguments


@dataclass
class Measurement:
    per_second: float
    results: NDArray[Any]


def pooled(path: Path) -> bytes:
    """The encoder with the first token's state as its output, as a model for scoring would be."""
    model = onnx.load(path)
    graph = model.graph
    graph.initializer.append(onnx.numpy_helper.from_array(np.array(0), "first"))
    graph.node.append(onnx.helper.make_node("Gather", [graph.output[0].name, "first"], ["scores"], axis=1))
    graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, None))
    return bytes(model.SerializeToString())


def time_scoring(session: Any, rows: Path) -> Measurement:
    """From the first result on, since starting the workers takes as long as thousands of rows."""
    from examples.cluster.score_parquet import score

    batches, times = [], []
    for batch in score(session, rows, WORKERS, 16).iter_batches(batch_size=None):
        batches.append(batch)
        times.append(time.perf_counter())
    timed = sum(len(batch["id"]) for batch in batches[WORKERS:]) / (times[-1] - times[WORKERS - 1])
    ids, scores = (np.concatenate([np.stack(batch[key]) for batch in batches]) for key in ("id", "scores"))
    return Measurement(timed, scores[np.argsort(ids)])


def time_serving(session: Any, texts: list[str]) -> Measurement:
    from ray import serve

    from examples.cluster.serve_embeddings import application

    async def post_all(some: list[str]) -> list[Any]:
        async with httpx.AsyncClient(timeout=300, trust_env=False) as client:
            slots = asyncio.Semaphore(CLIENTS)

            async def post(text: str) -> Any:
                async with slots:
                    return (await client.post(URL, content=text)).raise_for_status().json()

            return await asyncio.gather(*map(post, some))

    serve.run(
        application(session, tokenizer_of_numbers(30_000), WORKERS),
        logging_config={"enable_access_log": False},
    )
    asyncio.run(post_all(texts[:CLIENTS]))
    start = time.perf_counter()
    results = asyncio.run(post_all(texts))
    seconds = time.perf_counter() - start
    serve.delete("default")
    return Measurement(len(texts) / seconds, np.array(results))


def race(title: str, model: bytes, measure: Callable[[Any], Measurement], rounds: int) -> None:
    options = ingot.SessionOptions(intra_op_num_threads=1)
    session = ingot.InferenceSession(model, options)
    engines = session, PeerSession(model, session.get_inputs(), session.get_outputs())
    runs = [[measure(engine) for engine in engines] for _ in range(rounds)]
    for ours, theirs in runs:
        np.testing.assert_allclose(ours.results, theirs.results, atol=1e-4)
    speeds = [statistics.median(run[k].per_second for run in runs) for k in range(2)]
    print_row([title, *(f"{speed:.0f}" for speed in speeds), f"{speeds[0] / speeds[1]:.2f}"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench cluster", description=__doc__)
    parser.add_argument("encoder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=2, help="default: 2")
    arguments = parser.parse_args()
    ids = np.random.default_rng(0).integers(1000, 30_000, (ROWS, TOKENS))
    columns = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    texts = [" ".join(map(str, row)) for row in ids[:REQUESTS]]
    with tempfile.TemporaryDirectory(prefix="ingot-") as scratch, local_cluster():
        write_rows(rows := Path(scratch, "rows"), columns, files=64)
        print_headings([f"MiniLM-L6, {TOKENS} tokens; each second", "Ingot", peer.TITLE, "Speedup"])
        race(
            "Rows, with Ray Data",
            pooled(arguments.encoder),
            lambda s: time_scoring(s, rows),
            arguments.rounds,
        )
        race(
            "Requests, with Ray Serve",
            arguments.encoder.read_bytes(),
            lambda s: time_serving(s, texts),
            arguments.rounds,
        )


if __name__ == "__main__":
    main()
