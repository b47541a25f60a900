import os
import re
import shutil
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from hypothesis import given

import tinygrad_edu as tg
from tests.graphs import programs
from tinygrad_edu import Value, nn, optim
from tinygrad_edu.op import Op
from tinygrad_edu.viz import folding

SVG = "{http://www.w3.org/2000/svg}"


def lines(label):
    return ["".join(font.itertext()).strip() for font in ET.fromstring(label).iter("FONT")]


def parts(drawing):
    """The lines of text in each box, by id, and on each arrow."""
    boxes = re.findall(r"^\s*(n\d+) \[label=<(.*)> ", drawing.source, re.MULTILINE)
    arrows = re.findall(r"^\s*(\w+) -> (\w+) \[(?:label=<(.*)> )?", drawing.source, re.MULTILINE)
    return (
        {name: lines(label) for name, label in boxes},
        [(start, end, lines(label) if label else []) for start, end, label in arrows],
    )


def titles(drawing):
    return [text[0] for text in parts(drawing)[0].values()]


def arrow_texts(drawing):
    return [text for _, _, text in parts(drawing)[1]]


@pytest.fixture(params=["system dot", "pygraphviz"])
def engine(request, monkeypatch, tmp_path_factory):
    if request.param == "pygraphviz":
        monkeypatch.setenv("PATH", "")
    elif not shutil.which("dot"):
        pytest.skip("no dot on PATH")


def network():
    model = nn.Sequential(nn.Sequential(nn.Linear(2, 3), nn.ReLU()), nn.Linear(3, 1))
    return model, nn.MSELoss()(model(np.ones((5, 2))), np.zeros((5, 1)))


def test_a_product():
    a, b = Value(2), Value(-3)
    c = a * b
    L = 4 * c
    boxes, arrows = parts(tg.draw(L))
    assert list(boxes.values()) == [
        ["a = 2", "grad = -12"],
        ["b = -3", "grad = 8"],
        ["c = a·b", "= -6", "grad = 4"],
        ["4"],
        ["L = 4·c", "= -24", "grad = 1"],
    ]
    assert arrows[0][2] == ["∂c/∂a = b = -3", "4 × (-3) = -12"]
    assert a.grad is c.grad is None


def test_each_use_has_its_own_arrow_and_the_shares_add_up():
    x = Value(3)
    y = x * x + x
    drawing = tg.draw(y)
    assert parts(drawing)[0]["n0"] == ["x = 3", "grad = 1 + 3 + 3 = 7"]
    assert arrow_texts(drawing)[:2] == [
        ["∂v₁/∂x (1st use) = x = 3", "1 × 3 = 3"],
        ["∂v₁/∂x (2nd use) = x = 3", "1 × 3 = 3"],
    ]
    y.backward()
    y.backward()
    assert tg.draw(y).source == drawing.source


def test_repeated_uses_are_told_apart_in_tensors_and_in_explanations():
    x = Value([1, 2])
    assert [text[0] for text in arrow_texts(tg.draw(x * x))] == ["1st use: g ⊙ x", "2nd use: g ⊙ x"]
    assert arrow_texts(tg.draw(np.stack([x] * 23)))[11][0].startswith("12th use")
    x = Value(2)
    text = str(tg.explain(x**x, x))
    assert "∂out/∂x (1st use) = x·x^(x - 1)" in text
    assert "∂out/∂x (2nd use) = out·log(x)" in text
    assert "∂out/∂x =" not in text


def test_blanks():
    a, b = Value(2), Value(-3)
    boxes, arrows = parts(tg.draw(a * b, blank=True))
    assert boxes["n0"] == ["a = 2", "grad = __________"]
    assert arrows[0][2] == ["∂out/∂a = _____", "_____ × _____ = _____"]


@pytest.mark.parametrize("shape", [(), (3,), (2, 3), (9, 9), (2, 2, 2)])
@pytest.mark.parametrize("depth", [None, 0])
def test_blanks_give_nothing_away(shape, depth):
    def drawn(slope, blank):
        model = nn.Sequential(nn.Tanh(), nn.Tanh())
        x = Value(np.ones(shape))
        h = model(x) + x
        out = Op("same", np.copy, lambda g, out, h: g * slope)(h).sum()
        return tg.draw(out, model, depth=depth, blank=blank).source

    slopes = [0, 2, np.inf, np.nan]
    assert len({drawn(slope, blank=False) for slope in slopes}) == 4
    assert len({drawn(slope, blank=True) for slope in slopes}) == 1


@given(programs(max_dims=0))
def test_the_printed_shares_add_up_to_the_gradients_of_backward(program):
    function, arrays = program
    leaves = [Value(array, label=f"leaf{i}") for i, array in enumerate(arrays)]
    out = function(*leaves)
    out.backward()
    boxes, arrows = parts(tg.draw(out))
    for leaf in (leaf for leaf in leaves if leaf.grad is not None):
        (box,) = [name for name, text in boxes.items() if text[0].startswith(leaf.label)]
        texts = [text for start, _, text in arrows if start == box]
        shares = [float(text[-1].split("= ")[-1]) for text in texts]
        rounding = 5e-4 * np.abs(shares).sum()  # four significant digits
        assert abs(sum(shares) - leaf.grad) <= rounding


def test_names_come_from_labels_then_the_model_then_variables():
    model = nn.Linear(1, 1)
    model.bias.label = "offset"
    alias, data, others = model.weight, np.ones(1), [Value(1)]
    loss = model(data).sum() * others[0]
    assert titles(tg.draw(loss, model))[:3] == ["data", "weight", "offset"]
    assert titles(tg.draw(loss))[1::4] == ["alias", "others[0] = 1"]
    assert alias.label is None


def test_kinds_look_different():
    source = tg.draw(Value(1) * Value(2, requires_grad=False)).source
    looks = re.findall(r'fillcolor="(.*?)".* style=(.*)\]', source)
    assert len({fill for fill, _ in looks}) == len({style for _, style in looks}) == 3


def test_zero_nan_and_inf_stand_out():
    def papers(x):
        with np.errstate(invalid="ignore"):
            return set(re.findall(r'BGCOLOR="(.*?)"', tg.draw(Value(x).sqrt()).source))

    assert not papers(1)
    zero, inf, nan = papers(np.inf), papers(0), papers(-1)
    assert len(zero) == len(inf) == len(nan) == 1
    assert len(zero | inf | nan) == 3


def test_tensors_show_rules_and_where_broadcasting_sums():
    X, W, b = Value(np.ones((40, 3))), Value(np.ones((3, 8))), Value(np.ones(8))
    drawing = tg.draw((X @ W + b)[0, :2])
    assert arrow_texts(drawing) == [
        ["g @ Wᵀ"],
        ["Xᵀ @ g"],
        ["g"],
        ["g, summed over axis 0"],
        ["g at [0, :2], 0 elsewhere"],
    ]
    boxes = list(parts(drawing)[0].values())
    assert boxes[0][:4] == ["X", "shape (40, 3)", "1 to 1", "mean 1, std 0"]
    assert boxes[-1][1:4] == ["shape (2,)", "4", "4"]
    assert drawing.source.count('WIDTH="9" HEIGHT="9"') == 2 * (W.size + b.size)
    assert "derivative of the sum of out" in drawing.source


def test_layers_are_framed_and_can_be_folded():
    model, loss = network()
    assert tg.draw(loss, model).source.count("subgraph cluster") == 4
    for depth, folded in [
        (0, ["Sequential"]),
        (1, ["0: Sequential", "1: Linear"]),
        (2, ["0.0: Linear", "0.1: ReLU"]),
    ]:
        assert set(folded) < set(titles(tg.draw(loss, model, depth=depth)))
    assert tg.draw(loss, model, depth=9).source == tg.draw(loss, model).source


def test_a_layer_that_runs_twice_is_two_boxes():
    layer = nn.Linear(2, 2)
    model = nn.Sequential(layer, nn.Tanh(), layer)
    drawn = titles(tg.draw(model(np.ones(2)), model, depth=1))
    assert (drawn.count("0: Linear"), drawn.count("0.weight")) == (2, 1)


def test_after_a_step_it_shows_what_the_forward_pass_saw():
    model, loss = network()
    before = tg.draw(loss, model).source
    loss.backward()
    optim.SGD(model.parameters(), lr=1).step()
    assert tg.draw(loss, model).source == before


def test_a_recorded_gradient():
    x = Value(2)
    (slope,) = tg.gradients(x**3, [x], create_graph=True)
    assert parts(tg.draw(slope))[0]["n0"] == ["x = 2", "grad = 12"]


def test_without_gradients():
    x = Value(2)
    assert not re.search("grad|∂", tg.draw(x * x, gradients=False).source)
    assert "not tracked" in tg.draw(x.detach()).source
    assert titles(tg.draw(x)) == ["x = 2"]


@pytest.mark.parametrize("shape", ["chain", "reused", "wide"])
def test_a_large_graph_is_folded_and_says_so(shape):
    y = x = Value(0.5)
    if shape == "wide":
        y = np.stack([x * i for i in range(2000)]).sum()
    else:
        for _ in range(2000 if shape == "chain" else 100):
            y = y + (1 if shape == "chain" else x)
    drawing = tg.draw(y)
    assert len(titles(drawing)) < 30
    assert "folded into one box" in drawing.source
    y.backward()
    assert parts(drawing)[0]["n0"][1].endswith(f"= {x.grad:.4g}".replace("e+0", "e"))


def test_a_large_model_is_folded_by_layer():
    model = nn.scalar.MLP(2, [16, 16, 1])
    drawing = tg.draw(model([1, 2]), model)
    assert len(titles(drawing)) <= folding.MAX_BOXES
    assert "as with depth=2" in drawing.source


@pytest.mark.parametrize("tracked", [False, True])
def test_a_small_network_is_narrow_enough_for_a_page(tracked):
    model = nn.scalar.MLP(2, [3, 1])
    for p in model.parameters():
        p.data = -0.1234 if tracked else 0.5  # long numbers, and short ones
    svg = tg.draw(model([Value(-1.0, requires_grad=tracked) for _ in "ab"]), model)._repr_svg_()
    width = float(re.search(r'<svg width="(\d+)pt', svg)[1])
    assert 12 * 830 / width >= (9 if tracked else 10.5)  # text in pixels, in a column of 830


def test_a_heat_map_needs_no_colour_for_signs_nan_or_inf():
    x = Value([1, -2, 3, -4, np.nan, np.inf], requires_grad=False)
    drawing = tg.draw(x)
    assert drawing._repr_svg_().count('<polygon fill="white"') == 1 + 2  # the paper, and 2 signs
    assert parts(drawing)[0]["n0"][2:] == ["-4 to 3", "1 NaN", "1 inf"]


LABELS = ["w\\", "<a> <b>", "a&amp;b", "{x|y}", "权重 θ₁", r"\N\l\\n", '"', "]]>--", "$x$"]


def test_labels_stay_text(engine):
    labels = [*LABELS, "x" * 20_000, "a\0b\x1b\ud800\nc"]
    drawing = tg.draw(sum(Value(1, label=label) for label in labels))
    shown = [text.text for text in ET.fromstring(drawing._repr_svg_()).iter(f"{SVG}text")]
    for label in [*LABELS, "x" * 24 + "…" + "x" * 23, "a�b�� c"]:
        assert f"{label} = 1" in shown


def test_formats(engine, tmp_path, capfd):
    model = nn.scalar.MLP(1, [2, 1])
    scalars, (layers, loss) = tg.draw(model([1]), model), network()
    for drawing, starts in [
        (scalars, {"a.svg": b"<?xml", "a.PNG": b"\x89PNG", "a.pdf": b"%PDF"}),
        (tg.draw(loss, layers), {"b.html": b"<!DOCTYPE html>", "b.dot": b"digraph"}),
    ]:
        for name, start in starts.items():
            drawing.save(tmp_path / name)
            assert (tmp_path / name).read_bytes().startswith(start)
    assert capfd.readouterr() == ("", "")


def test_with_no_layout_engine(no_graphviz, tmp_path):
    drawing = tg.draw(Value(1) * 2)
    (tmp_path / "old.svg").write_text("kept")
    with pytest.raises(RuntimeError, match=r"libglib.*Install Graphviz"):
        drawing.save(tmp_path / "old.svg")
    drawing.save(str(tmp_path / "new.dot"))
    assert (tmp_path / "old.svg").read_text() == "kept"
    assert (tmp_path / "new.dot").read_text("utf-8") == drawing.source == drawing.digraph.source


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tg.draw(1.0), "no graph"),
        (lambda: tg.draw(Value(1), "model"), "nn.Module"),
        (lambda: tg.draw(Value(1), blank=True, gradients=False), "drop gradients=False"),
        (lambda: tg.draw(Value(1), depth=1), "pass the model"),
        (lambda: tg.draw(Value(1), nn.ReLU(), depth=-1), "at least 0"),
        (lambda: tg.draw(Value(1)).save(os.devnull + ".jpg"), "'svg', 'png'"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_fraction_beside_a_large_number_does_not_read_as_whole():
    assert "> 0.4 <" in tg.draw(np.log(Value([100, 0.4]))).source
