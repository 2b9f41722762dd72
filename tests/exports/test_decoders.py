"""Language models as ONNX Runtime GenAI's builder and Optimum write them."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import ingot
from tests.support.models import normal, recipe, reference_session
from tests.support.peer_decoder import PeerDecoder
from tests.support.targets import needs_opencl

onnxruntime.set_default_logger_severity(4)

FAMILIES = "llama", "qwen3", "gemma3", "phi3", "phi3_long", "gpt_oss", "lfm2", "lfm2_moe"
#: How near a tie must be, in standard deviations of the logits. Bytes and float16 round, in either engine.
FORMS = {
    "genai_f32": 1e-3,
    "genai_int4": 0.15,
    "genai_cuda_f16": 0.05,
    "genai_cuda_int4": 0.05,
    "optimum": 1e-3,
}
EXPORTS = [
    (family, form) for family in FAMILIES for form in FORMS if (family[:3], form) != ("lfm", "optimum")
]
# With three slots and chunks of 16, some prompts wait and some are cut.
# The longest pass LongRoPE's 64 positions.
LENGTHS, COUNT = (1, 37, 5, 58, 16, 70), 12


def peer_of(family, form):
    folder = Path(recipe(f"tiny_{family}_{form}"))
    if form == "optimum":
        return PeerDecoder(folder / "model.onnx")
    decoder = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
    try:
        peer = PeerDecoder(folder / "model.onnx", decoder["head_size"])
        peer.logits_after([3])
    except Exception:
        if "cuda" not in form:
            raise
        # The CPU provider cannot run some of the forms for CUDA. Its own are made from the same weights.
        return peer_of(family, form.replace("cuda_", "").replace("f16", "f32"))
    return peer


def assert_generates(family, form, tmp_path, **options):
    model = Path(recipe(f"tiny_{family}_{form}"), "model.onnx")
    package = ingot.compile(model, tmp_path / "package", kv_cache=True, flags=["--verify"], **options)
    prompts = [np.random.default_rng(length).integers(3, 512, length).tolist() for length in LENGTHS]
    generator = ingot.Generator(package, slots=3, chunk=16)
    # LongRoPE's branch could differ from row to row.
    assert generator.takes_rows or family == "phi3_long"
    rows = generator.generate(prompts, max_new_tokens=COUNT, stop=[])
    peer = peer_of(family, form)
    for prompt, row in zip(prompts, rows, strict=True):
        assert len(row) == COUNT
        peer.assert_greedy(prompt, row, FORMS[form])


@pytest.mark.parametrize(("family", "form"), EXPORTS)
def test_a_ragged_batch_has_the_peers_tokens(family, form, tmp_path):
    assert_generates(family, form, tmp_path)


@needs_opencl
@pytest.mark.parametrize(("family", "form"), [("gemma3", "optimum"), ("lfm2_moe", "genai_int4")])
def test_on_opencl(family, form, tmp_path):
    assert_generates(family, form, tmp_path, target="opencl")


@pytest.mark.parametrize(
    ("name", "start", "feeds"),
    [
        (
            "t5_small_optimum",
            [0],
            [
                {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, len(tokens)), np.int64)}
                for tokens in (
                    [13959, 1566, 12, 2968, 10, 37, 629, 19, 1627, 5, 1],
                    [21603, 10, 571, 1],
                    [8774, 1],
                )
            ],
        ),
        (
            "whisper_tiny_optimum",
            [50258, 50259, 50359],
            [
                {"input_features": normal(1, 80, 3000, seed=seed, scale=scale)}
                for seed, scale in enumerate((1, 0.1, 3))
            ],
        ),
    ],
    ids=["t5", "whisper"],
)
def test_an_encoder_and_its_decoder(name, start, feeds, tmp_path):
    folder = Path(recipe(name))
    encoder = ingot.Session(ingot.compile(folder / "encoder_model.onnx", tmp_path / "encoder"))
    decoder = ingot.compile(
        folder / "decoder_model_merged.onnx", tmp_path / "decoder", kv_cache=True, flags=["--verify"]
    )
    encodings = [encoder.run(None, feed)[0][0] for feed in feeds]
    generator = ingot.Generator(decoder, slots=2)
    assert generator.takes_rows
    rows = generator.generate([start] * 3, encodings=encodings, max_new_tokens=8, stop=[])
    peer_encoder, peer = (
        reference_session(folder / "encoder_model.onnx"),
        PeerDecoder(folder / "decoder_model_merged.onnx"),
    )
    for feed, row in zip(feeds, rows, strict=True):
        peer.assert_greedy(start, row, 1e-3, peer_encoder.run(None, feed)[0][0])
