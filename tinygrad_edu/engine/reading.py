"""How code outside the engine reads a graph. None of these changes anything."""

from collections.abc import Callable, Iterator
from operator import attrgetter

from tinygrad_edu.engine.graph import N, Node
from tinygrad_edu.engine.mode import Call, unwound
from tinygrad_edu.engine.operands import Constant
from tinygrad_edu.op import Op, Tensor


def op_of(node: Node) -> Op | None:
    """The op that made `node`, with its settings, or None for a leaf."""
    return node._op


def operands_of(node: Node) -> list[object]:
    """What the op was given: Values, arrays and numbers."""
    return [x.given if type(x) is Constant else x for x in node._inputs]


def parents_of(node: N) -> dict[int, N]:
    """Those operands that get a gradient, by their position."""
    return {i: x for i, x in enumerate(node._inputs) if type(x) is not Constant}


def saved_by(node: Node) -> tuple[Tensor, ...]:
    """The operands' numbers, as the op saw them."""
    return node._saved


def birth_of(node: Node) -> int:
    """When it was made, by `graph.clock`."""
    return node._born


def calls_of(node: Node) -> Iterator[Call]:
    """What was running when it was made, innermost first."""
    return unwound(node._call)


def grad_of(node: Node) -> Tensor:
    """`.grad`, without the copy that would make it safe to write into."""
    return node._grad


# `(plain(node), node.requires_grad)` in one call of C, for code that asks at every step.
data_and_tracking: Callable[[Node], tuple[Tensor, bool]] = attrgetter("_data", "_requires_grad")
