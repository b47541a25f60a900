"""Turn a listing into a Python function with one statement for each line.

It is the module that `source` writes, but with arrays reused and freed as early as can be.
"""

import math
import operator
import re
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any

import numpy as np

from tinygrad_edu import rng
from tinygrad_edu.compiler import lines
from tinygrad_edu.compiler.lines import Line, Listing
from tinygrad_edu.compiler.source import literal
from tinygrad_edu.ops import speedups

Action = tuple[Any, ...]  # a function in C, and its arguments


class Program:
    """`run(*inputs)` gives the outputs, and the actions that are needed to finish them.

    Those overwrite the `donated` inputs. Until they are carried out, no input has changed.
    """

    def __init__(self, listing: Listing, donors: dict[int, int]) -> None:
        self.draws = any(line.function is lines.draw for line in listing.lines)
        self.donated: list[int] = []
        self._globals: dict[str, Any] = {}
        self._names = {line: f"v{i}" for i, line in enumerate([*listing.inputs, *listing.lines])}
        self._body: list[str] = []
        self._actions: list[str] = []
        self._write(listing, donors)
        outputs, actions = ", ".join(map(self._text, listing.outputs)), ", ".join(self._actions)
        start = f"def run({', '.join(map(self._text, listing.inputs))}):"
        text = "\n    ".join([start, *self._with_deletions(f"return [{outputs}], [{actions}]")])
        exec(compile(text, "<compiled program>", "exec"), self._globals)
        self.run: Callable[..., tuple[list[Any], list[Action]]]
        with np.errstate(all="ignore"):  # which a copy of the context keeps, at no cost per call
            np.setbufsize(1024)  # since NumPy copies a slice whose rows are shorter than this
            self.run = partial(copy_context().run, self._globals.pop("run"))

    def prepare(self) -> None:
        """Get ready to run."""

    def release(self) -> None:
        """Give back the memory that `prepare` took."""

    def _write(self, listing: Listing, donors: dict[int, int]) -> None:
        last_use = {x: line for line in listing.lines for x in line.operands}
        last_use |= dict.fromkeys(listing.outputs, None)  # type: ignore[arg-type]
        shared = {x for line in listing.lines if lines.may_share(line) for x in line.operands}
        for line in listing.lines:
            dying = [x for x in dict.fromkeys(line.operands) if last_use[x] is line]
            spare = (x for x in dying if lines.is_fresh(x) and x not in shared)
            self._call(line, next((x for x in spare if _can_hold(x, line)), None))

    def _call(self, line: Line, out: Line | None = None) -> None:
        function, args, name = line.function, line.args, self._names[line]
        if function is lines.constant:
            self._names[line] = self._global(lines.value_of(line))
            return
        if function is lines.draw:
            function, args = getattr(rng.generator(), args[0]), args[1:]
        if isinstance(function, np.ufunc) and line.shape and line.dtype.kind == "f":
            args = tuple(np.array(x, line.dtype) if type(x) in (int, float) else x for x in args)
        parts = list(map(self._text, args))
        if quicker := _quicker(line):
            text = f"{self._global(quicker[0])}({', '.join(parts[: quicker[1]])})"
        elif (sign := lines.sign_of(line)) and not line.shape:  # on scalars, operators are quicker
            text = sign + parts[0] if len(parts) == 1 else f"{parts[0]} {sign} {parts[1]}"
        elif function is operator.getitem:
            text = f"{parts[0]}[{parts[1]}]"
        elif function is lines.transpose and args[1] == (1, 0):
            text = f"{parts[0]}.T"
        elif function in (lines.reshape, lines.transpose, lines.astype):
            text = f"{parts[0]}.{function.__name__}({parts[1]})"
        else:
            kwargs = line.kwargs | ({} if out is None else {"out": out})
            parts += [f"{key}={self._text(x)}" for key, x in kwargs.items()]
            text = f"{self._global(function)}({', '.join(parts)})"
        self._body.append(f"{name} = {text}")

    def _with_deletions(self, end: str) -> list[str]:
        """The body, in which each large array is let go after its last use."""
        large = {name for line, name in self._names.items() if line.size > 256}
        body = [*self._body, end]
        last = {name: i for i, text in enumerate(body) for name in re.findall(r"[vf]\d+", text)}
        for name, i in last.items():
            if i < len(self._body) and (name in large or name[0] == "f"):
                body[i] += f"; del {name}"
        return body

    def _text(self, x: Any) -> str:
        if type(x) is Line:
            return self._names[x]
        return literal(x, self._text) if lines.among([x], Line) else self._global(x)

    def _global(self, thing: object) -> str:
        name = f"g{len(self._globals)}"
        self._globals[name] = thing
        return name


def with_own_outputs(listing: Listing, results: int) -> Listing:
    """Copy each output that could share memory with an input, a constant or another output.

    The first `results` outputs go to the caller. The others are state, which may lie side by side.
    """
    taken: set[Line] = set()
    outputs, copies = [], []
    for i, line in enumerate(listing.outputs):
        root = line
        while lines.is_view(root) and root.function is not np.broadcast_to:
            root = root.args[0]
        if line.kind is np.ndarray and (
            not lines.is_fresh(root) or not taken.isdisjoint([line, root])
        ):
            copies.append(line := line.but(np.copy, line))
        taken.add(root if i < results else line)
        outputs.append(line)
    return Listing(listing.inputs, listing.lines + copies, outputs)


def _can_hold(x: Line, line: Line) -> bool:
    is_ufunc = isinstance(line.function, np.ufunc) and lines.is_elementwise(line)
    return is_ufunc and line.size > 256 and (x.shape, x.dtype) == (line.shape, line.dtype)


def _quicker(line: Line) -> tuple[Callable[..., Any], int] | None:
    """A shortcut like those of eager code, and how many of the line's arguments it takes."""
    function, args = line.function, line.args
    if function is lines.expect_finite and not args[0].shape:
        return _expect_finite_number, 1
    if not args or lines.dtype_of(line) not in ("float32", "float64"):
        return None
    alike = [type(x) is Line and (x.shape, x.dtype) == (line.shape, line.dtype) for x in args]
    is_zero = np.isscalar(args[-1]) and args[-1] == 0
    if function is np.where and alike[1] and is_zero and lines.dtype_of(args[0]) == "bool":
        return speedups.masked, 2
    if function is np.maximum and alike[0] and is_zero and line.size > 256:
        return speedups.positive_part, 1
    if function is np.power and alike[0] and np.isscalar(args[1]) and args[1] == 2:
        return np.square, 1
    if function is np.matmul and args[0].size < 4096 and max(len(x.shape) for x in args) <= 2:
        return np.ndarray.dot, 2
    if function in (np.sum, np.max, np.min) and line.kwargs.keys() == {"axis", "keepdims"}:
        (axis, keepdims), x = line.kwargs.values(), args[0]
        is_small_matrix = len(x.shape) == 2 and x.size <= speedups.SMALL_MATRIX
        if function is np.sum and not keepdims and axis == (0,) and is_small_matrix:
            return np.ones(x.shape[0], x.dtype).dot, 1
        if function is not np.min and keepdims and axis == (len(x.shape) - 1,):
            return partial(speedups.total if function is np.sum else speedups.largest, axis=-1), 1
        if function is np.sum:
            return partial(np.add.reduce, **line.kwargs), 1
    return None


def _expect_finite_number(x: float) -> None:
    if not math.isfinite(x):
        raise lines.Miss
