import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tests.graphs import programs
from tests.ops.cases import CASES
from tinygrad_edu import Value
from tinygrad_edu.describe.names import Names
from tinygrad_edu.op import Op, plain
from tinygrad_edu.viz.derivation import Derivation
from tinygrad_edu.viz.styles import LATEX


def check_edges(out):
    out.backward(np.ones(out.shape))
    for term in Derivation(out, Names()).terms:
        if term.shares():
            assert_allclose(sum(edge.share for edge in term.shares()), term.node.grad, atol=1e-14)
        for edge in (edge for edge in term.shares() if edge.is_scalar):
            assert_allclose(edge.target.gradient * edge.local, edge.share)
            if plain(edge.formula) is not None:
                assert_allclose(plain(edge.formula), edge.local)


@given(programs())
def test_shares_add_up_at_every_node(program):
    function, arrays = program
    check_edges(function(*map(Value, arrays)))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_op_draws_and_explains(case):
    values = [Value(array) for array in case.arrays]
    out = case.function()(*values)
    check_edges(out)
    assert tg.draw(out).source.startswith("digraph")
    latex = tg.explain(out.sum(), values[0]).latex
    assert latex.count("{") - latex.count(r"\{") == latex.count("}") - latex.count(r"\}")


def edges_of(expression, x, y):
    out = eval(expression, {"np": np, "Op": Op, "x": Value(x, label="x"), "y": Value(y, label="y")})
    return Derivation(out, Names()).output


@pytest.mark.parametrize(
    ("expression", "definition", "rules"),
    [
        ("x - y", "x - y", ["1", "-1"]),
        ("x * -2", "x·(-2)", ["-2"]),
        ("x / y", "x/y", ["1/y", "-out/y"]),
        ("x**2", "x²", ["2·x"]),
        ("x**-1", "x⁻¹", ["-x⁻²"]),
        ("(-2) ** Op('two', np.rint, lambda g, out, x: 0 * g)(x)", "(-2)^v₁", ["out·NaN"]),
        ("x**y", "x^y", ["y·x^(y - 1)", "out·log(x)"]),
        ("x.sqrt()", "√x", ["1/(2·out)"]),
        ("x.cos()", "cos(x)", ["-sin(x)"]),
        ("x.sigmoid()", "sigmoid(x)", ["out·(1 - out)"]),
        ("x.relu()", "relu(x)", ["[x > 0]"]),
        ("np.maximum(x, y)", "maximum(x, y)", ["[x > y]", "[y > x]"]),
        ("np.maximum(x, 2)", "maximum(x, 2)", ["0.5 if x == 2 else [x > 2]"]),
        ("Op('mine', abs, lambda g, out, x: g * np.asarray(x))(x)", "mine(x)", ["∂out/∂x"]),
    ],
)
def test_scalar_formulas(expression, definition, rules):
    out = edges_of(expression, 2, 3)
    assert out.definition() == definition
    assert [edge.rule() for edge in out.inputs if edge.carries] == rules


@pytest.mark.parametrize(
    ("expression", "rule"),
    [
        ("x * y", "g ⊙ y"),
        ("x.mean()", "broadcast_to(g/6, (2, 3))"),
        ("x.max(1)", "g[:, None] ⊙ [x == out[:, None]]"),
        ("x.sum(0)", "broadcast_to(g[None, :], (2, 3))"),
        ("x.softmax()", "out ⊙ (g - sum(g ⊙ out, axis=-1, keepdims=True))"),
        ("x.prod(0)", "the rule of prod, (3,) to (2, 3)"),
        ("x[:1] + x", "g, summed over axis 0"),
    ],
)
def test_tensor_formulas(expression, rule):
    assert edges_of(expression, [[1, 2, 3], [4, 5, 6]], [1, 2, 3]).inputs[0].summed_rule() == rule


def test_a_raised_t_always_swaps_the_last_two_axes():
    x = np.ones((2, 2, 2))
    assert edges_of("x.swapaxes(-1, -2)", x, 0).definition() == "xᵀ"
    assert edges_of("x.T", x[0], 0).definition() == "xᵀ"
    assert edges_of("x.T", x, 0).definition() == "transpose(x)"


def test_latex():
    out = edges_of("x / y", 2e-9, -3)
    assert out.computation(LATEX) == (
        r"{\text{out}} = \frac{x}{y} = \frac{2\cdot 10^{-9}}{-3} = -6.667\cdot 10^{-10}"
    )


@pytest.mark.parametrize(
    "expression",
    ["x.sum(1)", "x.var(axis=1)", "x.mean(0)", "x.log_softmax(1)", "F.linear(y, x)", "x @ y"],
)
def test_a_printed_rule_gives_the_share_when_it_is_run(expression):
    x, y = Value([[1, 2], [3, 8]], label="x"), Value([2, -1], label="y")
    out = eval(expression, {"x": x, "y": y, "F": tg.nn.functional})
    top = Derivation((out * out).sum(), Names()).term_of(out)
    names = vars(np) | {"x": x.data, "y": y.data, "out": out.data, "g": top.gradient}
    for edge in top.inputs:
        code = edge.rule().replace("⊙", "*").replace("·", "*").replace("ᵀ", ".T")
        assert_allclose(eval(code, names), edge.share, strict=True)


def test_names_and_numbers_cannot_mislead():
    total, x, other = Value(1.0001, label="a+b"), Value(2), Value(3, label="x")
    text = str(tg.explain(total**2 * x * other, total))
    for line in ["a+b = 1.0001", "v₁ = (a+b)²", "∂v₁/∂(a+b) = 2·(a+b)", "x = 2", "x#2 = 3"]:
        assert f"  {line}" in text


@pytest.mark.parametrize("label", ["2x", "0.5w", "x²", "x⁻¹", "Wᵀ", "√x", "x−y", "a⊙b"])
def test_a_label_that_is_a_formula_gets_brackets(label):
    assert Derivation(Value(3, label=label) ** 2, Names()).output.definition() == f"({label})²"


@pytest.mark.parametrize("tracked", [False, True])
def test_each_use_shows_the_numbers_that_it_saw(tracked):
    w, x = Value(2), Value(1, requires_grad=tracked)
    p = w * x
    x.data = 5.0
    q = w * x
    lines = str(tg.explain(p + q, w)).splitlines()
    name = "x" if tracked else "x#2"  # a tracked leaf has one gradient, so it stays one box
    assert {f"  q = w·{name} = 2·5 = 10", f"  ∂q/∂w = {name} = 5", "  ∂p/∂w = x = 1"} <= {*lines}
    assert ("  x#2 = 5" in lines) != tracked


def test_a_mask_is_one_constant_until_it_is_refilled():
    x, mask = Value([1, 2]), np.array([True, False])
    out = np.where(mask, x, 0) + np.where(mask, x, 1)
    mask[:] = False
    terms = Derivation(out + np.where(mask, x, 0), Names()).terms
    masks = {term.name: term.data.tolist() for term in terms if term.data.dtype == bool}
    assert masks == {"mask": [True, False], "mask#2": [False, False]}


def test_a_rule_may_fail_on_symbols_in_any_way():
    by_key = tg.primitive(np.square, lambda g, out, x: g * {2.0: 4}[x])
    assert "∂out/∂v₁ = 4" in tg.draw(by_key(Value(2))).source


@pytest.mark.parametrize("name", ["sort", "flip", "diag", "triu"])
def test_no_rule_is_written_with_indices_that_it_worked_out_on_the_side(name):
    out = edges_of(f"np.{name}(x)", [[2, 1], [3, 4]], 0)
    assert out.inputs[0].rule().startswith(f"the rule of {name}, ")
