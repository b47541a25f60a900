"""What `fit` says unasked: a fault in its first batch, or why its loss has not fallen.

It looks at the first step, and at the last few if the loss is still high. The rest cost nothing.
"""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tinygrad_edu import mistakes
from tinygrad_edu.debug import progress_checks
from tinygrad_edu.debug.findings import causes_first
from tinygrad_edu.debug.ledger import users_line
from tinygrad_edu.debug.loop_checks import cut_at
from tinygrad_edu.debug.network import weights_among
from tinygrad_edu.debug.progress_checks import NO_BETTER
from tinygrad_edu.debug.run import SOME_STEPS, UNTRAINED, Run, highest_rate
from tinygrad_edu.engine.graph import N, Node, topological_order
from tinygrad_edu.engine.hook import Tool, active, unwatched
from tinygrad_edu.engine.value import Value
from tinygrad_edu.op import Tensor, plain
from tinygrad_edu.optim import Optimizer

ENOUGH_STEPS = 20
_BLOWN_UP = 1e6  # a healthy graph seldom holds a larger number
# How many of the last steps are looked at, and after how many others at least. A longer run is
# compared with guessing, and that takes more rows.
_LAST_STEPS: dict[float, int] = {8: 12, 25: 25}
# These are wrong however the training goes. The other kinds count only if the loss stays high.
_ALMOST_SURE = (
    *("broadcast", "wrong-axis", "applied-twice", "not-log-probabilities", "out-of-range"),
    *("mixed-samples", "copied-units"),
)
_WATCH = "To see more, train inside `with tg.watch() as findings:`, and print findings."


class _Listener(Tool):
    """Keeps one step's gradients, and where numbers last left its graph."""

    gradients: Any = None
    cut: tuple[str, str] | None = None

    def backpropagate(
        self, output: N, seed: Tensor, targets: Collection[N] | None = None
    ) -> dict[N, Tensor]:
        self.gradients = gradients = super().backpropagate(output, seed, targets)
        return gradients

    def take(self, node: Node, how: str) -> None:
        self.cut = how, users_line()
        super().take(node, how)


class Checkup:
    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer, self._run = optimizer, Run(stride=1)
        self._is_new = not optimizer._steps  # so that a loop of short fits pays only once
        self._warnings = mistakes.count
        self._listener: _Listener | None = None
        self._looks_at_the_end = False

    def wants(self, steps_left: float) -> bool:
        """Whether the next step is to be looked at. `steps_left` counts that one too."""
        run = self._run
        if not run.steps:
            return self._is_new
        if run.steps >= _LAST_STEPS.get(steps_left, math.inf) and self._may_speak():
            guess = (run.recent.baseline() or math.inf) / (run.first_error or math.nan)
            start = min(run.curve.first * (guess if guess < 1 else 1), run.curve.quarter(0))
            self._looks_at_the_end = not run.curve.quarter(3) < UNTRAINED * start
        return self._looks_at_the_end

    @contextmanager
    def looking(self) -> Iterator[None]:
        """Around one step. Like any tool, it makes a compiled step run eagerly."""
        self._listener = listener = _Listener(active.hook)
        try:
            active.hook = listener
            yield
        finally:
            active.hook, self._listener = listener.outer, None
        run, held = self._run, set(self._optimizer.params)
        with unwatched():
            run.layers.measure_update(run.weights, [w in held for w in run.weights])

    def see(self, loss: Value) -> None:
        """Between the backward pass and the update."""
        if self._listener is None:
            return
        run = self._run
        run.see(
            loss, self._listener.gradients, run.weights or weights_among(topological_order(loss))
        )
        run.note_step(self._optimizer)
        self._listener.gradients = None
        if run.steps == 1 and self._may_speak():
            for finding in causes_first(f for f in run.design if f.kind in _ALMOST_SURE)[:1]:
                mistakes.warn(finding.message)

    def pass_over(self, loss: float) -> None:
        if self._is_new:
            self._run.curve.add(loss)

    def where_cut(self) -> str:
        if self._listener and self._listener.cut:
            return cut_at(*self._listener.cut).message
        return "Compute it from the model's raw output, with no .data, .item(), argmax or round."

    def why_it_blew_up(self, loss: Value) -> str:
        if not self._optimizer._steps:
            return (
                "No step has been taken with this optimizer, so its learning rate is not the "
                "cause. If earlier training spoiled the weights, make the model anew."
            )
        rate = highest_rate(self._optimizer)
        unscaled = (f.message for f in self._run.design if f.kind == "unscaled-input")
        usual = f"Most likely lr={rate:g} is too large, or the inputs need scaling."
        numbers = (np.abs(plain(node)) for node in topological_order(loss))
        if not any(np.any((x > _BLOWN_UP) & (x < np.inf)) for x in numbers):
            usual = f"A rate that is too large can also lead there, and yours is lr={rate:g}."
        return " ".join([usual, *unscaled])

    def finish(self) -> None:
        with unwatched():
            why = self._why_stuck() if self._run.steps >= ENOUGH_STEPS else None
        if why and self._may_speak():
            mistakes.warn(why)

    def _why_stuck(self) -> str | None:
        run, curve = self._run, self._run.curve
        level, kept = run.level(), curve.quarter(3) / (curve.quarter(0) or math.nan)
        if level is None:  # there is no telling what guessing would cost
            is_stuck = kept > UNTRAINED and curve.quarter(3) > 0
        else:
            is_stuck = level > 1.5 or (level >= NO_BETTER and (kept > 0.9 or run.is_flat()))
        if not is_stuck or run.first_rate == highest_rate(self._optimizer) == 0:
            return None  # nobody writes a rate of 0 by mistake
        seen = f"The model has not learned: after {run.steps:,} steps its loss is still "
        seen += f"{curve.quarter(3):.3g}."
        if self._looks_at_the_end:
            for finding in progress_checks.verdict(run, list(progress_checks.of_the_graph(run))):
                if finding.kind in ("guessing", "stuck"):  # these say what was seen themselves
                    return f"{finding.message} {_WATCH}"
                return f"{seen} The most likely cause: {finding.message} {_WATCH}"
        if not (level and run.steps >= SOME_STEPS and kept > 0.99):
            return None
        pairing = run.recent.pairing() if level < 1.5 else None
        return None if pairing and pairing.is_noisy else f"{seen} {_WATCH}"

    def _may_speak(self) -> bool:
        """One warning is enough: a second would most often be a symptom of the first."""
        return mistakes.count == self._warnings
