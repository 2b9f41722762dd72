"""GPT-2 (124M)."""

from pathlib import Path

from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedModel

from .decoder import Sizes, seeded, write_decoder
from .request import Request, downloading

REPOSITORY = "openai-community/gpt2"
SIZES = Sizes(vocabulary=50257, layers=12, cached_heads=12, head_width=64)


def build(request: Request) -> PreTrainedModel:
    if request.seeded:
        return seeded(GPT2LMHeadModel(GPT2Config(attn_implementation="eager")), SIZES, (".c_proj",))
    with downloading(REPOSITORY):
        return GPT2LMHeadModel.from_pretrained(REPOSITORY, attn_implementation="eager")


def write(request: Request, path: Path) -> None:
    write_decoder(build(request), SIZES, request, path)
