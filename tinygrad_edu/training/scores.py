"""The loss and the metrics of a whole epoch, from its batches."""

import math
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np

from tinygrad_edu.engine.mode import recording
from tinygrad_edu.nn import CrossEntropyLoss, NLLLoss
from tinygrad_edu.nn.losses import Loss
from tinygrad_edu.nn.modes import in_mode
from tinygrad_edu.nn.module import Module
from tinygrad_edu.op import plain
from tinygrad_edu.optim.stepping import Score, predict
from tinygrad_edu.training.sources import Source


class Tally:
    """Adds up the batches' losses. It keeps their predictions only if told to, and no graph."""

    def __init__(self, loss: Score, keep: bool) -> None:
        self._loss: Any = loss
        self._reduction, self._keep = _reduction(loss), keep
        self._has_classes = isinstance(loss, CrossEntropyLoss | NLLLoss)
        self._total = self._weight = 0.0
        self._kept: list[tuple[Any, Any]] = []

    def add(self, batch_loss: float, predictions: Any, y: Any) -> None:
        if weight := self._weight_of(predictions, y):  # else no label counts, and the mean is 0/0
            self._total += batch_loss * weight
            self._weight += weight
        if self._keep:
            self._kept.append((_untraced(predictions), _untraced(y)))

    def _weight_of(self, predictions: Any, y: Any) -> float:
        """What the batch's loss was divided by. Other callables are taken to be means of rows."""
        if self._reduction == "sum":
            return 1
        if self._reduction != "mean":
            return _rows(y)
        if not self._has_classes:
            return math.prod(np.shape(y))
        labels = np.asarray(plain(y))
        if labels.shape == np.shape(predictions):  # probabilities
            return int(labels.size)
        counted, weights = labels[labels != self._loss.ignore_index], self._loss.weight
        if weights is None:
            return int(counted.size)
        return float(np.asarray(plain(weights))[counted.astype(int)].sum())

    def loss(self) -> float:
        if self._reduction == "sum":
            return self._total
        return self._total / self._weight if self._weight else math.nan

    def metrics(self, metrics: Mapping[str, Score]) -> dict[str, float]:
        if not metrics:
            return {}
        if (whole := _joined(self._kept)) is None:
            raise ValueError(
                "A metric is given all of an epoch's predictions and targets at once, but the "
                "batches differ in shape. Pad them all to one length, or measure in on_epoch."
            )
        return {name: _one_number(name, metric(*whole)) for name, metric in metrics.items()}


@recording(False)
def validate(
    model: Module, loss: Score, source: Source, metrics: Mapping[str, Score]
) -> tuple[float, dict[str, float]]:
    """The loss of the whole set, and the metrics."""
    tally = Tally(loss, keep=bool(metrics))
    with in_mode(model, training=False):
        outputs = ((predict(model, X), y) for X, y in source)
        if not _reduction(loss):  # there is no telling how its batches add up, so it sees them all
            kept = list(outputs)
            whole = _joined(kept) if all(_has_rows(p, _rows(y)) for p, y in kept) else None
            outputs = (pair for pair in (kept if whole is None else [whole]))
        for predictions, y in outputs:
            if getattr(predictions, "ndim", None) == 0:  # a last batch of one row, squeezed
                predictions = np.atleast_1d(predictions)
            with np.errstate(invalid="ignore"):
                tally.add(float(loss(predictions, y).item()), predictions, y)
    return tally.loss(), tally.metrics(metrics)


def named_metrics(metrics: Any) -> dict[str, Score]:
    if not isinstance(metrics, Mapping):
        listed = metrics if isinstance(metrics, list | tuple) else [metrics] * (metrics is not None)
        metrics = {getattr(metric, "__name__", type(metric).__name__): metric for metric in listed}
        if len(metrics) < len(listed):
            raise ValueError("Two metrics have one name. Pass them as a dict, by name.")
    for name, metric in metrics.items():
        is_free = isinstance(name, str) and name != "loss" and not name.startswith("val_")
        if not (is_free and callable(metric)):
            raise TypeError(
                'metrics names functions, as in {"accuracy": lambda scores, y: '
                'np.mean(scores.argmax(1) == y)}. "loss" and "val_..." are taken.'
            )
    return dict(metrics)


def _reduction(loss: Score) -> str | None:
    """How one of our own loss classes reduces a batch."""
    if isinstance(loss, Loss) and loss.forward.__module__.startswith("tinygrad_edu."):
        return loss.reduction
    return None


def _one_number(name: str, result: Any) -> float:
    if np.size(result) == 1 and result is not None and not isinstance(result, Mapping):
        return float(np.ravel(plain(result))[0])
    found = f"shape {np.shape(result)}" if np.ndim(result) else repr(result)
    raise TypeError(
        f"The metric {name!r} gave {found}, but must give one number for the whole epoch. Return "
        "one, as with np.mean(...)."
    )


def _rows(y: Any) -> int:
    if isinstance(y, tuple | Mapping):
        return _rows(next(iter(y.values() if isinstance(y, Mapping) else y)))
    return len(y) if isinstance(y, Sized) and getattr(y, "ndim", 1) > 0 else 1


def _has_rows(output: Any, rows: int) -> bool:
    """Whether batches of it can be joined: a penalty, or an LSTM's state, has no row per sample."""
    if output is None or not rows or (isinstance(output, list) and len(output) == rows):
        return True
    if isinstance(output, Mapping | tuple | list):
        parts = output.values() if isinstance(output, Mapping) else output
        return all(_has_rows(part, rows) for part in parts)
    return len(np.atleast_1d(output)) % rows == 0


def _joined(batches: Sequence[tuple[Any, Any]]) -> Any:
    """All the predictions and all the targets, or None if their shapes don't allow it."""
    try:
        return _concatenated(batches, [_rows(y) for _, y in batches])
    except ValueError:
        return None


def _concatenated(parts: Sequence[Any], rows: list[int]) -> Any:
    """A model may give several outputs. But a list with an item for each row is one."""
    if (first := parts[0]) is None:
        return None
    if isinstance(first, tuple) or (isinstance(first, list) and [*map(len, parts)] != rows):
        return _like(first, [_concatenated(part, rows) for part in zip(*parts, strict=True)])
    if isinstance(first, Mapping):
        return {key: _concatenated([part[key] for part in parts], rows) for key in first}
    return np.concatenate([np.atleast_1d(part) for part in parts])


def _untraced(output: Any) -> Any:
    if isinstance(output, Mapping):
        return {key: _untraced(part) for key, part in output.items()}
    if isinstance(output, tuple | list):
        return _like(output, [_untraced(part) for part in output])
    return plain(output)


def _like(old: Sequence[Any], parts: list[Any]) -> Any:
    """A list, a tuple or a named tuple, as `old` is."""
    return parts if isinstance(old, list) else getattr(old, "_make", tuple)(parts)
