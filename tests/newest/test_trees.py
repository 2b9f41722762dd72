"""Drawn trees with every kind of test, at the values where they change their minds."""

from itertools import product

import numpy as np
import pytest
from onnx import numpy_helper

from tests.support.cases import assert_pass, node_case, verdicts
from tests.support.targets import needs_opencl

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
SPLITS = np.float32([-np.inf, -2.5, -0.0, 0.0, 1e-40, 0.1, 3, np.inf])
VALUES = np.concatenate(
    [SPLITS, np.nextafter(SPLITS, np.float32(9)), np.nextafter(SPLITS, np.float32(-9)), [np.nan] * 3]
)
REGRESSOR = "ai.onnx.ml.TreeEnsembleRegressor"


def rows(count, dtype=np.float32):
    return [np.random.default_rng(count).choice(VALUES, (count, 3)).astype(dtype)]


def forest(seed, count, targets, is_mixed):
    """A mixed one has several targets in a tree."""
    random, nodes, leaves = np.random.default_rng(seed), [], []
    for tree in range(count):
        size = 2 * random.integers(0, 12) + 1
        for node in range(size):
            is_leaf = 2 * node + 1 >= size
            test = (
                "LEAF" if is_leaf else random.choice(MODES),
                random.integers(3),
                float(random.choice(SPLITS)),
            )
            nodes.append(
                (
                    tree,
                    node,
                    *test,
                    random.integers(2),
                    *([0, 0] if is_leaf else [2 * node + 1, 2 * node + 2]),
                )
            )
            own = random.permutation(targets)[:2] if is_mixed else [tree % targets]
            leaves += [(tree, node, target, random.normal()) for target in own if is_leaf]
    names = "treeids nodeids modes featureids values missing_value_tracks_true truenodeids falsenodeids"
    return {
        **{
            f"nodes_{name}": list(each)
            for name, each in zip(names.split(), zip(*nodes, strict=True), strict=True)
        },
        **{
            f"target_{name}": list(each)
            for name, each in zip(
                ["treeids", "nodeids", "ids", "weights"], zip(*leaves, strict=True), strict=True
            )
        },
        "n_targets": targets,
    }


def cases():
    settings = product(
        ["SUM", "AVERAGE", "MIN", "MAX"], [(1, 1, False), (150, 1, False), (20, 3, False), (70, 4, True)]
    )
    return {
        (how, form): node_case(REGRESSOR, rows(1), rows(600), aggregate_function=how, **forest(seed, *form))
        for seed, (how, form) in enumerate(settings)
    }


def test_every_test_and_aggregate(tmp_path):
    assert_pass(cases(), tmp_path)


@needs_opencl
def test_on_opencl(tmp_path):
    assert_pass({key: case for key, case in cases().items() if key[0] == "MIN"}, tmp_path, "--target=opencl")


def test_other_types_and_transforms(tmp_path):
    trees = forest(0, 9, 3, True) | {"base_values": [0.5, 0.0, -1.0]}
    assert_pass(
        {
            "float64": node_case(REGRESSOR, rows(300, np.float64), **trees),
            **{
                name: node_case(REGRESSOR, rows(30), post_transform=name, **trees)
                for name in ("SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")
            },
        },
        tmp_path,
    )


@pytest.mark.parametrize("passes_nan", [0, 1])
def test_sets_of_members(tmp_path, passes_nan):
    tensors = {
        "nodes_modes": np.uint8([6, 6]),
        "nodes_splits": np.float32([0, 0]),
        "leaf_weights": np.float32([1, 10, 100]),
        "membership_values": np.float32(
            [3, -2.5, 0, np.nan, 0.1, np.inf, np.nextafter(np.float32(0.1), 9), np.nan]
        ),
    }
    lists = {
        "featureids": [0, 1],
        "truenodeids": [0, 1],
        "trueleafs": [1, 1],
        "falsenodeids": [1, 2],
        "falseleafs": [0, 1],
    }
    attributes = {name: numpy_helper.from_array(value) for name, value in tensors.items()}
    attributes |= {
        f"nodes_{name}": each
        for name, each in (lists | {"missing_value_tracks_true": [passes_nan] * 2}).items()
    }
    [x] = rows(500)
    is_in = [
        np.isin(x[:, k], members) | np.isnan(x[:, k]) & bool(passes_nan)
        for k, members in enumerate(np.split(tensors["membership_values"], 2))
    ]
    expected = np.float32(np.select(is_in, [1, 10], 100))[:, None]
    case = node_case(
        "ai.onnx.ml.TreeEnsemble",
        [x],
        expected=[[expected]],
        n_targets=1,
        tree_roots=[0],
        leaf_targetids=[0] * 3,
        **attributes,
    )
    case.model.opset_import[1].version = 5
    assert_pass({"sets": case}, tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "leads back to one of its own nodes"),
        ({"nodes_falsenodeids": [9, 0, 0]}, "tree 0 has no node 9"),
        ({"nodes_featureids": [3, 0, 0]}, "read feature 3, and its input has 3"),
        ({"target_ids": [0, 1]}, "target_ids is out of range"),
        ({"nodes_values": [0.0]}, "it needs 3 entries"),
    ],
    ids=lambda each: next(iter(each)) if isinstance(each, dict) else "",
)
def test_a_broken_tree_is_refused(tmp_path, change, cause):
    stump = next(trees for seed in range(99) if len((trees := forest(seed, 1, 1, False))["nodes_modes"]) == 3)
    case = node_case(REGRESSOR, rows(1), expected=[[np.float32([[0]])]], **stump | change)
    [(result, detail)] = verdicts({"broken": case}, tmp_path).values()
    assert result == "refused" and cause in detail
