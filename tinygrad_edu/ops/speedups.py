"""Code that is here for speed alone. A first reading can skip it.

Each docstring gives the plain NumPy that a function equals, which is what a Value or a symbol gets.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from tinygrad_edu.op import Tensor, Traced
from tinygrad_edu.standins import StandIn

SHORT = 64  # NumPy starts a new loop for each row, which on shorter rows takes most of the time
SMALL_MATRIX = 1 << 16  # numbers
_BITS: dict[int, Any] = {4: np.dtype(np.int32), 8: np.dtype(np.int64)}


def keep_freed_memory() -> None:
    """Each training step frees its arrays, and the next asks for them again. glibc would hand that
    memory back to the system in between, at a page fault for every 4 kB. It keeps blocks up to the
    size of the largest that it has seen freed (mallopt(3), M_MMAP_THRESHOLD), so show it a large
    one. The block is never written to, so it takes no memory.
    """
    np.empty(30_000_000, np.uint8)


def has_nan(x: Tensor) -> bool:
    """`np.isnan(x).any()`. A sum of squares is NaN just then, and needs no array of bools."""
    if isinstance(x, StandIn):
        return x.peek(has_nan)
    flat = x.ravel("K")
    return math.isnan(np.vdot(flat, flat))


def masked(keep: Tensor, g: Tensor) -> Tensor:
    """`np.where(keep, g, 0)`, without its branch at each element, which is hard to predict."""
    if type(keep) is np.bool_ and isinstance(g, np.floating):
        return g if keep else g.dtype.type(0)
    if type(g) is np.ndarray and g.ndim and not isinstance(keep, (Traced, StandIn)):
        # The bits are multiplied as integers, since as floats 0·∞ would be NaN.
        return (g.view(_BITS[g.itemsize]) * keep).view(g.dtype)
    return np.where(keep, g, 0)


def positive_part(x: Any) -> Any:
    """`np.maximum(x, 0)`, which uses vector instructions only if the 0 is an array too."""
    if isinstance(x, StandIn):
        return np.maximum(x, 0)  # type: ignore[call-overload]
    if not x.ndim:
        return x.dtype.type(0) if x <= 0 else x
    zeros = np.empty_like(x)
    zeros.fill(0)
    return np.maximum(x, zeros, out=zeros)


def spaced(x: Any) -> Any:
    """`x.copy()`, with a gap after each matrix of its last two axes. If those lay a power of two
    apart, they would compete for the same lines of the processor's cache.
    """
    length = math.prod(x.shape[-2:])
    copy = np.empty((*x.shape[:-2], length + 16), x.dtype)[..., :length].reshape(x.shape)
    copy[...] = x
    return copy


def dot(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, for vectors and matrices. `dot` starts sooner, but first clears its result."""
    return np.dot(a, b) if a.size < 4096 else a @ b


def total(x: Tensor, axis: Any) -> Tensor:
    """`x.sum(axis, keepdims=True)`."""
    if x.size > 4096 and _has_short_rows(x, axis):
        return np.einsum("...i->...", x)[..., None]
    return x.sum(axis, keepdims=True)


def sum_leading_axes(x: Tensor, count: int) -> Tensor:
    """`x.sum` over its first `count` axes. On a small matrix, a product with ones is quicker."""
    if type(x) is np.ndarray and x.ndim == 2 and count == 1 and x.size <= SMALL_MATRIX:
        return np.dot(_ones(len(x), x.dtype), x)
    return x.sum(axis=tuple(range(count)))


_ones = lru_cache(maxsize=16)(np.ones)


def largest(x: Any, axis: Any) -> Any:
    """`x.max(axis, keepdims=True)`, or -∞ if there is nothing to choose from."""
    if x.size > 512 and _has_short_rows(x, axis):
        columns = x.reshape(-1, x.shape[-1]).T.copy()
        return np.maximum.reduce(columns).reshape(*x.shape[:-1], 1)
    return np.maximum.reduce(x, axis, keepdims=True, initial=-np.inf)


def _has_short_rows(x: Tensor, axis: Any) -> bool:
    return type(x) is np.ndarray and x.shape[-1] <= SHORT and axis in (-1, x.ndim - 1, (-1,))
