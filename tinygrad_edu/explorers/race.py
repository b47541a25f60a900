"""`lab.explore`: a race that is run again whenever a setting or the start is moved."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tinygrad_edu import checks, optim
from tinygrad_edu.convert import Array
from tinygrad_edu.describe.names import tidy
from tinygrad_edu.explorers.charts import Axis, Chart
from tinygrad_edu.explorers.explorer import Explorer, Json
from tinygrad_edu.explorers.racers import Racer, Record
from tinygrad_edu.explorers.sliders import Slider
from tinygrad_edu.explorers.terrain import heights, terrain
from tinygrad_edu.lab.curvature import max_stable_lr
from tinygrad_edu.lab.descent import Objective, Run, as_point, axis_names, verdict
from tinygrad_edu.viz.styles import TEXT

_MAX_ZOOM = 12  # doublings, each way


def explore(
    f: Objective,
    start: ArrayLike,
    optimizers: Mapping[str, Callable[..., Any]] | None = None,
    steps: int = 60,
    *,
    names: Sequence[str] | None = None,
) -> Explorer:
    """A live race on `f` for a notebook: choose optimizers, slide their settings, move the start.

    `f` takes a vector of one or two numbers. `optimizers` is a dict as for `race`, in which a class
    will do too. Without it, there are seven of the library's to choose from. `names` are for
    the axes of the map.

        lab.explore(lab.surfaces.ravine, [-4, 1], {"Adam": optim.Adam, "mine": MyAdam})
    """
    return RaceExplorer(f, as_point(start), optimizers, checks.whole("steps", steps), names)


class RaceExplorer(Explorer):
    def __init__(
        self,
        f: Objective,
        start: Array,
        optimizers: Mapping[str, Callable[..., Any]] | None,
        steps: int,
        names: Sequence[str] | None = None,
    ) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function of one vector, but it is a {type(f).__name__}.")
        if start.size > 2:
            raise ValueError(
                f"A map has room for one or two numbers, but the start has {start.size}. Fix the "
                "others inside f, or use lab.race, which plots the losses alone."
            )
        if optimizers is None:
            self._racers = _usual_racers(f, start)
        elif isinstance(optimizers, Mapping) and optimizers:
            self._racers = [Racer(tidy(key), make, start.size) for key, make in optimizers.items()]
        else:
            raise TypeError('optimizers must be a dict by name, such as {"Adam": optim.Adam}.')
        self._f, self._steps = f, steps
        self._first_racing = [racer.racing for racer in self._racers]
        self._names = [tidy(name) for name in axis_names(names, start.size)]
        self._start = [
            Slider(name, x, ()) for name, x in zip(self._names, start.tolist(), strict=True)
        ]
        self._step = Slider("step", 1.0, range(1, steps + 1), bounded=True)
        self._sliders = {"step": self._step} | {f"w[{i}]": x for i, x in enumerate(self._start)}
        for i, racer in enumerate(self._racers):
            self._sliders |= {f"{i}.{key}": slider for key, slider in racer.sliders.items()}
        self._zoom = 0
        self._terrains: dict[int, tuple[Chart, list[Json]]] = {}
        super().__init__()

    def _slider(self, name: str) -> Slider:
        return self._sliders[name]

    def _act(self, action: str, message: Mapping[str, Any]) -> None:
        if action == "race":
            self._racers[message["name"]].racing = bool(message["value"])
        elif action in ("start", "nudge"):  # in fractions of the map, from its lower left corner
            chart, _ = self._terrain()
            for slider, axis, x in zip(
                self._start, (chart.x, chart.y), message["value"], strict=False
            ):
                fraction = np.clip(x + (axis.fraction(slider.value) * (action == "nudge")), 0, 1)
                digits = 3 - int(np.ceil(np.log10(axis.high - axis.low)))
                slider.value = round(float(axis.at(fraction)), digits)
        elif action == "zoom":
            self._zoom = min(max(self._zoom + int(message["value"]), -_MAX_ZOOM), _MAX_ZOOM)
        elif action == "reset":
            self._zoom = 0
            for slider in self._sliders.values():
                slider.reset()
            for racer, racing in zip(self._racers, self._first_racing, strict=True):
                racer.racing = racing
        else:
            super()._act(action, message)

    def _point(self) -> Array:
        return np.array([slider.value for slider in self._start])

    def _records(self) -> dict[int, Record]:
        racing = {i: racer for i, racer in enumerate(self._racers) if racer.racing}
        return {i: racer.record(self._f, self._point(), self._steps) for i, racer in racing.items()}

    @cached_property
    def _home(self) -> tuple[Array, float, Array]:
        """The map's middle and reach, and where zooming in leads.

        They are set by the first race, so that the map holds still under later ones.
        """
        runs = [record.run for record in self._records().values() if record.run]
        minima = getattr(self._f, "minima", ())
        points = np.vstack([self._point(), *minima, *(_sound(run, run.points) for run in runs)])
        lowest = points[np.argmin(np.nan_to_num(heights(self._f, points), nan=np.inf))]
        is_curve = lowest.size == 1  # then show both sides of the valley
        middle = lowest if is_curve else (points.min(axis=0) + points.max(axis=0)) / 2
        reach = max(1.35 * np.abs(points - middle).max(), 0.05 * np.abs(middle).max()) or 1
        return middle, float(reach), lowest

    def _terrain(self) -> tuple[Chart, list[Json]]:
        if self._zoom not in self._terrains:
            middle, reach, lowest = self._home
            scale = 2.0**-self._zoom
            middle = lowest + (middle - lowest) * min(scale, 1)
            self._terrains[self._zoom] = terrain(self._f, middle, reach * scale, self._names)
        return self._terrains[self._zoom]

    def _frame(self) -> Json:
        step = round(self._step.value)
        self._step.value = float(step)
        records = self._records()
        runs = {i: record.run for i, record in records.items() if record.run}
        failed: dict[str, list[str]] = {}
        for i, record in records.items():
            if record.error:
                failed.setdefault(record.error, []).append(self._racers[i].name)
        return {
            "explorer": "race",
            "racers": [
                {
                    "name": racer.name,
                    "racing": racer.racing,
                    "sliders": [x.shown(f"{i}.{key}") for key, x in racer.sliders.items()],
                    "outcome": _outcome(records[i]) if i in records else "",
                }
                for i, racer in enumerate(self._racers)
            ],
            "start": [slider.shown(f"w[{i}]") for i, slider in enumerate(self._start)],
            "step": self._step.shown("step"),
            "map": self._map(runs, step),
            "losses": self._losses(runs, step),
            "rows": [{"series": i, **_row(record, step)} for i, record in records.items()],
            "error": "\n".join(f"{', '.join(names)}: {error}" for error, names in failed.items()),
        }

    def _map(self, runs: Mapping[int, Run], step: int) -> Json:
        chart, ground = self._terrain()

        def placed(points: Array) -> Array:
            is_flat = points.shape[1] == 2
            return points if is_flat else np.column_stack([points, heights(self._f, points)])

        lines, dots = _tracks(chart, runs, [placed(run.points) for run in runs.values()], step)
        minima = np.reshape(getattr(self._f, "minima", ()), (-1, len(self._start)))
        marks = chart.dots(placed(minima), "minimum")
        marks += chart.dots(placed(self._point()[None]), "start")
        return chart.shown(ground + lines, marks + dots)

    def _losses(self, runs: Mapping[int, Run], step: int) -> Json:
        losses = np.concatenate([[], *(_sound(run, run.losses) for run in runs.values())])
        log = bool(losses.size and losses.min() >= 0 and losses.max() > 100 * losses.min())
        if log:  # which cannot show 0
            losses = losses.clip(1e-10 * losses.max())
        chart = Chart(Axis("step", 0, self._steps), Axis.around("loss", losses, log))
        curves = [np.column_stack([range(len(run.losses)), run.losses]) for run in runs.values()]
        lines, dots = _tracks(chart, runs, curves, step)
        now = {"path": f"M{1000 * step / self._steps:.1f} 0V1000", "kind": "now", "series": None}
        return chart.shown([now, *lines], dots)


def _sound(run: Run, numbers: Array) -> Array:
    """What the axes should hold of a run: only the first steps, if it diverged."""
    return numbers[:2] if run.outcome == "diverged" else numbers


def _tracks(
    chart: Chart, runs: Mapping[int, Run], tracks: list[Array], step: int
) -> tuple[list[Json], list[Json]]:
    """Each run in full, its trail up to `step`, and a mark for where that step leaves it."""
    lines, dots = [], []
    for (i, run), track in zip(runs.items(), tracks, strict=True):
        inside = np.flatnonzero(chart.holds(track))
        if run.outcome == "diverged" and inside.size:  # its later swings would cover the picture
            track = track[: inside[-1] + 2]
        lines += [chart.line(track, "track", i), chart.line(track[: step + 1], "trail", i)]
        dots += chart.dots(track[step : step + 1], "racer", i)
    return lines, dots


def _outcome(record: Record) -> str:
    return "failed" if record.error or record.run is None else verdict(record.run)


def _row(record: Record, step: int) -> Json:
    """What happens in step number `step`, counted from 1."""
    run = record.run
    if run is None or step >= len(run.points):
        why = record.error or (run.reason if run else "")
        return {"stopped": f"It stopped after {len(run.points) - 1 if run else 0} steps. {why}"}
    gradient, point = run.gradients[step - 1], run.points[step]
    move = point - run.points[step - 1]
    is_known = (gradient != 0) & (np.abs(move) > 1e-11 * np.abs(point))  # and not just rounding
    rate = np.where(is_known, -move / gradient, np.nan)
    return {
        "gradient": _written(gradient),
        "state": [f"{tidy(key)} = {_written(x)}" for key, x in record.states[step].items()],
        "move": _written(move),
        "rate": _written(rate).replace("NaN", "–"),
        "point": _written(point),
        "loss": _written(run.losses[step]),
    }


def _written(numbers: Array) -> str:
    parts = [TEXT.number(float(f"{x:.3g}")) for x in np.ravel(numbers)]
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"


def _usual_racers(f: Objective, start: Array) -> list[Racer]:
    """The library's optimizers, at rates that suit the curvature and the size of the start."""
    rate = 0.1
    # Only a guess, so a kink is no matter. The race itself will show an error.
    with suppress(Exception), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        rate = min(rate, 0.8 * max_stable_lr(f, start))
    stride = max(np.abs(start).max(), 1) / 20
    racing = {
        "SGD": (optim.SGD, rate, {}),
        "Momentum": (optim.Momentum, rate / 3, {"momentum": 0.8}),
        "Adam": (optim.Adam, stride, {}),
    }
    waiting = {
        "Nesterov": (optim.Momentum, rate / 3, {"momentum": 0.8, "nesterov": True}),
        "Adagrad": (optim.Adagrad, 5 * stride, {}),
        "RMSprop": (optim.RMSprop, stride / 2, {"alpha": 0.9}),
        "Newton": (optim.Newton, 1.0, {}),
    }
    return [
        Racer(name, partial(kind, lr=float(f"{lr:.2g}"), **more), start.size, name in racing)
        for name, (kind, lr, more) in (racing | waiting).items()
    ]
