"""Sort backward passes and optimizer steps into runs, since one block may train several models."""

import operator
from collections.abc import Callable, Collection, Sequence
from weakref import WeakValueDictionary

from tinygrad_edu.debug.ledger import Account, Cut, Stepper, users_line
from tinygrad_edu.debug.network import PRODUCTS, Gradients, weights_among
from tinygrad_edu.debug.run import Run
from tinygrad_edu.describe.names import op_name, tidy
from tinygrad_edu.engine.graph import topological_order
from tinygrad_edu.engine.hook import unwatched
from tinygrad_edu.engine.reading import birth_of, calls_of, grad_of, op_of, operands_of
from tinygrad_edu.engine.value import Value
from tinygrad_edu.nn.module import Module, Parameter, weights_of
from tinygrad_edu.op import plain
from tinygrad_edu.optim import Newton, Optimizer

MAX_OPEN = 8  # runs, and optimizers. An older one is judged, and forgotten
MAX_CUTS, FIRST_PASSES = 40, 3  # a loop repeats itself, so cuts are looked for at its start only


class Watched(Run):
    """A run, with what the loop has done to its weights."""

    def __init__(self, weights: Sequence[Value]) -> None:
        super().__init__()
        self.line, self.oldest = users_line(), min(map(birth_of, weights))
        self.accounts: list[Account] = []
        self.last_loss = 0  # its birth
        self.accumulated = 0  # passes that added to .grad, unlike those of tg.grad
        self.repeats = 0  # passes with the very same loss as the one before
        self.renewals = 0  # passes with weights that were new in place of old ones
        self.renewed: tuple[str, str] | None = None  # what is new, and where it should be made
        self.in_eval: dict[
            int, int
        ] = {}  # by a model's place in `models`: its updates in eval mode
        self.modes: list[bool] = []  # whether each model was in training mode, in the last pass
        self.first_in_eval = self.unused_passes = 0  # the latter since the last update

    def note_updates(self) -> None:
        """Look which weights were updated since the last pass, by whatever means."""
        is_awaited = self.layers.awaits_update()
        differs = self.layers.written_into(self.weights) if is_awaited and self.steps < 5 else []
        updated = [
            *map(Account.was_updated, self.accounts, differs or [False] * len(self.accounts))
        ]
        if any(updated):
            for i in (i for i, is_training in enumerate(self.modes) if not is_training):
                self.in_eval[i] = self.in_eval.get(i, 0) + 1
                self.first_in_eval = self.first_in_eval or self.steps
            self.unused_passes = 0
        if is_awaited and any(updated):
            with unwatched():
                self.layers.measure_update(self.weights, updated)

    def is_probed_by(self, gradients: Gradients) -> bool:
        """Whether a pass is for the gradient of the input, as in a saliency map or an attack."""
        if not (self.unused_passes and self.models):
            return False
        if self.recent.kind and not any(account.updates for account in self.accounts):
            return False  # it has targets, so perhaps the step was forgotten
        return any(op_of(x) is None and not isinstance(x, Parameter) for x in gradients)

    def note_renewal(self, new: Sequence[Value], gradients: Gradients) -> None:
        parameters = [p for p in new if isinstance(p, Parameter)]
        self.renewals += bool(parameters) or len(new) == len(self.weights)
        if parameters and not self.renewed:
            p = parameters[0]
            user = next(node for node in gradients if any(x is p for x in operands_of(node)))
            modules = [m for m, _ in calls_of(user) if isinstance(m, Module)]
            what, home = f"A Parameter of shape {p.shape}", "before the loop"
            if modules and p in set(weights_of(modules[0])):
                what = f"A {tidy(type(modules.pop(0)).__name__)}"
            if len(new) == len(self.weights):
                what = "The whole model"
            elif modules:
                what += f" in {tidy(type(modules[0]).__name__)}'s forward"
                home = "in __init__, and assign it to self"
            self.renewed = what, home


class Passes:
    def __init__(self, close: Callable[[Watched], None]) -> None:
        self.count, self._close = 0, close
        self.runs: list[Watched] = []  # the latest is last
        self.steppers: list[Stepper] = []
        self.accounts: WeakValueDictionary[int, Account] = WeakValueDictionary()  # by birth
        self.cuts: list[tuple[Cut, bool]] = []  # and whether the loss then had no layer behind it
        self.last_cut: Cut | None = None
        self._cuts_seen = 0

    def backward(
        self, loss: Value, gradients: Gradients, targets: Collection[Value] | None
    ) -> None:
        nodes = gradients if targets is None else topological_order(loss)
        weights = weights_among(nodes)
        self.count += 1
        if targets is not None and (set(targets).isdisjoint(weights) or op_name(loss) == "index"):
            return  # a gradient with respect to a model's input, or a row of a Hessian
        if self.last_cut:
            is_bare = targets is None and not _has_layers(nodes)
            self.cuts, self.last_cut = [*self.cuts, (self.last_cut, is_bare)], None

        run = self._run_for(weights)
        if targets is not None and run.accumulated:
            return  # a measurement beside the training
        run.note_updates()
        if not (run.accounts and all(map(operator.is_, weights, run.weights))):
            weights = self._lined_up(run, weights, gradients)
        for account in run.accounts:
            account.receive(gradients.get(account.leaf), is_added=targets is None)
        run.last_loss = birth_of(loss)
        is_probe = run.is_probed_by(gradients)
        if not is_probe:
            run.accumulated += targets is None
            run.repeats += plain(loss).item() == run.curve.last
            run.see(loss, gradients, weights)
        run.modes = [model.training for model in run.models]
        run.unused_passes += 1

    def _run_for(self, weights: list[Value]) -> Watched:
        oldest = min(map(birth_of, weights))
        for run in reversed(self.runs):
            if run.oldest == oldest and len(run.weights) == len(weights):
                break
        else:
            if not (self.runs and _is_remade(run := self.runs[-1], weights)):
                run = Watched(weights)
                self.runs.append(run)
                if len(self.runs) > MAX_OPEN:
                    self._close(self.runs.pop(0))
        if run is not (last := self.runs[-1]):  # two losses take turns
            if not set(weights).isdisjoint(last.weights):
                run.is_contest = last.is_contest = True
            self.runs = [*(other for other in self.runs if other is not run), run]
        return run

    def _lined_up(self, run: Watched, weights: list[Value], gradients: Gradients) -> list[Value]:
        """The weights in the places that they had in the last pass, each with its account."""
        old, now = set(run.weights), set(weights)
        new = [w for w in weights if w not in old]
        if run.weights:
            if any(birth_of(w) < run.last_loss for w in new):
                run.is_contest = True  # parts that were there before take turns, as two heads do
            elif new:
                run.note_renewal(new, gradients)
            others = iter(new)
            weights = [w if w in now else next(others) for w in run.weights]
        run.accounts = [self.accounts.setdefault(birth_of(w), Account(w)) for w in weights]
        return weights

    def step(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Newton):  # it takes its own gradients, and needs no .grad
            stepper = next((s for s in self.steppers if s.optimizer is optimizer), None)
            (stepper or self._new_stepper(optimizer)).step()
        if self.runs:
            run = self.runs[-1]
            if run.optimizer and run.optimizer.params[0] is not optimizer.params[0]:
                run.is_contest = True  # one loss may still serve both, but there is no telling
            run.note_step(optimizer)

    def _new_stepper(self, optimizer: Optimizer) -> Stepper:
        params, rate, predecessors = optimizer.params, optimizer.lr, 0
        for old in list(self.steppers):
            is_same = type(old.optimizer) is type(optimizer) and old.rate == rate
            if is_same and set(old.optimizer.params) == set(params) and not optimizer._steps:
                predecessors = old.predecessors + 1
                self.steppers = [s for s in self.steppers if s is not old]
        new = Stepper(optimizer, users_line(), rate, predecessors, waiting=list(params))
        self.steppers = [*self.steppers[1 - MAX_OPEN :], new]
        return new

    def take(self, value: Value, how: str) -> None:
        if self.count < FIRST_PASSES and self._cuts_seen < MAX_CUTS and grad_of(value) is None:
            self._cuts_seen += 1
            nodes = topological_order(value)
            behind = {birth_of(w): w for w in weights_among(nodes)}
            self.last_cut = Cut(how, users_line(), behind, _has_layers(nodes))


def _has_layers(nodes: Collection[Value]) -> bool:
    """Whether it is more than a function of the weights alone."""
    return any(
        (name := op_name(node)) in PRODUCTS
        or name in ("add_all", "index")
        or (
            name == "multiply"
            and any(getattr(x, "ndim", 0) and not isinstance(x, Value) for x in operands_of(node))
        )
        for node in nodes
    )


def _is_remade(run: Watched, weights: list[Value]) -> bool:
    """Whether these take the place of the run's weights, as they did in each step so far."""
    is_all_new = run.renewals == run.steps - 1 and set(weights).isdisjoint(run.weights)
    return is_all_new and [w.shape for w in weights] == [w.shape for w in run.weights]
