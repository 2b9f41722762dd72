"""The core five against ONNX Runtime. One package of each serves every size."""

import numpy as np
import pytest

from tests.support.command import report
from tests.support.models import assert_close, normal

RECIPE_FLAGS = {
    "published": [],
    "torchscript": ["--seeded"],
    "dynamo": ["--seeded", "--exporter", "dynamo"],
}
every_export = pytest.mark.parametrize("export", RECIPE_FLAGS)


@pytest.fixture
def load(load, export):
    return lambda name: load(name, *RECIPE_FLAGS[export])


def tokens(batch, length):
    return np.random.default_rng(length).integers(1000, 30000, (batch, length))


@every_export
def test_resnet50(load):
    pair = load("resnet50")
    for batch, height, width in [(1, 224, 224), (3, 97, 130), (2, 32, 33), (1, 1, 1)]:
        pair.check(image=normal(batch, 3, height, width))
    assert len(report("inspect", pair.package)["kernels"]) <= 60


@pytest.mark.parametrize("export", ["torchscript", "dynamo"])
@pytest.mark.parametrize("name", ["mobilenetv2", "convnext_tiny"])
def test_classifier_of_one_image_size(load, name):
    pair = load(name)
    for batch in (1, 3):
        pair.check(image=normal(batch, 3, 224, 224))


@every_export
def test_minilm(load):
    pair = load("minilm")

    def encode(ids, mask):
        return pair.check(input_ids=ids, attention_mask=mask.astype(np.int64), token_type_ids=ids % 2)[0]

    for batch in (1, 5):
        for length in (1, 7, 128, 511):
            encode(tokens(batch, length), np.ones((batch, length)))

    ids, lengths = tokens(4, 37), [37, 1, 16, 21]
    padded = encode(ids, np.arange(37) < np.c_[lengths])
    for row, length in enumerate(lengths):
        assert_close(padded[row, :length], encode(ids[[row], :length], np.ones((1, length)))[0])


@every_export
def test_gpt2(load):
    pair = load("gpt2")
    cache_names = [port.name for port in pair.reference.get_inputs() if port.name.startswith("past")]

    def step(ids, mask, cache=None):
        cache = cache or [np.zeros((len(ids), 12, 0, 64), np.float32)] * len(cache_names)
        positions = np.maximum(mask.cumsum(axis=1) - 1, 0)[:, -ids.shape[1] :]
        feed = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "position_ids": positions}
        return pair.check(**feed, **dict(zip(cache_names, cache, strict=True)))

    ids, mask = tokens(1, 129), np.ones((1, 129), bool)
    _, *cache = step(ids[:, :128], mask[:, :128])
    assert_close(step(ids[:, 128:], mask, cache)[0], step(ids, mask)[0][:, 128:])

    # Padded on the left: a prompt, then one token, then several.
    ids, mask, cache = tokens(3, 15), np.arange(15) >= np.c_[[0, 4, 10]], None
    for start, end in [(0, 11), (11, 12), (12, 15)]:
        logits, *cache = step(ids[:, start:end], mask[:, :end], cache)
    assert_close(logits[[1], -1], step(ids[[1], 4:], mask[[1], 4:])[0][:, -1])
