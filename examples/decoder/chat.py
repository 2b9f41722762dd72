"""A streaming chat. The session keeps the conversation's cache, so each turn feeds only its new tokens."""

import argparse
import sys
from collections.abc import Iterator
from itertools import islice

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import ingot

END_OF_TURN = "<|im_end|>"
SYSTEM = f"<|im_start|>system\nYou are a helpful assistant.{END_OF_TURN}\n"


def generate(session: ingot.Session, tokens: list[int]) -> Iterator[int]:
    """Feeds `tokens`, then gives the likeliest next one and feeds that, without end."""
    while True:
        total = session.length + len(tokens)
        feed = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(session.length, total)[None],
        }
        [logits] = session.run(None, feed)
        tokens = [int(logits[0, -1].argmax())]
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", help="a decoder that was compiled with --kv-cache")
    parser.add_argument(
        "--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="its name on the hub"
    )
    parser.add_argument("--max-tokens", type=int, default=200, help="in one answer")
    arguments = parser.parse_args()
    session, tokenizer = ingot.Session(arguments.package), Tokenizer.from_pretrained(arguments.tokenizer)

    unfed = SYSTEM
    print("> ", end="", flush=True)
    for line in sys.stdin:
        prompt = f"{unfed}<|im_start|>user\n{line.strip()}{END_OF_TURN}\n<|im_start|>assistant\n"
        text = DecodeStream(skip_special_tokens=True)
        for token in islice(generate(session, tokenizer.encode(prompt).ids), arguments.max_tokens):
            if token == tokenizer.token_to_id(END_OF_TURN):
                break
            print(text.step(tokenizer, token) or "", end="", flush=True)
        # The last token was picked but not fed. The end of the turn takes its place.
        unfed = f"{END_OF_TURN}\n"
        print("\n> ", end="", flush=True)


if __name__ == "__main__":
    main()
