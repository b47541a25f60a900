"""`fit`: what it must not lose or hide, and its loaders, dicts and clipping."""

import io
import sys
import tracemalloc
import weakref
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal

import tinygrad_edu as tg
from tinygrad_edu import nn, optim
from tinygrad_edu.data import DataLoader, TensorDataset

X = np.linspace(-1, 1, 20).reshape(10, 2) ** [1, 2]
Y = X @ [[2], [-1]] + 3
MSE = nn.MSELoss()
LOADER = DataLoader(TensorDataset(X, Y), 4)


def fit(model, data=(X, Y), *, loss=MSE, lr=0.1, params=None, **options):
    optimizer = optim.SGD(params or model.parameters(), lr)
    return tg.fit(model, loss, optimizer, *data, **{"epochs": 2, "progress": False} | options)


def mlp():
    return nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Linear(4, 1))


def module(forward, **attributes):
    model = type("Net", (nn.Module,), {"forward": forward})()
    vars(model).update(attributes)
    return model


def test_a_replaced_layer_or_weight_is_told():
    spare, model = nn.Linear(4, 1), mlp()
    params = model.parameters()
    for new in (nn.Linear(4, 1), spare):
        model[2] = new
        with pytest.warns(tg.MistakeWarning, match="2.weight, 2.bias will never be") as caught:
            fit(model, params=params)
        assert [warning.filename for warning in caught] == [__file__]
    params = model.parameters()
    model[0].bias = nn.Parameter(np.zeros(4))
    with pytest.warns(tg.MistakeWarning, match=r"^0\.bias will never"):
        fit(model, params=params)


def test_parameters_outside_the_model_are_told():
    outside, scale = nn.Linear(1, 1), nn.Parameter(1.0)
    for forward in (lambda s, x: outside(s.a(x)), lambda s, x: nn.Linear(1, 1)(s.a(x))):
        with pytest.warns(tg.MistakeWarning, match="used in Linear.*__init__") as caught:
            fit(module(forward, a=nn.Linear(2, 1)))
        assert len(caught) == 1
    with pytest.warns(tg.MistakeWarning, match="used in the loss.*optimizer too"):
        fit(mlp(), loss=lambda p, y: MSE(p * scale, y))


@pytest.mark.parametrize("forward", [lambda s, x: s.b(x), lambda s, x: s.b(s.a(x).detach())])
def test_a_layer_that_no_loss_reaches_is_told(forward):
    with pytest.warns(tg.MistakeWarning, match="a.weight, a.bias had no part"):
        fit(module(forward, a=nn.Linear(2, 2), b=nn.Linear(2, 1)))


def test_healthy_ways_to_train_a_part_are_quiet():
    model, critic, scale = mlp(), nn.Linear(1, 1), nn.Parameter(1.0)
    fit(model, params=model[2].parameters())
    fit(model, params=model[0].parameters())
    fit(model, loss=lambda p, y: critic(p).mean() * tg.Value(2.0))
    fit(model, loss=lambda p, y: MSE(p * scale, y), params=[*model.parameters(), scale])
    fit(model, params=model.parameters() + critic.parameters())
    model[0].requires_grad_(False)
    fit(model)
    turns = iter([0, 0, 0, 1])
    fit(module(lambda s, x: s.of[next(turns)](x), of=[mlp(), mlp()]), epochs=4)


def test_a_module_in_eval_mode_stays_there():
    model = mlp()
    model[1].eval()
    fit(model, batch_size=3, validation=(X, Y))
    assert [m.training for m in model.modules()] == [True, True, False, True]
    fit(model, on_epoch=lambda history: model.eval())
    assert_equal(model[1].running_mean, 0)
    fit(model)  # all of it is now in eval mode
    assert (model[1].num_batches_tracked, model[1].training) == (2, False)


def test_an_override_of_train_holds_in_fit():
    class Still(nn.BatchNorm1d):
        def train(self, mode=True):
            return super().train(False)

    model = nn.Sequential(Still(2), nn.Linear(2, 1))
    fit(model, validation=(X, Y))
    assert model[0].num_batches_tracked == 0


@pytest.mark.parametrize("answer", [True, np.True_, False, 1, "stop", [0], np.ones(2), object()])
def test_only_true_stops_it(answer):
    history = fit(mlp(), on_epoch=lambda history: answer)
    assert len(history.loss) == (1 if isinstance(answer, bool | np.bool_) and answer else 2)


@pytest.mark.parametrize("options", [{}, {"metrics": [MSE], "validation": (X, Y)}])
def test_one_graph_is_alive_at_a_time(options):
    earlier = []

    def forward(self, x):
        assert not any(node() is not None and node().requires_grad for node in earlier)
        earlier.append(weakref.ref(hidden := self.a(x)))
        return hidden * 2

    fit(module(forward, a=nn.Linear(2, 1)), batch_size=3, **options)
    assert len(earlier) >= 8


@pytest.mark.parametrize("loss", [nn.CrossEntropyLoss(), nn.NLLLoss(np.ones(500), reduction="sum")])
def test_validation_memory_is_flat(loss):
    def peak(rows):
        model, pair = nn.Linear(2, 500), (np.ones((rows, 2)), np.zeros(rows, int))
        model = nn.Sequential(model, nn.LogSoftmax(1))
        tracemalloc.start()
        fit(model, (X, np.arange(10)), loss=loss, validation=pair, epochs=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(8000) < 1.5 * peak(500)


LABELS = np.repeat([0, 1, 2, 1], [80, 30, 20, 20])
SOFT = np.eye(3)[LABELS] * 0.7 + 0.1


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("size", [7, None])
@pytest.mark.parametrize(
    ("kind", "settings", "y"),
    [
        (nn.MSELoss, {}, SOFT),
        (nn.BCEWithLogitsLoss, {"weight": [1, 2, 3]}, SOFT),
        (nn.CrossEntropyLoss, {"weight": [1, 5, 9], "label_smoothing": 0.1}, LABELS),
        (nn.CrossEntropyLoss, {"weight": [1, 5, 9]}, SOFT),
        (nn.NLLLoss, {"ignore_index": 2}, LABELS),
    ],
)
def test_both_losses_are_those_of_the_whole_set(kind, settings, y, size, reduction, rng):
    model = nn.Sequential(nn.Linear(2, 3), *[nn.LogSoftmax(1)] * (kind is nn.NLLLoss))
    loss, pair = kind(**settings, reduction=reduction), (rng.normal(size=(150, 2)), y)
    history = fit(model.astype(np.float64), pair, loss=loss, lr=0, batch_size=size, validation=pair)
    assert_allclose(history.loss + history.val_loss, loss(model(pair[0]), y).item(), rtol=1e-12)


@pytest.mark.parametrize("reduction", ["batchmean", "sum"])
def test_a_divergence_is_that_of_the_whole_set(reduction, rng):
    model, loss = (
        nn.Sequential(nn.Linear(2, 3), nn.LogSoftmax(1)),
        nn.KLDivLoss(reduction=reduction),
    )
    pair = rng.normal(size=(150, 2)), SOFT
    history = fit(model.astype(np.float64), pair, loss=loss, lr=0, validation=pair)
    assert_allclose(history.loss + history.val_loss, loss(model(pair[0]), SOFT).item(), rtol=1e-12)


def test_other_callables_see_the_whole_validation_set():
    class Root(nn.MSELoss):
        def forward(self, input, target):
            return super().forward(input, target) ** 0.5

    model, pair = nn.Linear(2, 1), (np.repeat(X, 20, 0), np.repeat(Y, 20, 0))
    for validation in (pair, DataLoader(TensorDataset(*pair), 9)):
        history = fit(model, loss=Root(), validation=validation, metrics={"n": lambda p, y: len(p)})
        assert history.val_loss[-1] == pytest.approx(Root()(model(X), Y).item())
        assert history.val_n == [200, 200]


@pytest.mark.parametrize("result", [np.ones(10), None, {"a": 1}])
def test_a_metric_that_gives_no_number_is_named(result):
    with pytest.raises(TypeError, match=r"metric 'hits' gave .*np\.mean"):
        fit(mlp(), metrics={"hits": lambda p, y: result})


def test_a_log_gets_a_few_lines_and_a_screen_gets_a_bar(capsys, monkeypatch):
    fit(nn.Linear(2, 1), epochs=95, progress=True)
    log = capsys.readouterr().err
    assert ("\r" in log, len(log.splitlines())) == (False, 10)
    assert log.splitlines()[-1].startswith("epoch 95/95: loss ")
    for traits in ({"isatty": lambda self: True}, {"__module__": "ipykernel.iostream"}):
        monkeypatch.setattr(sys, "stderr", type("Screen", (io.StringIO,), traits)())
        fit(nn.Linear(2, 1), (LOADER,), progress=True)
        assert "6/6" in sys.stderr.getvalue()


def test_a_loader_and_a_dict_train_as_arrays_do():
    def run(data, validation, **options):
        tg.manual_seed(0)
        model = module(lambda s, x, z=0: s.a(x + z), a=nn.Linear(2, 1))
        history = fit(model, data, validation=validation, metrics=[MSE], **options)
        return history.loss + history.val_loss + history.val_MSELoss

    expected, halves = run((X, Y), (X, Y), batch_size=4), {"z": X / 2, "x": pd.DataFrame(X / 2)}
    samples = [({"x": x / 2, "z": x / 2}, y) for x, y in zip(X, Y, strict=True)]
    assert_allclose(run((halves, Y), (halves, Y), batch_size=4), expected, rtol=1e-6)
    for dataset in (TensorDataset(X, Y), samples):
        assert_allclose(run((DataLoader(dataset, 4, True),), LOADER), expected, rtol=1e-6)


def test_batches_of_unequal_lengths_from_a_loader_with_no_len():
    class Sequences:
        def __iter__(self):
            return iter([(X[None, :3], Y[None, :3]), (X[None, 3:], Y[None, 3:])])

    model, data = nn.Linear(2, 1), Sequences()
    history = fit(model, (data,), lr=0, validation=data)
    assert_allclose(history.loss + history.val_loss, MSE(model(X), Y).item(), rtol=1e-6)
    history = fit(model, (data,), lr=0, loss=lambda p, y: MSE(p, y), validation=data)
    assert_allclose(history.loss, history.val_loss)
    with pytest.raises(ValueError, match="differ in shape"):
        fit(model, (data,), metrics=[MSE])


def test_a_loader_of_pytorchs(torch):
    rows = torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(Y))
    model, loader = nn.Linear(2, 1), torch.utils.data.DataLoader(rows, 4)
    history = fit(model, (loader,), lr=0, validation=loader)
    assert_allclose(history.loss + history.val_loss, MSE(model(X), Y).item(), rtol=1e-6)


def test_clip_norm_matches_pytorch(torch):
    ours, theirs = nn.Linear(2, 1).astype(np.float64), torch.nn.Linear(2, 1)
    ours.load_state_dict(theirs.state_dict())
    fit(ours, (LOADER,), clip_norm=0.5)
    optimizer = torch.optim.SGD(theirs.parameters(), 0.1)
    for x, y in [*LOADER, *LOADER]:
        optimizer.zero_grad()
        torch.nn.MSELoss()(theirs(torch.tensor(x)), torch.tensor(y)).backward()
        assert torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5) > 0.5
        optimizer.step()
    assert_allclose(ours.weight.data, theirs.weight.detach(), rtol=1e-12)
    with pytest.raises(ValueError, match="Newton"):
        tg.fit(ours, MSE, optim.Newton(ours.parameters()), X, Y, epochs=1, clip_norm=1)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ((LOADER,), {"batch_size": 32}, "its own batches"),
        ((LOADER,), {"batch_size": None}, "its own batches"),
        ((LOADER, Y), {}, "Leave y out"),
        ((X,), {}, "both X and y"),
        ((LOADER.dataset,), {}, r"DataLoader\(dataset"),
        ((iter(LOADER),), {}, "used up"),
        ((DataLoader(X, 2),), {}, "pair"),
        ((DataLoader(LOADER.dataset, 11, drop_last=True),), {}, "no batch"),
        (({"input": X[:9]}, Y), {}, r"X\['input'\] has 9 rows"),
        (({0: X}, Y), {}, "names the arguments"),
        (({"input": X}, Y), {"validation": (X, Y)}, "same inputs"),
        ((X, Y), {"clip_norm": 0}, "pass None"),
        ((X, Y), {"clip_norm": -1}, "clip_norm"),
        ((X, Y), {"on_epoch": [print]}, "one function"),
        ((X, Y), {"metrics": {1: np.allclose}}, "names functions"),
    ],
)
def test_bad_input_is_refused_before_a_step(data, options, message):
    model = nn.Linear(2, 1)
    with pytest.raises((TypeError, ValueError), match=message):
        fit(model, data, **options)
    assert model.weight.grad is None


@pytest.mark.parametrize("which", [0, 1])
def test_data_that_comes_from_tracked_values_is_named(which):
    model, tables = nn.Linear(2, 2), [np.ones((4, 2)), np.ones((4, 2))]
    tables[which] = nn.Linear(2, 2)(tables[which])
    with pytest.warns(tg.MistakeWarning, match="fit takes only the numbers"):
        tg.fit(model, nn.MSELoss(), optim.SGD(model.parameters()), *tables, epochs=1)


def test_a_blow_up_at_the_start_of_a_later_fit_blames_the_highest_rate():
    model = nn.Linear(2, 1)
    optimizer = optim.SGD([{"params": [model.bias]}, {"params": [model.weight], "lr": 1e6}])
    with pytest.raises(FloatingPointError, match=r"epoch 1, batch 1.*lr=1e\+06 is too large"):
        for _ in range(100):
            tg.fit(model, MSE, optimizer, X, Y, epochs=1, progress=False)
    with pytest.raises(FloatingPointError, match="make the model anew"):
        fit(model)


Pair = namedtuple("Pair", "mean twice")


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (lambda h: [h, 2 * h], lambda p: p[1] / 2),
        (lambda h: Pair(h, 2 * h), lambda p: p.mean),
        (lambda h: (h, None), lambda p: p[0] if p[1] is None else 0),
        (list, np.stack),
    ],
)
def test_several_outputs_reach_the_loss_and_the_metrics_as_the_model_gave_them(pack, unpack):
    model = module(lambda s, x: pack(s.a(x)), a=nn.Linear(2, 1))
    loss = lambda p, y: ((unpack(p) - y) ** 2).mean()  # noqa: E731
    history = fit(model, (LOADER,), loss=loss, lr=0, validation=LOADER, metrics={"again": loss})
    expected = MSE(model.a(X), Y).item()
    assert_allclose([history.val_loss, history.again, history.val_again], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("pack", "loss"),
    [
        (lambda h: (h, (h**2).mean()), lambda p, y: MSE(p[0], y) + p[1]),
        (lambda h: h[None], lambda p, y: MSE(p[-1], y)),  # as an LSTM's last state
    ],
)
def test_outputs_with_no_row_for_each_sample_are_validated_batch_by_batch(pack, loss):
    model = module(lambda s, x: pack(s.a(x)), a=nn.Linear(2, 1))
    history = fit(model, loss=loss, validation=DataLoader(LOADER.dataset, 5))
    assert_allclose(history.val_loss[-1], loss(model(X), Y).item(), rtol=1e-5)


def test_a_batch_of_one_sequence_is_enough_for_batch_norm():
    layers = {"conv": nn.Conv1d(1, 1, 1), "norm": nn.BatchNorm1d(1)}
    model = module(lambda s, x: s.norm(s.conv(x[:, None])).max(2), **layers)
    assert len(fit(model, batch_size=3).loss) == 2


def test_a_loader_may_give_one_sample_at_a_time():
    class Samples:
        def __iter__(self):
            return zip(X, Y[:, 0], strict=True)

    model, loss = nn.Linear(2, 1), lambda p, y: ((p - y) ** 2).mean()
    history = fit(model, (Samples(),), loss=loss, lr=0, metrics={"again": loss})
    assert_allclose([history.loss, history.again], MSE(model(X), Y).item(), rtol=1e-5)
