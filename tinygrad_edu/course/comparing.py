"""Compare a student's results with the right ones, and see how they differ."""

import re
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from tinygrad_edu.convert import Array
from tinygrad_edu.op import plain


def simplified(result: object) -> Any:
    """Numbers as an array, whether they came as a Value, a list or a tuple."""
    if isinstance(result, dict):
        return {key: simplified(part) for key, part in result.items()}
    if isinstance(result, list | tuple):
        parts = [simplified(part) for part in result]
        numeric = all(isinstance(part, np.ndarray) for part in parts)
        return np.array(parts) if numeric and len({part.shape for part in parts}) <= 1 else parts
    result = plain(result)
    is_array = isinstance(result, np.bool_ | np.ndarray) and result.dtype.kind in "biuf"
    if is_array or isinstance(result, Real):
        return np.array(result, float)
    return result


def same(got: Any, expected: Any, tolerance: float, scale: float = 0) -> bool:
    """Whether two simplified results agree, to a fraction `tolerance` of each number."""
    if isinstance(expected, np.ndarray) and expected.dtype == float:
        if not (isinstance(got, np.ndarray) and got.dtype == float and got.shape == expected.shape):
            return False
        # A number that should be 0 is judged by the size of its neighbours.
        least = tolerance * (scale or _scale(expected) or 1) / 10
        if np.isfinite(expected).all():  # the same as below, and quicker
            return bool((abs(got - expected) <= least + tolerance * abs(expected)).all())
        return np.allclose(got, expected, tolerance, least, equal_nan=True)
    if type(got) is not type(expected) and not isinstance(expected, str):
        return False
    if isinstance(expected, dict):
        return got.keys() == expected.keys() and all(
            same(got[k], expected[k], tolerance) for k in got
        )
    if isinstance(expected, list):
        pairs = zip(got, expected, strict=False)
        return len(got) == len(expected) and all(same(a, b, tolerance) for a, b in pairs)
    return bool(np.array_equal(got, expected))


def _scale(result: object) -> float:
    if not (isinstance(result, np.ndarray) and result.dtype == float):
        return 0
    return float(abs(result[np.isfinite(result)]).max(initial=0))


def leaves(result: Any, at: str = "") -> Iterator[tuple[str, Any]]:
    """Each single thing in a simplified result, with its place, such as `['w'][0]`."""
    if isinstance(result, np.ndarray):
        result = result.tolist()
    if not isinstance(result, dict | list):
        yield at, result
        return
    is_dict = isinstance(result, dict)
    for key in sorted(result, key=repr) if is_dict else range(len(result)):
        yield from leaves(result[key], f"{at}[{key!r}]")


def numbers_in(result: object) -> Array:
    if isinstance(result, np.ndarray) and result.dtype == float:
        return result.ravel()
    return np.array([x for _, x in leaves(result) if isinstance(x, float)])


def first_difference(got: Any, expected: Any, tolerance: float, at: str = "") -> str | None:
    """Where two simplified results of several parts first differ."""
    if isinstance(got, dict) and isinstance(expected, dict):
        if odd := [key for key in (*expected, *got) if key not in got or key not in expected]:
            return f"Yours {'has an extra' if odd[0] in got else 'lacks the'} key {odd[0]!r}."
        keys = list(expected)
    elif all(isinstance(x, list) or getattr(x, "ndim", 0) for x in (got, expected)):
        keys = list(range(len(got))) if len(got) == len(expected) else []
    else:
        keys = []
    for key in keys:
        mine, right = simplified(got[key]), simplified(expected[key])
        if not same(mine, right, tolerance, _scale(expected)):
            return first_difference(mine, right, tolerance, f"{at}[{key!r}]")
    digits = 6 if shown(got) != shown(expected) else 14
    mine, right = shown(got, digits), shown(expected, digits)
    return f"The first difference is at {at}: {mine} where it should be {right}." if at else None


@np.errstate(all="ignore")
def symptom(
    got: Sequence[object], expected: Sequence[object], tolerance: float
) -> tuple[str, str, str] | None:
    """What the wrong results have in common: a name, what is seen, and what may be behind it."""
    if all(result is None for result in got):
        return "gives None", "It gives None.", "A result is handed back only by `return`."
    if all(isinstance(result, str) for result in got) and not isinstance(expected[0], str):
        return "gives text", "It gives text, which is not what is asked for.", ""
    if len(got) > 1 and all(same(result, got[0], 0) for result in got):
        return "always the same", "It gives the same result for every input that was tried.", ""
    pairs = list(_wrong_parts(list(got), list(expected), tolerance))
    if not pairs:
        return None
    if misfits := [(a.shape, b.shape) for a, b in pairs if a.shape != b.shape]:
        if all(mine == right[::-1] for mine, right in misfits):
            return "transpose", "Its axes are swapped.", "Is a transpose missing?"
        mine, right = min(misfits)
        return "wrong shape", f"The shape is wrong: {mine} where it should be {right}.", ""
    if any(np.any(np.isfinite(b) & ~np.isfinite(a)) for a, b in pairs):
        advice = "Look for a division by 0, a log or a root of a negative number, or an overflow."
        return "NaN or inf", "It gives NaN or inf.", advice
    mine, right = (np.concatenate(side, None) for side in zip(*pairs, strict=True))
    factor = float(mine @ right / (right @ right))
    if len(pairs) > 2 and factor and all(same(a, factor * b, tolerance) for a, b in pairs):
        if np.isclose(factor, -1):
            return "wrong sign", "The sign is wrong.", ""
        seen = f"Where it is wrong, it is {factor:.4g} times the right result."
        return "constant factor", seen, "Check the constants."
    return None


def _wrong_parts(got: Any, expected: Any, tolerance: float) -> Iterator[tuple[Any, Any]]:
    if isinstance(got, dict) and isinstance(expected, dict) and got.keys() == expected.keys():
        got, expected = [got[key] for key in expected], list(expected.values())
    if isinstance(got, list) and isinstance(expected, list) and len(got) == len(expected):
        for pair in zip(got, expected, strict=True):
            yield from _wrong_parts(*pair, tolerance)
    numeric = all(isinstance(x, np.ndarray) and x.dtype == float for x in (got, expected))
    if numeric and not same(got, expected, tolerance):
        yield got, expected


def shown(thing: object, digits: int = 6) -> str:
    """On one line, and short."""
    thing = plain(thing)
    if isinstance(thing, np.ndarray):
        small = thing.size <= 16
        return shown(thing.tolist(), digits) if small else f"<array of shape {thing.shape}>"
    if isinstance(thing, list | tuple):
        parts = ", ".join(shown(part, digits) for part in thing[:16]) + ", ..." * (len(thing) > 16)
        return f"[{parts}]" if isinstance(thing, list) else f"({parts}{',' * (len(thing) == 1)})"
    if isinstance(thing, dict):
        parts = ", ".join(f"{key!r}: {shown(part, digits)}" for key, part in thing.items())
        return "{" + parts + "}"
    if isinstance(thing, float | np.floating):
        return f"{thing + 0:.{digits}g}"
    try:
        text = str(thing) if isinstance(thing, np.generic) else repr(thing)
    except Exception:  # a student's own `__repr__` may be at fault too
        text = f"<{type(thing).__name__}>"
    return " ".join(re.sub(r" at 0x\w+", "", text).split())[:200]
