"""A generator on each target, judged by a session on the CPU that is fed each sequence whole."""

import numpy as np
import pytest

import ingot
from tests.support.language_model import PROMPTS, LanguageModel


def logits_of(session, tokens):
    session.reset()
    feed = {
        "input_ids": [tokens],
        "attention_mask": [[1] * len(tokens)],
        "position_ids": [[*range(len(tokens))]],
    }
    return session.run(None, {port.name: feed[port.name] for port in session.get_inputs()})[0][0]


@pytest.mark.parametrize("kind", [{"attention": "plain"}, {"is_hybrid": True}], ids=["plain", "hybrid"])
def test_each_prompt_of_a_ragged_batch_gets_its_likeliest_tokens(kind, target, open_session, tmp_path):
    model = LanguageModel(**kind).write(tmp_path / "model.onnx")
    package = ingot.compile(model, tmp_path / "package", target=target, kv_cache=True)
    rows = open_session(package, ingot.Generator, slots=3, chunk=16).generate(PROMPTS, max_new_tokens=10)
    judge = ingot.Session(ingot.compile(model, tmp_path / "judge", kv_cache=True))
    for prompt, row in zip(PROMPTS, rows, strict=True):
        logits = logits_of(judge, prompt + row[:-1])[-10:]
        assert np.all(logits[range(10), row] > logits.max(1) - 1e-3)
