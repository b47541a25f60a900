"""Whatever happens between compiled steps, or in them, they equal eager ones."""

import copy
import itertools
import math
import pickle
import random
import tracemalloc
from collections import deque

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.compiler.twins import Twins, assert_close, mlp
from tests.interrupts import interrupted
from tinygrad_edu import nn, optim
from tinygrad_edu.compiler import compiled
from tinygrad_edu.optim.bundles import elementwise
from tinygrad_edu.rng import generator


class Custom(nn.Module):
    def __init__(self, forward, **attributes):
        self.a, self.b, self._forward = nn.Linear(3, 5), nn.Linear(5, 2), forward
        vars(self).update(copy.deepcopy(attributes))

    def forward(self, x):
        return self.b(self._forward(self, self.a(x)))


def custom(forward, **attributes):
    return lambda: Custom(forward, **attributes)


def noisy():
    layers = nn.Linear(3, 5), nn.BatchNorm1d(5), nn.ReLU(), nn.Dropout(0.3), nn.Linear(5, 2)
    return nn.Sequential(*layers)


def momentum(params):
    return optim.Momentum(params, 0.05)


def in_groups(params):
    slow = {"params": params[:2], "lr": lambda step: 0.1 / (1 + step), "betas": (0.5, 0.9)}
    return optim.AdamW([slow, {"params": params[2:]}], 0.01)


class Sign(optim.Optimizer):
    def update(self, w, g, s):
        s.total += g
        s.total *= 0.9
        w -= self.lr * np.sign(s.total) / np.sqrt(s.t) / (1 + np.linalg.norm(g))
        return w


def counting(self, h):
    self.calls += 1
    return h * (2 if self.calls > 2 else 1) / self.calls


def averaging(self, h):
    self.average *= 0.9
    self.average[1:] += h.data.mean(0)[1:]
    self.last = h.data[0]
    return h - self.average


cube = tg.primitive(lambda x: x**3, lambda g, out, x: g * 3 * x**2)
erf = tg.primitive(
    np.vectorize(math.erf), lambda g, out, x: g * np.exp(-(np.asarray(x) ** 2)) * 1.1
)


@pytest.mark.parametrize(
    "parts",
    [
        {"model": noisy, "optimizer": momentum},
        {"model": custom(lambda self, h: h + tg.randn(*h.shape) * tg.rand(5))},
        {"model": custom(lambda self, h: np.where(h > 0, np.sqrt(h), 0))},  # the zero rule
        {"model": custom(lambda self, h: erf(cube(h)))},
        {"model": custom(counting, calls=0)},
        {"model": custom(averaging, average=np.zeros(5))},
        {"optimizer": in_groups},
        {"optimizer": lambda params: optim.SGD(params, optim.schedules.cosine(0.1, 20))},
        {"optimizer": lambda params: optim.Adam(params[2:])},
        {"optimizer": Sign},
        {"clip_norm": 0.7, "optimizer": momentum},
        {"model": lambda: nn.Sequential(nn.Linear(3, 12000), nn.Tanh(), nn.Linear(12000, 2))},
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_it_runs_as_a_program(parts, backend):
    twins = Twins(backend, **parts)
    twins.settle(steps=8)
    for _ in range(2):  # a smaller last batch, and back
        twins.settle(lambda: twins.batch(3), steps=4)
        assert twins.step()
    assert len({getattr(model, "calls", 0) for model in twins.models}) == 1


def test_a_long_run_is_eager_only_at_its_checks(backend):
    twins = Twins(backend, noisy, steady_adam)
    assert [i for i in range(300) if not twins.step()] == [0, 1, 2, 34, 35, 290]


def test_a_model_holds_its_own_optimizer(backend):
    twins = Twins(backend, optimizer=in_groups)
    twins.both(lambda model, optimizer: setattr(model, "optimizer", optimizer))
    twins.settle()


def test_a_state_with_a_float_is_reloaded(backend):
    twins = Twins(backend, optimizer=optim.NAdam)
    twins.settle()
    twins.both(reloaded)
    twins.settle()


def own_optimizer(formula):
    class Own(optim.Optimizer):
        @elementwise
        def update(self, w, g, s):
            new, s.last = formula(w, g, s)
            return new

    return Own


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        (lambda w, g, s: (w - (2 * g - s.last) / 1000, g), ""),
        (lambda w, g, s: (w - s.last / 1000, g if s.t % 3 else np.zeros_like(w)), ""),
        (lambda w, g, s: (np.maximum(w - g / 1000, np.zeros(w.shape)), g), "w.shape"),
        (lambda w, g, s: (w + tg.randn(*w.shape) * tg.rand(*w.shape) / 1000, g), "draws"),
    ],
)
def test_an_elementwise_update_of_your_own_on_long_weights(formula, cause, backend):
    twins = Twins(backend, wide, own_optimizer(formula))
    if cause and backend == "numba":
        with pytest.warns(tg.MistakeWarning, match=cause):
            assert not any(twins.step() for _ in range(5))
    else:
        assert sum(twins.step() for _ in range(20)) > 10


def test_attributes_that_forward_assigns_are_assigned(backend):
    twins = Twins(backend, custom(averaging, average=np.zeros(5)))
    average = twins.models[0].average
    twins.settle()
    assert twins.models[0].average is average
    assert_close(*[(model.average, model.last) for model in twins.models])


def reloaded(model, optimizer):
    model.load_state_dict({name: x * 1 for name, x in model.state_dict().items()})
    optimizer.load_state_dict(optimizer.state_dict())


def eager_step(model, optimizer):
    optimizer.zero_grad()
    model[4].weight.sum().backward()
    optimizer.step()


CHANGES = [
    lambda model, optimizer: setattr(optimizer, "lr", 0.02),
    lambda model, optimizer: setattr(optimizer, "lr", lambda step: 0.01 / (1 + step)),
    lambda model, optimizer: setattr(optimizer, "betas", (0.5, 0.7)),
    lambda model, optimizer: optimizer.param_groups[0].update(weight_decay=0.3),
    lambda model, optimizer: setattr(model[3], "p", 0.6),
    lambda model, optimizer: setattr(model[0].weight, "data", np.arange(15).reshape(5, 3) / 9),
    lambda model, optimizer: model[4].weight.data.__imul__(0.5),
    lambda model, optimizer: model[1].running_mean.fill(3),
    lambda model, optimizer: setattr(model[0].weight, "requires_grad", False),
    lambda model, optimizer: model.requires_grad_(True),
    lambda model, optimizer: model.eval(),
    lambda model, optimizer: model.train(),
    lambda model, optimizer: model.__setitem__(2, nn.Tanh()),
    reloaded,
    eager_step,
]


def steady_adam(params):
    """A bias before batch norm has a gradient of rounding errors, which Adam would magnify."""
    return optim.Adam(params, 0.01, eps=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_changes_between_steps(seed, backend):
    twins = Twins(backend, noisy, steady_adam)
    twins.settle()
    for change in random.Random(seed).sample(CHANGES, len(CHANGES)):
        twins.both(change)
        twins.settle(steps=5)


def test_a_new_rate_needs_no_new_trace(backend):
    twins = Twins(backend)
    twins.settle()
    for lr in (0.1, 0.2, lambda step: 1 / step):
        twins.both(lambda model, optimizer, lr=lr: setattr(optimizer, "lr", lr))
        assert twins.step()


def test_checkpoints_and_pickles(backend, tmp_path):
    twins = Twins(backend, noisy, steady_adam)
    twins.settle()
    tg.save(tmp_path / "a.safetensors", twins.models[0], twins.optimizers[0])
    saved = twins.state(1)
    assert_close(pickle.loads(pickle.dumps(twins.optimizers[0])).state_dict(), saved[1])
    twins.settle()
    twins.both(lambda *parts: tg.load(tmp_path / "a.safetensors", *parts))
    assert_close(twins.state(0), saved)
    twins.settle()


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, h: h.tanh() if h.sum() > 0 else 2 * h,
        lambda self, h: h + h[h[:, 0] > 0].sum(0),
        lambda self, h: h * h[:, int(h[0].argmax()), None],
    ],
    ids=["a branch", "a mask of varying size", "an index"],
)
def test_the_path_depends_on_the_data(forward, backend):
    twins = Twins(backend, custom(forward))
    assert sum(twins.step() for _ in range(40)) > 15


def appending(self, h):
    self.seen.append(h.shape)
    return h


def keeping(self, h):
    self.kept = h.tanh()
    return h


@pytest.mark.parametrize(
    ("forward", "cause"),
    [
        (lambda self, h: h * h.mean().item(), r"test_steps.py:\d+, .*\.item"),
        (lambda self, h: h * math.exp(h.data[0, 0]), r"test_steps.py:\d+, .*math\.exp"),
        (lambda self, h: h * np.asarray(h.data), r"test_steps.py:\d+, .*np\.asarray"),
        (lambda self, h: h * len(str(h)) ** 0, r"test_steps.py:\d+, .*"),
        (lambda self, h: h + 0 * np.random.rand(), "np.random"),  # noqa: NPY002
        (lambda self, h: h + 0 * random.random(), "np.random"),
        (lambda self, h: h * (1 + (self.rng.random() < 0.01)), "a generator"),
        (lambda self, h: h * (1 + (self.coin.random() < 0.01)), "a generator"),
        (appending, "changes model.seen"),
        (keeping, r"stores the result of .*test_steps.py:\d+"),
    ],
)
def test_what_cannot_be_compiled_runs_eagerly_with_one_warning(forward, cause, backend):
    generators = {"rng": np.random.default_rng(0), "coin": random.Random(0)}
    twins = Twins(backend, custom(forward, seen=[], **generators))
    with pytest.warns(tg.MistakeWarning, match=cause) as heard:
        assert not any(twins.step() for _ in range(7))
    assert [warning.filename for warning in heard] == [twins.step.__code__.co_filename]
    assert twins.models[0].seen == twins.models[1].seen
    assert type(getattr(twins.models[0], "kept", twins.models[0].a.bias).data) is np.ndarray
    with pytest.raises(RuntimeError, match="runs eagerly"):
        _ = twins.compiled.source


def test_newton_runs_eagerly(backend):
    twins = Twins(backend, lambda: nn.Linear(3, 2), optim.Newton)
    with pytest.warns(tg.MistakeWarning, match="eagerly"):
        found = twins.compiled(*(batch := twins.batch(9)))
    twins.optimizers[1].step(lambda: twins.loss(twins.models[1](batch[0]), batch[1]))
    assert found > 0
    assert_close(*(model.state_dict() for model in twins.models))


def test_another_network_in_the_loss_is_read_at_each_call_and_gets_no_gradient(backend):
    judge = nn.Sequential(nn.Linear(2, 3), nn.Dropout(0.5), nn.Linear(3, 1)).astype(np.float64)
    twins = Twins(backend, loss=lambda out, y: judge(out - y).mean())
    twins.settle()
    judge[0].weight.data = judge[0].weight.data + 1
    assert twins.step()
    judge.eval().zero_grad()
    twins.compiled(*(batch := twins.batch()))
    assert judge[0].weight.grad is None
    twins.eager(*batch)
    twins.settle()


def test_a_label_out_of_range_raises_and_changes_nothing(backend):
    twins = Twins(backend, noisy, momentum, nn.CrossEntropyLoss())
    twins.settle(lambda: (twins.batch()[0], twins.rng.integers(2, size=4)))
    weights = [p.data.copy() for p in twins.models[0].parameters()]
    for label in (2, -1):
        with pytest.raises(ValueError, match=f"from 0 to 1, but one is {label}"):
            twins.compiled(twins.batch()[0], np.array([0, 1, label, 0]))
    assert_close([p.data for p in twins.models[0].parameters()], weights, 0)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_the_zero_rule_holds_where_the_trace_had_no_need_of_it(backend):
    twins = Twins(backend, custom(lambda self, h: np.where(h > -20, np.sqrt(h + 20), 0)))
    twins.settle()
    X, y = twins.batch()
    assert not twins.step(1000 * X, y)
    assert np.isfinite(twins.models[0].a.weight.data).all()


def wide():
    return nn.Sequential(nn.Linear(3, 200), nn.Linear(200, 200), nn.Linear(200, 2))


def test_arrays_that_were_handed_out_stay_as_they_were(backend):
    twins = Twins(backend, wide)
    twins.settle()
    weight = twins.models[0][1].weight
    for take in (lambda: weight.data, lambda: weight.data[1], lambda: twins.models[0][0].bias.data):
        held = take()
        before = held.copy()
        assert twins.step() and twins.step()
        assert np.array_equal(held, before)
    graph, before = (weight * weight).sum(), weight.data.copy()
    assert twins.step()
    graph.backward()
    assert np.array_equal(weight.grad, 2 * before)


@pytest.mark.parametrize("steps", [1, 5], ids=["while tracing", "in a program"])
def test_ctrl_c_leaves_a_whole_step_or_none(steps, backend):
    stride = 1499 if steps == 1 else 3
    for line in itertools.count(0, stride):
        twins = Twins(backend, wide if steps > 1 else mlp)
        for _ in range(steps):
            twins.step()
        batch, before = twins.batch(), twins.state(0)
        if not interrupted(lambda twins=twins, batch=batch: twins.compiled(*batch), line):
            assert line > 10 * stride
            return
        if twins.state(0)[1]["steps"] != before[1]["steps"]:
            twins.eager(*batch)
        assert_close(twins.state(0), twins.state(1))
        assert all(type(p.data) is np.ndarray for p in twins.models[0].parameters())
        twins.step()


def test_a_program_that_misses_draws_no_numbers(backend):
    twins = Twins(
        backend, custom(lambda self, h: (z := h + tg.randn(5)) * (1 if z.max() < 50 else 0.1))
    )
    twins.settle()
    state = generator().bit_generator.state
    assert not twins.step(1000 * twins.batch()[0], twins.batch()[1])
    assert generator().bit_generator.state != state


def test_few_traces_are_kept_and_endless_new_ones_end_in_a_warning(backend):
    twins = Twins(backend)
    with pytest.warns(tg.MistakeWarning, match="keep changing"):
        for rows in range(1, 60):
            twins.step(*twins.batch(rows))
            assert len(twins.compiled._cases) <= compiled.MAX_KEPT


def dense():
    return nn.Sequential(nn.Linear(3, 400), nn.ReLU(), nn.Linear(400, 400), nn.Linear(400, 2))


def convolutional():
    layers = [nn.Linear(3, 64), nn.Unflatten(1, (1, 8, 8))]
    for channels in [(1, 8), (8, 16)]:
        layers += nn.Conv2d(*channels, 1), nn.BatchNorm2d(channels[1]), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64, 2))


@pytest.mark.parametrize("model", [dense, convolutional])
def test_it_takes_no_more_memory_than_eager_steps(backend, model):
    peaks, usual = [], []
    Twins(backend, model).settle(lambda: Twins(backend).batch(300))  # so that loops are loaded
    for which in ("compiled", "eager"):
        twins = Twins(backend, model)
        tracemalloc.start()
        for _ in range(40):
            getattr(twins, which)(*twins.batch(300))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.reset_peak()
        getattr(twins, which)(*twins.batch(300))
        usual.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert usual[0] <= usual[1]
    assert peaks[0] <= peaks[1]


def test_comparisons_with_eager_runs_keep_no_second_copy_of_the_state(backend):
    def model():
        return nn.Sequential(*map(nn.Linear, (3, 9, 700, 700, 9), (9, 700, 700, 9, 2)))

    def peak(which):
        twins = Twins(backend, model)
        tracemalloc.start()
        for _ in range(40):
            getattr(twins, which)(*twins.batch(4))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak("compiled")  # so that loops are loaded
    assert peak("compiled") < 1.1 * peak("eager")


@pytest.mark.parametrize(
    ("loss", "advice"),
    [(lambda out, y: out.data.sum(), "Take out"), (lambda out, y: (out.sum(), y), "loss alone")],
)
def test_a_loss_that_is_no_value_is_refused(loss, advice, backend):
    twins = Twins(backend, loss=loss)
    with pytest.raises(TypeError, match=advice):
        twins.compiled(*twins.batch())
    assert_close(twins.state(0), twins.state(1), 0)


def test_a_loss_with_an_axis_is_given_as_a_float(backend):
    twins = Twins(backend, loss=lambda out, y: ((out - y) ** 2).mean().reshape(1))
    twins.settle(twins.batch)
    assert type(twins.compiled(*twins.batch())) is float


def test_tracing_a_sum_in_place_makes_no_second_array(backend):
    def f(x):
        y = x * 2
        y += x
        return y.sum()

    compiled, x = tg.compile(f, backend=backend), np.ones(500_000)
    tracemalloc.start()
    total, peak = compiled(x), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 3 * x.size and peak < 1.5 * x.nbytes


def fitted(compile, X, y, **options):
    tg.manual_seed(0)
    model = noisy().astype(np.float64)
    metrics = {"error": lambda out, y: np.abs(out - y).mean()}
    options |= {"epochs": 3, "batch_size": 4, "metrics": metrics, "validation": (X, y)}
    optimizer = optim.SGD(model.parameters(), options.pop("lr", 0.05))
    history = tg.fit(
        model, nn.MSELoss(), optimizer, X, y, progress=False, compile=compile, **options
    )
    return history.loss, history.val_loss, history.metrics, model.state_dict()


def test_fit(rng, backend):
    X, y = rng.normal(size=(30, 3)), rng.normal(size=(30, 2))
    assert_close(fitted(True, X, y, clip_norm=1), fitted(False, X, y, clip_norm=1))


def test_fit_raises_before_a_step_that_is_not_finite(rng, backend):
    X, y, messages = rng.normal(size=(40, 3)), rng.normal(size=(40, 2)), []
    for compile in (True, False):
        with pytest.raises(FloatingPointError, match="stopped before that step") as error:
            fitted(compile, X, y, lr=lambda step: 1e200 if step == 12 else 0.01)
        messages.append(str(error.value))
    assert messages[0] == messages[1]


def test_lists_and_tables_are_batches(backend):
    pandas = pytest.importorskip("pandas")
    twins = Twins(backend)
    twins.settle(lambda: (pandas.DataFrame(twins.batch()[0]), twins.batch()[1].tolist()))


def test_a_tool_sees_an_eager_step(backend):
    twins = Twins(backend)
    twins.settle()
    with tg.detect_anomaly():
        assert not twins.step()
    assert twins.step()


class Scaled:
    k = 1.0

    def __call__(self, predictions, y):
        return self.k * ((predictions - y) ** 2).mean()


@pytest.mark.parametrize(
    ("held", "read", "change"),
    [
        (Scaled(), lambda held: held.k, lambda held: setattr(held, "k", 2.0)),
        ({1}, max, lambda held: held.add(2)),
        (deque([1], maxlen=1), max, lambda held: held.append(2)),
    ],
)
def test_a_change_inside_an_attribute_is_seen_at_once(held, read, change, backend):
    twins = Twins(backend, custom(lambda self, h: h * read(self.held), held=held))
    twins.settle()
    twins.both(lambda model, _: change(model.held))
    twins.settle()


def test_so_is_a_change_to_a_loss_of_the_users_own_class(backend):
    twins = Twins(backend, loss=Scaled())
    twins.compiled = tg.compile_step(twins.models[0], twins.loss, twins.optimizers[0])
    for twins.loss.k in [1.0] * 6 + [2.0]:
        twins.step()


@pytest.mark.parametrize("alias", [lambda x: x, lambda x: x[:1]])
def test_a_write_shows_in_an_attribute_that_shares_its_memory(alias, backend):
    def forward(self, h):
        self.total += h.data.mean(0)
        return h - self.other

    twins = Twins(backend, custom(forward, total=np.zeros(5), other=alias(np.zeros(5))))
    twins.settle()
    twins.both(lambda model, _: setattr(model, "other", alias(model.total)))
    with pytest.warns(tg.MistakeWarning, match="model.total, whose memory is shared"):
        assert not any(twins.step() for _ in range(3))


def test_an_input_that_the_optimizer_holds_is_learned(backend):
    twins = Twins(backend, lambda: Custom(lambda self, h: h, z=nn.Parameter(np.ones((4, 3)))))
    for _ in range(6):
        y = twins.batch()[1]
        assert_close(twins.compiled(twins.models[0].z, y), twins.eager(twins.models[1].z, y))
    assert_close(*map(twins.state, (0, 1)))
    assert twins.counted.calls < 6


def test_a_gradient_flows_back_through_the_batch(backend):
    twins = Twins(backend, lambda: Custom(lambda self, h: h, first=nn.Linear(3, 3)))
    X, y = twins.batch()
    with pytest.warns(tg.MistakeWarning, match="comes from tracked Values"):
        twins.compiled(twins.models[0].first(X), y)
    twins.eager(twins.models[1].first(X), y)
    assert_close(*map(twins.state, (0, 1)))


def test_another_networks_batch_norm_keeps_its_statistics(backend):
    compiled, eager = (nn.BatchNorm1d(2).astype(np.float64) for _ in range(2))
    twins = Twins(backend, loss=lambda out, y: (eager(out) * y).sum())
    twins.counted.f = lambda out, y: (compiled(out) * y).sum()
    twins.settle()
    assert_close(compiled.state_dict(), eager.state_dict())


def test_an_optimizer_keeps_its_state_by_parameter(backend):
    class Momentum(optim.Optimizer):
        def __init__(self, params):
            super().__init__(params)
            self._speeds = {p: np.zeros(p.shape) for p in self.params}

        def step(self, closure=None):
            for p in self.params:
                self._speeds[p] = 0.9 * self._speeds[p] + p.grad
                p.data -= self.lr * self._speeds[p]

    Twins(backend, optimizer=Momentum).settle()


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_step_trains_the_copy_of_its_model(copied, backend):
    twins = Twins(backend)
    twins.settle()
    parts = twins.compiled, twins.counted, twins.models[0], twins.optimizers[0]
    twins.compiled, twins.counted, twins.models[0], twins.optimizers[0] = copied(parts)
    twins.settle()


def test_the_warning_names_an_attribute_that_keeps_changing(backend, monkeypatch):
    monkeypatch.setattr(compiled, "MAX_WASTED", 4)
    twins = Twins(backend, custom(lambda self, h: h, settings=Scaled()))
    with pytest.warns(tg.MistakeWarning, match="as does model.settings.k"):
        [twins.step() for twins.models[0].settings.k in range(6)]
