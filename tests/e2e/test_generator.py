"""ingot.Generator: ragged and continuous batches, and what it does with bad prompts."""

import functools
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot
from tests.support.command import DIGITS, ROOT, execute
from tests.support.language_model import PROMPTS, LanguageModel
from tests.support.models import normal, write_model
from tests.support.peer_decoder import PeerDecoder

KINDS = {
    "grouped": {},
    "plain": {"attention": "plain"},
    "unfused": {"attention": "unfused"},
    "hybrid": {"is_hybrid": True},
    "quantized": {"is_quantized": True},
}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Gives a kind of model, and its package."""

    @functools.cache
    def build(kind):
        folder = tmp_path_factory.mktemp(kind)
        model = LanguageModel(**KINDS[kind]).write(folder / "model.onnx")
        return model, ingot.compile(model, folder / "package", kv_cache=True, flags=["--verify"])

    return build


@pytest.fixture
def generator(build):
    return ingot.Generator(build("grouped")[1])


def alone(package, prompt, count):
    return ingot.Generator(package).generate([prompt], max_new_tokens=count)[0]


@pytest.mark.parametrize("kind", KINDS)
def test_each_prompt_of_a_ragged_batch_gets_the_peers_tokens(build, kind):
    model, package = build(kind)
    rows = ingot.Generator(package, slots=3, chunk=16).generate(PROMPTS, max_new_tokens=10)
    peer = PeerDecoder(model)
    for prompt, row in zip(PROMPTS, rows, strict=True):
        assert len(row) == 10
        peer.assert_greedy(prompt, row, 0.1 if kind == "quantized" else 1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_rows_share_their_steps(build, kind):
    generator = ingot.Generator(build(kind)[1])
    assert generator.takes_rows
    order = [number for number, _ in generator.stream(PROMPTS, max_new_tokens=6)]
    # A first token comes with its prompt. Then each step has one for every row.
    assert any(order[k : k + 14] == [*range(len(PROMPTS))] * 2 for k in range(len(order)))


def test_a_batch_rounds_as_its_prompts_do_alone(build):
    package = build("quantized")[1]
    assert ingot.Generator(package).generate(PROMPTS, max_new_tokens=24) == [
        alone(package, p, 24) for p in PROMPTS
    ]


def test_a_waiting_prompt_takes_a_finished_rows_slot(build):
    package = build("hybrid")[1]
    first, second, third = (alone(package, prompt, 20) for prompt in PROMPTS[:3])
    stop = next(token for token in first[2:8] if token not in second + third + first[:2])
    events = list(ingot.Generator(package, slots=2).stream(PROMPTS[:3], max_new_tokens=20, stop=[stop]))
    rows = [[token for number, token in events if number == row] for row in range(3)]
    assert rows == [first[: first.index(stop)], second, third]
    order = [number for number, _ in events]
    assert 0 not in order[order.index(2) :] and 1 in order[order.index(2) :]


@pytest.mark.parametrize("kind", ["grouped", "hybrid"])
def test_a_next_turn_is_fed_only_its_new_tokens(build, kind):
    package = build(kind)[1]
    generator = ingot.Generator(package)
    answers = generator.generate(PROMPTS[1:3], max_new_tokens=5)
    turns = [prompt + answer + [7, 8, 9] for prompt, answer in zip(PROMPTS[1:3], answers, strict=True)][::-1]
    before = generator.tokens_fed
    assert generator.generate(turns, max_new_tokens=6) == [alone(package, turn, 6) for turn in turns]
    # The answer's last token, the turn's three, and all of the new ones but the last.
    assert generator.tokens_fed - before == 2 * (1 + 3 + 5)


@pytest.mark.parametrize(("kind", "fed"), [("grouped", 2), ("hybrid", 17)])
def test_only_a_cache_of_tokens_goes_back_to_where_a_prompt_departs(build, kind, fed):
    package = build(kind)[1]
    generator, edited = ingot.Generator(package), [*PROMPTS[1][:15], 5, 6]
    generator.generate([PROMPTS[1]], max_new_tokens=1)
    assert generator.generate([edited], max_new_tokens=1) == [alone(package, edited, 1)]
    assert generator.tokens_fed == len(PROMPTS[1]) + fed


def test_conversations_that_take_turns_keep_their_caches(generator):
    chats = [[1, *PROMPTS[1]], [1, *PROMPTS[6]], [1, *PROMPTS[4]]]
    for turn in range(3):
        for chat in chats:
            before = generator.tokens_fed
            # A stranger comes first, and shares the first token.
            chat += [*generator.generate([[1, 200 + len(chat), 7], chat], max_new_tokens=1)[1], 5]
            assert turn == 0 or generator.tokens_fed - before <= 3 + 2


def test_a_prompt_that_memory_cannot_hold_loses_no_other(tmp_path):
    # A token takes 4 MB of cache, and the next token is the last one plus 1.
    model = write_model(
        tmp_path / "model.onnx",
        """(int64[batch, sequence] input_ids, float[batch, past, 1048576] past_0)
        => (float[batch, sequence, 8] logits, float[batch, ?, 1048576] present_0) {
            logits = Gather(table, input_ids)  most = ReduceMax<axes = [2]>(logits)
            rows = Expand(most, wide)  present_0 = Concat<axis = 1>(past_0, rows)
        }""",
        table=np.roll(np.eye(8, dtype=np.float32), 1, axis=1),
        wide=np.int64([1, 1, 1 << 20]),
    )
    script = """
import resource, sys, ingot
generator = ingot.Generator(sys.argv[1], 1, chunk=4)
with open("/proc/self/statm") as sizes:
    used = int(sizes.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 30), -1))
try:
    generator.generate([[1], [0] * 2000, *[[k] for k in range(6)]], max_new_tokens=2)
except ingot.PromptError as error:
    print(error.rows, error)
"""
    package = ingot.compile(model, tmp_path / "package", kv_cache=True)
    printed = execute(sys.executable, "-c", script, package, env={"PYTHONPATH": ROOT / "build/python"}).stdout
    assert printed.startswith(f"{[[2, 3], [], *([k + 1, k + 2] for k in range(6))]} prompt 1: out of memory")


def test_cancelling_ends_a_stream_between_its_steps(generator):
    stream = generator.stream(PROMPTS[:2], max_new_tokens=50)
    next(stream)
    generator.cancel()
    with pytest.raises(ingot.Cancelled):
        next(stream)
    assert len(generator.generate([[3]], max_new_tokens=4)[0]) == 4


def test_caches_grow_under_a_running_row(tmp_path):
    model = LanguageModel(context=900, is_hybrid=True).write(tmp_path / "model.onnx")
    package = ingot.compile(model, tmp_path / "package", kv_cache=True)
    generator = ingot.Generator(package)
    stream = generator.stream([PROMPTS[1]], max_new_tokens=700)
    tokens = [next(stream)[1] for _ in range(50)]
    assert generator.generate(PROMPTS[2:], max_new_tokens=3) == [alone(package, p, 3) for p in PROMPTS[2:]]
    tokens += [token for _, token in stream]
    PeerDecoder(model).assert_greedy(PROMPTS[1] + tokens[:690], tokens[690:])
    assert len(tokens) == 700


def test_bad_prompts_lose_no_other_row(generator, build):
    prompts = [[], PROMPTS[1], [1, 300], [-1], [1 << 70], [3] * 97, [3] * 92]
    with pytest.raises(ingot.PromptError) as raised:
        generator.generate(prompts, max_new_tokens=8)
    assert raised.value.causes == {
        0: "the prompt is empty",
        2: "token 300, at position 1 of the prompt, is outside the vocabulary of 300",
        3: "token -1, at position 0 of the prompt, is outside the vocabulary of 300",
        4: "a token is outside the vocabulary",
        5: "the prompt has 97 tokens, and the context holds 96",
        6: "the context is full: it holds 96 tokens",
    }
    package = build("grouped")[1]
    assert raised.value.rows == [
        [],
        alone(package, PROMPTS[1], 8),
        [],
        [],
        [],
        [],
        alone(package, [3] * 92, 5),
    ]
    assert str(raised.value).startswith("prompt 0: the prompt is empty; prompt 2: ")


def test_a_row_that_the_model_refuses_loses_no_other(tmp_path):
    # Its next token is the last one plus 1, and 5 is looked up past the end of a table.
    model = write_model(
        tmp_path / "model.onnx",
        """(int64[batch, sequence] input_ids, float[batch, past, 1] past_0)
        => (float[batch, sequence, 8] logits, float[batch, ?, 1] present_0) {
            places = Gather(moves, input_ids)  logits = Gather(table, places)
            rows = ReduceMax<axes = [2]>(logits)  present_0 = Concat<axis = 1>(past_0, rows)
        }""",
        moves=np.int64([0, 1, 2, 3, 4, 99, 6, 7]),
        table=np.roll(np.eye(8, dtype=np.float32), 1, axis=1),
    )
    generator = ingot.Generator(ingot.compile(model, tmp_path / "package", kv_cache=True))
    with pytest.raises(ingot.PromptError, match="^prompt 1: .*out of range") as raised:
        generator.generate([[6], [3], [7, 0]], max_new_tokens=4)
    assert raised.value.rows == [[7, 0, 1, 2], [4, 5], [1, 2, 3, 4]]


def test_the_context_follows_the_bounds_on_sizes(build, tmp_path):
    assert ingot.Generator(build("plain")[1]).context == 96
    package = ingot.compile(
        build("plain")[0], tmp_path, kv_cache=True, dims={"total": (0, 40), "sequence": (0, 7)}
    )
    assert ingot.Generator(package).context == 40
    assert alone(package, PROMPTS[1], 8) == alone(build("plain")[1], PROMPTS[1], 8)


def test_closing_a_stream_frees_its_slot(build):
    generator = ingot.Generator(build("grouped")[1], slots=1)
    stream = generator.stream([PROMPTS[0]], max_new_tokens=50)
    next(stream)
    stream.close()
    generator.generate([PROMPTS[2]], max_new_tokens=1)
    assert generator.tokens_fed == len(PROMPTS[0]) + len(PROMPTS[2])


def test_threads_share_a_generator(generator):
    expected = generator.generate(PROMPTS, max_new_tokens=20)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda p: generator.generate([p], max_new_tokens=20)[0], PROMPTS)) == expected


def test_nothing_is_asked_and_nothing_is_given(generator):
    assert generator.generate([]) == []
    assert generator.generate(PROMPTS[:2], max_new_tokens=0) == [[], []]


@pytest.mark.parametrize(
    "setting",
    [
        {"temperature": -1},
        {"temperature": np.nan},
        {"top_p": 1.5},
        {"top_k": -2},
        {"repetition_penalty": 0},
        {"max_new_tokens": -1},
        {"seed": -1},
    ],
    ids=str,
)
def test_a_setting_out_of_range_is_refused(generator, setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        generator.generate(PROMPTS, **setting)


def test_mistaken_arguments_are_named(generator):
    with pytest.raises(TypeError, match="each prompt must be a list of token numbers, not 1"):
        generator.generate([1, 2])
    with pytest.raises(TypeError, match="no setting 'topk'"):
        generator.generate(PROMPTS, topk=3)
    with pytest.raises(ValueError, match="takes no encoder's output"):
        generator.generate([[1]], encodings=[normal(2, 3)])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_defaults_come_from_beside_the_model(build, tmp_path, encoding):
    model, plain = build("grouped")
    (tmp_path / "onnx").mkdir()
    search = {"max_new_tokens": 30, "temperature": 2.0, "top_k": 5, "top_p": 0.9, "repetition_penalty": 1.5}
    sampled = ingot.Generator(plain).generate([[1, 2]], seed=3, **search)[0]
    files = {
        "generation_config.json": {"do_sample": True, "eos_token_id": [299, sampled[12]], **search},
        "config.json": {
            "max_position_embeddings": 50,
            "eos_token_id": sampled[0],
            "limits": [0, float("inf")],
        },
    }
    for name, contents in files.items():
        (tmp_path / name).write_text(json.dumps(contents), encoding)
    generator = ingot.Generator(
        ingot.compile(shutil.copy(model, tmp_path / "onnx"), tmp_path / "package", kv_cache=True)
    )
    assert generator.context == 50
    assert generator.generate([[1, 2]], seed=3) == [sampled[: sampled.index(sampled[12])]]
    assert generator.generate([[1, 2]], seed=3, stop=[]) == [sampled]


def test_a_model_that_cannot_generate_says_why_and_still_runs(tmp_path):
    graph = "(float[n, 4] x, float[past, 4] past_0) => (float[?, 4] y, float[?, 4] present_0) {"
    model = write_model(
        tmp_path / "model.onnx", graph + "present_0 = Concat<axis = 0>(past_0, x)  y = Neg(present_0) }"
    )
    package = ingot.compile(model, tmp_path / "package", kv_cache=True)
    with pytest.raises(ingot.Error, match='cannot generate: it has no output "logits"'):
        ingot.Generator(package)
    assert ingot.Session(package).run(None, {"x": normal(2, 4)})[0].shape == (2, 4)
    with pytest.raises(ingot.Error, match="compiled with --kv-cache"):
        ingot.Generator(ingot.compile(DIGITS, tmp_path / "digits"))


@pytest.mark.parametrize("place", [40, 2000, None])
def test_a_damaged_file_is_refused(build, tmp_path, place):
    file = shutil.copytree(build("grouped")[1], tmp_path / "package") / "generation.bin"
    contents = bytearray(file.read_bytes())
    if place:
        contents[place] ^= 1
    file.write_bytes(contents if place else contents[:500])
    with pytest.raises(ingot.Error, match=r"generation\.bin is (cut off or )?damaged"):
        ingot.Generator(file.parent)
