"""A traced array computes as its sample does, and has each call logged.

It spells each kind of call in one way, so that later stages meet `np.sum` but never `x.sum()`.
"""

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tinygrad_edu.compiler import lines
from tinygrad_edu.compiler.lines import Line, among, mapped
from tinygrad_edu.op import Traced
from tinygrad_edu.standins import StandIn

_ASKING_LAYOUT = (np.shape, np.ndim, np.size, np.result_type, np.may_share_memory, np.iscomplexobj)
_METHODS = (
    *("all", "any", "argmax", "argmin", "argsort", "conj", "cumprod", "cumsum", "diagonal", "dot"),
    *("max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round", "searchsorted"),
    *("squeeze", "std", "sum", "swapaxes", "take", "trace", "var"),
)
_REDUCE: dict[Any, Any] = {
    np.add: np.sum,
    np.maximum: np.max,
    np.minimum: np.min,
    np.multiply: np.prod,
}
_FILLS = {np.zeros_like: 0, np.empty_like: 0, np.ones_like: 1, np.full_like: None}


def sample_of(x: Any) -> Any:
    return x._sample if type(x) is Tracer else x


class _NoLength(TypeError, AttributeError):
    """The first is what `len` of a number raises, and the second what `hasattr` listens for."""


class Tracer(StandIn):
    __slots__ = ("__weakref__", "_base", "_line", "_sample", "_trace")
    __array_priority__ = 1000

    def __init__(self, trace: Any, line: Line, sample: Any) -> None:
        self._trace, self._line, self._sample = trace, line, sample
        self._base: tuple[Tracer, Line] | None = None  # what it is a view of, as that was then

    if not TYPE_CHECKING:
        __class__ = property(lambda self: type(self._sample))  # which `isinstance` believes

    def peek(self, question: Callable[[Any], bool]) -> bool:
        answer = question(self._sample)
        self._trace.guard(lines.note, answer)
        return answer

    # NumPy's functions

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        if any(isinstance(x, Traced) for x in args):
            return NotImplemented
        if method == "at" and ufunc is np.add:
            return self._trace.write(lines.add_at, *args)
        if method == "reduce" and ufunc in _REDUCE and len(args) == 1:
            if kwargs.get("initial") == -np.inf and ufunc is np.maximum and self.size:
                del kwargs["initial"]
            return _REDUCE[ufunc](self, **{"axis": 0} | kwargs)
        if "out" in kwargs:
            kwargs["out"] = kwargs["out"][0] if ufunc.nout == 1 else kwargs["out"]
        return self._call(ufunc if method == "__call__" else getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if any(issubclass(kind, Traced) for kind in types):
            return NotImplemented
        return self._call(function, args, kwargs)

    def _call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        out = kwargs.pop("out", None)
        if function is np.add and out is self is args[0] and not kwargs and self._can_hold(args[1]):
            total = self._trace.log(np.add, args, {}, self._sample)  # so += takes no more memory
            self._trace.write(lines.assign, self, ..., total)
            np.add(self._sample, sample_of(args[1]), out=self._sample)
            return self
        if out is not None and "where" not in kwargs:
            self._trace.write(lines.assign, out, ..., function(*args, **kwargs))
            return out
        kwargs |= {} if out is None else {"out": out}
        result = self._trace.compute(function, args, kwargs)
        if function in _ASKING_LAYOUT:
            return result
        if out is not None or _writes(function, args, kwargs, result):
            self._trace.escape(f"np.{function.__name__} writes into an array")
            return result
        function, args, kwargs = _respelled(function, args, kwargs, result)
        return self._trace.log(function, args, kwargs, result)

    def _can_hold(self, term: Any) -> bool:
        shape = np.broadcast_shapes(self.shape, getattr(term, "shape", ()))
        is_alike = getattr(term, "dtype", None) is self.dtype and shape == self.shape
        return is_alike and self.ndim > 0

    # Methods

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._sample, name)
        if name in _METHODS:
            return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)
        if name in ("T", "mT", "real"):
            return getattr(np, {"T": "transpose", "mT": "matrix_transpose"}.get(name, name))(self)
        self._trace.escape(f".{name} takes the numbers out of an array")
        return found

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, order=order)  # type: ignore[call-overload]

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def astype(self, dtype: Any, order: str = "K", *, copy: bool = True) -> Any:
        result = self._sample.astype(dtype, order, copy=copy)
        if result is self._sample:
            return self
        is_turned = order == "C" and list(self._line.order) != sorted(self._line.order)
        if is_turned and self.size > 4096:
            # It is a real copy, since a row is read sooner than a column, and summed more exactly.
            return self._trace.log(np.array, (self, result.dtype), {"order": order}, result)
        return self._trace.log(lines.astype, (self, result.dtype), {}, result)

    def copy(self, order: str = "C") -> Any:
        return self.astype(self.dtype, order)

    def __copy__(self) -> Any:
        return self.copy("K") if isinstance(self._sample, np.ndarray) else self

    def __deepcopy__(self, memo: Any) -> Any:
        return operator.index(self) if _is_whole(self._sample) else self.__copy__()

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        return np.clip(self, min, max, out=out)

    def flatten(self, order: str = "C") -> Any:
        return self.ravel(order).copy()

    def fill(self, value: Any) -> None:
        self[...] = value

    def __getitem__(self, index: Any) -> Any:
        index = mapped(_plain_index, index)
        result = self._trace.compute(operator.getitem, (self, index), {})
        return self._trace.log(operator.getitem, (self, index), {}, result)

    def __setitem__(self, index: Any, value: Any) -> None:
        self._trace.write(lines.assign, self, mapped(_plain_index, index), value)

    @property
    def __len__(self) -> Any:
        if not isinstance(self._sample, np.ndarray):
            raise _NoLength(f"object of type {type(self._sample).__name__!r} has no len()")
        return self._sample.__len__

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self._sample)))

    def __contains__(self, x: Any) -> bool:
        return bool(np.any(self == x))

    def __abs__(self) -> Any:
        if isinstance(self._sample, np.ndarray | np.generic):
            return np.absolute(self)
        return self._trace.log(abs, (self,), {}, abs(self._sample))

    # Where Python needs the number itself. A truth or a count is checked at each run.

    def __bool__(self) -> bool:
        answer = bool(self._sample)
        self._trace.guard(lines.expect, self, answer)
        return answer

    def __index__(self) -> int:
        count = operator.index(self._sample)
        self._trace.guard(lines.expect, self, count)
        return count

    def __int__(self) -> int:
        return operator.index(self) if _is_whole(self._sample) else int(float(self))

    def __hash__(self) -> int:
        code = hash(self._sample)
        self._trace.guard(lines.expect, self, self._sample)
        return code


def _is_whole(x: Any) -> bool:
    return np.ndim(x) == 0 and np.result_type(x).kind in "iu"


def _plain_index(part: Any) -> Any:
    if type(part) is slice:
        return slice(*map(_plain_index, (part.start, part.stop, part.step)))
    if part is None or part is ... or type(part) is int:
        return part
    is_count = isinstance(part, int | np.integer) and not isinstance(part, bool)
    return operator.index(part) if is_count else part


def _writes(function: Any, args: Any, kwargs: Any, result: Any) -> bool:
    """Whether a call without `out=` has changed one of its arguments."""
    if function is np.nan_to_num:
        return result is sample_of(args[0])
    is_out = isinstance(result, np.ndarray) and any(result is sample_of(x) for x in args[1:])
    return result is None or is_out or bool(kwargs.get("overwrite_input"))


def _fix(*settings: Any) -> None:
    """Sizes that a respelled call bakes in are checked at each run."""
    for count in among(settings, Tracer):
        for size in count if np.ndim(count._sample) else [count]:
            operator.index(size)


def _respelled(function: Any, args: Any, kwargs: Any, result: Any) -> tuple[Any, Any, Any]:
    """The usual spelling of a call."""
    if function in _FILLS and args:
        _fix(kwargs.get("shape"))
        fill = kwargs.get("fill_value", args[1] if function is np.full_like and args[1:] else None)
        fill = _FILLS[function] if fill is None else fill
        return np.full, (result.shape, fill, result.dtype), {}
    if not args or isinstance(function, np.ufunc):
        return function, args, kwargs
    x, *rest = args
    if function in (np.stack, np.concatenate):
        return function, (list(x), *map(_plain_index, rest)), mapped(_plain_index, kwargs)
    if type(x) is not Tracer or not isinstance(x._sample, np.ndarray | np.generic):
        return function, args, kwargs
    if function in (np.reshape, np.ravel, np.squeeze, np.expand_dims):
        orders = {order.upper() for order in among((rest, kwargs), str)}
        if orders <= {"C"}:
            _fix(rest, kwargs)
            return lines.reshape, (x, result.shape), {}
        if orders != {"F"}:
            x._trace.escape("the result depends on how an array lies in memory")
    elif function in (np.transpose, np.matrix_transpose, np.swapaxes, np.moveaxis):
        marked = np.empty([0, *range(2, x.ndim + 1)][: x.ndim])  # each axis has its own size
        axes = tuple(map(marked.shape.index, function(marked, *rest, **kwargs).shape))
        return lines.transpose, (x, axes), {}
    elif function in lines.REDUCTIONS and len(rest) <= 1 and kwargs.keys() <= {"axis", "keepdims"}:
        axis = rest[0] if rest else kwargs.get("axis")
        axes = normalize_axis_tuple(range(x.ndim) if axis is None or not x.ndim else axis, x.ndim)
        return function, (x,), {"axis": axes, "keepdims": bool(kwargs.get("keepdims"))}
    elif function is np.copy:
        return np.asarray, (x,), {}  # no line changes another, so a copy is as good as the array
    elif function is np.broadcast_to:
        _fix(rest, kwargs)
        return function, (x, result.shape), {}
    elif function is np.dot and all(getattr(a, "ndim", 0) in (1, 2) for a in args):
        return np.matmul, args, kwargs
    return function, args, kwargs


def _operator(name: str, ufunc: np.ufunc, form: str) -> Callable[..., Any]:
    python = getattr(operator, f"__{name}__")

    def method(self: Tracer, *other: Any) -> Any:
        if other and isinstance(other[0], Traced):
            return NotImplemented
        args = (*other, self) if form == "r" else (self, *other)
        if form == "i" and isinstance(self._sample, np.ndarray):
            return ufunc(*args, out=self)
        result = self._trace.compute(python, args, {})
        is_ufunc = isinstance(result, (np.ndarray, np.generic))
        if name == "pow":
            is_ufunc &= lines.dtype_of(args[0]) != "bool"  # whose ** 2 has a dtype of its own
            if args[0].__class__ is args[1].__class__ is int:
                bool(np.less(args[1], 0))  # a guard, since a negative power is a float
        return self._trace.log(ufunc if is_ufunc else python, args, {}, result)

    return method


def _escaping(name: str, what: str) -> Callable[..., Any]:
    def method(self: Tracer, *args: Any, **kwargs: Any) -> Any:
        self._trace.escape(what)
        if name == "array":
            return np.array(self._sample, *args, **kwargs)
        return getattr(self._sample, f"__{name}__")(*mapped(sample_of, args))

    return method


for _name in ("shape", "ndim", "size", "dtype", "itemsize", "nbytes", "base", "flags", "setflags"):
    setattr(Tracer, _name, property(operator.attrgetter(f"_sample.{_name}")))
_SHIFTS = {"lshift": (np.left_shift, ""), "rshift": (np.right_shift, "")}
for _name, (_ufunc, _sign) in (lines.OPERATORS | _SHIFTS).items():
    _is_arithmetic = _ufunc.nin == 2 and not set(_sign) & set("<=>")
    for _form in ("", "r", "i") if _is_arithmetic else ("",):
        setattr(Tracer, f"__{_form}{_name}__", _operator(_name, _ufunc, _form))
for _names, _what in {
    "array": "np.array, np.asarray or an outer array, as in table[y], takes the numbers. Make such "
    "a table an attribute of the model, or use one_hot",
    "float round divmod rdivmod": "a result becomes a Python number, as in .item() or math.exp",
    "repr str format": "a result is printed",
    "reduce_ex": "a result is pickled",
}.items():
    for _name in _names.split():
        setattr(Tracer, f"__{_name}__", _escaping(_name, _what))
