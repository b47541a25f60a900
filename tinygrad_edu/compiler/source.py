"""Write a listing as a module for people: named as they named things, and nested as they nest."""

import keyword
import operator
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from tinygrad_edu.compiler import lines
from tinygrad_edu.compiler.lines import Line, Listing
from tinygrad_edu.op import Op

WIDTH = 60  # of an expression. A part of a longer one gets a name.
_ATOM = 9
_BINDING = {"|": 2, "^": 3, "&": 4, "+": 5, "-": 5, "**": 8}
_BINDING |= dict.fromkeys(["*", "/", "//", "%", "@"], 6)
_TAKEN = {"np", "rng", "abs", "int", "float", "slice", "operator", *keyword.kwlist}


class Code(str):
    """Text that stands in a program as it is, and how tightly it binds."""

    binding = _ATOM

    def __repr__(self) -> str:
        return str(self)


def _code(text: str, binding: int = _ATOM) -> Code:
    code = Code(text)
    code.binding = binding
    return code


def literal(x: Any, text: Callable[[Any], str]) -> str:
    """Nested lists, tuples and dicts as code, with `text` for all else."""
    return repr(lines.mapped(lambda part: Code(text(part)), x))


def identifier(text: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", text if text.isascii() else _letters(text))) or "x"
    return f"layer{name}" if name[0].isdigit() else name


def _letters(text: str) -> str:
    return "".join(c if f"x{c}".isidentifier() else " " for c in text)


class Writer:
    """`arguments` has each input's expression in the function's `parameters`, if it is in them."""

    def __init__(self, listing: Listing, parameters: list[str], arguments: dict[Line, str]) -> None:
        self._listing = listing
        self._lines = [x for x in listing.lines if x.function is not lines.expect_finite]
        self._uses = Counter(
            [*listing.outputs, *(x for line in self._lines for x in line.operands)]
        )
        self._parameters = list(parameters)
        self._taken = _TAKEN | set(parameters)
        self._codes: dict[Line, Code] = {}
        self._names: dict[Line, str] = {}
        self._top: dict[str, None] = {"import numpy as np": None}
        self._imported: dict[tuple[Any, str], str] = {}
        self._constants: list[str] = []
        self._body: list[str] = []
        self._section: tuple[str, str] | None = None
        self._explained = {x.gradient_of for x in self._lines if self._uses[x] > 1}
        for line in filter(self._uses.get, listing.inputs):
            path = arguments.get(line, "")
            self._names[line] = name = (
                path
                if path.isidentifier()
                else self._new(line.name or re.sub(r"^\w+\W+(?=[^\W\d])", "", path))
            )
            self._codes[line] = _code(name)
            if not path:
                self._parameters.append(name)
            elif path != name:
                self._body.append(f"{name} = {path}")

    def module(self, name: str, result: Callable[[list[Code]], object]) -> str:
        for line in self._lines:
            self._write(line)
        returned = repr(result([self._codes[line] for line in self._listing.outputs]))
        body = [*self._body, _wrapped(f"return {returned}")]
        start = _wrapped(f"def {self._new(name)}({', '.join(self._parameters)}):")
        function = start + "\n" + textwrap.indent("\n".join(body).strip("\n"), "    ")
        top = "\n\n".join(filter(None, ["\n".join(self._top), "\n".join(self._constants)]))
        return f"{top}\n\n\n{function}\n"

    def _write(self, line: Line) -> None:
        function, args = line.function, line.args
        if function is lines.constant and line.shape:
            self._codes[line] = array = _code(self._array(lines.value_of(line)))
            if line.name or len(array) > 20:
                self._codes[line] = _code(self._new(line.name or "constant"))
                self._constants.append(f"{self._codes[line]} = {array}")
        elif function is lines.expect and type(args[1]) is bool:
            self._say(line, f"assert {'' if args[1] else 'not '}{self.text(args[0])}")
        elif function in (lines.expect, lines.expect_shape):
            what = self._within(args[0], 2) if function is lines.expect else None
            self._say(line, f"assert {what or self._within(args[0]) + '.shape'} == {args[1]}")
        elif function in lines.WRITES:
            name = self._codes[line] = self._named(args[0], line)
            self._names[line], index, value = name, self._index(args[1]), self.text(args[2])
            text = f"{name}[{index}] {'=' if function is lines.assign else '+='} {value}"
            scatter = f"np.add.at({name}, {self.text(args[1])}, {value})"
            self._say(line, scatter if function is lines.add_at else text)
        else:
            self._codes[line] = self._expression(line)
            while len(self._codes[line]) > WIDTH and (long := self._longest_part(line)):
                self._named(long)
                self._codes[line] = self._expression(line)
            if self._deserves_name(line):
                self._named(line)

    def _longest_part(self, line: Line) -> Line | None:
        parts = [x for x in line.operands if x not in self._names and len(self._codes[x]) > 20]
        return max(parts, key=lambda x: len(self._codes[x]), default=None)

    def _deserves_name(self, line: Line) -> bool:
        if line.function is lines.constant:
            return False
        is_gradient = line.gradient_of is not None and line.gradient_of in self._names
        is_output = line in self._listing.outputs and not lines.is_view(line)
        is_kept = self._uses[line] != 1 or line in self._explained or line.function is lines.draw
        return bool(line.name) or is_gradient or is_output or is_kept or line in self._ends

    def _named(self, line: Line, like: Line | None = None) -> Code:
        if line not in self._names:
            first = line.args[0] if line.function in (np.float32, np.float64) else None
            if type(first) is Line and first in self._names and self._uses[first] == 1:
                self._names[line] = self._names[first]  # x = np.float64(x)
            else:
                self._names[line] = self._new(self._hint(like or line))
            self._say(line, f"{self._names[line]} = {self._codes[line]}")
            self._codes[line] = _code(self._names[line])
        return self._codes[line]

    def _hint(self, line: Line) -> str:
        if (of := line.gradient_of) is not None and not line.name:
            return "d_" + (self._names.get(of) or of.name or "tmp_")
        if line.name or line in self._listing.outputs:
            return line.name or "result"
        (phase, layer), name = line.section, getattr(line.function, "__name__", "").strip("_")
        if phase == "forward" and line in self._ends:
            return "h_" if layer else "out"
        return "tmp_" if lines.sign_of(line) or lines.is_view(line) or not name else f"{name}_"

    @cached_property
    def _ends(self) -> set[Line]:
        """The lines that a later section uses."""
        return {x for line in self._lines for x in line.operands if x.section != line.section}

    def _new(self, hint: str) -> str:
        """A hint that ends in an underscore always gets a number."""
        stem = identifier(hint)
        numbered = (f"{stem}{'_' * stem[-1].isdigit()}{i}" for i in range(1, 1 << 30))
        is_free = stem not in self._taken and not hint.endswith("_")
        name = stem if is_free else next(name for name in numbered if name not in self._taken)
        self._taken.add(name)
        return name

    def _say(self, line: Line, statement: str) -> None:
        (phase, layer), old = line.section, self._section
        if line.section != old:
            title = {"forward": "Forward pass", "backward": "Backward pass"}.get(phase, "Update")
            self._body += ["", f"# {title}"] * (not old or phase != old[0])
            self._body += [f"# {repr(layer.strip())[1:-1]}"] * bool(layer)
        self._section = line.section
        self._body.append(_wrapped(statement))

    def _expression(self, line: Line) -> Code:
        function, args = line.function, line.args
        if function is lines.constant:
            return self.text(lines.value_of(line)[()])
        if function in (int, float) and not line.operands:
            return self.text(args[0])
        if sign := lines.sign_of(line):
            if len(args) == 1:
                return _code(sign + self._within(args[0], 7), 7)
            binding = _BINDING.get(sign, 1)
            a = _bracketed(self._operand(line, args[0]), binding + (binding in (1, 8)))
            b = _bracketed(self._operand(line, args[1]), binding + 1)
            return _code(f"{a}**{b}" if sign == "**" else f"{a} {sign} {b}", binding)
        if function is operator.getitem:
            return _code(f"{self._within(args[0])}[{self._index(args[1])}]")
        if function is lines.transpose and args[1] == (1, 0):
            return _code(f"{self._within(args[0])}.T")
        if function in (lines.reshape, lines.transpose, lines.astype):
            settings = args[1] if function is not lines.astype and args[1] else args[1:]
            return _code(f"{self._within(args[0])}.{function.__name__}({self._list(settings)})")
        kwargs = line.kwargs
        if function in lines.REDUCTIONS and kwargs.keys() == {"axis", "keepdims"}:
            axis = kwargs["axis"]
            kwargs = {"axis": axis[0] if len(axis) == 1 else axis, "keepdims": kwargs["keepdims"]}
            kwargs = {key: x for key, x in kwargs.items() if x is not False}
            if len(axis) == len(args[0].shape):
                del kwargs["axis"]
        if function is lines.draw:
            self._constants[:0] = {"rng = np.random.default_rng()"} - set(self._constants)
            return _code(f"rng.{args[0]}({self._list(args[1:], kwargs)})")
        return _code(f"{self._callable(function)}({self._list(args, kwargs)})")

    def _operand(self, line: Line, x: Any) -> Code:
        """Beside an array of its own dtype, a NumPy number may be written as a plain one."""
        is_typed = any(
            type(other) is Line
            and other.dtype is not None
            and other.dtype == getattr(x, "dtype", None)
            for other in line.args
        )
        if isinstance(x, np.floating) and is_typed:
            return self.text(int(x) if x.is_integer() and 0 < abs(x) < 1e9 else float(str(x)))
        return self.text(x)

    def _list(self, args: Any, kwargs: dict[str, Any] | None = None) -> str:
        settings = (f"{key}={self.text(x)}" for key, x in (kwargs or {}).items())
        return ", ".join([*map(self.text, args), *settings])

    def _within(self, x: Any, binding: int = _ATOM) -> str:
        return _bracketed(self.text(x), binding)

    def _index(self, index: Any) -> str:
        if type(index) is tuple and index:
            needs_comma = len(index) == 1 and type(index[0]) in (list, tuple)
            return ", ".join(map(self._index_part, index)) + "," * needs_comma
        return self._index_part(index)

    def _index_part(self, part: Any) -> str:
        if type(part) is not slice:
            return self.text(part)
        ends = ["" if end is None else str(end) for end in (part.start, part.stop, part.step)]
        return ":".join(ends if ends[2] else ends[:2])

    def text(self, x: Any) -> Code:
        if type(x) is Line:
            return self._codes[x]
        if type(x) in (list, tuple, dict):
            return _code(literal(x, self.text))
        if isinstance(x, np.dtype) or (isinstance(x, type) and issubclass(x, np.generic)):
            return _code(f"np.{np.dtype(x).name}")
        if isinstance(x, np.number):
            number = float(str(x)) if x.dtype.kind == "f" else x.item()
            return _code(f"np.{x.dtype.name}({self.text(number)})")
        if type(x) is float and len(repr(x)) > 16 and 1 - round(1 - x, 6) == x:
            return _code(f"1 - {round(1 - x, 6)}", _BINDING["-"])  # as in a running average
        text = re.sub(r"inf|nan", r"np.\g<0>", repr(x)) if type(x) is float else repr(x)
        if hasattr(x, "_fields"):
            text = self._callable(type(x)) + text[text.index("(") :]
        return _code("..." if x is ... else text, 7 if text.startswith("-") else _ATOM)

    def _array(self, array: Any) -> str:
        dtype, flat = self.text(array.dtype), array.ravel()
        if not array.size or np.all(flat == flat[0]):
            fill = self.text(flat[0].item() if array.size else 0)
            return f"np.full({array.shape}, {fill}, {dtype})"
        if array.dtype == np.intp and np.array_equal(array, np.arange(array.size)):
            return f"np.arange({array.size})"
        numbers = re.sub(r"inf|nan", r"np.\g<0>", ", ".join(map(str, flat)))
        shaped = f".reshape{array.shape}" * (array.ndim != 1)
        return _wrapped(f"np.array([{numbers}], {dtype}){shaped}")

    def _callable(self, function: Any) -> str:
        if isinstance(getattr(function, "__self__", None), np.ufunc):
            return f"{self._callable(function.__self__)}.{function.__name__}"
        name: str = function.__name__
        for prefix, module in {"np.": np, "np.linalg.": np.linalg, "np.fft.": np.fft}.items():
            if getattr(module, name, None) is function:
                return prefix + name
        homes = ("builtins", "scipy.special", getattr(function, "__module__", None))
        for home in homes:
            for public, thing in vars(sys.modules.get(home or "", np)).items():
                if thing is function or (isinstance(thing, Op) and thing.forward == function):
                    is_there = home == "builtins" and public not in self._parameters
                    return public if is_there else self._import(home, public)
        name = identifier(getattr(getattr(function, "__self__", None), "name", name))
        self._top[f"# {name} is a function of your own."] = None
        return name

    def _import(self, home: Any, public: str) -> str:
        if (home, public) not in self._imported:
            name = self._new(public) if public in self._taken else public
            self._top[f"from {home} import {public}" + f" as {name}" * (name != public)] = None
            self._imported[home, public] = name
            self._taken.add(name)
        return self._imported[home, public]


def _bracketed(code: Code, binding: int) -> str:
    return code if code.binding >= binding else f"({code})"


def _wrapped(text: str) -> str:
    """Break a long statement after its commas, which all stand within brackets."""
    if "'" in text or '"' in text:
        return text
    parts = text.replace(" ", "\0").replace(",\0", ", ")
    return textwrap.fill(
        parts, 92, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    ).replace("\0", " ")
