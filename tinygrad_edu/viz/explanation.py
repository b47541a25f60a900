"""`explain`: the chain rule worked out as a student would on paper."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from tinygrad_edu.calculus.gradients import gradients
from tinygrad_edu.describe.names import Names
from tinygrad_edu.engine.hook import unwatched
from tinygrad_edu.engine.value import Value
from tinygrad_edu.viz.derivation import Derivation, Edge, Term, equation
from tinygrad_edu.viz.notation import PRODUCT, SIGNED
from tinygrad_edu.viz.styles import LATEX, TEXT, Text

MAX_PATHS = 8  # past these, it goes node by node
MAX_PATH_LENGTH = 8
MAX_STEPS = 40  # in a section; past these, the middle is left out
_SHARES_LISTED = 8

Section: TypeAlias = tuple[str, list[str]]


def explain(output: Value, wrt: Value) -> "Explanation":
    """Work out the derivative of the number `output` with respect to `wrt`. No `.grad` is changed.

    >>> x = Value(3.0, label="x")
    >>> print(explain(np.sin(2 * x), x))
    Forward
      x = 3
      v₁ = 2·x = 2·3 = 6
      out = sin(v₁) = sin(6) = -0.2794
    Local derivatives
      ∂out/∂v₁ = cos(v₁) = cos(6) = 0.9602
      ∂v₁/∂x = 2
    The one path: x → v₁ → out
      ∂out/∂v₁ × ∂v₁/∂x = cos(v₁) × 2 = 0.9602 × 2 = 1.92
    Total
      d(out)/dx = 1.92
    """
    if not (isinstance(wrt, Value) and wrt.requires_grad):
        raise TypeError(
            "wrt must be one tracked Value that went into the output, such as x in "
            "explain(y, x). Make it with Value(...) before you compute the output."
        )
    derivation = Derivation(output, Names(), targets=[wrt])
    with unwatched():
        (value,) = gradients(output, [wrt])
    start = derivation.term_of(wrt)
    if start is None or start.gradient is None:
        start = Term("", wrt.data, wrt, derivation.names.of(wrt) or "wrt", value)
    text, latex = (_Working(derivation, start, style).sections() for style in (TEXT, LATEX))
    return Explanation(value, text, latex)


class Explanation:
    """A worked derivative. Print it, or let a notebook typeset it.

    `.value` is the derivative as plain NumPy, and `.latex` an `aligned` block for math mode.
    """

    def __init__(self, value: Any, text: list[Section], latex: list[Section]) -> None:
        self.value = value
        self._text = "\n".join("\n  ".join([title, *lines]) for title, lines in text)
        rows = ("& " + " \\\\\n& \\kern1em ".join([title, *lines]) for title, lines in latex)
        self.latex = "\\begin{aligned}\n" + " \\\\[1ex]\n".join(rows) + "\n\\end{aligned}"

    def __repr__(self) -> str:
        return self._text

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"


class _Working:
    def __init__(self, derivation: Derivation, start: Term, style: Text) -> None:
        self.terms, self.output = derivation.terms, derivation.output
        self.start, self.style = start, style
        # The terms that lie on a path from the start to the output, from the output back.
        self.between = [term for term in reversed(self.terms) if term.gradient is not None]

    def sections(self) -> list[Section]:
        words = self.style.words
        shown = [term for term in self.terms if term.name]
        if len(shown) > MAX_STEPS:  # keep to what the derivative needs
            needed = {edge.source for term in self.between for edge in term.inputs}
            shown = [term for term in shown if term in needed or term is self.output]
        forward = (words("Forward"), self.lines(shown, lambda term: [term.computation(self.style)]))

        paths = self.paths()
        if paths is None:
            return [forward, self.node_by_node(), self.total([])]
        if not paths or self.start is self.output:
            reason = "is the output itself" if paths else "does not lead to the output"
            title = self.style.name(self.start.name) + words(f" {reason}.")
            return [forward, (title, []), self.total([])]
        edges = [edge for term in self.between for edge in term.inputs if edge.carries]
        local = (words("Local derivatives"), [e.slope(self.style, worked=True) for e in edges])
        titles = [f"Path {i + 1}: " for i in range(len(paths))] if paths[1:] else ["The one path: "]
        return [forward, local, *map(self.path, titles, paths), self.total(paths)]

    def paths(self) -> list[list[Edge]] | None:
        """Every path from the output back to the start, or None if that is no way to explain it."""
        paths: dict[Term, list[list[Edge]]] = {self.output: [[]]}
        for term in self.between:
            for edge in (edge for edge in term.inputs if edge.carries):
                longer = paths.setdefault(edge.source, [])
                longer += [[*path, edge] for path in paths[term]]
                if len(longer) > MAX_PATHS or len(longer[-1]) > MAX_PATH_LENGTH:
                    return None
                if not (edge.is_scalar and np.isfinite(edge.local)):  # it takes the zero rule
                    return None
                if edge.is_overruled:
                    return None
        return paths.get(self.start, [])

    def path(self, title: str, edges: list[Edge]) -> Section:
        style = self.style
        stops = [self.start, *(edge.target for edge in reversed(edges))]
        route = style.arrow.join(style.name(term.name) for term in stops)
        partials = [edge.partial(style) for edge in edges]
        rules = [edge.rule(style, PRODUCT if i else SIGNED) for i, edge in enumerate(edges)]
        numbers = [style.number(edge.local) for edge in edges]
        numbers[1:] = map(style.factor, numbers[1:])
        sides = (style.times.join(factors) for factors in (partials, rules, numbers))
        return style.words(title) + route, [equation(*sides, style.number(_path_derivative(edges)))]

    def node_by_node(self) -> Section:
        title = "Backward, node by node: a gradient is the sum of the shares from its uses"
        seed = f"{self.gradient_of(self.output)} = 1"
        return self.style.words(title), [seed, *self.lines(self.between[1:], self.gathering)]

    def gathering(self, term: Term) -> Iterator[str]:
        """How one term gets its gradient."""
        style, edges = self.style, term.shares()
        if len(edges) == 1:
            yield f"{self.gradient_of(term)} = {self.share(edges[0])}"
            return
        for edge in edges[:_SHARES_LISTED]:
            source = style.words("share from ") + style.name(edge.target.name) + style.words(": ")
            yield source + self.share(edge)
        total = style.words(f"the sum of {len(edges):,} shares")
        if len(edges) <= _SHARES_LISTED and term.data.ndim == 0:
            total = style.total([style.numbers(edge.share) for edge in edges])
        yield f"{self.gradient_of(term)} = {total} = {style.numbers(term.gradient)}"

    def share(self, edge: Edge) -> str:
        style, incoming = self.style, self.gradient_of(edge.target)
        if edge.is_scalar:
            local = edge.partial(style)
            factors = (incoming + style.times + f for f in (local, edge.rule(style, PRODUCT)))
            return equation(*factors, edge.product(style))
        shapes = f" of shape {edge.target.data.shape}; the share has shape {edge.source.data.shape}"
        g = style.words(", with ") + style.name(edge.g_name)
        return f"{edge.summed_rule(style)}{g} = {incoming}{style.words(shapes)}"

    def total(self, paths: list[list[Edge]]) -> Section:
        style = self.style
        parts = (
            [style.total([style.number(_path_derivative(path)) for path in paths])] if paths else []
        )
        total = equation(self.gradient_of(self.start), *parts, style.numbers(self.start.gradient))
        return style.words("Total"), [total]

    def gradient_of(self, term: Term) -> str:
        return self.style.derivative(self.output.name, term.name)

    def lines(self, terms: list[Term], write: Callable[[Term], Iterable[str]]) -> list[str]:
        if len(terms) <= MAX_STEPS:
            return [line for item in terms for line in write(item)]
        half = MAX_STEPS // 2
        gap = self.style.words(f"… {len(terms) - 2 * half:,} steps left out …")
        return [*self.lines(terms[:half], write), gap, *self.lines(terms[-half:], write)]


def _path_derivative(edges: list[Edge]) -> float:
    return math.prod(float(edge.local) for edge in edges)
