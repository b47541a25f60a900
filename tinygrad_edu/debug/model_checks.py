"""Faults in how a model is built, started or fed."""

from collections.abc import Iterator

import numpy as np

from tinygrad_edu.convert import Array
from tinygrad_edu.debug.findings import Finding, place
from tinygrad_edu.debug.network import (
    ACTIVATIONS,
    PRODUCTS,
    RESHAPING,
    SUMS,
    Network,
    input_of,
    rms,
)
from tinygrad_edu.describe.names import Names, tidy
from tinygrad_edu.engine.mode import Call
from tinygrad_edu.engine.reading import calls_of, operands_of, parents_of, saved_by
from tinygrad_edu.engine.value import Value
from tinygrad_edu.nn.module import Module
from tinygrad_edu.ops.registry import op_names

LARGE_INPUT = 50

_LINEAR = PRODUCTS | SUMS | RESHAPING | op_names("multiply batch_norm")
_NORMS = op_names("batch_norm normalize")


def unscaled_input(network: Network, names: Names) -> Iterator[Finding]:
    for node, i in network.entries():
        x = saved_by(node)[i]
        if x.ndim == 0 or not x.size or not np.abs(x).max() > LARGE_INPUT:
            continue
        if any(network.name[user] in _NORMS for user in network.users[node]):
            continue
        axis = 1 if network.name[node].startswith("conv") else -min(x.ndim, 1 + i)
        sizes = np.array([rms(column) for column in np.moveaxis(x, axis, 0)])
        if not LARGE_INPUT < sizes.max() < np.inf:
            continue
        which = f"Column {sizes.argmax()} of the input"
        if len(sizes) > 1:
            against = f", where column {sizes.argmin()} has {sizes.min():.3g}"
        if len(sizes) == 1 or np.median(sizes) > sizes.max() / 4:
            which, against = "The input", f", up to {np.abs(x).max():,.0f}"
        yield Finding(
            "unscaled-input",
            f"{which} to {place(node, names)} is large, with numbers of about "
            f"{sizes.max():,.0f}{against}. Weights start at a size that suits inputs near 1, and a "
            "step that suits the other weights is far too long for those of a large input. "
            "Standardise each column, as with data.StandardScaler().fit_transform(X).",
        )
        return


def no_activation(network: Network, names: Names) -> Iterator[Finding]:
    """The whole network is linear. Linear layers in a row inside a larger one do no harm."""
    layers: dict[int, Value] = {}
    for node, name in network.name.items():
        inner = [x for x in parents_of(node).values() if _is_inner(x, network)]
        is_bent = name not in _LINEAR or (len(inner) > 1 and name not in SUMS)
        if is_bent and name and (node in network.hidden or name in PRODUCTS):
            return
        if name in PRODUCTS or name == "add_all":
            layers.setdefault(network.depth[node], node)
    chain = [node for node in layers.values() if node in network.hidden] + [*layers.values()][-1:]
    if len(set(chain)) < 2 or not any(_takes_data(node, network) for node in network.steps):
        return
    if all(node.ndim and network.name[node] in ("linear", "matmul") for node in chain):
        widths = [*saved_by(chain[0])[0].shape[-1:], *(node.shape[-1] for node in chain)]
        if min(widths[1:-1]) < min(widths[0], widths[-1]):
            return  # a bottleneck, which one layer would not have
    first, last = place(chain[0], names), place(chain[-1], names)
    yield Finding(
        "no-activation",
        f"There is no activation in the {len(chain)} linear layers from {first} to {last}. "
        "Together they are one linear map, which can fit no more than a single layer can: no "
        "curve, and no curved boundary. Put an activation such as nn.ReLU() between them, unless "
        "a product of low-rank factors is meant.",
    )


def _is_inner(x: Value, network: Network) -> bool:
    """Whether it comes from a layer. A weight that was only transposed is still a weight."""
    while network.name[x] in RESHAPING:
        x = input_of(x)
    return network.depth[x] > 0


def _takes_data(node: Value, network: Network) -> bool:
    inputs = operands_of(node)[:2]
    return any(not isinstance(x, Value) or x not in network.unit for x in inputs)


def copied_units(network: Network, names: Names) -> Iterator[Finding]:
    for nodes, units in network.layers(*ACTIVATIONS):
        if len(units) < 2 or nodes[0] not in network.hidden or len(set(map(len, units))) > 1:
            continue
        z = np.array(units)
        if network.name[nodes[0]] == "relu" and z.max() < 0:
            continue  # dead, which says more
        if np.ptp(z[0]) > 0 and len(z[0]) >= 4:
            z = z - z[:, :1]  # so that only their biases may differ
        elif not z.any() and not _has_zero_weights(nodes[0], network):
            continue  # the input is 0
        if np.ptp(z, axis=0).max() <= 1e-4 * np.abs(z).max() and not _will_part(nodes, network):
            yield Finding(
                "copied-units",
                f"All {len(units)} units of {place(nodes[0], names)} have the same weights, so "
                "they are copies of each other. Copies get the same gradient and so stay copies, "
                "and the layer can do no more than one unit. Start the weights at random "
                "numbers, as the layers of nn do by default.",
            )
            return


def _will_part(nodes: list[Value], network: Network) -> bool:
    """Whether the next layer tells the units apart, and so gives each its own gradient."""
    if any(node not in network.gradients for node in nodes):
        return False
    last = np.abs(network.gradients.get(network.steps[-1], 0)).max()
    by_unit = network.by_unit(nodes, network.gradients.__getitem__)
    return bool(np.ptp(by_unit, axis=0).max() > 1e-5 * last)


def _has_zero_weights(node: Value, network: Network) -> bool:
    while (parents := list(parents_of(node).values())) and network.name[node] not in PRODUCTS:
        node = parents[0]
    return any(x in network.weights and not np.any(x.data) for x in parents[:2])


def small_batch(network: Network, names: Names) -> Iterator[Finding]:
    for node in network.norms_of_pairs()[:1]:
        yield Finding(
            "small-batch",
            f"{place(node, names)} gets a batch of only 2 samples. It turns any two numbers into "
            "-1 and 1, so all that is left of them is which was larger, and hardly any gradient "
            "passes. Use batches of 16 or more, or nn.LayerNorm in its place.",
        )


def dropout_in_eval(network: Network, names: Names) -> Iterator[Finding]:
    for node in network.nodes:
        if network.name[node] == "multiply" and len(parents_of(node)) == 1:
            mask = saved_by(node)[1 - min(parents_of(node))]
            if finding := still_dropping(mask, next(calls_of(node), None)):
                yield finding
                return


def still_dropping(mask: Array, call: Call | None) -> Finding | None:
    """A finding, if the module that is running is in eval mode and `mask` is a dropout's."""
    while call and not isinstance(call[0], Module):
        call = call[1]
    if call is None or call[0].training or not is_dropout_mask(mask):
        return None
    return Finding(
        "wrong-mode",
        f"{tidy(type(call[0]).__name__)} is in eval mode, but its forward still drops "
        f"{1 - 1 / mask.max():.0%} of the units, since F.dropout does not know of eval(). So "
        "predictions are random, and worse than they should be. Write F.dropout(h, p, "
        "training=self.training), unless Monte Carlo dropout is meant.",
    )


def is_dropout_mask(mask: Array) -> bool:
    """Whether it is 0 and 1 / (1 - p), with about the share p of zeros."""
    if mask.size < 4 or not 1 < (top := mask.max()) < np.inf:
        return False
    kept = np.count_nonzero(mask)
    is_fair = abs(kept - mask.size / top) < 2 * mask.size**0.5
    return bool(is_fair and kept < mask.size and kept == np.count_nonzero(mask == top))
