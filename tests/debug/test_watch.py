"""What `watch` promises besides its findings."""

import gc
import threading
import weakref

import numpy as np
import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tests.debug import parts
from tests.debug.parts import mlp, moons, train, train_with
from tinygrad_edu import Value, nn, optim
from tinygrad_edu.engine.hook import NO_TOOL, active


def kinds(findings):
    return [finding.kind for finding in findings]


def test_it_changes_no_result():
    def result():
        tg.manual_seed(1)
        model = parts.cnn(nn.BatchNorm2d(4), nn.Dropout(0.2))
        train(model, parts.images(60), size=20, steps=15)
        return model.state_dict(), [p.grad for p in model.parameters()], tg.rand(3)

    with tg.watch():
        watched = result()
    np.testing.assert_equal(watched, result())


def test_it_keeps_no_graph():
    model, (X, y), made = mlp(2, 8, 2, after=parts.dropping), moons(), []
    optimizer = optim.Adam(model.parameters())
    gc.disable()
    try:
        with tg.watch():
            for _ in range(30):
                scores = model(X)
                made.append(weakref.ref(scores))
                scores.argmax(1)
                optimizer.zero_grad()
                F.cross_entropy(scores, y).backward()
                optimizer.step()
                del scores
                assert made[-1]() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_it_reports_after_an_error(error):
    with pytest.raises(error) as caught, tg.watch() as findings:
        train(mlp(2, 8, 2), moons(), order="bs", steps=12)
        raise error
    assert kinds(findings) == ["no-zero-grad"]
    assert "[no-zero-grad]" in caught.value.__notes__[0]
    assert active.hook is NO_TOOL


def test_it_nests_with_detect_anomaly_and_leaves_other_threads_alone():
    thread = threading.Thread(target=train, args=(mlp(2, 2), moons()), kwargs={"order": "zb"})
    with tg.watch() as findings, tg.detect_anomaly():
        thread.start()
        thread.join()
        train_with(optim.SGD, 1e-7, mlp(2, 8, 2), moons(), steps=12)
    assert kinds(findings) == ["rate-too-low"]
    assert "SGD's lr=1e-07" in findings[0].message


def test_a_compiled_step_runs_eagerly_and_is_judged():
    calls, (X, y) = [], moons()
    model = mlp(2, 8, 2)
    loss = lambda z, y: calls.append(1) or F.cross_entropy(z, y)  # noqa: E731
    step = tg.compile_step(model, loss, optim.SGD(model.parameters(), lr=1e-7), backend="numpy")

    def eager_calls():
        calls.clear()
        for _ in range(20):
            step(X, y)
        return len(calls)

    assert eager_calls() < 10
    with tg.watch() as findings:
        assert eager_calls() == 20
    assert kinds(findings) == ["rate-too-low"]
    assert eager_calls() < 10


def test_an_empty_report_says_why():
    with tg.watch() as findings:
        assert "Still watching" in repr(findings)
    assert repr(findings) == "No backward pass was seen."
    assert findings.plot()._repr_png_().startswith(b"\x89PNG")


def test_names_stay_text_in_a_notebook():
    w = Value(1.0, label="<b>$w")
    with tg.watch() as findings:
        parts.descend([w], lambda: (w - 3) ** 2, steps=5, order="bs")
    assert "<code>&lt;b&gt;$w</code>" in findings._repr_html_()


def test_the_plot_shows_what_happened():
    model, (X, y) = mlp(2, 8, 2), moons()
    loss = F.cross_entropy(model(X), y)
    weights = list(model[0].parameters())
    length = np.linalg.norm(np.concatenate([g.data for g in tg.gradients(loss, weights)], None))
    size = np.linalg.norm(np.concatenate([w.data for w in weights], None))
    spread = model[0](X).relu().data.std()
    with tg.watch() as findings:
        train_with(optim.SGD, 0.5, model, (X, y), steps=12, order="bs")
    panels = {ax.get_title(): ax for ax in findings.plot().axes}
    firsts = {title: ax.lines[0].get_ydata()[0] for title, ax in panels.items() if title}
    del firsts["dead or saturated units"]
    expected = {
        "loss": loss.item(),
        "spread of the activations": spread,
        "length of the gradient": length,
        "update ÷ weight": 0.5 * length / size,
    }
    assert firsts == pytest.approx(expected, rel=1e-4)
    assert [text.get_text() for text in panels["update ÷ weight"].texts] == ["1"]


def test_thirty_layers_are_named_on_a_scale_of_colours():
    with tg.watch() as findings:
        train(mlp(2, *[4] * 29, 2, bend=nn.Tanh), moons(20), steps=3)
    figure = findings.plot()
    names = [label.get_text() for label in figure.axes[-1].get_yticklabels()]
    assert names == [f"{2 * i}: Linear" for i in range(30)]
    assert not figure.legends


def test_a_usual_rate_is_not_blamed_for_a_vanishing_gradient():
    model = mlp(2, *[8] * 12, 2)
    for name, p in model.named_parameters():
        p.data = p.data * (0.3 if "weight" in name else 0)
    optimizer = optim.SGD([layer.weight for layer in model[::2]], lr=0.02)
    with tg.watch() as findings:
        train(model, moons(), optimizer=optimizer, steps=30)
    assert kinds(findings) == ["vanishing"]


def test_nor_for_a_saturated_output():
    w, x = Value(4.0), np.array([1, -1, 1.1])
    with tg.watch() as findings:
        parts.descend([w], lambda: parts.squared((w * x).tanh(), -np.sign(x)), 0.05, 20)
    assert kinds(findings) == ["saturated"]


def test_nor_for_a_batch_norm_of_pairs_and_slices_keep_the_models_names(monkeypatch):
    tg.manual_seed(0)
    model = mlp(64, *[32] * 6, 10, after=parts.normalising)
    monkeypatch.setitem(vars(parts), "model", model)
    optimizer = optim.SGD(model.parameters(), lr=0.005)
    with tg.watch() as findings:
        train(lambda x: model[-1:](model[:-1](x)), parts.digits(), optimizer=optimizer, size=2)
    assert kinds(findings)[0] == "small-batch"
    assert "in layer 2: BatchNorm1d" in findings[0].message
    assert "rate-too-high" not in kinds(findings)


def test_a_slow_run_that_fit_sends_to_watch_is_explained_there():
    def slow():
        parts.fit(mlp(64, 32, 10), parts.digits(), kind=optim.SGD, lr=0.001, epochs=9)

    findings, warnings = parts.watched(slow, seed=0)
    assert kinds(findings) == ["stuck"]
    assert "Try a higher rate, such as" in findings[0].message
    assert len(warnings) == 1


@pytest.mark.parametrize(
    ("first", "last", "words"),
    [
        (1e-4, 50, "lr=50 is too high"),
        (0, 1e-7, "lr=1e-07 is too low"),
        (*[lambda step: 30 * (step > 0)] * 2, "lr=30 is too high"),
    ],
)
def test_the_rate_that_is_blamed_is_the_one_that_made_the_step(first, last, words):
    tg.manual_seed(0)
    model = mlp(3, 8, 1)
    groups = [{"params": model[i].parameters(), "lr": lr} for i, lr in [(0, first), (2, last)]]
    with np.errstate(all="ignore"), tg.watch() as findings:
        train(model, parts.plane(), F.mse_loss, optim.SGD(groups), steps=20)
    assert words in findings[0].message


@pytest.mark.parametrize(
    ("slip", "expected"),
    [
        (lambda loss: loss.backwards(), []),
        (lambda loss: loss.backward(retain=True), []),
        (lambda loss: loss.item().backward(), ["cut"]),
    ],
)
def test_an_error_that_only_mentions_backward_is_no_cut(slip, expected):
    with pytest.raises((AttributeError, TypeError)), tg.watch() as findings:
        loss = mlp(2, 1)(moons()[0]).sum()
        loss.item()
        slip(loss)
    assert kinds(findings) == expected


def test_a_report_that_could_judge_nothing_does_not_say_that_all_is_well():
    with tg.watch() as findings:
        (Value([1.0, 2.0]) ** 2).backward(np.ones(2))
    assert repr(findings).startswith("No backward pass went from one number")
    assert "No backward pass went" in findings.plot().axes[-1].texts[0].get_text()
