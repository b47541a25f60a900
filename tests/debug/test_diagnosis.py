import numpy as np
import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import Value, nn, optim
from tinygrad_edu.op import Op

MASK = np.triu(np.full((3, 3), -np.inf), 1)


def kinds(output, model=None):
    return [finding.kind for finding in tg.diagnose(output, model)]


def only(kind, output, model=None):
    (finding,) = tg.diagnose(output, model)
    assert finding.kind == kind
    return finding.message


def mlp(activation=nn.ReLU, width=16, depth=1):
    layers = []
    for inputs in [4] + [width] * (depth - 1):
        layers += [nn.Linear(inputs, width), activation()]
    return nn.Sequential(*layers, nn.Linear(width, 3))


def loss_of(model, samples=32, seed=0):
    rng = np.random.default_rng(seed)
    return F.cross_entropy(model(rng.normal(size=(samples, 4))), rng.integers(0, 3, samples))


def quietly(f, *data):
    with np.errstate(all="ignore"):
        return f(*map(Value, data))


@pytest.mark.parametrize("activation", [nn.ReLU, nn.Tanh, nn.Sigmoid])
@pytest.mark.parametrize("samples", [1, 2, 8, 64])
def test_a_fresh_model_is_healthy(activation, samples):
    for seed in range(27):
        tg.manual_seed(seed)
        model = mlp(activation, width=[12, 32, 64][seed % 3], depth=[1, 2, 5][seed // 9])
        loss = loss_of(model, samples, seed)
        assert kinds(loss, model) == []
        loss.backward()
        assert kinds(loss, model) == []


@pytest.mark.parametrize("sizes", [[1], [3, 1], [4, 4, 1], [16, 16, 1]])
@pytest.mark.parametrize("samples", [1, 4])
def test_a_fresh_scalar_model_is_healthy(sizes, samples):
    for seed in range(5):
        tg.manual_seed(seed)
        model = nn.scalar.MLP(2, sizes)
        loss = sum((model(x) - 1) ** 2 for x in [[0, 1], [0, 0], [1, 0], [1, 1]][:samples])
        assert kinds(loss, model) == []
        loss.backward()
        assert kinds(loss, model) == []


@pytest.mark.parametrize(
    ("f", "data", "expected", "words"),
    [
        (lambda x: (x.log() * 2).exp(), -1.0, ["nan"], "log(-1) is not a real number"),
        (lambda x: x.log().sum(), [1.0, 0.0], ["inf"], "log(0) is -∞"),
        (lambda x: (x**0.5).sum(), [1.0, -9.0], ["nan"], "power(-9, 0.5) is a root"),
        (lambda x: 1 / x, 0.0, ["inf"], "divides by 0"),
        (lambda x: x.exp() / x.exp().sum(), [1e3, 0], ["inf", "nan"], "exp(1000) is too large"),
        (lambda x: 1 / (1 + x.exp()), 1e3, ["inf"], "too large for float64"),
        (lambda x: x.prod(), [1e200, 1e200], ["inf"], "overflowed float64"),
        (lambda x: (x * [1, np.nan]).sum(), [1.0, 2.0], ["nan"], "already holds NaN"),
        (lambda x: x.sqrt(), 0.0, ["inf"], "vertical at 0"),
        (lambda x: (x * x).sqrt(), 0.0, ["inf", "nan"], "vertical at 0"),
        (lambda x: (-2.0) ** x, 2.0, ["nan"], "a is negative"),
        (lambda x: x * 1e308 + x * 1e308, 0.0, ["inf"], "their sum is too large"),
        (lambda x: x.sqrt() ** 2, 0.0, ["masked-nan"], "the zero rule made it 0"),
        (lambda x: x.relu().sqrt(), -1.0, ["masked-nan"], "the zero rule stops"),
        (lambda x: np.where(x > 0, x.sqrt(), 0).sum(), [-1.0, 4.0], ["masked-nan"], "sqrt(-1)"),
        (lambda x: np.where(x > 0, x.log(), 0).sum(), [0.0, 4.0], ["masked-nan"], "log(0)"),
        (lambda x: F.cross_entropy(x + MASK, [2, 0, 0]), np.eye(3), ["inf"], "right class"),
        (lambda x: x, np.nan, ["nan"], "no recorded op"),
        (lambda x: (x * 2).detach(), 1.0, ["no-gradient"], "not tracked"),
    ],
)
def test_numbers_that_go_wrong(f, data, expected, words):
    findings = tg.diagnose(quietly(f, data))
    assert [finding.kind for finding in findings] == expected
    assert words in findings[0].message


def test_an_unknown_op_gets_a_general_cause():
    cusp = Op("cusp", np.abs, lambda g, out, x: g / x)
    assert "infinite or undefined at this input" in only("inf", cusp(Value(0.0)))


def test_a_spoiled_parameter_is_named():
    model = mlp()
    loss = loss_of(model)
    model[2].weight.data = np.full((3, 16), np.nan)
    assert "NaN in `2.weight`" in only("nan", loss, model)
    assert "layer 2: Linear gives NaN from `2.weight`" in only("nan", loss_of(model), model)


def test_masks_are_no_fault(rng):
    scores, scale = Value(rng.normal(size=(3, 3))), Value(2.0)
    assert kinds(scores + MASK) == []
    for masked in (scores + MASK, np.where(MASK == 0, scores, -np.inf), (scores + MASK) * scale):
        assert kinds(masked.softmax(axis=1)) == []
        assert kinds(F.cross_entropy(masked, [0, 1, 1])) == []


def test_parameters_that_are_cut_off():
    model = mlp()
    loss = model[2](model[0](np.ones((2, 4))).detach()).sum()
    assert "`0.weight`, `0.bias`" in only("no-gradient", loss, model)
    for parameter in model[0].parameters():
        parameter.requires_grad = False
    assert kinds(loss, model) == []


def test_gradients_that_are_exactly_zero():
    model = mlp(nn.Tanh)
    model[2].weight.data = np.zeros((3, 16))
    assert "weights that are all 0" in only("no-gradient", loss_of(model), model)
    one = nn.Linear(4, 1)
    assert "single score" in only("no-gradient", F.cross_entropy(one(np.eye(4)), [0] * 4), one)
    w = nn.Parameter(np.full(16, 2.0))
    assert "by 0" in only("no-gradient", (w * 0).sum())
    assert "bounds" in only("no-gradient", w.clip(0, 1).sum())
    assert kinds(((w - 2) ** 2).sum()) == []  # a minimum


@pytest.mark.parametrize(
    ("width", "samples", "dead", "bias"),
    [(4, 32, 4, -5), (8, 1, 8, -100), (64, 1, 60, -5), (16, 32, 8, -100)],
)
def test_dead_relus(width, samples, dead, bias):
    model = mlp(width=width)
    model[0].bias.data = np.where(np.arange(width) < dead, bias, 5)
    message = only("dead-relu", loss_of(model, samples), model)
    assert f"layer 1: ReLU has {dead} of {width} units off" in message


def test_dead_scalar_relus(rng):
    model = nn.scalar.MLP(2, [3, 1])
    for neuron in model.layers[0].neurons:
        neuron.b.data = -5
    loss = sum(model(list(x)) for x in rng.normal(size=(10, 2)))
    assert "3 of 3 units off for all 10 samples" in only("dead-relu", loss, model)


def test_a_hinge_loss_of_zero_is_no_dead_relu():
    assert kinds((1 - nn.Parameter(5.0) * np.ones((32, 1))).relu().mean()) == []


@pytest.mark.parametrize("activation", [nn.Tanh, nn.Sigmoid])
def test_saturation(activation):
    model = mlp(activation)
    model[0].weight.data *= 50
    assert f"layer 1: {activation.__name__}" in only("saturated", loss_of(model), model)
    assert kinds(activation()(Value(20.0))) == ["saturated"]


def test_a_sure_output_is_saturated_only_if_wrong():
    sure = (nn.Parameter(8.0) * np.ones(32)).sigmoid()
    assert kinds(((sure - 1) ** 2).mean()) == []
    assert kinds((sure**2).mean()) == ["saturated"]


@pytest.mark.parametrize("depth", [10, 80])  # 80 underflows to 0
def test_vanishing(depth):
    model = mlp(nn.Sigmoid, depth=depth)
    assert f"layer {2 * depth}: Linear" in only("vanishing", loss_of(model), model)


def test_exploding(rng):
    model = mlp(width=64, depth=6)
    for weight in model.parameters()[::2]:
        weight.data = rng.normal(size=weight.shape)
    assert "layer 0: Linear" in only("exploding", loss_of(model), model)


def test_a_recurrence_learns_from_its_last_steps(rng):
    cell, h = nn.Linear(8, 8), np.zeros((4, 8))
    for x in rng.normal(size=(60, 4, 8)):
        h = (cell(h) + x).tanh()
    assert kinds((h**2).sum(), cell) == []


def test_broadcast_in_a_loss(rng):
    prediction, y = nn.Linear(2, 1)(rng.normal(size=(5, 2))), rng.random(5)
    assert "(5, 5)" in only("broadcast", ((prediction - y) ** 2).mean())
    p = prediction.sigmoid()
    assert kinds(-(y * p.log() + (1 - y) * (1 - p).log()).mean()) == ["broadcast"]
    assert kinds(((prediction.squeeze() - y[:, None]) ** 2).mean()) == ["broadcast"]
    assert kinds(((prediction - y[:, None]) ** 2).mean()) == []


def test_broadcasts_that_are_meant(rng):
    a, b, points = Value(rng.random(5)), Value(rng.random(5)), Value(rng.random((5, 2)))
    squares = points**2
    for pairs in (
        a[:, None] - b,
        a.reshape(-1, 1) - a,
        np.ones((5, 1)) * nn.Parameter(np.ones(5)) + nn.Parameter(np.ones(5)),
        squares.sum(1, keepdims=True) + squares.sum(1) - 2 * points @ points.T,
    ):
        assert kinds(pairs.sum()) == []


def test_stale_gradients():
    model = mlp()
    loss_of(model).backward()
    loss = loss_of(model, seed=1)
    assert "earlier pass" in only("stale-grad", loss, model)
    loss.backward()
    assert "`0.weight`" in only("stale-grad", loss, model)
    model.zero_grad()
    assert kinds(loss, model) == []
    loss = loss_of(model)
    loss.backward()
    loss.backward()
    assert kinds(loss, model) == ["stale-grad"]


@pytest.mark.parametrize("clip", [lambda g: g, lambda g: g / 3, lambda g: g.clip(-0.001, 0.001)])
def test_scaled_and_clipped_gradients_are_fresh(clip):
    model = mlp()
    loss = loss_of(model)
    (loss / 4).backward()
    for parameter in model.parameters():
        parameter.grad = clip(parameter.grad)
    assert kinds(loss, model) == []


def test_after_an_update():
    model = mlp()
    loss = loss_of(model)
    loss.backward()
    optim.SGD(model.parameters(), lr=1).step()
    assert kinds(loss, model) == []
    model.zero_grad()
    loss, unused = loss_of(model), loss_of(model)
    loss.backward()
    for parameter in model.parameters():
        parameter.data -= parameter.grad
    assert kinds(loss, model) == []
    assert "overwritten" in only("stale-grad", unused, model)


def test_grad_and_the_random_generator_are_left_alone():
    model = mlp()
    scores = model(np.ones((2, 4)))
    state = tg.rng.generator().bit_generator.state
    assert kinds(scores.softmax(axis=1), model) == []
    assert all(v.grad is None for v in [scores, *model.parameters()])
    assert tg.rng.generator().bit_generator.state == state


def test_repeats_are_grouped():
    total = quietly(lambda x: sum(x.log() for _ in range(2000)), -1.0)
    assert "1,999 more" in only("nan", total)


def test_printing():
    assert str(tg.diagnose(Value(1.0) * 2)) == "No problems found."
    findings = tg.diagnose(Value(0.0, label="x").sqrt())
    assert repr(findings).startswith("[inf] sqrt of `x` passes back")


def test_bad_arguments():
    with pytest.raises(TypeError, match="needs a Value"):
        tg.diagnose(1.0)
    with pytest.raises(TypeError, match="model must be"):
        tg.diagnose(Value(1.0), [])


def test_a_dead_relu_that_is_written_in_numpy(rng):
    h = rng.normal(size=(32, 4)) @ Value(np.ones((4, 8))) - Value(np.full(8, 50.0))
    assert "maximum" in only("dead-relu", (np.maximum(h, 0) @ Value(np.ones(8))).mean())


@pytest.mark.parametrize("seed", range(3))
def test_fresh_convolutions_lstms_and_transformers_are_healthy(seed, rng):
    tg.manual_seed(seed)
    block = [nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    cnn = nn.Sequential(*block, nn.Conv2d(8, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8, 3))
    lstm, transformer = nn.LSTM(16, 16, 2), nn.TransformerEncoderLayer(16, 2, 32)
    images, steps = rng.normal(size=(16, 1, 8, 8)), rng.normal(size=(20, 16, 16))
    for model, out in [
        (cnn, cnn(images)),
        (lstm, lstm(steps)[0][-1]),
        (transformer, transformer(steps, is_causal=True)[-1]),
    ]:
        with tg.detect_anomaly():
            assert kinds(F.cross_entropy(out, np.arange(16) % 3), model) == []


@pytest.mark.parametrize("matrices", [np.ones((2, 2)), [np.eye(2), np.zeros((2, 2))]])
def test_the_log_determinant_of_a_singular_matrix(matrices):
    assert "singular" in only("inf", quietly(lambda A: np.linalg.slogdet(A)[1].sum(), matrices))


def test_a_rule_that_cannot_invert_its_matrix():
    op = Op("trace", np.trace, lambda g, out, a: g * np.linalg.inv(a))
    assert "Singular" in only("inf", op(Value(np.ones((2, 2)))))


@pytest.mark.parametrize("labels", [[1], [0, 1]])
def test_nll_loss_of_a_masked_class(labels):
    logs = F.log_softmax(Value(np.ones((len(labels), 3))) + MASK[0], 1)
    assert "right class is masked" in only("inf", F.nll_loss(logs, labels))


@pytest.mark.parametrize(
    "drop",
    [
        lambda x: np.fmax(x, 0),
        lambda x: np.fmin(-x, 0),
        np.max,
        np.tril,
        np.diagonal,
        lambda x: np.take(x, [0]),
        lambda x: np.delete(x, 1),
        lambda x: np.sort(x, None)[1:],
        lambda x: F.max_pool2d(x[None, None], 2),
    ],
)
def test_each_way_to_leave_an_infinity_out(drop):
    only("masked-nan", quietly(lambda v: drop(v.log()).sum(), [[2.0, 0.0], [3.0, 4.0]]))


def test_a_product_of_two_layers_outputs_is_not_linear():
    left, right, X = nn.Linear(4, 8), nn.Linear(4, 8), tg.randn(12, 4)
    assert kinds(F.cross_entropy(left(X) @ right(X).T, np.arange(12))) == []
    error = nn.Linear(4, 1)(X) - X[:, :1]
    assert kinds(error.T @ error) == []
