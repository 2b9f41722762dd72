"""GPT-2 (124M) as one graph for both the prompt and each later token."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import DynamicCache, GPT2Config, GPT2LMHeadModel

from . import seeding
from .export import Shapes, export
from .request import Request, downloading

REPOSITORY = "openai-community/gpt2"
VOCABULARY = 50257
LAYERS = 12
HEADS = 12
HEAD_WIDTH = 64

CACHE_ENTRIES = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
INPUTS: Shapes = {
    "input_ids": ("batch", "sequence"),
    "attention_mask": ("batch", "total"),
    "position_ids": ("batch", "sequence"),
    **{f"past_key_values.{entry}": ("batch", HEADS, "past", HEAD_WIDTH) for entry in CACHE_ENTRIES},
}
OUTPUTS: Shapes = {
    "logits": ("batch", "sequence", VOCABULARY),
    **{f"present.{entry}": ("batch", HEADS, "total", HEAD_WIDTH) for entry in CACHE_ENTRIES},
}


class FlatCache(DynamicCache):
    """Always concatenates. The stock cache branches on being empty, and a trace keeps only one branch."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        super().__init__()
        self.tensors = list(tensors)

    def update(self, key: Tensor, value: Tensor, layer: int, *_: object, **__: object) -> list[Tensor]:
        for index, new in enumerate((key, value), start=2 * layer):
            self.tensors[index] = torch.cat([self.tensors[index], new], dim=2)
        return self.tensors[2 * layer : 2 * layer + 2]


class Decoder(nn.Module):
    def __init__(self, gpt2: GPT2LMHeadModel) -> None:
        super().__init__()
        self.gpt2 = gpt2

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, position_ids: Tensor, *past: Tensor
    ) -> tuple[Tensor, ...]:
        cache = FlatCache(past)
        logits = self.gpt2(
            input_ids=input_ids,
            attention_mask=attention_bias(attention_mask, past[0].shape[2], input_ids.shape[1]),
            position_ids=position_ids,
            past_key_values=cache,
            use_cache=True,
        ).logits
        return (logits, *cache.tensors)


def attention_bias(attention_mask: Tensor, past: int, sequence: int) -> Tensor:
    """The causal and padding mask. transformers' own takes shortcuts that a trace would freeze."""
    keys = torch.arange(attention_mask.shape[1])
    queries = torch.arange(sequence) + past
    visible = (keys[None, :] <= queries[:, None]) & attention_mask[:, None, None, :].bool()
    # Finite, because a padding token sees nothing and a row of -inf would become NaN.
    return torch.where(visible, 0.0, torch.finfo(torch.float32).min)


def example(batch: int, sequence: int, past: int, seed: int) -> list[Tensor]:
    random = seeding.generator(seed)
    return [
        torch.randint(VOCABULARY, (batch, sequence), generator=random),
        torch.ones(batch, past + sequence, dtype=torch.int64),
        torch.arange(past, past + sequence).repeat(batch, 1),
        *(torch.randn(batch, HEADS, past, HEAD_WIDTH, generator=random) for _ in CACHE_ENTRIES),
    ]


def build(request: Request) -> nn.Module:
    if not request.seeded:
        with downloading(REPOSITORY):
            return Decoder(GPT2LMHeadModel.from_pretrained(REPOSITORY, attn_implementation="eager")).eval()
    model = Decoder(GPT2LMHeadModel(GPT2Config(attn_implementation="eager")))
    seeding.seed(model, example(8, 32, 0, 1), branch_ends=(".c_proj",))
    seeding.verify(model, example(2, 16, 0, 2), example(2, 16, 0, 3))
    return model


def write(request: Request, path: Path) -> None:
    assert request.exporter
    export(build(request), example(2, 3, 5, 0), INPUTS, OUTPUTS, request.exporter, path)
