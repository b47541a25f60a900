"""A convolution is a matrix product: the filters as rows, times the windows as columns.

    conv             y = weight @ windows(x)
    conv_transpose   x = the columns of weight.T @ y, each added back into its window
    conv_weight      weight = y @ windows(x).T

Each is linear in both of its inputs, and its two rules are the other two ops. So derivatives of
every order need nothing more.

The columns are copied out one band at a time, and a graph keeps none of them.
"""

from functools import reduce
from operator import iadd

import numpy as np

from tinygrad_edu.convert import Array
from tinygrad_edu.op import Op
from tinygrad_edu.ops.nn.channels import bias_rule, per_channel
from tinygrad_edu.ops.nn.columns import (
    ALL,
    bands,
    can_share_rows,
    columns,
    matrices,
    shared_columns,
    split,
)
from tinygrad_edu.ops.nn.windows import Shape, Sweep, batch_first, batch_last, blank, places


def _conv(x: Array, weight: Array, *bias: Array, sweep: Sweep, groups: int) -> Array:
    y = np.empty((len(weight), *sweep.stops(x.shape[2:]), len(x)), np.result_type(x, weight, *bias))
    shared = can_share_rows(x.shape, sweep)
    filters = matrices(weight.swapaxes(1, 2) if shared else weight, groups)
    for band, needed, windows in (shared_columns if shared else columns)(x, sweep, groups):
        np.matmul(filters[..., needed], windows, out=matrices(y[band], groups))
    return _add_bias(batch_first(y), *bias)


def _conv_transpose(
    y: Array, weight: Array, *bias: Array, sweep: Sweep, groups: int, size: Shape
) -> Array:
    shape, dtype = (len(y), weight.shape[1] * groups, *size), np.result_type(y, weight, *bias)
    if halves := split(sweep, y.shape):  # for speed alone: the else branch serves every case
        down, sweep = halves
        # From (out, in, row, column) to (in, column) × (row, out), with the rows upside down.
        filters = weight.reshape(groups, -1, *weight.shape[1:])[:, :, :, ::-1]
        filters = matrices(filters.transpose(0, 2, 4, 3, 1), groups, 3)
        x, windows = blank(shape, dtype, sweep)
        cuts = shared_columns(y, down, groups)
    else:
        filters, y = matrices(weight, groups).mT, np.ascontiguousarray(batch_last(y))
        x, windows = blank(shape, dtype, sweep)
        cuts = ((band, ALL, matrices(y[band], groups)) for band in bands(windows))
    for band, needed, matrix in cuts:
        parts = (filters[..., needed] @ matrix).reshape(windows[band].shape)
        for pixels, part in zip(places(windows[band]), places(parts), strict=True):
            pixels += part  # place by place, since the windows overlap
    return _add_bias(x, *bias)


def _conv_weight(x: Array, y: Array, *, sweep: Sweep, groups: int) -> Array:
    y, channels = np.ascontiguousarray(batch_last(y)), x.shape[1] // groups
    if can_share_rows(x.shape, sweep):  # likewise for speed alone
        height, width = sweep.kernel
        sums = np.zeros((groups, height * channels * width, len(y) // groups), np.result_type(x, y))
        for band, needed, windows in shared_columns(x, sweep, groups):
            sums[:, needed] += windows @ matrices(y[band], groups).mT
        return sums.mT.reshape(len(y), height, channels, width).swapaxes(1, 2).copy()
    cuts = columns(x, sweep, groups)
    weight: Array = reduce(iadd, (matrices(y[band], groups) @ cut.mT for band, _, cut in cuts))
    return weight.reshape(len(y), channels, *sweep.kernel)


def _add_bias(out: Array, bias: Array | None = None) -> Array:
    if bias is not None:
        out += per_channel(bias, out)
    return out


conv: Op = Op(
    "conv",
    _conv,
    lambda g, out, x, weight, *bias, **how: conv_transpose(g, weight, size=x.shape[2:], **how),
    lambda g, out, x, weight, *bias, **how: conv_weight(x, g, **how),
    bias_rule,
)
conv_transpose: Op = Op(
    "conv_transpose",
    _conv_transpose,
    lambda g, out, y, weight, *bias, size, **how: conv(g, weight, **how),
    lambda g, out, y, weight, *bias, size, **how: conv_weight(g, y, **how),
    bias_rule,
)
conv_weight: Op = Op(
    "conv_weight",
    _conv_weight,
    lambda g, out, x, y, **how: conv_transpose(y, g, size=x.shape[2:], **how),
    lambda g, out, x, y, **how: conv(x, g, **how),
)
