"""Other people's exports against ONNX Runtime. One package of each serves every size."""

import numpy as np

from tests.support.models import normal


def strokes(batch, height, width):
    """Dark marks on white, which the OCR models take for print."""
    rows, columns = np.ogrid[:height, :width]
    ink = (normal(batch, 1, height // 4, width // 4) > 0).repeat(4, axis=2).repeat(4, axis=3)
    in_line = (rows % 48 >= 12) & (rows % 48 < 36) & (columns % 24 < 16)
    return np.where(ink & in_line, -1, 1).repeat(3, axis=1).astype(np.float32)


def test_silero_vad(load):
    pair = load("silero_vad")
    for batch, rate, samples in [(1, 16000, 576), (3, 16000, 576), (2, 8000, 288)]:
        state = np.zeros((2, batch, 128), np.float32)
        for chunk in range(3):
            audio = normal(batch, samples, seed=chunk, scale=0.3)
            _, state = pair.check(input=audio, state=state, sr=np.array(rate))


def test_ocr_detection(load):
    pair = load("ocr_detection")
    for size in [(1, 320, 480), (2, 96, 64)]:
        assert pair.check(x=strokes(*size))[0].max() > 0.5


def test_ocr_recognition(load):
    pair = load("ocr_recognition")
    for batch, width in [(1, 320), (3, 100)]:
        pair.check(x=strokes(batch, 48, width))


def test_ddddocr(load):
    pair = load("ddddocr")
    for width in 64, 200:
        pair.check(input1=strokes(1, 64, width)[:, :1])


def test_magika(load):
    pair = load("magika")
    for batch in 1, 5:
        pair.check(bytes=np.random.default_rng(batch).integers(0, 257, (batch, 2048), np.int32))


def test_piper(load):
    pair = load("piper")
    for lengths in [[41], [7], [23, 15]]:
        phonemes = np.random.default_rng(0).integers(14, 100, (len(lengths), max(lengths)))
        # The first and last scales multiply the noise.
        pair.check(input=phonemes, input_lengths=np.array(lengths), scales=np.float32([0, 1, 0]))


def test_vit_base(load):
    pair = load("vit_base")
    for batch in (1, 2):
        pair.check(image=normal(batch, 3, 224, 224))


def test_whisper_tiny_encoder(load):
    pair = load("whisper_tiny_encoder")
    for batch in (1, 2):
        pair.check(input_features=normal(batch, 80, 3000, scale=0.5))
