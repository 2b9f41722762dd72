"""Real decoders pick ONNX Runtime's greedy tokens. Each engine keeps its own cache, so errors build up."""

import numpy as np
import pytest

from tests.support.models import assert_close, in_float64, recipe, reference_session
from tests.support.speech import HELLO_WORLD, log_mel

STEPS = 64
NEAR_TIE = 1e-3


class Conversation:
    """Feeds an engine's `present` outputs back as its `past` inputs, unless it keeps them itself."""

    def __init__(self, session, **context):
        self.session, self.context, self.length = session, context, 0
        self.ports = {port.name: port for port in session.get_inputs()}
        self.cache = {
            name: np.zeros(
                [{"batch": 1}.get(n, 0) if isinstance(n, str) else n for n in port.shape],
                np.float64 if "double" in port.type else np.float32,
            )
            for name, port in self.ports.items()
            if name.startswith("past")
        }

    def say(self, tokens):
        """The logits of the token that follows these."""
        start, self.length = self.length, self.length + len(tokens)
        feed = self.cache | self.context
        feed["input_ids"] = np.array([tokens], np.int32 if "32" in self.ports["input_ids"].type else np.int64)
        feed["attention_mask"] = np.ones((1, self.length), np.int64)
        feed["position_ids"] = np.arange(start, self.length)[None]
        feed["use_cache_branch"] = np.array([start > 0])
        logits, *present = self.session.run(None, {name: feed[name] for name in self.ports})
        # A merged decoder gives the cross-attention cache only once.
        self.cache |= {name: rows for name, rows in zip(self.cache, present, strict=True) if rows.size}
        return logits[0, -1]


def generate(pair, prompt, **context):
    ours, theirs = (Conversation(each, **context) for each in (pair.sessions[-1], pair.reference))
    tokens = []
    for _ in range(STEPS):
        actual, expected = (each.say(tokens[-1:] or prompt) for each in (ours, theirs))
        assert_close(actual, expected.astype(np.float32), f"the logits of step {len(tokens)}")
        assert expected.max() - expected[actual.argmax()] <= NEAR_TIE
        tokens.append(int(expected.argmax()))
    return tokens


@pytest.mark.parametrize(
    "model", ["gpt2", "gpt2_optimized", "smollm2", "smollm2_int4", "world_model --seeded"]
)
@pytest.mark.parametrize("kv_cache", [False, True])
def test_greedy_tokens(load, model, kv_cache):
    prompt = np.random.default_rng(0).integers(200, 1000, 129 if "world" in model else 9)
    pair = load(*model.split(), kv_cache=kv_cache)
    if model == "gpt2":
        # On a few steps each float32 engine strays by most of the limit, and two may stray apart.
        pair.reference = reference_session(in_float64(recipe(model)))
    generate(pair, list(prompt))


@pytest.mark.parametrize("model", ["gpt2", "gpt2_optimized", "smollm2"])
def test_a_batch_padded_on_the_left(load, model):
    pair = load(model, kv_cache=True)
    ids, mask = np.random.default_rng(0).integers(200, 1000, (3, 15)), np.arange(15) >= np.c_[[0, 4, 10]]
    positions = np.maximum(mask.cumsum(axis=1) - 1, 0)
    cache = {name: rows.repeat(3, axis=-4) for name, rows in Conversation(pair.reference).cache.items()}
    for start, end in [(0, 11), (11, 12), (12, 15)]:
        feed = {"input_ids": ids[:, start:end], "position_ids": positions[:, start:end]}
        feed["attention_mask"] = mask[:, :end].astype(np.int64)
        expected, *present = pair.reference.run(None, feed | cache)
        cache, real = dict(zip(cache, present, strict=True)), mask[:, start:end]
        assert_close(pair.sessions[-1].run(None, feed)[0][real], expected[real])


@pytest.mark.parametrize("kv_cache", [False, True])
def test_whisper_writes_down_what_piper_says(load, kv_cache):
    start_english_transcript, end, world = [50258, 50259, 50359, 50363], 50257, 1002
    [speech] = load("piper").check(
        input=np.array([HELLO_WORLD]),
        input_lengths=np.array([len(HELLO_WORLD)]),
        scales=np.float32([0, 1, 0]),
    )
    [heard] = load("whisper_tiny_encoder").check(input_features=log_mel(speech.ravel(), rate=22050)[None])
    decoder = load("whisper_tiny_decoder", kv_cache=kv_cache)
    tokens = generate(decoder, start_english_transcript, encoder_hidden_states=heard)
    assert world in tokens[: tokens.index(end)]
