"""SmolLM2-135M-Instruct, a Llama: rotary positions, grouped heads, and weights that are exactly bfloat16."""

from pathlib import Path

import torch
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedModel

from .decoder import Sizes, seeded, write_decoder
from .request import Request, downloading

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIZES = Sizes(vocabulary=49152, layers=30, cached_heads=3, head_width=64)


def build(request: Request) -> PreTrainedModel:
    if not request.seeded:
        with downloading(REPOSITORY):
            return LlamaForCausalLM.from_pretrained(
                REPOSITORY, attn_implementation="eager", dtype=torch.float32
            )
    config = LlamaConfig(
        vocab_size=SIZES.vocabulary,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=SIZES.layers,
        num_attention_heads=9,
        num_key_value_heads=SIZES.cached_heads,
        tie_word_embeddings=True,
        attn_implementation="eager",
    )
    return seeded(LlamaForCausalLM(config), SIZES, ()).bfloat16().float()


def write(request: Request, path: Path) -> None:
    write_decoder(build(request), SIZES, request, path)
