"""Fewer lines with the same results: fold constants, share equal lines, and drop dead ones."""

import operator
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from tinygrad_edu.compiler import lines
from tinygrad_edu.compiler.lines import Line, Listing, frozen, mapped

# An op, and the operand with which it does nothing: on the right, or on either side.
_NEUTRAL = {np.add: 0, np.multiply: 1, np.subtract: 0, np.divide: 1, np.power: 1}
_OWN = (lines.draw, np.full, *lines.WRITES)  # two of these are never the same line
_CONVERSIONS = (lines.astype, lines.reshape, np.broadcast_to, np.asarray, np.float32, np.float64)


def simplify(listing: Listing) -> Listing:
    """The old lines are used up."""
    instead: dict[Line, Line] = {}
    known: dict[Any, Line] = {}
    kept: dict[Line, None] = {}

    def current(x: Any) -> Any:
        return instead.get(x, x) if type(x) is Line else x

    for line in listing.lines:
        line.args, line.kwargs = mapped(current, (line.args, line.kwargs))
        new = _simpler(line)
        if new.function not in _OWN:
            new = known.setdefault((new.function, new.kind, frozen((new.args, new.kwargs))), new)
        if new is not line:
            new.name, new.gradient_of = new.name or line.name, line.gradient_of or new.gradient_of
        instead[line], kept[new] = new, None
    for line in kept:
        line.gradient_of = current(line.gradient_of)
    outputs = list(map(current, listing.outputs))
    alive = _fewer_casts(lines.alive(_fewer_checks(list(kept)), outputs), outputs)
    return Listing(listing.inputs, _copies_before_writes(alive, outputs), outputs)


def _simpler(line: Line) -> Line:
    """The line itself, perhaps with other operands, or one that can take its place."""
    is_known = [x.function in (lines.constant, np.full) and not x.operands for x in line.operands]
    if is_known and all(is_known) and line.dtype is not None and line.function not in _OWN:
        return _folded(line)
    _skip_detours(line)
    function, args = line.function, line.args
    if function is lines.assign and _is_part(args[2], *args[:2]):
        return args[0]  # type: ignore[no-any-return]
    if function is lines.assign and _adds_to_part(line, *args):
        return line.but(lines.add_into, *args[:2], args[2].args[1])
    if function is operator.getitem and (written := _written(line, *args)):
        return written
    return next((x for x in _unchanged(line) if _looks(x) == _looks(line)), line)


def _folded(line: Line) -> Line:
    with np.errstate(all="ignore"):
        args, kwargs = mapped(lines.value_of, (line.args, line.kwargs))
        result = np.asarray(line.function(*args, **kwargs))
    folded = line.but(lines.constant, result.tobytes(), line.shape, line.dtype)
    fill = _uniform(folded) if line.shape else None
    return folded if fill is None else line.but(np.full, line.shape, fill, line.dtype)


def _skip_detours(line: Line) -> None:
    function, args = line.function, line.args
    is_twice = bool(args) and getattr(args[0], "function", None) is function
    if lines.is_elementwise(line) and function is not lines.astype:
        line.args = _unbroadcast(line)
    elif is_twice and function is lines.transpose:
        line.args = args[0].args[0], tuple(args[0].args[1][axis] for axis in args[1])
    elif is_twice and (
        function is lines.reshape
        or (function is lines.assign and _is_same(args[0].args[1], args[1]))
    ):
        line.args = args[0].args[0], *args[1:]


def _looks(x: Any) -> object:
    return type(x) is Line and (x.kind, x.shape, lines.dtype_of(x))


def _unchanged(line: Line) -> list[Any]:
    """Operands that are the result itself, provided that they have its shape and dtype."""
    function, args = line.function, line.args
    if function in _NEUTRAL and not line.kwargs:
        pairs = [args, args[::-1]] if function in (np.add, np.multiply) else [args]
        return [x for x, other in pairs if _uniform(other) == _NEUTRAL[function]]
    if function is np.bitwise_and and line.dtype == bool and _uniform(args[1]):
        return [args[0]]
    if function is lines.transpose:
        return [args[0]] * (list(args[1]) == sorted(args[1]))
    if function is operator.getitem and args[0].dtype is not None and _keeps_order(args[1]):
        return [args[0], *args[0].args[:1] * (args[0].function is np.asarray)]
    if function is lines.assign and _keeps_order(args[1]):
        return [args[2]] * (np.empty(line.shape, bool)[args[1]].size == line.size)
    return list(args[:1]) * (function in _CONVERSIONS)


def _keeps_order(index: Any) -> bool:
    parts = index if type(index) is tuple else (index,)
    return all(p is ... or (type(p) is slice and p.step in (None, 1)) for p in parts)


def _is_part(x: Any, whole: Any, index: Any) -> bool:
    is_indexing = type(x) is Line and x.function is operator.getitem
    return is_indexing and x.args[0] is whole and _is_same(x.args[1], index)


def _is_same(index: Any, other: Any) -> bool:
    return bool(frozen(index) == frozen(other))


def _adds_to_part(line: Line, whole: Line, index: Any, new: Any) -> bool:
    is_sum = getattr(new, "function", None) is np.add and new.dtype == line.dtype
    return is_sum and _is_part(new.args[0], whole, index)


def _written(line: Line, x: Line, index: Any) -> Line | None:
    """What was last written at `index` of `x`, if that is plain to see."""
    for _ in range(16):
        if x.function not in lines.WRITES or lines.may_overlap(x.shape, x.args[1], index):
            break
        x = x.args[0]
    if x.function is np.full and not x.operands:
        return None if lines.among([index], Line) else _folded(line.but(operator.getitem, x, index))
    is_last_write = x.function is lines.assign and _is_same(x.args[1], index)
    piece = x.args[2] if is_last_write and lines.is_basic(index) else None
    return piece if _looks(piece) == _looks(line) else None


def _uniform(x: Any) -> Any:
    """The one number of which `x` consists, if that is known."""
    if type(x) is not Line:
        return x if isinstance(x, int | float | np.generic) else None
    if x.function is np.full and not x.operands and np.ndim(x.args[1]) == 0:
        return x.dtype.type(x.args[1])
    if x.function is not lines.constant or not x.size:
        return None
    data = x.args[0]
    return lines.constant(*x.args).flat[0] if data[: x.dtype.itemsize] * x.size == data else None


def _unbroadcast(line: Line) -> tuple[Any, ...]:
    """An elementwise call broadcasts its operands by itself, so they need not come stretched."""
    args = list(line.args)
    for i, x in enumerate(args):
        if type(x) is Line:
            is_stretched = (
                x.function in (np.broadcast_to, np.asarray) and x.args[0].dtype is not None
            )
            args[i] = x.args[0] if is_stretched else _uniform(x)
            shape = np.broadcast_shapes(*(getattr(arg, "shape", ()) for arg in args))
            args[i] = x if args[i] is None or shape != line.shape else args[i]
    return tuple(args)


def _fewer_checks(found: list[Line]) -> list[Line]:
    """Gradients that are joined for the update can be checked in one go. And a product is finite if
    the sums of its factors' squares are (Cauchy and Schwarz), which may be less to read.
    """
    checks = {x.args[0]: x for x in found if x.function is lines.expect_finite}
    instead: dict[Line, list[Line]] = {}
    for x, check in checks.items():
        if x.function is np.matmul and 2 * sum(factor.size for factor in x.operands) < x.size:
            instead[check] = [check.but(lines.expect_finite, factor) for factor in x.operands]
    for line in (x for x in found if x.function is np.concatenate):
        if covered := [checks[x] for x in line.operands if x in checks]:
            instead |= {check: [] for check in covered}
            instead[line] = [line, covered[0].but(lines.expect_finite, line)]
    return [new for line in found for new in instead.get(line, [line])]


def _fewer_casts(found: list[Line], outputs: list[Line]) -> list[Line]:
    """In arithmetic, a Python float takes the dtype of the other operand by itself."""
    users = defaultdict(list)
    for line in found:
        for x in line.operands:
            users[x].append(line)
    for cast in (x for x in found[::-1] if x.function in (np.float32, np.float64)):
        if getattr(number := cast.args[0], "kind", None) is float and all(
            line.function in (np.add, np.subtract, np.multiply, np.divide)
            and [lines.dtype_of(x) for x in line.operands if x is not cast] == [cast.dtype.name]
            for line in users[cast]
        ):
            for line in users[cast]:
                line.args = tuple(number if x is cast else x for x in line.args)
    return lines.alive(found, outputs)


def _copies_before_writes(found: list[Line], outputs: list[Line]) -> list[Line]:
    """A write may reuse an array that nothing else reads. Any other is copied first."""
    uses = Counter([*outputs, *(x for line in found for x in line.operands)])
    result = []
    for line in found:
        if line.function in lines.WRITES and not (
            lines.is_fresh(base := line.args[0]) and uses[base] == 1
        ):
            result.append(line.but(np.copy, base))
            line.args = result[-1], *line.args[1:]
        result.append(line)
    return result
