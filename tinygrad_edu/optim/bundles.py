"""Run an update on arrays of the size at which NumPy is quickest.

A small array spends its time on the cost of each call. A large one leaves the processor's cache
between one operation and the next. An update that treats each number on its own cannot tell where
a parameter ends, so we join the small parameters, and cut the large ones into blocks.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from itertools import accumulate, pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np

from tinygrad_edu.atomic import Change
from tinygrad_edu.convert import Array
from tinygrad_edu.engine.attributes import adoption, data_change
from tinygrad_edu.engine.reading import grad_of
from tinygrad_edu.engine.value import Value
from tinygrad_edu.op import Tensor, plain
from tinygrad_edu.optim.state import State
from tinygrad_edu.standins import StandIn, plumbing

BLOCK = 1 << 15  # numbers
FLUSH_EVERY = 16  # steps
_MUTABLE = (np.ndarray, list, dict, set, deque)

Step: TypeAlias = Callable[[Tensor, Tensor, State], Tensor]
Update = TypeVar("Update", bound=Callable[..., Any])


def elementwise(update: Update) -> Update:
    """Mark an `update` that treats each number on its own, and writes into no array.

    The mark is on the method, so a subclass with an update of its own gets whole parameters.
    """
    vars(update)["elementwise"] = True
    return update


class Alone:
    """One parameter with its state, for an `update` that needs it whole."""

    def __init__(self, p: Value, state: State) -> None:
        self._p, self._state = p, state

    def step(self, update: Step) -> list[Change]:
        # Copies, so that an update which writes into them changes nothing before it is committed.
        state = _next(self._state)
        vars(state).update({k: copy(x) for k, x in vars(state).items() if isinstance(x, _MUTABLE)})
        new = update(plain(self._p).copy(), grad_of(self._p).copy(), state)
        return [data_change(self._p, new), (self, "_state", state)]

    def states(self) -> dict[Value, State]:
        return {self._p: self._state}


class Bundle:
    """Parameters that are updated as one long vector, with a state for each block of it."""

    def __init__(self, members: list[tuple[Value, State]]) -> None:
        self._params, states = zip(*members, strict=True)
        ends = list(accumulate((p.size for p in self._params), initial=0))
        self._places = [slice(*pair) for pair in pairwise(ends)]
        self._blocks = self._cut(states, BLOCK)

    def _cut(self, states: Sequence[State], size: int) -> list[tuple[slice, State]]:
        """The states of the parameters, or of blocks, as those of blocks of this size."""
        starts = range(0, self._places[-1].stop or 1, size)
        blocks = [(slice(start, start + size), State()) for start in starts]
        for name, value in vars(states[0]).items():
            if _is_array(value):
                value = _joined([vars(state)[name] for state in states])
                value = value.astype(self._params[0].dtype, copy=False)
            for place, block in blocks:
                setattr(block, name, value[place] if _is_array(value) else value)
        return blocks

    def use_blocks_of(self, size: int) -> None:
        if self._blocks[0][0].stop != size:
            self._blocks = self._cut([state for _, state in self._blocks], size)

    def step(self, update: Step) -> list[Change]:
        w, g = _joined(list(map(plain, self._params))), _joined(list(map(grad_of, self._params)))
        if is_eager := not isinstance(w, StandIn):  # a compiled step sees to blocks and flushes
            self.use_blocks_of(BLOCK)
        blocks = [(place, _next(state)) for place, state in self._blocks]
        if len(blocks) == 1:
            new = plumbing.update(update, w, g, blocks[0][1]).astype(w.dtype, copy=False)
        else:
            new = np.empty_like(w)  # a graph or a user may still hold the old array
            for place, state in blocks:
                new[place] = update(w[place], g[place], state)
        if is_eager and blocks[0][1].t % FLUSH_EVERY == 0:
            for _, state in blocks:
                _flush(state)
        return [(self, "_blocks", blocks), *map(adoption, self._params, self._split(new))]

    def flush(self) -> None:
        for _, state in self._blocks:
            _flush(state)

    def states(self) -> dict[Value, State]:
        """Each parameter's own part of the state."""
        blocks, states = [vars(state) for _, state in self._blocks], [State() for _ in self._params]
        for name, value in blocks[0].items():
            if _is_array(value):
                parts = self._split(_joined([block[name] for block in blocks]))
            else:
                parts = [value] * len(self._params)
            for state, part in zip(states, parts, strict=True):
                setattr(state, name, part)
        return dict(zip(self._params, states, strict=True))

    def _split(self, vector: Array) -> list[Tensor]:
        places = zip(map(plain, self._params), self._places, strict=True)
        return [vector[at].reshape(x.shape) if x.ndim else vector[at.start] for x, at in places]


def bundle_up(members: Iterable[tuple[Value, State]], update: object) -> list[Alone | Bundle]:
    """A bundle for each large parameter, and one for the small ones whose states are alike."""
    if not hasattr(update, "elementwise"):
        return [Alone(p, state) for p, state in members]
    alike = defaultdict(list)
    for p, state in members:
        shared = [(name, _is_array(x) or (x,)) for name, x in sorted(vars(state).items())]
        alike[p.size >= BLOCK and id(p), p.dtype.name, *shared].append((p, state))
    return [Bundle(members) for members in alike.values()]


def _next(state: State) -> State:
    """The state for the next update, which leaves this one as it is."""
    new = State()
    vars(new).update(vars(state), t=state.t + 1)
    return new


def _is_array(value: object) -> bool:
    """Whether it holds something for each number, unlike the count `t`."""
    return isinstance(value, np.ndarray | np.generic)


def _joined(arrays: list[Any]) -> Any:
    return arrays[0].ravel() if len(arrays) == 1 else np.concatenate(arrays, None)


def _flush(state: State) -> None:
    """Round subnormal numbers to 0. Processors are many times slower with them, and the averages
    of a unit that gets no gradient would decay into that range and stay there.
    """
    for name, value in vars(state).items():
        if _is_array(value) and value.dtype.kind == "f":
            size = np.abs(value)
            if (tiny := (size > 0) & (size < np.finfo(value.dtype).smallest_normal)).any():
                setattr(state, name, np.where(tiny, 0, value)[()])  # others may hold the old array
