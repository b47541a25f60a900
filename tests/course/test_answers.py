"""From cells to verdicts, with no process in between."""

import ast
import inspect
import json
import sys
from textwrap import indent

import numpy as np
import pytest

from tinygrad_edu.course import showing
from tinygrad_edu.course.answers import Answers
from tinygrad_edu.course.cells import Cell, read_cells
from tinygrad_edu.course.exercises import by_name

RIGHT = "def cubic_slope(x):\n    return 6 * x**2 - 5\n"
WRONG = RIGHT.replace("- 5", "+ 7")
CHECK = "from tinygrad_edu.course import check\ncheck(cubic_slope)"
BROKEN = RIGHT.replace(":", "")
IMPORT = "from my_slopes import cubic_slope"
USES_K = "def cubic_slope(x):\n    return 6 * x**2 - k\n"


@pytest.fixture(autouse=True)
def _as_the_grader_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(showing, "grading", True)
    yield
    sys.modules.pop("my_slopes", None)


def ran(*codes):
    answers = Answers(Cell(f"code cell {i}", code) for i, code in enumerate(codes, 1))
    answers.run()
    return answers


def verdict(*codes):
    return ran(*codes).verdict(by_name()["cubic_slope"])


@pytest.mark.parametrize(
    "codes",
    [
        ["    def cubic_slope(x):\n        return 6 * x**2 - 5"],
        ["\n\t# mine\n\tk = 5\n\n\tdef cubic_slope(x):\n\t\treturn 6 * x**2 - k"],
        ["%%time\n  k = 5", USES_K],
        ["from __future__ import annotations\n" + RIGHT.replace("(x)", "(x: Real) -> Real")],
        ["k = 5\nfrom __future__ import annotations", USES_K.replace("(x)", "(x: Real)")],
        ["!pip install \\\n    nothing\n" + RIGHT],
        ["%pip install a \\\n b \\\n c==1\nk = 5", USES_K],
        ["!echo it's (\nif True:\n    a, b = !ls \\\n -l\n    k = 5\nnp.*sum*?", USES_K],
        ["def cubic_slope(x):\n    %time y = 6 * x**2\n    display(y)\n    return y - 5"],
        [">>> def cubic_slope(x):\n...     return 6 * x**2 - 5"],
        ["In [3]: def cubic_slope(x):\n   ...:     return 6 * x**2 - 5"],
        ["import asyncio\nk = await asyncio.sleep(0, 5)", USES_K],
        ["%%writefile my_slopes.py\n" + RIGHT, IMPORT],
        ["%%writefile my_slopes.py\n" + RIGHT, "%run my_slopes.py"],
        [*(f"%%writefile my_slopes.py\n{code}" for code in (WRONG, RIGHT)), "%run my_slopes.py"],
        ["%%writefile my_slopes.py\n" + USES_K, "%%writefile -a my_slopes.py\nk = 5", IMPORT],
        [f"%%writefile my_slopes.py\n{RIGHT[:-1]}", "%%writefile ./my_slopes.py -a\nk = 0", IMPORT],
        ["d = {}\nfor k in [5]:\n    d['a', k + 1] = %time k", USES_K],
        ["%%writefile 'my_slopes.py'\n# x²\n" + RIGHT, IMPORT],
        [BROKEN, "if True:\n" + indent(RIGHT, "  ")],
        [BROKEN, "%%writefile my_slopes.py\n" + RIGHT, "from my_slopes import *"],
        [RIGHT.replace("\n", "\r\n") + "!ls\r\n"],
        [RIGHT, "%%timeit\n" + WRONG],
        ["cubic_slope = lambda x: 6 * x**2 - 5"],
        [USES_K.replace("(x)", "(x, k=five)"), "five = 5"],  # run from the bottom up
        ["k = 5", USES_K + CHECK, "for k in range(3): pass"],
        ["k = 4", USES_K + CHECK, "k = 5"],
        [RIGHT + CHECK, "cubic_slope = cubic_slope(2)"],
        [RIGHT.replace("5", "sum([2, 3])") + CHECK, "sum = 0"],
        [RIGHT.replace("5", "max(5, 4)") + CHECK, "from numpy import max"],
    ],
)
def test_what_jupyter_runs_loses_no_marks(codes):
    assert verdict(*codes).status == "passed"


def saved_by_jupyter(*codes):
    ipython = pytest.importorskip("IPython.core.inputtransformer2").TransformerManager()
    return "".join(f"# In[ ]:\n\n\n{ipython.transform_cell(code)}\n\n" for code in codes)


def saved_by_colab(*codes):
    title = "# Commented out IPython magic to ensure Python compatibility.\n"

    def saved(code):
        hidden = indent(code, "# ", lambda line: "%%" in code or line.lstrip().startswith("%"))
        return code if hidden == code else title + hidden

    return "\n\n".join(map(saved, codes))


@pytest.mark.parametrize("saved", [saved_by_jupyter, saved_by_colab])
@pytest.mark.parametrize(
    "codes",
    [
        ["%%time\nk = len('a\\n' \"b'c\")\n\n" + USES_K],
        [WRONG, "%%capture out\n" + RIGHT, "%%timeit\n" + WRONG, "%%bash\nls"],
        ["k = 4", "%%time\n# mine\nk += 2", "k -= 1", "def other(:", USES_K],
        ["%%writefile my_slopes.py\n" + RIGHT, IMPORT],
        ["%%writefile my_slopes.py\n" + RIGHT, "%run my_slopes.py"],
        ["a = 2\n\n%matplotlib inline\nif a:\n    %time k = a + 3", USES_K],
        ["%time k = 5", "# %time k = 4", USES_K],
    ],
)
def test_a_notebook_that_is_saved_as_a_script_loses_no_marks(saved, codes):
    assert verdict(saved(*codes)).status == "passed"


def test_line_magics_in_a_saved_script():
    script = saved_by_jupyter("%time a = 2\nif a:\n    k = %time a + len('abc')", USES_K)
    assert verdict(script).status == "passed"
    assert verdict(saved_by_jupyter("d = {}\nfor k in [5]:\n    d[k % 2] = %time k", USES_K))


def test_colab_also_hides_a_cell_with_a_comment_first_and_a_line_that_starts_with_a_remainder():
    assert verdict(saved_by_colab("# mine\n%%time\nk = 5", USES_K)).status == "passed"
    assert verdict(saved_by_colab("k = (12\n     % 7)", USES_K)).status == "passed"


def test_code_after_a_hidden_cell_keeps_its_line_numbers():
    script = saved_by_jupyter("%%time\na = 1\nb = 2\nc = 3", BROKEN)
    line = script.split("\n").index("def cubic_slope(x)") + 1
    assert f"line {line}:" in verdict(script).message


def test_a_broken_definition_is_not_mended_by_other_uses_of_its_name():
    assert "SyntaxError" in verdict(RIGHT, BROKEN, "for cubic_slope in [1]: pass").message
    assert "SyntaxError" in verdict(RIGHT, BROKEN, "if False:\n" + indent(RIGHT, " ")).message


def test_the_last_definition_counts():
    assert verdict(RIGHT + CHECK, WRONG).status == "failed"
    assert verdict(RIGHT.replace("(x)", "(x, k=five)"), WRONG, "five = 5").status == "failed"


def test_a_later_seterr_loses_no_marks():
    underflows = "import numpy as np\n" + RIGHT.replace("5", "5 + np.exp(-999)")
    with np.errstate(**np.geterr()):
        assert verdict(underflows, "np.seterr(all='raise')")


def test_a_result_that_cannot_be_shown_gets_a_verdict():
    broken = "class Node:\n    def __repr__(self): return self.dta"
    assert "Yours gives: <Node>" in verdict(broken, "def cubic_slope(x): return Node()").message


def test_writefile_overwrites_nothing(tmp_path):
    (tmp_path / "mine.py").write_text("edited since")
    ran("%%writefile mine.py\nold", "%%writefile mine.py\nnew", "%%writefile -a mine.py\nmore")
    assert (tmp_path / "mine.py").read_text() == "edited since"


@pytest.mark.parametrize(
    "slip",
    [
        "def broken(x)\n    return x",
        "def broken(x):\n    return (x + 1",
        "def broken(x):\n    get_ipython().run_line_magic('time', '\\x')",
        "def broken(x):\n    return x + 1)",
        "def broken(x):\nreturn x",
        "def broken(x):\n        y = x\n    return y",
        'def broken(x):\n    """never ends\n    return x',
        "@staticmethod\ndef broken(x):\n    print 'x'",
        "class broken:\n    def cubic_slope(self):\n        return “x”",
    ],
)
def test_a_syntax_error_spoils_only_its_own_definition(slip):
    before = "text = '''\ndef other(): (\n'''\nks = [\n5,\n]\n"
    before += "if not ks:\n    k = 0\nelse:\n    k = ks[0]"
    answers = ran(f"{before}\n{slip}\n\n@(lambda f: f)\n{USES_K}")
    assert list(answers.troubles) == ["broken"]
    assert answers.verdict(by_name()["cubic_slope"])


def test_a_broken_helper_or_import_is_named():
    assert "SyntaxError in code cell 1, line 2" in verdict("\ndef k(:", USES_K).message
    assert "cell 1, line 1: invalid" in verdict("from math import\xa0e as k", USES_K).message
    assert "No module named 'not_here'" in verdict("from not_here import k", USES_K).message


@pytest.mark.parametrize("before", ["!ls \\\n -l\n\x0c\n", "%%time\n\n\n", "x = (\n\n# %%\n"])
def test_source_is_kept_with_the_students_line_numbers(before):
    answer = ran(before + RIGHT).names["cubic_slope"]
    assert inspect.getsourcelines(answer) == (RIGHT.splitlines(keepends=True), 4)
    ast.parse("".join(inspect.findsource(answer)[0]))


@pytest.mark.parametrize(
    ("name", "code", "lessons"),
    [
        ("Copy of 02 chain rule (1).ipynb", "", ["02_chain_rule"]),
        ("02_chain_rule.py", RIGHT + CHECK, ["01_derivatives"]),
        ("01_derivatives.py", RIGHT + "def adam_step(): pass", ["01_derivatives"]),
        ("all.py", RIGHT + "def adam_step(): pass", ["01_derivatives", "10_adam"]),
        ("110_adam.py", "def train(): pass", []),
    ],
)
def test_which_lessons_a_file_answers(name, code, lessons):
    exercises = Answers([Cell(name, code)], name).exercises()
    assert list(dict.fromkeys(exercise.lesson for exercise in exercises)) == lessons


@pytest.mark.parametrize("name", ["a.ipynb", "a.py", "a.ipynb.txt"])
@pytest.mark.parametrize(
    "text", [RIGHT, json.dumps({"cells": [{"cell_type": "code", "source": RIGHT}]})]
)
def test_content_tells_a_notebook_from_a_script(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8-sig")
    assert [cell.code for cell in read_cells(tmp_path / name)] == [RIGHT]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("text", [f"# é\n{RIGHT}", f"{RIGHT}\n\n# x²"])
def test_other_encodings_are_named(tmp_path, encoding, text):
    (tmp_path / "a.py").write_text(text, encoding)
    with pytest.raises(ValueError, match="not UTF-8"):
        read_cells(tmp_path / "a.py")
