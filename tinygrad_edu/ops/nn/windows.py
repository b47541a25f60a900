"""What convolution and pooling share: a window that moves over an image, or along a sequence.

Images are (batch, channels, height, width), and sequences are (batch, channels, length). In memory
we put the batch last, so that every copy and every sum runs over many neighbouring numbers.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from tinygrad_edu.convert import Array
from tinygrad_edu.ops.speedups import spaced

Shape: TypeAlias = tuple[int, ...]


class Sweep(NamedTuple):
    """How a window moves. Each field has an entry for each side: the height, then the width."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]  # before and after

    def padded(self, size: Shape) -> Shape:
        return tuple(n + sum(ends) for n, ends in zip(size, self.padding, strict=True))

    def whole(self, shape: Shape) -> Shape:
        """The shape of these images once they are padded, with the batch last."""
        return shape[1], *self.padded(shape[2:]), shape[0]

    def inside(self, shape: Shape) -> tuple[slice, ...]:
        """Where the images lie in that."""
        sides = zip(shape[2:], self.padding, strict=True)
        return slice(None), *(slice(start, start + n) for n, (start, _) in sides)

    def stops(self, size: Shape) -> Shape:
        """How many windows fit along each side of an image of this size."""
        sides = zip(self.padded(size), self.kernel, self.stride, self.dilation, strict=True)
        return tuple((n - d * (k - 1) - 1) // s + 1 for n, k, s, d in sides)

    def covered(self, stops: Shape) -> Shape:
        """The size of the smallest image in which so many windows fit."""
        sides = zip(stops, *self, strict=True)
        return tuple((n - 1) * s + d * (k - 1) + 1 - sum(ends) for n, k, s, d, ends in sides)


def batch_last(x: Array) -> Array:
    return x.transpose(*range(1, x.ndim), 0)


def batch_first(x: Array) -> Array:
    return x.transpose(-1, *range(x.ndim - 1))


def windows_of(x: Array, sweep: Sweep) -> Array:
    """The windows of `x`, once it is padded, as (channels, *kernel, *stops, batch).

    It is a view, in which windows that overlap share their memory.
    """
    if len(x) > 16 and x[0].nbytes % 1024 == 0 and x.flags.c_contiguous:
        x = spaced(x)  # from which the batch is moved last several times as fast
    if not any(map(any, sweep.padding)):
        return _view(np.ascontiguousarray(batch_last(x)), sweep, x.shape[2:])
    image, windows = blank(x.shape, x.dtype, sweep)
    image[...] = x
    return windows


def blank(shape: Shape, dtype: np.dtype[np.generic], sweep: Sweep) -> tuple[Array, Array]:
    """New images full of zeros, and their windows. What is added to one shows in the other."""
    padded = np.zeros(sweep.whole(shape), dtype)
    return batch_first(padded[sweep.inside(shape)]), _view(padded, sweep, shape[2:])


def places(windows: Array) -> Iterator[Array]:
    """For each place in the window, the pixels that it visits, as (channels, *stops, batch)."""
    for place in product(*map(range, windows.shape[1 : windows.ndim // 2])):
        index: tuple[slice | int, ...] = slice(None), *place
        yield windows[index]


def _view(padded: Array, sweep: Sweep, size: Shape) -> Array:
    channel, *pixel, sample = padded.strides
    within = (step * d for step, d in zip(pixel, sweep.dilation, strict=True))
    between = (step * s for step, s in zip(pixel, sweep.stride, strict=True))
    shape = len(padded), *sweep.kernel, *sweep.stops(size), padded.shape[-1]
    return np.ndarray(shape, padded.dtype, padded, strides=(channel, *within, *between, sample))
