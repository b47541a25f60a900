"""`tg.compile`: its arguments, its results, and what it says."""

import copy
import threading
from collections import defaultdict, namedtuple

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.compiler.twins import Counted, assert_close, check_function
from tinygrad_edu import Value, nn
from tinygrad_edu.compiler import cases

Pair = namedtuple("Pair", "first second")


def overwriting(x, k):
    y = x * 2
    row, turned = y[0], y.T
    y[0, 1:] = k
    row += 1
    y[[1, 1]] += x[0]
    np.add.at(y, ([0, 0], [1, 1]), k)
    total = np.zeros_like(x)
    total[:, 0], total[:, 1:] = x[:, 1], x[:, :2]
    np.multiply(total, y, out=total)
    return row, turned, total


def overwriting_a_join(x, k):
    h = np.tanh(x)
    both, one = np.concatenate([h, x]), x[0, :1] * 2
    both[0], one[1:] = 0, x[1, :1]  # the second writes nothing
    return h * both.sum(), one


FUNCTIONS = [
    overwriting,
    overwriting_a_join,
    lambda x, k: tg.grad(lambda v: ((v[2:] + v[1:-1] + v[:-2]) ** 2).sum())(x.ravel()),
    lambda x, k: tg.grad(lambda v: np.take(v, x.argmax(1), 1).prod())(x),
    lambda x, k: tg.grad(lambda v: np.take_along_axis(v, x.argmax(1)[:, None], 1).prod())(x),
    lambda x, k: (x @ [1.0, 2.0, k], [1, 2] @ x, x + range(3), np.sum(a=x * 2), (x > 0) ** 2),
    lambda x, k: {"same": x, "view": x.T[0], "text": "a", "none": None, "pair": Pair(k, [k * 2])},
    lambda x, k: (x + 1, x + 1, np.ones(3), np.broadcast_to(x.sum(), (2, 2))),
    lambda x, k: (k**2 // 0.3, -k % 2, abs(k), k > -1, x.astype(np.float32) * k),
    lambda x, k: (np.linalg.svd(x).S, np.split(x, 3, 1), np.sort(x), x.argmax(1), np.flip(x * 2)),
    lambda x, k: (x.max(0), x.min(), (x > 0).any(1), (x > 0).sum(0), (x > 0) + (x < 1), x.std()),
    lambda x, k: np.stack([np.concatenate([x * 2, x[:1] + k]), np.exp(x[[0, 1, 1]])], -1),
    lambda x, k: tg.multinomial(np.exp(x), 2),
    lambda x, k: tg.grad(lambda p: p[0] * p[1] ** 2)((k, x[0, 0])),
    lambda x, k: tg.jvp(lambda x: np.tanh(x @ x.T), x, x * k),
    lambda x, k: (np.add(y := x * k, y[::-1], out=y), np.add(y, y[0], out=y), np.add(y, k, out=y)),
    lambda x, k: x[:0].sum(0) + np.exp(x[:0]).T @ x[:0, 0],
]


@pytest.mark.parametrize("f", FUNCTIONS)
def test_it_equals_eager_and_so_does_its_source(f, backend, rng):
    inputs = [(rng.normal(size=(2, 3)), rng.random()) for _ in range(4)]
    source = check_function(f, inputs, backend).source
    exec(source, module := {"Pair": Pair})
    if "rng" not in source:
        assert_close(list(module.values())[-1](*inputs[0]), f(*inputs[0]))


def test_results_are_the_callers_own(backend, rng):
    compiled = tg.compile(
        lambda x: (x + 1, x + 1, np.ones(3), x.T, (x * 2)[0], (x * 3).T.ravel()), backend=backend
    )
    x = rng.normal(size=(2, 3))
    arrays = [x, *(array for _ in range(4) for array in compiled(x))]
    assert all(array.flags.writeable for array in arrays)
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


@pytest.mark.parametrize("dtype", [">f4", ">f8", ">i4", "f2", "u1"])
def test_unusual_dtypes(dtype, backend, rng):
    def f(x):
        return x * 2 + 1, np.where(x > 3, x, 0), x.astype(x.dtype.name), x.max(0)

    check_function(f, [[rng.uniform(0, 9, (3, 4)).astype(dtype)] for _ in range(3)], backend)


def test_a_power_of_whole_numbers_can_turn_into_a_float(backend):
    inputs = [(np.ones(2), k) for k in range(4, -5, -1)]
    check_function(lambda x, k: x * 10**k, inputs, backend)


@pytest.mark.parametrize(
    "formula",
    [
        lambda h, m, x: (new := 0.9 * h + x, m, new.sum()),
        lambda h, m, x: (h * 0.5, m * x + np.flip(h), x[0]),
        lambda h, m, x: (new := 0.9 * h + x, new.reshape(2, 3).T.ravel(), x[0]),
    ],
)
def test_new_state_is_ready_when_it_is_read_and_old_state_still_there(formula, backend, rng):
    class Leaky(nn.Module):
        def __init__(self):
            self.h, self.m = np.ones(6), np.ones(6)

        def forward(self, x):
            self.h, self.m, result = formula(self.h, self.m, x)
            return result

    mine, other = Leaky(), Leaky()
    compiled = tg.compile(mine, backend=backend)
    for x in rng.normal(size=(5, 6)):
        assert_close((compiled(x), mine.h, mine.m), (other(x), other.h, other.m))


@pytest.mark.parametrize("shape", [(6, 3, 4), (6, 12, 1), (3, 2, 12), (6, 2, 3, 2)])
def test_a_product_whose_first_axis_is_moved_last(shape, backend, rng):
    def f(x, w):
        product = x @ w
        turned = np.moveaxis(product.reshape(shape), 0, -1)
        return np.tanh(turned), turned.copy().ravel(), product.ravel() * 2, product.sum(1), product

    inputs = [(rng.normal(size=(6, 5)), rng.normal(size=(5, 12))) for _ in range(4)]
    check_function(f, inputs, backend)
    check_function(lambda x, w: f(x, w)[:-1], inputs, backend)


def test_an_order_that_follows_memory_runs_eagerly(backend, rng):
    compiled, x = tg.compile(lambda x: x.T.copy().ravel("K"), backend=backend), rng.random((2, 3))
    with pytest.warns(tg.MistakeWarning, match="lies in memory"):
        assert_close([compiled(x) for _ in range(4)], [x.T.ravel()] * 4)


def test_a_fault_in_building_the_program_ends_in_eager_calls(backend, monkeypatch):
    monkeypatch.setattr(cases, "simplify", lambda listing: 1 / 0)
    compiled = tg.compile(lambda x: x + 1, backend=backend)
    with pytest.warns(tg.MistakeWarning, match="ZeroDivisionError") as heard:
        assert [compiled(float(i)) for i in range(5)] == [1, 2, 3, 4, 5]
    assert len(heard) == 1


def has_a_square_root(matrix):
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


def first_or_last(x):
    try:
        return x[np.arange(2), (x[0] > 0) * 5]
    except IndexError:
        return x[-1]


@pytest.mark.parametrize("f", [has_a_square_root, first_or_last])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_caught_error_is_a_branch(f, sign, backend):
    compiled = tg.compile(f, backend=backend)
    for scale in [sign] * 4 + [-2 * sign] * 4:
        assert_close(compiled(scale * np.eye(2)), f(scale * np.eye(2)))


def test_a_number_has_no_length(backend):
    def f(x, k):
        with pytest.raises(TypeError, match="no len"):
            len(k)
        return [(hasattr(y, "__len__"), np.iterable(y)) for y in (x, k)]

    check_function(f, [(np.ones(2), 0.5)] * 3, backend)


def test_a_branch_that_only_traces_take_ends_in_a_warning(backend):
    compiled = tg.compile(lambda x: x / 255 if type(x) is np.ndarray else x, backend=backend)
    with pytest.warns(tg.MistakeWarning, match="differ from eager ones"):
        found = [compiled(np.full(2, 255.0))[0] for _ in range(40)]
    assert found[-6:] == [1] * 6


def inner_gradient(x):
    h = Value(x).relu()
    np.where(h > 0, np.sqrt(h), 0).sum().backward()
    return h.grad


guided = tg.primitive(lambda x: x * 1, lambda g, out, x: np.where(g > 0, g, 0))


@pytest.mark.parametrize(
    "f", [inner_gradient, tg.grad(lambda x: (np.where((h := guided(x)) > 0, h**0.5, 0) + h).sum())]
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_the_zero_rule_holds_where_a_nan_would_not_reach_a_leaf(f, backend):
    compiled = check_function(f, [[np.ones(2)]] * 3, backend)
    assert_close(compiled(np.array([-1.0, 1])), f(np.array([-1.0, 1])))


def test_a_copy_into_rows_keeps_long_sums_accurate(backend, rng):
    x = rng.normal(100, 1, (200_000, 2)).astype(np.float32)
    check_function(lambda x: x.T.copy().mean(1), [[x]] * 3, backend, 1e-6)


def test_a_variable_does_not_hide_a_function_in_the_source():
    special = pytest.importorskip("scipy.special")

    def f(x, abs):
        erf = x * abs.__abs__()
        return special.erf(erf) + special.erf(x)

    compiled = tg.compile(f)
    expected = compiled(np.ones(2), -2.0)
    exec(compiled.source, module := {})
    assert_close(module["f"](np.ones(2), -2.0), expected)


def test_whole_numbers_flags_and_keywords(backend):
    def f(x, axis, *, times=1, name="a"):
        for _ in range(times):
            x = x * x if name == "a" else x + x
        return x.sum(axis)

    compiled, x = tg.compile(f, backend=backend), np.arange(4.0).reshape(2, 2)
    for axis, options in [
        (0, {}),
        (1, {}),
        (1, {"times": 2}),
        (1, {"times": 3}),
        (0, {"name": ""}),
    ] * 4:
        assert_close(compiled(x, axis, **options), f(x, axis, **options))


def test_a_model_follows_its_weights_and_its_mode(backend, rng):
    model = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)).astype(np.float64)
    compiled, x = tg.compile(model, backend=backend), rng.normal(size=(4, 3))
    for i in range(12):
        model.train(i < 6)
        model[0].weight.data = rng.normal(size=(2, 3))
        assert_close(compiled(x), model(x))
    assert model[1].num_batches_tracked == 12


@pytest.mark.parametrize("when", [1, 40, 300])
def test_a_change_in_a_closure_is_caught_within_256_calls(when, backend):
    table = np.ones(2)
    compiled, stale = tg.compile(lambda x: x * table, backend=backend), 0
    with pytest.warns(tg.MistakeWarning, match=r"test_functions.py:\d+ depends on Python state"):
        for i in range(when + 300):
            table[1] += 1e-12 * (i == when)
            stale += compiled(np.ones(2))[1] != table[1]
    assert stale == 0 if when == 1 else 0 < stale < 256


def test_the_users_own_generator_is_caught_on_the_second_call(backend, rng):
    compiled = tg.compile(lambda x: x + rng.random(), backend=backend)
    first = compiled(np.ones(2))
    with pytest.warns(tg.MistakeWarning, match="your own random generator"):
        assert compiled(np.ones(2))[0] != first[0]


def test_side_effects_run_eagerly(backend):
    w, x = Value(np.ones(2)), np.zeros(2)

    def descend():
        w.data = w.data / 2

    def scribble(x):
        x += 1

    for f, args, cause in [(descend, (), "compile_step"), (scribble, (x,), "writes into an arg")]:
        compiled = tg.compile(lambda *args, f=f: (w.sum(), f(*args)), backend=backend)
        with pytest.warns(tg.MistakeWarning, match="eagerly"):
            for _ in range(4):
                compiled(*args)
        with pytest.raises(RuntimeError, match=f"{cause}|stores"):
            _ = compiled.source
    assert w.data.tolist() == [1 / 16] * 2 and type(w.data) is np.ndarray and x.tolist() == [4, 4]


def test_inside_a_transform_or_another_program(backend):
    inner = tg.compile(lambda x: np.sin(x) * x, backend=backend)
    for _ in range(3):
        inner(1.0)
    assert tg.grad(inner)(1.0) == pytest.approx(np.sin(1) + np.cos(1))
    check_function(lambda x: inner(x) + 1, [[np.full(2, i / 3)] for i in range(3)], backend)


def test_threads_share_a_program(backend):
    counted, found = Counted(lambda x: np.tanh(x @ x.T).sum(0)), {}
    compiled = tg.compile(counted, backend=backend)

    def work(i):
        found[i] = [compiled(np.full((40, 40), i / 99))[0] for _ in range(50)]

    threads = [threading.Thread(target=work, args=[i]) for i in range(4)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert counted.calls < 10
    assert_close(found, {i: [counted(np.full((40, 40), i / 99))[0]] * 50 for i in found})


def test_bad_arguments():
    with pytest.raises(TypeError, match="a function or a model"):
        tg.compile(3)
    with pytest.raises(ValueError, match="'numba'"):
        tg.compile(abs, backend="gpu")
    with pytest.raises(RuntimeError, match="call it first"):
        _ = tg.compile(abs).source
    assert "compile" not in tg.__all__


def test_a_neuron_reads_as_if_written_by_hand():
    def neuron(w, x, b):
        z = w @ x + b
        y = np.tanh(z)
        return y

    compiled = tg.compile(tg.grad(neuron))
    compiled(np.ones(3), np.ones(3), np.float64(0))
    assert compiled.source.split("\n\n\n")[1].splitlines() == [
        "def grad_neuron(w, x, b):",
        "    # Forward pass",
        "    z = w @ x + b",
        "    y = np.tanh(z)",
        "",
        "    # Backward pass",
        "    d_z = 1 - y**2",
        "    d_w = d_z * x",
        "    return d_w",
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_float_is_cast_only_where_that_matters(dtype, backend):
    def f(x, a, b, c):
        return x * Value(a, dtype=dtype), x + Value(b), 1 / Value(c)

    inputs = [(np.ones(2, dtype), 0.1 * i, 0.3 * i, 1.0 + i) for i in range(3)]
    source = check_function(f, inputs, backend).source
    assert [f"(x{i})" in source for i in (1, 2, 3)] == [False, False, True]


def test_names_stay_text_in_the_source():
    keys = ["np", "class", "a b", "a_b", "'\nraise SystemExit#", "é", "²", "", 3]

    def f(tree, **more):
        terms = [Value(x, label=key) * 2 for key, x in (tree | more).items()]
        return {"'\n": tg.gradients(sum(terms) ** 2, terms[:2])}

    compiled, tree = tg.compile(f), {key: np.float64(i) for i, key in enumerate(keys)}
    expected = compiled(tree, np=np.float64(2), z=np.float64(1))
    exec(compiled.source, module := {})
    assert_close(module["f"](tree, np.float64(2), np.float64(1)), expected)


def test_a_steps_source_runs_and_names_its_layers():
    model = nn.ModuleDict({"in\nput": nn.Linear(3, 2)})
    model.forward = lambda x: model["in\nput"](x).tanh()
    step = tg.compile_step(model, nn.MSELoss(), tg.optim.SGD(model.parameters(), 0.5))
    X, y = np.ones((4, 3), np.float32), np.zeros((4, 2), np.float32)
    step(X, y)
    assert "new_in_put_weight = " in step.source  # though a first step has no state to start from
    old = [p.data for p in model.parameters()]
    loss = step(X, y)
    comments = [line.strip() for line in step.source.splitlines() if "#" in line]
    assert [c for c in comments if "pass" in c or "Update" in c] == [
        *("# Forward pass", "# Backward pass", "# Update")
    ]
    assert comments.count(r"# in\nput: Linear") == 2 and "d_in_put_weight = " in step.source
    exec(step.source, module := {})
    known = {"X": X, "y": y, "lr": 0.5, "in_put_weight": old[0], "in_put_bias": old[1]}
    code = module["step"].__code__
    found = module["step"](*(known.get(name, 1) for name in code.co_varnames[: code.co_argcount]))
    assert_close(
        [float(found[0]), *found[-2:]], [loss, *(p.data for p in model.parameters())], 1e-6
    )


@pytest.mark.parametrize("kind", [int, np.int64])
@pytest.mark.parametrize(
    "f",
    [
        lambda x, n: np.broadcast_to(x, (n, 2, 3)),
        lambda x, n: np.zeros_like(x, shape=(n, 3)),
        lambda x, n: np.full_like(x, dtype=float, fill_value=n),
        lambda x, n: np.tile(x, n).size,
        lambda x, n: len(np.var(x, axis=n - 1)),
        lambda x, n: np.concatenate([x, x], n - 1),
        lambda x, n: np.stack([x, x], axis=n),
        lambda x, n: (8 * x).astype(int) >> n,
        tg.grad(lambda x, n: (np.roll(x, n) * x).sum()),
    ],
)
def test_a_size_or_an_axis_is_an_argument(f, kind, backend, rng):
    check_function(f, [[rng.random((2, 3)), kind(n)] for n in (2, 2, 2, 1, 1, 1)], backend)


def test_a_gradient_that_is_constant_in_part(backend, rng):
    check_function(tg.grad(lambda x: x[0] * x[1] + x[1]), rng.random((3, 1, 2)), backend)


@pytest.mark.parametrize(
    "write", [lambda y: np.nan_to_num(y, copy=False), lambda y: np.clip(y, 0, 1, y)]
)
def test_a_write_without_the_keyword_out(write, backend):
    def f(x):
        write(y := x * 2)
        return y

    compiled, x = tg.compile(f, backend=backend), np.array([np.inf, 0.25])
    with pytest.warns(tg.MistakeWarning, match="writes into an array"):
        assert_close([compiled(x) for _ in range(4)], [f(x)] * 4)


@pytest.mark.parametrize(
    "change",
    [
        lambda tree: tree.update(x=tree["x"] * 2),
        lambda tree: tree["cache"].append((tree["x"] + len(tree["cache"]),)),
        lambda tree: (tree["w"] * tree["x"]).sum().backward(),
        lambda tree: setattr(tree["w"], "data", tree["w"].data / 2),
    ],
)
def test_changes_to_an_argument_reach_the_caller(change, backend):
    mine, other = ({"x": np.ones(2), "cache": [], "w": Value(np.ones(2))} for _ in range(2))
    compiled, cache = tg.compile(change, backend=backend), mine["cache"]
    with pytest.warns(tg.MistakeWarning, match="changes an argument"):
        assert [compiled(mine) for _ in range(3)] == [change(other) for _ in range(3)]
    assert mine["cache"] is cache
    assert_close(*([x["x"], x["cache"], x["w"].data, x["w"].grad] for x in (mine, other)))


def test_a_change_inside_an_argument_that_is_no_tree(backend):
    settings, compiled = defaultdict(float), tg.compile(lambda d: d["k"] * 2, backend=backend)
    for settings["k"] in [1.0] * 5 + [2.0]:
        assert compiled(settings) == 2 * settings["k"]


def test_a_part_of_a_model_says_that_it_stops_the_gradient(backend):
    class Net(nn.Module):
        def forward(self, x):
            return part(x)

    layer, x = nn.Linear(2, 2), np.ones(2)
    part = tg.compile(layer, backend=backend)
    for call in (lambda: Net()(x), lambda: tg.compile(np.tanh, backend=backend)(layer(x))):
        with pytest.warns(tg.MistakeWarning, match="no gradient will flow"):
            call()
        with tg.no_grad():
            call()
    with pytest.raises(AttributeError, match="compile_step"):
        part.parameters()


def test_a_method_is_compiled_where_it_is_defined(backend):
    class Net(nn.Linear):
        predict = tg.compile(lambda self, x: self(x), backend=backend)

    first, x = Net(2, 2), np.ones(2)
    second = copy.deepcopy(first)
    for net in [first] * 5 + [second] * 5:
        net.bias.data += 1
        assert_close(net.predict(x), net(x), 1e-6)


@pytest.mark.parametrize(
    "pack", [lambda a, b: (a, b), lambda a, b: (a, "b"), lambda a, b: (a, None, b), lambda *r: [*r]]
)
def test_results_keep_their_containers_and_settings(pack, backend, rng):
    inputs = [(rng.normal(size=3), rng.normal(size=3)) for _ in range(5)]
    check_function(lambda x, y: pack(x + y, x * y), inputs, backend)


def test_a_program_leaves_the_callers_error_settings_alone(backend):
    compiled = check_function(lambda x: 1 / x, [(np.ones(3),)] * 5, backend)
    with np.errstate(divide="raise"):
        assert np.isinf(compiled(np.zeros(3))).all()
        assert np.geterr()["divide"] == "raise"


@pytest.mark.parametrize(
    ("f", "is_needed"),
    [
        (lambda x: (x > 0) & np.ones(3, bool), False),
        (lambda x: (x > 0) & np.zeros(3, bool), True),
        (lambda x: (x > 0) & np.ones((2, 3), bool), True),
        (lambda x: x & np.ones(3, bool), True),
    ],
)
def test_a_mask_of_all_true_is_dropped_only_where_it_changes_nothing(f, is_needed, backend, rng):
    compiled = check_function(f, [(rng.integers(-9, 9, 3),) for _ in range(5)], backend)
    assert ("&" in compiled.source) is is_needed
