"""Serves a sentence encoder with Ray Serve: POST a text, and get its embedding as JSON."""

import argparse
import asyncio
from pathlib import Path
from typing import Any

import numpy as np
from ray import serve
from starlette.requests import Request
from tokenizers import Tokenizer

import ingot as ort

MOST_TOKENS = 256


class Embedder:
    def __init__(self, session: ort.InferenceSession, tokenizer: Tokenizer) -> None:
        self.session = session
        self.tokenizer = tokenizer
        tokenizer.enable_padding()
        tokenizer.enable_truncation(MOST_TOKENS)

    def embed(self, texts: list[str]) -> list[list[float]]:
        encodings = self.tokenizer.encode_batch(texts)
        mask = np.array([each.attention_mask for each in encodings])
        known = {
            "input_ids": np.array([each.ids for each in encodings]),
            "token_type_ids": np.array([each.type_ids for each in encodings]),
            "attention_mask": mask,
        }
        hidden = self.session.run(None, {port.name: known[port.name] for port in self.session.get_inputs()})[
            0
        ]
        sums = (hidden * mask[:, :, None]).sum(1)
        return list((sums / np.linalg.norm(sums, axis=1, keepdims=True)).tolist())

    @serve.batch(max_batch_size=16, batch_wait_timeout_s=0.005)  # type: ignore[untyped-decorator, unused-ignore]
    async def embed_together(self, texts: list[str]) -> list[list[float]]:
        # A call releases the GIL, so the next batch gathers meanwhile.
        return await asyncio.to_thread(self.embed, texts)

    async def __call__(self, request: Request) -> Any:
        return await self.embed_together((await request.body()).decode(errors="replace"))


def application(session: ort.InferenceSession, tokenizer: Tokenizer, replicas: int) -> Any:
    """The session travels to each replica by value."""
    return serve.deployment(Embedder, num_replicas=replicas, max_ongoing_requests=32).bind(session, tokenizer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("tokenizer", type=Path, help="its tokenizer.json")
    parser.add_argument("--replicas", type=int, default=2)
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(arguments.model, options)
    serve.start(http_options={"host": "127.0.0.1", "port": arguments.port})
    serve.run(
        application(session, Tokenizer.from_file(str(arguments.tokenizer)), arguments.replicas), blocking=True
    )


if __name__ == "__main__":
    main()
