"""A step of `fit`, with the checks that come between its backward pass and its update."""

import math
from typing import Any, TypeAlias

import numpy as np

from tinygrad_edu.debug.diagnosis import diagnose
from tinygrad_edu.engine.reading import grad_of
from tinygrad_edu.engine.value import Value
from tinygrad_edu.op import plain
from tinygrad_edu.optim.stepping import Step, require_value
from tinygrad_edu.training.checkup import Checkup
from tinygrad_edu.training.untrained import Untrained
from tinygrad_edu.trees import flatten, unflatten

Place: TypeAlias = tuple[int, int]  # an epoch and a batch, counted from 1


class CheckedStep:
    """Gives the loss and the predictions as plain numbers, so that no graph outlives its step."""

    def __init__(self, step: Step, untrained: Untrained, compile: bool) -> None:
        self._step, self._untrained, self._place = step, untrained, (1, 1)
        self.checkup = Checkup(step.optimizer)
        self._compiled = None
        if compile:
            from tinygrad_edu.compiler.step import CompiledStep

            self._compiled = CompiledStep(step, "auto", self._check)

    def __call__(self, X: Any, y: Any, place: Place, steps_left: float) -> tuple[float, Any]:
        self._place = place
        self._untrained.steps += 1
        if self.checkup.wants(steps_left):
            with self.checkup.looking():
                return self._learn(X, y)
        loss, predictions = self._learn(X, y)
        self.checkup.pass_over(loss)
        return loss, predictions

    def _learn(self, X: Any, y: Any) -> tuple[float, Any]:
        if self._compiled:
            loss, predictions = self._compiled.run(X, y)
        else:
            loss, predictions = self._step(X, y, self._backward)
        leaves, structure = flatten(predictions)
        return loss.item(), unflatten(structure, map(plain, leaves))

    def _backward(self, loss: Value) -> None:
        require_value(loss, self.checkup.where_cut)
        loss.backward()
        self._check(loss)

    def _check(self, loss: Value) -> None:
        """A compiled step comes here whenever it takes a new path, or meets NaN or inf."""
        _require_finite(loss, self._step, self._place, self.checkup)
        self._untrained.see(loss)
        self.checkup.see(loss)


def _require_finite(loss: Value, step: Step, place: Place, checkup: Checkup) -> None:
    model, optimizer = step.model, step.optimizer
    if not math.isfinite(loss.item()):
        what = f"The loss is {loss.item()}"
    elif not all(g is None or np.isfinite(g).all() for g in map(grad_of, optimizer.params)):
        what = "A gradient is not finite"
    else:
        return
    found = [f.message for f in diagnose(loss, model) if f.kind in ("nan", "inf")]
    optimizer.zero_grad()
    raise FloatingPointError(
        f"{what} in epoch {place[0]}, batch {place[1]}, so training stopped before that step. "
        + "".join(f"Where it began: {message} " for message in found[:1])
        + checkup.why_it_blew_up(loss)
    )
