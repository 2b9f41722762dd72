"""--target wasm and --target webgpu, as a page and Node import them."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import ingot
from benchmarks.web import hosts
from benchmarks.web.hosts import ScriptError, WebSession
from tests.support import small_networks
from tests.support.command import DIGITS, ROOT, execute, refusal
from tests.support.language_model import PROMPTS, LanguageModel
from tests.support.models import assert_close, normal, recipe, reference_session, write_model
from tests.support.onnx_cases import compile_case
from tests.support.peer_decoder import PeerDecoder

USES = Path(__file__).with_name("uses.mjs")


def use(host, name, package):
    return host.call(USES, name, host.url(package / "index.mjs"))


def compile_graph(graph, folder, target, *flags, **weights):
    model = write_model(folder / "model.onnx", graph, **weights)
    return ingot.compile(model, folder / "package", target=target, flags=flags)


@pytest.mark.every(41)
def test_case_in_node(case, node, tmp_path):
    compiled = compile_case(case, tmp_path / "package", "--target=wasm")
    with WebSession(node, compiled.package) as session:
        compiled.assert_outputs(session.run(compiled.feed, compiled.dtypes))


@pytest.mark.every(97)
def test_case_on_a_pages_gpu(case, page, tmp_path):
    try:
        compiled = compile_case(case, tmp_path / "package", "--target=webgpu")
    except ingot.CompileError as error:
        assert "float64" in str(error)
        pytest.skip("WebGPU has no float64")
    with WebSession(page, compiled.package) as session:
        compiled.assert_outputs(session.run(compiled.feed, compiled.dtypes))


@pytest.mark.parametrize(
    "network", [small_networks.convolutional, small_networks.recurrent, small_networks.transformer]
)
def test_networks_at_free_sizes(network, place, tmp_path):
    target, host = place
    model, feed_of = network(tmp_path / "model.onnx")
    with WebSession(host, ingot.compile(model, tmp_path / "package", target=target), threads=2) as session:
        for size in 5, 1:
            feed = feed_of(size, size)
            assert_close(session.run(feed)[0], reference_session(model).run(None, feed)[0])


def test_bytes_multiply_exactly(place, tmp_path):
    target, host = place
    random = np.random.default_rng(0)
    x, weights = random.integers(0, 256, (9, 70), np.uint8), random.integers(-128, 128, (70, 21), np.int8)
    x[0], weights[:, 0] = 255, -128
    graph = "(uint8[n, 70] x) => (int32[n, 21] y) { y = MatMulInteger(x, w) }"
    with WebSession(host, compile_graph(graph, tmp_path, target, w=weights)) as session:
        np.testing.assert_array_equal(session.run({"x": x})[0], np.int32(x) @ np.int32(weights))


def test_a_session_describes_itself_and_its_progress(place, digits):
    target, host = place
    package = digits(f"--target={target}")
    seen = use(host, "describe", package)
    assert seen["inputMetadata"] == [
        {"name": "image", "type": "float32", "shape": ["batch", 1, 8, 8], "isOptional": False, "labels": []}
    ]
    assert (seen["outputNames"], seen["threads"]) == (["probabilities"], 2 if target == "wasm" else 1)
    loaded = [step["loaded"] for step in seen["progress"]]
    assert loaded == sorted(set(loaded)) and len(loaded) >= 3
    assert loaded[-1] == seen["progress"][0]["total"] > (package / "weights.bin").stat().st_size
    assert seen["afterRelease"] == "IngotError INVALID_ARGUMENT: it has been released"


def test_a_page_that_is_not_isolated_has_one_thread(page, digits):
    isolated = page.page.url
    plain = hosts.Page(page.page, page.origin.removesuffix("/isolated"), page.folders)
    try:
        page.page.goto(f"{plain.origin}/")
        assert use(plain, "describe", digits("--target=wasm"))["threads"] == 1
    finally:
        page.page.goto(isolated)


def test_mistakes_are_named_and_spoil_nothing(node, digits):
    seen = use(node, "misuse", digits("--target=wasm"))
    assert [failure.removeprefix("IngotError ") for failure in seen["failures"]] == [
        'BAD_INPUT: input "image" is missing',
        'BAD_INPUT: the model has no input "other"; it has "image"',
        'BAD_INPUT: the model has no output "other"; it has "probabilities"',
        'BAD_INPUT: input "image" is float32, so its data must be a Float32Array, not Float64Array',
        'BAD_INPUT: input "image" has 63 elements, and dims [1,1,8,8] need 64',
        'BAD_INPUT: input "image": axis 2 has size 9, but the model takes 8',
        "BAD_INPUT: the tensor is int32, which cannot hold 1099511627776",
        "INVALID_ARGUMENT: the length must be a whole number, not 1.5",
        "INVALID_ARGUMENT: the seed must be a number, not of type string",
        "BAD_PACKAGE: the package cannot generate; compile a decoder with --kv-cache",
    ]
    assert seen["dims"] == [1, 10]


def test_calls_take_turns_and_keep_their_outputs(place, digits):
    target, host = place
    [expected] = reference_session(DIGITS).run(None, {"image": np.full((1, 1, 8, 8), 0.25, np.float32)})
    results = use(host, "runAtOnce", digits(f"--target={target}"))
    assert [result["dims"] for result in results] == [[300, 10], [1, 10], [0, 10], [7, 10]]
    for result in results[0], results[1], results[3]:
        assert_close(np.float32([result["last"]]), expected)


@pytest.mark.parametrize(
    ("file", "contents", "cause"),
    [
        ("weights.bin", b"short", "is cut off"),
        ("weights.bin", None, "ENOENT"),
        ("schedule.bin", b"short", "is cut off"),
    ],
)
def test_a_damaged_package_is_named(node, digits, tmp_path, file, contents, cause):
    package = shutil.copytree(digits("--target=wasm"), tmp_path / "données")
    (package / file).write_bytes(contents) if contents else (package / file).unlink()
    failure = use(node, "load", package)
    assert "BAD_PACKAGE" in failure and file in failure and cause in failure


def test_a_bad_index_is_an_error_once(place, tmp_path):
    target, host = place
    graph = "(int64[n] at) => (float[n] y) { y = Gather(table, at) }"
    with WebSession(host, compile_graph(graph, tmp_path, target, table=np.float32([5, 6, 7]))) as session:
        for index in 3, 2**32 + 1:
            with pytest.raises(ScriptError, match="BAD_INPUT.*index"):
                session.run({"at": np.int64([0, index])})
        np.testing.assert_array_equal(session.run({"at": np.int64([2, -3])})[0], [7, 5])


def test_a_call_too_large_for_the_memory_is_an_error(node, tmp_path):
    graph = "(float[n, 1] x, float[1, m] y) => (float[n, m] z) { z = Add(x, y) }"
    with WebSession(node, compile_graph(graph, tmp_path, "wasm")) as session:
        for side in 23_170, 40_000, 100_000:
            with pytest.raises(ScriptError, match="OUT_OF_RESOURCES.*memory"):
                session.run({"x": normal(side + 1, 1), "y": normal(1, side)})
        assert session.run({"x": np.float32([[1]]), "y": np.float32([[2]])})[0] == 3


def test_state_stays_and_rewinds(place, tmp_path):
    target, host = place
    graph = """(float[n] x, float[t] past) => (float[1] y, float[u] present) {
        present = Concat<axis = 0>(past, x)
        y = ReduceSum(present)
    }"""
    package = compile_graph(graph, tmp_path, target, "--state=past=present")
    assert use(host, "keepState", package) == [[3, 6], [4, 10], [3, 31], [1, 5]]


def test_a_generator(place, tmp_path):
    target, host = place
    model = LanguageModel(layers=1).write(tmp_path / "model.onnx")
    entry = host.url(ingot.compile(model, tmp_path / "package", target=target, kv_cache=True) / "index.mjs")
    seen = host.call(USES, "generate", {"entry": entry, "prompts": PROMPTS[:3]})
    for prompt, row in zip(PROMPTS[:3], seen["rows"], strict=True):
        assert len(row) == 6
        PeerDecoder(model).assert_greedy(prompt, row)
    assert seen["streamed"] == seen["rows"][0][:3]
    assert seen["draws"][0] == seen["draws"][1] != seen["draws"][2]
    assert "BAD_INPUT" in seen["failure"] and "vocabulary" in seen["failure"]


def test_types_follow_the_model_whatever_its_names(tmp_path):
    graph = r"""(float[n] "a */ b\"", int64[n] __proto__) => (bool[n] "y`") {
        f = Cast<to = 1>(__proto__)
        "y`" = Less("a */ b\"", f)
    }"""
    compile_graph(graph, tmp_path, "wasm")
    (tmp_path / "app.mts").write_text("""import { createSession, Tensor } from "./package/index.mjs";
        const session = await createSession({ threads: 1 });
        const rest = { ["__proto__"]: new Tensor("int64", [1n]) };
        const outputs = await session.run({ 'a */ b"': { data: new Float32Array(1), dims: [1] }, ...rest });
        const bytes: Uint8Array = outputs["y`"].data;
        // @ts-expect-error
        await session.run({ 'a */ b"': { data: new Int32Array(1), dims: [1] }, ...rest }).catch(() => {});
        console.log(bytes[0]);""")
    execute("tsc", "--strict", "--module", "nodenext", "--target", "es2022", "app.mts", cwd=tmp_path)
    assert execute("node", tmp_path / "app.mjs").stdout == "1\n"


@pytest.mark.parametrize("flag", ["--embed", "--cpu=znver3", "--triple=x86_64-linux-gnu"])
def test_flags_of_native_packages_are_refused(flag, tmp_path):
    assert "does not apply" in refusal("compile", DIGITS, "-o", tmp_path / "package", "--target=wasm", flag)


@pytest.mark.long
def test_mobilenetv2(place, tmp_path):
    target, host = place
    model, feed = recipe("mobilenetv2", "--seeded"), {"image": normal(1, 3, 224, 224)}
    package = ingot.compile(model, tmp_path / "package", target=target)
    with WebSession(host, package, threads=2) as session:
        assert_close(session.run(feed)[0], reference_session(model).run(None, feed)[0])
    if target == "wasm":
        assert (
            sum(file.stat().st_size for file in [*package.rglob("*.wasm"), *package.rglob("*.mjs")]) < 400_000
        )


def test_the_manuals_example(tmp_path):
    [code] = re.findall(
        r"^```js app.mjs\n(.*?)^```", (ROOT / "docs/web.md").read_text(), re.MULTILINE | re.DOTALL
    )
    (tmp_path / "app.mjs").write_text(code)
    package = ingot.compile(DIGITS, tmp_path / "pkg", target="wasm")
    assert "[ 3, 10 ] Float32Array(30)" in execute("node", tmp_path / "app.mjs").stdout
    assert "musl" in (package / "web/NOTICES.txt").read_text()
