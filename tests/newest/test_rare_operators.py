"""Operators of old opsets and of ONNX Runtime that its tools did not write for test_their_tools.py."""

import numpy as np
from onnx import numpy_helper

from tests.support.cases import Fixed, answer, assert_pass, node_case
from tests.support.models import normal

IMAGES = [[normal(1, 3, 6, 7)], [normal(2, 3, 9, 8)]]


def codes(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def fixed(*values):
    return [
        Fixed(np.float32(x) if isinstance(x, float) else np.uint8(x) if isinstance(x, int) else x)
        for x in values
    ]


def test_retired_operators(tmp_path):
    numbers = {"alpha": 1.5, "beta": -0.5}
    regions = np.float32([[0, 1, 1, 5, 9], [0, -4, 3, 2.5, 3], [0, 30, 30, 40, 41], [0, 5, 5, 1, 1]])
    cases = {
        **{
            name: node_case(name, *IMAGES, opset=8, **numbers)
            for name in ("Affine", "ParametricSoftplus", "ScaledTanh")
        },
        "Scale": node_case("Scale", *IMAGES, opset=8, scale=3.0),
        "Crop": node_case("Crop", *IMAGES, opset=8, border=[1, 2, 3, 0]),
        "Crop to a size": node_case("Crop", *IMAGES, opset=8, border=[1, 2, 0, 0], scale=[3, 4]),
        "DynamicSlice": node_case(
            "DynamicSlice", [*IMAGES[0], np.int64([1]), np.int64([-2]), Fixed([3])], opset=9
        ),
        "MaxRoiPool": node_case(
            "MaxRoiPool",
            *([*image, regions[:n]] for image, n in zip(IMAGES, (1, 4), strict=True)),
            opset=17,
            pooled_shape=[3, 2],
        ),
    }
    assert_pass(cases, tmp_path)


def test_fused_activations(tmp_path):
    convolved = {
        "Tanh": [],
        "Sigmoid": [],
        "LeakyRelu": [0.3],
        "Clip": [-0.5, 1.0],
        "HardSigmoid": [0.3, 0.4],
    }
    multiplied = {
        "Softsign": {},
        "Softplus": {},
        "Elu": {"alpha": 2.0},
        "ThresholdedRelu": {"alpha": 0.5},
        "Selu": {"alpha": 2.0, "gamma": 3.0},
        "ScaledTanh": {"alpha": 2.0, "beta": 0.3},
        "ParametricSoftplus": {"alpha": 2.0, "beta": 0.3},
    }
    inputs = [*IMAGES[0], *fixed(normal(4, 3, 1, 1), normal(4)), normal(1, 4, 6, 7)]
    cases = {
        name: node_case(
            "com.microsoft.FusedConv",
            inputs,
            activation=name,
            **{"activation_params": listed} if listed else {},
        )
        for name, listed in convolved.items()
    }
    for name, given in multiplied.items():
        attributes = {f"activation_{key}": value for key, value in given.items()}
        cases[name] = node_case(
            "com.microsoft.FusedGemm",
            [normal(3, 4), *fixed(normal(4, 5), normal(5))],
            activation=name,
            **attributes,
        )
    assert_pass(cases, tmp_path)


def test_others(tmp_path):
    scales = fixed(0.02, 100, 0.0313, 90)
    cases = {
        "Inverse": node_case(
            "com.microsoft.Inverse",
            [np.float32([[[0, 2], [4, 1]]])],
            [normal(3, 5, 5) + np.eye(5, dtype=np.float32)[::-1] * 3],
        ),
        "CDist": node_case("com.microsoft.CDist", [normal(4, 3), normal(5, 3, seed=1)], metric="euclidean"),
        "GridSample": node_case(
            "com.microsoft.GridSample", [*IMAGES[0], normal(1, 2, 3, 2)], align_corners=1
        ),
        "NhwcMaxPool": node_case(
            "com.microsoft.NhwcMaxPool", [codes(2, 5, 6, 3)], kernel_shape=[2, 3], pads=[1, 0, 0, 1]
        ),
        "QLinearAveragePool": node_case(
            "com.microsoft.QLinearAveragePool",
            [codes(2, 5, 6, 3), *scales],
            kernel_shape=[3, 3],
            pads=[1] * 4,
            channels_last=1,
        ),
        "QLinearConv": node_case(
            "com.microsoft.QLinearConv",
            [codes(1, 5, 6, 3), *fixed(0.02, 100, codes(4, 3, 2, 2), 0.01, 120, 0.0713, 90)],
            channels_last=1,
        ),
        "TransposeMatMul": node_case(
            "com.microsoft.TransposeMatMul", [normal(3, 4), normal(3, 5)], transA=1, alpha=2.0
        ),
    }
    assert_pass(cases, tmp_path)


def test_encoders(tmp_path):
    numbers, reals = np.int64([[5, -1, 7], [2**62, 0, 5]]), np.float32([[0.5, np.nan, -0.0], [np.inf, 3, -2]])

    def case(operator, *inputs, version=1, **attributes):
        made = node_case(f"ai.onnx.ml.{operator}", inputs, expected=[[]], **attributes)
        made.model.opset_import[1].version = version
        return answer(made.model, [list(inputs)])

    cases = {
        "integers": case(
            "LabelEncoder",
            numbers,
            version=2,
            keys_int64s=[7, 5, 2**62],
            values_floats=[1.0, 2.0, 3.0],
            default_float=9.0,
        ),
        "reals": case(
            "LabelEncoder",
            reals,
            version=4,
            keys_floats=[np.nan, 0.0, -2.0, np.inf],
            values_int64s=[1, 2, 3, 4],
        ),
        "tensors": case(
            "LabelEncoder",
            numbers,
            version=4,
            **{
                f"{name}_tensor": numpy_helper.from_array(x)
                for name, x in {
                    "keys": numbers[0],
                    "values": np.float64([1, 2, 3]),
                    "default": np.float64([4]),
                }.items()
            },
        ),
        "one hot": case("OneHotEncoder", numbers, cats_int64s=[7, 0, 5]),
        "imputed integers": case("Imputer", numbers, replaced_value_int64=5, imputed_value_int64s=[1, 2, 3]),
        "imputed reals": case("Imputer", reals, replaced_value_float=3.0, imputed_value_floats=[8.0]),
        "vectorised": case("FeatureVectorizer", normal(2, 3), normal(2, 2), inputdimensions=[2, 4]),
        "extracted": case("ArrayFeatureExtractor", normal(4), np.int64([[3], [0]])),
        **{
            norm: case("Normalizer", np.float32([[1, -2, 0.5], [0, 0, 0]]), norm=norm)
            for norm in ("MAX", "L1", "L2")
        },
    }
    assert_pass(cases, tmp_path)
