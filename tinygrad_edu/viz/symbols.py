"""Symbols: hand them to a derivative rule, and its formula comes out."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from tinygrad_edu.engine.methods import Methods
from tinygrad_edu.op import Op, Tensor, plain
from tinygrad_edu.ops import arithmetic
from tinygrad_edu.ops.indexing import Patch, scatter

MAX_OPS = 14  # a longer formula teaches nothing


class Symbol(Methods["Symbol"]):
    """A variable, or an op applied to symbols and numbers.

    It carries its numbers along, so a rule that asks for a shape, or whether there is a tie, takes
    the same branch as in the backward pass.
    """

    def __init__(
        self, data: Tensor, name: str = "", op: Op | None = None, operands: Sequence[Tensor] = ()
    ) -> None:
        self._data, self.name, self.op, self.operands = data, name, op, operands
        self.settings = op.settings if op else {}
        self.op_count: float = op is not None
        for x in operands:
            # An array that a rule worked out on the side has no formula.
            self.op_count += (
                x.op_count if isinstance(x, Symbol) else np.inf if np.size(x) > 1 else 0
            )

    def _apply(self, op: Op, inputs: tuple[Tensor, ...]) -> "Symbol":
        data = op.forward(*map(plain, inputs), **op.settings)
        simpler = _without_unit_factor(op, inputs)
        if simpler is not None and simpler.shape == data.shape:
            return simpler
        result = Symbol(data, "", op, inputs)
        if _holds_array(tuple(op.settings.values())):  # such as the indices that undo a sort
            result.op_count = np.inf
        return result

    def __and__(self, other: Any) -> Any:
        return np.logical_and(self, other)

    def __or__(self, other: Any) -> Any:
        return np.logical_or(self, other)

    def __invert__(self) -> Any:
        return np.logical_not(self)

    __rand__, __ror__ = __and__, __or__

    def __array__(self, dtype: object = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("A symbol is no array.")


def is_number(x: Tensor, number: float) -> bool:
    return not isinstance(x, Symbol) and np.ndim(x) == 0 and bool(x == number)


def _holds_array(setting: object) -> bool:
    if isinstance(setting, tuple):
        return any(map(_holds_array, setting))
    return isinstance(setting, np.ndarray)


def _without_unit_factor(op: Op, inputs: tuple[Tensor, ...]) -> Symbol | None:
    """x for 1·x, x/1 and x¹, and -x for -1·x."""
    if op not in (arithmetic.multiply, arithmetic.divide, arithmetic.power):
        return None
    for x, other in [inputs, inputs[::-1]] if op is arithmetic.multiply else [inputs]:
        if is_number(other, 1) or (is_number(other, -1) and op is not arithmetic.power):
            result: Symbol = x if other == 1 else -x
            return result
    return None


def rule_formula(op: Op, i: int, g: Tensor, out: Symbol, inputs: Sequence[Tensor]) -> Tensor | None:
    """What the op's rule for input `i` makes of symbols, or None if that is not tidy."""
    try:
        with np.errstate(all="ignore"):
            formula = op.share(i, g, out, inputs)
    except Exception:  # a user's rule may want real arrays
        return None
    if isinstance(formula, Patch):
        return Symbol(None, "", scatter.using({"indices": (formula.where,)}), [formula.piece])
    if isinstance(formula, Symbol):
        return formula if formula.op_count <= MAX_OPS else None
    return formula if np.size(formula) == 1 else None
