"""One step of training, as `fit` and `compile_step` take it."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from tinygrad_edu import checks
from tinygrad_edu.engine.reading import grad_of
from tinygrad_edu.engine.value import Value
from tinygrad_edu.nn.module import Module, weights_of
from tinygrad_edu.nn.utils import clip
from tinygrad_edu.optim.newton import Newton
from tinygrad_edu.optim.optimizer import Optimizer

Score: TypeAlias = Callable[[Any, Any], Any]  # of predictions and targets


class Step:
    """Learns from one batch. It gives the loss and the predictions, from before the update."""

    def __init__(
        self, model: Module, loss: Score, optimizer: Optimizer, clip_norm: float | None
    ) -> None:
        _check_parts(model, loss, optimizer, clip_norm)
        self.model, self.loss, self.optimizer, self.clip_norm = model, loss, optimizer, clip_norm

    def __call__(self, X: Any, y: Any, backward: Callable[[Value], None]) -> tuple[Value, Any]:
        self.optimizer.zero_grad()
        predictions = predict(self.model, X)
        loss = self.loss(predictions, y)
        backward(loss)
        if self.clip_norm is not None:
            clip([p for p in self.optimizer.params if grad_of(p) is not None], self.clip_norm)
        self.optimizer.step(lambda: loss)  # Newton needs the loss itself
        return loss, predictions


def require_value(loss: object, where_cut: Callable[[], str]) -> None:
    if isinstance(loss, Value):
        return
    if loss is None or isinstance(loss, tuple | list | dict):
        raise TypeError(
            f"The loss must be one Value, but it is a {type(loss).__name__}. Return the loss "
            "alone, with its terms added up, and measure anything else with fit's metrics=."
        )
    raise TypeError(
        f"The loss must give a Value, but gave a {type(loss).__name__}, which has no graph for "
        f"backward() to follow. {where_cut()}"
    )


def predict(model: Module, X: Any) -> Any:
    """A dict of inputs goes to the model by keyword."""
    return model(**X) if isinstance(X, Mapping) else model(X)


def _check_parts(model: object, loss: object, optimizer: object, clip_norm: object) -> None:
    is_loss = callable(loss) and not isinstance(loss, type)
    if not (isinstance(model, Module) and is_loss and isinstance(optimizer, Optimizer)):
        raise TypeError(
            "Training takes a model, a loss and an optimizer, as in "
            "fit(model, nn.MSELoss(), optim.Adam(model.parameters()), X, y, epochs=10)."
        )
    if set(optimizer.params).isdisjoint(weights_of(model)):
        raise ValueError(
            "The optimizer holds none of this model's parameters, so nothing would be learned. "
            "Make it from model.parameters(), after you make the model."
        )
    if clip_norm is not None and not checks.number("clip_norm", clip_norm):
        raise ValueError("clip_norm=0 would stop all learning. For no clipping, pass None.")
    if clip_norm is not None and isinstance(optimizer, Newton):
        raise ValueError(
            "Newton takes its own gradients, so clip_norm has no effect. Leave it out."
        )
