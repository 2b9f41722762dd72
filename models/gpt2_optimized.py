"""GPT-2 as ONNX Runtime's transformer optimiser rewrites it, with that runtime's own operators.

The optimiser fuses attention only as early releases of transformers spelled it, so this spells it that way.
"""

from pathlib import Path

import torch
from onnxruntime.transformers.optimizer import optimize_model
from torch import Tensor, nn
from transformers import PreTrainedModel

from . import gpt2
from .export import export
from .request import RecipeError, Request

HEADS, HEAD_WIDTH, LAYERS = gpt2.SIZES.cached_heads, gpt2.SIZES.head_width, gpt2.SIZES.layers
WIDTH = HEADS * HEAD_WIDTH
INPUTS = {
    "input_ids": ("batch", "sequence"),
    "attention_mask": ("batch", "total"),
    "position_ids": ("batch", "sequence"),
    **{f"past_{layer}": (2, "batch", HEADS, "past", HEAD_WIDTH) for layer in range(LAYERS)},
}
OUTPUTS = {
    "logits": ("batch", "sequence", gpt2.SIZES.vocabulary),
    **{f"present_{layer}": (2, "batch", HEADS, "total", HEAD_WIDTH) for layer in range(LAYERS)},
}


class EarlyGpt2(nn.Module):
    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.body, self.head = model.transformer, model.lm_head
        longest = model.config.n_positions
        self.register_buffer("causal", torch.ones(1, 1, longest, longest, dtype=torch.bool).tril())

    def attend(self, layer: nn.Module, x: Tensor, bias: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        query, key, value = (
            part.view(*part.shape[:2], HEADS, HEAD_WIDTH).permute(0, 2, 1, 3)
            for part in layer.c_attn(x).split(WIDTH, dim=2)
        )
        key, value = torch.cat([past[0], key], dim=-2), torch.cat([past[1], value], dim=-2)
        scores = query @ key.transpose(-1, -2) / HEAD_WIDTH**0.5
        queries, keys = scores.size(-2), scores.size(-1)
        visible = self.causal[:, :, keys - queries : keys, :keys]
        weights = (torch.where(visible, scores, torch.finfo(scores.dtype).min) + bias).softmax(-1)
        mixed = (weights @ value).permute(0, 2, 1, 3)
        return layer.c_proj(mixed.reshape(*mixed.shape[:2], WIDTH)), torch.stack([key, value])

    def forward(self, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        bias = (1.0 - mask.view(ids.shape[0], -1)[:, None, None, :].float()) * -10000.0
        x = self.body.wte(ids) + self.body.wpe(positions)
        present = []
        for block, cache in zip(self.body.h, past, strict=True):
            attended, grown = self.attend(block.attn, block.ln_1(x), bias, cache)
            x = attended + x
            x = x + block.mlp(block.ln_2(x))
            present.append(grown)
        return self.head(self.body.ln_f(x)), *present


def write(request: Request, path: Path) -> None:
    if request.exporter != "torchscript":
        raise RecipeError("the optimiser knows only the TorchScript exporter's graphs")
    ids, mask, positions, *cache = gpt2.SIZES.example(2, 3, 5, 0)
    example = [ids, mask, positions, *map(torch.stack, zip(cache[::2], cache[1::2], strict=True))]
    plain = path.with_name("plain.onnx")
    export(EarlyGpt2(gpt2.build(request)), example, INPUTS, OUTPUTS, request.exporter, plain)
    optimized = optimize_model(str(plain), model_type="gpt2", num_heads=HEADS, hidden_size=WIDTH, opt_level=0)
    if (fused := optimized.get_fused_operator_statistics())["Attention"] != LAYERS:
        raise RecipeError(f"the optimiser did not fuse every layer's attention: {fused}")
    optimized.save_model_to_file(str(path))
