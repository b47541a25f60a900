"""Random programs whose arrays overlap: views, joins and writes, and state that outlives a call."""

import random
import warnings
from contextlib import suppress
from copy import deepcopy

import numpy as np

import tinygrad_edu as tg
from tests.compiler.twins import Twins, assert_close
from tinygrad_edu import Value, nn, optim

# {a} and {b} are earlier results, {i} and {j} are indices, and {n} is an axis.
FORMULAS = [
    *("np.tanh({a})", "{a} * .5", "np.maximum({a}, 0)", "{a} + 1", "{a} * k", "np.sin({a})"),
    *("{a} + {b}", "{a} * {b}", "{a} - {b}", "np.where({a} > 0, {a}, {b})", "({a} > 0) * {b}"),
    *("{a}[{i}]", "{a}[{i}] + {a}[{j}]", "{a}[{i}] * {b}[{j}]", "{a}[2:] + {a}[1:-1] + {a}[:-2]"),
    *("{a}.T", "{a}.ravel()", "{a}.reshape(2, -1)", "{a}.reshape(-1, 3)", "{a}[None]"),
    *("{a}.copy()", "{a}.swapaxes(0, -1)", "{a}[[0, 1, 0]]", "np.flip({a})", "np.roll({a}, 1)"),
    *("np.concatenate([{a}, {b}], {n})", "np.stack([{a}, {b}], {n})", "np.split({a}, 2, {n})[1]"),
    *("np.concatenate([{a}, {b}], None)", "np.broadcast_to({a}, (2, *{a}.shape)) * 2"),
    *("{a}.sum()", "{a}.max()", "{a}.sum({n})", "{a}.mean({n}, keepdims=True)", "{a}.max({n})"),
    *("{a} @ {b}", "{a}.T @ {b}", "{a} @ {b}.T", "{a}.cumsum({n})", "np.zeros_like({a})"),
    *("np.pad({a}, 1)", "np.tile({a}, 2)", "np.take({a}, [1, 0], {n})", "np.diff({a})", "{a} / 3"),
    *("np.exp(-{a} ** 2)", "abs({a})", "{a}[{i}].T @ {b}[{j}]", "{a}.min((0, -1))", "{a} - k * k"),
    *("{a}[..., None] * {b}", "np.squeeze({a})", "{a}.T.reshape(2, -1)", "np.clip({a}, -.3, k)"),
    *("{a} @ {b} + {b} @ {a} + {a}.T @ {b} + {a} @ {a}", "np.stack([{a} * 2, {a} * 3])[{i}]"),
]
WRITES = [
    *("{a}[{i}] = 0", "{a}[{i}] = {b}", "{a}[{i}] = {b}[{j}]", "{a}[{i}] += {b}[{j}]"),
    *("{a} += {b}", "{a} *= .5", "{a}[{a} > 0] = .3", "np.add.at({a}, [0, 0], k)"),
    *(
        "{a}[{i}] += {b}",
        "{a}[[1, 0]] = {b}[{j}]",
        "np.multiply({b}, k, out={a})",
        "{a}[...] = {b}",
    ),
]
KEEPING = ["self.h = {a} * .5", "self.m = self.m * .5 + {a}", "self.h = self.h * .5 + {a}"]
KEEPING += ["self.m, self.h = self.h, self.m", "self.m = np.tanh({a})", "self.s = {a}.sum()"]
KEEPING += ["self.h = {a}", "self.m = ({a} - {b}).reshape(x.shape)", "self.h = {a} * self.m"]
KEEPING += ["self.h, self.m = self.h * .5, self.m + np.flip(self.h)"]
PARTS = ["0", "-1", "1:", ":-1", "::2", "1::2", "::-1", ":2", "2:", ":", ":"]
LAYOUTS = [np.copy, np.copy, np.asfortranarray, np.flip, lambda x: np.repeat(x, 2, -1)[..., ::2]]
SHAPES = [(6,), (6,), (4, 3), (4, 4), (2, 3, 2), (1, 4), (18, 16)]


def written(rng, start, forms, names, ending):
    """A function of statements that are drawn until they run, and leave each attribute's shape."""
    body, known = [], list(names)
    while len(body) < 12:
        a, b = (rng.choice(known[-3:] if rng.random() < 0.6 else known) for _ in "ab")
        i, j = (", ".join(rng.choices(PARTS, k=rng.choice([1, 1, 2]))) for _ in "ij")
        form, name = rng.choice(forms), f"v{len(body)}"
        text = form.format(a=a, b=b, i=i, j=j, n=rng.choice([0, 1, -1]))
        text = f"{name} = {text}" if form in FORMULAS else text
        try:
            exec("\n".join([*body, text]), scope := {"np": np, **start()})
            state = scope["self"]
            assert 0 < np.size(scope.get(name, 1)) < 1200
            assert state.h.shape == state.m.shape == scope["x"].shape
            assert np.ndim(getattr(state, "s", 0)) == 0
            assert np.array_equal(scope["x"], start()["x"])
        except (ValueError, IndexError, TypeError, AssertionError):
            continue
        body.append(text)
        known += [name] * (form in FORMULAS)
    results = [known[-1], *rng.sample(known, 2)]
    text = "\n    ".join(["def f(self, x, k):", *body, "return " + ending.format(*results)])
    print(text)
    exec(text, module := {"np": np})
    return module["f"]


class Stateful(nn.Module):
    def __init__(self, shape, f=None):
        self.h, self.m = (np.random.default_rng(i).normal(size=shape) for i in (1, 2))
        self.s, self.f = np.float64(0.25), f

    def forward(self, x, k):
        return self.f(self, x, k)


def check_writes_and_state(seed, backend):
    """Gives whether it was compiled. If not, it must have said so."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    shape = rng.choice(SHAPES)
    first = numbers.normal(size=shape)

    def start():
        return {"self": Stateful(shape), "x": first.copy(), "k": 0.3}

    forms, names = FORMULAS + WRITES * 2 + KEEPING * 2, ["self.s", "self.h", "self.m", "x"]
    f = written(rng, start, forms, names, "{}, {}, {}")
    mine, other = Stateful(shape, f), Stateful(shape, f)
    layout, late_layout = rng.choices(LAYOUTS, k=2)
    if {"reshape", "ravel"} & set(f.__code__.co_names):  # which may no longer give views
        late_layout = np.copy
    compiled, found, expected = tg.compile(mine, backend=backend), [], []
    with warnings.catch_warnings(record=True, action="always") as heard:
        for call in range(6):
            x, k = numbers.normal(size=shape), rng.random()
            if call == 4:
                mine.h, other.h = (late_layout(model.h.copy()) for model in (mine, other))
            found.append(compiled(layout(x.copy()), k))
            expected.append(deepcopy(other(layout(x), k)))
            assert_close(found[-1], expected[-1])
            assert_close((mine.h, mine.m, mine.s), (other.h, other.m, other.s))
    if not heard:
        assert_close(found, expected)  # no later call has changed them
    return not heard


class Learning(nn.Module):
    def __init__(self, shape, f):
        self.h, self.m = (nn.Parameter(tg.randn(*shape) / 2) for _ in "hm")
        self.f = f

    def forward(self, x):
        return self.f(self, self.h * x, 0.5)


def check_steps(seed, backend):
    """Gives whether a step ran as a program."""
    rng = random.Random(seed)
    shape = rng.choice(SHAPES)

    def start():
        return {"self": Learning(shape, None), "x": Value(np.ones(shape)), "k": 0.5}

    ending = "x.mean() + np.tanh({}).mean() + np.sin(np.tanh({})).sum() * np.tanh({}).mean()"
    f = written(rng, start, FORMULAS, ["self.h", "self.m", "x"], ending)
    twins = Twins(
        backend,
        lambda: Learning(shape, f),
        lambda params: optim.SGD(params, 0.01, momentum=0.5),
        lambda out, y: out * y,
    )
    return sum(twins.step(twins.rng.normal(size=shape), twins.rng.normal()) for _ in range(6)) > 0


LAYERS = [
    *("nn.Conv2d(c, n, k, s, p)", "nn.Conv2d(c, c, k, padding=p, groups=c)", "nn.BatchNorm2d(c)"),
    *("nn.MaxPool2d(k, s)", "nn.MaxPool2d(2)", "nn.AvgPool2d(k, s)", "nn.MaxPool2d(3, s, 1)"),
    *("nn.ConvTranspose2d(c, n, k, s)", "nn.GroupNorm(1, c)", "nn.Upsample(scale_factor=2)"),
    *("nn.Linear(w, n)", "nn.LayerNorm(w)", "nn.ReLU()", "nn.GELU()", "nn.Softmax(1)"),
    *("nn.Dropout(.3)", "nn.Flatten(2)", "nn.Conv1d(c, n, k, s, p)", "nn.MaxPool1d(k, s)"),
    *("nn.LSTM(w, n, s, bidirectional=p > 0)", "nn.GRU(w, n, batch_first=p > 0)", "nn.RNN(w, n)"),
    *("nn.TransformerEncoderLayer(w, s, 5, batch_first=p > 0)", "nn.BatchNorm1d(c)"),
]


class Network(nn.Sequential):
    def forward(self, x):
        for layer in self:
            out = tg.trees.flatten(layer(x))[0][0]
            x = x + out if out.shape == x.shape else out
        return x


def check_layers(seed, backend):
    """Gives whether a step ran as a program."""
    rng, texts = random.Random(seed), []
    shape = now = tuple(rng.randint(2, 6) for _ in range(rng.choice([3, 4, 4])))
    while len(texts) < 4:
        sizes = {"c": now[1], "w": now[-1], "n": rng.randint(2, 6), "k": rng.randint(1, 3)}
        text = (
            rng.choice(LAYERS),
            {"nn": nn, "s": rng.randint(1, 2), "p": rng.randint(0, 1)} | sizes,
        )
        with suppress(ValueError):
            now = Network(eval(*text))(np.ones(now, np.float32)).shape
            texts.append(text)
    twins = Twins(
        backend,
        lambda: Network(nn.Linear(shape[-1], shape[-1]), *(eval(*text) for text in texts)),
        lambda params: optim.Adam(params, eps=0.01),
    )
    print(twins.models[0])
    return sum(twins.step(*map(twins.rng.standard_normal, (shape, now))) for _ in range(5)) > 0


CHECKS = [check_writes_and_state, check_steps, check_layers]
