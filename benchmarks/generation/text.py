"""The text that prompts and perplexity take: the prose of Python's language reference."""

import re
from pathlib import Path
from pydoc_data.topics import topics

from tokenizers import Tokenizer


def paragraphs() -> list[str]:
    """Prose, without the indented code and grammar."""
    blocks = (block for topic in topics.values() for block in topic.split("\n\n"))
    prose = (" ".join(block.split()) for block in blocks if re.match(r"[A-Z]", block) and len(block) > 200)
    return list(dict.fromkeys(prose))


def passages(folder: Path, lengths: list[int]) -> list[list[int]]:
    """Pieces of the text that follow each other, in the tokens of the model in that folder."""
    tokens = iter(Tokenizer.from_file(str(folder / "tokenizer.json")).encode("\n\n".join(paragraphs())).ids)
    return [[next(tokens) for _ in range(length)] for length in lengths]
