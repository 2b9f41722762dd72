"""The encoder of Whisper-tiny, which reads 30 seconds of a log-mel spectrogram."""

from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import WhisperConfig, WhisperModel

from . import seeding
from .export import export
from .request import Request, downloading

REPOSITORY = "openai/whisper-tiny"
BANDS = 80
FRAMES = 3000
INPUTS = {"input_features": ("batch", BANDS, FRAMES)}
OUTPUTS = {"last_hidden_state": ("batch", FRAMES // 2, 384)}


class Encoder(nn.Module):
    def __init__(self, whisper: WhisperModel) -> None:
        super().__init__()
        self.encoder = whisper.encoder

    def forward(self, input_features: Tensor) -> Tensor:
        return self.encoder(input_features)[0]


def example(batch: int, seed: int) -> list[Tensor]:
    return [torch.randn(batch, BANDS, FRAMES, generator=seeding.generator(seed))]


def build(request: Request) -> nn.Module:
    if not request.seeded:
        with downloading(REPOSITORY):
            return Encoder(WhisperModel.from_pretrained(REPOSITORY)).eval()
    model = Encoder(WhisperModel(WhisperConfig()))  # The default sizes are the tiny model's.
    seeding.seed(model, example(1, 1), branch_ends=(".out_proj", ".fc2"))
    seeding.verify(model, example(1, 2), example(1, 3))
    return model


def write(request: Request, path: Path) -> None:
    assert request.exporter
    export(build(request), example(2, 0), INPUTS, OUTPUTS, request.exporter, path)
