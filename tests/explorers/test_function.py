import numpy as np
import pytest

import tinygrad_edu as tg
from tests.explorers.tools import points_on, reading, send
from tinygrad_edu import Value
from tinygrad_edu.viz import layout


def neuron(w, x, b):
    z = w * x + b
    return np.tanh(z)


def texts(frame):
    return [[line["text"] for line in box["lines"]] for box in frame["graph"]["boxes"]]


def places(frame):
    boxes = [(b["x"], b["y"], b["width"], b["height"]) for b in frame["graph"]["boxes"]]
    return boxes, [arrow["path"] for arrow in frame["graph"]["arrows"]]


def values(frame):
    return [float(x["text"]) for x in frame["inputs"]]


def test_every_number_follows_and_the_layout_holds_still(monkeypatch):
    explorer = tg.explore(neuron, w=0.5, x=(-2, 4), b=0)
    before = send(explorer)
    assert values(before) == [0.5, 1, 0]
    monkeypatch.setattr(layout, "render", None)  # it must not be needed again
    after = send(explorer, "slide", "x", 0)
    y = np.tanh(-1)
    slope = 1 - y**2
    assert values(after) == [0.5, -2, 0]
    for box in [
        ["w = 0.5", f"grad {-2 * slope:.4g}"],
        ["z = v₁ + b", "= -1", f"grad {slope:.4g}"],
        ["neuron = tanh(z)", f"= {y:.4g}", "grad 1"],
        ["∂v₁/∂w", "= x", "= -2"],
        ["∂z/∂b", "= 1"],
        ["∂neuron/∂z", "= 1 - neuron²", f"= {slope:.4g}"],
    ]:
        assert box in texts(after)
    assert places(after) == places(before) == places(send(explorer, "type", "b", "-1.2345e-7"))


@pytest.mark.parametrize(
    ("f", "x", "said"),
    [
        (lambda x: x.relu(), 0, "rises by about 0.01, where the tangent predicts a change of 0."),
        (abs, -0.002, "rises by about 0.006, where the tangent predicts a change of -0.01."),
        (
            lambda x: 1 / x,
            -0.005,
            "rises by about 400, where the tangent predicts a change of -400.",
        ),
        (lambda x: (-x).log(), -0.005, "has no finite value."),
        (lambda x: x**2, 0, "hardly moves."),
        (lambda x: x**2, -1, "falls by about 0.02."),
    ],
)
def test_the_sentence_about_a_nudge_is_true(f, x, said):
    frame = send(tg.explore(lambda x: f(x), x=(-2, 2)), "type", "x", str(x))
    assert f"Raise x by 0.01, and out {said}" in frame["sentence"]


def test_the_plot_has_the_curve_the_point_and_the_tangent_of_the_chosen_input():
    explorer = tg.explore(lambda a, b: a * b**2, a=2, b=(-1, 3))
    frame = send(explorer, "choose", "b")
    plot = frame["plot"]
    (b, curve), (_, tangent) = (np.transpose(points_on(plot, k)[0]) for k in ["curve", "tangent"])
    np.testing.assert_allclose(curve, 2 * b**2, atol=0.02)
    np.testing.assert_allclose(tangent, 2 + 4 * (b - 1), atol=0.02)
    (dot,) = plot["dots"]
    assert reading(plot, dot["x"], dot["y"]) == pytest.approx([1, 2], abs=0.02)
    assert "d(out)/db = 4. Raise b by 0.01, and out rises by about 0.04" in frame["sentence"]
    lit = [box["lines"][0]["text"] for box in frame["graph"]["boxes"] if "lit" in box["kind"]]
    assert sorted(lit) == ["b = 1", "out = a·v₁", "v₁ = b²", "∂out/∂v₁", "∂v₁/∂b"]


def test_a_pole_breaks_the_curve_and_a_steep_slope_does_not():
    def pieces(f):
        return send(tg.explore(f, x=1))["plot"]["lines"][0]["path"].count("M")

    assert [pieces(lambda x: 1 / (x - 0.33)), pieces(lambda x: np.tanh(500 * x))] == [2, 1]


def test_a_step_downhill_and_back():
    explorer = tg.explore(lambda x, y: x**2 + 3 * y, x=3, y=(0, 1))
    frame = send(explorer, "downhill")
    assert values(frame) == [2.4, 0.2]
    assert "out was 10.5" in frame["sentence"]
    send(explorer, "type", frame["rate"]["name"], "0.25")
    frame = send(explorer, "downhill")
    assert values(frame) == [1.2, 0]
    assert "stopped y" in frame["sentence"]
    assert values(send(explorer, "reset")) == [3, 0.5]


def test_an_error_is_shown_without_stale_numbers_and_goes_away():
    def picky(x):
        if x < 0:
            raise ValueError("<b>no</b> negatives")
        return x * x

    explorer = tg.explore(picky, x=2)
    good, bad = send(explorer), send(explorer, "slide", "x", 0)
    assert bad["error"] == "ValueError: <b>no</b> negatives"
    assert places(bad) == places(good)
    assert ["x = ?", "grad ?"] in texts(bad)
    assert min(x for x, _ in points_on(bad["plot"], "curve")[0]) == pytest.approx(0, abs=0.01)
    assert "no gradient" in send(explorer, "downhill")["error"]
    assert send(explorer, "type", "x", "2") == good

    explorer = tg.explore(picky, x=-1)
    assert "negatives" in send(explorer)["error"]
    assert send(explorer, "type", "x", "1")["error"] == ""


@pytest.mark.parametrize(
    ("f", "x", "said"),
    [
        (lambda x: np.log(x) + 1, -1, "v₁ gives NaN: "),
        (lambda x: np.sqrt(x), 0, "a root is vertical"),
        (lambda x: np.exp(x * 800), 1, "out gives inf"),
        (lambda x: x * np.ones(3), 1, "one number, not shape (3,)"),
        (lambda x: None, 1, "must return a number"),
    ],
)
def test_what_has_no_gradient_is_explained_and_takes_no_step(f, x, said):
    explorer = tg.explore(f, x=x)
    with tg.detect_anomaly():
        assert said in send(explorer)["error"]
    assert values(send(explorer, "downhill")) == [x]


def test_a_branch_changes_the_graph_and_may_give_a_plain_number():
    explorer = tg.explore(lambda x, unused: x * x if x > 0 else 0, x=1, unused=1)
    first = send(explorer)
    assert [x["grad"] for x in first["inputs"]] == ["2", "0"]
    frame = send(explorer, "slide", "x", 0)
    assert (texts(frame), frame["error"]) == ([["out = 0"]], "")
    assert "No path" in frame["sentence"]
    assert send(explorer, "reset") == first


def test_it_takes_tensors_inside_and_changes_no_grad():
    data, scale = np.array([1.0, 2, 3]), Value(2.0)
    with tg.no_grad():
        frame = send(tg.explore(lambda w: ((w * data) ** 2).sum() * scale, w=1))
    assert frame["inputs"][0]["grad"] == "56"
    assert ["data shape (3,)"] in texts(frame)
    assert scale.grad is None


def test_inputs_reach_their_arguments_in_any_order_and_through_a_transform():
    frame = send(tg.explore(lambda x, k=1, *, c: k * x**3 + c, c=1, k=2, x=3))
    assert [x["grad"] for x in frame["inputs"]] == ["1", "27", "54"]
    frame = send(tg.explore(tg.grad(lambda x: x**3), x=3))
    assert (frame["output"], frame["inputs"][0]["grad"]) == ("out = 27", "18")


def test_the_plots_axis_holds_still_until_the_curve_outgrows_it():
    explorer = tg.explore(lambda x, k: k * x, x=(0, 1), k=(0, 8))
    first = send(explorer)["plot"]["y"]
    assert send(explorer, "type", "k", "2")["plot"]["y"] == first
    for k in [8, 0.01]:
        plot = send(explorer, "type", "k", str(k))["plot"]
        assert k <= reading(plot, 0, 0)[1] < 10 * k


def test_a_narrow_view_gets_the_graph_turned():
    explorer = tg.explore(neuron, w=1, x=1, b=1)
    wide, narrow = (send(explorer, width=width)["graph"] for width in [1200, 360])
    assert narrow["width"] < 360 < wide["width"]


def test_without_a_drawing_the_rest_still_works(no_graphviz):
    large = send(tg.explore(lambda x: sum(x * i for i in range(100)), x=1))
    assert "too many" in large["graph"]["note"]
    assert large["inputs"][0]["grad"] == "4950"
    frame = send(tg.explore(lambda unseen_before: np.cos(np.cos(unseen_before)), unseen_before=0))
    assert "Install Graphviz" in frame["graph"]["note"]
    assert frame["plot"]["dots"]


@pytest.mark.parametrize(
    "given", [0, 1e-9, -250, (1000, 1000.01), (0, 1e12), np.float32(2), Value(1.5)]
)
def test_any_scale_has_a_fine_slider_whose_stops_read_differently(given):
    explorer = tg.explore(np.tanh, x=given)
    last = send(explorer)["inputs"][0]["last"]
    assert 75 <= last <= 205
    read = [values(send(explorer, "slide", "x", i))[0] for i in (last - 3, last - 2, last - 1)]
    assert read[0] < read[1] < read[2]


@pytest.mark.parametrize("text", ["", "one", "nan", "1e999", "3.5"])
def test_bad_typing_is_refused(text):
    frame = send(tg.explore(lambda f: f, f=1), "type", "f", text)
    assert frame["error"].startswith("f ")
    assert values(frame) == [1]


@pytest.mark.parametrize(
    ("f", "inputs", "said"),
    [
        (Value(1.0), {"x": 1}, "needs a function"),
        (neuron, {}, "Name each input"),
        (neuron, {"w": 1, "x": 1}, "'b'"),
        (lambda x: x, {"x": 1, "y": 1}, "'y'"),
        (np.sin, {"x": "1"}, "a number or a pair"),
        (np.sin, {"x": (1, 2, 3)}, "a number or a pair"),
        (np.sin, {"x": np.ones(2)}, "a number or a pair"),
        (np.sin, {"x": (2, 1)}, "upward"),
        (np.sin, {"x": np.nan}, "finite"),
        (np.sin, {"x": np.inf}, "finite"),
    ],
)
def test_bad_calls(f, inputs, said):
    with pytest.raises((TypeError, ValueError), match=said):
        tg.explore(f, **inputs)


def test_a_syntax_error_in_a_typed_formula_is_named():
    assert send(tg.explore(lambda x: eval("x +"), x=1))["error"].startswith("SyntaxError: invalid")
