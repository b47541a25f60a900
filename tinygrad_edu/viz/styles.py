"""How names and numbers are written, in plain text and in LaTeX."""

import re
from collections.abc import Sequence
from typing import Any, SupportsFloat, SupportsInt

import numpy as np

SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_DIGITS = {subscript: digit for digit, subscript in SUBSCRIPTS.items()}
_EXPRESSION = re.compile(r"[-−+*/^@%=<>·×⊙√ ]|[¹²³⁰⁴-⁹ᵀ]$|^[\d.]*\d[^\W\d_]")


class Text:
    latex = False
    times, arrow, ellipsis = " × ", " → ", "…"

    def words(self, words: str) -> str:
        return words

    def name(self, name: str) -> str:
        return name

    def variable(self, name: str) -> str:
        """A name within a formula. One like `a+b` or `2x` needs brackets there."""
        is_expression = _EXPRESSION.search(re.sub(r"\[.*?\]", "", name))
        return self.brackets(self.name(name)) if is_expression else self.name(name)

    def brackets(self, inside: str) -> str:
        return f"({inside})"

    def partial(self, top: str, bottom: str) -> str:
        """A local derivative: through one use."""
        return f"∂{self.variable(top)}/∂{self.variable(bottom)}"

    def derivative(self, top: str, bottom: str) -> str:
        """A gradient: through all uses."""
        return "/".join(
            f"d{x}" if re.fullmatch(".[₀-₉0-9]*", x) else f"d({x})" for x in (top, bottom)
        )

    def element(self, name: str, index: Sequence[SupportsInt]) -> str:
        """`W[0, 1]`, or the bare name of a scalar."""
        return f"{self.variable(name)}{[int(i) for i in index]}" if index else name

    def number(self, x: SupportsFloat) -> str:
        """Four significant digits, or more where 0.99997 would read as 1. No minus before 0."""
        if isinstance(x, np.integer | np.bool_ | int):
            return str(x)
        x = float(x) + 0.0
        if 1e4 <= abs(x) < 1e6:
            return f"{x:.0f}"
        longer = (f"{x:.{digits}g}" for digits in range(4, 7) if 0.5 < abs(x) < 10)
        written = next((text for text in longer if "." in text), f"{x:.4g}")
        return re.sub(r"e\+?(-?)0*", r"e\1", written).replace("nan", "NaN")

    def numbers(self, x: Any) -> str:
        """A number, a small vector or matrix in full, or else the shape."""
        if np.ndim(x) == 0:
            return self.number(np.asarray(x)[()])
        if x.ndim <= 2 and max(x.shape) <= 4:
            return f"[{', '.join(map(self.numbers, x))}]"
        return self.words(f"an array of shape {x.shape}")

    def factor(self, written: str) -> str:
        """A number as it stands after an operator."""
        return self.brackets(written) if written.startswith("-") else written

    def total(self, written: list[str]) -> str:
        return " + ".join([*written[:1], *map(self.factor, written[1:])])


# Written in math mode, the one form that LaTeX, MathJax and KaTeX all show as typed.
_SPECIAL = {c: f"\\{c}" for c in "#$%&_{}"} | {c: f"{{{c}}}" for c in "<>|"}
_SPECIAL |= {"\\": r"\backslash{}", "^": r"{}^\wedge{}", "~": r"{\sim}", "…": r"\ldots{}"}


class Latex(Text):
    r"""Here and in the notation, avoid \, \quad \ne and \bmod.

    In KaTeX or MathJax those are macros, and a long formula that has macros is refused.
    """

    latex = True
    times, arrow, ellipsis = r" \times ", r" \to ", r"\ldots"

    def words(self, words: str) -> str:
        pieces = re.split(f"([{re.escape(''.join(_SPECIAL))}])", words)
        return "".join(_SPECIAL.get(piece, rf"\text{{{piece}}}") for piece in pieces if piece)

    def name(self, name: str) -> str:
        if letter := re.fullmatch(r"([A-Za-z])([₀-₉]*)", name):
            return f"{letter[1]}_{{{letter[2].translate(_DIGITS)}}}" if letter[2] else name
        return f"{{{self.words(name)}}}"

    def brackets(self, inside: str) -> str:
        return rf"\left({inside}\right)"

    def partial(self, top: str, bottom: str) -> str:
        return rf"\frac{{\partial {self.variable(top)}}}{{\partial {self.variable(bottom)}}}"

    def derivative(self, top: str, bottom: str) -> str:
        return rf"\frac{{d\mkern3mu {self.variable(top)}}}{{d\mkern3mu {self.variable(bottom)}}}"

    def number(self, x: SupportsFloat) -> str:
        written = super().number(x)
        if written in ("NaN", "True", "False"):
            return self.words(written)
        return re.sub(r"e(-?\d+)", r"\\cdot 10^{\1}", written).replace("inf", r"\infty")


TEXT, LATEX = Text(), Latex()
