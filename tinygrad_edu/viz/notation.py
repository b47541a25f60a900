"""Write a formula as mathematics. This says how ops look; their derivatives come from the rules."""

from typing import NamedTuple

import numpy as np

from tinygrad_edu.calculus.primitive import Primitive
from tinygrad_edu.describe.names import tidy
from tinygrad_edu.op import Tensor, plain
from tinygrad_edu.ops.registry import op_names
from tinygrad_edu.viz.styles import TEXT, Text
from tinygrad_edu.viz.symbols import Symbol, is_number

# How tightly a formula holds together. One that is too loose for its place gets brackets.
ANY, CHOICE, LOGIC, TEST, SUM, MATMUL, SIGNED, PRODUCT, POWER, ATOM = range(10)
CHAIN = -1  # left of @: another @ needs no brackets, but any other product does

MAX_LISTED_OPERANDS = 6


class Form(NamedTuple):
    text: str
    latex: str
    holds: int
    needs: tuple[int, ...]


_FORMS = {
    "add": Form("{} + {}", "{} + {}", SUM, (SUM, MATMUL)),
    "subtract": Form("{} - {}", "{} - {}", SUM, (SUM, MATMUL)),
    "multiply": Form("{}·{}", r"{} \cdot {}", PRODUCT, (SIGNED, PRODUCT)),
    "multiply arrays": Form("{} ⊙ {}", r"{} \odot {}", PRODUCT, (SIGNED, PRODUCT)),
    "divide": Form("{}/{}", r"\frac{{{}}}{{{}}}", PRODUCT, (SIGNED, POWER)),
    "remainder": Form("{} mod {}", r"{} \mathbin{{\mathrm{{mod}}}} {}", TEST, (POWER, POWER)),
    "floor_divide": Form("⌊{}/{}⌋", r"\lfloor {}/{} \rfloor", ATOM, (SIGNED, POWER)),
    "power": Form("{}^{}", "{{{}}}^{{{}}}", POWER, (ATOM, ATOM)),
    "negative": Form("-{}", "-{}", SIGNED, (PRODUCT,)),
    "sqrt": Form("√{}", r"\sqrt{{{}}}", POWER, (ATOM,)),
    "absolute": Form("|{}|", r"\left|{}\right|", ATOM, (ANY,)),
    "matmul": Form("{} @ {}", r"{} \mkern3mu {}", MATMUL, (CHAIN, POWER)),
    "transposed": Form("{}ᵀ", r"{{{}}}^\top", POWER, (ATOM,)),
    "linear": Form("{} @ {}ᵀ", r"{} \mkern3mu {{{}}}^\top", MATMUL, (CHAIN, ATOM)),
    "affine": Form("{} @ {}ᵀ + {}", r"{} \mkern3mu {{{}}}^\top + {}", SUM, (CHAIN, ATOM, MATMUL)),
    "where": Form(
        "{1} if {0} else {2}", r"{1} \text{{ if }} {0} \text{{ else }} {2}", CHOICE, (LOGIC,) * 3
    ),
    "indicator": Form("[{0}]", r"\left[{0}\right]", ATOM, (ANY, ANY, ANY)),
    "masked": Form("{1} ⊙ [{0}]", r"{1} \odot \left[{0}\right]", PRODUCT, (ANY, SIGNED, ANY)),
    "logical_and": Form("{} and {}", r"{} \land {}", LOGIC, (TEST, TEST)),
    "logical_or": Form("{} or {}", r"{} \lor {}", LOGIC, (TEST, TEST)),
    "equal": Form("{} == {}", "{} = {}", TEST, (SUM, SUM)),
    "not_equal": Form("{} ≠ {}", r"{} \mathrel{{\not=}} {}", TEST, (SUM, SUM)),
    "less": Form("{} < {}", "{} < {}", TEST, (SUM, SUM)),
    "less_equal": Form("{} ≤ {}", r"{} \le {}", TEST, (SUM, SUM)),
    "greater": Form("{} > {}", "{} > {}", TEST, (SUM, SUM)),
    "greater_equal": Form("{} ≥ {}", r"{} \ge {}", TEST, (SUM, SUM)),
}
_MAY_ADD_AXES = op_names("reshape expand_dims")
# This file keys on the names of ops, so fail at import if one of them has gone.
_VARIANTS = {"multiply arrays", "transposed", "affine", "indicator", "masked"}
op_names(" ".join(_FORMS.keys() - _VARIANTS) + " add_all index scatter transpose swapaxes")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_UNSAID = {"cuts", "classes", "optimize"}  # settings that the shapes already show
_SELF_EVIDENT = {"shape", "dtype", "subscripts"}  # written without their names
_USUAL = {"reduction": "mean", "ddof": 0, "ord": 2, "keepdims": False, "groups": 1}


def write(formula: Tensor, style: Text = TEXT, *, numbers: bool = False, needs: int = ANY) -> str:
    """The formula with its variables' names, or with the numbers of those that are scalars."""
    return _Writer(style, numbers).operand(formula, needs, first=True, whole=True)


class _Writer:
    def __init__(self, style: Text, numbers: bool) -> None:
        self.style, self.numbers = style, numbers

    def operand(self, x: Tensor, needs: int, first: bool = False, whole: bool = False) -> str:
        written, holds = self.lined_up(x) if not whole and _only_adds_axes(x) else self.formula(x)
        if needs == CHAIN:
            needs = MATMUL if holds == MATMUL else POWER
        if written.startswith("-"):
            holds = min(holds, SIGNED if first or needs <= SUM else ANY)
        return written if holds >= needs else self.style.brackets(written)

    def lined_up(self, x: Symbol) -> tuple[str, int]:
        """`g[:, None]`, which says more than a reshape."""
        source = x.operands[0]
        if source.ndim == 0:
            return self.formula(source)
        sizes, index = list(source.shape), []
        for size in x.shape:
            index.append(":" if sizes[:1] == [size] and sizes.pop(0) >= 0 else "None")
        place = f"[{', '.join(index)}]" if "None" in index else ""
        return self.operand(source, ATOM) + self.style.words(place), ATOM

    def formula(self, x: Tensor) -> tuple[str, int]:
        if isinstance(x, Symbol) and x.op is not None:
            return self.called(x) if isinstance(x.op, Primitive) else self.applied(x.op.name, x)
        if isinstance(x, Symbol) and not (self.numbers and x.ndim == 0):
            return self.style.variable(x.name), ATOM
        written = self.style.number(np.ravel(plain(x))[0])
        return written, PRODUCT if "10^" in written else ATOM

    def applied(self, name: str, x: Symbol) -> tuple[str, int]:
        style, operands = self.style, x.operands
        if name == "add_all":
            return " + ".join(self.listed(x, MATMUL)), SUM
        if name == "index":
            place = style.words(f"[{_subscript(x.settings['index'])}]")
            return self.operand(operands[0], ATOM) + place, ATOM
        if name == "scatter" and len(operands) == 1:
            place = style.words(f" at [{_subscript(x.settings['indices'][0])}], 0 elsewhere")
            return self.operand(operands[0], SUM) + place, CHOICE
        if name == "power" and not style.latex:
            exponent = self.operand(operands[1], ANY)
            if exponent.lstrip("-").isascii() and exponent.lstrip("-").isdigit():
                return self.operand(operands[0], ATOM) + exponent.translate(_SUPERSCRIPTS), POWER

        form = _FORMS.get(_variant(name, x))
        if form is None or len(form.needs) != len(operands):
            return self.called(x)
        needs = form.needs
        if style.latex:  # a fraction bar, a root or an exponent is its own bracket
            needs = {"divide": (ANY, ANY), "sqrt": (ANY,), "power": (ATOM, ANY)}.get(name, needs)
        parts = [self.operand(operands[i], need, first=i == 0) for i, need in enumerate(needs)]
        return (form.latex if style.latex else form.text).format(*parts), form.holds

    def called(self, x: Symbol) -> tuple[str, int]:
        assert x.op is not None
        inside = [*self.listed(x, ANY), *(self.style.words(tidy(said)) for said in _settings(x))]
        return self.style.words(tidy(x.op.name)) + self.style.brackets(", ".join(inside)), ATOM

    def listed(self, x: Symbol, needs: int) -> list[str]:
        many = len(x.operands) > MAX_LISTED_OPERANDS
        shown = [*x.operands[:2], x.operands[-1]] if many else x.operands
        parts = [self.operand(operand, needs, first=i == 0) for i, operand in enumerate(shown)]
        return [*parts[:2], self.style.ellipsis, parts[2]] if many else parts


def _variant(name: str, x: Symbol) -> str:
    if name == "multiply" and all(np.ndim(plain(operand)) for operand in x.operands):
        return "multiply arrays"
    if name == "where" and is_number(x.operands[2], 0):  # [test] is 1 if it holds, and else 0
        return "indicator" if is_number(x.operands[1], 1) else "masked" if x.ndim else name
    if name == "linear" and len(x.operands) == 3:
        return "affine"
    if name == "transpose" and x.settings == {"axes": None} and x.ndim <= 2:
        return "transposed"
    if name == "swapaxes" and sorted(x.settings.values()) == [-2, -1]:
        return "transposed"
    return name


def _only_adds_axes(x: Tensor) -> bool:
    if not isinstance(x, Symbol) or not x.op or x.op.name not in _MAY_ADD_AXES:
        return False
    sizes, source = iter(x.shape), x.operands[0]
    return source.size == x.size > 0 and all(size in sizes for size in source.shape)


def _settings(x: Symbol) -> list[str]:
    said = []
    for key, value in x.settings.items():
        if key == "index" and not isinstance(x.op, Primitive):
            said.append(f"[{_subscript(value)}]")
        elif isinstance(value, int | float | str | tuple | np.dtype) and key not in _UNSAID:
            usual = key in _USUAL and value == _USUAL[key]
            if not usual and len(str(value)) <= 24:
                said.append(str(value) if key in _SELF_EVIDENT else f"{key}={value}")
    return said


def _subscript(index: tuple[object, ...]) -> str:
    def part(p: object) -> str:
        if isinstance(p, slice):
            ends = [p.start, p.stop] if p.step is None else [p.start, p.stop, p.step]
            return ":".join("" if end is None else str(end) for end in ends)
        if isinstance(p, np.ndarray):
            return str(p.tolist()) if p.size <= 4 else "mask" if p.dtype == bool else "indices"
        return "..." if p is Ellipsis else str(p)

    return ", ".join(map(part, index))
