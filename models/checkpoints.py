"""What the exporters read: weights, a configuration and a tokenizer, in Hugging Face's layout."""

import itertools
import shutil
import string
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer, decoders, pre_tokenizers
from tokenizers.models import BPE
from transformers import PreTrainedTokenizerFast

from . import llama, tiny
from .catalogue import obtain
from .folders import FOLDERS, REPOSITORIES
from .request import RecipeError, Request


def generated_tokenizer(size: int) -> PreTrainedTokenizerFast:
    """Padding, start and end are 0, 1 and 2. Then come the bytes, and ever longer runs of letters."""
    special = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    tokens = [*special.values(), *sorted(pre_tokenizers.ByteLevel.alphabet())]
    runs = (run for n in itertools.count(2) for run in itertools.product(string.ascii_lowercase, repeat=n))
    merges = [("".join(run[:-1]), run[-1]) for run in itertools.islice(runs, size - len(tokens))]
    tokens += map("".join, merges)
    tokenizer = Tokenizer(BPE({token: number for number, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special)


@contextmanager
def published(request: Request) -> Iterator[str]:
    """Yield the repository, for a block that downloads from it."""
    repository = REPOSITORIES[FOLDERS[request.name][0]]
    try:
        yield repository
    except OSError as error:
        raise RecipeError(f"cannot export {repository}: {error}") from error


@contextmanager
def source(request: Request) -> Iterator[str]:
    """Yield the repository or the folder that an exporter is to read."""
    model, _ = FOLDERS[request.name]
    if model in REPOSITORIES:
        with published(request) as repository:
            yield repository
    elif model == "llama_1b":
        yield str(obtain(replace(request, name="llama_1b_checkpoint")))
    else:
        with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
            tiny.save(model.removeprefix("tiny_"), Path(folder))
            generated_tokenizer(tiny.VOCABULARY).save_pretrained(folder)
            yield folder


def write(request: Request, path: Path) -> None:
    if request.name == "llama_1b_checkpoint":
        model = llama.build()
        # The table is tied, so without the signs each token would predict itself.
        model.model.norm.weight[::2] *= -1
        model.bfloat16().save_pretrained(path)
        generated_tokenizer(llama.SIZES.vocabulary).save_pretrained(path)
        return
    with published(request) as repository:
        files = ["config.json", "model.safetensors", "tokenizer.json"]
        snapshot = snapshot_download(repository, allow_patterns=files)
    path.mkdir()
    for file in files:
        shutil.copyfile(Path(snapshot, file), path / file)
