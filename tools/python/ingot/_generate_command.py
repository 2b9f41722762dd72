"""`ingot generate`. Hugging Face's libraries turn text into tokens and back."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ._compiler import compile
from ._errors import Error
from ._generator import Generator, Settings
from ._session import Session

_DECODERS = ("decoder_model_merged.onnx", "model.onnx", "onnx/decoder_model_merged.onnx", "onnx/model.onnx")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ingot generate",
        description="Streams a language model's answer. Settings default to its configuration's.",
        epilog="Other flags are those of `ingot compile`, such as --target=cuda.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "model", type=Path, metavar="MODEL|PKG", help="a model's folder or file, or a package"
    )
    parser.add_argument(
        "--prompt", metavar="TEXT", help="default: each line of the input is a turn of a chat"
    )
    parser.add_argument("--system", metavar="TEXT", help="the chat's first message")
    parser.add_argument("--raw", action="store_true", help="continue the text, without the chat template")
    parser.add_argument("--tokenizer", type=Path, metavar="DIR", help="default: the model's")
    parser.add_argument("--max-new-tokens", type=int, metavar="N")
    parser.add_argument("--temperature", type=float, metavar="T", help="0 takes the likeliest token")
    parser.add_argument("--top-k", type=int, metavar="K")
    parser.add_argument("--top-p", type=float, metavar="P")
    parser.add_argument("--repetition-penalty", type=float, metavar="R")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument("--stop", type=int, action="append", metavar="TOKEN", help="may be repeated")
    parser.add_argument("--threads", type=int, default=0, metavar="N", help="default: one for each processor")
    parser.add_argument("--device", help="a GPU's number, or a part of its name")
    return parser


def _decoder_in(model: Path) -> Path:
    if model.is_file():
        return model
    if not model.is_dir():
        raise Error(f"{model}: no such file or folder")
    present = sorted([*model.glob("*.onnx"), *model.glob("onnx/*.onnx")])
    if usual := [model / name for name in _DECODERS if model / name in present]:
        return usual[0]
    if len(present) != 1:
        raise Error(f"{model} has {len(present) or 'no'} ONNX files; name the decoder's")
    return present[0]


def _tokenizer_in(folder: Path) -> Any:
    if not (folder / "tokenizer.json").is_file():
        raise Error(f"{folder} has no tokenizer.json; pass --tokenizer DIR")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        from transformers import PreTrainedTokenizerFast
    except ImportError as error:
        raise Error(
            f"{error}; for text, install: {sys.executable} -m pip install transformers jinja2"
        ) from None
    try:
        return PreTrainedTokenizerFast.from_pretrained(folder, local_files_only=True)
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise Error(f"{folder}: cannot read the tokenizer: {error}") from None


class _Encoder:
    """That of a model such as T5, whose decoder starts from one token."""

    def __init__(self, package: Path, configuration: Path, arguments: argparse.Namespace) -> None:
        self._session = Session(package, arguments.threads, device=arguments.device)
        self._names = [port.name for port in self._session.get_inputs()]
        if "input_ids" not in self._names:
            raise Error("the model's encoder takes no text; pass its output to ingot.Generator as encodings")
        self.start: int = json.loads(configuration.read_bytes())["decoder_start_token_id"]

    def __call__(self, tokens: list[int]) -> Any:
        feed = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, len(tokens)), np.int64)}
        return self._session.run(None, {name: feed[name] for name in self._names})[0]


class _Conversation:
    def __init__(self, arguments: argparse.Namespace, flags: list[str], scratch: Path) -> None:
        package = arguments.model
        self._encoder = None
        if (package / "manifest.json").is_file():
            if flags:
                raise Error(f"{flags[0]} needs an ONNX file, and {package} is a package")
            self._generator = Generator(package, arguments.threads, device=arguments.device)
            self._tokenizer = _tokenizer_in(arguments.tokenizer or package / "tokenizer")
        else:
            decoder = _decoder_in(package)
            folder = decoder.parents[1] if decoder.parent.name == "onnx" else decoder.parent
            self._tokenizer = _tokenizer_in(arguments.tokenizer or folder)
            package = compile(decoder, scratch / "decoder", kv_cache=True, flags=flags)
            encoder = decoder.with_name(decoder.name.replace("decoder_model_merged", "encoder_model"))
            if encoder != decoder and encoder.is_file():
                encoder = compile(encoder, scratch / "encoder", flags=flags)
                self._encoder = _Encoder(encoder, folder / "config.json", arguments)
            self._generator = Generator(package, arguments.threads, device=arguments.device)
        if self._generator.takes_encodings and not self._encoder:
            raise Error("the model needs its encoder; name the folder that has both")
        self._settings: Settings = {}
        self._settings.update({name: vars(arguments).get(name) for name in Settings.__annotations__})  # type: ignore[typeddict-item]
        self._chats = bool(self._tokenizer.chat_template) and not arguments.raw
        self._messages = [{"role": "system", "content": arguments.system}] if arguments.system else []
        if self._messages and not self._chats:
            raise Error("--system needs a chat template")

    def answer(self, text: str) -> None:
        from tokenizers.decoders import DecodeStream

        self._messages.append({"role": "user", "content": text})
        if self._chats:
            try:
                text = self._tokenizer.apply_chat_template(
                    self._messages, add_generation_prompt=True, tokenize=False
                )
            except Exception as error:  # A template raises what it likes.
                raise Error(f"the chat template: {error}") from None
        prompt = self._tokenizer.encode(text, add_special_tokens=not self._chats)
        if self._encoder:
            self._settings["encodings"], prompt = [self._encoder(prompt)], [self._encoder.start]
        pieces, decoder, backend = (
            [],
            DecodeStream(skip_special_tokens=True),
            self._tokenizer.backend_tokenizer,
        )
        # Whether a word starts with a space depends on what comes before it.
        for token in [] if self._chats else prompt:
            decoder.step(backend, token)
        try:
            for _, token in self._generator.stream([prompt], **self._settings):
                pieces.append(decoder.step(backend, token) or "")
                print(pieces[-1], end="", flush=True)
        finally:
            print(flush=True)
        self._messages.append({"role": "assistant", "content": "".join(pieces)})


def main(words: list[str]) -> int:
    arguments, flags = _parser().parse_known_args(words)
    try:
        with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
            conversation = _Conversation(arguments, flags, Path(scratch))
        turns = filter(None, map(str.strip, sys.stdin)) if arguments.prompt is None else [arguments.prompt]
        for text in turns:
            conversation.answer(text)
    except (Error, ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
