"""What `ingot profile` counts, and the files that it writes. How long anything takes is not tested."""

import json
import os
import re

import onnx
import pytest

from tests.support.command import DIGITS, cli, report
from tests.support.mock_cuda import LIBRARY
from tests.support.models import normal, write_model
from tests.support.targets import needs_opencl

QUICKLY = ("--seconds", 0.01)
HOSTILE = "</script><img src=x>"
LAYERS = """(int64[n] ids) => (float[n, 16] y) {
    x = Gather(table, ids)
    normal = Softmax(x)
    hidden = MatMul(normal, first)
    y = MatMul(hidden, second)
}"""


def leaves_of(branch):
    if "kernel" in branch:
        return [branch]
    for metric in "ms", "flops", "bytes", "floor_ms":
        assert branch[metric] == pytest.approx(sum(child[metric] for child in branch["children"]))
    return [leaf for child in branch["children"] for leaf in leaves_of(child)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("profile")


@pytest.fixture(scope="module")
def profile(folder):
    path = write_model(
        folder / "model.onnx", LAYERS, table=normal(1000, 32), first=normal(32, 48), second=normal(48, 16)
    )
    model = onnx.load(path)
    for node, name in zip(
        model.graph.node, [HOSTILE, HOSTILE + "2", "/net/mlp/up/MatMul", "/net/mlp/down/MatMul"], strict=True
    ):
        node.name = name
    onnx.save(model, path)
    return report(
        "profile",
        path,
        "--size=n=10",
        *QUICKLY,
        "--trace",
        folder / "trace.json",
        "--html",
        folder / "page.html",
    )


def test_the_tree_follows_the_names_and_adds_up(profile):
    assert len(leaves_of(profile["tree"])) == len(profile["kernels"])
    mlp = profile["tree"]["children"][-1]
    assert (mlp["name"], [child["name"] for child in mlp["children"]]) == (
        "net/mlp",
        ["up/MatMul", "down/MatMul"],
    )


def test_work_is_counted_at_the_calls_sizes(profile):
    *lookup, up, down = leaves_of(profile["tree"])
    assert (up["flops"], up["bytes"]) == (2 * 10 * 32 * 48, 4 * (10 * 32 + 32 * 48 + 10 * 48))
    assert down["flops"] == 2 * 10 * 48 * 16
    assert 0 < sum(leaf["bytes"] for leaf in lookup) < 4 * 1000 * 32 / 10, (
        "only some rows of the table are read"
    )


def test_live_buffers_never_share_the_arena(profile):
    arena = profile["arena"]
    assert arena["bytes"] >= arena["peak_live_bytes"] >= 4 * 10 * (32 + 48)
    for launch in range(len(profile["kernels"])):
        live = sorted(
            (span["offset"], span["bytes"])
            for span in arena["buffers"]
            if span["first"] <= launch <= span["last"]
        )
        assert all(start + size <= later for (start, size), (later, _) in zip(live, live[1:], strict=False))


def test_the_trace_has_each_launch_inside_the_call(profile, folder):
    call, *launches = (
        event
        for event in json.loads((folder / "trace.json").read_text())["traceEvents"]
        if event["ph"] == "X"
    )
    assert [event["name"] for event in launches] == [kernel["id"] for kernel in profile["kernels"]]
    assert all(0 <= event["ts"] <= event["ts"] + event["dur"] <= call["dur"] for event in launches)


def data_in(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text())[1])


def test_the_page_stands_alone_and_keeps_names_as_text(profile, folder):
    page = folder / "page.html"
    assert not re.search(r"<img|<link|<script[^>]* src|https?://", page.read_text())
    data = data_in(page)
    assert HOSTILE in data["kernels"][0]["origins"]
    assert all("store" in data["sources"][kernel["function"]] for kernel in profile["kernels"])


@pytest.mark.parametrize("target", ["c", pytest.param("opencl", marks=needs_opencl)])
def test_a_package_of_source_gives_each_kernel_its_time_and_function(tmp_path, target):
    cli("compile", DIGITS, f"--target={target}", "-o", tmp_path / "package")
    cli("profile", tmp_path / "package", *QUICKLY, "--html", tmp_path / "page.html")
    data = data_in(tmp_path / "page.html")
    assert all(leaf["ms"] > 0 for leaf in leaves_of(data["tree"]))
    for kernel in data["kernels"]:
        source = data["sources"][kernel["function"]]
        assert re.findall(r"kernel_\d+", source) == [f"kernel_{kernel['function']}"]
        assert source.count("{") == source.count("}") > 0


def test_the_arena_of_residual_layers_has_no_gaps(make_model):
    layer = """a{0} = MatMul(x{0}, up)  b{0} = MatMul(a{0}, down)
               c{0} = MatMul(b{0}, half)  d{0} = MatMul(c{0}, back)"""
    layers = " ".join(f"{layer.format(k)}  x{k + 1} = Add(x{k}, d{k})" for k in range(4))
    shapes = {"up": (32, 128), "down": (128, 32), "half": (32, 96), "back": (96, 32)}
    weights = {name: normal(*shape, scale=0.1) for name, shape in shapes.items()}
    model = make_model(f"(float[n, 32] x0) => (float[n, 32] x4) {{ {layers} }}", **weights)
    arena = report("profile", model, "--size=n=10", *QUICKLY)["arena"]
    assert arena["bytes"] == arena["peak_live_bytes"]


def test_a_loops_turns_are_summed(make_model):
    model = make_model("""(float[100] x) => (float[100] y) {
        turns = Constant<value_int = 7>()
        y = Loop<body = turn(int64 i, bool go, float[100] v) => (bool again, float[100] w) {
            again = Identity(go)
            w = Mul(v, v)
        }>(turns, "", x)
    }""")
    assert re.search(r"pointwise .*\(7 runs\)", cli("profile", model, *QUICKLY).stdout)


@pytest.mark.skipif(not LIBRARY.exists(), reason="the mock driver needs cuda.h")
def test_a_gpu_gives_its_own_times_registers_and_source(tmp_path):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(LIBRARY.parent)}
    cli("profile", DIGITS, "--target=cuda", *QUICKLY, "--html", tmp_path / "page.html", env=environment)
    data = data_in(tmp_path / "page.html")
    assert {leaf["ms"] for leaf in leaves_of(data["tree"])} == {0.25}
    for kernel in data["kernels"]:
        assert kernel["properties"].get("registers") == (40 if kernel["runs"] else None)
        assert re.findall(r"\.entry (\w+)", data["sources"][kernel["function"]]) == [
            f"kernel_{kernel['function']}"
        ]


def test_the_report_leads_with_the_costliest_and_folds_the_rest(make_model):
    small = "".join(f'["/small{k}/Softmax"] s{k + 1} = Softmax<axis = {k % 2}>(s{k})  ' for k in range(60))
    model = make_model(
        f"""(float[2, 3] s0, float[512, 1024] x) => (s60, y) {{ {small}
        lifted = Relu(x)  ["/large/product"] z = MatMul(lifted, w)  y = Neg(z) }}""",
        w=normal(1024, 1024),
    )
    kernels, operators, tree, _ = cli("profile", model, *QUICKLY).stdout.split("\n\n")
    assert len(kernels.splitlines()) == 11 and kernels.splitlines()[1].split()[-1] == "MatMul"
    assert re.search(r"MatMul +1 kernel\n(.*\n)?.*Softmax +60 kernels", operators)
    assert len(tree.splitlines()) <= 40 and " more)" in tree
    assert "small59" in cli("profile", model, *QUICKLY, "--depth=2").stdout
