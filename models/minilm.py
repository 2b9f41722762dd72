"""The sentence encoder all-MiniLM-L6-v2, without its final pooling."""

import shutil
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from transformers import BertConfig, BertModel

from . import seeding
from .export import export
from .request import Request, downloading

ONNX_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
WEIGHTS_REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
VOCABULARY = 30522
WIDTH = 384

# The names in the published file.
TOKENS = ("batch_size", "sequence_length")
INPUTS = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], TOKENS)
OUTPUTS = {"last_hidden_state": (*TOKENS, WIDTH)}


class Encoder(nn.Module):
    def __init__(self, bert: BertModel) -> None:
        super().__init__()
        self.bert = bert

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        # Built here because transformers' mask code, and whether it traces, changes between versions.
        bias = (1.0 - attention_mask[:, None, None, :].float()) * torch.finfo(torch.float32).min
        hidden = self.bert.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        return self.bert.encoder(hidden, attention_mask=bias)[0]


def example(batch: int, sequence: int, seed: int) -> list[Tensor]:
    ids = torch.randint(VOCABULARY, (batch, sequence), generator=seeding.generator(seed))
    return [ids, torch.ones_like(ids), torch.zeros_like(ids)]


def build(request: Request) -> nn.Module:
    if not request.seeded:
        with downloading(WEIGHTS_REPOSITORY):
            return Encoder(BertModel.from_pretrained(WEIGHTS_REPOSITORY, attn_implementation="eager")).eval()
    config = BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=WIDTH,
        num_hidden_layers=6,
        num_attention_heads=12,
        intermediate_size=4 * WIDTH,
        attn_implementation="eager",
    )
    model = Encoder(BertModel(config))
    seeding.seed(model, example(8, 32, 1), branch_ends=(".output.dense",))
    seeding.verify(model, example(2, 16, 2), example(2, 16, 3))
    return model


def write(request: Request, path: Path) -> None:
    if request.exporter:
        export(build(request), example(2, 5, 0), INPUTS, OUTPUTS, request.exporter, path)
        return
    with downloading(ONNX_REPOSITORY):
        published = hf_hub_download(ONNX_REPOSITORY, "onnx/model.onnx")
    shutil.copyfile(published, path)
