"""A streaming chat. The generator keeps the conversation's cache, so each turn feeds only its new tokens."""

import sys
from pathlib import Path

from tokenizers.decoders import DecodeStream
from transformers import PreTrainedTokenizerFast

import ingot

package = Path(sys.argv[1])
generator, tokenizer = (
    ingot.Generator(package),
    PreTrainedTokenizerFast.from_pretrained(package / "tokenizer"),
)
messages = []
for line in sys.stdin:
    messages.append({"role": "user", "content": line.strip()})
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    answer, text = "", DecodeStream(skip_special_tokens=True)
    for _, token in generator.stream([prompt]):
        answer += (piece := text.step(tokenizer.backend_tokenizer, token) or "")
        print(piece, end="", flush=True)
    print("\n")
    messages.append({"role": "assistant", "content": answer})
