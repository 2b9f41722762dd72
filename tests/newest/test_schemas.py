"""Walks ONNX Runtime's schemas: no attribute, input or output of a supported operator may be dropped.

Each is changed in turn in a node that works. Where ONNX Runtime runs the changed node, Ingot must
agree or refuse. Where it runs no such node, Ingot must at least notice the change.
"""

import contextlib
import copy
import faulthandler
import os
import pickle
from collections import defaultdict
from itertools import product

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper
from onnxruntime.capi._pybind_state import get_all_operator_schema

from tests.support import contrib_recipes
from tests.support.cases import PASSED, Case, answer, assert_pass, declared, model_of, verdicts
from tests.support.command import report
from tests.support.drawn_case import draw_case
from tests.support.models import normal


def name_of(domain, operator):
    return f"{domain}.{operator}" if domain else operator


SCHEMAS = {
    name_of(schema.domain, schema.name): schema
    for schema in sorted(get_all_operator_schema(), key=lambda schema: schema.since_version)
}
NEWEST_OPSET = max(schema.since_version for schema in SCHEMAS.values() if not schema.domain)
OPSETS = NEWEST_OPSET, 24, 21
# ONNX Runtime's Fourier transforms are 1e-5 from the exact result.
TOLERANCE = "--atol=1e-4"
OTHER_VALUES = {
    AttributeProto.INT: [0, 1, 2],
    AttributeProto.FLOAT: [0.25],
    AttributeProto.STRING: ["another"],
    AttributeProto.INTS: [[1], [2, 2], [1, 0, 0, 1]],
    AttributeProto.FLOATS: [[0.25]],
    AttributeProto.STRINGS: [["Relu"]],
}


def weights_of(*shape, dtype="float"):
    values = (
        np.random.default_rng(0).integers(0, 256, np.prod(shape))
        if dtype == "uint8"
        else normal(*shape).ravel() / 8
    )
    return f"Constant<value = {dtype}{list(shape)} {{{', '.join(map(str, values))}}}>()"


ELEMENT_TYPES = [onnx.TensorProto.INT64, onnx.TensorProto.DOUBLE]
# Operators whose own cases have random results or sequences for inputs, or that have no case. Each gives y.
SPLIT = "items = SplitToSequence(x)"
STEP = "step = Constant<value_float = 0.1>()"
ROUTER = f"logits = {weights_of(6, 2)}"
JOIN = "y = ConcatFromSequence<axis = 0>(z)"
WRITTEN_EXAMPLES = [
    "[subject] z = Bernoulli(x)  y = Shape(z)",
    "[subject] z = RandomNormal<shape = [2]>()  y = Shape(z)",
    "[subject] z = RandomUniform<shape = [2]>()  y = Shape(z)",
    "[subject] z = RandomNormalLike(x)  y = Shape(z)",
    "[subject] z = RandomUniformLike(x)  y = Shape(z)",
    "rows = Flatten(x)  [subject] z = Multinomial(rows)  y = Shape(z)",
    "y = GlobalLpPool(x)",
    "y = MeanVarianceNormalization<axes = [0, 2]>(x)",
    "[subject] z = Optional(x)  y = OptionalGetElement(z)",
    "z = Optional(x)  y = OptionalHasElement(z)",
    f"[subject] z = SplitToSequence<axis = 1>(x)  {JOIN}",
    f"[subject] z = SequenceConstruct(x, x)  {JOIN}",
    f"[subject] none = SequenceEmpty()  z = SequenceInsert(none, x)  {JOIN}",
    f"{SPLIT}  y = ConcatFromSequence<axis = 1>(items)",
    f"{SPLIT}  [subject] z = SequenceErase(items)  {JOIN}",
    f"{SPLIT}  [subject] z = SequenceInsert(items, x)  {JOIN}",
    "y = Cast<to = 10>(x)",
    """taps = Constant<value = float[3, 1, 2] {1, 2, 3, 4, 5, 6}>()
    y, state = com.microsoft.CausalConvWithState(x, taps)""",
    f"""{ROUTER}  up = {weights_of(2, 8, 4)}  down = {weights_of(2, 4, 8)}
    y = com.microsoft.MoE<activation_type = "relu">(x, logits, up, "", down)""",
    f"""{ROUTER}  codes = {weights_of(2, 4, 4, dtype="uint8")}  scales = {weights_of(2, 4)}
    y = com.microsoft.QMoE<activation_type = "relu", expert_weight_bits = 8,
        normalize_routing_weights = 1>(x, logits, codes, scales, "", codes, scales)""",
    "z = Cast<to = 10>(x)  y = CastLike(x, z)",
    """turns = Constant<value_int = 3>()
    y = Loop<body = turn(int64 i, bool go, float[2, 3, 4] a) => (bool again, float[2, 3, 4] b) {
        again = Identity(go)  b = Add(a, a)
    }>(turns, "", x)""",
    f"{STEP}  zero = Constant<value = uint8 {{3}}>()  y = com.microsoft.QuantizeLinear(x, step, zero)",
    f"{STEP}  z = QuantizeLinear(x, step)  y = com.microsoft.DequantizeLinear(z, step)",
]
ROWS = "rows = Flatten<axis = 2>(x)"
WHOLE = f"{ROWS}  four = Constant<value_float = 4.0>()  more = Mul(rows, four)  whole = Cast<to = 7>(more)"
IMAGE = "front = Constant<value_ints = [0]>()  image = Unsqueeze(x, front)"
CODES = f"{IMAGE}  {STEP}  zero = Constant<value = uint8 {{3}}>()  q = QuantizeLinear(image, step, zero)"
SCALES = "step, zero, step, zero"
FOUR, EIGHT = "[0.5, -1.0, 2.0, 0.25]", "[0.5, -1.0, 2.0, 0.25, 1.0, 0.5, -2.0, 0.125]"
VECTORS = f'kernel_type = "POLY", kernel_params = [0.5, 1.0, 2.0], support_vectors = {EIGHT}, rho = [0.5]'
WRITTEN_EXAMPLES += [
    f"{ROWS}  y = ai.onnx.ml.Scaler<offset = [0.5], scale = [2.0]>(rows)",
    f'{ROWS}  y = ai.onnx.ml.Normalizer<norm = "L1">(rows)',
    f"{ROWS}  y = ai.onnx.ml.FeatureVectorizer<inputdimensions = [4, 3]>(rows, rows)",
    f"""{ROWS}  r = Round(rows)
    y = ai.onnx.ml.Imputer<imputed_value_floats = [7.0], replaced_value_float = 1.0>(r)""",
    f"{WHOLE}  y = ai.onnx.ml.OneHotEncoder<cats_int64s = [0, 1, 2, 3]>(whole)",
    f"{WHOLE}  y = ai.onnx.ml.LabelEncoder<keys_int64s = [1, 2], values_floats = [0.5, 7.0]>(whole)",
    f"""{ROWS}  y = ai.onnx.ml.LinearRegressor<
        coefficients = {EIGHT}, intercepts = [1.0, 2.0], targets = 2>(rows)""",
    f"""{ROWS}  label, y = ai.onnx.ml.LinearClassifier<
        coefficients = {EIGHT}, intercepts = [1.0, 2.0], classlabels_ints = [3, 5]>(rows)""",
    f"{ROWS}  y = ai.onnx.ml.SVMRegressor<{VECTORS}, coefficients = [1.0, -0.5], n_supports = 2>(rows)",
    f"""{ROWS}  label, y = ai.onnx.ml.SVMClassifier<{VECTORS},
        coefficients = [1.0, -0.5], vectors_per_class = [1, 1], classlabels_ints = [3, 5]>(rows)""",
    f"""{IMAGE}  boxes = Constant<value = float[1, 5] {{0, 0, 0, 3, 2}}>()
    y = MaxRoiPool<pooled_shape = [2, 2]>(image, boxes)""",
    f"{ROWS}  others = {weights_of(3, 4)}  y = com.microsoft.CDist(rows, others)",
    f'{ROWS}  w = {weights_of(4, 4)}  y = com.microsoft.FusedGemm<activation = "Tanh">(rows, w)',
    f"{ROWS}  w = {weights_of(4, 4)}  y = com.microsoft.TransposeMatMul(rows, w)",
    f'{IMAGE}  w = {weights_of(2, 2, 2, 2)}  y = com.microsoft.FusedConv<activation = "Tanh">(image, w)',
    f"{IMAGE}  grid = {weights_of(1, 2, 3, 2)}  y = com.microsoft.GridSample(image, grid)",
    f"""w = {weights_of(16, dtype="uint8")}  most = {weights_of(2)}
    y = com.microsoft.MatMulBnb4<K = 4, N = 8, block_size = 16, quant_type = 1>(x, w, most)""",
    f"{CODES}  y = com.microsoft.NhwcMaxPool<kernel_shape = [2, 2]>(q)",
    f"{CODES}  y = com.microsoft.QLinearAveragePool<kernel_shape = [1, 3]>(q, {SCALES})",
    f"{CODES}  y = com.microsoft.QLinearConcat<axis = 1>(step, zero, q, step, zero, q, step, zero)",
    f"{CODES}  y = com.microsoft.QLinearLeakyRelu(q, {SCALES})",
    f"{CODES}  y = com.microsoft.QLinearSigmoid(q, {SCALES})",
    f"{CODES}  y = com.microsoft.QLinearSoftmax<opset = 13>(q, {SCALES})",
    f"""{CODES}  w = {weights_of(2, 2, 2, 2, dtype="uint8")}  wide = Constant<value_float = 0.37>()
    y = com.microsoft.QLinearConv(q, step, zero, w, step, zero, wide, zero)""",
    f"""{STEP}  q = QuantizeLinear(x, step)  w = {weights_of(4, 12, dtype="uint8")}  b = {weights_of(12)}
    fine = Constant<value_float = 0.002>()
    y = com.microsoft.QAttention<num_heads = 2>(q, w, b, step, fine)""",
    f"""w = {weights_of(1, 4, 8, dtype="uint8")}  r = {weights_of(1, 2, 8, dtype="uint8")}
    s = Constant<value = float[1] {{0.01}}>()  z = Constant<value = uint8[1] {{128}}>()
    alone = Constant<value_ints = [6, 1, 4]>()  steps = Reshape(x, alone)
    y = com.microsoft.DynamicQuantizeLSTM<hidden_size = 2>(steps, w, r, "", "", "", "", "", s, z, s, z)""",
]
NOT_WALKED = {
    "SequenceMap": "its one attribute is its body",
    "ai.onnx.ml.CategoryMapper": "it gives strings; test_classical_models.py runs it",
    "ai.onnx.ml.ZipMap": "it gives maps; test_classical_models.py has both kinds of key",
    "com.microsoft.QEmbedLayerNormalization": "test_their_tools.py runs it as its one writer makes it",
    "SwiGLU": "ONNX Runtime cannot run it; test_extremes.py sets its one attribute",
}
# Where ONNX Runtime's results are not the only right ones.
OTHER_RESULTS = {
    ("TopK", "sorted"): "any order will do",
    ("com.microsoft.QMoE", "normalize_routing_weights"): "its kernel for the CPU ignores this",
    ("ai.onnx.ml.TreeEnsemble", "post_transform"): "it exchanges the standard's 1 and 2",
    (
        "ai.onnx.ml.LabelEncoder",
        "keys_int64s",
    ): "of a repeated key the standard takes the last, and it the first",
    ("com.microsoft.QLinearAveragePool", "kernel_shape"): "an average of four codes may lie at a tie",
    ("DFT", "dft_length"): "unlike NumPy and PyTorch, its inverse uses the bins beyond the middle",
}
NO_EFFECT = {("SequenceEmpty", "dtype"): "in a valid model it only repeats the type of the items"}


def subject_in(model):
    return next((node for node in model.graph.node if node.name == "subject"), model.graph.node[-1])


def subject_of(case):
    return subject_in(case.model)


def is_plain(array):
    return (
        isinstance(array, np.ndarray | np.generic)
        and array.dtype.kind in "biuf"
        and array.dtype.isbuiltin == 1
    )


def examples(node_cases):
    """Models with a node to walk, each with its inputs."""
    for case in node_cases:
        inputs, outputs = case.data_sets[0]
        if (
            all(map(is_plain, [*inputs, *outputs]))
            and max(x.size for x in outputs) > 1
            or case.name == "test_size"
        ):
            yield copy.deepcopy(case.model), list(map(np.asarray, inputs))
    for recipe in contrib_recipes.RECIPES.values():
        for seed in range(40):
            model, [feed, *_] = draw_case(recipe, seed)
            yield model, list(feed.values())
    for nodes in WRITTEN_EXAMPLES:
        header = '<ir_version: 11, opset_import: ["": 17, "com.microsoft": 1, "ai.onnx.ml": 3]>'
        model = onnx.parser.parse_model(f"{header} example (float[2, 3, 4] x) => (y) {{ {nodes} }}")
        yield model, [np.abs(normal(2, 3, 4)) % 1]


def answer_if_valid(model, feed):
    """ONNX Runtime's case, or None. It runs in a child, since some nodes that are not valid crash it."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            faulthandler.disable()
            data_sets = answer(model, [feed]).data_sets
            # It gives None for an output that it never wrote.
            if all(map(is_plain, data_sets[0][1])):
                with open(writing, "wb") as pipe:
                    pickle.dump(data_sets, pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        said = pipe.read()
    os.waitpid(child, 0)
    return Case(model, pickle.loads(said)) if said else None


def valid_cases(candidates):
    """At the newest opset that ONNX Runtime has kernels for, the richest nodes first."""

    def richness(example):
        node = subject_in(example[0])
        return len([*filter(None, node.input), *node.attribute])

    for version, (model, feed) in product(OPSETS, sorted(candidates, key=richness, reverse=True)):
        model = copy.deepcopy(model)
        for port in model.graph.output:
            port.ClearField("type")
        for opset in model.opset_import:
            opset.version = opset.version if opset.domain else version
        with contextlib.suppress(Exception):
            case = answer(model, [feed])
            if not any(np.isnan(y).any() for y in case.data_sets[0][1]):
                yield case


@pytest.fixture(scope="module")
def working_nodes(node_cases, tmp_path_factory):
    """For each operator, the first example that both can run."""
    candidates = defaultdict(list)
    for model, feed in examples(node_cases):
        node = subject_in(model)
        candidates[name_of(node.domain, node.op_type)].append((model, feed))
    untried = {name: valid_cases(candidates[name]) for name in candidates.keys() & SCHEMAS.keys()}
    working = {}
    while cases := {name: case for name, rest in untried.items() if (case := next(rest, None))}:
        for name, (result, detail) in verdicts(cases, tmp_path_factory.mktemp("working"), TOLERANCE).items():
            assert result in (*PASSED, "refused"), f"{name}: {detail}"
            if result in PASSED:
                working[name] = cases[name]
                del untried[name]
    return dict(sorted(working.items()))


def with_attribute(case, attribute):
    case = copy.deepcopy(case)
    node = subject_of(case)
    kept = [each for each in node.attribute if each.name != attribute.name]
    node.ClearField("attribute")
    node.attribute.extend([*kept, attribute])
    return case


def put(names, position, name):
    names.extend([""] * (position + 1 - len(names)))
    names[position] = name


def with_input(case, position, array):
    case = copy.deepcopy(case)
    put(subject_of(case).input, position, "added")
    case.model.graph.input.append(declared("added", [array]))
    case.data_sets[0][0].append(array)
    return case


def with_output(case, position):
    case = copy.deepcopy(case)
    put(subject_of(case).output, position, "added")
    case.model.graph.output.append(helper.make_empty_tensor_value_info("added"))
    return case


def default_of(attribute):
    return AttributeProto.FromString(attribute._default_value)


def changes(schema, case):
    """Pairs of a name in the schema, and the case with something else there."""
    node = subject_of(case)
    given = {attribute.name: attribute for attribute in node.attribute}
    for name, attribute in schema.attributes.items():
        for value in ELEMENT_TYPES if name == "dtype" else OTHER_VALUES.get(int(attribute.type), []):
            other = helper.make_attribute(name, value)
            if other != given.get(name, default_of(attribute)):
                yield name, with_attribute(case, other)
    for position, port in enumerate(schema.inputs):
        if port.option.name == "Optional" and not any(node.input[position : position + 1]):
            dtype = next(
                t for t in ("float", "int64", "int32", "uint8", "bool") if f"tensor({t})" in port.types
            )
            for shape in [], [1]:
                yield (
                    port.name,
                    with_input(case, position, np.full(shape, 1, dtype.replace("float", "float32"))),
                )
    for position, port in enumerate(schema.outputs):
        if port.option.name == "Optional" and not any(node.output[position : position + 1]):
            yield port.name, with_output(case, position)


def dropped_names(nodes, folder, compiled=lambda case: case):
    """`compiled` gives what Ingot sees of a case."""
    cases, is_valid = {}, {}
    for operator, case in nodes.items():
        for number, (name, changed) in enumerate(changes(SCHEMAS[operator], case)):
            key = operator, name, number
            valid = answer_if_valid(changed.model, changed.data_sets[0][0])
            cases[key], is_valid[key] = valid or changed, valid is not None
    faults, settled = {}, set(NO_EFFECT)
    judged = verdicts({key: compiled(case) for key, case in cases.items()}, folder, TOLERANCE)
    for key, (result, detail) in judged.items():
        if result == "crashed" or (is_valid[key] and result == "wrong" and key[:2] not in OTHER_RESULTS):
            faults[key[:2]] = f"{helper.printable_node(subject_of(cases[key]))}: {detail}"
        # A node that is not valid keeps the outputs from before its change.
        if is_valid[key] or result not in PASSED:
            settled.add(key[:2])
    return faults | {key[:2]: "it has no effect" for key in cases if key[:2] not in settled}


def test_every_supported_operator_with_something_to_walk_has_a_working_node(working_nodes, tmp_path):
    schemas = {name: schema for name, schema in SCHEMAS.items() if not schema.deprecated}
    nodes = [
        helper.make_node(schema.name, [], [name], domain=schema.domain) for name, schema in schemas.items()
    ]
    onnx.save(model_of(nodes, [], list(schemas), NEWEST_OPSET), tmp_path / "model.onnx")
    inspected = report("inspect", tmp_path / "model.onnx", status=1)
    supported = schemas.keys() - {each["name"] for each in inspected["unsupported_operators"]}
    assert "Conv" in supported and "StringConcat" not in supported
    missing = [
        name
        for name in sorted(supported - working_nodes.keys() - NOT_WALKED.keys())
        if schemas[name].attributes or schemas[name].max_input > schemas[name].min_input
    ]
    assert not missing, " ".join(missing)


def test_every_name_is_read_or_refused(working_nodes, tmp_path):
    faults = dropped_names(working_nodes, tmp_path)
    assert not faults, "\n".join(f"{key}: {fault}" for key, fault in faults.items())


def test_the_walk_notices_a_name_that_is_dropped(working_nodes, tmp_path):
    def without_them(case):
        case = copy.deepcopy(case)
        for attribute in subject_of(case).attribute:
            if attribute.name in ("alpha", "direction"):
                attribute.CopyFrom(originals[attribute.name])
        return case

    nodes = {name: working_nodes[name] for name in ("LeakyRelu", "BitShift")}
    originals = {each.name: each for case in nodes.values() for each in subject_of(case).attribute}
    assert dropped_names(nodes, tmp_path, without_them).keys() == {
        ("LeakyRelu", "alpha"),
        ("BitShift", "direction"),
    }


def test_defaults_may_be_written_out(working_nodes, tmp_path):
    cases = {}
    for operator, case in working_nodes.items():
        given = {attribute.name for attribute in subject_of(case).attribute}
        for name, attribute in SCHEMAS[operator].attributes.items():
            if name not in given and default_of(attribute).type:
                case = cases[operator] = with_attribute(case, default_of(attribute))
    assert_pass(cases, tmp_path, TOLERANCE)


def test_a_name_in_no_schema_is_refused(working_nodes, tmp_path):
    cases = {}
    for operator, case in working_nodes.items():
        schema = SCHEMAS[operator]
        cases[operator, "attribute"] = with_attribute(case, helper.make_attribute("added", 1))
        if not schema.is_infinite(schema.max_input):
            cases[operator, "input"] = with_input(case, schema.max_input, normal(1))
        if not schema.is_infinite(schema.max_output):
            cases[operator, "output"] = with_output(case, schema.max_output)
    judged = verdicts(cases, tmp_path)
    missed = [f"{key}: {v}" for key, v in judged.items() if v[0] != "refused" or '"added"' not in v[1]]
    assert not missed, "\n".join(missed)


def test_the_standards_cases_of_the_newest_opsets(node_cases, tmp_path):
    """Those that the build's ONNX has too are in the suite of cases."""
    cases = {
        case.name: Case(
            case.model, [tuple([*map(np.asarray, side)] for side in each) for each in case.data_sets]
        )
        for case in node_cases
        if (case.model.opset_import[0].version == NEWEST_OPSET or subject_of(case).op_type == "Attention")
        and all(port.type.HasField("tensor_type") for port in case.model.graph.input)
        and all(map(is_plain, [*case.data_sets[0][0], *case.data_sets[0][1]]))
    }
    assert_pass(cases, tmp_path)
