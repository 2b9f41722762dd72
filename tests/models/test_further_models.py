"""The architectures that the benchmarks hold out, against ONNX Runtime."""

import numpy as np
import pytest

from tests.support.models import assert_close, normal


@pytest.mark.parametrize(
    "name", ["densenet121", "inception_v3", "regnety", "swin_tiny", "unet", "lstm", "policy"]
)
def test_agrees_at_two_sizes(load, name):
    pair = load(name, "--seeded")
    [port] = pair.reference.get_inputs()
    for sizes in {"batch": 1, "frames": 100}, {"batch": 3, "frames": 7}:
        pair.check(**{port.name: normal(*(sizes.get(size, size) for size in port.shape))})


@pytest.mark.parametrize("name", ["efficientnet_b0", "ssdlite_heads"])
def test_agrees_at_two_batches(load, name):
    pair = load(name, "--seeded")
    [port] = pair.reference.get_inputs()
    for batch in 1, 3:
        pair.check(image=normal(batch, *port.shape[1:]))


def test_diffusion_unet_agrees_at_two_batches(load):
    pair = load("diffusion_unet", "--seeded")
    for batch in 1, 2:
        steps = np.arange(batch) * 300 + 20
        pair.check(latent=normal(batch, 4, 64, 64), step=steps, text=normal(batch, 77, 768))


def test_bert_long_agrees_past_512_positions(load):
    pair = load("bert_long", "--seeded")
    for length in 16, 600:
        ids = np.random.default_rng(0).integers(30000, size=(1, length))
        pair.check(input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids))


@pytest.mark.parametrize(("name", "sides"), [("ssdlite", (320, 320)), ("faster_rcnn", (240, 400))])
def test_a_detector_finds_the_same_boxes(load, name, sides):
    pair = load(name, "--seeded")
    feed = {"image": np.random.default_rng(0).random((3, *sides), np.float32)}
    (boxes, scores, labels), (their_boxes, their_scores, their_labels) = (
        session.run(None, feed) for session in (pair.sessions[0], pair.reference)
    )
    assert_close(scores, their_scores)
    # Boxes whose scores all but tie may change places, and the last of them may drop out. Their corners
    # are matched to a pixel, since ONNX Runtime's own optimisations move them by a third of one.
    same = (np.abs(boxes[:, None] - their_boxes).max(2) < 1) & (labels[:, None] == their_labels)
    assert same[:-10].any(1).all()
    assert len(boxes) > 50


@pytest.mark.parametrize("name", ["timm.convit_tiny", "timm.skresnet18", "transformers.wavlm"])
def test_a_member_of_the_zoo_agrees_at_two_sizes(load, name):
    pair = load(name, "--seeded")
    [port] = pair.reference.get_inputs()
    for sizes in {"batch": 1, "samples": 400}, {"batch": 2, "samples": 9000}:
        pair.check(**{port.name: normal(*(sizes.get(size, size) for size in port.shape))})
