"""A traced call gets copies of its arguments, with tracers for their numbers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np

from tinygrad_edu.atomic import commit
from tinygrad_edu.compiler.lines import mapped
from tinygrad_edu.compiler.survey import Survey, described, kind_of
from tinygrad_edu.compiler.tracer import Tracer, sample_of
from tinygrad_edu.compiler.tracing import Trace
from tinygrad_edu.engine.attributes import adoption
from tinygrad_edu.engine.mode import mode
from tinygrad_edu.engine.reading import grad_of, op_of
from tinygrad_edu.engine.value import Value
from tinygrad_edu.op import plain
from tinygrad_edu.trees import Structure, Tree, flatten, unflatten

_layout = attrgetter("shape", "strides", "dtype")
_ARRAYS = frozenset([np.ndarray])


def taken_apart(args: Any, kwargs: Any, survey: Survey) -> tuple[Sequence[Any], Any]:
    """The numbers in the arguments, and all that a program assumes of the call."""
    if not kwargs and _ARRAYS.issuperset(map(type, args)):  # the usual case, quickly
        return args, ([*map(_layout, args)], _positional(len(args)), mode.recording)
    leaves, structure = flatten((args, kwargs))
    return [*map(plain, leaves)], ([_kind(x, survey) for x in leaves], structure, mode.recording)


@cache
def _positional(count: int) -> Structure:
    return flatten(((0,) * count, {}))[1]


def _kind(x: Any, survey: Survey) -> Any:
    if type(x) is np.ndarray:
        return _layout(x)
    if isinstance(x, Value):
        return (kind_of(plain(x)), x.requires_grad) if _is_input(x, survey) else described(x)
    return kind_of(x) or (type(x) if type(x) in (int, float) else described(x))


def has_history(x: object) -> bool:
    """Whether a gradient should flow back through it, to where no program can follow."""
    return isinstance(x, Value) and x.requires_grad and op_of(x) is not None and mode.recording


def _is_input(x: Any, survey: Survey) -> bool:
    """A weight stays itself, so that it gets its gradient."""
    if isinstance(x, Value):
        return not survey.has(x)
    return bool(kind_of(x)) or type(x) in (int, float)


@contextmanager
def copied(given: Tree, tracers: list[Tracer], survey: Survey, trace: Trace) -> Iterator[Tree]:
    """If the block changes the copy, the caller's own dicts, lists and Values follow."""
    theirs, structure = flatten(given)
    mine = [
        _copy(x, t) if _is_input(x, survey) else x for x, t in zip(theirs, tracers, strict=True)
    ]
    copy = unflatten(structure, mine)
    pairs = [(old, new, _contents(new)) for old, new in _paired(given, copy) if new is not old]
    yield copy
    originals = {id(new): old for old, new, _ in pairs}

    def restored(x: Any) -> Any:
        return originals.get(id(x), mapped(sample_of, x))

    for old, new, before in pairs:
        if list(map(id, before)) != list(map(id, _contents(new))):
            trace.failure = "it changes an argument"
            if isinstance(old, Value):
                commit([adoption(old, sample_of(plain(new)))])
                old.grad = sample_of(grad_of(new))
            elif isinstance(old, list):
                old[:] = map(restored, new)
            else:
                old.clear()
                old.update({key: restored(x) for key, x in new.items()})


def _copy(x: Any, tracer: Tracer) -> Any:
    if not isinstance(x, Value):
        return tracer
    copy = Value(tracer, requires_grad=x.requires_grad, label=x.label)
    copy.grad = grad_of(x)
    return copy


def _contents(x: Any) -> list[Any]:
    if isinstance(x, Value):
        return [plain(x), grad_of(x)]
    if isinstance(x, dict):
        return [*x, *x.values()]
    return list(x) if isinstance(x, list | tuple) else []


def _paired(old: Any, new: Any) -> Iterator[tuple[Any, Any]]:
    yield old, new
    if new is not old and not isinstance(old, Value):
        for parts in zip(_contents(old), _contents(new), strict=True):
            yield from _paired(*parts)
