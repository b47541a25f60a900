"""Trace the update of a long vector whole, in no more memory than its blocks take eagerly.

The update treats each number on its own. So it is logged on two numbers, which stand for all, and
its real results are worked out block by block.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_edu.compiler import lines
from tinygrad_edu.compiler.lines import Line
from tinygrad_edu.compiler.tracer import sample_of
from tinygrad_edu.compiler.tracing import Trace
from tinygrad_edu.convert import Array
from tinygrad_edu.optim import State
from tinygrad_edu.optim.bundles import BLOCK, Step


def in_blocks(trace: Trace, update: Step, w: Any, g: Any, state: State) -> Any:
    """Equal to `update(w, g, state)`."""
    is_short = w.size <= BLOCK or not trace.is_on
    new = update(w, g, state) if is_short else _on_two_numbers(trace, update, w, g, state)
    trace.name(new, "new w")
    return new


def _on_two_numbers(trace: Trace, update: Step, w: Any, g: Any, state: State) -> Any:
    def on(part: Callable[[Any], Any]) -> dict[str, Any]:
        """The new state and, under "", the new weights, from this part of each vector."""
        s = State()
        vars(s).update({name: part(x) if np.ndim(x) else x for name, x in vars(state).items()})
        return {"": update(part(w), part(g), s), **vars(s)}

    vectors: dict[str, Array] = defaultdict(lambda: np.empty(w.shape, w.dtype))
    with trace.paused():
        for place in (slice(start, start + BLOCK) for start in range(0, w.size, BLOCK)):
            for name, x in on(lambda x: sample_of(x)[place]).items():  # noqa: B023
                if np.ndim(x):
                    vectors[name][place] = x
    start, drawn = len(trace.lines), trace.generator.bit_generator.state
    results = on(lambda x: trace.tracer(trace.line_of(x), sample_of(x)[:2]))
    trace.generator.bit_generator.state = drawn
    results |= {name: trace.tracer(trace.as_line(results[name]), x) for name, x in vectors.items()}
    for line in trace.lines[start:]:
        _stretch(trace, line, w.shape)
    new = results.pop("")
    vars(state).update(results)
    return new


def _stretch(trace: Trace, line: Line, shape: tuple[int, ...]) -> None:
    if line.function is np.full and line.shape:
        line.args = shape, *line.args[1:]
    has_table = any(x.function is lines.constant and x.shape for x in (line, *line.operands))
    has_size = any(type(x) is tuple and x == (2,) for x in line.args)
    if has_table or has_size or line.function is lines.draw:
        trace.escape("an @elementwise update draws numbers or uses w.shape. Use np.zeros_like(w)")
    line.shape = line.shape and shape
