"""A program is a list of lines. Each line is one call, and stands for that call's result."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import NoneType
from typing import Any

import numpy as np

from tinygrad_edu.convert import Array

NESTS = frozenset([tuple, list, dict])


@dataclass(eq=False, slots=True)
class Line:
    function: Any
    args: tuple[Any, ...]  # earlier lines and plain settings, which may be in lists and tuples
    kwargs: dict[str, Any]
    kind: type = NoneType  # of the result: an array, a NumPy scalar, a Python number or a tuple
    shape: tuple[int, ...] = ()
    dtype: Any = None
    order: tuple[int, ...] = ()  # its axes as they lie in memory, the outermost first
    section: tuple[str, str] = ("", "")  # the pass, and the layer
    name: str = ""
    gradient_of: "Line | None" = field(default=None, repr=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def operands(self) -> list["Line"]:
        return among((self.args, self.kwargs), Line)

    def but(self, function: Any, *args: Any, **kwargs: Any) -> "Line":
        """Another way to the same result."""
        return replace(self, function=function, args=args, kwargs=kwargs)


@dataclass
class Listing:
    """The lines that lead from the inputs to the outputs."""

    inputs: list[Line]
    lines: list[Line]
    outputs: list[Line]


def among(nest: Any, kind: type) -> list[Any]:
    """The things of one type in nested lists, tuples and dicts."""
    found = []
    for part in nest.values() if type(nest) is dict else nest:
        if type(part) is kind:
            found.append(part)
        elif type(part) in NESTS:
            found += among(part, kind)
    return found


def mapped(f: Callable[[Any], Any], nest: Any) -> Any:
    """Nested lists, tuples and dicts, with `f` applied to all else."""
    kind = type(nest)
    if kind is tuple or kind is list:
        return kind([mapped(f, x) if type(x) in NESTS else f(x) for x in nest])
    return {key: mapped(f, x) for key, x in nest.items()} if kind is dict else f(nest)


def frozen(x: Any, numbers: dict[Line, int] | None = None) -> Any:
    """A key that is equal only for things that act alike: 1 differs from 1.0, and 0.0 from -0.0."""
    kind = type(x)
    if kind is Line:
        return x if numbers is None else numbers[x]
    if kind in NESTS:
        return kind, *[frozen(part, numbers) for part in (x.items() if kind is dict else x)]
    is_exact = (
        kind.__hash__ is not None
        and kind is not slice
        and not issubclass(kind, (float, np.generic))
    )
    return kind, x if is_exact else repr(x)


# What programs call besides NumPy.


class Miss(Exception):
    """The program is not right for these inputs."""


def given(position: int) -> None:
    """Marks an input."""


def constant(data: bytes, shape: tuple[int, ...], dtype: Any) -> Array:
    return np.frombuffer(data, dtype).reshape(shape)


def draw(method: str, *args: Any, **kwargs: Any) -> None:
    """Marks a call of the random generator."""


def note(answer: bool) -> None:
    """Marks a choice that needs no check, so that a trace which chose otherwise is told apart."""


def expect(x: Any, wanted: int) -> None:
    if (bool(x) if type(wanted) is bool else x) != wanted:
        raise Miss


def expect_shape(x: Any, wanted: tuple[int, ...]) -> None:
    if x.shape != wanted:
        raise Miss


def expect_finite(x: Any) -> None:
    flat = x.ravel("K")
    if not math.isfinite(flat.dot(flat)):
        raise Miss


def assign(x: Array, index: Any, value: Any) -> Array:
    x[index] = value
    return x


def add_into(x: Array, index: Any, value: Any) -> Array:
    x[index] += value
    return x


def add_at(x: Array, index: Any, value: Any) -> Array:
    np.add.at(x, index, value)
    return x


def astype(x: Any, dtype: Any) -> Any:
    return x.astype(dtype)


def reshape(x: Any, shape: tuple[int, ...]) -> Any:
    return x.reshape(shape)


def transpose(x: Any, axes: tuple[int, ...]) -> Any:
    return x.transpose(axes)


GUARDS = (expect, expect_shape, expect_finite, note)
WRITES = (assign, add_into, add_at)  # in a trace these give a new array; `simplify` adds the copy
REDUCTIONS = (np.sum, np.mean, np.max, np.min, np.any, np.all, np.count_nonzero)
_EFFECTS = (draw, np.linalg.cholesky, np.linalg.inv, np.linalg.solve)  # which can test a matrix
_MAKERS = {np.matmul, np.full, np.stack, np.concatenate, draw, *WRITES, *REDUCTIONS}

# Python's operators. A line has the ufunc, unless all its operands are Python's own numbers.
OPERATORS = {
    "add": (np.add, "+"), "sub": (np.subtract, "-"), "mul": (np.multiply, "*"),
    "truediv": (np.divide, "/"), "floordiv": (np.floor_divide, "//"), "mod": (np.remainder, "%"),
    "pow": (np.power, "**"), "matmul": (np.matmul, "@"),
    "and": (np.bitwise_and, "&"), "or": (np.bitwise_or, "|"), "xor": (np.bitwise_xor, "^"),
    "lt": (np.less, "<"), "le": (np.less_equal, "<="), "eq": (np.equal, "=="),
    "gt": (np.greater, ">"), "ge": (np.greater_equal, ">="), "ne": (np.not_equal, "!="),
    "neg": (np.negative, "-"), "pos": (np.positive, "+"), "invert": (np.invert, "~"),
}  # fmt: skip
SIGNS = {getattr(operator, f"__{name}__"): sign for name, (_, sign) in OPERATORS.items()}
_UFUNC_SIGNS = dict(OPERATORS.values())


def sign_of(line: Line) -> str | None:
    """The operator with which a line can be written, if there is one."""
    if line.function in _UFUNC_SIGNS and not line.kwargs and any(map(dtype_of, line.args)):
        return _UFUNC_SIGNS[line.function]
    return SIGNS.get(line.function)


def dtype_of(x: Any) -> Any:
    """The name of an operand's dtype. Python's numbers have none: they take that of the others."""
    dtype = getattr(x, "dtype", None)
    return None if dtype is None else dtype.name if dtype.isnative else dtype.str


def is_elementwise(line: Line) -> bool:
    function = line.function
    if isinstance(function, np.ufunc):
        return function.signature is None and function.nout == 1 and not line.kwargs
    return (function is np.where and len(line.args) == 3) or function in (astype, np.copy)


def is_view(line: Line) -> bool:
    """Whether it is known to be a window on its first operand."""
    if not line.shape or not getattr(line.args and line.args[0], "shape", None):
        return False
    if line.function is operator.getitem:
        return is_basic(line.args[1])
    return line.function in (reshape, transpose, np.broadcast_to)


def is_basic(index: Any) -> bool:
    parts = index if type(index) is tuple else (index,)
    return all(type(p) in (int, slice, type(None), type(...)) for p in parts)


def may_overlap(shape: tuple[int, ...], index: Any, other: Any) -> bool:
    if not (is_basic(index) and is_basic(other)):
        return True
    array = np.empty(shape, bool)
    return np.shares_memory(array[with_axes(index)], array[with_axes(other)])


def with_axes(index: Any) -> tuple[Any, ...]:
    """A basic index that gives a view even of one number."""
    parts = index if type(index) is tuple else (index,)
    return parts if ... in parts else (*parts, ...)


def is_fresh(line: Line) -> bool:
    """Whether its result is an array that shares memory with nothing else."""
    if line.function is operator.getitem:  # an index that is an array makes a copy
        return line.kind is np.ndarray and any(x.shape for x in among(line.args[1:], Line))
    return line.kind is np.ndarray and (is_elementwise(line) or line.function in _MAKERS)


def may_share(line: Line) -> bool:
    """Whether its result may hold on to an operand's memory."""
    is_array = line.kind is np.ndarray or issubclass(line.kind, tuple | list)
    return is_array and bool(line.operands) and not is_fresh(line)


def value_of(x: Any) -> Any:
    """The numbers of a line that needs no input. All else stays as it is."""
    if type(x) is not Line:
        return x
    array = x.function(*x.args)
    return array if x.kind is np.ndarray else array[()]


def root_of(line: Line) -> Line:
    """The array on which a view looks."""
    while is_view(line):
        line = line.args[0]
    return line


def alive(found: list[Line], outputs: list[Line]) -> list[Line]:
    """The lines that check, draw, may raise, or lead to an output."""
    needed, alive = set(outputs), []
    for line in reversed(found):
        has_effect = line.function in _EFFECTS or (line.function in GUARDS and line.operands)
        if (has_effect or line in needed) and line.function is not given:
            needed.update(line.operands)
            alive.append(line)
    return alive[::-1]
