"""`watch`: look on while a model trains, and say why it doesn't learn."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from numpy import ndarray

from tinygrad_edu.debug import loop_checks, progress_checks
from tinygrad_edu.debug.findings import KINDS, Finding, Findings, causes_first
from tinygrad_edu.debug.mode_checks import Modes, trained_in_eval
from tinygrad_edu.debug.passes import Passes, Watched
from tinygrad_edu.debug.record import Curve, Sample
from tinygrad_edu.engine.graph import N, Node
from tinygrad_edu.engine.hook import Hook, Tool, active, unwatched
from tinygrad_edu.engine.mode import mode
from tinygrad_edu.engine.reading import op_of
from tinygrad_edu.engine.value import Value
from tinygrad_edu.op import Op, Tensor, plain
from tinygrad_edu.ops.arithmetic import multiply
from tinygrad_edu.ops.nn.batch_norm import batch_norm
from tinygrad_edu.ops.registry import op_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# To add a check, write a function that yields findings, list it here, and put its kind in KINDS.
_OF_THE_BLOCK = (loop_checks.cut, loop_checks.idle_optimizer, loop_checks.optimizer_made_anew)
_OF_THE_LOOP = (
    loop_checks.not_in_optimizer,
    loop_checks.made_anew,
    loop_checks.no_zero_grad,
    loop_checks.no_step,
)
_STOPS_ALL = KINDS[: KINDS.index("no-step") + 1]  # then nothing can be told from the loss
_JUMPS = op_names("sign floor ceil rint trunc greater greater_equal less less_equal")


class Report(Findings):
    """The findings of `watch`, with the measurements behind them."""

    def __init__(self) -> None:
        self._curve = Curve()
        self._samples: list[Sample] = []
        self._guess: float | None = None
        self._why_empty = "Still watching. The findings come when the block ends."

    def _if_empty(self) -> str:
        return self._why_empty or super()._if_empty()

    def plot(self) -> "Figure":
        """A matplotlib figure of the loss and of each layer over the steps, with the findings."""
        from tinygrad_edu.debug.picture import draw  # matplotlib is slow to load

        return draw(self._curve, self._samples, self._guess, self)


@contextmanager
def watch() -> Iterator[Report]:
    """Observe the training in a block, and find out why it doesn't learn. No result is changed.

    When the block ends, the list has findings like those of `diagnose`, the most likely cause
    first, and its `.plot()` draws each layer over the steps. If the block ends in an error, they
    are also added to that error as a note.

    >>> w = Value(1.0)
    >>> with watch() as findings:
    ...     for step in range(10):
    ...         ((w - 3) ** 2).backward()
    ...         w.data -= 0.1 * w.grad
    >>> [finding.kind for finding in findings]
    ['no-zero-grad']
    """
    watcher, failure = _Watcher(active.hook), None
    try:
        active.hook = watcher
        yield watcher.report
    except BaseException as error:
        failure = error
        raise
    finally:
        active.hook = watcher.outer
        with unwatched():
            watcher.finish(failure)
        if failure is not None and watcher.report:
            failure.add_note(f"tg.watch() found:\n{watcher.report}")
        failure = None  # or it and this frame would keep each other alive


class _Watcher(Tool):
    def __init__(self, outer: Hook) -> None:
        super().__init__(outer)
        self.report = Report()
        self._passes, self._modes = Passes(self._close), Modes()
        self._found: dict[str, Finding] = {}  # the first of each kind

    def record(self, kind: type[N], op: Op, operands: tuple[object, ...]) -> N:
        if op is multiply:
            if type(operands[1]) is ndarray and mode.call:
                self._modes.multiplied(operands[1])
        elif op.name == batch_norm.name:
            self._modes.normalised()
        elif op.name in _JUMPS and isinstance(x := operands[0], Value) and op_of(x):
            self._passes.take(x, "a comparison" if op.name[0] in "gl" else op.name)
        return self.outer.record(kind, op, operands)

    def backpropagate(
        self, output: N, seed: Tensor, targets: Collection[N] | None = None
    ) -> dict[N, Tensor]:
        gradients: Any = self.outer.backpropagate(output, seed, targets)
        # A recorded pass is part of some loss, and one from many numbers is not of a loss at all.
        if isinstance(output, Value) and not isinstance(seed, Node) and plain(output).size == 1:
            self._passes.backward(output, gradients, targets)  # type: ignore[arg-type]
        else:
            self._passes.count += 1
        run = self._passes.runs[-1] if self._passes.runs else None
        self._modes.backward(gradients, run.models if run else (), run.steps if run else 0)
        return gradients  # type: ignore[no-any-return]

    def step(self, optimizer: Any) -> None:
        self._passes.step(optimizer)
        super().step(optimizer)

    def take(self, node: Node, how: str) -> None:
        if isinstance(node, Value):
            self._passes.take(node, how)
        super().take(node, how)

    def _close(self, run: Watched) -> None:
        with unwatched():
            run.note_updates()
            found = [finding for check in _OF_THE_LOOP for finding in check(run)]
            found += trained_in_eval(run, self._modes.droppers)
            found += progress_checks.of_the_graph(run)
            is_stopped = any(f.kind in _STOPS_ALL for f in [*self._found.values(), *found])
            has_moved = any(account.updates for account in run.accounts)
            if has_moved and not (is_stopped or run.is_contest or run.renewals):
                found = progress_checks.verdict(run, found)
        self._add(found)
        if run.steps >= self.report._curve.count:  # the longest run is the one that is drawn
            self.report._curve, self.report._samples = run.curve, run.layers.samples
            self.report._guess = run.guessing_loss()

    def _add(self, findings: Sequence[Finding]) -> None:
        for finding in findings:
            self._found.setdefault(finding.kind, finding)

    def finish(self, error: BaseException | None) -> None:
        passes = self._passes
        for run in passes.runs:
            run.note_updates()
        if passes.last_cut and isinstance(error, Exception) and _is_about_a_cut(error):
            self._add([loop_checks.cut_at(passes.last_cut.how, passes.last_cut.line)])
        self._add([finding for check in _OF_THE_BLOCK for finding in check(passes)])
        for run in passes.runs:
            self._close(run)
        if not self._found.keys() & {"cut", "not-in-optimizer", "made-anew"}:
            self._add(list(loop_checks.unreached(passes)))
        self._modes.finish(passes.runs[-1].steps if passes.runs else 0, is_complete=error is None)
        self._add([self._modes.found] if self._modes.found else [])
        if self._found.keys() & {"cut", "no-backward", "call-order", "not-in-optimizer"}:
            self._found.pop("no-step", None)  # there was a step, but it had nothing to work with
        self.report[:] = causes_first(self._found.values())
        if self.report._curve.count:
            self.report._why_empty = ""
        elif passes.count:
            self.report._why_empty = (
                "No backward pass went from one number, a loss, to the weights, as loss.backward() "
                "does. So there was nothing to judge."
            )
        else:
            self.report._why_empty = "No backward pass was seen."


def _is_about_a_cut(error: Exception) -> bool:
    """A loss that is no Value has no `backward`, and one that is untracked refuses it."""
    signs = "no attribute 'backward'", "no graph to go back through", "must give a Value"
    return any(sign in str(error) for sign in signs)
