"""Sequences, branches and ranks that the call decides."""

import numpy as np
import pytest

import ingot
from tests.support.command import refusal, report
from tests.support.models import Pair, normal

NUMBERS = {
    "zero": np.int64(0),
    "one": np.int64(1),
    "two": np.int64(2),
    "last": np.int64(-1),
    "front": np.int64([0]),
    "yes": np.bool_(True),
}
COUNT = "shape = Shape(x)  count = Gather(shape, zero)"
PREFIX = "end = Add(i, one)  ends = Unsqueeze(end, front)  prefix = Slice(x, front, ends, front)"


def loop(body, start, carried="seq(float[]) before", limit="count"):
    kind = carried.rsplit(" ", 1)[0]
    return f"""Loop<body = turn(int64 i, bool go, {carried}) => (bool again, {kind} after) {{
        again = Identity(go)  {body} }}>({limit}, yes, {start})"""


APPEND = f"{PREFIX}  after = SequenceInsert(before, prefix)"
RAGGED = f"{COUNT}  none = SequenceEmpty()  ragged = {loop(APPEND, 'none')}"
JOIN = "y = ConcatFromSequence<axis = 0>(items)"
ADD_LATE = """late = Greater(i, one)
    after = If<then_branch = add() => (float[] sum) { sum = Add(before, x) },
    else_branch = skip() => (float[] same) { same = Cos(before) }>(late)"""
ADD_OFTEN = """after = Loop<body = inner(int64 j, bool on, float[] less) => (bool still, float[] more) {
    still = Identity(on)  more = Add(less, x) }>(i, yes, before)"""
GRAPHS = {
    "a total that gains axes in some turn": f"{COUNT}  y = {loop(ADD_LATE, 'start', 'float[] before')}",
    "a total that gains axes in an inner loop": f"{COUNT}  y = {loop(ADD_OFTEN, 'start', 'float[] before')}",
    "unbound rows": "rows = SplitToSequence<keepdims = 0>(x, one)  y = SequenceAt(rows, last)",
    "an optional that one branch fills": f"""{COUNT}  many = Greater(count, two)  maybe = If<
        then_branch = a() => (optional(float[]) some) {{ some = Optional(x) }},
        else_branch = b() => (optional(float[]) none) {{ none = Optional<type = float[]>() }}>(many)
        has = OptionalHasElement(maybe)  y = If<
        then_branch = c() => (float[] got) {{ got = OptionalGetElement(maybe) }},
        else_branch = d() => (float[] other) {{ other = Neg(x) }}>(has)""",
    "ragged along another axis": f"""{COUNT}  none = SequenceEmpty()
        items = {loop(f"{PREFIX}  item = Transpose(prefix)  after = SequenceInsert(before, item)", "none")}
        y = ConcatFromSequence<axis = -1>(items)""",
    "last ragged item": f"{RAGGED}  y = SequenceAt(ragged, last)",
    "insert and erase": f"""{RAGGED}  more = SequenceInsert(ragged, x, last)
        items = SequenceErase(more, zero)  {JOIN}""",
    "map of ragged items": f"""{RAGGED}
        items = SequenceMap<body = each(float[] item, float[] all) => (float[] z) {{
        s = Softmax<axis = 0>(item)  z = Concat<axis = 0>(s, all) }}>(ragged, x)  {JOIN}""",
    "reads its last item": f"""{COUNT}  start = SequenceConstruct(x)  items =
        {loop("h = SequenceAt(before, last)  t = Tanh(h)  after = SequenceInsert(before, t)", "start")}
        {JOIN}""",
    "inserts in front": f"""{COUNT}  none = SequenceEmpty()
        items = {loop(f"{PREFIX}  after = SequenceInsert(before, prefix, zero)", "none")}  {JOIN}""",
    "appends to a list": f"""{COUNT}  start = SequenceConstruct(x, x)
        items = {loop(APPEND, "start")}  {JOIN}""",
    "appends sometimes": f"""{COUNT}  none = SequenceEmpty()  items = {
        loop(
            f'''{PREFIX}  odd = Mod(i, two)  even = Equal(odd, zero)  after = If<
                then_branch = keep() => (seq(float[]) kept) {{ kept = SequenceInsert(before, prefix) }},
                else_branch = skip() => (seq(float[]) same) {{ same = Identity(before) }}>(even)''',
            "none",
        )
    }  {JOIN}""",
    "uneven chunks": "parts = SplitToSequence(x, two)  y = SequenceAt(parts, last)",
    "list at a learned place": f"""{COUNT}  t = Concat<axis = 0>(x, x)  items = SequenceConstruct(x, t)
        place = Mod(count, two)  y = SequenceAt(items, place)""",
    "squeezed output": "rows = ReduceMax<axes = [1]>(x)  y = Squeeze(rows)",
    "squeezed twice": """t = Transpose(x)  square = MatMul(x, t)  s = Squeeze(square)  r = Neg(s)
        y = Squeeze(r)""",
    "squeezed in a loop": f"""{COUNT}  y = {
        loop(
            f"{PREFIX}  s = Squeeze(prefix)  total = ReduceSum<keepdims = 0>(s)  after = Add(before, total)",
            "start",
            "float before",
        )
    }""",
    "squeezed positions": """big = Greater(x, limit)  places = NonZero(big)  row = Gather(places, one)
        y = Squeeze(row)""",
    "branches of two ranks": f"""{COUNT}  many = Greater(count, two)  z = If<
        then_branch = a() => (float[] all) {{ all = Relu(x) }},
        else_branch = b() => (float[] row) {{ row = Gather(x, zero) }}>(many)  y = Neg(z)""",
    "a total that gains axes": f"""{COUNT}  fewer = Sub(count, one)
        y = {loop("after = Add(before, x)", "start", "float[] before", "fewer")}""",
}


@pytest.mark.parametrize("name", GRAPHS)
def test_one_package_serves_every_call(name, make_model, tmp_path):
    extra = {
        key: np.float32(value)
        for key, value in {"start": 0.5, "limit": 0.3}.items()
        if f"{key} =" not in GRAPHS[name]
    }
    model = make_model(f"(float[n, 3] x) => (y) {{ {GRAPHS[name]} }}", **NUMBERS, **extra)
    pair = Pair(model, tmp_path / "package")
    for rows in 5, 1, 2, 1, 4:
        pair.check(x=normal(rows, 3))


def test_items_that_differ_cannot_be_stacked(make_model, tmp_path):
    model = make_model(
        f"(float[n, 3] x) => (y) {{ {RAGGED}  y = ConcatFromSequence<axis = 0, new_axis = 1>(ragged) }}",
        **NUMBERS,
    )
    session = ingot.Session(ingot.compile(model, tmp_path / "package"))
    assert session.run(None, {"x": normal(1, 3)})[0].shape == (1, 1, 3)
    with pytest.raises(ingot.InputError, match="differ in size on axis 0"):
        session.run(None, {"x": normal(2, 3)})


def test_a_branch_that_does_not_fit_fails_when_it_is_taken(make_model, tmp_path):
    graph = """(float[n, 3] x, bool flag) => (y) { y = If<
        then_branch = a() => (float[] p) { [wide] p = MatMul(x, w) },
        else_branch = b() => (float[] q) { q = Neg(x) }>(flag) }"""
    session = ingot.Session(ingot.compile(make_model(graph, w=normal(4, 4)), tmp_path / "package"))
    assert np.array_equal(session.run(None, {"x": normal(2, 3), "flag": False})[0], -normal(2, 3))
    with pytest.raises(ingot.InputError, match='do not fit: node "wide".* must be equal, but are 3 and 4'):
        session.run(None, {"x": normal(2, 3), "flag": True})


def test_a_branch_that_is_not_supported_is_refused(make_model):
    graph = """(float[n, 3] x, bool flag) => (y) { y = If<
        then_branch = a() => (float[] p) { p = Relu<slope = 1>(x) },
        else_branch = b() => (float[] q) { q = Neg(x) }>(flag) }"""
    assert '"slope" is not supported' in refusal("inspect", make_model(graph))


def test_a_squeezed_batch_leaves_shapes_known_before_the_call(make_model):
    graph = "(float[n, 1, 4] x) => (y, z) { s = Squeeze(x)  y = Neg(s)  z = Reshape(y, rows) }"
    y, z = report("inspect", make_model(graph, rows=np.int64([-1, 4])))["outputs"]
    assert (y, z) == (
        {"name": "y", "type": "float32", "shape": ["n", 4], "open_rank": True},
        {"name": "z", "type": "float32", "shape": ["n", 4]},
    )


def test_past_the_limit_on_outcomes_a_size_of_one_is_an_error(make_model, tmp_path):
    session = ingot.Session(
        ingot.compile(make_model("(float[a, b, c, d, e] x) => (y) { y = Squeeze(x) }"), tmp_path / "package")
    )
    assert session.run(None, {"x": normal(2, 3, 1, 2, 1)})[0].shape == (2, 3, 2)
    with pytest.raises(ingot.InputError, match="is 1, which changes the rank; pin it with --dim"):
        session.run(None, {"x": normal(1, 1, 1, 1, 1)})


def test_branches_past_that_limit_are_refused(make_model):
    choice = """x{1} = If<then_branch = a() => (float[] p{0}) {{ p{0} = Unsqueeze(x{0}, front) }},
        else_branch = b() => (float[] q{0}) {{ q{0} = Neg(x{0}) }}>(f{0})  """
    ports, nodes = (
        "".join(f", bool f{k}" for k in range(5)),
        "".join(choice.format(k, k + 1) for k in range(5)),
    )
    assert "over 16 combinations of ranks" in refusal(
        "inspect", make_model(f"(float[3] x0{ports}) => (x5) {{ {nodes} }}", **NUMBERS)
    )


def test_a_long_list_of_sizes_may_be_fed(make_model, tmp_path):
    graph = """(float[n] x, int64[100] lengths) => (y) { items = SplitToSequence(x, lengths)
        y = SequenceAt(items, last) }"""
    lengths = np.arange(100) % 4
    Pair(make_model(graph, **NUMBERS), tmp_path / "package").check(x=normal(lengths.sum()), lengths=lengths)
