"""Rewrite lines into forms that read worse, but run better as loops and in BLAS."""

from collections import Counter
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from tinygrad_edu.compiler import lines
from tinygrad_edu.compiler.lines import Line, Listing
from tinygrad_edu.compiler.native.loops import can_loop

# Up to so many multiplications, OpenBLAS with AVX-512 reads the factors as they lie.
SMALL_PRODUCT = 1_000_000


def join(shape: tuple[int, ...], fill: Any, indices: list[Any], *pieces: Any) -> None:
    """Marks an array that is put together from pieces, which can be computed right in place."""


def in_rows(x: Any) -> None:
    """Marks a copy whose last axis is the innermost."""


def lowered(listing: Listing) -> list[Line]:
    """New lines with the same results, but fewer kinds of calls. Outputs are changed to match."""
    instead: dict[Line, Line] = {}
    result: list[Line] = []
    uses = Counter([*listing.outputs, *(x for line in listing.lines for x in line.operands)])
    terms = {x for line in listing.lines if line.function is np.add for x in line.operands}
    turned: dict[Line, Line] = {}
    relus: dict[Line, Line] = {}
    overwritten = {line.args[0] for line in listing.lines if line.function in lines.WRITES}
    for old in listing.lines:
        args, kwargs = lines.mapped(
            lambda x: instead.get(x, x) if type(x) is Line else x, (old.args, old.kwargs)
        )
        line = old.but(old.function, *args, **kwargs)
        if line.function is np.mean and can_loop(total := line.but(np.sum, *args, **kwargs)):
            result.append(total)
            line = line.but(np.divide, total, args[0].size // line.size)
        elif line.function in (np.stack, np.concatenate) and kwargs.keys() <= {"axis"}:
            line = _as_join(line, *args, **kwargs)
        elif line.function in (lines.assign, lines.add_into) and line.shape:
            line = _as_longer_join(line, *args)
        elif old not in terms and len(products := _summed_products(old, uses)) >= 4:
            result += (more := _as_one_product(line, [instead[x] for x in products]))
            line = line.but(np.matmul, *more[-2:])
        elif line.function is np.matmul and _is_better_turned(old, uses):
            if args[1] not in turned:
                result.append(turned.setdefault(args[1], args[1].but(in_rows, args[1])))
            line = line.but(np.matmul, args[0], turned[args[1]])
        elif line.function is np.maximum and _is_against_zero(line) and old not in overwritten:
            relus[args[0]] = line
        elif line.function is np.greater and _is_against_zero(line) and args[0] in relus:
            line = line.but(np.greater, relus[args[0]], 0)  # so that x need not be stored too
        result.append(line)
        instead[old] = line
    listing.outputs = [instead.get(x, x) for x in listing.outputs]
    return lines.alive(result, listing.outputs)


def _is_against_zero(line: Line) -> bool:
    x, other = line.args
    return type(x) is Line and np.isscalar(other) and other == 0 and not line.kwargs


def _summed_products(line: Line, uses: Counter[Line]) -> list[Line]:
    """The terms of a sum of matrix products, such as a recurrent weight's gradient."""
    found, rest = [], list(line.args if line.function is np.add else ())
    for x in rest:
        if type(x) is not Line or uses[x] > 1 or (x.shape, x.dtype) != (line.shape, line.dtype):
            return []
        if x.function is np.add:
            rest += x.args
        elif x.function is np.matmul and all(
            len(a.shape) == 2 and a.dtype == x.dtype for a in x.args
        ):
            found.append(x)
        else:
            return []
    is_lean = sum(a.size for x in found[:1] for a in x.args) <= 2 * line.size
    return found if is_lean else []


def _as_one_product(line: Line, products: list[Line]) -> list[Line]:
    """Σ aᵢ·bᵢ is the aᵢ side by side, times the bᵢ one below the other. Those two come last."""
    (rows, columns), inner = line.shape, sum(x.args[0].shape[1] for x in products)
    lefts = [x.args[0] for x in products]
    turns = [replace(a.but(lines.transpose, a, (1, 0)), shape=a.shape[::-1]) for a in lefts]
    parts = [
        a.args[0] if a.function is lines.transpose else t for a, t in zip(lefts, turns, strict=True)
    ]
    left, right = (
        _as_join(replace(line, function=np.concatenate, shape=(inner, n)), pieces)
        for n, pieces in [(rows, parts), (columns, [x.args[1] for x in products])]
    )
    return [
        *turns,
        left,
        replace(line.but(lines.transpose, left, (1, 0)), shape=(rows, inner)),
        right,
    ]


def _is_better_turned(line: Line, uses: Counter[Line]) -> bool:
    """Small products are slow if the right factor lies in columns. One copy may serve many."""
    a, b = line.args
    if type(a) is not Line or type(b) is not Line or min(len(a.shape), len(b.shape)) < 2:
        return False
    is_small = a.shape[-2] * b.shape[-2] * b.shape[-1] <= SMALL_PRODUCT
    return (
        is_small
        and b.order[-1] == len(b.shape) - 2
        and b.shape[-1] >= 16
        and a.shape[-2] * uses[b] >= 128
    )


@cache
def has_avx512() -> bool:
    from numba.core.codegen import get_host_cpu_features  # so that this file imports without it

    return "+avx512vl" in get_host_cpu_features()  # type: ignore[no-untyped-call]


def halves(product: Line) -> list[tuple[slice, slice]]:
    """The rows and columns of two small products that are quicker than this one, if there are such.

    BLAS first repacks the factors of a larger one, and in a thin one that takes much of the time.
    """
    a, b = product.args
    if not (has_avx512() and len(a.shape) == len(b.shape) == 2 and product.dtype == np.float32):
        return []
    if min(*a.shape, *b.shape) > 24 or not 1 < a.size * b.shape[1] / SMALL_PRODUCT < 2:
        return []
    (rows, columns), whole = product.shape, slice(None)
    parts = slice(middle := max(rows, columns) // 2), slice(middle, None)
    return [(part, whole) if rows > columns else (whole, part) for part in parts]


def _as_join(line: Line, parts: list[Any], axis: int | None = 0, *more: Any) -> Line:
    if more or not line.size or not all(type(x) is Line and x.dtype == line.dtype for x in parts):
        return line
    if line.function is np.stack:
        places: list[Any] = list(range(len(parts)))
    else:
        ends = np.cumsum([x.size if axis is None else x.shape[axis] for x in parts]).tolist()
        places = list(map(slice, [0, *ends], ends))
    before = [slice(None)] * ((axis or 0) % len(line.shape))
    return line.but(join, line.shape, None, [(*before, place, ...) for place in places], *parts)


def _as_longer_join(line: Line, base: Line, index: Any, piece: Any) -> Line:
    """Writes into separate parts of a new array are a join."""
    if base.function is np.full and not base.operands and np.ndim(base.args[1]) == 0:
        base = replace(base, function=join, args=(base.shape, base.args[1], []))
    if base.function is not join or not lines.is_basic(index) or base.args[1] is None:
        return line
    shape, fill, indices, *pieces = base.args
    index, covered = lines.with_axes(index), np.zeros(shape, bool)
    for other in indices:
        covered[other] = True
    fits = type(piece) is Line and (piece.shape, piece.dtype) == (covered[index].shape, line.dtype)
    if (
        not fits
        or covered[index].any()
        or (fill and line.function is lines.add_into)
        or len(pieces) > 256
    ):
        return line
    covered[index] = True
    return line.but(join, shape, None if covered.all() else fill, [*indices, index], *pieces, piece)
