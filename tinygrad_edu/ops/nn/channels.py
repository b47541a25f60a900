"""Arithmetic for each channel, which is axis 1. The results keep all their axes.

Each function ends in the plain formula. What comes before it is a quicker way for large arrays.
"""

import math

import numpy as np

from tinygrad_edu.op import Tensor
from tinygrad_edu.ops.nn.windows import batch_last


def per_channel(numbers: Tensor, x: Tensor) -> Tensor:
    """One number for each channel, lined up with axis 1 of `x`."""
    return numbers.reshape(-1, *[1] * (x.ndim - 2)) if x.ndim > 2 else numbers


def _other_axes(x: Tensor) -> tuple[int, ...]:
    return (0, *range(2, x.ndim))


def bias_rule(g: Tensor, *_: Tensor, **settings: object) -> Tensor:
    """The share of a bias that was added to each channel."""
    return total(g).reshape(-1) if _in_rows(g) else g.sum(_other_axes(g))


def count(x: Tensor) -> int:
    """How many numbers each channel has."""
    return math.prod(x.shape[axis] for axis in _other_axes(x))


def total(x: Tensor) -> Tensor:
    if _in_rows(x):
        return per_channel(_rows(x) @ np.ones(count(x), x.dtype), x)[None]
    return x.sum(_other_axes(x), keepdims=True)


def mean(x: Tensor) -> Tensor:
    return total(x) / count(x)


def mean_product(a: Tensor, b: Tensor) -> Tensor:
    if _in_rows(a) and _in_rows(b):
        return per_channel(np.vecdot(_rows(a), _rows(b)), a)[None] / count(a)
    return mean(a * b)


def moments(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`x` moved to near 0, the mean that is left, and the variance.

    Far from 0, the variance would be lost in rounding. If `x` is near already, it need not move.
    """
    centre = mean(x)
    if _in_rows(x):
        with np.errstate(all="ignore"):
            variance = mean_product(x, x) - centre**2
            if np.all((centre**2 <= 9 * variance) & np.isfinite(variance)):
                return x, centre, variance
    centred = x - centre
    return centred, 0, mean_product(centred, centred)


def affine(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    out = x * scale
    if isinstance(out, np.ndarray) and isinstance(shift, np.ndarray) and out.dtype == shift.dtype:
        return np.add(out, shift, out=out)
    return out + shift


def _rows(x: Tensor) -> Tensor:
    return batch_last(x).reshape(x.shape[1], -1)


def _in_rows(x: Tensor) -> bool:
    """Whether it is a large array with each channel in one piece, as a convolution leaves it."""
    return type(x) is np.ndarray and x.size > 4096 and batch_last(x).flags.c_contiguous
