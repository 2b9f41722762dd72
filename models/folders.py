"""The names of the recipes that give a folder: a model, then the form that an exporter gives it."""

#: The precision and the execution provider that ONNX Runtime GenAI's builder is asked for.
GENAI_FORMS = {
    "genai": ("int4", "cpu"),
    "genai_f32": ("fp32", "cpu"),
    "genai_int4": ("int4", "cpu"),
    "genai_cuda_f16": ("fp16", "cuda"),
    "genai_cuda_int4": ("int4", "cuda"),
}
#: The module of each form's recipe.
FORMS = dict.fromkeys(GENAI_FORMS, "genai") | {"optimum": "optimum_onnx", "checkpoint": "checkpoints"}

REPOSITORIES = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "t5_small": "google-t5/t5-small",
    "whisper_tiny": "openai/whisper-tiny",
}

_TINY_FORMS = ["genai_f32", "genai_int4", "genai_cuda_f16", "genai_cuda_int4"]
_MODELS = {
    "smollm2": ["genai", "checkpoint"],
    "llama_1b": ["genai", "checkpoint"],
    "t5_small": ["optimum"],
    "whisper_tiny": ["optimum"],
    **{
        f"tiny_{family}": [*_TINY_FORMS, "optimum"]
        for family in ("llama", "qwen3", "gemma3", "phi3", "phi3_long", "gpt_oss")
    },
    # Optimum does not know these.
    **dict.fromkeys(["tiny_lfm2", "tiny_lfm2_moe"], _TINY_FORMS),
}
#: The model and the form of each name.
FOLDERS = {f"{model}_{form}": (model, form) for model, forms in _MODELS.items() for form in forms}
