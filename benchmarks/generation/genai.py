"""ONNX Runtime GenAI, on the folder that its builder wrote."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_genai as genai
from numpy.typing import NDArray

#: Both tokenizers have a special token here, which is in no prompt and which neither model predicts.
UNUSED_TOKEN = 0


class GenAI:
    title = f"ONNX Runtime GenAI {genai.__version__}"

    def __init__(self, folder: Path, threads: int) -> None:
        config = genai.Config(str(folder))
        decoder = {"session_options": {"intra_op_num_threads": threads}}
        # It must have a stop token. Setting `min_length` instead would change the greedy choice.
        tokens = {"eos_token_id": UNUSED_TOKEN, "pad_token_id": UNUSED_TOKEN}
        config.overlay(json.dumps({"model": {"decoder": decoder, **tokens}}))
        self.model = genai.Model(config)

    def start(self, prompts: list[list[int]], count: int) -> Any:
        """Runs the prompts as one batch, with a cache that is no longer than they need."""
        longest = max(map(len, prompts))
        parameters = genai.GeneratorParams(self.model)
        parameters.set_search_options(batch_size=len(prompts), max_length=longest + count, do_sample=False)
        generator = genai.Generator(self.model, parameters)
        padded = [prompt + [UNUSED_TOKEN] * (longest - len(prompt)) for prompt in prompts]
        generator.append_tokens(np.array(padded, np.int32))
        return generator

    def reset(self) -> None:
        """Each call has a new generator, so nothing is left."""

    def generate(self, prompts: list[list[int]], count: int) -> list[list[int]]:
        generator = self.start(prompts, count)
        for _ in range(count):
            generator.generate_next_token()
        longest = max(map(len, prompts))
        return [generator.get_sequence(row)[longest:].tolist() for row in range(len(prompts))]

    def logits(self, tokens: list[int]) -> NDArray[Any]:
        return np.array(self.start([tokens], 1).get_output("logits")[0])
