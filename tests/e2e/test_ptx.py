"""NVIDIA's assembler takes the PTX of every generator, and has no complaint."""

import re
import shutil

import numpy as np
import pytest

from tests.support.command import cli, execute, report
from tests.support.models import normal, write_model
from tests.support.options import compile_forcing

GRAPH = """(float[n, 3, 32, 32] x) => (float[n, 256, 64] y) <int64[3] shape = {0, 64, 256}> {
    stem = Conv<strides=[2, 2], pads=[1, 1, 1, 1]>(x, first)
    deep = Conv<pads=[1, 1, 1, 1]>(stem, second)
    spread = Conv<group=64, pads=[1, 1, 1, 1]>(deep, depthwise)
    keys = Reshape(spread, shape)
    tokens = Transpose<perm=[0, 2, 1]>(keys)
    scores = MatMul(tokens, keys)
    weights = Softmax(scores)
    attended = MatMul(weights, tokens)
    normed = LayerNormalization(attended, gain)
    y = Erf(normed)
}"""
WARPGROUPS = "--option=engine=2"
# Without samples, layers as small as these get no bytes.
SAMPLES = "--data=samples"


@pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not on PATH")
@pytest.mark.parametrize(
    ("flags", "older", "newer"),
    [
        ([], "fma.rn.f32", "fma.rn.f32"),
        (["--compute=tf32"], "k8.row.col.f32.tf32.tf32", "k8.row.col.f32.tf32.tf32"),
        (["--compute=bf16", "--option=engine=1"], "col.f32.bf16.bf16", "col.f32.bf16.bf16"),
        (["--compute=f16", WARPGROUPS], "col.f32.f16.f16", "k16.f32.f16.f16"),
        (["--compute=f16", "--accumulate=f16", WARPGROUPS], "col.f16.f16.f16", "k16.f16.f16.f16"),
        (["--compute=f16", "--accumulate=f16:256", WARPGROUPS], "col.f16.f16.f16", "k16.f16.f16.f16"),
        (["--compute=int8", SAMPLES, WARPGROUPS], "col.s32.u8.s8", "k32.s32.u8.s8"),
    ],
)
def test_ptx_assembles(flags, older, newer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "samples/0").mkdir(parents=True)
    np.save(tmp_path / "samples/0/x.npy", normal(2, 3, 32, 32))
    weights = {"first": normal(64, 3, 3, 3), "second": normal(64, 64, 3, 3), "depthwise": normal(64, 1, 3, 3)}
    model = write_model(tmp_path / "model.onnx", GRAPH, gain=normal(64), **weights)
    package = compile_forcing(model, tmp_path / "package", flags, target="cuda")
    for architecture, instruction in (("sm_80", older), ("sm_90a", newer)):
        source = package / f"kernels/model-{architecture}.ptx"
        assert execute("ptxas", f"-arch={architecture}", source, "-o", tmp_path / "cubin").stderr == ""
        assert instruction in source.read_text()


@pytest.mark.parametrize("target", ["cuda", "opencl"])
def test_a_small_gpu_gets_larger_tiles(make_model, target):
    model = make_model("(float[256, 256] a, float[256, 256] b) => (float[256, 256] y) { y = MatMul(a, b) }")

    def tile(*flags):
        options = report("inspect", model, f"--target={target}", *flags)["kernels"][-1]["options"]
        return options["rows"] * options["columns"]

    assert tile("--multiprocessors=2") > tile()


@pytest.mark.parametrize(("flag", "is_rough"), [("--compute=int8", True), ("--weights=int8", False)])
def test_what_is_about_to_become_bytes_is_approximated(make_model, tmp_path, flag, is_rough):
    graph = "(float[64, 128] x) => (float[64, 128] y) { a = MatMul(x, u)  b = Sigmoid(a)  y = MatMul(b, v) }"
    model = make_model(graph, u=normal(128, 128), v=normal(128, 128, seed=1))
    (tmp_path / "samples").mkdir()
    np.save(tmp_path / "samples/0.npy", normal(64, 128))
    samples = ["--data", tmp_path / "samples"] * is_rough
    cli("compile", model, "-o", tmp_path / "package", "--target=cuda", flag, *samples)
    [ptx] = (tmp_path / "package/kernels").glob("*sm_90a.ptx")
    assert ("rcp.approx" in ptx.read_text()) == is_rough


def test_a_byte_of_a_float_is_not_stored_from_its_register(tmp_path):
    graph = "(float[n] x) => (y) { a = Add(x, x)  bits = BitCast<to = 6>(a)  y = Cast<to = 2>(bits) }"
    cli(
        "compile",
        write_model(tmp_path / "model.onnx", graph, opset=26),
        "-o",
        tmp_path / "p",
        "--target=cuda",
    )
    ptx = (tmp_path / "p/kernels/model-sm_80.ptx").read_text()
    [register] = re.findall(r"st\.global\.b8\s+\S+ (%\w+);", ptx)
    assert re.search(rf"mov\.b32 {register},", ptx), "ptxas would store the number, converted"
