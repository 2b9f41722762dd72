"""The README's command and examples/decoder, on a published model."""

import os
import sys
from pathlib import Path

import pytest

import ingot
from tests.support.command import ROOT, THIS_PYTHON_FIRST, cli, execute
from tests.support.models import recipe
from tests.support.peer_decoder import PeerDecoder

EXAMPLE = ROOT / "examples/decoder"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    model = Path(recipe("smollm2_genai"), "model.onnx")
    return ingot.compile(model, tmp_path_factory.mktemp("decoder"), kv_cache=True, name="decoder")


@pytest.mark.parametrize(
    ("name", "prompt", "word"),
    [
        ("smollm2_genai", "What is the capital of France?", "Paris"),
        (
            "t5_small_optimum",
            "translate English to German: The house is wonderful.",
            "Das Haus ist wunderbar.",
        ),
    ],
)
def test_a_folder_becomes_text(name, prompt, word):
    assert word in cli("generate", recipe(name), "--prompt", prompt, env=THIS_PYTHON_FIRST).stdout


def test_the_chat_answers_as_the_command_does(package):
    turns = "What is the capital of France?\nAnd of Italy?\n"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    answers = execute(sys.executable, EXAMPLE / "chat.py", package, input=turns, env=environment).stdout
    assert "Rome" in answers
    assert answers.split() == cli("generate", package, input=turns, env=THIS_PYTHON_FIRST).stdout.split()


def test_the_cpp_program_finishes_a_sentence(package, tmp_path):
    the_capital_of_france_is = [504, 3575, 282, 4649, 314]
    execute("cmake", "-S", EXAMPLE, "-B", tmp_path, "-G", "Ninja", f"-DPACKAGE={package}")
    execute("cmake", "--build", tmp_path)
    tokens = execute(tmp_path / "generate", package, 4, *the_capital_of_france_is).stdout.split()
    assert len(tokens) == 4
    peer = PeerDecoder(Path(recipe("smollm2_genai"), "model.onnx"), head_width=64)
    peer.assert_greedy(the_capital_of_france_is, list(map(int, tokens)), 0.1)
