"""Functions that only move or copy elements. One rule serves them all.

To see where each element went, apply the function to the numbers 1, 2, 3, ... in its place.
"""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_edu.op import Op, Tensor, Traced
from tinygrad_edu.ops.indexing import scatter
from tinygrad_edu.ops.registry import floats, implements
from tinygrad_edu.standins import plumbing


def mover(function: Callable[..., Any]) -> Callable[..., Tensor]:
    """Declare the op for such a function, and give its stand-in."""
    name = function.__name__

    def move_back(g: Tensor, out: Tensor, x: Tensor, /, **settings: object) -> Tensor:
        positions = np.arange(1, x.size + 1).reshape(x.shape)
        sources = plumbing.asarray(plumbing.call(function, positions, **settings))
        # Position 0 collects the gradient of the zeros that pad, diag and tril fill in.
        return scatter(g, indices=((sources,),), shape=(x.size + 1,))[1:].reshape(x.shape)

    op = Op(name, function, move_back)

    def stand_in(*args: Any, **kwargs: Any) -> Tensor:
        (_, x), *settings = inspect.signature(function).bind(*args, **kwargs).arguments.items()
        for key, value in settings:
            if isinstance(value, Traced):
                raise TypeError(f"np.{name} takes plain numbers as {key}=. Use v.data.astype(int).")
            if (key == "out" and value is not None) or (key == "writeable" and value):
                raise TypeError(f"np.{name} does not support {key}= on Values. Use the result.")
        return op(x, **copy.deepcopy(dict(settings)))

    return stand_in


for _function in (
    *(np.copy, np.take, np.take_along_axis, np.repeat, np.tile, np.delete),
    *(np.roll, np.flip, np.fliplr, np.flipud, np.rot90),
    *(np.diag, np.diagonal, np.tril, np.triu, np.lib.stride_tricks.sliding_window_view),
):
    implements(_function)(mover(_function))

_pad = mover(np.pad)
_PAD_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


@implements(np.pad)
def pad(array: Tensor, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    if mode not in _PAD_MODES:
        raise TypeError(
            f"np.pad does not support mode={mode!r} on Values. Use one of {_PAD_MODES}."
        )
    padded = _pad(array, pad_width, mode)
    if not isinstance(constant_values, Traced) and not np.any(constant_values):
        return padded
    if mode != "constant":
        raise ValueError(f"constant_values has no use with mode={mode!r}. Leave it out.")
    border = floats(constant_values)
    if border.ndim:  # one for each side
        border = np.pad(np.zeros(array.shape), pad_width, constant_values=np.asarray(border))
    return np.where(np.pad(np.ones(array.shape, bool), pad_width), padded, border)


def _unsort(g: Tensor, out: Tensor, x: Tensor, axis: int) -> Tensor:
    ranks = np.argsort(np.argsort(x, axis, stable=True), axis)
    return np.take_along_axis(g, ranks, axis)


sort = Op("sort", np.sort, _unsort)


@implements(np.sort)
def _sort(a: Tensor, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Tensor:
    # Always stable, which satisfies every `kind`.
    return sort(a.ravel(), axis=0) if axis is None else sort(a, axis=axis)


def _unpartition(g: Tensor, out: Tensor, x: Tensor, kth: Any, axis: int) -> Tensor:
    # argpartition may choose another order than partition did. Sorted, `out` and `x` are alike.
    return _unsort(np.take_along_axis(g, np.argsort(out, axis, stable=True), axis), out, x, axis)


partition = Op("partition", np.partition, _unpartition)


@implements(np.partition)
def _partition(a: Tensor, kth: Any, axis: int | None = -1) -> Tensor:
    a, axis = (a.ravel(), 0) if axis is None else (a, axis)
    return partition(a, kth=np.asarray(kth).tolist(), axis=axis)
