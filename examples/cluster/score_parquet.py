"""Scores a Parquet data set on a Ray cluster. The model's inputs are the columns of the same names."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import ray

import ingot as ort


class Scorer:
    def __init__(self, session: ort.InferenceSession) -> None:
        self.session = session

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        feed = {}
        for port in self.session.get_inputs():
            # Parquet holds each row's tensor as a flat list.
            rows = np.stack(batch.pop(port.name)).astype(port.dtype, copy=False)
            feed[port.name] = rows.reshape(
                len(rows), *(size if isinstance(size, int) else -1 for size in port.shape[1:])
            )
        for port, scores in zip(self.session.get_outputs(), self.session.run(None, feed), strict=True):
            batch[port.name] = scores.tolist()
        return batch


def score(session: ort.InferenceSession, source: Path, workers: int, batch_size: int) -> Any:
    """The session travels to each worker by value. If a worker dies, Ray has its batches scored again."""
    # Ray sizes its blocks by their bytes, and one block of tokens could be hours of work.
    blocks = ray.data.read_parquet(str(source)).repartition(target_num_rows_per_block=8 * batch_size)
    return blocks.map_batches(
        Scorer,
        fn_constructor_args=[session],
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=1,
        batch_size=batch_size,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("source", type=Path, help="a Parquet file, or a folder of them")
    parser.add_argument("destination", type=Path, help="the folder for the other columns and the outputs")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=64)
    arguments = parser.parse_args()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(arguments.model, options)
    scored = score(session, arguments.source.absolute(), arguments.workers, arguments.batch_size)
    scored.write_parquet(str(arguments.destination.absolute()))


if __name__ == "__main__":
    main()
