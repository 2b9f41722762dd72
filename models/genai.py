"""Folders as ONNX Runtime GenAI's model builder writes them, with its default options."""

import tempfile
from pathlib import Path

from transformers import PretrainedConfig

from . import checkpoints
from .folders import FOLDERS, GENAI_FORMS
from .request import Request


def flatten_rotary_settings(config: PretrainedConfig) -> None:
    """transformers 5 has Gemma 3's for each type of layer. The builder looks where version 4 had them."""
    by_layer_type = config.rope_parameters
    config.rope_local_base_freq = by_layer_type["sliding_attention"]["rope_theta"]
    config.rope_parameters = by_layer_type["full_attention"]


def write(request: Request, path: Path) -> None:
    """Makes the two calls of the builder's command line."""
    # After PyTorch, which needs a newer libstdc++ than the system's that this would load.
    from onnxruntime_genai.models import builder

    precision, provider = GENAI_FORMS[FOLDERS[request.name][1]]
    with checkpoints.source(request) as source, tempfile.TemporaryDirectory(prefix="ingot-") as downloads:
        name, folder = (None, source) if Path(source).is_absolute() else (source, "")
        arguments = name, folder, str(path), precision, provider, downloads
        options = builder.parse_extra_options(*arguments, ["hf_token=false"])
        config = options["hf_details"]["hf_config"]
        if config.model_type == "gemma3_text":
            flatten_rotary_settings(config)
        builder.create_model(*arguments, **options)
