"""The numbers that are kept of a run. However long it is, they take a bounded amount of memory."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tinygrad_edu.convert import Array
from tinygrad_edu.debug.layer_checks import flat_beyond
from tinygrad_edu.debug.network import ACTIVATIONS, Network, rms
from tinygrad_edu.debug.objective import Objective, guessing_errors
from tinygrad_edu.debug.pairing import Pairing, pairing_of
from tinygrad_edu.describe.names import Names
from tinygrad_edu.engine.reading import parents_of, saved_by
from tinygrad_edu.engine.value import Value
from tinygrad_edu.op import plain

MAX_POINTS = 400  # of the loss
MAX_SAMPLES = 100  # steps at which the layers were measured
MAX_NUMBERS = 16_384  # roughly, of each large array
MAX_BATCHES, MAX_ROWS, MAX_COLUMNS = 64, 800, 128  # of recent batches


class Curve:
    """Every step's loss. When there are too many, neighbours are averaged."""

    def __init__(self) -> None:
        self.means: list[float] = []
        self.count, self.width = 0, 1
        self.first = self.peak = self.last = np.nan

    def add(self, loss: float) -> None:
        if not self.count:
            self.first = self.peak = loss
        self.peak, self.last = max(self.peak, loss), loss
        if within := self.count % self.width:
            self.means[-1] += (loss - self.means[-1]) / (within + 1)
        else:
            if len(self.means) == MAX_POINTS:
                pairs = zip(self.means[::2], self.means[1::2], strict=True)
                self.means, self.width = [(a + b) / 2 for a, b in pairs], 2 * self.width
            self.means.append(loss)
        self.count += 1

    def quarter(self, i: int) -> float:
        """The mean over one quarter of the steps. The last is number 3."""
        n = len(self.means)
        return float(np.mean(self.means[i * n // 4 : max((i + 1) * n // 4, i * n // 4 + 1)]))


@dataclass
class Measure:
    """One layer at one step. NaN stands for what is not known."""

    spread: float = np.nan  # the standard deviation of its activations
    flat: float = np.nan  # the share of dead units, or of saturated outputs
    gradient: float = np.nan  # the length of its weights' gradient
    ratio: float = np.nan  # the length of the update that followed, over that of the weights
    stride: float = np.nan  # how far that update moved a typical weight
    slope: float = np.nan  # how much it raises the loss, to first order


@dataclass
class Sample:
    step: int
    layers: dict[str, Measure] = field(default_factory=lambda: defaultdict(Measure))
    rate: float = np.nan  # of the optimizer's step that followed


@dataclass
class Units:
    """A hidden layer of relus."""

    last_on: Array  # for each unit, how many rows had been seen when it was last above 0
    rows: int = 0
    marks: deque[int] = field(default_factory=lambda: deque([0], maxlen=12))  # `rows`, lately

    def dead(self) -> int:
        """How many have been off in the last 32 rows, or in all recent steps if those had fewer."""
        since = max((m for m in self.marks if m <= self.rows - 32), default=self.marks[0])
        return int(np.count_nonzero(self.last_on <= since))


class Layers:
    """Measures each layer: its weights, and the activation that follows them."""

    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self.relus: dict[str, Units] = {}
        self.has_activations = False
        self._labels: list[str] = []  # for each weight
        self._before: list[tuple[Array, Array | None]] = []  # the weights and their gradients

    def label(self, network: Network, weights: Sequence[Value], names: Names) -> None:
        """A layer is a module. Where there is none, it is the weights at one depth."""
        depths = [min((network.depth[u] for u in network.users[w]), default=0) for w in weights]
        numbers = {depth: i for i, depth in enumerate(sorted(set(depths)), start=1)}
        for weight, depth in zip(weights, depths, strict=True):
            calls = names.calls(network.users[weight][0]) if network.users[weight] else ()
            own = calls and (weight.ndim or len(weights) < 3) and names.layer(calls[-1][0])
            self._labels.append(own or f"layer {numbers[depth]}")

    def measure(self, step: int, network: Network, weights: Sequence[Value]) -> None:
        sample, label_of = Sample(step), dict(zip(weights, self._labels, strict=True))
        outputs = {}
        for node in network.nodes:  # a node belongs to the last layer that it went through
            if parents := parents_of(node).values():
                own = [p for p in parents if p in network.weights]
                if label := label_of.get((own or [*parents])[-1]):
                    label_of[node] = label
                    if own:
                        outputs[label] = node
        spreads = {label: [node] for label, node in outputs.items()}
        for nodes, units in network.layers(*ACTIVATIONS):
            if (label := label_of.get(nodes[0])) and label in outputs:
                del outputs[label]  # its first activation counts
                spreads[label] = nodes
                is_hidden = nodes[0] in network.hidden
                self.has_activations |= is_hidden
                name = network.name[nodes[0]]
                if name == "relu" and is_hidden:
                    sample.layers[label].flat = self._dead_share(label, units)
                elif name in ("tanh", "sigmoid"):
                    is_flat = np.abs(np.concatenate(units)) > flat_beyond(name)
                    sample.layers[label].flat = np.count_nonzero(is_flat) / is_flat.size
        for label, nodes in spreads.items():
            numbers = np.concatenate([_thinned(plain(node)) for node in nodes])
            sample.layers[label].spread = float(numbers.std()) if numbers.size > 1 else np.nan
        sample.layers = {label: sample.layers[label] for label in [*spreads, *self._labels]}

        gradients = [network.gradients.get(w) for w in weights]
        self._before = [
            (_thinned(plain(w)), None if g is None else _thinned(g))
            for w, g in zip(weights, gradients, strict=True)
        ]
        squares: dict[str, float] = defaultdict(float)
        for label, g in zip(self._labels, gradients, strict=True):
            if g is not None:
                squares[label] += float(np.square(g, dtype=float).sum())
        for label, square in squares.items():
            sample.layers[label].gradient = square**0.5
        self.samples.append(sample)

    def _dead_share(self, label: str, units: Sequence[Array]) -> float:
        if label not in self.relus or len(self.relus[label].last_on) != len(units):
            self.relus[label] = Units(np.zeros(len(units)))
        layer = self.relus[label]
        layer.marks.append(layer.rows)
        layer.rows += len(units[0])
        layer.last_on[highest(units) > 0] = layer.rows
        return layer.dead() / len(units)

    def measure_update(self, weights: Sequence[Value], updated: Sequence[bool]) -> None:
        """Compare the weights with those of the last sample, once they have been updated."""
        sums: dict[str, list[float]] = defaultdict(lambda: [0.0] * 4)
        for i, (old, g) in enumerate(self._before):
            if updated[i] and (new := _thinned(plain(weights[i]))).size == old.size > 0:
                move, total = new - old, sums[self._labels[i]]
                scale = weights[i].size / old.size
                total[0] += scale * float(move @ move)
                total[1] += scale * float(old @ old)
                total[2] += weights[i].size
                total[3] += 0 if g is None else scale * float(move @ g)
        for label, (moved, size, count, slope) in sums.items():
            measure = self.samples[-1].layers[label]
            measure.ratio = (moved / size) ** 0.5 if size else np.nan
            measure.stride, measure.slope = (moved / max(count, 1)) ** 0.5, slope
        if sums:
            self._before = []

    def written_into(self, weights: Sequence[Value]) -> list[bool]:
        """Which weights differ from the last sample's. Empty, once that update is measured."""
        pairs = zip(weights, self._before, strict=False)
        return [not np.array_equal(_thinned(plain(w)), old) for w, (old, _) in pairs]

    def awaits_update(self) -> bool:
        return bool(self._before)

    def all(self, quantity: str) -> list[tuple[float, int, str]]:
        """Each known value of a quantity, with its step and its layer."""
        return [
            (x, sample.step, label)
            for sample in self.samples
            for label, measure in sample.layers.items()
            if not np.isnan(x := getattr(measure, quantity))
        ]


def _thinned(x: Array) -> Array:
    """A flat copy in float64, of evenly spread numbers if there are many."""
    stride = x.size // MAX_NUMBERS | 1  # odd, since widths are often powers of two
    return np.array(x.flat[::stride] if stride > 1 else x.ravel(), float)


def highest(units: Sequence[Array]) -> Array:
    is_table = len(units[0]) < 1000 and len(set(map(len, units))) == 1
    return np.array(units).max(1) if is_table else np.array([z.max() for z in units])


@dataclass
class _Batch:
    step: int
    errors: Array
    targets: Array
    inputs: Array | None


class Recent:
    """Some rows of the latest batches, to compare the model with guessing."""

    def __init__(self) -> None:
        self._batches: deque[_Batch] = deque(maxlen=MAX_BATCHES)
        self.kind = ""

    def add(self, step: int, objective: Objective, network: Network) -> None:
        n = len(objective.targets)
        rows = _some(n, MAX_ROWS)
        numbers, targets = objective.numbers[rows], objective.targets[rows]
        if targets.ndim == 2:
            columns = _some(targets.shape[1], MAX_COLUMNS)
            numbers, targets = numbers[:, columns], targets[:, columns]
        errors = replace(objective, numbers=numbers, targets=targets).errors()
        inputs = _inputs(network, n)
        if inputs is not None:
            inputs = inputs[rows][:, _some(inputs.shape[1], MAX_COLUMNS)].astype(np.float32)
        batch, kept = _Batch(step, errors, targets.copy(), inputs), self._batches
        if kept and (self.kind != objective.kind or kept[0].targets.shape[1:] != targets.shape[1:]):
            kept.clear()
        self.kind = objective.kind
        kept.append(batch)
        while self.rows() - len(kept[0].errors) >= MAX_ROWS:
            kept.popleft()

    def rows(self) -> int:
        return sum(len(batch.errors) for batch in self._batches)

    def has_room(self) -> bool:
        return 0 < len(self._batches) < MAX_BATCHES and self.rows() < MAX_ROWS

    def _latest(self) -> Array:
        """The errors of the last rows. Small batches are pooled, but none from the first half."""
        errors: list[Array] = []
        for batch in reversed(self._batches):
            if sum(map(len, errors)) >= 128 or 2 * batch.step < self._batches[-1].step:
                break
            errors.append(batch.errors)
        return np.concatenate(errors)

    def error(self) -> float:
        return float(self._latest().mean())

    def baseline(self, lately: bool = False) -> float | None:
        """The error of guessing, unless the targets are too few or too alike to say.

        `lately` takes it on the rows that `error` has, since some rows are harder than others.
        """
        if self.rows() < 4:
            return None
        targets = np.concatenate([batch.targets for batch in self._batches])
        errors = guessing_errors(self.kind, targets)
        if not (error := float(errors.mean())) > 1e-6 * rms(targets) ** 2:
            return None
        # If those rows lack a rare class, guessing would look better than it is.
        return max(float(errors[-len(self._latest()) :].mean()), 0.75 * error) if lately else error

    def pairing(self) -> Pairing | None:
        known = [(b.inputs, b.targets) for b in self._batches if b.inputs is not None]
        known = [(x, y) for x, y in known if x.shape[1] == known[0][0].shape[1]]
        if not known:
            return None
        return pairing_of(*(np.concatenate(part) for part in zip(*known, strict=True)))


def _some(count: int, most: int) -> slice:
    return slice(None, None, -(-count // most) or 1)


def _inputs(network: Network, rows: int) -> Array | None:
    """The data that the first layer takes, with a row for each target."""
    for node, i in network.entries():
        x = saved_by(node)[i]
        return x.reshape(rows, -1) if x.ndim > 1 and len(x) == rows else None
    return None
