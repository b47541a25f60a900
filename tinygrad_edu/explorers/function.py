"""`tg.explore`: a function's graph, which follows a slider for each input."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tinygrad_edu.convert import Array
from tinygrad_edu.describe.names import tidy
from tinygrad_edu.describe.nonfinite import backward_faults, forward_faults
from tinygrad_edu.engine.mode import recording
from tinygrad_edu.engine.value import Value
from tinygrad_edu.explorers.charts import Axis, Chart, usual
from tinygrad_edu.explorers.explorer import Explorer, Json, described
from tinygrad_edu.explorers.live_graph import LiveGraph
from tinygrad_edu.explorers.naming import LocalNames
from tinygrad_edu.explorers.sliders import Refused, Slider, by_ratio, evenly
from tinygrad_edu.explorers.terrain import heights
from tinygrad_edu.viz.derivation import Derivation, Term
from tinygrad_edu.viz.styles import TEXT

_RATE = "step rate"  # with a space, so that it is no input's name
_SAMPLES = 121  # along the plot


def explore(f: Callable[..., Any], /, **inputs: float | tuple[float, float]) -> Explorer:
    """A live drawing of `f` for a notebook, with a slider for each input.

    An input is a number to start from, or the slider's `(low, high)`. `f` gets each as a Value,
    by name, and gives one number. No `.grad` is changed.

        tg.explore(lambda w, x, b: np.tanh(w * x + b), w=0.5, x=(-2, 2), b=0)
    """
    return FunctionExplorer(f, inputs)


class _Evaluation(NamedTuple):
    derivation: Derivation
    terms: dict[str, Term | None]  # None for an input that the output doesn't depend on

    @property
    def output(self) -> float:
        return float(self.derivation.output.data.item())

    def slope(self, name: str) -> float:
        term = self.terms[name]
        return 0.0 if term is None or term.gradient is None else float(term.gradient)


class FunctionExplorer(Explorer):
    def __init__(self, f: Callable[..., Any], inputs: Mapping[str, Any]) -> None:
        self._f, self._positional = f, _positional(f, list(inputs))
        self._inputs = {name: _slider(name, given) for name, given in inputs.items()}
        self._rate = Slider("rate", 0.1, by_ratio(0.1))
        self._chosen = next(iter(inputs))
        self._graph = LiveGraph()
        self._name = "out"  # of the output, when it was last seen
        self._heights: Axis | None = None  # the plot's, in the last frame
        self._news = ""  # of a step, for the next frame
        super().__init__()

    def _slider(self, name: str) -> Slider:
        return self._rate if name == _RATE else self._inputs[name]

    def _act(self, action: str, message: Mapping[str, Any]) -> None:
        if action == "choose" and message["name"] in self._inputs:
            self._chosen, self._heights = message["name"], None
        elif action == "downhill":
            self._step_downhill()
        elif action == "reset":
            self._heights = None
            for slider in [*self._inputs.values(), self._rate]:
                slider.reset()
        else:
            super()._act(action, message)

    def _call(self, values: Mapping[str, Value]) -> Any:
        named = {name: x for name, x in values.items() if name not in self._positional}
        return self._f(*(values[name] for name in self._positional), **named)

    def _values(self) -> dict[str, Value]:
        return {name: Value(slider.value, label=name) for name, slider in self._inputs.items()}

    @recording(True)
    def _evaluate(self) -> _Evaluation:
        values, names = self._values(), LocalNames()
        output = names.run(lambda: self._call(values))
        if isinstance(output, Real | np.ndarray | np.bool_):  # as from `x if x > 0 else 0`
            output = Value(np.asarray(output), requires_grad=False)
        if not isinstance(output, Value):
            raise TypeError(f"f must return a number, but gave {output!r:.60}.")
        if output.size != 1:
            raise ValueError(f"f must give one number, not shape {output.shape}. Use .sum().")
        if inspect.isfunction(self._f) and not str(self._f.__module__).startswith("tinygrad_edu."):
            names.suggest(output, self._f.__name__)
        derivation = Derivation(output, names)
        return _Evaluation(derivation, {name: derivation.term_of(x) for name, x in values.items()})

    def _step_downhill(self) -> None:
        try:
            here = self._evaluate()
        except Exception as error:
            raise Refused(f"There is no gradient to follow here. {described(error)}") from error
        rate, sliders = self._rate.value, self._inputs
        goals = {name: slider.value - rate * here.slope(name) for name, slider in sliders.items()}
        if not np.isfinite([here.output, *goals.values()]).all():
            raise Refused("The output or a gradient is not finite here. Move a slider first.")
        for name, slider in sliders.items():
            slider.value = min(max(goals[name], slider.low), slider.high)
        self._news = f"Each input moved by {-rate:g} × its grad."
        if held := [tidy(name) for name in goals if sliders[name].value != goals[name]]:
            self._news += f" The end of its slider stopped {' and '.join(held)}."
        self._news += f" Before the step, {self._name} was {TEXT.number(here.output)}."

    def _frame(self) -> Json:
        news, self._news = self._news, ""
        here = None
        try:
            here = self._evaluate()
        except Exception as raised:
            error, graph, sentence = described(raised), self._graph.blank(), ""
        else:
            self._name, error = here.derivation.output.name, _fault(here.derivation)
            graph = self._graph.shown(here.derivation, here.terms[self._chosen], self._room)
            sentence = self._sentence(here)
        return {
            "explorer": "function",
            "inputs": [
                slider.shown(name) | {"grad": TEXT.number(here.slope(name)) if here else "?"}
                for name, slider in self._inputs.items()
            ],
            "rate": self._rate.shown(_RATE),
            "chosen": self._chosen,
            "output": f"{self._name} = {TEXT.number(here.output) if here else '?'}",
            "sentence": f"{news} {'' if news or error else sentence}".strip(),
            "error": error,
            "graph": graph,
            "plot": self._plot(here),
        }

    def _sentence(self, here: _Evaluation) -> str:
        slider, slope = self._inputs[self._chosen], here.slope(self._chosen)
        if here.terms[self._chosen] is None:
            return f"No path in the graph leads from {slider.label} to {self._name} here."
        nudge = 10.0 ** math.floor(math.log10((slider.high - slider.low) / 200))
        (change,) = self._outputs_at([slider.value + nudge]) - here.output
        return (
            f"The tangent's slope is {TEXT.derivative(self._name, slider.label)} = "
            f"{TEXT.number(slope)}. Raise {slider.label} by {nudge:g}, and {self._name} "
            f"{_effect(slope * nudge, change, nudge)}."
        )

    def _outputs_at(self, xs: Iterable[float]) -> Array:
        return heights(lambda x: self._call(self._values() | {self._chosen: x}), xs)

    def _plot(self, here: _Evaluation | None) -> Json:
        slider = self._inputs[self._chosen]
        xs = np.linspace(slider.low, slider.high, _SAMPLES)
        ys = self._outputs_at(xs)
        self._heights = Axis.around(self._name, usual(ys)).steadied(self._heights)
        chart = Chart(Axis(slider.label, slider.low, slider.high), self._heights)
        curve = chart.curve(xs, ys)
        if here is None:
            return chart.shown([curve], [])
        x, y, slope = slider.value, here.output, here.slope(self._chosen)
        tangent = np.column_stack([xs, y + slope * (xs - x)])
        lines = [curve, chart.line(tangent, "tangent")] if math.isfinite(y + slope) else [curve]
        return chart.shown(lines, chart.dots([x, y], "here"))


def _effect(predicted: float, change: float, nudge: float) -> str:
    """What the slope predicts, or what really happens if that differs, as at a kink or a pole."""

    def moves(by: float) -> str:
        return f"{'rises' if by > 0 else 'falls'} by about {abs(by):.3g}" if by else "hardly moves"

    if not math.isfinite(change):
        return "has no finite value"
    if abs(change - predicted) <= (abs(predicted) or nudge) / 10:
        return moves(predicted)
    return f"{moves(change)}, where the tangent predicts a change of {predicted:z.3g}"


def _positional(f: Callable[..., Any], names: list[str]) -> tuple[str, ...]:
    """The inputs to pass by position, as `np.tanh` and `tg.grad(f)` need. It raises on a misfit."""
    if not callable(f):
        raise TypeError(
            f"explore needs a function to run again and again, but got a {type(f).__name__}. "
            "Write tg.explore(lambda x: x**2, x=3)."
        )
    if not names:
        raise TypeError("Name each input, with a number or a range: tg.explore(f, x=3, w=(-1, 1)).")
    if isinstance(f, np.ufunc):
        return tuple(names)
    signature = inspect.signature(f)
    try:
        if any(
            p.kind is p.POSITIONAL_ONLY or (p.kind is p.VAR_POSITIONAL and len(names) == 1)
            for p in signature.parameters.values()
        ):
            return signature.bind(*names).args
        return signature.bind(**{name: name for name in names}).args
    except TypeError as error:
        raise TypeError(
            f"The inputs don't fit f{signature}: {error}. Name each of its arguments, with a "
            "number or a range."
        ) from None


def _slider(name: str, given: Any) -> Slider:
    parts = given if isinstance(given, tuple | list) else [given]
    numbers = [np.asarray(x.data if isinstance(x, Value) else x) for x in parts]
    if len(numbers) != (2 if parts is given else 1) or any(
        x.ndim or x.dtype.kind not in "iuf" for x in numbers
    ):
        raise TypeError(
            f"{name} must be a number or a pair (low, high), but got {given!r:.60}. To hold an "
            "array fixed, use it inside f, and not as an input."
        )
    low, high = float(numbers[0]), float(numbers[-1])
    start = low / 2 + high / 2
    if parts is not given:
        high = 2 * abs(start) if 0 < abs(start) < 0.1 else max(3, float(np.ceil(2 * abs(start))))
        low = -high
    if not (0 < high - low < math.inf and math.isfinite(start)):
        raise ValueError(f"{name} must be finite, and a range must go upward, but got {given!r}.")
    return Slider(tidy(name), start, evenly(low, high), bounded=True)


def _fault(derivation: Derivation) -> str:
    """Where a NaN or inf first arises, and why."""
    terms = {term.node: term for term in derivation.terms if term.node is not None}
    gradients = {node: term.gradient for node, term in terms.items() if term.gradient is not None}
    backward, spoiled = backward_faults(list(terms), gradients)
    for fault in [*forward_faults(list(terms), spoiled), *backward]:
        if fault.kind != "masked-nan":
            return f"{terms[fault.node].name} {fault.what}: {fault.why}"
    return ""
