"""MoE and QMoE beside ONNX Runtime's, token by token and in blocks."""

from itertools import product

import numpy as np
import pytest

from tests.support.cases import Fixed, assert_pass, node_case
from tests.support.models import normal
from tests.support.targets import needs_opencl

EXPERTS, WIDTH, INNER = 5, 64, 96
#: The last is enough to sort them into blocks, and leaves an expert without any.
TOKENS = 1, 6, 50


def calls(*weights):
    def call(count):
        logits = normal(count, EXPERTS, seed=count, scale=2)
        logits[:, 3] -= 20 * (count == TOKENS[-1])
        return normal(count, WIDTH), logits, *(Fixed(each) if each is not None else None for each in weights)

    return map(call, TOKENS)


def attributes_of(activation, **more):
    gate = {"swiglu_fusion": 1, "activation_alpha": 1.7, "activation_beta": 1.0, "swiglu_limit": 1.5}
    return {"activation_type": activation, **(gate if activation == "swiglu" else {}), **more}


def shapes_of(activation):
    return (EXPERTS, INNER * (2 if activation == "swiglu" else 1), WIDTH), (EXPERTS, WIDTH, INNER)


def plain(activation, k, normalises):
    weights = [
        each for shape in shapes_of(activation) for each in (normal(*shape, scale=0.1), normal(*shape[:2]))
    ]
    attributes = attributes_of(activation, k=k, normalize_routing_weights=normalises)
    return node_case("com.microsoft.MoE", *calls(*weights), **attributes)


def quantized(bits, block, has_zeros, normalises):
    random, weights, zeros = np.random.default_rng(bits), [], []
    for *matrices, depth in shapes_of("swiglu"):
        blocks = (*matrices, depth // block) if block else matrices
        codes = random.integers(0, 256, (*matrices, depth * bits // 8), np.uint8)
        weights += [codes, np.abs(normal(*blocks, scale=0.4 / 2**bits)), normal(*matrices)]
        zeros.append(random.integers(0, 256, (*blocks[:-1], -(-blocks[-1] * bits // 8)), np.uint8))
    attributes = attributes_of("swiglu", k=2, expert_weight_bits=bits, normalize_routing_weights=normalises)
    inputs = calls(*weights, *[None, None, None, *zeros] * has_zeros)
    return node_case("com.microsoft.QMoE", *inputs, **attributes, **{"block_size": block} if block else {})


def test_float_experts(tmp_path):
    settings = [
        *product(["relu", "gelu", "silu", "identity", "swiglu"], [2], [1]),
        ("swiglu", 1, 0),
        ("relu", 3, 0),
    ]
    assert_pass({each: plain(*each) for each in settings}, tmp_path, "--atol=1e-4")


def test_quantized_experts(tmp_path):
    # The reference rounds activations for blocks of 8 bits, and always normalises the shares.
    settings = [
        *product([4, 2], [32], [False, True], [1]),
        (4, 0, False, 1),
        (8, 0, False, 1),
    ]
    assert_pass({each: quantized(*each) for each in settings}, tmp_path, "--atol=1e-4")


@needs_opencl
@pytest.mark.parametrize(
    "case", [lambda: plain("swiglu", 2, 1), lambda: quantized(4, 32, True, 1)], ids=["float", "codes"]
)
def test_on_opencl(case, tmp_path):
    assert_pass({"experts": case()}, tmp_path, "--atol=1e-4", "--target=opencl")
