"""Run a student's cells, and judge the answers that they leave.

Nothing here needs a process, a thread or a signal, so it works in a browser too.
"""

import __future__

import ast
import asyncio
import builtins
import inspect
import linecache
import re
import types
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from tinygrad_edu.course.cells import Cell, Piece, pieces
from tinygrad_edu.course.checking import Result, judge
from tinygrad_edu.course.exercises import Exercise, all_exercises, by_name
from tinygrad_edu.course.notebooks import lesson_pattern
from tinygrad_edu.course.reach import nested

SYNTAX_ERROR = "syntax error"

_DEFINED = re.compile(r"^ *(?:def|class) +(\w+)", re.MULTILINE)
_CHECKED = re.compile(r"^[^#\n]*\bcheck\( *(\w+) *\)", re.MULTILINE)
_DECLARES = re.compile(r"^@(\w+\.)*exercise\(", re.MULTILINE)


class Answers:
    """The names that a file's cells define. `run` the cells, and then ask for each `verdict`."""

    def __init__(self, cells: Iterable[Cell], file_name: str = "") -> None:
        self.file_name = file_name
        self.pieces = [piece for cell in cells for piece in pieces(cell)]
        self.module = types.ModuleType("__main__")
        self.names = vars(self.module)
        self.names.update(display=lambda *things, **options: None)
        self.troubles: dict[str, str] = {}  # why a name's last definition did not come about
        self.sources: dict[str, tuple[int, str]] = {}  # its first line's number, and its text
        self._when_checked: dict[str, dict[str, object]] = {}
        self._read_by_functions: set[str] = set()
        self._flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT

        source = "\n".join(piece.code.lstrip("\n") for piece in self.pieces)
        self.checked = set(_CHECKED.findall(source))
        self._is_teachers = bool(_DECLARES.search(source)) and not self.checked
        self._defined = {name for piece in self.pieces for name in _names_in(piece)}

    def exercises(self) -> list[Exercise]:
        """All those of the lessons that the file checks, answers or is named after."""
        if self._is_teachers:
            return []
        known, everything = by_name(), all_exercises()
        checked = {known[name].lesson for name in self.checked & known.keys()}
        answered = [known[name].lesson for name in self._defined & known.keys()]
        sizes = [exercise.lesson for exercise in everything]
        named = {lesson for lesson in sizes if re.search(lesson_pattern(lesson), self.file_name)}
        # One function may have the name of another lesson's exercise by chance, but not many.
        mostly = {
            lesson for lesson in answered if 2 * answered.count(lesson) >= sizes.count(lesson)
        }
        lessons = checked | mostly | (named & set(answered)) or named or set(answered)
        return [exercise for exercise in everything if exercise.lesson in lessons]

    def run(self, guard: Callable[[str], AbstractContextManager[object]] = nullcontext) -> None:
        """Statement by statement, going on after any that fails. Each runs in `guard(where)`."""
        too_early: list[tuple[Piece, str, ast.stmt]] = []
        for piece in self.pieces:
            file = f"<{piece.place} {len(linecache.cache)}>"
            lines = [line + "\n" for line in piece.code.split("\n")]
            linecache.cache[file] = (len(piece.code), None, lines, file)
            for name in _names_in(piece) if piece.error else ():
                blank = len(piece.code) - len(piece.code.lstrip("\n"))
                self.troubles[name] = piece.complaint()
                self.sources[name] = blank + 1, piece.code.strip()
            for statement in piece.statements:
                if isinstance(self._execute(piece, file, statement, guard), NameError):
                    too_early.append((piece, file, statement))
        for piece, file, statement in too_early:  # in Jupyter, a later cell may have run first
            if any(name not in self.names for name in _bound(statement)):
                self._execute(piece, file, statement, guard)

    def _execute(
        self,
        piece: Piece,
        file: str,
        statement: ast.stmt,
        guard: Callable[[str], AbstractContextManager[object]],
    ) -> BaseException | None:
        first, last = statement.lineno, statement.end_lineno
        text = "".join(linecache.getlines(file)[first - 1 : last]).rstrip()
        for name in _bound(statement):
            self.troubles.pop(name, None)
            self.sources[name] = first, text
        for name in _CHECKED.findall(text):
            self._when_checked[name] = dict(self.names)
        troubled = {name: self.names.get(name) for name in self.troubles}
        try:
            with guard(f"{piece.place}, line {first}, column {statement.col_offset}"):
                code = compile(ast.Module([statement], []), file, "exec", self._flags)
                self._flags |= code.co_flags & __future__.annotations.compiler_flag
                for inner in list(nested(code))[1:]:
                    self._read_by_functions.update(inner.co_names)
                outcome = eval(code, self.names)
                if code.co_flags & inspect.CO_COROUTINE:
                    asyncio.run(outcome)
        except BaseException as error:
            what = f"{type(error).__name__}: {error}".removesuffix(": ")
            for name in _bound(statement):
                if hasattr(statement, "name") or name not in self.names:
                    self.troubles[name] = f"Defining {name} raised {what}"
            return error
        for name, old in troubled.items():  # defined after all, as inside an `if` or by `%run`
            if callable(new := self.names.get(name)) and new is not old:
                del self.troubles[name]
                self.sources[name] = first, text
        return None

    def verdict(self, exercise: Exercise) -> Result:
        """On the last definition, among the names as the file left them, or as its `check` saw."""
        name, answer = exercise.name, self.names.get(exercise.name)
        if name in self.troubles:
            is_syntax = not self.troubles[name].startswith("Defining")
            return Result(name, "failed", self.troubles[name], SYNTAX_ERROR if is_syntax else None)
        result = Result(name, "todo", f"This file has no function or class called {name}.")
        if callable(answer):
            result = judge(exercise, answer)
        if not result and (earlier := self._as_checked(exercise)) is not None:
            result = earlier if earlier or not callable(answer) else result
        if missing := re.search(r"NameError: name '(\w+)'", result.message):
            unread = [p for p in self.pieces if p.error and missing[1] in re.split(r"\W", p.code)]
            if cause := self.troubles.get(missing[1]) or (unread and unread[0].complaint()):
                return replace(result, message=f"{result.message}\n{cause}")
        return result

    def _as_checked(self, exercise: Exercise) -> Result | None:
        """A later cell may have reused the answer's name, or one it reads, such as `h` or `sum`."""
        then, now = self._when_checked.get(exercise.name, {}), dict(self.names)
        answer, last = then.get(exercise.name), now.get(exercise.name)
        was, has = vars(builtins) | then, vars(builtins) | now
        read = (self._read_by_functions | {exercise.name}) & was.keys()
        changed = {name: was[name] for name in read if was[name] is not has.get(name)}
        if not (changed and callable(answer)) or (callable(last) and last is not answer):
            return None
        self.names.update(changed)
        try:
            return judge(exercise, answer)
        finally:
            self.names.update(now)


def _names_in(piece: Piece) -> list[str]:
    if piece.error:
        return _DEFINED.findall(piece.code)[:1]
    return [name for statement in piece.statements for name in _bound(statement)]


def _bound(statement: ast.AST) -> Iterator[str]:
    """The names that a statement of the file's own gives a meaning to."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield statement.name
    elif isinstance(statement, ast.alias):
        yield statement.asname or statement.name.partition(".")[0]
    elif isinstance(statement, ast.Name) and isinstance(statement.ctx, ast.Store):
        yield statement.id
    elif isinstance(statement, ast.Assign | ast.Import | ast.ImportFrom | ast.Tuple):
        for child in ast.iter_child_nodes(statement):
            yield from _bound(child)
