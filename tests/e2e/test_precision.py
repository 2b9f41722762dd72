"""Lossy forms, against the same weights and activations rounded by NumPy and run in float32."""

import json

import numpy as np
import pytest

import ingot
from tests.support.command import cli, launches_of, refusal, report
from tests.support.models import assert_close, normal, reference_session, write_model
from tests.support.options import compile_forcing
from tests.support.plans import write_plan
from tests.support.rounding import as_bytes, dequantised
from tests.support.targets import every_target

FORMS = [
    *("f16", "bf16", "int8", "int8:16", "int8:affine", "int4", "int4:channel", "int4:16:affine"),
    *("mxfp8", "mxfp4", "ternary", "ternary:sparse", "lowrank:5"),
]

# A grouped, padded convolution, a product with ragged blocks, and one whose weights are transposed.
NETWORK = """(float[n, 16, 5, 4] image, float[n, 77] a, float[3, 64] b)
    => (float[n, 14, 5, 4] y, float[n, 70] p, float[3, 19] q) {
    [conv] y = Conv<group = 2, pads = [1, 1, 1, 1]>(image, filters)
    [matmul] p = MatMul(a, w)
    [gemm] q = Gemm<transB = 1>(b, v)
}"""
WEIGHTS = {"filters": normal(14, 8, 3, 3), "w": normal(77, 70, seed=1), "v": normal(19, 64, seed=2)}


def feed(n=3):
    return {"image": normal(n, 16, 5, 4, seed=3), "a": normal(n, 77, seed=4), "b": normal(3, 64, seed=5)}


def weights_in(form):
    taps_first = WEIGHTS["filters"].transpose(0, 2, 3, 1)
    filters = np.concatenate([dequantised(group, form) for group in taps_first.reshape(2, 7, -1)])
    return {
        "filters": filters.reshape(taps_first.shape).transpose(0, 3, 1, 2),
        "w": dequantised(WEIGHTS["w"].T, form).T,
        "v": dequantised(WEIGHTS["v"], form),
    }


def expected(folder, weights, inputs, graph=NETWORK):
    return reference_session(write_model(folder / "rounded.onnx", graph, **weights)).run(None, inputs)


def compiled(model, *flags):
    return ingot.Session(compile_forcing(model, model.parent / "pkg", ["--verify", *flags]), 2)


def layers_of(model):
    return {
        layer["id"]: layer for layer in json.loads((model.parent / "pkg/manifest.json").read_text())["layers"]
    }


def assert_all_close(actual, wanted):
    for ours, theirs in zip(actual, wanted, strict=True):
        assert_close(ours, theirs)


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "model.onnx", NETWORK, **WEIGHTS)


@pytest.mark.parametrize(
    ("form", "flags"),
    [
        *((form, []) for form in FORMS),
        *((form, ["--cpu=x86-64-v2", "--random-options=1"]) for form in ("f16", "int4", "mxfp8")),
        *((form, ["--target=opencl"]) for form in ("int4:16:affine", "mxfp4")),
        ("mxfp8", ["--target=c"]),
    ],
)
def test_weight_form(model, tmp_path, form, flags):
    session = compiled(model, "--weights", form, *flags)
    for n in (1, 19):
        assert_all_close(session.run(None, feed(n)), expected(tmp_path, weights_in(form), feed(n)))
    recorded = "ternary:dense" if form == "ternary" else form
    assert [layer["weights"] for layer in layers_of(model).values()] == [recorded] * 3


@pytest.mark.parametrize(
    ("form", "bits"),
    [("f16", 16), ("int8", 8.125), ("int4", 4.5), ("mxfp8", 8.25), ("mxfp4", 4.25), ("ternary", 2.125)],
)
def test_weights_stay_narrow_in_the_package(tmp_path, form, bits):
    graph = "(float[n, 256] x) => (float[n, 192] y) { y = MatMul(x, w) }"
    model = write_model(tmp_path / "model.onnx", graph, w=normal(256, 192))
    built = report("compile", model, "-o", tmp_path / "pkg", "--weights", form)
    assert (built["weight_bytes"], built["launches"]) == (256 * 192 * bits / 8, 1)


def test_ternary_weights_with_few_signs_are_listed(tmp_path):
    w = np.sign(normal(512, 24)) * (abs(normal(512, 24, seed=1)) > 2.9) * np.float32(0.3)
    graph = "(float[n, 512] x) => (float[n, 24] y) { y = MatMul(x, w) }"
    model = write_model(tmp_path / "model.onnx", graph, w=w)
    assert_close(compiled(model, "--weights=ternary").run(None, {"x": normal(5, 512)})[0], normal(5, 512) @ w)
    assert [layer["weights"] for layer in layers_of(model).values()] == ["ternary:sparse"]


@pytest.mark.parametrize(("form", "bytes_each"), [("f16", 2), ("int8", 1), ("int8:16:affine", 1.25)])
def test_a_tied_table_is_stored_once(tmp_path, form, bytes_each):
    graph = "(int64[n] ids) => (float[n, 192] y) { x = Gather(table, ids) y = MatMul(x, transposed) }"
    table, ids = normal(192, 64) * normal(64, seed=1) + normal(64, seed=2), np.array([5, 191, -3, 0])
    model = write_model(tmp_path / "model.onnx", graph, table=table, transposed=table.T.copy())
    mean, spread = (0, 1) if form == "f16" else (table.mean(0), table.std(0))
    rounded = dequantised((table - mean) / spread, form) * spread + mean
    assert_close(compiled(model, "--weights", form).run(None, {"ids": ids})[0], rounded[ids] @ rounded.T)
    assert report("inspect", tmp_path / "pkg")["memory"]["weight_bytes"] < table.size * (bytes_each + 0.4)


def test_a_transposed_convolution_and_a_layer_in_a_branch(tmp_path):
    graph = """(float[1, 8, 4, 4] x, bool flag) => (float[1, 6, 9, 9] y, float[1, 8, 4, 5] z) {
        y = ConvTranspose<strides = [2, 2]>(x, filters)
        z = If(flag) <then_branch = a () => (float[1, 8, 4, 5] t) { t = MatMul(x, w) },
                      else_branch = b () => (float[1, 8, 4, 5] e) { r = Relu(x) e = MatMul(r, w) }>
    }"""
    weights = {"filters": normal(8, 6, 3, 3), "w": normal(4, 5)}
    inputs = {"x": normal(1, 8, 4, 4, seed=1), "flag": np.array(False)}
    session = compiled(write_model(tmp_path / "model.onnx", graph, **weights), "--weights=bf16")
    rounded = {name: dequantised(value, "bf16") for name, value in weights.items()}
    assert_all_close(session.run(None, inputs), expected(tmp_path, rounded, inputs, graph))


@pytest.mark.parametrize("flags", [[], ["--cpu=x86-64-v3"], ["--target=opencl"]])
def test_int8_activations_scaled_in_each_call(model, tmp_path, flags):
    inputs = feed()
    inputs["a"] *= np.float32([[1e-3], [0], [50]])
    # Zero is in the range of a padded image, and need not be one of its codes.
    padded = as_bytes(np.pad(inputs["image"], [(0, 0), (0, 0), (1, 1), (1, 1)]).reshape(3, -1))
    rounded = {"image": padded.reshape(3, 16, 7, 6), "a": as_bytes(inputs["a"]), "b": as_bytes(inputs["b"])}
    unpadded = NETWORK.replace("1, 1, 1, 1", "0, 0, 0, 0").replace("16, 5, 4", "16, 7, 6")
    actual = compiled(model, "--compute=int8", *flags).run(None, inputs)
    wanted = expected(tmp_path, weights_in("int8"), rounded, unpadded)
    assert_all_close(actual, wanted)
    assert_close(actual[1][0], wanted[1][0])


@every_target
def test_a_large_image_is_scaled_by_rows_first_to_the_same_bytes(tmp_path, target):
    graph = "(float[n, 8, h, 24] x) => (float[n, 14, rows, 22] y) { y = Conv(x, filters) }"
    model = write_model(tmp_path / "model.onnx", graph, filters=WEIGHTS["filters"])
    session = compiled(model, "--compute=int8", f"--target={target}")
    for height in (3, 30):
        x = normal(2, 8, height, 24) + 2 * normal(2, 1, height, 1, seed=1)
        rounded = {"x": as_bytes(x.reshape(2, -1)).reshape(x.shape)}
        wanted = expected(tmp_path, {"filters": weights_in("int8")["filters"]}, rounded, graph)
        assert_all_close(session.run(None, {"x": x}), wanted)
    assert len(launches_of(tmp_path / "pkg")) == 4


def test_a_norm_scales_its_result_to_bytes_in_its_own_launch(tmp_path):
    graph = (
        "(float[n, 64] x) => (float[n, 32] y) { normed = LayerNormalization(x, gain) y = MatMul(normed, w) }"
    )
    model = write_model(tmp_path / "model.onnx", graph, gain=normal(64), w=normal(64, 32))
    assert report("compile", model, "-o", tmp_path / "pkg", "--compute=int8")["launches"] == 2


def test_int8_activations_scaled_by_samples(model, tmp_path):
    for number, scale in enumerate((np.float32(0.5), np.float32(1))):
        (tmp_path / f"data/{number}").mkdir(parents=True)
        for name, value in feed().items():
            np.save(tmp_path / f"data/{number}/{name}.npy", value * scale)
    session = compiled(model, "--compute=int8", "--data", tmp_path / "data")
    ranges = dict(zip(feed(), (layer["range"] for layer in layers_of(model).values()), strict=True))
    for name, value in feed().items():
        assert ranges[name] == pytest.approx([1.25 * value.min(), 1.25 * value.max()])
    # Part of these saturate.
    inputs = {name: value * 2 for name, value in feed().items()}
    rounded = {name: as_bytes(value, ranges[name]) for name, value in inputs.items()}
    # What rounding the weights takes from the samples' mean, padding included, is given back.
    padded = np.pad(feed()["image"], [(0, 0), (0, 0), (1, 1), (1, 1)])
    image = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3)).mean((0, 2, 3, 4, 5))
    lost = {name: 0.75 * (WEIGHTS[name] - value) for name, value in weights_in("int8").items()}
    offsets = (
        (lost["filters"].sum((2, 3)) * image.reshape(2, 8).repeat(7, 0)).sum(1)[:, None, None],
        feed()["a"].mean(0) @ lost["w"],
        lost["v"] @ feed()["b"].mean(0),
    )
    wanted = [
        y + offset for y, offset in zip(expected(tmp_path, weights_in("int8"), rounded), offsets, strict=True)
    ]
    assert_all_close(session.run(None, inputs), wanted)


@pytest.mark.parametrize("flags", [[], ["--cpu=x86-64-v3"], ["--target=opencl"]])
def test_a_plan_mixes_forms(model, tmp_path, flags):
    layers = {
        "conv": {"compute": "bf16", "weights": "f32"},
        "matmul": {"compute": "f16"},
        "gemm": {"weights": "f32"},
    }
    session = compiled(model, "--weights=int4", "--plan", write_plan(tmp_path, layers=layers), *flags)
    inputs = feed()
    inputs["a"][0, 0] = 1e6
    weights = WEIGHTS | {
        "filters": weights_in("bf16")["filters"],
        "w": dequantised(weights_in("int4")["w"], "f16"),
    }
    rounded = inputs | {"image": dequantised(inputs["image"], "bf16"), "a": dequantised(inputs["a"], "f16")}
    actual, wanted = session.run(None, inputs), expected(tmp_path, weights, rounded)
    assert_all_close([*actual, actual[1][1:]], [*wanted, wanted[1][1:]])
    recorded = [(layer["weights"], layer["compute"]) for layer in layers_of(model).values()]
    assert recorded == [("bf16", "bf16"), ("int4", "f16"), ("f32", "f32")]
    listed = cli("inspect", tmp_path / "pkg").stdout
    assert "matmul" in listed and "gemm" not in listed


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"nothing": {"weights": "f16"}}, 'the layer "nothing"'),
        ({"gemm": {"wieghts": "f16"}}, 'layers.gemm: unknown key "wieghts"'),
        ({"gemm": {"weights": "int3"}}, 'layers.gemm.weights: "int3" is not a form'),
        ({"gemm": {"weights": 8}}, "layers.gemm.weights: 8 is not"),
        ({"gemm": {"weights": "lowrank:19"}}, 'layer "gemm": its rank is at most 19'),
        (
            {"gemm": {"weights": "int4", "compute": "int8"}},
            'layer "gemm": int8 activations cannot multiply int4',
        ),
        ({"gemm": {"accumulate": "f16"}}, 'layer "gemm": sums in f16 need'),
        ({"gemm": {"compute": "int8", "range": [1, 0]}}, "layers.gemm.range: it is not"),
        (
            {"gemm": {"compute": "int8", "means": "1 2"}},
            'layer "gemm": it has 64 input channels, and 2 means',
        ),
        ({"gemm": {"compute": "int8", "means": "1, 2"}}, "layers.gemm.means: it is not numbers"),
        ({"gemm": {"range": [0, 1]}}, 'layer "gemm": a range is for int8'),
    ],
)
def test_a_wrong_entry_is_named(model, tmp_path, entry, cause):
    assert cause in refusal(
        "compile", model, "-o", tmp_path / "pkg", "--plan", write_plan(tmp_path, layers=entry)
    )


@pytest.mark.parametrize("form", ["", "int8:7", "int8:24", "lowrank", "lowrank:0", "f16:32", "mxfp4:16"])
def test_a_wrong_form_is_a_wrong_call(model, tmp_path, form):
    assert "is not a form" in refusal("compile", model, "-o", tmp_path / "pkg", "--weights", form, status=2)


def test_weights_that_are_not_finite_have_no_scale(tmp_path):
    model = write_model(tmp_path / "model.onnx", NETWORK, **WEIGHTS | {"v": WEIGHTS["v"] * np.inf})
    cause = refusal("compile", model, "-o", tmp_path / "pkg", "--weights=int8")
    assert 'layer "gemm": its weights are not all finite' in cause


# Sums of whole tiles, with ragged rows and columns.
DEEP = """(float[n, 64, 5, 7] image, float[n, 128] a) => (float[n, 40, 5, 7] y, float[n, 100] p) {
    x = Relu(image)
    [conv] c = Conv<pads = [1, 1, 1, 1]>(x, filters)
    y = Neg(c)
    [matmul] p = MatMul(a, w)
}"""
DEEP_WEIGHTS = {"filters": normal(40, 64, 3, 3), "w": normal(128, 100, seed=1)}


def deep_feed(n):
    return {"image": normal(n, 64, 5, 7, seed=2), "a": normal(n, 128, seed=3)}


def on_both(**entry):
    return {"conv": entry, "matmul": entry}


@pytest.mark.parametrize(
    "entry", [{"compute": "int8", "range": [0, 4]}, {"compute": "int8"}, {"compute": "bf16"}]
)
def test_blocks_for_a_matrix_unit_give_what_register_tiles_do(tmp_path, entry):
    model = write_model(tmp_path / "model.onnx", DEEP, **DEEP_WEIGHTS)
    plan = write_plan(tmp_path, layers=on_both(**entry))
    tiles = compiled(model, "--plan", plan, "--option=matrix unit=0")
    blocks = compiled(model, "--plan", plan, "--option=matrix unit=1")
    kernels = report("inspect", tmp_path / "pkg")["kernels"]
    assert sum(kernel["options"].get("matrix unit", 0) for kernel in kernels) == 2
    for n in (1, 35):
        assert_all_close(blocks.run(None, deep_feed(n)), tiles.run(None, deep_feed(n)))


@pytest.mark.parametrize(
    ("cpu", "entry", "feature"),
    [
        ("sapphirerapids", {"compute": "int8"}, "amx-int8"),
        ("sapphirerapids", {"compute": "bf16"}, "amx-bf16"),
        ("sapphirerapids", {"compute": "f16", "accumulate": "f16"}, "avx512fp16"),
        ("znver4", {"compute": "bf16"}, "avx512bf16"),
        ("znver4", {"compute": "int8"}, "avx512vnni"),
        ("cortex-a76", {"compute": "int8"}, "dotprod"),
        ("cortex-a76", {"compute": "f16", "accumulate": "f16:32"}, "fullfp16"),
    ],
)
def test_a_package_needs_the_extension_that_it_uses(tmp_path, cpu, entry, feature):
    model = write_model(tmp_path / "model.onnx", DEEP, **DEEP_WEIGHTS)
    triple = "aarch64-linux-gnu" if cpu.startswith("cortex") else "x86_64-linux-gnu"
    flags = [
        "--cpu",
        cpu,
        "--triple",
        triple,
        "--dim=n=32",
        "--plan",
        write_plan(tmp_path, layers=on_both(**entry)),
    ]
    assert report("inspect", model, *flags)["code"]["modules"][0]["features"][-1] == feature


@pytest.mark.parametrize("flags", [["--cpu=x86-64-v3"], []])
@pytest.mark.parametrize(("accumulate", "total"), [("f32", 8192), ("f16", 2 * 2048), ("f16:64", 8192)])
def test_sums_in_float16_stop_growing_unless_they_are_blocked(tmp_path, flags, accumulate, total):
    """2048 + 1 is 2048 in float16, and a processor keeps one sum for even steps and one for odd."""
    graph = "(float[1, 8192] x) => (float[1, 16] y) { y = MatMul(x, w) }"
    model = write_model(tmp_path / "model.onnx", graph, w=np.ones((8192, 16), np.float32))
    session = compiled(model, "--compute=f16", "--accumulate", accumulate, *flags)
    assert (session.run(None, {"x": np.ones((1, 8192), np.float32)})[0] == total).all()
    assert [layer["accumulate"] for layer in layers_of(model).values()] == [accumulate]


@pytest.mark.parametrize(("accumulate", "total"), [("f16", 2048), ("f16:64", 8192)])
def test_sums_in_float16_on_opencl(tmp_path, accumulate, total):
    graph = "(float[16, 8192] x) => (float[16, 16] y) { y = MatMul(x, w) }"
    model = write_model(tmp_path / "model.onnx", graph, w=np.ones((8192, 16), np.float32))
    one_slice = ["--option=rows=64", "--option=columns=64", "--option=slices=1"]
    session = compiled(model, "--compute=f16", "--accumulate", accumulate, "--target=opencl", *one_slice)
    assert (session.run(None, {"x": np.ones((16, 8192), np.float32)})[0] == total).all()


@pytest.mark.parametrize(("accumulate", "target"), [("f16", "cpu"), ("f16:128", "cpu"), ("f16:32", "opencl")])
def test_small_whole_numbers_sum_exactly_in_float16(tmp_path, accumulate, target):
    weights, inputs = ({name: value.round() for name, value in each.items()} for each in (WEIGHTS, feed(7)))
    model = write_model(tmp_path / "model.onnx", NETWORK, **weights)
    session = compiled(model, "--compute=f16", "--accumulate", accumulate, "--target", target)
    assert_all_close(session.run(None, inputs), expected(tmp_path, weights, inputs))


@pytest.mark.parametrize("half", ["f16", "bf16"])
def test_the_whole_model_in_16_bits_on_the_cpu(tmp_path, half):
    graph = "(float[n, 48] x) => (float[n, 20] y) { h = MatMul(x, first) r = Relu(h) y = MatMul(r, second) }"
    weights = {"first": normal(48, 33), "second": normal(33, 20, seed=1)}
    x = dequantised(normal(9, 48, seed=2), half)
    session = compiled(write_model(tmp_path / "model.onnx", graph, **weights), "--compute", half)
    hidden = dequantised(np.maximum(x @ dequantised(weights["first"], half), 0), half)
    assert_close(session.run(None, {"x": x})[0], hidden @ dequantised(weights["second"], half))


@pytest.mark.parametrize(
    ("flag", "most"),
    [("--compute=f16", 2e-3), ("--compute=bf16", 2e-2), ("--compute=int8", 3e-2), ("--weights=int8", 2e-2)],
)
def test_a_decoder_keeps_its_cache_and_shares_its_weights(tmp_path, flag, most):
    graph = """(float[1, new, 64] x, float[1, past, 64] past_0)
               => (float[?, ?, 64] y, float[?, ?, 64] present_0) {
        q = MatMul(x, w)
        present_0 = Concat<axis = 1>(past_0, q)
        keys = Transpose<perm = [0, 2, 1]>(present_0)
        scores = MatMul(q, keys)
        weights = Softmax(scores)
        y = MatMul(weights, present_0)
    }"""
    model = write_model(tmp_path / "model.onnx", graph, w=normal(64, 64, scale=0.02))
    session, past = compiled(model, "--kv-cache", flag), np.zeros((1, 0, 64), np.float32)
    for count in (21, 1, 1):
        x = normal(1, count, 64, seed=past.shape[1])
        wanted, past = reference_session(model).run(None, {"x": x, "past_0": past})
        assert 0 < np.linalg.norm(session.run(None, {"x": x})[0] - wanted) < most * np.linalg.norm(wanted)
    assert report("inspect", tmp_path / "pkg")["memory"]["weight_bytes"] <= 64 * 64 * 2


@pytest.mark.parametrize("form", ["int4", "int8:64", "int4:affine", "mxfp4"])
def test_a_sum_that_is_no_longer_than_a_block(tmp_path, form):
    graph = "(float[n, 27] x) => (float[n, 8] y) { y = MatMul(x, w) }"
    session = compiled(write_model(tmp_path / "model.onnx", graph, w=normal(27, 8)), "--weights", form)
    x = normal(3, 27, seed=1)
    assert_close(session.run(None, {"x": x})[0], x @ dequantised(normal(27, 8).T, form).T)


def test_bfloat16_rounds_an_input_that_has_many_rows(tmp_path):
    graph = "(float[n, 64] x) => (float[n, 32] y) { y = MatMul(x, w) }"
    session = compiled(write_model(tmp_path / "model.onnx", graph, w=normal(64, 32)), "--compute=bf16")
    x = normal(20, 64, seed=1)
    assert_close(session.run(None, {"x": x})[0], dequantised(x, "bf16") @ dequantised(normal(64, 32), "bf16"))
    flags = "--compute=bf16", "--cpu=sapphirerapids", "--triple=x86_64-linux-gnu"
    assert "amx-bf16" in report("inspect", tmp_path / "model.onnx", *flags)["code"]["modules"][0]["features"]


@pytest.mark.parametrize(
    "flags", [[], ["--cpu=x86-64-v2"], ["--random-options=1"], ["--random-options=2"], ["--target=c"]]
)
def test_float16_activations_are_widened_for_float32_sums(tmp_path, flags):
    weights, inputs = (
        {name: value.round() for name, value in each.items()} for each in (DEEP_WEIGHTS, deep_feed(11))
    )
    model = write_model(tmp_path / "model.onnx", DEEP, **weights)
    session = compiled(model, "--plan", write_plan(tmp_path, layers=on_both(compute="f16")), *flags)
    assert_all_close(session.run(None, inputs), expected(tmp_path, weights, inputs, DEEP))


def test_a_plan_can_stand_for_the_compute_flag(model, tmp_path):
    plan = write_plan(tmp_path, compute="f16", layers={"matmul": {"compute": "int8"}})
    compiled(model, "--plan", plan)
    assert [layer["compute"] for layer in layers_of(model).values()] == ["f16", "int8", "f16"]
    assert "compute: the plan computes in f16" in refusal("inspect", model, "--plan", plan, "--compute=bf16")


def test_a_models_own_cast_to_bytes_gets_exact_quotients(make_model, tmp_path):
    graph = """(uint8[n, 4] x) => (uint8[n, 8] y) <float divisor = {41}> {
        sums = MatMulInteger(x, w)  real = Cast<to = 1>(sums)
        part = Div(real, divisor)  y = Cast<to = 2>(part)
    }"""
    model = make_model(graph, w=np.ones((4, 8), np.int8))
    session = ingot.Session(ingot.compile(model, tmp_path / "package", flags=["--compute=bf16"]))
    [y] = session.run(None, {"x": np.uint8([[41, 0, 0, 0], [41, 41, 0, 0]])})
    assert y.tolist() == [[1] * 8, [2] * 8]
