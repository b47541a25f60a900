"""The backward pass, or reverse mode: the chain rule, from the output back to the leaves.

    share    = upstream gradient × local derivative     (an op's rule)
    gradient = the sum of the shares that a node receives

The same code runs on arrays, for a plain gradient, and on Values, for a recorded one.
"""

from collections.abc import Collection

import numpy as np

from tinygrad_edu.engine.graph import N, Node, topological_order
from tinygrad_edu.engine.shares import Sums, fit_to_input
from tinygrad_edu.engine.staleness import as_operand, require_unchanged
from tinygrad_edu.op import Tensor


@np.errstate(all="ignore")  # a branch that was not taken may divide by 0, and that does no harm
def backpropagate(
    output: N, seed: Tensor, targets: Collection[N] | None = None, sums: type[Sums[N]] = Sums
) -> dict[N, Tensor]:
    """The gradient at each node behind `output`, given the gradient `seed` at `output` itself."""
    nodes = topological_order(output)
    wanted = set(nodes) if targets is None else leading_to(targets, nodes)
    require_unchanged(nodes, wanted, recorded=isinstance(seed, Node))

    gradients = sums({output: seed})
    for node in reversed(nodes):  # so a node has all its shares before it passes any on
        g = gradients.total(node)
        for i, parent in enumerate(node._inputs):
            if parent in wanted:
                gradients.add(parent, share_of(node, i, g))
    return gradients.totals


def share_of(node: Node, i: int, g: Tensor) -> Tensor:
    """The share of input number `i`, when the upstream gradient at `node` is `g`."""
    assert node._op is not None
    if isinstance(g, Node):  # the rule is handed Values, so its own ops are recorded
        share = node._op.share(i, g, node, map(as_operand, node._inputs, node._saved))
    else:
        share = node._op.share(i, g, node._data, node._saved)
    return fit_to_input(share, node._saved[i], node._op, g)


def leading_to(targets: Collection[N], nodes: list[N]) -> set[N]:
    """The targets, and the nodes that were computed from them. No other needs a gradient."""
    wanted = set(targets)
    for node in nodes:
        if not wanted.isdisjoint(node._inputs):
            wanted.add(node)
    return wanted
