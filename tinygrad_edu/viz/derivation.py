"""A graph with its names, gradients and formulas: what drawings and explanations are made from."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, groupby
from operator import attrgetter
from typing import Any

import numpy as np

from tinygrad_edu.describe.names import Names, tidy
from tinygrad_edu.engine.backward import backpropagate, share_of
from tinygrad_edu.engine.graph import topological_order
from tinygrad_edu.engine.hook import unwatched
from tinygrad_edu.engine.reading import op_of, operands_of, parents_of, saved_by
from tinygrad_edu.engine.shares import Sums
from tinygrad_edu.engine.staleness import require_unchanged
from tinygrad_edu.engine.value import Value
from tinygrad_edu.op import Op, Tensor, plain
from tinygrad_edu.ops.registry import Join
from tinygrad_edu.viz.notation import ANY, write
from tinygrad_edu.viz.styles import SUBSCRIPTS, TEXT, Text
from tinygrad_edu.viz.symbols import Symbol, rule_formula


@dataclass(eq=False, repr=False)
class Term:
    """A Value or a constant in the graph."""

    id: str
    data: Any  # as the forward pass saw it
    node: Value | None  # None for a constant
    name: str  # empty for a number that stands for itself
    gradient: Any = None
    short: str = ""  # its name in formulas
    inputs: list["Edge"] = field(default_factory=list)
    uses: list["Edge"] = field(default_factory=list)

    @property
    def op(self) -> Op | None:
        return None if self.node is None else op_of(self.node)

    @property
    def kind(self) -> str:
        if self.node is None:
            return "constant"
        return "parameter" if self.op is None else "result"

    @cached_property
    def operands(self) -> list[Tensor]:
        return [Symbol(e.data, e.source.short) if e.source.name else e.data for e in self.inputs]

    def definition(self, style: Text = TEXT, numbers: bool = False) -> str:
        """How it was made, such as `a·b`."""
        return write(Symbol(self.data, "", self.op, self.operands), style, numbers=numbers)

    def computation(self, style: Text = TEXT, definition: bool = True) -> str:
        """`c = a·b = 2·(-3) = -6`, or for a tensor its definition and its shape."""
        name = style.name(self.short)
        made = [self.definition(style, n) for n in (False, True) if self.op and definition]
        if self.data.ndim > 1 or self.data.size > 4:
            return f"{equation(name, *made[:1])}{style.words(f', of shape {self.data.shape}')}"
        return equation(name, *made, style.numbers(self.data))

    def shares(self) -> list["Edge"]:
        """The edges that bring it a gradient, in the order of the backward pass."""
        by_target = [list(edges) for _, edges in groupby(self.uses, attrgetter("target"))]
        return [edge for edges in reversed(by_target) for edge in edges if edge.carries]


@dataclass(eq=False, repr=False)
class Edge:
    """One use of a term: as input number `position` of `target`."""

    source: Term
    target: Term
    position: int
    data: Any  # the source's numbers at this use: a leaf can be given new ones
    carries: bool  # a gradient
    use: str = ""  # such as "2nd use", if the target takes the source more than once

    @property
    def id(self) -> str:
        return f"{self.target.id}_{self.position}"

    @property
    def receiver(self) -> str:
        """`x`, or `x (2nd use)`."""
        return self.source.short + f" ({self.use})" * bool(self.use)

    @property
    def is_scalar(self) -> bool:
        return bool(self.source.data.ndim == self.target.data.ndim == 0)

    @cached_property
    def share(self) -> Any:
        return total_share([self])

    @cached_property
    def local(self) -> Any:
        """The local derivative of a scalar edge: its share of a gradient of 1."""
        return total_share([self], g=self.target.data.dtype.type(1))

    @property
    def is_overruled(self) -> bool:
        """Whether a scalar edge's rule does more than multiply, as one that clips g does."""
        g, share = float(self.target.gradient), float(self.share)
        error = abs(g * float(self.local) - share)
        return 1e-3 * abs(share) + 1e-5 * abs(g) < error < np.inf

    @property
    def g_name(self) -> str:
        """What the incoming gradient is called: g, unless the user has taken that name."""
        nearby = [self.target, *(edge.source for edge in self.target.inputs[:8])]
        return "g′" if any(term.short == "g" for term in nearby) else "g"

    @cached_property
    def formula(self) -> Tensor | None:
        """The local derivative of a scalar edge. For tensors, the whole rule, in terms of g."""
        target = self.target
        assert target.op is not None
        return rule_formula(
            target.op,
            self.position,
            np.float64(1) if self.is_scalar else Symbol(target.gradient, self.g_name),
            Symbol(target.data, target.short),
            () if isinstance(target.op, Join) else target.operands,
        )

    def partial(self, style: Text = TEXT) -> str:
        """`∂c/∂a`. In x·x, that alone would mean the sum over both uses, so it says which."""
        which = style.words(f" ({self.use})") if self.use else ""
        return style.partial(self.target.short, self.source.short) + which

    def rule(self, style: Text = TEXT, needs: int = ANY) -> str:
        """The formula, or else what it is the rule of."""
        if self.formula is not None:
            return write(self.formula, style, needs=needs)
        assert self.target.op is not None
        if self.is_scalar:
            return self.partial(style)
        shapes = f"{self.target.data.shape} to {self.source.data.shape}"
        return style.words(f"the rule of {tidy(self.target.op.name)}, {shapes}")

    def slope(self, style: Text = TEXT, worked: bool = False) -> str:
        """`∂c/∂a = b = -3`, for a scalar edge. `worked` adds the formula with its numbers in."""
        sides = [self.partial(style), self.rule(style)]
        if worked and self.formula is not None:
            sides.append(write(self.formula, style, numbers=True))
        return equation(*sides, style.number(self.local))

    def product(self, style: Text = TEXT) -> str:
        """`2 × (-3) = -6`: incoming gradient × local derivative = share, for a scalar edge."""
        g, local = self.target.gradient, self.local
        factors = style.number(g) + style.times + style.factor(style.number(local))
        if self.is_overruled:
            return factors + style.words(", but the op's rule gives ") + style.number(self.share)
        mended = not (np.isfinite(g) and np.isfinite(local)) and self.share == 0
        note = style.words(" (zero rule)") if mended else ""
        return f"{factors} = {style.number(self.share)}{note}"

    def summed_rule(self, style: Text = TEXT) -> str:
        """The rule of a tensor edge, and the axes over which the backward pass sums its result."""
        shape = full = self.source.data.shape
        if isinstance(self.formula, Symbol) and plain(self.formula) is not None:
            full = self.formula.shape
        elif self.target.op and self.target.op.elementwise:
            full = self.target.data.shape
        padded = (-1,) * (len(full) - len(shape)) + shape
        axes = [str(i) for i, size in enumerate(full) if size != padded[i]]
        summed = f", summed over {'axes' if axes[1:] else 'axis'} {', '.join(axes)}"
        return self.rule(style) + style.words(summed if axes else "")


class Derivation:
    """The terms behind `output`, each after its inputs, with the gradients of `output.sum()`."""

    def __init__(
        self,
        output: Value,
        names: Names,
        gradients: bool = True,
        targets: Collection[Value] | None = None,
    ) -> None:
        if not isinstance(output, Value):
            raise TypeError(
                f"Expected a Value, but got a {type(output).__name__}, which has no graph. Wrap "
                "the inputs in Value(...), and pass the result itself, not its .data."
            )
        self.names = names
        self.has_gradients = gradients and output.requires_grad
        seed = np.ones(output.shape, output.dtype)[()]
        with unwatched():
            found = backpropagate(output, seed, targets) if self.has_gradients else {}

        self.terms: list[Term] = []
        self._known: dict[int, Term] = {}
        nodes = topological_order(output)
        if not self.has_gradients:
            require_unchanged(nodes, set(nodes))
        for node in nodes:
            if op_of(node) is None and node is not output:
                continue  # a leaf joins at its first use, which knows its forward-time numbers
            operands = zip(operands_of(node), saved_by(node), strict=True)
            parents = parents_of(node)
            sources = [self._term(x, data, parents.get(i)) for i, (x, data) in enumerate(operands)]
            target = self._term(node, node.data, node if node.requires_grad else None)
            for i, (source, use) in enumerate(zip(sources, _uses(sources), strict=True)):
                carries = node in found and parents.get(i) in found
                edge = Edge(source, target, i, saved_by(node)[i], carries, use)
                target.inputs.append(edge)
                source.uses.append(edge)
        self.output = self.terms[-1]
        for term in self.terms:
            term.gradient = None if term.node is None else found.get(term.node)
        self._name_the_rest()

    def term_of(self, value: Value) -> Term | None:
        return self._known.get(id(value))

    def _term(self, thing: object, data: Any, node: Value | None) -> Term:
        shared = isinstance(thing, Value | np.ndarray)  # equal numbers are not one variable
        term = self._known.get(id(thing)) if shared else None
        if term is None or (node is term.node is None and _differs(term.data, data)):
            name = self.names.of(thing) if shared else None
            term = self._known[id(thing)] = Term(f"n{len(self.terms)}", data, node, name or "")
            self.terms.append(term)
        if node is not None:
            term.node = node
        return term

    def _name_the_rest(self) -> None:
        taken = {term.name for term in self.terms}
        variables, constants = _numbered("v", taken), _numbered("c", taken)
        if not self.output.name and "out" not in taken:
            self.output.name = "out"
        seen: Counter[str] = Counter()
        for term in self.terms:
            seen[term.name] += 1
            if term.name and seen[term.name] > 1:
                term.name += f"#{seen[term.name]}"
            if not term.name and (term.node is not None or term.data.ndim or term is self.output):
                term.name = next(constants if term.node is None else variables)
            term.short = term.name


@np.errstate(all="ignore")
def total_share(edges: list[Edge], g: Any = None) -> Any:
    """What one term receives along all of `edges`, by the engine's own arithmetic.

    If `g` is given, it stands in for the incoming gradients.
    """
    sums = Sums({"all": 0})
    for edge in edges:
        assert edge.target.node is not None
        incoming = edge.target.gradient if g is None else g
        sums.add("all", share_of(edge.target.node, edge.position, incoming))
    return sums.total("all")


def _differs(old: Any, new: Any) -> bool:
    """Whether a constant has been given new numbers, and not just another dtype."""
    is_comparable = old is not new and old.dtype == new.dtype
    return is_comparable and not np.array_equal(old, new, equal_nan=old.dtype.kind == "f")


def _uses(sources: list[Term]) -> Iterator[str]:
    """For each of an op's inputs, which use of that term it is, or nothing for an only one."""
    times, seen = Counter(sources), Counter[Term]()
    for source in sources:
        seen[source] = n = seen[source] + 1
        ending = {1: "st", 2: "nd", 3: "rd"}.get(0 if n // 10 % 10 == 1 else n % 10, "th")
        yield f"{n}{ending} use" if times[source] > 1 else ""


def _numbered(letter: str, taken: set[str]) -> Iterator[str]:
    candidates = (letter + str(i).translate(SUBSCRIPTS) for i in count(1))
    return (name for name in candidates if name not in taken)


def equation(*sides: str) -> str:
    """The sides with = between them, leaving out any that repeats the one before."""
    return " = ".join(side for i, side in enumerate(sides) if i == 0 or side != sides[i - 1])


def census(terms: Collection[Term]) -> str:
    """What the terms are, such as `3 × multiply, 1 × add, 4 parameters`."""
    ops = Counter(tidy(term.op.name) for term in terms if term.op).most_common()
    parts = [f"{n:,} × {name}" for name, n in ops[:3]] + ["…"] * (len(ops) > 3)
    if n := sum(term.data.size for term in terms if term.kind == "parameter"):
        parts.append(f"{n:,} parameter{'s' * (n > 1)}")
    return ", ".join(parts)
