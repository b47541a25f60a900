"""A run: the backward passes through one set of weights. It keeps numbers, and never a graph."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tinygrad_edu.debug.diagnosis import faults_of_design, faults_of_state
from tinygrad_edu.debug.findings import Finding
from tinygrad_edu.debug.network import Gradients, Network, in_order_of_use
from tinygrad_edu.debug.objective import objective_of
from tinygrad_edu.debug.record import MAX_SAMPLES, Curve, Layers, Recent
from tinygrad_edu.describe.names import Names
from tinygrad_edu.describe.nonfinite import is_finite
from tinygrad_edu.engine.graph import topological_order
from tinygrad_edu.engine.hook import unwatched
from tinygrad_edu.engine.reading import calls_of
from tinygrad_edu.engine.value import Value
from tinygrad_edu.mistakes import users_frame
from tinygrad_edu.nn.members import parameters_of
from tinygrad_edu.nn.module import Module
from tinygrad_edu.op import plain
from tinygrad_edu.optim import Optimizer

LEARNED, POOR, UNTRAINED = 0.1, 0.3, 0.75  # of the error of guessing
SOME_STEPS = 50


class Run:
    """Every pass gives its loss. Now and then one is measured, and more seldom one is diagnosed."""

    def __init__(self, stride: int = 13) -> None:
        self.curve, self.layers, self.recent = Curve(), Layers(), Recent()
        self.weights: Sequence[Value] = ()
        self.in_order_of_use: list[Value] = []
        self.models: list[Module] = []
        self.optimizer: Optimizer | None = None
        self.first_rate = math.nan
        self.design: list[Finding] = []  # from the first pass
        self.state: list[Finding] = []  # from the latest that was diagnosed
        self.first_error = math.nan
        self.broke_at: int | None = None  # the first step with a NaN or inf
        self.is_contest = False  # then the loss need not fall, as in a GAN
        self._scales: list[float] = []  # the loss over the error, in the first samples
        self._stride, self._next_sample, self._next_diagnosis = stride, 1, 1

    @property
    def steps(self) -> int:
        return self.curve.count

    def see(self, loss: Value, gradients: Gradients, weights: Sequence[Value]) -> None:
        self.weights = weights
        self.curve.add(number := plain(loss).item())
        if self.broke_at:
            return
        reached = (g for w in weights if (g := gradients.get(w)) is not None)
        if not (math.isfinite(number) and all(map(is_finite, reached))):
            self.broke_at = self._next_sample = self._next_diagnosis = self.steps
        if self.steps >= self._next_sample:
            with unwatched():
                known = {node: g for node, g in gradients.items() if g is not None}
                self._sample(Network(topological_order(loss), known))

    def note_step(self, optimizer: Optimizer) -> None:
        """`optimizer` is about to use the gradients of the last pass."""
        if self.optimizer is None:
            self.optimizer, self.first_rate = optimizer, highest_rate(optimizer)
        if self.layers.awaits_update():
            self.layers.samples[-1].rate = highest_rate(optimizer)

    def _sample(self, network: Network) -> None:
        step, objective = self.steps, objective_of(network)
        if objective and objective.is_even and not self.broke_at:
            self.recent.add(step, objective, network)
            if len(self._scales) < 5 and (error := objective.errors().mean()) > 0:
                self._scales.append(self.curve.last / error)
        if step == 1:
            self.models = _models_in(network)
            self.in_order_of_use = in_order_of_use(network.nodes)
            self.first_error = self.recent.error() if self.recent.kind else math.nan
            names = self.names()
            self.layers.label(network, self.weights, names)
            self.design = self._stamped(faults_of_design(network, objective, names))
        self.layers.measure(step, network, self.weights)

        if step >= self._next_diagnosis:
            self._next_diagnosis = max(2 * step, 25)
            is_wanted = self.broke_at or not self.is_below(LEARNED)
            self.state = self._stamped(faults_of_state(network, self.names()) if is_wanted else ())
        if len(self.layers.samples) > MAX_SAMPLES:
            del self.layers.samples[3:-1:2]
            self._stride = 2 * self._stride + 1  # odd, so as not to keep time with a cycle of two
        self._next_sample = step + min(2 * step - 1, self._stride)
        if step >= SOME_STEPS and self.recent.has_room() and (self.level() or 0) >= UNTRAINED:
            # It takes many rows to tell a noisy task from one with nothing to learn.
            self._next_sample = min(self._next_sample, step + 3)

    def _stamped(self, findings: Iterable[Finding]) -> list[Finding]:
        """A kind that was there at the last look keeps the step at which it was first seen."""
        since = {finding.kind: finding.step for finding in self.state}
        return [replace(f, step=since.get(f.kind, self.steps)) for f in findings]

    def names(self) -> Names:
        return names_for(self.models)

    def level(self) -> float | None:
        """The recent error, as a share of the error of guessing."""
        baseline = None if self.is_contest else self.recent.baseline(lately=True)
        return self.recent.error() / baseline if baseline else None

    def guessing_loss(self) -> float | None:
        """What guessing would cost, if the loss is a multiple of the error."""
        baseline = self.recent.baseline() if len(self._scales) > 1 else None
        if baseline and max(self._scales) < 1.1 * min(self._scales):
            return baseline * self._scales[0]
        return None

    def is_below(self, share: float) -> bool:
        """Whether the error is below that share of guessing's, or else of the first loss."""
        if (level := self.level()) is not None:
            return level < share
        return self.curve.quarter(3) < share * self.curve.first

    def is_flat(self, within: float = 0.02) -> bool:
        """Whether the loss has stopped falling."""
        before, now = self.curve.quarter(2), self.curve.quarter(3)
        return now >= before - within * abs(before)

    def is_warming_up(self) -> bool:
        return self.optimizer is not None and highest_rate(self.optimizer) > self.first_rate

    def rate(self, step: int) -> str:
        """The optimizer and its rate at a measured step, as they would be written."""
        rate = next(sample.rate for sample in self.layers.samples if sample.step == step)
        if self.optimizer is None or math.isnan(rate):
            return "the learning rate"
        return f"{type(self.optimizer).__name__}'s lr={rate:g}"


def highest_rate(optimizer: Optimizer) -> float:
    """Of all its groups. `optimizer.lr` is only the first group's."""
    return max(optimizer._for(group).lr for group in optimizer._groups)


def _models_in(network: Network) -> list[Module]:
    """The outermost modules that ran, leaving out those with no parameters."""
    found: dict[int, Module] = {}
    for node in network.steps:
        if modules := [call[0] for call in calls_of(node) if isinstance(call[0], Module)]:
            found[id(modules[-1])] = modules[-1]
    return [module for module in found.values() if parameters_of(module)]


def names_for(models: Sequence[Module]) -> Names:
    """Only global variables give names: to read a frame's locals would keep its graph alive."""
    variables = users_frame()[0].f_globals
    if len(models) < 2:
        return Names(models[0] if models else None, [variables])
    inside = {p for model in models for _, p in parameters_of(model)}
    for whole in list(variables.values()):  # its parts may have been called one by one
        if issubclass(type(whole), Module) and inside <= {p for _, p in parameters_of(whole)}:
            return Names(whole, [variables])
    holder, given = Module(), {id(x): name for name, x in list(variables.items())}
    for i, model in enumerate(models, start=1):
        name = given.get(id(model), "_")
        vars(holder)[f"part{i}" if name.startswith("_") else name] = model
    return Names(holder, [variables])
