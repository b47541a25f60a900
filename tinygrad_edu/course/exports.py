"""A notebook that is saved as a script hides its magics, and the code in them. Bring them back."""

import ast
import re

# Jupyter writes calls, whose arguments are strings. Colab turns a line or a cell into comments.
_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})"""  # those of `repr`
_TEXT = rf"""(?:'(?:[^'\\\n]|{_ESCAPE})*'|"(?:[^"\\\n]|{_ESCAPE})*")"""
_CALL = re.compile(rf"get_ipython\(\)\.run_line_magic(\('(?:time|run)', {_TEXT}\))$", re.MULTILINE)
_BY_COLAB = r"(?<=to ensure Python compatibility\.\n)"
_CELL = re.compile(
    rf"^get_ipython\(\)\.run_cell_magic(?P<call>\('\w+', {_TEXT}, {_TEXT}\))$"
    rf"|{_BY_COLAB}(?P<comments>(?:# (?:#.*)?\n)*# %%\w.*(?:\n#.*)*)",
    re.MULTILINE,
)
# Nothing marks the end of Colab's cell. Past its first magic's paragraph, a comment stays one.
_COMMENTED = r"^# (?=[ \t]*%(?!%))"
_HIDDEN = re.compile(rf"{_BY_COLAB}(?:.*\n)*?{_COMMENTED}.*(?:\n.+)*", re.MULTILINE)


def as_typed(script: str) -> list[str]:
    """Each cell magic, and the code in between. Blank lines put each part where it starts."""
    parts, start = [], 0
    for found in _CELL.finditer(script):
        if found["call"]:
            cell = "%%{} {}\n{}".format(*ast.literal_eval(found["call"]))
        else:
            cell = re.sub(r"^# ?", "", found["comments"], flags=re.MULTILINE)
        parts += [(start, script[start : found.start()]), (found.start(), cell)]
        start = found.end()
    return [
        "\n" * script.count("\n", 0, at) + _HIDDEN.sub(_uncommented, _CALL.sub(_line_magic, code))
        for at, code in [*parts, (start, script[start:])]
    ]


def _line_magic(found: re.Match[str]) -> str:
    magic, rest = ast.literal_eval(found[1])
    return f"%run {rest}" if magic == "run" else str(rest)


def _uncommented(found: re.Match[str]) -> str:
    return re.sub(_COMMENTED, "", found[0], flags=re.MULTILINE)
