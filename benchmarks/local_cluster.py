"""A Ray cluster of two workers on this machine, and what the examples need to run on it."""

import contextlib
import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, pre_tokenizers

from benchmarks.commands import ROOT

WORKERS = 2
PORT = 8000
URL = f"http://127.0.0.1:{PORT}"

# Ray reads these as it is imported. The second keeps it on the loopback address.
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextlib.contextmanager
def local_cluster() -> Iterator[None]:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Ray needs loopback to be the one network; use ./dev test cluster or ./dev bench cluster")
    os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(ROOT / "build/python")])
    import ray
    from ray import serve
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": 200 << 20, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, **small})
    try:
        # One processor of each is for the model, and the other for Ray's reading and writing.
        for _ in range(WORKERS):
            cluster.add_node(num_cpus=2, **small)
        ray.init(cluster.address, log_to_driver=False, logging_level="ERROR")
        ray.data.DataContext.get_current().enable_progress_bars = False
        serve.start(http_options={"host": "127.0.0.1", "port": PORT}, proxy_location="HeadOnly")
        yield
    finally:
        serve.shutdown()
        ray.shutdown()
        cluster.shutdown()


def write_rows(folder: Path, columns: dict[str, NDArray[Any]], files: int) -> None:
    """With the number of each row as its `id`."""
    folder.mkdir()
    for number, ids in enumerate(np.array_split(np.arange(len(next(iter(columns.values())))), files)):
        table = {name: list(rows[ids].reshape(len(ids), -1)) for name, rows in columns.items()}
        pyarrow.parquet.write_table(pyarrow.table(table | {"id": ids}), folder / f"{number}.parquet")


def tokenizer_of_numbers(count: int) -> Tokenizer:
    """Its words are its tokens, written out."""
    tokenizer = Tokenizer(models.WordLevel({str(k): k for k in range(count)}, "0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return tokenizer
