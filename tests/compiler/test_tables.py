"""Every op, layer and optimizer in our tables: traced on one input, and run on another."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.compiler import programs
from tests.compiler.twins import Twins, assert_close, check_function
from tests.nn import test_against_pytorch as layers
from tests.ops.cases import CASES
from tests.ops.rows import signed
from tests.optim.test_against_pytorch import OPTIONS, SHARED
from tinygrad_edu import Value, nn, optim


@pytest.mark.parametrize("case", CASES, ids=str)
def test_op(case, backend):
    op = case.function()

    def score(*xs):
        out = op(*xs)
        return (np.sin(out) * signed(*out.shape, seed=9)).sum()

    f = tg.value_and_grad(score, tuple(range(len(case.arrays))))
    first, others = ([np.asarray(x * k)[()] for x in case.arrays] for k in (1.0, 1.01))
    compiled = check_function(f, [first, first, others], backend)

    if case.expression.startswith(("np.", "la.", "x")):
        assert "tinygrad_edu" not in compiled.source
    if "of your own" not in compiled.source:
        exec(compiled.source, module := {})
        with np.errstate(all="ignore"):
            found = list(module.values())[-1](*others)
        assert_close(*(tg.trees.flatten(x)[0] for x in (arrays(found), arrays(f(*others)))))


def arrays(tree):
    return [np.asarray(leaf) for leaf in tg.trees.flatten(tree)[0]]


class Called(nn.Module):
    """A row of the table of layers, with its inputs as parameters so that they learn too."""

    def __init__(self, layer, shapes, call):
        self.layer, self.call = eval(layer, dict(layers.OURS)), call
        self.inputs = [nn.Parameter(signed(*shape, seed=i)) for i, shape in enumerate(shapes)]

    def forward(self, scale, **constants):
        inputs = [x * scale for x in self.inputs]
        return layers.outputs(self.call, layers.OURS | constants, self.layer, inputs)


@layers.each_case
@pytest.mark.filterwarnings("ignore:reduction")
def test_layer(layer, shapes, call, backend):
    twins = Twins(
        backend,
        lambda: Called(layer, shapes, call),
        lambda params: optim.SGD(params, 1e-5),
        lambda outs, y: layers.score(outs),
    )

    def batch():
        order = twins.rng.permutation(4)
        data = {name: layers.CONSTANTS[name][order] for name in ("LABELS", "IGNORED", "GRID")}
        data = data if "LABELS[1]" not in call else {}
        masks = {name: layers.CONSTANTS[name] for name in ("AHEAD", "PADDED", "BLIND")}
        return {"scale": twins.rng.uniform(0.5, 1)} | data | masks, 0.0

    twins.settle(batch, steps=5)


class WithScalar(nn.Module):
    def __init__(self):
        self.linear, self.scale = nn.Linear(3, 2), nn.Parameter(0.5)

    def forward(self, x):
        return self.linear(x).tanh() * self.scale


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, options) for name, own in OPTIONS.items() for options in [SHARED[-1], {}, *own]],
    ids=str,
)
def test_optimizer(name, options, backend):
    Twins(backend, WithScalar, lambda params: getattr(optim, name)(params, **options)).settle()


UNARY = [
    "np.tanh({})",
    "np.sin({})",
    "-{}",
    "abs({})",
    "{}.relu()",
    "{}.sigmoid()",
    "np.exp(-{}**2)",
    "{}.softmax(0)",
    "{}[::-1]",
    "{}[:,[2,0,0,1]]",
    "{}.reshape(4,3).T",
    "{}.sum(0)*np.ones((3,1))",
    "{}.cumsum(1)",
    "({}-x.max(1,keepdims=True))",
    "({}/(1+x.var(0)))",
    "np.sqrt(1+{}**2)",
    "{}.at[1].set(y[0])",
    "({}*x.mean())",
    "np.concatenate([x[:,:1],{}[:,1:]],1)",
    "np.stack([y[0],{}[1],x[2]])",
    "np.clip({},-.5,.7)",
    "({}*(y>0))",
    "{}.astype(np.float32).astype(float)",
    "F.dropout({},.3)",
    "F.layer_norm({},4)",
    "F.gelu({})",
]
BINARY = [
    "({}+{})",
    "({}-{})",
    "({}*{})",
    "({}/(2+{}.tanh()))",
    "np.maximum({},{}+.1)",
    "np.where(x>y,{},{})",
    "({}@{}.T@y)",
    "({}+{}[0])",
    "({}*{}[:,1:2])",
]


@pytest.mark.parametrize("seed", range(24))
def test_random_program(seed, backend):
    rng, names, body = np.random.default_rng(seed), ["x", "y"], []
    for i in range(8):
        form = rng.choice(UNARY + BINARY * 2)
        body.append(f"v{i} = " + form.format(*rng.choice(names[-3:], form.count("{}"))))
        names.append(f"v{i}")
    text = "\n    ".join(["def f(x, y):", *body, "return (v7 * v4).sum() + v6.mean(), v5"])
    exec(text, module := {"np": np, "F": nn.functional})
    f = tg.value_and_grad(module["f"], (0, 1), has_aux=True)
    dtype = np.float32 if seed % 2 else np.float64
    inputs = [list(rng.normal(size=(2, 3, 4)).astype(dtype)) for _ in range(3)]
    inputs += [[np.asfortranarray(inputs[0][1] * 2), inputs[1][0][::-1]]] * 3  # other layouts
    check_function(f, inputs, backend, 1e-4 if seed % 2 or "float32" in text else 1e-9)


@pytest.mark.parametrize("check", programs.CHECKS)
def test_random_overlapping_programs(check, backend):
    assert sum(check(seed, backend) for seed in range(8)) > 4  # the others stay eager


@pytest.mark.parametrize("transform", [tg.jacobian, tg.hessian, lambda f: tg.grad(tg.grad(f))])
def test_higher_orders(transform, backend):
    def f(x):
        return (np.tanh(x * x) * np.exp(x)).sum()

    shape = (3,) if transform in (tg.jacobian, tg.hessian) else ()
    check_function(transform(f), [[signed(*shape, seed=i)] for i in range(3)], backend)


def test_a_value_is_an_argument(backend):
    check_function(lambda x: x.sigmoid(), [[Value(signed(3, seed=i))] for i in range(3)], backend)
