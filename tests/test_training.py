import gc
import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal

import tinygrad_edu as tg
from tinygrad_edu import Value, nn, optim

X = np.linspace(-1, 1, 20).reshape(10, 2) ** [1, 2]
Y = X @ [[2], [-1]] + 3
MSE = nn.MSELoss()


def fit(model=None, X=X, y=Y, lr=0.1, loss=MSE, **options):
    model = model or nn.Linear(2, 1)
    options = {"epochs": 3, "progress": False} | options
    return tg.fit(model, loss, optim.SGD(model.parameters(), lr), X, y, **options)


def test_arrays_lists_and_pandas_give_one_result():
    frame = pd.DataFrame(X, index=range(10, 0, -1)).astype({1: "Float64"})
    losses = []
    for data in [(X, Y), (X.tolist(), Y.tolist()), (frame, pd.DataFrame(Y)), (Value(X), Value(Y))]:
        tg.manual_seed(0)
        losses.append(fit(None, *data, batch_size=4, epochs=9).loss)
    assert all(loss == losses[0] for loss in losses)
    assert losses[0][-1] < losses[0][0] / 10


def test_losses_and_metrics_are_of_the_whole_set():
    model = nn.Linear(2, 1)
    worst = {"worst": lambda predictions, y: np.abs(predictions - y).max()}
    history = fit(model, lr=0, batch_size=3, validation=(X[:4], Y[:4]), metrics=worst)
    errors = model(X).data - Y
    assert_allclose(history.loss, [np.mean(errors**2)] * 3, rtol=1e-6)
    assert_allclose(history.val_loss, [np.mean(errors[:4] ** 2)] * 3, rtol=1e-6)
    assert_allclose(history.worst, [np.abs(errors).max()] * 3, rtol=1e-6)
    assert list(history.metrics) == ["worst", "val_worst"]
    assert [len(ax.lines) for ax in history.plot().axes] == [2, 2]


def test_it_validates_in_eval_mode_without_a_graph_and_restores_the_mode(capsys):
    seen = []

    class Spy(nn.Linear):
        def forward(self, x):
            out = super().forward(x)
            seen.append((len(x), self.training, out.requires_grad))
            return out

    model = Spy(2, 1).eval()
    with tg.no_grad():
        fit(model, epochs=1, batch_size=None, validation=(X[:4], Y[:4]), progress=True)
    assert (seen, model.training) == ([(10, True, True), (4, False, False)], False)
    assert "val_loss" in capsys.readouterr().err


def test_on_epoch_stops_it_and_memory_is_flat():
    counts = []

    def on_epoch(history):
        counts.append(sum(type(thing) is Value for thing in gc.get_objects()))
        return len(history.loss) == 3

    gc.collect()
    assert len(fit(epochs=9, batch_size=1, metrics=[MSE], on_epoch=on_epoch).MSELoss) == 3
    assert counts[0] >= counts[1] >= counts[2]


def test_indices_stay_integers_and_newton_gets_its_closure():
    model = nn.Embedding(2, 1)
    newton = optim.Newton(model.parameters())
    tg.fit(model, MSE, newton, [0, 1, 1], [[5], [1], [3]], epochs=1, progress=False)
    assert_allclose(model.weight.data, [[5], [2]], rtol=1e-6)


def test_a_loss_that_blows_up_stops_before_that_step():
    model = nn.Linear(2, 1)
    with pytest.raises(FloatingPointError, match=r"epoch \d+, batch 1.*lr=1000 is too large"):
        fit(model, lr=1e3, epochs=99)
    assert np.isfinite(model.weight.data).all()


def test_the_rate_is_not_blamed_first_while_the_numbers_are_small():
    model, calls = nn.Linear(2, 1), itertools.count()

    def loss(p, y):
        return np.sqrt((p - y) ** 2 * (next(calls) < 3)).mean()

    with pytest.raises(FloatingPointError, match=r"began: sqrt.*can also lead there") as error:
        tg.fit(model, loss, optim.SGD(model.parameters()), X, Y, epochs=9, progress=False)
    assert "Most likely" not in str(error.value)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda p, y: np.log(p - 99).mean(), "loss is nan.*log.*not the cause"),
        (lambda p, y: np.sqrt(p - p.data).mean(), "gradient is not finite.*sqrt"),
    ],
)
def test_a_fault_in_the_loss_is_named(loss, message):
    model = nn.Linear(2, 1)
    before = model.state_dict()
    with pytest.raises(FloatingPointError, match=message):
        fit(model, loss=loss)
    assert_equal(model.state_dict(), before)


def test_ctrl_c_leaves_a_usable_model():
    def loss(predictions, y):
        if not predictions.requires_grad:
            raise KeyboardInterrupt
        return MSE(predictions, y)

    model = nn.Linear(2, 1)
    before = MSE(model(X), Y).item()
    with pytest.raises(KeyboardInterrupt):
        fit(model, loss=loss, validation=(X, Y))
    assert model.training
    assert model(X).requires_grad
    assert fit(model).loss[0] < before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": Y[:9]}, "X has 10 rows and y has 9"),
        ({"X": np.where(X[3, 1] == X, np.nan, X)}, r"X\[3, 1\] is nan"),
        ({"X": pd.DataFrame([[1, 2], [3, None]], dtype="Int64")}, r"X.*\[1, 1\]"),
        ({"y": ["a"] * 10}, "y cannot be used.*text"),
        ({"validation": (X, Y * np.inf)}, r"validation y\[0, 0\] is inf"),
        ({"validation": 0.2}, "pair"),
        ({"X": [], "y": []}, "0 rows"),
        ({"epochs": 0}, "epochs"),
        ({"loss": nn.MSELoss}, r"nn.MSELoss\(\)"),
        ({"metrics": ["accuracy"]}, "names functions"),
        ({"metrics": [lambda p, y: 0, lambda p, y: 1]}, "one name"),
    ],
)
def test_bad_input_is_refused_up_front(options, message):
    model = nn.Linear(2, 1)
    with pytest.raises((ValueError, TypeError), match=message):
        fit(model, **options)
    assert model.weight.grad is None


def test_an_optimizer_of_another_model():
    with pytest.raises(ValueError, match="none of this model's"):
        tg.fit(nn.Linear(2, 1), MSE, optim.SGD(nn.Linear(2, 1).parameters()), X, Y, epochs=1)


def test_the_validation_loss_is_that_of_the_whole_set():
    model, loss = nn.Linear(1, 2), nn.CrossEntropyLoss([1, 10])
    pair = np.zeros((193, 1)), np.repeat([0, 1, -100], [128, 64, 1])
    history = fit(model, *pair, lr=0, loss=loss, batch_size=None, validation=pair)
    assert history.val_loss[0] == pytest.approx(loss(model(pair[0]), pair[1]).item())


def test_a_model_with_several_outputs():
    def loss(outputs, y):
        return MSE(outputs[0], y)

    class Pair(nn.Linear):
        def forward(self, x):
            return super().forward(x), x

    history = fit(Pair(2, 1), loss=loss, batch_size=3, validation=(X, Y), metrics={"same": loss})
    assert history.val_same == pytest.approx(history.val_loss)


def test_columns_in_another_order_and_a_batch_of_one():
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="in that order"):
        fit(X=frame, validation=(frame[["b", "a"]], Y))
    with pytest.raises(ValueError, match="in that order"):
        tg.data.StandardScaler().fit(frame).transform(frame[["b", "a"]])
    with pytest.raises(ValueError, match="another batch_size"):
        fit(nn.Sequential(nn.Linear(2, 1), nn.BatchNorm1d(1)), batch_size=3)
