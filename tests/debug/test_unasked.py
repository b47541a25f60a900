"""The warnings that come with no tool: from a loss, a step, and `fit`."""

import sys

import numpy as np
import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tests.debug.mistaken_loops import apart, plain_reader
from tests.debug.parts import (
    binary,
    digits,
    filled,
    fit,
    mlp,
    moons,
    penguins,
    plane,
    raw_penguins,
    sequences,
    softmax_by_hand,
    squared,
    train,
    wave,
)
from tinygrad_edu import Value, data, nn, optim


def the_warning(loop):
    with pytest.warns(tg.MistakeWarning) as heard:
        loop()
    (warning,) = heard
    assert "tests" in warning.filename
    return str(warning.message)


IN_ANY_LOOP = {
    "found no gradient at all": lambda: train(mlp(2, 2), moons(), order="bzs", steps=3),
    "softmax is applied twice": lambda: train(mlp(2, 2, last=[nn.Softmax(1)]), moons(), steps=3),
    "sigmoid is applied twice": lambda: train(
        mlp(2, 1, last=[nn.Sigmoid()]), binary(moons()), nn.BCEWithLogitsLoss(), steps=3
    ),
    "raw scores": lambda: train(mlp(2, 2), moons(), F.nll_loss, steps=3),
    "result of a softmax": lambda: F.nll_loss(Value([[1.0, 2.0]]).softmax(1), [0]),
    "axis 0": lambda: F.nll_loss(Value(np.ones((3, 2))).log_softmax(0), [0, 1, 0]),
}


@pytest.mark.parametrize("words", IN_ANY_LOOP)
def test_any_loop_is_warned_once(words):
    assert words in the_warning(IN_ANY_LOOP[words])


def reader():
    return plain_reader(lambda m, x: m.head(m.layer(x)[0][:, -1]), nn.LSTM(4, 8))


IN_FIT = {
    "this input is the result": lambda: (mlp(4, 3, last=[nn.Softmax(1)]), penguins()),
    "written out": lambda: (
        mlp(4, 3),
        penguins(),
        lambda z, y: F.cross_entropy(softmax_by_hand(z), y),
    ),
    "Remove that last relu": lambda: (mlp(3, 8, 1, last=[nn.ReLU()]), plane(), F.mse_loss),
    "stay copies": lambda: (filled(mlp(2, 8, 2), 0.05), moons()),
    "batch_first=True": lambda: (reader(), sequences(32)),
    "Column 3": lambda: (mlp(4, 16, 3), raw_penguins(), F.cross_entropy, optim.SGD),
    "lr=1 is too high": lambda: (mlp(64, 32, 10), digits(), F.cross_entropy, optim.Adam, 1),
    "lr=1e-07 is too low": lambda: (mlp(2, 8, 2), moons(), F.cross_entropy, optim.SGD, 1e-7),
    "Check the pairing": lambda: (mlp(2, 8, 2), apart(moons(300))),
}


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("words", IN_FIT)
def test_fit_names_the_cause_once(words, compile, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)  # tests/slow has that back end
    assert words in the_warning(lambda: fit(*IN_FIT[words](), epochs=8, compile=compile))


def test_fit_points_to_watch_when_it_was_stopped_early():
    stop = lambda history: len(history.loss) == 60  # noqa: E731
    how = {"lr": 1e-7, "epochs": 100, "batch_size": None, "on_epoch": stop}
    assert "tg.watch()" in the_warning(lambda: fit(mlp(2, 8, 2), moons(), **how))


def test_fit_finds_the_end_of_a_loader_with_no_length():
    class Loader:
        def __iter__(self):
            return iter(data.batches(*moons(), batch_size=30))

    assert "too low" in the_warning(lambda: fit(mlp(2, 8, 2), [Loader()], lr=1e-7))


def test_fit_names_an_appended_layer():
    model = mlp(4, 8, last=[nn.ReLU()])
    optimizer = optim.Adam(model.parameters())
    model.append(nn.Linear(8, 3))
    args = model, F.cross_entropy, optimizer, *penguins()
    message = the_warning(lambda: tg.fit(*args, epochs=1, progress=False))
    assert message.startswith("2.weight, 2.bias will never be trained")


def test_fit_names_the_line_where_a_loss_left_the_graph():
    with pytest.raises(TypeError, match=r"float64.* cut at line \d+ of test_unasked.py: argmax"):
        fit(mlp(4, 3), penguins(), lambda z, y: squared(z.argmax(1), y))


def test_fit_does_not_ask_for_a_backward_that_it_has_called():
    with pytest.warns(tg.MistakeWarning) as heard:
        fit(mlp(1, 1), wave(), lambda z, y: Value(squared(z, y).item()), epochs=1)
    assert all(".item()" in str(warning.message) for warning in heard)


def test_fit_is_silent_on_a_converged_model():
    model, Xy = mlp(2, 16, 2), moons(200, 0.3)
    fit(model, Xy, epochs=20)
    for loss in F.cross_entropy, lambda z, y: F.cross_entropy(z, y).sqrt():
        losses = fit(model, Xy, loss, optim.SGD, 1e-4, epochs=10).loss
        assert losses[-1] == pytest.approx(losses[0], rel=0.03)


@pytest.mark.parametrize("pack", [lambda loss, labels: (loss, labels), lambda loss, labels: None])
def test_a_loss_that_returns_no_number_is_not_called_cut(pack):
    with pytest.raises(TypeError, match="Return the loss alone") as caught, tg.watch():
        fit(mlp(4, 3), penguins(), lambda z, y: pack(F.cross_entropy(z, y), z.argmax(1)))
    assert not hasattr(caught.value, "__notes__")
