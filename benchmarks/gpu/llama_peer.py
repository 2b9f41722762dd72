"""The Llama in PyTorch: eager in float32 as the reference, and in its fastest form as the peer."""

from collections.abc import Sequence
from contextlib import suppress

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, DynamicCache, PreTrainedModel

from models.decoder import FlatCache, attention_bias

from .peers import compiled_peer, turn_on_card
from .race import Engine, graph_engine, milliseconds
from .settings import Settings


def reference(model: PreTrainedModel, ids: Tensor, past: int) -> tuple[Tensor, list[Tensor]]:
    """The logits of the tokens from `past` on, and the keys and values of them all."""
    config, length = model.config, ids.shape[1]
    empty = torch.zeros(1, config.num_key_value_heads, 0, config.head_dim, device=ids.device)
    bias = attention_bias(torch.ones_like(ids[:1]), 0, length, torch.float32)
    logits, caches = [], []
    # A few sequences at a time, which bounds the memory for scores.
    for some in ids.split(4):
        cache = FlatCache([empty.expand(len(some), -1, -1, -1)] * 2 * config.num_hidden_layers)
        positions = torch.arange(length, device=ids.device)[None]
        logits.append(model(some, bias, positions, cache, logits_to_keep=length - past).logits)
        caches.append([tensor.half() for tensor in cache.tensors])
    return torch.cat(logits), [torch.cat(parts) for parts in zip(*caches, strict=True)]


def fused(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Nothing is padded, so it needs no mask, and then sdpa reads each group's keys without copying them."""
    return scaled_dot_product_attention(query, key, value, is_causal=query.shape[2] > 1, enable_gqa=True)


def attend(_: nn.Module, query: Tensor, key: Tensor, value: Tensor, *__: object, **___: object) -> object:
    return fused(query, key, value).transpose(1, 2), None


class InPlaceCache(DynamicCache):
    """A static cache that is just long enough, so a call writes its own rows and copies no others."""

    def __init__(self, tensors: Sequence[Tensor], positions: Tensor) -> None:
        super().__init__()
        self.tensors, self.positions = tensors, positions

    def update(self, key: Tensor, value: Tensor, layer: int, *_: object, **__: object) -> Sequence[Tensor]:
        for index, new in enumerate((key, value), start=2 * layer):
            self.tensors[index][:, :, self.positions] = new
        return self.tensors[2 * layer : 2 * layer + 2]


class Step(nn.Module):
    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, positions: Tensor, *caches: Tensor) -> Tensor:
        return self.model(ids, None, positions[None], InPlaceCache(caches, positions)).logits


def fastest_backend(settings: Settings, query: Tensor, key: Tensor, value: Tensor) -> SDPBackend:
    times = {}
    with turn_on_card(settings) as take_card:
        take_card()
        for backend in SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION:
            # A backend may lack these sizes. Many calls in one graph hide the cost of launching it.
            with suppress(RuntimeError), sdpa_kernel(backend):
                repeated = graph_engine(lambda: [fused(query, key, value) for _ in range(16)][-1], [])
                [times[backend]] = milliseconds(repeated)
    return min(times, key=times.__getitem__)


def engine(
    settings: Settings, model: PreTrainedModel, ids: Tensor, past: int, caches: list[Tensor]
) -> Engine:
    config, (batch, length) = model.config, ids.shape
    # The rotary frequencies stay in float32, as when a published model is loaded.
    for parameter in model.parameters():
        parameter.data = parameter.data.half()
    torch.cuda.empty_cache()
    AttentionInterface.register("fused", attend)
    config._attn_implementation = "fused"
    for cache in caches:
        cache[:, :, past:] = 0
    query = torch.randn(batch, length - past, config.num_attention_heads, config.head_dim).to(caches[0])
    inputs = [ids[:, past:].contiguous(), torch.arange(past, length, device=ids.device), *caches]
    with sdpa_kernel(fastest_backend(settings, query.transpose(1, 2), caches[0], caches[1])):
        return compiled_peer(settings, Step(model), inputs)
