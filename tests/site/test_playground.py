import html
import re

import numpy as np
import pytest
from matplotlib.path import Path

from tinygrad_edu.site import baking, playground
from tinygrad_edu.site.outputs import Output
from tinygrad_edu.site.typed import Formula

NETWORK = baking.views()["network"]["examples"]["Two moons"]


def played(view, code):
    playground.play(view, code, output := Output())
    return output


@pytest.mark.parametrize(
    ("code", "inputs", "result"),
    [
        ("2 * x^2 + 1  # a^b", {"x": 1}, 3),
        ("b - a", {"a": 1, "b": 1.5}, 0.5),
        ("w = -2\nz = w * x\ny = z + pi", {"w": -2, "x": 1}, np.pi - 2),
        ("x = (1, 3)\nn = 3\ns = 0\nfor i in range(n):\n    s += i * x", {"x": (1, 3)}, 6),
        ("def g(a, b=4):\n    return a * b", {"a": 1, "b": 4}, 4),
        ("def g(x, k=pi, a=2):\n    return k * a * x", {"x": 1, "a": 2}, 2 * np.pi),
        ("def g(x, n=3):\n    return sum(x for _ in range(n))", {"x": 1}, 3),
        ("from numpy import *\nsquare(x) + maximum(x, 5)", {"x": 1}, 6),
        ("x = Value(3.0)\ny = x * x\ny.backward()\nprint(x.grad)", {"x": 3}, 9),
        ("a, b = 2, -3\na * b", {"a": 2, "b": -3}, -6),
        ("a, b = 2, 3\nc, d = b, a\nc - d", {"a": 2, "b": 3}, 1),
        ("n, m = 2, 3\n(np.ones((n, m)) * x).reshape(m, n).sum()", {"x": 1}, 6),
        ("n = 3\nk = 0\n(np.linspace(0, 1, n) * x).sum(axis=k)", {"x": 1}, 1.5),
        ("a, *b = 2, 3\na * x", {"x": 1}, 2),
        ("lambda x, k=3: k * x", {"x": 1, "k": 3}, 3),
        ("f = lambda t: t + 2", {"t": 1}, 3),
        ("g = lambda t: t * w\nw = 4\ng(x)", {"w": 4, "x": 1}, 4),
        ("sum(x**k for k in range(3))", {"x": 1}, 3),
    ],
)
def test_what_is_typed_becomes_a_function(code, inputs, result):
    formula = Formula(code)
    assert formula.inputs == inputs
    assert formula.f(**{name: np.mean(x) for name, x in inputs.items()}) == pytest.approx(result)


def test_prints_run_once():
    output = played("derivatives", "x = Value(3.0)\ny = x * x\ny.backward()\nprint(x.grad)")
    assert output.html().startswith('<pre class="printed" tabindex="0">6.0</pre><div')


@pytest.mark.parametrize(
    ("view", "code", "said"),
    [
        ("derivatives", "", "End with the formula"),
        ("derivatives", "1 + 2", "There is nothing to vary"),
        ("derivatives", "y = 1\n3x + y", r"2 \* x, and not 2x.\nat line 2: 3x \+ y$"),
        ("derivatives", "a = x\nsine(a)", r"^NameError: .*'sine'.*\nat line 2: sine\(a\)$"),
        ("derivatives", "x = (2, 1)\nx", "a range must go upward"),
        ("derivatives", "exit(x)", "at line 1"),
        ("optimizers", "a * b * c", "room for two inputs, but this has a, b, c"),
        ("network", "X = 1", "Define y and model and optimizer"),
        ("network", NETWORK.replace("(16, 2)", "(16, 1)"), r"End it with nn.Linear\(..., 2\)"),
        ("network", NETWORK.replace("200", "2000"), "from 2 to 1,000 points"),
        ("network", f"{NETWORK}\ny = y - 1", "number the classes 0, 1"),
        ("network", f"{NETWORK}\nX = X[:, 0]", r"shape \(n, 2\)"),
    ],
)
def test_a_slip_is_explained(view, code, said, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)  # `exit` would close it
    output = played(view, code)
    assert not output.explorers
    assert re.search(said, html.unescape(re.sub("<.*?>", "", output.html())))


def test_the_derivation_follows_the_sliders_and_the_chosen_input():
    (explorer,) = played("derivatives", "area = w * h^2").explorers
    explorer.handle({"action": "type", "name": "h", "value": "2.5"})
    explorer.handle({"action": "choose", "name": "w"})
    playground.work_out(explorer, output := Output())
    assert re.sub(r"<.*?>|\s", "", output.html()).endswith("Totaldareadw=6.25")


def test_the_race_is_on_the_typed_surface():
    (explorer,) = played("optimizers", "v = 1\nu = -2\nu**2 + 3 * v**2").explorers
    frame = explorer.handle({"action": "show"})
    assert [frame["map"][axis]["label"] for axis in "xy"] == ["u", "v"]
    assert {row["gradient"] for row in frame["rows"]} == {"(-4, 6)"}


def test_the_network_learns_and_starts_over():
    (explorer,) = played("network", NETWORK).explorers
    first = explorer.handle({"action": "show"})
    for _ in range(150):
        explorer._step()
    frame = explorer.handle({"action": "step"})
    assert frame["numbers"]["step"] == "151"
    assert int(frame["numbers"]["accuracy"][:-1]) >= 98 > int(first["numbers"]["accuracy"][:-1])

    # Nearly every point lies in its own class's region.
    for region in (line for line in frame["map"]["lines"] if line["kind"] == "region"):
        dots = [(d["x"], d["y"]) for d in frame["map"]["dots"] if d["series"] == region["series"]]
        loops = [np.array(re.split("[ L]", s), float) for s in region["path"].split("M")[1:]]
        inside = sum(Path(loop.reshape(-1, 2)).contains_points(dots) for loop in loops) % 2
        assert inside.mean() >= 0.96

    explorer.handle({"action": "type", "name": "lr", "value": "0"})
    assert explorer.handle({"action": "train"})["numbers"]["loss"] == frame["numbers"]["loss"]
    assert explorer.handle({"action": "reset"})["map"] == first["map"]
