"""`fit`, the training loop."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from tinygrad_edu import checks
from tinygrad_edu.data import DataLoader
from tinygrad_edu.engine.mode import recording
from tinygrad_edu.nn import BatchNorm1d, Conv1d, Embedding, Unflatten
from tinygrad_edu.nn.members import modules_of
from tinygrad_edu.nn.modes import in_mode
from tinygrad_edu.nn.module import Module
from tinygrad_edu.optim import Optimizer
from tinygrad_edu.optim.stepping import Score, Step
from tinygrad_edu.training.history import History
from tinygrad_edu.training.progress import Progress
from tinygrad_edu.training.scores import Tally, named_metrics, validate
from tinygrad_edu.training.sources import Loaded, Source, Tables, validation_source
from tinygrad_edu.training.step import CheckedStep
from tinygrad_edu.training.untrained import Untrained


class _Default(int):
    """A number that the caller did not pass."""


_BATCH_SIZE = _Default(32)


@recording(True)
def fit(
    model: Module,
    loss: Score,
    optimizer: Optimizer,
    X: Any,
    y: Any = None,
    *,
    epochs: int,
    batch_size: int | None = _BATCH_SIZE,
    validation: Iterable[Any] | None = None,
    metrics: Mapping[str, Score] | Iterable[Score] | None = None,
    on_epoch: Callable[[History], object] | None = None,
    clip_norm: float | None = None,
    progress: bool = True,
    compile: bool = False,
) -> History:
    """Train `model` on the rows of `X` and `y`, in a new random order in each epoch.

    `X` may be a dict of arrays, which go to the model by keyword, or a loader of batches `(X, y)`.
    `batch_size=None` is full-batch descent, and 1 is stochastic. `validation` is a pair `(X, y)` or
    a loader. `metrics` names functions of plain predictions and targets. `on_epoch(history)` is
    called after each epoch, and stops the training by returning True. `clip_norm` limits the length
    of each step's gradient. With `compile`, the steps run as those of `compile_step`.

    It warns of a fault that its first batch shows, and at the end if the loss has not fallen.
    """
    step = Step(model, loss, optimizer, clip_norm)
    epochs = checks.whole("epochs", epochs)
    source = _training_source(model, X, y, batch_size)
    held_out = None if validation is None else validation_source(validation, source)
    metrics = named_metrics(metrics)
    if on_epoch and not callable(on_epoch):
        raise TypeError("on_epoch takes one function, as in on_epoch=lambda history: ...")

    history, untrained = History(), Untrained(model, loss, optimizer)
    learn = CheckedStep(step, untrained, compile)
    in_eval: set[int] = set()
    batches = source.count()  # a loader may not tell, until its first epoch is over
    with Progress(epochs, batches, progress) as bar:
        for epoch in range(1, epochs + 1):
            if model.training:  # else all of it is in eval mode, which singles out no part
                in_eval = _in_eval(model)
            tally = Tally(loss, keep=bool(metrics))
            with in_mode(model, training=True, but=in_eval), np.errstate(all="ignore"):
                for batch, (X_batch, y_batch) in enumerate(source, start=1):
                    left = (epochs - epoch + 1) * (batches or math.inf) - batch + 1
                    tally.add(*learn(X_batch, y_batch, (epoch, batch), left), y_batch)
                    bar.step()
            batches = batch
            history._add("", tally.loss(), tally.metrics(metrics))
            if held_out is not None:
                history._add("val_", *validate(model, loss, held_out, metrics))

            answer = on_epoch(history) if on_epoch else None
            is_last = epoch == epochs or answer is True or answer is np.True_
            bar.end_epoch(history, is_last)
            untrained.end_epoch(is_last)
            if is_last:
                break
    learn.checkup.finish()
    return history


def _training_source(model: Module, X: Any, y: Any, batch_size: int | None) -> Source:
    if y is None:
        loaded = Loaded(X, "fit needs both X and y")
        if batch_size is not _BATCH_SIZE:
            raise TypeError("A loader makes its own batches. Give batch_size to it, not to fit.")
        return loaded
    if isinstance(X, DataLoader):
        raise TypeError("A loader's batches hold y. Leave y out, or pass it as validation=.")
    tables = Tables(X, y, None if batch_size is None else checks.whole("batch_size", batch_size))
    rows, size = len(tables.y), tables.size
    modules = [module for _, module in modules_of(model)]
    # These give a row a length, and one sequence is enough for batch norm.
    has_sequences = any(isinstance(m, Conv1d | Embedding | Unflatten) for m in modules)
    is_flat = not has_sequences and all(array.ndim == 2 for array in tables.inputs)
    norms = [module for module in modules if type(module) is BatchNorm1d]
    if is_flat and (rows - 1) % size == 0 and any(m.training or not model.training for m in norms):
        raise ValueError(
            f"{rows:,} rows in batches of {size} leave a batch of one, which batch norm cannot "
            "normalise. Choose another batch_size."
        )
    return tables


def _in_eval(model: Module) -> set[int]:
    return {id(module) for _, module in modules_of(model) if not module.training}
