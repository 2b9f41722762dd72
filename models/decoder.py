"""A language model of transformers as one graph for both the prompt and each later token."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import DynamicCache, PreTrainedModel

from . import seeding
from .export import export
from .request import Request


@dataclass(frozen=True)
class Sizes:
    vocabulary: int
    layers: int
    cached_heads: int
    head_width: int

    def cache_entries(self) -> list[str]:
        return [f"{layer}.{part}" for layer in range(self.layers) for part in ("key", "value")]

    def example(self, batch: int, sequence: int, past: int, seed: int) -> list[Tensor]:
        random = seeding.generator(seed)
        cached = batch, self.cached_heads, past, self.head_width
        return [
            torch.randint(self.vocabulary, (batch, sequence), generator=random),
            torch.ones(batch, past + sequence, dtype=torch.int64),
            torch.arange(past, past + sequence).repeat(batch, 1),
            *(torch.randn(cached, generator=random) for _ in self.cache_entries()),
        ]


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
    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, position_ids: Tensor, *past: Tensor
    ) -> tuple[Tensor, ...]:
        cache = FlatCache(past)
        logits = self.model(
            input_ids=input_ids,
            attention_mask=attention_bias(
                attention_mask, past[0].shape[2], input_ids.shape[1], past[0].dtype
            ),
            position_ids=position_ids,
            past_key_values=cache,
            use_cache=True,
        ).logits
        return (logits, *cache.tensors)


def attention_bias(attention_mask: Tensor, past: int, sequence: int, dtype: torch.dtype) -> Tensor:
    """The causal and padding mask. transformers' own takes shortcuts that a trace would freeze."""
    keys = torch.arange(attention_mask.shape[1], device=attention_mask.device)
    queries = torch.arange(sequence, device=attention_mask.device) + past
    visible = (keys[None, :] <= queries[:, None]) & attention_mask[:, None, None, :].bool()
    # Finite, because a padding token sees nothing and a row of -inf would become NaN.
    return torch.where(visible, 0.0, torch.finfo(dtype).min).to(dtype)


def seeded(model: PreTrainedModel, sizes: Sizes, branch_ends: tuple[str, ...]) -> PreTrainedModel:
    seeding.seed(Decoder(model), sizes.example(8, 32, 0, 1), branch_ends)
    seeding.verify(Decoder(model), sizes.example(2, 16, 0, 2), sizes.example(2, 16, 0, 3))
    return model


def write_decoder(model: PreTrainedModel, sizes: Sizes, request: Request, path: Path) -> None:
    def cache(prefix: str, length: str) -> dict[str, tuple[int | str, ...]]:
        shape = "batch", sizes.cached_heads, length, sizes.head_width
        return {f"{prefix}.{entry}": shape for entry in sizes.cache_entries()}

    inputs = {
        "input_ids": ("batch", "sequence"),
        "attention_mask": ("batch", "total"),
        "position_ids": ("batch", "sequence"),
        **cache("past_key_values", "past"),
    }
    outputs = {"logits": ("batch", "sequence", sizes.vocabulary), **cache("present", "total")}
    assert request.exporter
    export(Decoder(model), sizes.example(2, 3, 5, 0), inputs, outputs, request.exporter, path)
