"""Decide at each call whether to run a program, to trace, or to give up and stay eager."""

import threading
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from tinygrad_edu import checks
from tinygrad_edu.compiler import lines
from tinygrad_edu.compiler.arguments import taken_apart
from tinygrad_edu.compiler.cases import Case, untrace
from tinygrad_edu.compiler.survey import Survey, can_change
from tinygrad_edu.compiler.tracing import Trace
from tinygrad_edu.engine.hook import NO_TOOL, active
from tinygrad_edu.engine.value import Value
from tinygrad_edu.mistakes import warn
from tinygrad_edu.trees import Tree, flatten, unflatten

MAX_KEPT = 16  # traces
CHECKS = (1, 32, 256)  # calls from one comparison with an eager run to the next
MAX_WASTED = 48  # traces
PAYBACK = 8  # compiled calls, which make up for one wasted trace
_OF_TRACES = ("_survey", "_cases", "_last", "_ready", "_lock")


class Compiled:
    """Calls `function`, which may read the `roots` and change their arrays."""

    _may_change_weights = False

    def __init__(self, function: Callable[..., Any], roots: dict[str, Any], backend: str) -> None:
        checks.one_of("backend", backend, ("auto", "numpy", "numba"))
        if backend == "numba" and not find_spec("numba"):
            raise ImportError('backend="numba" needs Numba. Run pip install numba, or use "auto".')
        self._is_native = backend != "numpy" and bool(find_spec("numba"))
        self._function, self._roots = function, roots
        self._counters: set[str] = set()
        self._start()

    def _start(self) -> None:
        self._survey: Survey | None = None
        self._cases: list[Case] = []  # the latest first
        self._last: Case | None = None
        self._ready: Case | None = None
        self._calls = self._unsettled = self._wasted = 0
        self._why_eager = ""
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        """A copy traces anew."""
        return {name: vars(self)[name] for name in vars(self).keys() - _OF_TRACES}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self._start()

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tree:
        if self._why_eager or active.hook is not NO_TOOL:  # a tool wants to see each op
            return self._eagerly(args, kwargs)
        with self._lock:
            self._calls += 1
            survey, inputs = self._state()
            leaves, call = taken_apart(args, kwargs, survey)
            for case in self._cases:
                if self._calls >= case.due or case.state is not survey.key or case.call != call:
                    continue
                try:
                    if case is not self._ready:
                        self._make_ready(case)
                    if case.chances and case.checks > 1:
                        return self._confirm(case, inputs, leaves, args, kwargs)
                    result = case.run(survey, inputs, leaves)
                    self._last, self._wasted = case, max(self._wasted - 1, 0)
                    return result
                except lines.Miss:
                    if self._why_eager:
                        return self._eagerly(args, kwargs)
                    survey, inputs = self._state()
            return self._trace(survey, inputs, (args, kwargs), call)

    def _eagerly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tree:
        leaves, structure = flatten(self._function(*args, **kwargs))
        return unflatten(structure, [x.data.copy() if isinstance(x, Value) else x for x in leaves])

    def _confirm(self, case: Case, inputs: list[Any], leaves: Any, args: Any, kwargs: Any) -> Tree:
        """All traces can go the same wrong way, so each program meets a run with real arrays."""
        found = case.rehearse(inputs, leaves)
        inputs.clear()  # which would keep the old state alive
        self._make_ready(None)
        result = self._eagerly(args, kwargs)
        is_right = case.agrees(found, result)
        case.chances = 0 if is_right else case.chances - 1
        if not (is_right or case.chances):
            self._give_up(
                "its program's results differ from eager ones, so the calls so far may be wrong. "
                "If it tests type(x) or `x is y`, use isinstance or a flag"
            )
        return result

    def _state(self) -> tuple[Survey, list[Any]]:
        while self._survey is None or (inputs := self._survey.read()) is None:
            self._survey = self._surveyed()
            alike = (case.state for case in self._cases if case.state == self._survey.key)
            self._survey.key = next(alike, self._survey.key)  # so that `is` can compare them
        return self._survey, inputs

    def _surveyed(self) -> Survey:
        return Survey(self._roots, self._counters)

    def _make_ready(self, case: Case | None) -> None:
        """Only one program holds memory at a time, and none does during an eager run."""
        old, self._ready = self._ready, None
        if old:
            old.program.release()
        if case:
            try:
                case.build(self._is_native)
            except OSError:
                raise  # the folder of loops, which the user can mend
            except Exception as error:
                self._give_up(f"the compiler failed on it with {error!r}")
                raise lines.Miss from error
            case.program.prepare()
            self._cases.sort(key=lambda other: other is not case)
        self._ready = case

    # Tracing

    def _trace(self, survey: Survey, inputs: list[Any], arguments: Tree, call: Any) -> Tree:
        self._make_ready(None)
        trace = Trace(survey.layers)
        self._survey, case = None, Case(call, survey.key)
        function = partial(self._traced, trace)
        after, result = case.take(trace, function, survey, self._surveyed, inputs, arguments)
        if not self._may_change_weights and any(after.places[i].is_weight for i in case.changes):
            trace.failure = "it changes a weight. For that, use tg.compile_step"
        survivor = trace.survivor()
        strangers = [x for ref in trace.strangers.values() if (x := ref()) is not None]
        strangers += [x for x in flatten(arguments)[0] if can_change(x) and not after.has(x)]
        self._last = case
        is_first = not any(old.state is case.state and old.call == call for old in self._cases)
        if trace.failure:
            self._give_up(trace.failure)
        elif survivor is not None and strangers and is_first:  # as in their batch norm
            self._meet(strangers)
        elif survivor is not None:
            self._give_up(f"it stores the result of {_place(trace.origins[survivor])} for later")
        elif not trace.flaw and self._is_known(case):
            self._survey = None if self._why_eager else after.succeed(survey)
        elif strangers:
            self._meet(strangers)
        elif after.key != survey.key:
            self._unsettle(survey.key, after.key)
        elif not trace.flaw:
            self._keep(case)
        else:
            self._waste(trace.flaw)
        return result

    def _meet(self, strangers: list[Any]) -> None:
        """Such as a model in a closure. From now on they are surveyed too."""
        known = len(self._roots)
        self._roots |= {f"outer{known + i}": x for i, x in enumerate(strangers)}
        untrace([], self._surveyed, {})
        self._waste("it meets new Values, modules or objects at each call")

    def _traced(self, trace: Trace, args: Any, kwargs: Any) -> Tree:
        return self._function(*args, **kwargs)

    def _is_known(self, new: Case) -> bool:
        """A trace that takes the branches of an older one must equal it, to the last constant."""
        for case in self._cases:
            if case.state is not new.state or case.call != new.call:
                continue
            if case.signature == new.signature:
                if self._calls < case.due:
                    self._waste("its program keeps meeting numbers that are too large")
                case.checks += 1
                case.due = self._calls + CHECKS[min(case.checks, len(CHECKS) - 1)]
                self._last = None if self._why_eager else case
                return True
            pairs = enumerate(zip(case.signature, new.signature, strict=False))
            at, old, now = next((i, old, now) for i, (old, now) in pairs if old != now)
            if not (old[0] is now[0] and old[0] in lines.GUARDS and old[1][:-1] == now[1][:-1]):
                self._give_up(
                    f"the code at {_place(new.origins[min(at, len(new.origins) - 1)])} depends on "
                    "Python state that has changed, such as a global, a closure's variable or your "
                    "own random generator. Calls since the last comparison used its old value. "
                    "Make it an argument, or an attribute of the model"
                )
                return True
        return False

    def _keep(self, new: Case) -> None:
        new.due, self._unsettled = self._calls + CHECKS[0], 0
        changed = _changed(self._cases[0].state, new.state) if self._cases else []
        self._cases = [new, *self._cases[: MAX_KEPT - 1]]
        calls = zip(new.origins, new.listing.lines, strict=True)
        branches = [f", as at {_place(at)}" for at, x in calls if x.function in lines.GUARDS[:2]]
        where = [f", as does {path}" for path in changed[:1]] or branches[-1:]
        self._waste("its shapes, settings or branches keep changing" + "".join(where))

    def _unsettle(self, before: dict[str, Any], after: dict[str, Any]) -> None:
        """The call has changed what it took for granted. A first step does, by making its state."""
        changed = _changed(before, after)
        for path in changed:
            kinds = [key[0] for key in (before.get(path), after.get(path)) if type(key) is tuple]
            if kinds in ([int, int], [float, float]):
                self._counters.add(path)
        what = "the set of weights that learn" if "._bundle" in changed[0] else changed[0]
        self._unsettled += 1
        if self._unsettled > 2:
            self._give_up(f"it changes {what} at each call")
        self._waste(f"{what} keeps changing")

    def _waste(self, why: str) -> None:
        self._wasted += PAYBACK
        if self._wasted > MAX_WASTED * PAYBACK and not self._why_eager:
            self._give_up(why)

    def _give_up(self, why: str) -> None:
        self._why_eager, self._cases, self._last, self._survey = why, [], None, None
        warn(f"This cannot be compiled, so it runs eagerly from now on: {why}.")

    def _source(self, name: str, parameters: list[str]) -> str:
        if self._last is None:
            why = "call it first, outside of tg.watch and tg.detect_anomaly"
            why = f"it runs eagerly, since {self._why_eager}" if self._why_eager else why
            raise RuntimeError(f"There is no program: {why}.")
        return self._last.source(name, parameters)


def _changed(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [path for path in before | after if before.get(path) != after.get(path)]


def _place(origin: tuple[str, int]) -> str:
    return f"{origin[0]}:{origin[1]}"
