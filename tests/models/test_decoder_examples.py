"""examples/decoder, as its README runs it."""

import os

import pytest

import ingot
from tests.support.command import ROOT, execute
from tests.support.models import recipe

EXAMPLE = ROOT / "examples/decoder"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return ingot.compile(recipe("smollm2"), tmp_path_factory.mktemp("decoder"), kv_cache=True, name="decoder")


def test_the_chat_remembers_an_earlier_turn(package):
    turns = "My name is Ottoline.\nWhat is my name?\n"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    command = ROOT / "dev", "python", EXAMPLE / "chat.py", package, "--max-tokens", 40
    assert "Ottoline" in execute(*command, input=turns, env=environment).stdout.split("\n> ")[1]


def test_the_cpp_loop_finishes_a_sentence(package, tmp_path):
    the_capital_of_france_is, paris = [504, 3575, 282, 4649, 314], "7042"
    execute("cmake", "-S", EXAMPLE, "-B", tmp_path, "-G", "Ninja", f"-DPACKAGE={package}")
    execute("cmake", "--build", tmp_path)
    tokens = execute(tmp_path / "generate", package, 4, *the_capital_of_france_is).stdout.split()
    assert len(tokens) == 4 and tokens[0] == paris
