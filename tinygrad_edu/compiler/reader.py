"""Each call first asks whether its survey still holds. As straight-line code, that is quick.

For one optimizer and one weight, the code is much like this:

    [lr, eps] = vars(optimizer).values()  # a ValueError, if an attribute was added
    [w, is_tracked] = fields(weight)
    if eps is old_eps and is_tracked is old_is_tracked and (w.shape, w.dtype) == kind:
        return [rate(lr), w]
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from tinygrad_edu.engine.reading import data_and_tracking
from tinygrad_edu.engine.value import Value

PLACE = object()  # among a row's items, one that is an input and may change

Row: TypeAlias = tuple[Iterable[Any] | Value, list[Any]]  # a live view, and the items that it had
Reader: TypeAlias = Callable[[], list[Any] | None]

_compiled = lru_cache(maxsize=16)(compile)


def reader(rows: list[Row], kinds: list[Any], rates: dict[int, Callable[[Any], float]]) -> Reader:
    """`kinds` and `rates` go by the number of the place."""
    scope: dict[str, Any] = {"fields": data_and_tracking, "array": np.ndarray}
    unpacking, tests, inputs = ["pass"], ["True"], []
    for k, (view, items) in enumerate(rows):
        scope[f"row{k}"], names = view, [f"x{k}_{i}" for i in range(len(items))]
        row = f"fields(row{k})" if isinstance(view, Value) else f"row{k}"
        unpacking.append(f"[{', '.join(names)}] = {row}")
        for x, item in zip(names, items, strict=True):
            if item is PLACE:
                inputs.append(x)
            else:
                scope[f"old_{x}"] = item
                tests.append(f"{x} is old_{x}")
    for i, (x, kind) in enumerate(zip(inputs, kinds, strict=True)):
        scope[f"kind{i}"], scope[f"rate{i}"] = kind, rates.get(i)
        if type(kind) is tuple:
            tests.append(f"type({x}) is array and ({x}.shape, {x}.dtype) == kind{i}")
        else:
            tests.append(f"type({f'{x} := rate{i}({x})' if i in rates else x}) is kind{i}")
    text = f"""def read():
        try: {"; ".join(unpacking)}
        except ValueError: return None
        if {" and ".join(tests)}: return [{", ".join(inputs)}]"""
    exec(_compiled(text, "<compiled survey>", "exec"), scope)
    return scope.pop("read")  # type: ignore[no-any-return]
