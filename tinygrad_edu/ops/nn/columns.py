"""Copy windows out as the columns of matrices, quickly. A first reading can skip this file.

All the columns together would be many times the size of the image. So they come one *band* at a
time: an index into the result, the part of each filter that it needs, and its windows as a matrix.
"""

import math
from collections.abc import Iterator
from itertools import product
from types import EllipsisType
from typing import TypeAlias

import numpy as np

from tinygrad_edu.convert import Array
from tinygrad_edu.ops.nn.windows import Shape, Sweep, windows_of
from tinygrad_edu.ops.speedups import spaced

BAND_BYTES = 1 << 20  # so that a band stays in the processor's cache
BAND_COLUMNS = 2048  # at least, since each band's product reads all the weights again
ROWS = 16  # of the result, whose windows are copied together
# One row of the result is worth a product of its own, from so many columns and so many numbers.
ROW_COLUMNS, ROW_NUMBERS = 128, 1 << 15
ALL = slice(None)

Band: TypeAlias = tuple[EllipsisType | slice, ...]
Columns: TypeAlias = Iterator[tuple[Band, slice, Array]]


def matrices(x: Array, groups: int, leading: int = 1) -> Array:
    """One matrix for each group of channels, whose rows run over the `leading` axes."""
    return x.reshape(groups, math.prod(x.shape[:leading]) // groups, math.prod(x.shape[leading:]))


def bands(windows: Array) -> Iterator[Band]:
    """Cut the windows, and the result alike, into whole rows or into parts of one row."""
    *stops, batch = windows.shape[windows.ndim // 2 :]
    column_bytes = math.prod(windows.shape[: windows.ndim // 2]) * windows.itemsize
    pixels = max(BAND_BYTES // max(column_bytes, 1), BAND_COLUMNS) // max(batch, 1)
    cuts = [_cuts(n, pixels // math.prod(stops[side + 1 :])) for side, n in enumerate(stops)]
    return ((..., *sides, ALL) for sides in product(*cuts))


def columns(x: Array, sweep: Sweep, groups: int) -> Columns:
    """Each band with its matrices. A column runs over (channel, *kernel)."""
    windows = windows_of(x, sweep)
    for band in bands(windows):
        yield band, ALL, matrices(np.ascontiguousarray(windows[band]), groups, windows.ndim // 2)


def can_share_rows(shape: Shape, sweep: Sweep) -> bool:
    """Whether `shared_columns` applies to images of this shape, and is the quicker way."""
    overlap = len(shape) == 4 and sweep.dilation[0] == 1 and sweep.kernel[0] > sweep.stride[0]
    row = sweep.stops(shape[2:])[-1] * shape[0]
    return (
        overlap
        and max(sweep.padding[0]) < sweep.kernel[0]
        and row >= max(ROW_COLUMNS, ROW_NUMBERS / (shape[1] * math.prod(sweep.kernel)))
    )


def shared_columns(x: Array, sweep: Sweep, groups: int) -> Columns:
    """Like `columns`, but a column runs over (kernel row, channel, kernel column).

    In that order, the matrices of neighbouring rows of the result overlap, just as their windows
    do. So each row of the image is copied out once, and not once for each row of the kernel.
    Rows of padding would add nothing, and are left out.
    """
    (height, width), (down, across), dilation, ((top, _), ends) = sweep
    flat = windows_of(x, Sweep((1, width), (1, across), dilation, ((0, 0), ends)))[:, 0]
    flat = np.moveaxis(flat.reshape(groups, -1, *flat.shape[1:]), 3, 1)  # the image's rows first
    rows, stops = sweep.stops(x.shape[2:])
    for part, first in product(_cuts(stops, BAND_COLUMNS // len(x)), range(0, rows, ROWS)):
        starts = range(-top, rows * down - top, down)[first : first + ROWS]  # of their windows
        offset = max(starts[0], 0)
        copied = spaced(flat[:, offset : starts[-1] + height, ..., part, :])
        for i, start in enumerate(starts, first):
            inside = slice(max(start, 0) - offset, start + height - offset)
            matrix = matrices(copied[:, inside], groups, 4)
            skipped = max(-start, 0) * flat.shape[2] * width
            needed = slice(skipped, skipped + matrix.shape[1])
            yield (..., slice(i, i + 1), part, ALL), needed, matrix


def split(sweep: Sweep, shape: Shape) -> tuple[Sweep, Sweep] | None:
    """Two sweeps for a transposed convolution of images of this shape, if that is the quicker way.

    With a stride of 1, the rows that reach one row of the result are a window of the input. The
    first sweep reads those. That leaves only the sums along the width, to the second.
    """
    if len(shape) != 4 or sweep.stride[0] > 1 or max(sweep.padding[0]) >= sweep.kernel[0]:
        return None
    (height, width), ((top, bottom), ends) = sweep.kernel, sweep.padding
    padding = (height - 1 - top, height - 1 - bottom), (0, 0)
    down = Sweep((height, 1), (1, 1), sweep.dilation, padding)
    across = sweep._replace(kernel=(1, width), padding=((0, 0), ends))
    return (down, across) if can_share_rows(shape, down) else None


def _cuts(size: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, start + step) for start in range(0, size, step)]
