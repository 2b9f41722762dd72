"""BERT-base and the sentence encoder all-MiniLM-L6-v2, without their final pooling."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from transformers import BertConfig, BertModel

from . import seeding
from .export import export
from .request import RecipeError, Request, downloading

MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"
VOCABULARY = 30522

# The names in MiniLM's published file.
TOKENS = ("batch_size", "sequence_length")
INPUTS = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], TOKENS)


@dataclass(frozen=True)
class Size:
    repository: str | None
    width: int
    layers: int
    positions: int = 512


SIZES = {
    "minilm": Size("sentence-transformers/all-MiniLM-L6-v2", 384, 6),
    "bert_base": Size("google-bert/bert-base-uncased", 768, 12),
    "bert_long": Size(None, 768, 12, positions=2048),
}


class Encoder(nn.Module):
    def __init__(self, bert: BertModel) -> None:
        super().__init__()
        self.bert = bert

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        # Built here because transformers' mask code, and whether it traces, changes between versions.
        hidden = self.bert.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        bias = (1.0 - attention_mask[:, None, None, :].to(hidden.dtype)) * torch.finfo(hidden.dtype).min
        return self.bert.encoder(hidden, attention_mask=bias)[0]


def example(batch: int, sequence: int, seed: int) -> list[Tensor]:
    ids = torch.randint(VOCABULARY, (batch, sequence), generator=seeding.generator(seed))
    return [ids, torch.ones_like(ids), torch.zeros_like(ids)]


def build(request: Request) -> nn.Module:
    size = SIZES[request.name]
    if not request.seeded:
        if not size.repository:
            raise RecipeError("it has no published weights; pass --seeded")
        with downloading(size.repository):
            return Encoder(BertModel.from_pretrained(size.repository, attn_implementation="eager")).eval()
    config = BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=size.width,
        num_hidden_layers=size.layers,
        num_attention_heads=12,
        intermediate_size=4 * size.width,
        max_position_embeddings=size.positions,
        attn_implementation="eager",
    )
    model = Encoder(BertModel(config))
    seeding.seed(model, example(8, 32, 1), branch_ends=(".output.dense",))
    seeding.verify(model, example(2, 16, 2), example(2, 16, 3))
    return model


def write(request: Request, path: Path) -> None:
    if request.exporter:
        outputs = {"last_hidden_state": (*TOKENS, SIZES[request.name].width)}
        export(build(request), example(2, 5, 0), INPUTS, outputs, request.exporter, path)
        return
    with downloading(MINILM_ONNX):
        published = hf_hub_download(MINILM_ONNX, "onnx/model.onnx")
    shutil.copyfile(published, path)
