"""How a generator picks tokens. The model's logits are a row of a table, so their distribution is known."""

import functools

import numpy as np
import pytest

import ingot
from tests.support.models import normal, write_model

#: Over two chunks, and not a multiple of one.
VOCABULARY, DRAWS = 4500, 3000
TABLE = normal(3, VOCABULARY, scale=3)
TABLE[1, [2100, 4499]] = TABLE[1].max() + 1
TABLE[2] = -np.abs(TABLE[2]) - 1
GRAPH = f"""(int64[batch, sequence] input_ids, float[batch, past, 1] past_0)
    => (float[batch, sequence, {VOCABULARY}] logits, float[batch, ?, 1] present_0) <int64 three = {{3}}> {{
        places = Mod(input_ids, three)  logits = Gather(table, places)
        rows = ReduceMax<axes = [2]>(logits)  present_0 = Concat<axis = 1>(past_0, rows)
    }}"""


@functools.cache
def package_for(target, scratch):
    (folder := scratch / f"sampling-{target}").mkdir()
    model = write_model(folder / "model.onnx", GRAPH, table=TABLE)
    return ingot.compile(model, folder / "package", target=target, kv_cache=True)


@pytest.fixture
def generator(target, open_session, tmp_path_factory):
    return open_session(package_for(target, tmp_path_factory.getbasetemp()), ingot.Generator)


def probabilities(logits, temperature, top_k=None, top_p=1.0):
    order = np.argsort(-logits)[:top_k]
    weights = np.exp((logits[order].astype(np.float64) - logits.max()) / temperature)
    weights[np.cumsum(weights) - weights >= top_p * weights.sum()] = 0
    return np.bincount(order, weights / weights.sum(), len(logits))


@pytest.mark.parametrize(
    ("row", "setting"),
    [
        (0, {"temperature": 1.0}),
        (0, {"temperature": 0.5}),
        (0, {"temperature": 4.0, "top_k": 7}),
        (0, {"temperature": 1.0, "top_p": 0.5}),
        (0, {"temperature": 2.0, "top_k": 40, "top_p": 0.6}),
        (2, {"temperature": 0.01, "top_k": 12, "top_p": 0.9}),
    ],
    ids=str,
)
def test_draws_follow_the_distribution(generator, row, setting):
    counts = np.bincount(
        np.ravel(generator.generate([[row]] * DRAWS, max_new_tokens=1, seed=1, **setting)),
        minlength=VOCABULARY,
    )
    expected = probabilities(TABLE[row], **setting) * DRAWS
    assert not counts[expected == 0].any()
    is_common = expected >= 10
    counts, expected = (np.append(x[is_common], x[~is_common].sum()) for x in (counts, expected))
    assert is_common.sum() > 3 and np.all(np.abs(counts - expected) <= 4.5 * np.sqrt(expected))


def test_greedy_takes_the_first_of_the_greatest(generator):
    assert generator.generate([[0], [1], [2]], max_new_tokens=1) == [[token] for token in TABLE.argmax(1)]


@pytest.mark.parametrize("setting", [{"top_k": 1}, {"top_p": 0.0}, {"temperature": 1e-30}], ids=str)
def test_the_narrowest_draws_are_greedy(generator, setting):
    rows = generator.generate([[0], [2]], max_new_tokens=1, **{"temperature": 5.0, **setting})
    assert rows == [[TABLE[0].argmax()], [TABLE[2].argmax()]]


def test_a_penalty_weighs_on_the_prompt_and_on_new_tokens(generator):
    tokens = [int(TABLE[0].argmax()), 2, 0]
    [row] = generator.generate([tokens], max_new_tokens=12, repetition_penalty=3.0)
    for token in row:
        logits = TABLE[tokens[-1] % 3].copy()
        logits[tokens] = np.where(logits[tokens] < 0, logits[tokens] * 3, logits[tokens] / 3)
        assert token == logits.argmax()
        tokens.append(token)
    assert len(set(row)) > 6


def test_a_seed_decides_a_prompts_tokens_whatever_runs_beside_it(generator):
    def rows(prompts, seed):
        return generator.generate(prompts, max_new_tokens=12, temperature=2.0, top_p=0.9, seed=seed)

    assert rows([[0], [4, 2]], 5) == rows([[0]], 5) + rows([[4, 2]], 5)
    assert rows([[0]], 5) != rows([[0]], 6)
    assert rows([[0]], None) != rows([[0]], None)


def test_rows_with_different_settings_share_a_step(generator):
    settings = [
        {},
        {"temperature": 2.0, "top_k": 5},
        {"temperature": 1.0, "top_p": 0.7},
        {"repetition_penalty": 2.0},
    ]
    calls = [lambda k=k: generator.stream([[k]], max_new_tokens=9, seed=2, **settings[k]) for k in range(4)]
    together = list(zip(*(call() for call in calls), strict=True))
    assert together == list(zip(*(list(call()) for call in calls), strict=True))


@pytest.mark.parametrize("nan", [np.nan, -np.nan], ids=["positive", "negative"])
def test_logits_that_are_not_numbers_fail_their_row(nan, tmp_path):
    table = TABLE.copy()
    table[1] = nan
    generator = ingot.Generator(
        ingot.compile(
            write_model(tmp_path / "model.onnx", GRAPH, table=table), tmp_path / "package", kv_cache=True
        )
    )
    for setting in {}, {"temperature": 1.0, "top_k": 1}:
        with pytest.raises(
            ingot.PromptError, match="^prompt 1: the model's logits are not numbers$"
        ) as raised:
            generator.generate([[0], [1]], max_new_tokens=1, **setting)
        assert raised.value.rows == [[TABLE[0].argmax()], []]
