"""A lesson as its page has it: text, worked cells and exercises. And what each cell rests on."""

import ast
import dis
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from types import CodeType
from typing import Any, Literal, NamedTuple

from tinygrad_edu.course.cells import Cell, pieces
from tinygrad_edu.course.notebooks import as_notebook, script_of
from tinygrad_edu.course.reach import nested

CHECK = re.compile(r"^((?:\w+ = )?check\((\w+)\))[ \t]*(?:#.*)?$", re.MULTILINE)
_WORKED = "worked cell"


class Block(NamedTuple):
    kind: Literal["text", "worked", "exercise"]
    source: str  # for an exercise, its stub
    exercise: str = ""
    call: str = ""  # the line that checks it, for which a page has a button


@cache
def blocks_of(lesson: str) -> list[Block]:
    return list(split(script_of(lesson)))


def split(script: str) -> Iterator[Block]:
    cells: Any = as_notebook(script)["cells"]
    for cell in cells:
        if cell["cell_type"] == "markdown":
            yield Block("text", cell["source"])
            continue
        *checked, rest = CHECK.split(cell["source"])
        for stub, call, name in zip(checked[::3], checked[1::3], checked[2::3], strict=True):
            yield Block("exercise", stub.strip("\n"), name, call)
        if rest.strip():
            yield Block("worked", rest.strip("\n"))


def cells_up_to(blocks: Sequence[Block], last: int, answers: Mapping[str, str]) -> dict[int, Cell]:
    """The code as a notebook would have it, with the student's answers in place of the stubs."""
    cells: dict[int, Cell] = {}
    number = 0
    for i, block in enumerate(blocks[: last + 1]):
        if block.kind == "worked":
            cells[i] = Cell(f"{_WORKED} {len(cells) - number + 1}", block.source)
        elif block.kind == "exercise":
            number += 1
            code = answers.get(block.exercise, block.source)
            # A later cell may ask whether this one passed.
            kept = f"\n{block.call}" if i < last and " = " in block.call else ""
            cells[i] = Cell(f"exercise {number}", code + kept)
    return cells


def needed(cells: Mapping[int, Cell]) -> dict[int, Cell]:
    """The last cell, and those that it rests on. The others may train a model for a minute."""
    cells = {i: cell if i == max(cells) else _unshown(cell) for i, cell in cells.items()}
    uses = {i: _uses(cell) for i, cell in cells.items()}
    modules = {name for use in uses.values() for name in use.imports}
    # `y.backward()` may change y, but `tg.fit(model)` changes the model.
    sets = {
        i: use.binds | {argument if owner in modules else owner for owner, argument in use.changes}
        for i, use in uses.items()
    }
    chosen = [max(cells), *(i for i in uses if "*" in uses[i].imports)]  # that may set any name
    for i in chosen:  # the list grows as we go
        chosen += [j for j in uses if j not in chosen and uses[i].reads & sets[j]]
    return {i: cells[i] for i in sorted(chosen)}


@lru_cache(256)
def _unshown(cell: Cell) -> Cell:
    """A worked cell without its `show(...)` lines, which may be most of its work."""
    if not cell.place.startswith(_WORKED):
        return cell
    lines = cell.code.split("\n")
    for statement in ast.parse(cell.code).body:
        match statement:
            case ast.Expr(ast.Call(ast.Name("show")), lineno=first, end_lineno=int(last)):
                lines[first - 1 : last] = [""] * (last - first + 1)
    return Cell(cell.place, "\n".join(lines))


class _Uses(NamedTuple):
    reads: set[str]
    binds: set[str]
    changes: set[tuple[str, str]]  # in place: an owner, or else its first argument
    imports: set[str]


@lru_cache(256)
def _uses(cell: Cell) -> _Uses:
    uses = _Uses(set(), set(), set(), set())
    for piece in pieces(cell):
        # One that cannot be compiled counts too, so that the checker can tell of it.
        defined = re.findall(r"^(?:def|class) +(\w+)", piece.code, re.MULTILINE)
        for statement in piece.statements:
            with suppress(SyntaxError):
                code = compile(ast.Module([statement], []), "", "exec")
                uses.reads.update(globals_read(code, uses.binds))
            uses.changes.update(_changed(statement))
            if isinstance(statement, ast.Import | ast.ImportFrom):
                uses.imports.update(alias.asname or alias.name for alias in statement.names)
        uses.binds.update(defined)
    return uses


def globals_read(code: CodeType, bound: set[str]) -> Iterator[str]:
    """The names that a module's code takes from outside. It adds its own to `bound`."""
    for inner in nested(code):
        # A function looks a name up when it is called, and a later cell may have bound it by then.
        runs_now = inner is code or re.fullmatch(r"(<(\w+comp|genexpr)>\.?)+", inner.co_qualname)
        for step in dis.get_instructions(inner):
            if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
                if not (runs_now and step.argval in bound):
                    yield step.argval
            elif step.opname == "STORE_GLOBAL" or (step.opname == "STORE_NAME" and inner is code):
                bound.add(step.argval)


def _changed(node: ast.AST) -> Iterator[tuple[str, str]]:
    """As in `w.data = 0`, `y.backward()` and `train(model)`."""
    match node:
        case ast.FunctionDef() | ast.ClassDef() | ast.Expr(ast.Call(ast.Name("print" | "show"))):
            return
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            yield _root(node), ""
        case ast.Expr(ast.Call(called, arguments)):
            first = _root(arguments[0]) if arguments else ""
            yield _root(called) if isinstance(called, ast.Attribute) else first, first
    for child in ast.iter_child_nodes(node):
        yield from _changed(child)


def _root(thing: ast.AST) -> str:
    while isinstance(thing, ast.Attribute | ast.Subscript):
        thing = thing.value
    return thing.id if isinstance(thing, ast.Name) else ""
