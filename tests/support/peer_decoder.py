"""ONNX Runtime as the judge of a generator's tokens. It sees each sequence alone, and whole."""

import numpy as np
import onnx

from tests.support.models import reference_session

TYPES = {"float": np.float32, "float16": np.float16, "int64": np.int64, "int32": np.int32, "bool": np.bool_}


def at_full_accuracy(path):
    """The model as bytes, without leave to round activations."""
    model = onnx.load(path)
    for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 0
    return model.SerializeToString()


class PeerDecoder:
    def __init__(self, path, head_width=None):
        self.session = reference_session(at_full_accuracy(path))
        self.head_width = head_width

    def empty_cache(self, port, length):
        def size_of(axis, size):
            if isinstance(size, int):
                return size
            return (
                1 if axis == 0 else length + 64 if "sliding" in size else self.head_width if axis == 3 else 0
            )

        return np.zeros([size_of(*each) for each in enumerate(port.shape)])

    def logits_after(self, tokens, encoding=None):
        known = {
            "input_ids": [tokens],
            "attention_mask": np.ones((1, len(tokens))),
            "position_ids": [range(len(tokens))],
            "cache_position": range(len(tokens)),
            "use_cache_branch": [False],
        }
        if encoding is not None:
            known |= {
                "encoder_hidden_states": [encoding],
                "encoder_attention_mask": np.ones((1, len(encoding))),
            }
        feed = {
            port.name: np.array(
                known[port.name] if port.name in known else self.empty_cache(port, len(tokens)),
                TYPES[port.type[len("tensor(") : -1]],
            )
            for port in self.session.get_inputs()
        }
        return self.session.run(["logits"], feed)[0][0, -1].astype(np.float64)

    def assert_greedy(self, prompt, tokens, tie=1e-4, encoding=None):
        """Each token's logit is the greatest, or within `tie` standard deviations of it."""
        assert tokens
        for count, token in enumerate(tokens):
            logits = self.logits_after([*prompt, *tokens[:count]], encoding)
            assert logits.max() - logits[token] <= tie * logits.std(), f"token {count} after {len(prompt)}"
