"""The forms of GatherBlockQuantized that the drawn models leave out."""

from itertools import product

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.support.cases import Fixed, answer, assert_pass, declared, model_of, node_case
from tests.support.models import normal

INDICES = np.int64([[3, 0], [-1, 3]])


def packed(bits, width):
    random, blocks = np.random.default_rng(width), -(-width // 16)
    codes, zeros = (random.integers(0, 256, (5, -(-n * bits // 8)), np.uint8) for n in (width, blocks))
    call = Fixed(codes), INDICES, Fixed(normal(5, blocks)), Fixed(zeros)
    return node_case("com.microsoft.GatherBlockQuantized", call, bits=bits, block_size=16)


def typed(element, gather_axis, quantize_axis, has_zeros):
    def codes(name, shape):
        values = np.random.default_rng(len(name)).integers(-8 * (element != TensorProto.UINT4), 8, shape)
        return numpy_helper.from_array(values.astype(helper.tensor_dtype_to_np_dtype(element)), name)

    shape = 21, 40
    blocks = [-(-size // 16) if axis == quantize_axis else size for axis, size in enumerate(shape)]
    constants = [codes("data", shape), numpy_helper.from_array(normal(*blocks), "scales")]
    node = helper.make_node(
        "GatherBlockQuantized",
        ["data", "indices", "scales", *["zeros"] * has_zeros],
        ["y"],
        domain="com.microsoft",
        block_size=16,
        gather_axis=gather_axis,
        quantize_axis=quantize_axis,
    )
    constants += [codes("zeros", blocks)] * has_zeros
    return answer(model_of([node], [declared("indices", [INDICES])], ["y"], 23, constants), [[INDICES]])


def test_rows_that_end_within_a_byte_or_a_block(tmp_path):
    assert_pass({each: packed(*each) for each in product((2, 4, 8), (16, 40))}, tmp_path)


def test_other_types_and_axes(tmp_path):
    settings = [
        *product((TensorProto.INT4, TensorProto.UINT4), (0, 1), (0, 1), (False, True)),
        *product((TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT4E2M1), (0, 1), (0, 1), (False,)),
    ]
    assert_pass({each: typed(*each) for each in settings}, tmp_path)
