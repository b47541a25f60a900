"""Read a student's script or notebook as plain Python, taking whatever Jupyter would run."""

import ast
import io
import json
import os
import re
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tinygrad_edu.course.exports import as_typed

MARKER = re.compile(r"^# %%(?: (.*))?$", re.MULTILINE)  # starts a cell in a script

_PYTHON_CELL_MAGICS = ("time", "capture", "prun")
_PROMPT = re.compile(r"^ *(>>>|In \[\d+\]:|\.{3,}:?)( |$)", re.MULTILINE)
_STATEMENT = re.compile(r"(?!(else|elif|except|finally)\b)[^\s#)\]}]")
_UNFINISHED = re.compile("never closed|unterminated triple|unexpected EOF")
_ASSIGNMENT = r"(?:[^=#%!?]+= *)?"
# What IPython adds to Python, and what stands in for it. The first that fits counts.
_IPYTHON = {
    rf"({_ASSIGNMENT})%time +(.*)": r"\1\2",
    r"%run +(?:-i +)?([\w./-]+\.py) *": r"globals().update(__import__('runpy').run_path('\1'))",
    rf"{_ASSIGNMENT}[%!?].*|[\w.*]+\?+ *": "pass",
}


class Cell(NamedTuple):
    place: str  # for error messages
    code: str


class Piece(NamedTuple):
    """A cell or a part of one, as plain Python. Its lines keep the student's numbers."""

    place: str
    code: str
    statements: list[ast.stmt]
    error: SyntaxError | None = None

    def complaint(self) -> str:
        assert self.error
        kind, line = type(self.error).__name__, self.error.lineno
        return f"{kind} in {self.place}, line {line}: {self.error.msg}"


def read_cells(path: Path) -> list[Cell]:
    """The code in a script or a notebook. Its content tells which, since names get changed."""
    content = path.read_bytes()
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except (SyntaxError, UnicodeError):
        text = None
    if ".ipynb" in path.name.lower() or (text or "").lstrip().startswith("{"):
        try:
            cells = json.loads(content)["cells"]
            codes = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
            return [Cell(f"code cell {i}", code) for i, code in enumerate(codes, start=1)]
        except UnicodeError:
            text = None
        except (KeyError, TypeError, ValueError):
            if text is not None and not re.search(r"^(def|class) ", text, re.MULTILINE):
                raise ValueError("it is not a whole Jupyter notebook. Save it again") from None
    if text is None or "\0" in text:
        raise ValueError("it is not UTF-8 text. Save it again, as UTF-8")
    return [Cell(path.name, text)]


def pieces(cell: Cell) -> Iterator[Piece]:
    """The whole cell if Python can read it. Or else its parts, so that a slip spoils only one."""
    for code in as_typed(re.sub(r"\r\n?", "\n", cell.code)):
        yield from _pieces(cell.place, code)


def _pieces(place: str, code: str) -> Iterator[Piece]:
    whole = _parsed(place, _unwrapped(code))
    if not whole.error:
        yield whole
        return
    starts = [0, *(marker.start() for marker in MARKER.finditer(code))]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        yield from _parts(place, _unwrapped("\n" * code.count("\n", 0, start) + code[start:end]))


def _unwrapped(code: str) -> str:
    """Without a cell magic, pasted prompts, or an indent that the whole cell has."""
    if magic := re.match(r"(\s*)%%(\w+)(.*)\n?", code):
        body = code[magic.end() :]
        if magic[2] == "writefile":  # a helper that a later cell imports
            return _writing(magic[3].strip(), body)
        code = f"{magic[1]}\n{body}" if magic[2] in _PYTHON_CELL_MAGICS else ""
    first = re.search(r"^([ \t]*)([^\s#].*)", code, re.MULTILINE)
    if first and first[2].startswith((">>>", "In [")):
        return _PROMPT.sub("", code)
    return re.sub(f"^{first[1]}", "", code, flags=re.MULTILINE) if first else code


def _writing(arguments: str, text: str) -> str:
    """Code that writes a file, but changes only one that this run has made."""
    name, appends = re.subn(r"(^| )(-a|--append)( |$)", "", arguments)
    name = os.path.normpath(name.strip(" '\""))
    text = text.removesuffix("\n") + "\n"  # as IPython ends each cell
    is_ours = f"{name!r} in globals().setdefault('__written__', [])"
    mode = f"{'a' if appends else 'w'!r} if {is_ours} else 'x'"
    return (
        f"with open({name!r}, {mode}, encoding='utf-8') as _file: "
        f"_file.write({text!r}); __written__.append({name!r})"
    )


def _parts(place: str, code: str) -> Iterator[Piece]:
    """Cut before each line that is not indented, unless a bracket or a string goes on past it."""
    lines = code.split("\n")
    cuts = [i for i, line in enumerate(lines) if _STATEMENT.match(line)] + [len(lines)]
    while len(cuts) > 1:
        start, *ends = cuts
        shortest = None
        for end in ends:
            piece = _parsed(place, "\n" * start + "\n".join(lines[start:end]))
            shortest = shortest or piece
            goes_on = _UNFINISHED.search(str(piece.error)) or lines[start].startswith("@")
            if not (piece.error and goes_on):
                break
        if piece.error and shortest:
            piece, end = shortest, ends[0]
        yield piece
        cuts = cuts[cuts.index(end) :]


def _parsed(place: str, code: str) -> Piece:
    lines = code.split("\n")
    while True:
        code = "\n".join(lines)
        try:
            return Piece(place, code, ast.parse(code, f"<{place}>").body)
        except SyntaxError as error:  # only a line that Python rejects can be IPython's
            if not _mend(lines, min(error.lineno or 1, len(lines)) - 1):
                return Piece(place, code, [], error)


def _mend(lines: list[str], i: int) -> bool:
    """Put plain Python in place of a magic, a shell command or a request for help on line `i`."""
    while i > 0 and lines[i - 1].endswith("\\"):
        i -= 1
    text = lines[i].lstrip()
    for pattern, plain in _IPYTHON.items():
        if found := re.fullmatch(pattern, text):
            last = i
            while plain == "pass" and last + 1 < len(lines) and lines[last].endswith("\\"):
                last += 1
            indent = lines[i].removesuffix(text)
            lines[i : last + 1] = [indent + found.expand(plain), *[""] * (last - i)]
            return True
    return False
