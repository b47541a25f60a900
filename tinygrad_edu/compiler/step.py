"""What `compile_step` gives."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tinygrad_edu.compiler.arguments import has_history
from tinygrad_edu.compiler.blocks import in_blocks
from tinygrad_edu.compiler.compiled import Compiled
from tinygrad_edu.compiler.survey import Survey
from tinygrad_edu.compiler.tracing import Trace
from tinygrad_edu.convert import as_numbers
from tinygrad_edu.engine.accumulation import add_to_grads
from tinygrad_edu.engine.conversions import seed_for
from tinygrad_edu.engine.hook import NO_TOOL, active
from tinygrad_edu.engine.mode import recording
from tinygrad_edu.engine.reading import grad_of, op_of
from tinygrad_edu.engine.shares import Sums
from tinygrad_edu.engine.value import Value
from tinygrad_edu.nn.module import weights_of
from tinygrad_edu.op import Tensor, plain
from tinygrad_edu.optim.bundles import BLOCK, Bundle
from tinygrad_edu.optim.stepping import Step, require_value
from tinygrad_edu.standins import plumbing
from tinygrad_edu.trees import Tree, flatten

FLUSH_EVERY = 64  # calls


class CompiledStep(Compiled):
    """`check(loss)` is called before each update that is not run as a program."""

    _may_change_weights = True

    def __init__(
        self, step: Step, backend: str, check: Callable[[Value], None] | None = None
    ) -> None:
        roots = {"model": step.model, "loss": step.loss, "optimizer": step.optimizer}
        super().__init__(self._eager, roots, backend)
        self._step, self._check = step, check
        self._weights: list[Value] = []
        self._trace_now: Trace | None = None

    def __call__(self, X: Any, y: Any) -> float:
        loss = self.run(X, y)[0]
        return float(loss.item() if loss.ndim else loss)

    @property
    def source(self) -> str:
        """The program of the last call, in plain NumPy."""
        return self._source("step", ["X", "y"])

    def run(self, X: Any, y: Any) -> Tree:
        """The loss, and for `fit` the predictions too."""
        self._forget_gradients()
        if not (type(X) is type(y) is np.ndarray):
            X, y = _as_batch(X), _as_batch(y)
            is_free = not self._why_eager and active.hook is NO_TOOL
            if is_free and any(map(has_history, flatten((X, y))[0])):
                self._give_up("its batch comes from tracked Values. Compute it in forward")
        result = self._call((X, y), {})
        if self._calls % FLUSH_EVERY == 0 and not self._why_eager:
            for bundle in self._bundles():
                bundle.flush()
        return result

    def _eager(self, X: Any, y: Any) -> Tree:
        try:
            with recording(True):
                loss, predictions = self._step(X, y, self._backward)
        finally:
            self._weights = list({*weights_of(self._step.model), *self._step.optimizer.params})
            self._forget_gradients()
        return (loss, predictions) if self._check else (loss,)

    def _backward(self, loss: Value) -> None:
        """Only the optimizer's parameters get a gradient, since no other would be used."""
        require_value(loss, lambda: "Take out the .item() or .data. An eager fit names its line.")
        params, trace = dict.fromkeys(self._step.optimizer.params), self._trace_now
        if active.hook in (NO_TOOL, trace):
            found = (trace or NO_TOOL).backpropagate(loss, seed_for(loss), params, _Forgetful)
        else:  # a tool wants to see each gradient
            found = active.hook.backpropagate(loss, seed_for(loss), params)
        add_to_grads({p: found[p] for p in params if found.get(p) is not None})
        if trace:
            trace.require_finite(plain(loss))
            trace.name(loss, "loss")
            trace.section = ("update", "")
            if self._check:
                with trace.paused():
                    self._check(loss)
            plumbing.update = partial(in_blocks, trace)
            self._step.optimizer._bundled()
            self._use_best_blocks()
        elif self._check:
            self._check(loss)

    def _traced(self, trace: Trace, args: Any, kwargs: Any) -> Tree:
        try:
            self._trace_now = trace
            return self._eager(*args)
        finally:
            self._trace_now = None

    def _surveyed(self) -> Survey:
        self._use_best_blocks()
        return super()._surveyed()

    def _use_best_blocks(self) -> None:
        """A loop reads each number once, so it has no use for blocks that fit the cache."""
        for bundle in self._bundles():
            bundle.use_blocks_of(sys.maxsize if self._is_native else BLOCK)

    def _bundles(self) -> list[Bundle]:
        return [bundle for _, bundle in self._step.optimizer._bundles if type(bundle) is Bundle]

    def _forget_gradients(self) -> None:
        for p in self._weights:
            if grad_of(p) is not None:
                p.grad = None


class _Forgetful(Sums[Value]):
    """Keeps only the leaves' gradients, which makes room for a trace's log."""

    def total(self, node: Value) -> Tensor:
        gradient = super().total(node)
        if op_of(node):
            self.totals.pop(node, None)
        return gradient


def _as_batch(data: Any) -> Any:
    """Tables and lists of numbers become arrays. Each number would be an input of its own."""
    if isinstance(data, dict):
        return {key: _as_batch(part) for key, part in data.items()}
    if isinstance(data, list) and data and not isinstance(data[0], np.ndarray | Value | dict | str):
        try:
            return as_numbers(data)
        except (TypeError, ValueError):
            return data
    return data.to_numpy() if hasattr(data, "to_numpy") else data
