"""One optimizer in a live race: its sliders, its run, and its state after each step."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tinygrad_edu.convert import Array
from tinygrad_edu.engine.value import Value
from tinygrad_edu.explorers.explorer import described
from tinygrad_edu.explorers.sliders import Slider, below_one, by_ratio
from tinygrad_edu.lab.descent import Objective, Run, descend
from tinygrad_edu.nn import Parameter
from tinygrad_edu.optim import SGD, Optimizer, RMSprop

# The settings that we know by name, with a value for a class that has no default of its own.
_FRACTIONS = {"momentum": 0.9, "alpha": 0.9, "rho": 0.9, "beta": 0.9, "beta1": 0.9, "beta2": 0.999}
_USUAL = {"lr": 0.01, **_FRACTIONS, "betas": (0.9, 0.999), "weight_decay": 0.0, "eps": 1e-8}
_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Record(NamedTuple):
    run: Run | None  # None if it could not start
    states: list[dict[str, Array]]  # one for each point
    error: str


class Racer:
    """`make` takes the parameters. Sliders set its other arguments, or else what it makes."""

    def __init__(self, name: str, make: Callable[..., Any], size: int, racing: bool = True) -> None:
        if not callable(make):
            raise TypeError(
                f"{name!r} must be an optimizer's class, or a function that makes an optimizer, "
                "such as lambda params: optim.SGD(params, lr=0.1)."
            )
        self.name, self.racing, self._make = name, racing, make
        arguments = list(inspect.signature(make).parameters.values())[1:]
        defaults = {p.name: p.default for p in arguments if p.kind not in _STARRED}
        kind: object = getattr(make, "func", make)  # of a partial
        has_own_settings = isinstance(kind, type) and any(_sliders(defaults, kind))
        self._by_keyword = has_own_settings or bool(defaults.keys() & _USUAL.keys())
        self._needed: dict[str, Any] = {}
        if self._by_keyword:
            missing = {key for key, x in defaults.items() if x is inspect.Parameter.empty}
            self._needed = {key: x for key, x in _USUAL.items() if key in missing}
            settings = defaults | self._needed
        else:
            settings, kind = _attributes(make, size)
        self.sliders = dict(_sliders(settings, kind))
        self._last: tuple[object, Record] | None = None

    def record(self, f: Objective, start: Array, steps: int) -> Record:
        """Its run, which is made again only if something has changed."""
        key = (start.tolist(), [slider.value for slider in self.sliders.values()])
        if self._last is None or self._last[0] != key:
            self._last = key, self._run(f, start, steps)
        return self._last[1]

    def _optimizer(self, params: list[Parameter]) -> Any:
        settings: dict[str, Any] = {key: slider.value for key, slider in self.sliders.items()}
        if "betas[0]" in settings:
            settings["betas"] = settings.pop("betas[0]"), settings.pop("betas[1]")
        if self._by_keyword:
            return self._make(params, **self._needed | settings)
        optimizer = self._make(params)
        for key, value in settings.items():
            setattr(optimizer, key, value)
        return optimizer

    def _run(self, f: Objective, start: Array, steps: int) -> Record:
        made, states = [], []

        def make(params: list[Parameter]) -> Any:
            made.append(self._optimizer(params))
            return made[-1]

        def observed(w: Value) -> Any:  # descend calls it once at each point
            loss = f(w)
            states.append(_state(made[-1]))
            return loss

        try:
            return Record(descend(observed, start, make, steps), _changing(states), "")
        except Exception as error:
            run = None
            with suppress(Exception):  # go again, as far as it got
                run = descend(f, start, self._optimizer, len(states) - 1)
            return Record(run, _changing(states), described(error))


def _attributes(make: Callable[..., Any], size: int) -> tuple[dict[str, Any], object]:
    """The settings of an optimizer that `make` makes, and its class."""
    try:
        optimizer = make([Parameter(np.zeros(size))])
        settings = {key: getattr(optimizer, key) for key in _USUAL if hasattr(optimizer, key)}
        if isinstance(optimizer, Optimizer):
            saved = optimizer.state_dict()
            own = saved.get("groups", [{}])[0]  # a parameter group's settings come first
            settings["lr"] = saved["lr"]  # None for a schedule, which stays
            settings = {key: own.get(key, x) for key, x in settings.items()}
    except Exception:  # its run will fail in the same way, and show why
        return {}, None
    return settings, type(optimizer)


def _sliders(settings: Mapping[str, Any], kind: object) -> Iterator[tuple[str, Slider]]:
    has_rate = any(key in ("lr", "eta") or "rate" in key or "step" in key for key in settings)
    for key, x in settings.items():
        is_unused = key != "momentum" or kind in (SGD, RMSprop)  # if it is 0
        is_rate = key == "alpha" and not has_rate  # as in Adam's paper, if it is small
        if key == "betas" and isinstance(x, tuple | list) and len(x) == 2:
            for i, label in enumerate(["β₁", "β₂"]):
                yield f"betas[{i}]", Slider(label, float(x[i]), below_one())
        elif isinstance(x, bool) or not isinstance(x, Real) or key == "eps":
            continue
        elif key in _FRACTIONS and (x or not is_unused) and not (is_rate and 0 < float(x) < 0.5):
            yield key, Slider(key, float(x), below_one())
        elif key == "lr" or (x and (key in _USUAL or (isinstance(x, float) and x > 0))):
            yield key, Slider(key, float(x), by_ratio(float(x)))


def _state(optimizer: object) -> dict[str, Array]:
    fields = {key: x for key, x in getattr(optimizer, "__dict__", {}).items() if key != "params"}
    if isinstance(optimizer, Optimizer):
        fields = {key: x for key, x in fields.items() if not key.startswith("_")}
        fields |= optimizer.state_dict()["state"][0]
    fields.pop("t", None)  # it is the number of the step
    return dict(pair for key, x in fields.items() for pair in _numbers(key, x))


def _numbers(name: str, thing: object, depth: int = 3) -> Iterator[tuple[str, Array]]:
    """The small arrays in an attribute, which often holds one for each parameter."""
    if isinstance(thing, Real | np.ndarray):
        if (array := np.asarray(thing)).size <= 4 and array.dtype.kind in "iuf":
            yield name, array.copy()
    elif isinstance(thing, list | tuple | dict) and depth and len(thing) <= 4:
        for key, x in thing.items() if isinstance(thing, dict) else enumerate(thing):
            inner = key if isinstance(key, str) else f"{name}[{key}]" if len(thing) > 1 else name
            yield from _numbers(inner, x, depth - 1)


def _changing(states: list[dict[str, Array]]) -> list[dict[str, Array]]:
    """Only what changes during the run is state. The rest is settings."""
    keys = [
        key
        for key in (states[-1] if states else ())
        if any(not np.array_equal(state.get(key, ()), states[-1][key]) for state in states)
    ]
    return [{key: state[key] for key in keys if key in state} for state in states]
