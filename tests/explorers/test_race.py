from functools import partial

import numpy as np
import pytest

from tests.explorers.tools import points_on, reading, send
from tinygrad_edu import lab, optim
from tinygrad_edu.explorers import terrain
from tinygrad_edu.explorers.contours import outlines
from tinygrad_edu.explorers.racers import Racer
from tinygrad_edu.lab.surfaces import bowl, ravine


@pytest.fixture(autouse=True)
def _coarse_maps(monkeypatch):
    monkeypatch.setattr(terrain, "_SIDE", (30, 30))


def numbers(text):
    return [float(x) for x in text.split("=")[-1].strip(" ()").split(",")]


def sliders(frame, i=0):
    return {x["label"]: float(x["text"]) for x in frame["racers"][i]["sliders"]}


def start(frame):
    return [float(x["text"]) for x in frame["start"]]


class Mine:
    """A student's class, which keeps its settings under other names."""

    def __init__(self, params, lr, momentum):
        self.params, self.rate, self.keep = params, lr, momentum
        self.velocities = [np.zeros_like(p.data) for p in params]

    def step(self):
        for p, v in zip(self.params, self.velocities, strict=True):
            v[:] = self.keep * v + p.grad
            p.data -= self.rate * v


class Sign(optim.Optimizer):
    def __init__(self, params, lr=0.1, boost=2.0):
        super().__init__(params, lr)
        self.boost = boost

    def update(self, w, g, s):
        s.total = s.total + g
        return w - self.lr * self.boost * np.sign(g)


@pytest.mark.parametrize("make", [optim.Adam, lambda p: optim.Adam(p, lr=0.3)])
def test_the_sliders_give_the_run_that_descend_gives(make):
    explorer = lab.explore(ravine, [-4, 1], {"Adam": make}, steps=20)
    for name, text in [("0.lr", "0.2"), ("0.betas[0]", "0.5"), ("0.betas[1]", "0.9")]:
        send(explorer, "type", name, text)
    frame = send(explorer, "slide", "step", 1)
    run = lab.descend(ravine, [-4, 1], lambda p: optim.Adam(p, 0.2, (0.5, 0.9)), steps=20)
    np.testing.assert_allclose(points_on(frame["map"], "track", 0)[0], run.points, atol=0.01)
    assert len(points_on(frame["map"], "trail", 0)[0]) == 3
    (row,), (g1, g2) = frame["rows"], run.gradients[:2]
    found = [row["gradient"], *row["state"], row["point"]]
    expected = [g2, 0.25 * g1 + 0.5 * g2, 0.09 * g1**2 + 0.1 * g2**2, run.points[2]]
    np.testing.assert_allclose(list(map(numbers, found)), expected, rtol=5e-3)


def test_the_effective_rate_is_what_multiplies_the_gradient():
    racers = {"SGD": partial(optim.SGD, lr=0.01), "Adagrad": partial(optim.Adagrad, lr=2)}
    explorer = lab.explore(ravine, [-4, 1], racers, steps=3)
    assert [row["rate"] for row in send(explorer)["rows"]] == ["(0.01, 0.01)", "(0.25, 0.04)"]
    assert send(explorer, "type", "w[1]", "0")["rows"][0]["rate"] == "(0.01, –)"


def test_a_students_own_optimizers():
    racers = {"mine": Mine, "ours": partial(optim.Momentum, lr=0.01), "sign": Sign}
    explorer = lab.explore(ravine, [-4, 1], racers, steps=9)
    for name, text in [("0.momentum", "0.5"), ("1.momentum", "0.5"), ("2.boost", "3")]:
        send(explorer, "type", name, text)
    mine, ours, sign = send(explorer, "type", "step", "4")["rows"]
    assert mine["point"] == ours["point"]
    assert mine["state"] == [ours["state"][0].replace("v", "velocities")]
    assert (sign["move"], sign["state"]) == ("(0.3, -0.3)", ["total = (-28.4, 110)"])


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (optim.SGD, {"lr": 0.001}),
        (lambda p: optim.SGD(p, 0.1, momentum=0.5), {"lr": 0.1, "momentum": 0.5}),
        (lambda p: optim.Momentum(p, 0.1, 0), {"lr": 0.1, "momentum": 0}),
        (lambda p: optim.RMSprop(p, lambda t: 1 / (t + 1)), {"alpha": 0.99}),
        (lambda p, lr=0.2: optim.Adam(p, lr), {"lr": 0.2}),
        (optim.AdamW, {"lr": 0.001, "β₁": 0.9, "β₂": 0.999, "weight_decay": 0.01}),
        (lambda p: Mine(p, 0.1, 0.5), {}),
    ],
)
def test_which_settings_get_a_slider(make, expected):
    frame = send(lab.explore(lambda w: w[0] ** 2, 1, {"it": make}, steps=2))
    assert (sliders(frame), frame["error"]) == (expected, "")


def test_the_map_holds_still_while_a_run_diverges_or_the_start_moves():
    def ground(frame):
        return frame["map"]["x"], points_on(frame["map"], "contour")

    explorer = lab.explore(ravine, [-4, 1], {"SGD": partial(optim.SGD, lr=0.03)}, steps=30)
    first, wild = send(explorer), send(explorer, "slide", "0.lr", 999)
    assert wild["racers"][0]["outcome"] == "diverged"
    assert "towards infinity" in send(explorer, "type", "step", "30")["rows"][0]["stopped"]
    clicked = send(explorer, "start", value=[0.25, 0.9])
    assert start(clicked) == pytest.approx(reading(first["map"], 250, 100), abs=0.01)
    nudged = send(explorer, "nudge", value=[0.1, 0])
    assert start(nudged) == pytest.approx(reading(first["map"], 350, 100), abs=0.02)
    assert ground(first) == ground(wild) == ground(clicked)
    assert ground(send(explorer, "zoom", value=1)) != ground(first)
    assert send(explorer, "reset") == first


def test_each_contour_keeps_to_one_height():
    lines = points_on(send(lab.explore(bowl, [-2, 1.5], steps=2))["map"], "contour")
    radii = [np.linalg.norm(line, axis=1) for line in lines[:2]]
    assert max(np.ptp(radius) for radius in radii) < 0.02 < radii[1][0] - radii[0][0]


def test_outlines_enclose_just_what_is_below(rng):
    from matplotlib.path import Path

    heights = rng.normal(size=(9, 12))
    heights[4, 4], heights[0, 3] = np.nan, np.inf
    cells = np.argwhere(np.ones(heights.shape))
    loops = outlines(heights, 0.1)
    windings = sum(Path(loop).contains_points(cells + 1e-9).astype(int) for loop in loops)
    finite = np.isfinite(heights).ravel()
    assert (windings % 2 == (heights < 0.1).ravel())[finite].all()


@pytest.mark.parametrize("name", lab.surfaces.__all__)
def test_every_usual_optimizer_runs_on_every_surface(name):
    surface = getattr(lab.surfaces, name)
    explorer = lab.explore(surface, surface.start, steps=8)
    for i in range(len(send(explorer)["racers"])):
        frame = send(explorer, "race", i, True)
    assert (len(frame["rows"]), frame["error"]) == (7, "")
    for i in range(7):
        frame = send(explorer, "race", i, False)
    assert frame["rows"] == []


def test_a_function_that_raises_stops_one_run_where_it_got_to():
    def walled(w):
        if w[0] < 0:
            raise ValueError("a wall")
        return w[0] + w[1] ** 2

    racers = {"fast": partial(optim.SGD, lr=0.3), "slow": partial(optim.SGD, lr=0.01)}
    explorer = lab.explore(walled, [1, 1], racers, steps=10)
    frame = send(explorer)
    assert frame["error"] == "fast: ValueError: a wall"
    assert [len(points_on(frame["map"], "track", i)[0]) for i in (0, 1)] == [4, 11]
    assert send(explorer, "type", "w[0]", "-1")["error"] == "fast, slow: ValueError: a wall"
    assert points_on(send(explorer, "zoom", value=-1)["map"], "undefined")[0]
    assert send(explorer, "type", "w[0]", "5")["error"] == ""


def test_a_broken_optimizer_or_setting_leaves_the_others_running():
    def unwritten(params):
        raise NotImplementedError

    explorer = lab.explore(bowl, [1, 1], {"stub": unwritten, "Adam": optim.Adam}, steps=2)
    assert send(explorer)["error"] == "stub: NotImplementedError"
    assert "Adam: ValueError: betas[0]" in send(explorer, "type", "1.betas[0]", "1")["error"]
    assert "gradient" in send(explorer, "slide", "1.betas[0]", 50)["rows"][1]


@pytest.mark.parametrize("f", [lambda w: 0 * w.sum(), lambda w: np.log(-w).sum(), lambda w: w])
def test_a_function_with_nothing_to_show(f):
    assert not points_on(send(lab.explore(f, [1, 2], steps=2))["map"], "track", 5)


def test_in_one_dimension_the_racers_run_on_the_curve():
    frame = send(lab.explore(lambda w: w[0] ** 2, [3], {"Newton": optim.Newton}, steps=1))
    np.testing.assert_allclose(points_on(frame["map"], "track", 0), [[[3, 9], [0, 0]]], atol=0.01)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((3, [1, 2]), "f must be a function"),
        ((bowl, [1, 2, 3]), "lab.race"),
        ((bowl, [1, np.nan]), "finite"),
        ((bowl, [1, 2], [optim.SGD]), "a dict by name"),
        ((bowl, [1, 2], {"SGD": 0.1}), "makes an optimizer"),
        ((bowl, [1, 2], None, 0), "at least 1"),
    ],
)
def test_bad_calls(arguments, said):
    with pytest.raises((TypeError, ValueError), match=said):
        lab.explore(*arguments)


def test_names_go_on_the_map_and_the_start():
    racers = {"ball": partial(optim.Momentum, lr=0.01, momentum=0.9)}
    explorer = lab.explore(ravine, [-4, 1], racers, names=["step", "b"])
    frame = send(explorer, "type", send(explorer)["start"][0]["name"], "-3")
    assert [x["label"] for x in frame["start"]] == ["step", "b"]
    assert [frame["map"][axis]["label"] for axis in "xy"] == ["step", "b"]
    assert (start(frame), frame["racers"][0]["outcome"]) == ([-3, 1], "settling")


@pytest.mark.parametrize(
    ("make", "is_rate"),
    [
        (lambda p, alpha=0.001: optim.Adam(p, alpha), True),
        (lambda p, alpha=0.9: optim.RMSprop(p, 0.1, alpha), False),
        (partial(optim.RMSprop, alpha=0.2), False),
        (lambda p, learning_rate=0.1, alpha=0.3: optim.RMSprop(p, learning_rate, alpha), False),
    ],
)
def test_alpha_is_a_rate_or_a_decay(make, is_rate):
    stops = Racer("it", make, 2).sliders["alpha"].stops
    assert (0 < stops[0] < 0.001) == is_rate


def test_a_class_may_have_its_own_name_for_the_rate():
    class Plain(Mine):
        def __init__(self, params, learning_rate=0.1):
            super().__init__(params, learning_rate, 0)

    for make in (Plain, partial(Plain, learning_rate=0.2)):
        explorer = lab.explore(bowl, [1, 1], {"it": make}, steps=2)
        assert send(explorer, "type", "0.learning_rate", "0.3")["rows"][0]["rate"] == "(0.3, 0.3)"


@pytest.mark.parametrize("lr", [0.3, lambda t: 0.3 / (t + 1)])
def test_a_parameter_groups_own_settings_hold(lr):
    def make(params):
        return optim.Adam([{"params": params, "lr": lr, "betas": (0.5, 0.6)}])

    frame = send(lab.explore(ravine, [-4, 1], {"it": make}, steps=20))
    run = lab.descend(ravine, [-4, 1], make, steps=20)
    np.testing.assert_allclose(points_on(frame["map"], "track", 0)[0], run.points, atol=0.01)


@pytest.mark.filterwarnings("always")
def test_a_start_at_a_kink_is_no_mistake(recwarn):
    assert send(lab.explore(lambda w: abs(w).sum(), [0, 1], steps=2))["error"] == ""
    assert not recwarn.list
