"""Models that ONNX Runtime's tool quantised to 8 bits.

A value at a tie may round either way and later layers spread the difference, so no two engines agree closely.
The yardstick here is how far quantising moves the result. tests/e2e has the exact tests of each operator.
"""

import numpy as np

from tests.support.models import normal, recipe, reference_session


def assert_as_faithful(pair, original, **feed):
    [exact], [theirs], [ours] = (
        each.run(None, feed) for each in (original, pair.reference, pair.sessions[-1])
    )
    assert np.linalg.norm(ours - theirs) <= 0.6 * np.linalg.norm(theirs - exact)


def test_resnet50_quantized_statically(load):
    pair, original = load("resnet50_int8"), reference_session(recipe("resnet50"))
    for batch, height, width in [(2, 224, 224), (5, 97, 130)]:
        assert_as_faithful(pair, original, image=normal(batch, 3, height, width))


def test_minilm_quantized_dynamically(load):
    pair, original = load("minilm_int8"), reference_session(recipe("minilm"))
    for batch, length in [(1, 128), (5, 7)]:
        ids = np.random.default_rng(0).integers(1000, 30000, (batch, length))
        assert_as_faithful(
            pair, original, input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=ids % 2
        )
