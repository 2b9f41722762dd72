"""examples/web, as a visitor uses it."""

import re
import shutil
from pathlib import Path

import pytest

from examples.web import serve
from tests.support.command import ROOT, execute
from tests.support.models import normal, recipe, write_model

STROKES = {
    "7": [(60, 50), (190, 50), (110, 215)],
    "0": [(128, 40), (80, 80), (72, 150), (110, 215), (160, 200), (184, 130), (170, 60), (128, 40)],
    "1": [(130, 40), (128, 215)],
}


def visit(page, folder, target):
    tab = page.page.context.browser.new_page(viewport={"width": 1000, "height": 560})
    tab.set_default_timeout(120_000)
    tab.goto(page.url(folder / "index.html"))
    if target != "wasm":
        tab.select_option("#target", target)
        tab.wait_for_url(f"**target={target}")
    tab.locator("#digit-status", has_text="Ready").wait_for()
    return tab


def draw(tab, digit):
    tab.click("#clear")
    corner = tab.locator("#pad").bounding_box()
    for number, (x, y) in enumerate(STROKES[digit]):
        tab.mouse.move(corner["x"] + x, corner["y"] + y)
        if number == 0:
            tab.mouse.down()
    tab.mouse.up()
    return tab.locator("#digit", has_text=re.compile(r"\d")).text_content()


def search(tab, words, expected):
    tab.fill("#query", words)
    tab.locator("#matches li:first-child", has_text=expected).wait_for()
    return float(tab.text_content("#matches li span"))


def copy_of_page(folder, encoder, vocabulary):
    page = shutil.copytree(ROOT / "examples/web", folder / "page", ignore=shutil.ignore_patterns("packages"))
    serve.compile_packages(page, encoder, vocabulary)
    return page


@pytest.fixture(scope="module")
def with_word_counts(tmp_path_factory):
    """Its encoder only looks tokens up, so sentences match by the words that they share."""
    folder = tmp_path_factory.mktemp("example")
    pieces = ["[UNK]", "[CLS]", "[SEP]", "the", "night", "train", "vienna", "tele", "##scope", "planet", "."]
    (folder / "vocab.txt").write_text("\n".join(pieces))
    ports = ", ".join(f"int64[b, s] {name}" for name in ("input_ids", "attention_mask", "token_type_ids"))
    table = normal(len(pieces), 64)
    table[:3] *= 0.01
    graph = f"({ports}) => (float[b, s, 64] states) {{ states = Gather(table, input_ids) }}"
    return copy_of_page(
        folder, write_model(folder / "encoder.onnx", graph, table=table), folder / "vocab.txt"
    )


@pytest.mark.parametrize("target", ["wasm", "webgpu"])
def test_it_reads_digits_and_searches(page, with_word_counts, target):
    with visit(page, with_word_counts, target) as tab:
        assert [draw(tab, digit) for digit in STROKES] == list(STROKES)
        assert search(tab, "NIGHT train, Viénna", "train to Vienna") > 0.5
        assert search(tab, "telescope", "distant planet") > 0.5
        assert ("WebGPU" if target == "webgpu" else "thread") in tab.text_content("#search-status")


@pytest.mark.long
@pytest.mark.parametrize("target", ["wasm", "webgpu"])
def test_minilm_finds_a_meaning_in_other_words(page, target, tmp_path):
    download = (
        f"import huggingface_hub; print(huggingface_hub.hf_hub_download('{serve.MINILM}', 'vocab.txt'))"
    )
    vocabulary = Path(execute(ROOT / "dev", "python", "-c", download).stdout.strip())
    with visit(page, copy_of_page(tmp_path, recipe("minilm"), vocabulary), target) as tab:
        assert search(tab, "my wifi is broken", "Restart the router") > 0.3
        assert draw(tab, "7") == "7"
        tab.screenshot(path=tmp_path / "page.png")
