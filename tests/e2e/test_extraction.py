"""An extracted kernel comes with its real values, and can replace itself."""

import json
import platform
import shutil

import numpy as np
import pytest

import ingot
from tests.support.command import ROOT, cli, execute, launches_of, refusal, report
from tests.support.models import assert_close, normal, write_model
from tests.support.options import compile_forcing
from tests.support.plan_models import (
    CONVOLUTION_WEIGHTS,
    CONVOLUTIONS,
    EXAMPLES,
    LAYER,
    ON_THE_CPU_ALONE,
    PRODUCT,
)
from tests.support.plans import write_plan
from tests.support.targets import every_target_for_own_kernels, needs_opencl

APART = "--option=merge=0"


def extract_all(folder, model, *flags, single=0):
    """Flags for a plan with the extracted entry of every launch. The first `single` are for one token."""
    package = compile_forcing(model, folder / "package", [*flags, APART])
    entries, written = [], []
    for number, kernel in enumerate(launches_of(package)):
        command = "inspect", package, "--kernel", kernel["id"], "--extract", folder / str(number)
        cli(*command, *(["--size=n=1"] if number < single else []))
        plan = json.loads((folder / f"{number}/plan.json").read_text())
        [entry] = plan["replacements"]
        for each in entry.get("kernels", [entry]):
            each["source"] = f"{number}\\{each['source']}"
        entry["files"] = {name: f"{number}/{file}" for name, file in entry.get("files", {}).items()}
        # The launches of one node come together, in the entry of each.
        if (entry["writes"], entry.get("when")) not in written:
            written.append((entry["writes"], entry.get("when")))
            entries.append(entry)
    return "--plan", write_plan(folder, **plan | {"replacements": entries})


def strings_in(value):
    if isinstance(value, dict | list):
        return [
            text
            for each in (value.values() if isinstance(value, dict) else value)
            for text in strings_in(each)
        ]
    return [value] if isinstance(value, str) else []


@every_target_for_own_kernels
def test_a_kernel_comes_with_its_signature_and_values(make_model, tmp_path, target):
    x, w = normal(5, 24), normal(24, 40, seed=1)
    np.save(tmp_path / "x.npy", x)
    package = ingot.compile(make_model(LAYER, w=w), tmp_path / "package", target=target)
    folder = tmp_path / "new/folder"
    signature = report("inspect", package, tmp_path / "x.npy", "--kernel=p", "--extract", folder)
    assert signature == json.loads((folder / "signature.json").read_text())
    assert signature["values"]["symbols"]["n"] == 5 and signature["values"]["tasks"] > 0
    buffers = {buffer["name"]: buffer for buffer in signature["buffers"]}
    assert buffers["out0"]["declaration"] == "out0: float32[n, 40]"
    assert buffers["const0"]["plain"] == "const0: float32[24, 40]"
    assert_close(np.load(folder / "in0.npy"), np.tanh(x))
    assert_close(np.load(folder / "out0.npy"), np.maximum(np.tanh(x) @ w, 0))
    panels = np.load(folder / "const0.npy")[0]
    assert np.array_equal(panels.transpose(1, 0, 2).reshape(24, -1)[:, :40], w)


@every_target_for_own_kernels
def test_every_kernel_can_replace_itself(make_model, tmp_path, target):
    model, flags = make_model(LAYER, w=normal(24, 40)), (f"--target={target}", "--shape=x=the batch,24")
    checked = report("check", model, *flags, *extract_all(tmp_path, model, *flags), "--size=the batch=7")
    assert checked["passed"] and len(checked["replacements"]) == 2
    assert all(
        each["ran"] and each["seconds"] > 0 and each["generated_seconds"] > 0
        for each in checked["replacements"]
    )


@pytest.mark.parametrize(
    ("target", "name"),
    [
        *(("cpu", name) for name in EXAMPLES),
        *(
            pytest.param("opencl", name, marks=needs_opencl)
            for name in EXAMPLES
            if name not in ON_THE_CPU_ALONE
        ),
    ],
)
def test_unusual_kernels_can_replace_themselves(tmp_path, target, name):
    example = EXAMPLES[name]
    model, flags = example.write(tmp_path), [f"--target={target}", *example.flags]
    single = len(launches_of(model, *flags, APART)) // 2 if name == "one token" else 0
    plan = extract_all(tmp_path, model, *flags, single=single)
    checked = report("check", model, *flags, *plan, *example.checking)
    assert checked["passed"] and sum(each["ran"] for each in checked["replacements"]) >= (
        single or len(checked["replacements"])
    )
    assert "hand-written" in {
        kernel["generator"] for kernel in report("inspect", model, *flags, *plan)["kernels"]
    }


@pytest.mark.parametrize(
    "flags",
    [
        ["--cpu=x86-64-v2"],
        ["--dim=n=3", "--dim=h=13", "--dim=w=18"],
        ["--dim=n=1:4"],
        ["--shape=x=2,3,rows,16"],
        ["--option=winograd=2", "--option=rows=2"],
        ["--compute=bf16", "--max-error=0.05"],
    ],
    ids=" ".join,
)
def test_an_extracted_plan_holds_under_other_flags(extracted_network, flags):
    if "--cpu=x86-64-v2" in flags and platform.machine() != "x86_64":
        pytest.skip("it names an x86 processor")
    model, plan = extracted_network
    checked = report("check", model, *plan, *flags)
    assert checked["passed"] and len(checked["replacements"]) == len(
        json.loads(plan[1].read_text())["replacements"]
    )
    assert all(each["ran"] for each in checked["replacements"])


@pytest.fixture(scope="module")
def extracted_network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    model = write_model(folder / "model.onnx", CONVOLUTIONS, **CONVOLUTION_WEIGHTS)
    return model, extract_all(folder, model)


def test_an_extracted_plan_is_short_and_speaks_of_the_model(extracted_network):
    plan = json.loads(extracted_network[1][1].read_text())
    tensors = {name for entry in plan["replacements"] for name in entry["writes"].values()}
    assert plan["format_version"] == 2 and {"r", "y"} <= tensors <= set("abrcmgfy")
    formulas = [text for text in strings_in(plan["replacements"]) if ": " not in text]
    assert max(map(len, strings_in(plan["replacements"]))) <= 140
    assert max(map(len, formulas)) <= 70 and not any("#" in text for text in formulas)


def test_a_kernel_for_one_token_reads_a_cache_of_several_heads(tmp_path):
    example = EXAMPLES["one token"]
    model = example.write(tmp_path)
    cli("inspect", model, *example.flags, "--kernel=s#2", "--size=n=1", "--extract", tmp_path / "kernel")
    packages = (
        ingot.compile(model, tmp_path / str(len(plan)), flags=[*example.flags, *plan])
        for plan in ([], ["--plan", str(tmp_path / "kernel/plan.json")])
    )
    usual, replaced = map(ingot.Session, packages)
    for seed, count in enumerate([3, 1, 1]):
        feed = {"x": normal(1, 2, count, 16, seed=seed)}
        assert_close(replaced.run(["y"], feed)[0], usual.run(["y"], feed)[0])


def test_a_kernel_is_for_the_values_that_const_gave(make_model, tmp_path):
    model = make_model("(float[n] x, float[1] k) => (float[n] y) { y = Mul(x, k) }")
    for value in (2, 3):
        np.save(tmp_path / f"{value}.npy", np.float32([value]))
    cli("inspect", model, f"--const=k={tmp_path}/2.npy", "--kernel=y", "--extract", tmp_path / "kernel")
    command = "inspect", model, "--plan", tmp_path / "kernel/plan.json"
    cli(*command, f"--const=k={tmp_path}/2.npy")
    assert "other values of --const" in refusal(*command, f"--const=k={tmp_path}/3.npy")


def test_the_layout_of_packed_bytes_is_readable(make_model, tmp_path):
    graph = "(uint8[1, 8, 9, 9] x) => (int32[] y) { y = ConvInteger(x, w) }"
    model = make_model(graph, w=normal(16, 8, 3, 3, scale=20).clip(0, 63).astype(np.uint8))
    plan = extract_all(tmp_path, model)
    assert max(map(len, strings_in(json.loads(plan[1].read_text())["replacements"]))) <= 140
    assert report("check", model, *plan)["passed"]


def test_float16_weights_keep_their_names(make_model, tmp_path):
    graph = "(float16[n, 24] x) => (float16[n, 40] y) { p = MatMul(x, w) y = Add(p, b) }"
    model = make_model(graph, w=normal(24, 40).astype(np.float16), b=normal(40).astype(np.float16))
    cli("inspect", model, "--kernel=p", "--extract", tmp_path / "kernel")
    [entry] = json.loads((tmp_path / "kernel/plan.json").read_text())["replacements"]
    assert set(entry["reads"].values()) == {"x", "w", "b"} and "files" not in entry
    assert report("check", model, "--plan", tmp_path / "kernel/plan.json")["passed"]


def test_folded_weights_come_as_files_that_are_for_one_model(extracted_network):
    model, (_, file) = extracted_network
    plan = json.loads(file.read_text())
    assert any(entry["files"] for entry in plan["replacements"])
    del plan["model"]
    file.with_name("anonymous.json").write_text(json.dumps(plan))
    assert 'must name its "model"' in refusal("inspect", model, "--plan", file.with_name("anonymous.json"))


def test_a_kernel_for_pinned_sizes_runs_at_those_alone(make_model, tmp_path):
    model = make_model(LAYER, w=normal(24, 40))
    plan = extract_all(tmp_path, model, "--dim=n=4")
    for n in (4, 5):
        checked = report("check", model, *plan, f"--size=n={n}")
        assert checked["passed"] and [each["ran"] for each in checked["replacements"]] == [n == 4] * 2
    assert (
        "is left out: no call that reaches it has n == 4" in cli("inspect", model, *plan, "--dim=n=5").stderr
    )


def test_a_step_of_a_recurrent_node_comes_without_a_plan(make_model, tmp_path):
    graph = "(float[n, 1, 4] x) => (float[n, 1, 1, 4] y) { y = RNN<hidden_size = 4>(x, w, r) }"
    model = make_model(graph, w=normal(1, 4, 4), r=normal(1, 4, 4))
    notes = [
        cli("inspect", model, "--kernel", kernel["id"], "--extract", tmp_path / str(k)).stderr
        for k, kernel in enumerate(report("inspect", model)["kernels"])
    ]
    k = next(k for k, note in enumerate(notes) if "there is no plan.json for this launch" in note)
    assert (tmp_path / f"{k}/kernel.c").exists() and not (tmp_path / f"{k}/plan.json").exists()


@pytest.mark.parametrize(
    "flags",
    [
        ["--compute=f16", "--accumulate=f16"],
        ["--compute=bf16", "--option=matrix unit=1"],
    ],
)
def test_products_of_narrow_factors_can_replace_themselves(make_model, tmp_path, flags):
    model = make_model(PRODUCT, w=normal(64, 40))
    checked = report(
        "check", model, *flags, *extract_all(tmp_path, model, *flags), "--size=n=35", "--max-error=0.05"
    )
    assert checked["passed"] and all(each["ran"] and each["error"] < 1e-3 for each in checked["replacements"])


def test_a_kernel_for_amx_comes_as_c_that_needs_none(make_model, tmp_path):
    model = make_model(
        "(uint8[32, 64] x) => (int32[32, 64] y) { y = MatMulInteger(x, w) }",
        # Without VNNI, ONNX Runtime saturates the sum of two larger products.
        w=normal(64, 64, scale=20).clip(-63, 63).astype(np.int8),
    )
    cli(
        "inspect",
        model,
        "--cpu=sapphirerapids",
        "--triple=x86_64-linux-gnu",
        "--kernel=y",
        "--extract",
        tmp_path / "kernel",
    )
    assert json.loads((tmp_path / "kernel/signature.json").read_text())["options"]["matrix unit"] == 1
    assert report("check", model, "--plan", tmp_path / "kernel/plan.json")["passed"]


def test_an_extracted_plan_keeps_the_forms_of_the_layers(make_model, tmp_path):
    model = make_model(LAYER, w=normal(24, 40))
    cli(
        "compile",
        model,
        "-o",
        tmp_path / "package",
        "--plan",
        write_plan(tmp_path, layers={"p": {"weights": "int8"}}),
    )
    cli("inspect", tmp_path / "package", "--kernel=p", "--extract", tmp_path / "kernel")
    assert json.loads((tmp_path / "kernel/plan.json").read_text())["layers"] == {"p": {"weights": "int8"}}
    [checked] = report("check", model, "--plan", tmp_path / "kernel/plan.json", "--max-error=0.05")[
        "replacements"
    ]
    assert checked["ran"] and checked["error"] < 1e-5


@pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not on PATH")
def test_ptx_with_tensor_maps_is_extracted_and_put_back_without_a_gpu(make_model, tmp_path):
    graph = "(float[256, 256] x) => (float[256, 256] y) { t = Tanh(x) y = MatMul(t, w) }"
    model, flags = (
        make_model(graph, w=normal(256, 256)),
        ["--target=cuda", "--compute=f16", "--option=engine=2"],
    )
    plan = extract_all(tmp_path, model, *flags)
    assert any("tensor_maps" in entry for entry in json.loads(plan[1].read_text())["replacements"])
    package = ingot.compile(model, tmp_path / "replaced", flags=[*flags, *map(str, plan)])
    [module] = report("inspect", package)["code"]["modules"]
    assert execute("ptxas", "-arch=sm_90a", package / module["file"], "-o", tmp_path / "cubin").stderr == ""


def test_what_cannot_be_extracted_is_refused(digits_package, make_model, tmp_path):
    command = ("inspect", digits_package, "--extract", tmp_path / "folder")
    assert 'no launch "/7/Conv"' in refusal(*command, "--kernel=/7/Conv")
    branching = make_model("""(float[n] x) => (float[n] y) <int64 nine = {9}> {
        count = Size(x) many = Greater(count, nine)
        y = If(many) <then_branch = a () => (float[n] t) { t = Neg(x) },
                      else_branch = b () => (float[n] e) { e = Abs(x) }>
    }""")
    assert "does not run for these inputs" in refusal(
        "inspect", branching, *command[2:], "--kernel=t", "--size=n=2"
    )
    assert "--kernel" in refusal(*command, status=2)
    assert not (tmp_path / "folder").exists()
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/kernel.c").write_text("my edits")
    assert "is not empty" in refusal(*command, "--kernel=/3/Conv")
    first = report("inspect", ROOT / "tests/compatibility/v1")["kernels"][0]["id"]
    assert "is missing" in refusal("inspect", ROOT / "tests/compatibility/v1", "--kernel", first)
