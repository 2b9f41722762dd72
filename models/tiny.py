"""Tiny seeded decoders of several families. Each has the same weights in transformers 4 and 5."""

import json
import zlib
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

from . import seeding
from .request import RecipeError

VOCABULARY, WIDTH, HEAD_WIDTH, CONTEXT, WINDOW = 512, 128, 32, 512, 16
#: In the words of the published config.json files, which both versions read.
COMMON = {
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": WIDTH // HEAD_WIDTH,
    "num_key_value_heads": 2,
    "max_position_embeddings": CONTEXT,
    "rope_theta": 10000.0,
    "tie_word_embeddings": False,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
ALTERNATING = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
HYBRID = {"num_hidden_layers": 4, "layer_types": ["conv", "full_attention"] * 2}
# The builder takes any projection as wide as the vocabulary for the last, and Phi-3 fuses two.
PHI3 = {"model_type": "phi3", "intermediate_size": 192}
FAMILIES: dict[str, dict[str, Any]] = {
    "llama": {"model_type": "llama"},
    # As in the published ones, the heads together are wider than the model.
    "qwen3": {"model_type": "qwen3", "head_dim": 2 * HEAD_WIDTH, "tie_word_embeddings": True},
    "gemma3": {
        "model_type": "gemma3_text",
        **ALTERNATING,
        "head_dim": HEAD_WIDTH,
        "query_pre_attn_scalar": HEAD_WIDTH,
        "rope_theta": 1e6,
        "rope_local_base_freq": 1e4,
        "tie_word_embeddings": True,
    },
    "phi3": {**PHI3, "original_max_position_embeddings": CONTEXT},
    "phi3_long": {
        **PHI3,
        "original_max_position_embeddings": 64,
        "rope_scaling": {
            "type": "longrope",
            "short_factor": [1 + pair / 32 for pair in range(HEAD_WIDTH // 2)],
            "long_factor": [1 + pair / 2 for pair in range(HEAD_WIDTH // 2)],
        },
    },
    "gpt_oss": {
        "model_type": "gpt_oss",
        **ALTERNATING,
        "head_dim": HEAD_WIDTH,
        "num_local_experts": 4,
        "num_experts_per_tok": 2,
        "swiglu_limit": 7.0,
        "max_position_embeddings": 4 * CONTEXT,
        "rope_scaling": {
            "rope_type": "yarn",
            "factor": 4.0,
            "beta_fast": 32.0,
            "beta_slow": 1.0,
            "truncate": False,
            "original_max_position_embeddings": CONTEXT,
        },
    },
    "lfm2": {"model_type": "lfm2", **HYBRID, "block_auto_adjust_ff_dim": False},
    "lfm2_moe": {
        "model_type": "lfm2_moe",
        **HYBRID,
        "num_dense_layers": 1,
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 64,
    },
}
#: The values of MXFP4's codes. The published gpt-oss has its experts in that format.
FLOAT4 = torch.tensor([sign * size for sign in (1, -1) for size in (0, 0.5, 1, 1.5, 2, 3, 4, 6)])


def weight(family: str, name: str, shape: torch.Size) -> Tensor:
    noise = torch.randn(shape, generator=seeding.generator(zlib.crc32(name.encode())))
    if "bias" in name:
        return seeding.BIAS_SPREAD * noise
    if len(shape) > 1:
        # Sharp attention makes the position matter.
        return noise * (2 if name.endswith("q_proj.weight") else 1) * float(shape[-1] ** -0.5)
    if family != "gemma3":
        return 1 + 0.1 * noise
    # Gemma's norms add 1. It scales its tied table up, so without the signs each token would predict itself.
    if name == "model.norm.weight":
        return noise.sign() + 0.1 * noise - 1
    return (seeding.BRANCH_GAIN if "post_attention" in name else 1) * (1 + 0.1 * noise) - 1


def pack_experts(name: str, values: Tensor) -> dict[str, Tensor]:
    """Round to MXFP4 in place, and give the tensors from which the builder makes QMoE's weights."""
    blocks = values.transpose(1, 2).unflatten(2, (-1, 32))
    exponents = (blocks.abs().amax(3, keepdim=True) / FLOAT4.max()).log2().ceil()
    codes = ((blocks / 2**exponents)[..., None] - FLOAT4).abs().argmin(4)
    blocks.copy_(FLOAT4[codes] * 2**exponents)
    return {
        f"{name}_blocks": (codes[..., ::2] | codes[..., 1::2] << 4).byte().contiguous(),
        f"{name}_scales": (exponents[..., 0] + 127).byte().contiguous(),
    }


def verify(model: PreTrainedModel) -> None:
    """Fail unless greedy tokens vary along a sequence, and with the first token of a prompt."""
    prompts = torch.tensor([[5, 7, 9, 11], [6, 7, 9, 11]])
    first, second = model.generate(prompts, max_new_tokens=32, min_new_tokens=32, do_sample=False)[:, 4:]
    if len(first.unique()) < 16 or first.equal(second):
        raise RecipeError(f"the seeded weights give tokens that hardly vary: {first.tolist()}")


def save(family: str, folder: Path) -> None:
    settings = COMMON | FAMILIES[family]
    (folder / "config.json").write_text(json.dumps(settings))
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder)).eval().requires_grad_(False)
    settings["architectures"] = [type(model).__name__]
    (folder / "config.json").write_text(json.dumps(settings))
    tensors = model.state_dict()
    if settings["tie_word_embeddings"]:
        del tensors["lm_head.weight"]
    for name, values in list(tensors.items()):
        values.copy_(weight(family, name, values.shape))
        if family == "gpt_oss" and values.ndim == 3:
            tensors |= pack_experts(name, values)
    verify(model)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
