"""What a program reads of a model and an optimizer, and what it takes for granted about them.

Arrays, and numbers that count or follow a schedule, are *places*: a program reads them at each
call, and may give them new values. All else is baked in, so it goes into the survey's `key`.
"""

import operator
import random
import sys
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import is_dataclass
from functools import cached_property
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tinygrad_edu.compiler.lines import frozen
from tinygrad_edu.compiler.reader import PLACE, Reader, Row, reader
from tinygrad_edu.engine.attributes import adoption
from tinygrad_edu.engine.reading import op_of
from tinygrad_edu.engine.value import Value
from tinygrad_edu.mistakes import is_library
from tinygrad_edu.nn.module import Module
from tinygrad_edu.op import plain
from tinygrad_edu.optim import Optimizer, State
from tinygrad_edu.optim.bundles import Alone, Bundle

MAX_ITEMS = 500  # in a list or dict of plain data. Of a longer one, such as a vocabulary, none.
_OPENED = (Module, Optimizer, State, Alone, Bundle, SimpleNamespace)
_PLAIN = (int, float, str, bytes, slice, np.dtype, type(None))
_CONTAINERS = (list, dict, set, deque)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class Place(NamedTuple):
    path: str
    put: tuple[Any, ...]  # a function in C and its first arguments, which the new value completes

    @property
    def name(self) -> str:
        """For people: `fc.weight` for the model's, `m` for the optimizer's."""
        is_optimizers = self.path.startswith("optimizer")
        return self.path.rpartition(".")[2] if is_optimizers else self.path.removeprefix("model.")

    @property
    def is_weight(self) -> bool:
        return self.put[0] is setattr

    def get(self) -> Any:
        _, owner, key = self.put
        if self.is_weight:
            return plain(owner)
        return owner.get(key) if isinstance(owner, dict) else (owner[key:] or [None])[0]


class Same:
    """Equal only to a wrapper of the very same object."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.thing is self.thing


def kind_of(x: Any) -> Any:
    """All that a program assumes of an input, or None if `x` cannot be an input."""
    if isinstance(x, np.ndarray):
        return (x.shape, x.dtype) if x.__class__ is np.ndarray and x.dtype.kind in "biuf" else None
    return x.__class__ if isinstance(x, (np.number, np.bool_)) else None


def described(x: Any) -> Any:
    """Something that is baked into a program, as part of a key."""
    return frozen(x) if isinstance(x, _PLAIN) else Same(x)


class Survey:
    def __init__(self, roots: dict[str, object], counters: Collection[str]) -> None:
        self.key: dict[str, Any] = {}
        self.places: list[Place] = []
        self.layers: dict[int, str] = {}
        self.generators: list[Any] = []  # the user's own
        self._counters = counters
        self._is_in_own = False
        self._paths: dict[int, str] = {}
        self._values: list[Value] = []
        self._rows: list[Row] = []
        self._rates: dict[int, Callable[[Any], float]] = {}  # by the number of the place
        self._rate: Callable[[Any], float] | None = None
        for name, root in roots.items():
            self._visit(name, root)
        self.places += [
            Place(self._paths[id(value)], (setattr, *adoption(value, None)[:2]))
            for value in self._values
        ]
        self.puts = [place.put for place in self.places]
        self._rows += [(value, [PLACE, value.requires_grad]) for value in self._values]
        rated = (self._rates[i](x) if i in self._rates else x for i, x in enumerate(self.held()))
        self._kinds = [kind_of(x) or x.__class__ for x in rated]

    def succeed(self, older: "Survey") -> "Survey":
        """Serve in place of one with an equal key, though this one was taken during a trace."""
        self.key, self._kinds = older.key, older._kinds
        return self

    def has(self, x: object) -> bool:
        return id(x) in self._paths

    def held(self) -> list[Any]:
        """What is in the places."""
        return [place.get() for place in self.places]

    @cached_property
    def read(self) -> Reader:
        """Gives a program's inputs, or None if anything else has changed."""
        return reader(self._rows, self._kinds, self._rates)

    def _visit(self, path: str, x: Any) -> None:
        if isinstance(x, _PLAIN):
            self.key[path] = frozen(x)
            return
        is_known = isinstance(x, _OPENED) or (is_dataclass(type(x)) and hasattr(x, "__dict__"))
        # Settings or a loss of the user's own class are opened too, but not all that they lead to.
        is_own = not (is_known or self._is_in_own) and _is_users(x)
        is_opened = is_known or is_own
        if type(x) in _GENERATORS:
            self.key[path], self._paths[id(x)] = Same(x), path
            self.generators.append(x)
        elif isinstance(x, tuple):
            self.key[path] = len(x)
            for i, item in enumerate(x):
                self._visit(f"{path}.{i}", item)
        elif not (is_opened or _is_short(x) or (isinstance(x, Value) and op_of(x) is None)):
            self.key[path] = Same(x)
        elif self._paths.setdefault(id(x), path) is not path:
            self.key[path] = self._paths[id(x)]
        elif isinstance(x, Value):
            self.key[path] = Same(x), x.requires_grad, kind_of(plain(x))
            self._values.append(x)
        else:
            self.key[path] = Same(x) if is_own or isinstance(x, Module) else type(x)
            if isinstance(x, Module):
                title = f"{path}: {type(x).__name__}"
                self.layers[id(x)] = title.removeprefix("model").lstrip(".: ")
            self._rate = x._rate if isinstance(x, Optimizer) else self._rate
            outer = self._is_in_own
            self._is_in_own = is_own or (outer and not is_known)
            self._open(path, x, vars(x) if is_opened else x)
            self._is_in_own = outer

    def _open(self, path: str, owner: object, container: Any) -> None:
        if isinstance(owner, dict):
            self._rows.append((container.keys(), list(container)))
        is_dict, inner = isinstance(container, dict), []
        items: list[Any] = []
        self._rows.append((container.values() if is_dict else container, items))
        for key, item in container.items() if is_dict else enumerate(container):
            its_path = f"{path}.{id(key) if isinstance(key, Value) else key}"
            while its_path in self.key:  # the keys 1 and "1"
                its_path += "'"
            is_groups = "._groups." in path and path.endswith(".own")
            is_rate = key == "_lr" if isinstance(owner, Optimizer) else is_groups and key == "lr"
            counts = isinstance(owner, State) or key == "_steps" or its_path in self._counters
            kind = kind_of(item) or (counts and item.__class__ in (int, float) and item.__class__)
            kind = kind if isinstance(container, dict | list) else None
            items.append(PLACE if kind or is_rate else item)
            self.key[its_path] = "rate" if is_rate else kind
            if is_rate and self._rate:
                self._rates[len(self.places)] = self._rate
            if kind or is_rate:
                self.places.append(Place(its_path, (operator.setitem, container, key)))
            else:
                inner.append((its_path, item))
        for its_path, item in inner:
            self._visit(its_path, item)


def _is_users(x: Any) -> bool:
    is_other = isinstance(x, (type, ModuleType, Value, np.ndarray, *_CONTAINERS))
    return hasattr(x, "__dict__") and not is_other and not is_library(type(x).__module__)


def can_change(x: Any) -> bool:
    """Whether it is an object whose contents a survey would follow."""
    return type(x) in _GENERATORS or isinstance(x, Module) or _is_users(x) or _is_short(x)


def _is_short(x: Any) -> bool:
    if not isinstance(x, _CONTAINERS):
        return False
    items = x.values() if isinstance(x, dict) else x
    return len(x) <= MAX_ITEMS or any(isinstance(item, (Value, tuple, *_OPENED)) for item in items)


def is_private(inputs: list[Any], i: int) -> bool:
    """Whether an input's place is all that holds it, so that nobody can see it overwritten."""
    return (
        sys.getrefcount(inputs[i]) == _ALONE and inputs[i].flags.owndata and inputs[i].flags.carray
    )


def is_shared(inputs: list[Any], i: int) -> bool:
    """Whether a write into this input could show in another, which a program would not see."""
    others = map(plain, inputs[:i] + inputs[i + 1 :])
    return any(type(x) is np.ndarray and np.may_share_memory(x, inputs[i]) for x in others)


_ALONE = 1 + (lambda inputs, i: sys.getrefcount(inputs[i]))([np.empty(1)], 0)
