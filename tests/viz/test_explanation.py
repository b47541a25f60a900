import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Value


def test_path_by_path():
    x = Value(2)
    h = 3 * x
    y = h**2 - h
    explanation = tg.explain(y, x)
    assert str(explanation).splitlines()[-6:] == [
        "Path 1: x → h → y",
        "  ∂y/∂h × ∂h/∂x = -1 × 3 = -3",
        "Path 2: x → h → v₁ → y",
        "  ∂y/∂v₁ × ∂v₁/∂h × ∂h/∂x = 1 × 2·h × 3 = 1 × 12 × 3 = 36",
        "Total",
        "  dy/dx = -3 + 36 = 33",
    ]
    assert (explanation.value, x.grad) == (33, None)
    assert r"\frac{\partial y}{\partial h}" in explanation.latex
    assert explanation._repr_latex_() == f"$${explanation.latex}$$"
    assert str(tg.explain(y, h)).endswith("dy/dh = -1 + 12 = 11")


def test_too_many_paths_go_node_by_node():
    y = x = Value(1)
    for _ in range(60):
        y = y + y
    explanation = tg.explain(y, x)
    assert "node by node" in str(explanation)
    assert "20 steps left out" in str(explanation)
    assert explanation.value == 2.0**60


def test_the_zero_rule_is_named():
    x = Value(0)
    assert "0 × inf = 0 (zero rule)" in str(tg.explain(np.where(x > 0, np.sqrt(x), 0), x))


def test_tensors_get_rules_with_shapes():
    X, W = np.ones((4, 3)), Value(np.ones((3, 2)))
    Z = X @ W
    L = Z.sum()
    explanation = tg.explain(L, W)
    line = "dL/dW = Xᵀ @ g, with g = dL/dZ of shape (4, 2); the share has shape (3, 2)"
    assert line in str(explanation)
    assert explanation.value.tolist() == [[4, 4]] * 3


def test_no_path_and_no_distance():
    x, other = Value(1), Value(2)
    y = x * x
    assert str(tg.explain(y, other)).endswith("not lead to the output.\nTotal\n  dy/d(other) = 0")
    assert str(tg.explain(x, x)).endswith("dx/dx = 1")


def test_a_label_stays_text_in_latex():
    x = Value(1, label=r"$a_b}%\input{x}^")
    expected = r"{\$\text{a}\_\text{b}\}\%\backslash{}\text{input}\{\text{x}\}{}^\wedge{}}"
    assert f"{expected} = 1" in tg.explain(x * 2, x).latex


def test_bad_arguments():
    x = Value([1, 2])
    with pytest.raises(ValueError, match="one number"):
        tg.explain(x * 2, x)
    for wrt in ([x], x.detach(), 1):
        with pytest.raises(TypeError, match="one tracked Value"):
            tg.explain(x.sum(), wrt)


def test_a_share_that_is_no_product_is_not_written_as_one():
    clip_grad = tg.primitive(np.copy, lambda g, out, x: np.clip(g, -1, 1))
    x = Value(2)
    y = clip_grad(x) * 5
    text = str(tg.explain(y, x))
    assert text.endswith(" = 5 × 1, but the op's rule gives 1\nTotal\n  dy/dx = 1")
    assert "5 × 1, but the op's rule gives 1" in tg.draw(y).source
    assert "5 × 1 = 1" not in tg.draw(y).steps()._repr_html_()
    hints = [step.question.hint for step in tg.draw(y)._story if step.question]
    assert [hint.startswith("Multiply") for hint in hints] == [True, False]
    assert "The one path" in str(tg.explain(clip_grad(x) * 0.5, x))
