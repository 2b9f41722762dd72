"""A Llama's checkpoint as llama.cpp reads it, through llama.cpp's own quantiser."""

import ctypes
import json
import sys
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
from gguf.utility import SafetensorsLocal

from models import cache


def write_bfloat16(checkpoint: Path, path: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_text())
    layers, width = config["num_hidden_layers"], config["hidden_size"]
    head_width = width // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(head_width)
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")  # Every engine is given tokens.

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in SafetensorsLocal(checkpoint / "model.safetensors").tensors.items():
        assert tensor.dtype == "BF16"
        bits = tensor.mmap_bytes().view(np.uint16).reshape(tensor.shape)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbours, where transformers rotates a head's halves.
            bits = bits.reshape(-1, 2, head_width // 2, width).swapaxes(1, 2).reshape(tensor.shape)
        their_name = names.get_name(name, try_suffixes=[".weight"])
        if bits.ndim == 1:
            writer.add_tensor(their_name, (bits.astype(np.uint32) << 16).view(np.float32))
        else:
            writer.add_tensor(their_name, bits, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantised(checkpoint: Path) -> Path:
    """Q4_0, kept in the cache beside the checkpoint."""
    path = checkpoint.with_name(f"{checkpoint.name}-q4_0.gguf")
    if not path.is_file():
        with cache.staged(path) as scratch:
            exact = scratch.with_name("bfloat16.gguf")
            write_bfloat16(checkpoint, exact)
            parameters = llama_cpp.llama_model_quantize_default_params()
            parameters.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
            # The tied table has 4 bits in the ONNX file. The default here, 6 or 8, would be slower.
            parameters.pure = True
            if llama_cpp.llama_model_quantize(bytes(exact), bytes(scratch), ctypes.byref(parameters)):
                sys.exit(f"llama.cpp cannot quantise {checkpoint}")
    return path
