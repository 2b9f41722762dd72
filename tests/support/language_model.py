"""Small seeded decoders, in the operators that ONNX Runtime GenAI's builder uses, or in the standard ones."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MICROSOFT = "com.microsoft"
PROMPTS = [
    np.random.default_rng(length).integers(0, 300, length).tolist() for length in (1, 23, 4, 70, 9, 2, 17)
]


@dataclass
class LanguageModel:
    vocabulary: int = 300
    width: int = 64
    inner: int = 96
    layers: int = 2
    heads: int = 4
    cached_heads: int = 2
    context: int = 96
    #: "grouped" is GroupQueryAttention. "plain" is matmuls with a mask.
    #: "unfused" adds a step that attention lacks.
    attention: str = "grouped"
    #: Whether each layer also mixes a token with the one before, which is a state of a fixed size.
    is_hybrid: bool = False
    #: Whether products are MatMulNBits, with accuracy_level 4.
    is_quantized: bool = False
    nodes: list = field(default_factory=list)
    constants: list = field(default_factory=list)
    inputs: list = field(default_factory=list)
    outputs: list = field(default_factory=list)

    @property
    def head_width(self):
        return self.width // self.heads

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator, *inputs, names=None, **attributes):
        names = names or [f"v{len(self.nodes)}"]
        inputs = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, inputs, names, f"n{len(self.nodes)}", **attributes))
        return names[0]

    def draw(self, *shape, scale=1.0):
        return np.random.default_rng(len(self.constants)).standard_normal(shape, np.float32) * np.float32(
            scale
        )

    def product(self, x, depth, columns, gain=1.0, names=None):
        if not self.is_quantized:
            return self.node("MatMul", x, self.draw(depth, columns, scale=gain / depth**0.5), names=names)
        codes = np.random.default_rng(len(self.constants)).integers(
            0, 256, (columns, depth // 32, 16), np.uint8
        )
        scales = (
            self.draw(columns, depth // 32, scale=gain / 4.6 / depth**0.5)
            .astype(np.float16)
            .astype(np.float32)
        )
        form = {"K": depth, "N": columns, "bits": 4, "block_size": 32, "accuracy_level": 4}
        return self.node("MatMulNBits", x, codes, scales, names=names, domain=MICROSOFT, **form)

    def state(self, name, shape, later_shape):
        self.inputs.append(helper.make_tensor_value_info(f"past_key_values.{name}", TensorProto.FLOAT, shape))
        self.outputs.append(helper.make_tensor_value_info(f"present.{name}", TensorProto.FLOAT, later_shape))
        return f"past_key_values.{name}", f"present.{name}"

    def caches(self, layer):
        shapes = [["batch", self.cached_heads, length, self.head_width] for length in ("past", "total")]
        return [self.state(f"{layer}.{part}", *shapes) for part in ("key", "value")]

    def normalised(self, x):
        return self.node("LayerNormalization", x, np.ones(self.width, np.float32))

    def grouped_attention(self, x, layer):
        (keys, new_keys), (values, new_values) = self.caches(layer)
        packed = self.product(x, self.width, (self.heads + 2 * self.cached_heads) * self.head_width, 1.5)
        return self.node(
            "GroupQueryAttention",
            *(packed, "", "", keys, values, "last", "count", "cosines", "sines"),
            names=[f"attended{layer}", new_keys, new_values],
            domain=MICROSOFT,
            num_heads=self.heads,
            kv_num_heads=self.cached_heads,
            do_rotary=1,
        )

    def plain_attention(self, x, layer):
        def heads(count):
            projected = self.product(x, self.width, count * self.head_width, 1.5)
            return self.node(
                "Transpose", self.node("Reshape", projected, np.int64([0, 0, count, -1])), perm=[0, 2, 1, 3]
            )

        keys, values = (
            self.node("Concat", past, heads(self.cached_heads), names=[present], axis=2)
            for past, present in self.caches(layer)
        )
        scores = self.node("MatMul", heads(self.heads), self.node("Transpose", keys, perm=[0, 1, 3, 2]))
        weights = self.node("Softmax", self.node("Add", self.node("Mul", scores, np.float32(0.25)), "bias"))
        if self.attention == "unfused":
            weights = self.node("Mul", weights, self.node("ReduceMax", weights, axes=[-1]))
        mixed = self.node("Transpose", self.node("MatMul", weights, values), perm=[0, 2, 1, 3])
        return self.node("Reshape", mixed, np.int64([0, 0, -1]))

    def mixed_with_earlier(self, x, layer):
        past, present = self.state(f"{layer}.last", *[["batch", 1, self.width]] * 2)
        both = self.node("Concat", past, x, axis=1)
        self.node("Slice", both, *np.int64([[-1], [1 << 40], [1]]), names=[present])
        return self.node("Add", x, self.node("Slice", both, *np.int64([[0], [-1], [1]])))

    def prepare_grouped(self):
        angles = np.arange(self.context)[:, None] * 100 ** -np.linspace(0, 1, self.head_width // 2)
        for name, table in ("cosines", np.cos(angles)), ("sines", np.sin(angles)):
            self.constants.append(numpy_helper.from_array(table.astype(np.float32), name))
        lengths = self.node("ReduceSum", "attention_mask", np.int64([1]))
        self.node("Cast", self.node("Sub", lengths, np.int64(1)), names=["last"], to=TensorProto.INT32)
        total = self.node("Gather", self.node("Shape", "attention_mask"), np.int64(1))
        self.node("Cast", total, names=["count"], to=TensorProto.INT32)

    def prepare_plain(self):
        self.inputs.append(
            helper.make_tensor_value_info("position_ids", TensorProto.INT64, ["batch", "sequence"])
        )
        keys = self.node("Sub", self.node("CumSum", "attention_mask", np.int64(1)), np.int64(1))
        queries = self.node("Unsqueeze", "position_ids", np.int64([1, 3]))
        is_visible = self.node("LessOrEqual", self.node("Unsqueeze", keys, np.int64([1, 2])), queries)
        self.node("Where", is_visible, np.float32(0), np.finfo(np.float32).min, names=["bias"])
        return self.node("Gather", self.draw(self.context, self.width), "position_ids")

    def write(self, path):
        for name, length in ("input_ids", "sequence"), ("attention_mask", "total"):
            self.inputs.append(helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", length]))
        x = self.node("Gather", self.draw(self.vocabulary, self.width), "input_ids")
        if self.attention == "grouped":
            self.prepare_grouped()
        else:
            self.cached_heads = self.heads
            x = self.node("Add", x, self.prepare_plain())
        attend = self.grouped_attention if self.attention == "grouped" else self.plain_attention
        for layer in range(self.layers):
            x = self.mixed_with_earlier(x, layer) if self.is_hybrid else x
            x = self.node("Add", x, self.product(attend(self.normalised(x), layer), self.width, self.width))
            gate, up = (self.product(normal, self.width, self.inner) for normal in [self.normalised(x)] * 2)
            hidden = self.node("Mul", self.node("Mul", gate, self.node("Sigmoid", gate)), up)
            x = self.node("Add", x, self.product(hidden, self.inner, self.width))
        self.product(self.normalised(x), self.width, self.vocabulary, 2, ["logits"])
        logits = helper.make_tensor_value_info(
            "logits", TensorProto.FLOAT, ["batch", "sequence", self.vocabulary]
        )
        graph = helper.make_graph(self.nodes, "decoder", self.inputs, [logits, *self.outputs], self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(MICROSOFT, 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
        return path
