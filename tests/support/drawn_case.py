"""Draws a small model around one operator, with several feeds for it.

A recipe runs once for each feed. It makes the same choices every time but gets other sizes and values, and
whatever differs between the runs becomes a free dimension or an input of the model.
"""

import random

import numpy as np
from onnx import helper, numpy_helper

FEEDS = 3
NEWEST_OPSET = 23


class Draw:
    def __init__(self, seed, feed):
        self._choices = random.Random(seed)
        self._feed = feed
        self.opset = NEWEST_OPSET
        self.nodes = []
        self.sources = {}
        self.must_be_constant = set()
        self.may_be_constant = set()

    # The same for every feed.

    def pick(self, *options):
        return self._choices.choice(options)

    def flag(self):
        return self.pick(0, 1)

    def number(self, lo, hi):
        return self._choices.randint(lo, hi)

    def numbers(self, count, lo, hi):
        return [self.number(lo, hi) for _ in range(count)]

    def axis(self, rank):
        return self.number(-rank if self.opset >= 11 else 0, rank - 1)

    def axes(self, rank, count=None):
        chosen = self._choices.sample(range(rank), self.number(1, rank) if count is None else count)
        return [axis - rank * self.flag() * (self.opset >= 11) for axis in chosen]

    def since(self, *opsets):
        self.opset = self.pick(*opsets, NEWEST_OPSET)
        return self.opset

    def maybe(self, **attributes):
        return {name: value for name, value in attributes.items() if self.flag()}

    # Different for every feed, two times in three.

    def generator(self):
        return np.random.default_rng([self.number(0, 1 << 30), self._feed * self.pick(0, 1, 1)])

    def size(self, lo=1, hi=6):
        return int(self.generator().integers(lo, hi + 1))

    def shape(self, least_rank=1, most_rank=4, lo=1):
        rank = self.number(least_rank, most_rank)
        return [self.size(lo, self.pick(2, 5, 20 if rank < 4 else 7)) for _ in range(rank)]

    def broadcastable(self, shape):
        kept = shape[self.number(0, len(shape)) :]
        return [size if self.size(0, 2) else 1 for size in kept]

    def integers(self, shape, lo, hi, dtype=np.int64):
        return np.asarray(self.generator().integers(lo, np.add(hi, 1), shape)).astype(dtype)

    def values(self, shape, dtype=np.float32):
        """Quarters, so that sums are exact and ties are common."""
        if np.issubdtype(dtype, np.floating):
            return np.asarray(self.integers(shape, -12, 12) / 4, dtype)
        return self.integers(
            shape, 0 if np.dtype(dtype).kind in "ub" else -9, 1 if dtype is bool else 9, dtype
        )

    def reals(self, shape, lo=-1.0, hi=1.0):
        return np.asarray(self.generator().uniform(lo, hi, shape), np.float32)

    # Tensors and nodes, by name.

    def source(self, array):
        name = f"source{len(self.sources)}"
        self.sources[name] = np.asarray(array)
        if self.flag():
            self.may_be_constant.add(name)
        return name

    def constant(self, array):
        name = self.source(array)
        self.must_be_constant.add(name)
        return name

    def operand(self, array):
        """Often the result of another node, which the operator then has to fuse with."""
        route = self.number(0, 5)
        if array.dtype != np.float32 or array.ndim == 0 or route > 2:
            return self.source(array)
        if route == 0:
            return self.node("Transpose", self.source(array.T))
        if route == 1:
            return self.node("Neg", self.source(-array))
        axis = self.number(0, array.ndim - 1)
        return self.node("Concat", *map(self.source, np.array_split(array, 2, axis)), axis=axis)

    def node(self, operator, *inputs, outputs=1, **attributes):
        """An input is a name, an array, a list of integers or None."""
        arrays = [np.int64(each) if isinstance(each, list) else each for each in inputs]
        names = [each or "" if isinstance(each, str | None) else self.operand(each) for each in arrays]
        results = [f"{operator}{len(self.nodes)}.{k}" for k in range(outputs)]
        domain, _, operator = operator.rpartition(".")
        self.nodes.append(helper.make_node(operator, names, results, domain=domain, **attributes))
        return results if outputs > 1 else results[0]


def draw_case(recipe, seed):
    """Returns a model and its feeds."""
    draws = [Draw(seed, feed) for feed in range(FEEDS)]
    for draw in draws:
        results = recipe(draw)
        results = [results] if isinstance(results, str) else list(results)
        if draw.flag():
            results[0] = draw.node("Transpose", results[0])
    first = draws[0]
    inputs, initializers = [], []
    for name, array in first.sources.items():
        arrays = [draw.sources[name] for draw in draws]
        is_steady = all(np.array_equal(each, array) for each in arrays)
        assert is_steady or name not in first.must_be_constant
        if is_steady and name in first.must_be_constant | first.may_be_constant:
            initializers.append(numpy_helper.from_array(array, name))
            continue
        sizes = zip(*(each.shape for each in arrays), strict=True)
        shape = [seen[0] if len(set(seen)) == 1 else first.pick(None, f"size{seen}") for seen in sizes]
        inputs.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)
        )
    outputs = [helper.make_empty_tensor_value_info(name) for name in results]
    graph = helper.make_graph(first.nodes, "drawn", inputs, outputs, initializers)
    opsets = [helper.make_opsetid("", first.opset)]
    opsets += [helper.make_opsetid(domain, 1) for domain in {node.domain for node in first.nodes} - {""}]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return model, [{port.name: draw.sources[port.name].copy() for port in inputs} for draw in draws]
