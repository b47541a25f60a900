"""A trace is an eager run that keeps a log. Its results are real, even if its log is of no use."""

import gc
import operator
import pickle
import random
import sys
import weakref
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from traceback import walk_stack
from types import FrameType
from typing import Any

import numpy as np

from tinygrad_edu import rng
from tinygrad_edu.atomic import commit
from tinygrad_edu.calculus.primitive import Primitive
from tinygrad_edu.compiler import lines
from tinygrad_edu.compiler.lines import Line, among, frozen, mapped
from tinygrad_edu.compiler.tracer import Tracer, sample_of
from tinygrad_edu.engine.attributes import adoption
from tinygrad_edu.engine.graph import N, Node, clock, topological_order
from tinygrad_edu.engine.hook import active
from tinygrad_edu.engine.mode import mode, unwound
from tinygrad_edu.engine.reading import birth_of, grad_of, op_of
from tinygrad_edu.mistakes import is_library, users_frame
from tinygrad_edu.op import Op, Tensor, plain
from tinygrad_edu.ops.registry import NUMPY
from tinygrad_edu.standins import plumbing

_NUMPY = (np.ndarray, np.generic)
_SETTINGS = frozenset([int, float, bool, str, slice, type(None), type(...), Line])
_ARITHMETIC = {*lines.SIGNS, np.float32, np.float64, np.asarray, np.where, abs}
# Of the functions that Values have, those whose result's shape can depend on the numbers.
_ANY_SHAPE = (np.nonzero, np.flatnonzero, np.argwhere, np.repeat, np.delete, np.insert, np.split)


class _Escape(BaseException):
    """An op does something that cannot be logged. So the whole op is logged, as one call."""


class Trace:
    def __init__(self, layers: dict[int, str]) -> None:
        self.lines: list[Line] = []
        self.origins: dict[Line, tuple[str, int]] = {}  # the user's file and line
        self.failure = ""  # why this cannot be compiled
        self.flaw = ""  # why this one trace is of no use
        self.strangers: dict[int, weakref.ref[Any]] = {}  # older Values and modules, not surveyed
        self.section: tuple[str, str] | None = None  # None in a forward pass
        self._layers, self._start, self._hook = layers, next(clock), active.hook
        self._tracers: list[weakref.ref[Tracer]] = []
        self._values: list[weakref.ref[Any]] = []
        self._frames: dict[FrameType, None] = {}
        self._constants: dict[Any, Line] = {}
        self._origin = ("", 0)
        self._depth = 0  # of ops within ops
        self.generator = rng.generator()
        self._drawing = _Drawing(self)

    @property
    def is_on(self) -> bool:
        """Otherwise its tracers act as plain arrays: in other threads, and ever after."""
        if plumbing.generator is not self._drawing:
            self.flaw = "another thread uses its arrays"
            return False
        return not self.failure

    @contextmanager
    def running(self, generators: list[Any]) -> Iterator[None]:
        others, caller = _states_of(generators), users_frame()[0]
        try:
            vars(plumbing).update(asarray=self._asarray, call=self._whole, generator=self._drawing)
            active.hook = self
            yield
        finally:
            vars(plumbing).clear()
            active.hook = self._hook
            self._frames.pop(caller, None)
            self._take_names(but=())
        if others != _states_of(generators) and not self.failure:
            self.failure = "it draws from np.random, random or a generator. Use tg.rand or tg.randn"

    @contextmanager
    def paused(self) -> Iterator[None]:
        failure, self.failure = self.failure, "paused"
        try:
            yield
        finally:
            self.failure = failure

    # Logging

    def input(self, position: int, sample: Any, name: str) -> Tracer:
        line = self._add(lines.given, (position,), {}, sample)
        line.name = name
        return self.tracer(line, sample)

    def log(self, function: Any, args: Any, kwargs: Any, result: Any) -> Any:
        """Note that `function(*args, **kwargs)` gave `result`, and give that as a tracer."""
        if not self.is_on:
            return result
        if isinstance(function, np.ufunc):
            args = [self._asarray(x) if type(x) in (list, tuple, range) else x for x in args]
            if type(result) is np.ndarray:  # the usual case, quickly
                return self.tracer(self._add(function, args, kwargs, result), result)
        tracers = among((args, kwargs), Tracer)
        if not isinstance(function, np.ufunc) and function not in _ARITHMETIC:
            for count in (x for x in tracers if type(x._sample) is int):
                operator.index(count)  # it may be an axis or a size
        line = self._add(function, args, kwargs, result)
        if isinstance(result, (tuple, list)):
            parts = [self._part(line, i, part, tracers) for i, part in enumerate(result)]
            return type(result)(*parts) if hasattr(result, "_fields") else type(result)(parts)
        return self._result(line, result, tracers, _has_fixed_shape(line))

    def compute(self, function: Any, args: Any, kwargs: Any) -> Any:
        """The real result. If the user catches an error from it, that is a branch with no guard."""
        try:
            return function(*mapped(sample_of, args), **mapped(sample_of, kwargs))
        except Exception as error:
            if self._depth and self.is_on:
                raise _Escape from error
            self.flaw = f"it keeps catching {type(error).__name__}"
            raise

    def _part(self, whole: Line, i: int, sample: Any, tracers: list[Tracer]) -> Any:
        line = self._add(operator.getitem, (whole, i), {}, sample)
        return self._result(line, sample, tracers, False)

    def _result(self, line: Line, sample: Any, tracers: list[Tracer], is_fixed: bool) -> Any:
        if not isinstance(sample, (*_NUMPY, float, int)):
            self.escape(f"a NumPy call gives a {type(sample).__name__}")
            return sample
        tracer = self.tracer(line, sample)
        if line.kind is np.ndarray and not lines.is_fresh(line):
            base = next((x for x in tracers if np.may_share_memory(x._sample, sample)), None)
            tracer._base = None if base is None else (base, self.line_of(base))
        if line.kind is np.ndarray and not is_fixed:
            self._add(lines.expect_shape, (line, line.shape), {}, None)
        return tracer

    def name(self, x: object, name: str) -> None:
        if type(x := plain(x)) is Tracer and x._trace is self and not x._line.name:
            x._line.name = name

    def guard(self, function: Any, *args: Any) -> None:
        if self.is_on:
            self._add(function, args, {}, None)

    def require_finite(self, x: Any) -> None:
        """The zero rule is left out of programs. Where it was needed, a gradient is NaN."""
        if type(x) is Tracer and self.is_on:
            if not np.isfinite(x._sample).all():
                self.flaw = "its gradients are not finite"
            self.guard(lines.expect_finite, x)

    def write(self, function: Any, target: Any, index: Any, value: Any) -> None:
        """A write is logged as a new array, which from now on the target stands for."""
        if type(target) is not Tracer or target._trace is not self:
            self.escape("a result is written into an untraced array")
        elif self.is_on:
            self._rebind(target, self._add(function, (target, index, value), {}, target._sample))
        self.compute(function, (target, index, value), {})

    def _rebind(self, target: Tracer, new: Line) -> None:
        if target._base is not None:
            base, view = target._base[0], target._line
            if view.function is operator.getitem:
                args = base, view.args[1], new
                self._rebind(base, self._add(lines.assign, args, {}, base._sample))
            elif view.function is lines.reshape:
                self._rebind(base, self._add(lines.reshape, (new, base.shape), {}, base._sample))
            else:
                self.escape("it writes into a view of an array")
        else:
            target._line = new

    def line_of(self, x: Any) -> Any:
        """What a program has in place of `x`: a line, unless it is a plain setting."""
        if type(x) in _SETTINGS:
            return x
        if type(x) is Tracer and x._trace is self:
            if x._base is not None and (now := self.line_of(x._base[0])) is not x._base[1]:
                if x._line.args[0] is not x._base[1]:
                    self.escape("it writes into an array that has several views")
                x._line = replace(x._line, args=(now, *x._line.args[1:]))
                x._base = x._base[0], now
                self._append(x._line)
            return x._line
        x = sample_of(x)
        if isinstance(x, np.ndarray) or (hasattr(x, "__array__") and hasattr(x, "__len__")):
            if type(x) is not np.ndarray or x.dtype.kind not in "biufc":
                self.escape(f"it computes with a {type(x).__name__} of {np.asarray(x).dtype}")
                return None
            key = x.tobytes(), x.shape, x.dtype
            if key not in self._constants:
                self._constants[key] = self._add(lines.constant, key, {}, lines.constant(*key))
            return self._constants[key]
        return x

    def as_line(self, x: Any) -> Line:
        line = self.line_of(x)
        return line if type(line) is Line else self._add(type(line), (line,), {}, line)

    def escape(self, what: str) -> None:
        """The numbers go where the log cannot follow."""
        if self.is_on:
            if self._depth:
                raise _Escape
            frame = users_frame()[0]
            self.failure = f"at {frame.f_code.co_filename}:{frame.f_lineno}, {what}"

    def _add(self, function: Any, args: Any, kwargs: Any, result: Any) -> Line:
        args, kwargs = mapped(self.line_of, tuple(args)), kwargs and mapped(self.line_of, kwargs)
        line = Line(function, args, kwargs, type(result), section=self._section())
        if isinstance(result, _NUMPY):
            line.shape, line.dtype, line.order = result.shape, result.dtype, _order(result.strides)
        self._append(line)
        return line

    def _append(self, line: Line) -> None:
        if not self._depth and (not self.section or self.section[0] == "update"):
            self._look_for_caller()
        self.origins[line] = self._origin
        self.lines.append(line)

    def _look_for_caller(self) -> None:
        """The user's code, or an optimizer's `update`, whose variables have good names too."""
        frame = sys._getframe(2)
        while is_library(frame.f_globals.get("__name__")) and frame.f_code.co_name != "update":
            if not (outer := frame.f_back):
                break
            frame = outer
        if frame not in self._frames:
            self._take_names(but=[running for running, _ in walk_stack(frame)])
        self._frames[frame], self._origin = None, (frame.f_code.co_filename, frame.f_lineno)

    def _take_names(self, but: Collection[FrameType]) -> None:
        """A frame keeps its variables after it has returned, until we let it go."""
        for frame in [frame for frame in self._frames if frame not in but]:
            del self._frames[frame]
            for name, x in list(frame.f_locals.items()):
                self.name(x, str(name))

    def tracer(self, line: Line, sample: Any) -> Tracer:
        tracer = Tracer(self, line, sample)
        self._tracers.append(weakref.ref(tracer))
        return tracer

    def survivor(self) -> Line | None:
        """The line of a tracer that something still holds. Values get their plain numbers back."""
        if any(ref() is not None for ref in self._tracers):
            gc.collect()
        found = [tracer._line for ref in self._tracers if (tracer := ref()) is not None]
        for value in (x for ref in self._values if found and (x := ref()) is not None):
            commit([adoption(value, sample_of(plain(value)))])
            if type(grad_of(value)) is Tracer and not op_of(value):
                value.grad = sample_of(grad_of(value))
        return found[-1] if found else None

    def signature(self, outputs: Any) -> list[Any]:
        """Equal for two traces only if they make the same calls on the same constants."""
        numbers = {line: i for i, line in enumerate(self.lines)}
        calls = [(x.function, x.args, x.kwargs) for x in self.lines] + [(None, outputs, {})]
        return [(f, frozen(args, numbers), k and frozen(k, numbers)) for f, args, k in calls]

    # In place of the plumbing

    def _asarray(self, data: Any) -> Any:
        if type(data) is Tracer and not isinstance(data, np.ndarray):
            return self.log(np.asarray, (data,), {}, np.asarray(data._sample))
        if type(data) in (list, tuple) and among(data, Tracer):
            return self.log(np.array, (data,), {}, np.array(mapped(sample_of, data)))
        return data if type(data) is Tracer else np.asarray(data)

    def _whole(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call an op's function. If its steps cannot be logged, log it as one step."""
        if any(isinstance(x, Node) for x in args):  # a rule in a recorded pass
            return function(*args, **kwargs)
        if self.is_on:
            if not (self._depth or self.section):
                self._look_for_caller()
            for x in among((args, kwargs), Tracer):
                self.line_of(x)  # views are brought up to date outside of the attempt
            start, constants = len(self.lines), len(self._constants)
            self._depth += 1
            try:
                return function(*args, **kwargs)
            except (_Escape, Exception):  # NumPy may turn an escape into an error of its own
                has_drawn = any(x.function is lines.draw for x in self.lines[start:])
                del self.lines[start:]
                self._constants = dict(islice(self._constants.items(), constants))
            finally:
                self._depth -= 1
            if has_drawn:
                self.escape("an op draws random numbers")
        with self.paused():
            result = self.compute(function, args, kwargs)
        return self.log(function, args, kwargs, result)

    # In place of the engine's hook

    def record(self, kind: type[N], op: Op, operands: tuple[object, ...]) -> N:
        older = [x for x in operands if isinstance(x, Node) and birth_of(x) < self._start]
        leaves = [x for x in older if not op_of(x) and type(plain(x)) is not Tracer]
        modules = [module for module, _ in unwound(mode.call) if id(module) not in self._layers]
        self.strangers |= {id(x): weakref.ref(x) for x in (*modules[::-1], *leaves)}
        self._look_for_caller()
        traced = op.using(op.settings)
        traced.forward = partial(self._whole, op.forward)
        traced.share = partial(self._share, op, self._section()[1], self._origin)  # type: ignore[method-assign]
        result = self._hook.record(kind, traced, operands)
        self._values += [weakref.ref(x) for x in (*operands, result) if isinstance(x, Node)]
        return result

    def _share(self, op: Op, layer: str, origin: tuple[str, int], *args: Any) -> Tensor:
        self.section, self._origin = ("backward", layer), origin
        g, out = map(plain, args[1:3])
        if type(g) is type(out) is Tracer:
            g._line.gradient_of = g._line.gradient_of or out._line
        if isinstance(op, Primitive):  # whose rule may hide a NaN in g
            self.require_finite(g)
        return op.share(*args)

    def _section(self) -> tuple[str, str]:
        layer = self._layers.get(id(mode.call[0]), "") if mode.call else ""
        return self.section or ("forward", layer)

    def backpropagate(
        self, output: N, seed: Tensor, targets: Collection[N] | None = None, *sums: Any
    ) -> dict[N, Tensor]:
        outer, wanted = self.section, set(targets or ())
        gradients = self._hook.backpropagate(output, seed, targets, *sums)
        for node in topological_order(output):
            if node.label and type(x := plain(node)) is Tracer:
                x._line.name = str(node.label)
        for node, gradient in gradients.items():
            is_wanted = op_of(node) is None if targets is None else node in wanted
            g, x = plain(gradient), plain(node)
            if is_wanted and type(g) is type(x) is Tracer:
                g._line.gradient_of = x._line
            if is_wanted or targets is None:  # after backward(), any .grad can be read
                self.require_finite(g)
        self.section = outer
        return gradients


class _Drawing:
    """The random generator, with each draw logged."""

    def __init__(self, trace: Trace) -> None:
        self._trace = weakref.proxy(trace)

    def __getattr__(self, name: str) -> Any:
        trace, method = self._trace, getattr(self._trace.generator, name)
        if not callable(method) or name == "shuffle":
            trace.escape("it seeds or shuffles")
            return method

        def draw(*args: Any, **kwargs: Any) -> Any:
            result = trace.compute(method, args, kwargs)
            return trace.log(lines.draw, (name, *args), kwargs, result)

        return draw


def _has_fixed_shape(line: Line) -> bool:
    function = line.function
    if isinstance(function, np.ufunc) or function in (np.where, np.full, np.array, np.asarray):
        return True
    module = str(getattr(function, "__module__", ""))
    indices = among((line.args[1:], line.kwargs), Line)
    if any(x.dtype is not None and x.dtype.kind in "iu" and not x.shape for x in indices):
        return False  # it may be an axis or a size
    if function in NUMPY or module == lines.__name__:
        return function not in _ANY_SHAPE
    has_mask = any(x.dtype == bool and x.function is not lines.constant for x in indices)
    is_ours = module.startswith("tinygrad_edu.ops.")
    return (is_ours or function is operator.getitem) and not has_mask


def _states_of(generators: list[Any]) -> object:
    """Of the user's own generators, and of NumPy's and Python's."""
    _, key, *position = np.random.get_state()  # noqa: NPY002
    return np.asarray(key).tobytes(), position, random.getstate(), pickle.dumps(generators)


@lru_cache
def _order(strides: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis])))
