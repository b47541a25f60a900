"""Read what is typed in the playground: a formula or a few lines, as a function of its inputs."""

import ast
import builtins
import io
import linecache
import tokenize
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu.nn import functional
from tinygrad_edu.site.lessons import globals_read

FILE = "<playground>"
_NUMPYS = "sin cos tan arcsin arccos arctan sinh cosh tanh exp log sqrt maximum minimum pi e"
# Which arguments of these functions are sizes.
_SIZES = {"linspace": slice(2, 3), "full": slice(1)} | dict.fromkeys(
    ("range", "arange", "ones", "zeros", "eye", "reshape", "rand", "randn"), slice(None)
)


def namespace() -> dict[str, Any]:
    """What needs no import."""
    return (
        {"__name__": "__main__", "np": np, "tg": tg, "ln": np.log}
        | {name: getattr(np, name) for name in _NUMPYS.split()}
        | {name: getattr(functional, name) for name in ("relu", "sigmoid", "softplus")}
        | {name: getattr(tg, name) for name in ("Value", "datasets", "nn", "optim")}
    )


def parsed(text: str) -> ast.Module:
    """Its lines are kept, for errors to quote."""
    linecache.cache[FILE] = (len(text), None, text.splitlines(keepends=True), FILE)
    return ast.parse(text, FILE)


class Formula:
    """`f` takes the `inputs` by name. Each is a number to start from, or a range."""

    def __init__(self, text: str) -> None:
        statements = [new for old in _parsed_formula(text).body for new in _spelled_out(old)]
        imports = [s for s in statements if isinstance(s, ast.Import | ast.ImportFrom)]
        self._names = namespace()
        exec(compile(ast.Module([*imports], []), FILE, "exec"), self._names)
        self.inputs: dict[str, Any] = {}
        body = self._without_inputs([s for s in statements if s not in imports])
        body += self._returning([s for s in body if not _only_reports(s)], body)
        self.inputs |= {name: 1 + i / 2 for i, name in enumerate(self._unknowns(body))}
        if not self.inputs:
            raise ValueError("There is nothing to vary. Use a letter, as in x * sin(x).")
        self.as_typed = self._function(body)
        self.f = self._function([s for s in body if not _only_reports(s)])

    def _without_inputs(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """`w = 0.5` makes an input, unless `w` is set again, or counts or indexes something."""
        nodes = [node for statement in body for node in ast.walk(statement)]
        stores = Counter(n.id for n in nodes if isinstance(n, ast.Name) and _is_set(n))
        whole = {name for statement in body for name in _used_as_integers(statement)}
        rest = []
        for statement in body:
            match statement:
                case ast.Assign([ast.Name(name)], value) if (
                    stores[name] == 1 and name not in whole and _start(value) is not None
                ):
                    self.inputs[name] = _start(value)
                case _:
                    rest.append(statement)
        return rest

    def _returning(self, steps: list[ast.stmt], body: list[ast.stmt]) -> list[ast.stmt]:
        """What must follow `body` for it to give its result: that of the last of its `steps`."""
        last, result = steps[-1] if steps else ast.Pass(), None
        if isinstance(last, ast.Expr):
            body.remove(last)
            result = last.value
        elif isinstance(last, ast.FunctionDef):
            names = [argument.arg for argument in last.args.args]
            whole = _used_as_integers(last)
            for name, default in zip(names[::-1], last.args.defaults[::-1], strict=False):
                if name in whole or _start(default) is None:
                    names.remove(name)  # it is no input, and keeps its default
                else:
                    self.inputs.setdefault(name, _start(default))
            given = ", ".join(f"{name}={name}" for name in names)
            result = ast.parse(f"{last.name}({given})", mode="eval").body
        elif names := [n.id for n in ast.walk(last) if isinstance(n, ast.Name) and _is_set(n)]:
            result = ast.Name(names[-1], ast.Load())
        if result is None:
            raise ValueError("End with the formula whose derivative you want, such as x * sin(x).")
        return [ast.fix_missing_locations(ast.copy_location(ast.Return(result), last))]

    def _unknowns(self, body: list[ast.stmt]) -> list[str]:
        """A name that is called, or has a dot after it, is more likely a slip than a number."""
        nodes = [node for statement in body for node in ast.walk(statement)]
        called = {ast.unparse(n.func) for n in nodes if isinstance(n, ast.Call)}
        dotted = {name.partition(".")[0] for name in called} & {"math", "numpy", "torch"}
        known = {*called, *dotted, *self._names, *vars(builtins)}
        return sorted(set(globals_read(self._code(body), set())) - known)

    def _code(self, body: list[ast.stmt]) -> Any:
        module: Any = ast.parse(f"def f({', '.join(self.inputs)}): pass")
        module.body[0].body = body
        return compile(module, FILE, "exec")

    def _function(self, body: list[ast.stmt]) -> Callable[..., Any]:
        made: dict[str, Callable[..., Any]] = {}
        exec(self._code(body), self._names, made)
        return made["f"]


def _parsed_formula(text: str) -> ast.Module:
    """With `^` as a power, as on a calculator."""
    lines = text.split("\n")
    with suppress(tokenize.TokenError, SyntaxError):  # parsing will tell of it
        for token in reversed(list(tokenize.generate_tokens(io.StringIO(text).readline))):
            if token.exact_type == tokenize.CIRCUMFLEX:
                row, column = token.start
                lines[row - 1] = f"{lines[row - 1][:column]}**{lines[row - 1][column + 1 :]}"
    try:
        return parsed("\n".join(lines))
    except SyntaxError as error:
        if error.msg.startswith("invalid") and "literal" in error.msg:
            error.msg = "Write a product with a star: 2 * x, and not 2x."
        raise


def _spelled_out(statement: ast.stmt) -> list[ast.stmt]:
    """`a, b = 1, 2` as two lines, and a lambda as a `def`."""
    new: list[ast.stmt]
    match statement:
        case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if None not in map(_start, values):
            if list(map(type, names)) != [ast.Name] * len(values):
                return [statement]
            new = [ast.Assign([name], value) for name, value in zip(names, values, strict=True)]
        case ast.Expr(ast.Lambda() as function):
            named = ast.Assign([ast.Name("_")], function)
            return _spelled_out(ast.copy_location(named, statement))
        case ast.Assign([ast.Name(name)], ast.Lambda(args, body)):
            made: Any = ast.parse(f"def {name}(): pass").body[0]
            made.args, made.body = args, [ast.copy_location(ast.Return(body), body)]
            new = [made]
        case _:
            return [statement]
    return [ast.copy_location(each, statement) for each in new]


def _is_set(name: ast.Name) -> bool:
    return isinstance(name.ctx, ast.Store)


def _used_as_integers(statement: ast.stmt) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(statement):
        match node:
            case ast.Call(ast.Name(called) | ast.Attribute(attr=called), args) if called in _SIZES:
                inside: ast.AST = ast.Tuple(args[_SIZES[called]])
            case ast.Subscript(slice=inside) | ast.keyword("axis" | "size" | "shape", inside):
                pass
            case _:
                continue
        names.update(n.id for n in ast.walk(inside) if isinstance(n, ast.Name))
    return names


def _only_reports(statement: ast.stmt) -> bool:
    """Such a line runs once, and not at each move of a slider."""
    match statement:
        case ast.Expr(ast.Call(ast.Name("print") | ast.Attribute(attr="backward"))):
            return True
    return False


def _start(value: ast.expr) -> Any:
    """A number, perhaps in a Value, or a pair in round brackets. Or else None."""
    match value:
        case ast.Call(ast.Name("Value") | ast.Attribute(attr="Value"), [number]):
            value = number
    with suppress(ValueError, TypeError):
        match given := ast.literal_eval(value):
            case int() | float() | tuple([int() | float(), int() | float()]):
                return None if isinstance(given, bool) else given
    return None
