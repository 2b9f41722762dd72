"""The examples for Ray, on two workers of which one is killed midway."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pyarrow.parquet
import pytest

import ingot
from benchmarks.local_cluster import URL, WORKERS, local_cluster, tokenizer_of_numbers, write_rows
from tests.support.command import DIGITS
from tests.support.models import assert_close, normal, reference_session, write_model

ENCODER = "(int64[n, t] input_ids) => (float[n, t, 16] y) { x = Gather(table, input_ids)  y = Tanh(x) }"


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with local_cluster():
        yield


def dying_once(session, mark, after):
    """A session whose process is killed in some call, unless another has been."""

    class Mortal:
        calls = 0

        def __init__(self):
            self.session = session

        def __getattr__(self, name):
            return getattr(vars(self).get("session"), name)

        def __reduce__(self):
            return Mortal, ()

        def run(self, *arguments):
            self.calls += 1
            if self.calls == after and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return self.session.run(*arguments)

    return Mortal()


def test_no_row_is_lost_or_doubled(tmp_path, cache):
    from examples.cluster.score_parquet import score

    images = normal(2000, 1, 8, 8)
    write_rows(tmp_path / "rows", {"image": images}, files=10)
    session = ingot.InferenceSession(DIGITS)
    mortal = dying_once(session, tmp_path / "killed", after=11)
    score(mortal, tmp_path / "rows", WORKERS, 25).write_parquet(str(tmp_path / "scored"))
    scored = pyarrow.parquet.read_table(tmp_path / "scored").sort_by("id").to_pydict()
    assert (tmp_path / "killed").exists() and scored["id"] == [*range(2000)]
    expected = reference_session(DIGITS).run(None, {"image": images})[0]
    assert_close(np.float32(scored[session.get_outputs()[0].name]), expected)


def test_each_request_gets_its_own_embedding(tmp_path, cache):
    from ray import serve

    from examples.cluster.serve_embeddings import application

    table = normal(100, 16)
    session = ingot.InferenceSession(write_model(tmp_path / "model.onnx", ENCODER, table=table))
    serve.run(
        application(dying_once(session, tmp_path / "killed", after=5), tokenizer_of_numbers(100), WORKERS)
    )

    def ask(tokens):
        for _ in range(60):
            response = httpx.post(URL, content=" ".join(map(str, tokens)), timeout=120, trust_env=False)
            if response.is_success:
                return np.float32(response.json())
            time.sleep(0.5)
        raise AssertionError(response.text)

    requests = [np.random.default_rng(k).integers(0, 100, 1 + k % 9) for k in range(300)]
    with ThreadPoolExecutor(12) as clients:
        for tokens, embedding in zip(requests, clients.map(ask, requests), strict=True):
            total = np.tanh(table[tokens]).sum(0)
            assert_close(embedding, total / np.linalg.norm(total))
    assert (tmp_path / "killed").exists()
