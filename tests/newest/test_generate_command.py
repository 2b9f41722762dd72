"""`ingot generate`, with a seeded model whose tokens are the words w0, w1 and so on."""

import json
import shutil

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import ingot
from tests.support.command import THIS_PYTHON_FIRST, cli, refusal
from tests.support.language_model import LanguageModel

TEMPLATE = """{% set marks = {'system': 'w3', 'user': 'w1', 'assistant': 'w2'} %}
{% for message in messages %}{{ marks[message.role] }} {{ message.content }} {% endfor %}w2"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modèle avec espace")
    LanguageModel().write(folder / "model.onnx")
    tokenizer = Tokenizer(models.WordLevel({f"w{k}": k for k in range(300)}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    (folder / "generation_config.json").write_text(json.dumps({"max_new_tokens": 5}))
    return folder


@pytest.fixture(scope="module")
def package(folder, tmp_path_factory):
    return ingot.compile(folder / "model.onnx", tmp_path_factory.mktemp("package"), kv_cache=True)


def answers(*arguments, **options):
    lines = cli("generate", *arguments, env=THIS_PYTHON_FIRST, **options).stdout.splitlines()
    return [[int(word[1:]) for word in line.split()] for line in lines]


def test_a_folder_answers_by_its_template_and_configuration(folder, package):
    expected = ingot.Generator(package).generate([[1, 70, 80, 2]], max_new_tokens=5)
    assert answers(folder, "--prompt", "w70 w80") == expected


def test_flags_reach_the_generator(package):
    settings = {
        "max_new_tokens": 9,
        "temperature": 2.0,
        "top_k": 9,
        "top_p": 0.9,
        "repetition_penalty": 1.5,
        "seed": 4,
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    [row] = ingot.Generator(package).generate([[70, 80]], **settings)
    assert answers(package, "--raw", "--prompt=w70 w80", *flags, f"--stop={row[6]}") == [
        row[: row.index(row[6])]
    ]


def test_each_line_is_a_turn(package):
    generator, start = ingot.Generator(package), [3, 9, 1, 70, 2]
    [first] = generator.generate([start])
    [second] = generator.generate([[*start, *first, 1, 80, 2]])
    assert answers(package, "--system=w9", input="w70\r\n\nw80") == [first, second]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--raw", "--prompt="], "the prompt is empty"),
        (["--prompt", "w5 " * 100], "the context holds 96"),
        (["--prompt=w5", "--top-p=2"], "top_p must be from 0 to 1"),
        (["--prompt=w5", "--target=cuda"], "--target=cuda needs an ONNX file"),
    ],
    ids=["empty", "long", "setting", "flag"],
)
def test_mistakes_are_named(package, flags, cause):
    assert cause in refusal("generate", package, *flags, env=THIS_PYTHON_FIRST)


def test_a_folder_that_lacks_something_says_what(folder, tmp_path):
    def cause():
        return refusal("generate", tmp_path, "--prompt=w5", env=THIS_PYTHON_FIRST)

    assert "has no ONNX files" in cause()
    shutil.copy(folder / "model.onnx", tmp_path)
    assert "has no tokenizer.json" in cause()
    (tmp_path / "tokenizer.json").write_text("{")
    assert "cannot read the tokenizer" in cause()
