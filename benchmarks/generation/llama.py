"""llama.cpp, through the C API that llama-cpp-python exposes. All sequences share each call."""

import logging
import sys
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from benchmarks.generation import gguf_file

#: The most tokens in a call, and in the cache.
CAPACITY = 1024
SEQUENCES = 8


class LlamaCpp:
    title = f"llama-cpp-python {llama_cpp.__version__}"

    def __init__(self, checkpoint: Path, threads: int, flash_attention: bool) -> None:
        logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
        llama_cpp.llama_backend_init()
        path = gguf_file.quantised(checkpoint)
        self.model = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
        if not self.model:
            sys.exit(f"llama.cpp cannot load {path}")
        self.vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self.model))
        parameters = llama_cpp.llama_context_default_params()
        parameters.n_ctx = parameters.n_batch = CAPACITY
        parameters.n_seq_max = SEQUENCES
        parameters.n_threads = parameters.n_threads_batch = threads
        parameters.flash_attn_type = int(flash_attention)
        # With a cache for each sequence, prompts of unequal lengths would take several passes.
        parameters.kv_unified = True
        self.context = llama_cpp.llama_init_from_model(self.model, parameters)
        self.batch = llama_cpp.llama_batch_init(CAPACITY, 0, 1)

    def decode(self, sequences: list[list[int]], starts: list[int], every: bool = False) -> NDArray[Any]:
        """The logits of each sequence's last token, or of every token. The next call overwrites them."""
        batch, row = self.batch, 0
        for number, (tokens, start) in enumerate(zip(sequences, starts, strict=True)):
            for position, token in enumerate(tokens, start):
                batch.token[row], batch.pos[row], batch.logits[row] = token, position, every
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, number
                row += 1
            batch.logits[row - 1] = True
        batch.n_tokens = row
        if status := llama_cpp.llama_decode(self.context, batch):
            sys.exit(f"llama_decode failed with status {status}")
        shape = row if every else len(sequences), self.vocabulary
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(self.context), shape)

    def reset(self) -> None:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.context), False)

    def generate(self, prompts: list[list[int]], count: int) -> list[list[int]]:
        # NumPy is faster than llama.cpp's greedy sampler, which first lists the candidates.
        steps = [self.decode(prompts, [0] * len(prompts)).argmax(1, keepdims=True)]
        for step in range(count - 1):
            logits = self.decode(steps[-1].tolist(), [len(prompt) + step for prompt in prompts])
            steps.append(logits.argmax(1, keepdims=True))
        return list(np.hstack(steps).tolist())

    def logits(self, tokens: list[int]) -> NDArray[Any]:
        self.reset()
        return self.decode([tokens], [0], every=True).copy()
