"""Any architecture of transformers that takes text, sound or images: a few narrow layers, with no head."""

from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import CONFIG_MAPPING, AutoModel, PretrainedConfig

from . import seeding
from .export import Shapes, export
from .request import RecipeError, Request

WIDTH = 384
VOCABULARY = 4096
# Each architecture has some of these settings.
SMALL = {
    **dict.fromkeys(["hidden_size", "word_embed_proj_dim", "embedding_size"], WIDTH),
    **dict.fromkeys(["intermediate_size", "ffn_dim", "hidden_dim"], 4 * WIDTH),
    "num_hidden_layers": 4,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "vocab_size": VOCABULARY,
    "pad_token_id": 0,
    "use_cache": False,
    "image_size": 224,
}


class LastStates(nn.Module):
    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def small_config(architecture: str) -> PretrainedConfig:
    if architecture not in CONFIG_MAPPING:
        raise RecipeError("transformers has no such model type")
    kind = CONFIG_MAPPING[architecture]
    defaults = kind().to_dict()
    # A pyramid's widths follow from its first.
    if "depths" in defaults:
        return kind()
    settings = {kind.attribute_map.get(name, name): value for name, value in SMALL.items()}
    return kind(
        **{
            name: [value] * 2 if name == "image_size" and not isinstance(defaults[name], int) else value
            for name, value in settings.items()
            if name in defaults
        }
    )


def example(main_input: str) -> tuple[Shapes, list[Tensor]]:
    random = seeding.generator(1)
    if main_input == "input_ids":
        ids = torch.randint(1, VOCABULARY, (4, 37), generator=random)
        return dict.fromkeys([main_input, "attention_mask"], ("batch", "tokens")), [ids, torch.ones_like(ids)]
    if main_input == "input_values":
        return {main_input: ("batch", "samples")}, [torch.randn(2, 16000, generator=random)]
    if main_input == "pixel_values":
        return {main_input: ("batch", 3, 224, 224)}, [torch.randn(2, 3, 224, 224, generator=random)]
    raise RecipeError(f"this recipe cannot make up its input, {main_input}")


def write(request: Request, path: Path) -> None:
    assert request.exporter
    bare = AutoModel.from_config(small_config(request.name.partition(".")[2]), attn_implementation="eager")
    shapes, inputs = example(bare.main_input_name)
    model = LastStates(bare, list(shapes))
    seeding.seed(model, inputs)
    _, positions, width = seeding.require_finite(model(*inputs)).shape
    outputs = {"states": ("batch", positions if "pixel_values" in shapes else "positions", width)}
    export(model, inputs, shapes, outputs, request.exporter, path)
