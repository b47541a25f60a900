"""The Python behind a lesson's page, run here as the browser's worker would run it."""

import base64
import io
import json
import zipfile

import pytest

from tests.course.lessons import LESSONS, exercises_of
from tinygrad_edu.course.cells import Cell
from tinygrad_edu.course.notebooks import as_notebook, lesson_names, script_of
from tinygrad_edu.site import worker
from tinygrad_edu.site.lessons import blocks_of, needed, split
from tinygrad_edu.site.outputs import MAX_LETTERS

FORWARD = "def forward_slope(f, x, h):\n    return (f(x + h) - f(x)) / h"
CENTRAL = "def central_slope(f, x, h):\n    return forward_slope(f, x - h, 2 * h)"


def ask(kind, **details):
    return json.loads(worker.answer(json.dumps([kind, details])))


def check(name, lesson="01_derivatives", **codes):
    index = [block.exercise for block in blocks_of(lesson)].index(name)
    return ask("run", part="part", lesson=lesson, index=index, codes=codes)


def test_every_exercise_gets_an_editor():
    for lesson in LESSONS:
        found = [block.exercise for block in blocks_of(lesson.stem) if block.exercise]
        assert sorted(found) == sorted(exercise.name for exercise in exercises_of(lesson))


def test_a_cell_may_hold_two_exercises_and_more():
    script = "# %%\ndef f(): ...\ncheck(f)\ndef g(): ...\nok = check(g)  # why\nprint(ok)\n"
    assert [tuple(block) for block in split(script)] == [
        ("exercise", "def f(): ...", "f", "check(f)"),
        ("exercise", "def g(): ...", "g", "ok = check(g)"),
        ("worked", "print(ok)", "", ""),
    ]


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        (["import numpy as np", "np.random.seed(0)", "slow = 1", "np.sin(1)"], [0, 3]),
        (["a = 1", "b = a", "c = 2", "def f(): return b"], [0, 1, 3]),
        (["x = 1", "def f(x): return x"], [1]),
        (["x = 1", "x = 2\nprint(x)"], [1]),
        (["def f(): return h", "h = 1", "h = 2", "f()"], [0, 1, 2, 3]),
        (["w = []", "w.append(1)", "w[0] = 2", "fill(w)", "print(w)", "w"], [0, 1, 2, 3, 5]),
        (["import tg", "m = 1", "tg.fit(m)", "ax.plot(m)", "m"], [0, 1, 2, 4]),
        (["n = 1", "for n in [2]: [n for _ in 'a']"], [1]),
        (["from math import *", "slow = 1", "def f(x): return exp(x)"], [0, 2]),
        (["def f(:", "def g(): return 1\nreturn", "f() + g()"], [0, 1, 2]),
    ],
)
def test_only_what_a_cell_rests_on_is_run(codes, expected):
    assert list(needed({i: Cell("cell", code) for i, code in enumerate(codes)})) == expected


def test_later_exercises_see_earlier_answers_as_they_are_now():
    assert check("central_slope", central_slope=CENTRAL)["status"] == "todo"
    both = {"central_slope": CENTRAL, "forward_slope": f"{FORWARD}\nprint('earlier')"}
    assert check("central_slope", **both) == check("forward_slope", forward_slope=FORWARD)
    assert check("central_slope", **both)["status"] == "passed"
    broken = check("central_slope", central_slope=CENTRAL, forward_slope="def forward_slope(:")
    assert "SyntaxError in exercise 1, line 1" in broken["message"]


def test_a_stub_is_told_of_the_button():
    assert check("cubic_slope")["message"].endswith("If you are stuck, press Hint.")
    assert check("cubic_slope", cubic_slope="")["message"].startswith("There is no function")


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("Value(1.0) @ 'a'", "\nat line 3: Value(1.0) @ &#x27;a&#x27;</pre>"),
        ("y = missing", "NameError: name &#x27;missing&#x27; is not defined\nat line 3"),
        ("raise SystemExit('<b>')", "SystemExit: &lt;b&gt;\nat line 3"),
        ("print(", "SyntaxError in exercise 1, line 3"),
        ("print('<script>')", ">&lt;script&gt;</pre>"),
        ("show(tg.draw(Value(1.0) * 2))", 'src="data:image/svg+xml;base64,'),
    ],
)
def test_the_students_own_lines_are_shown_once_and_as_text(line, shown):
    reply = check("forward_slope", forward_slope=f"{FORWARD}\n{line}")
    assert reply["status"] == "passed"
    assert reply["html"].count(shown) == 1
    assert "tinygrad_edu" not in reply["html"]


def test_a_flood_of_prints_is_cut():
    html = check("forward_slope", forward_slope="for i in range(99999): print(i)")["html"]
    assert len(html) < MAX_LETTERS + 100
    assert html.count("The rest is left out") == 1


def test_an_explorer_answers_once_its_cell_has_run():
    message = {
        "part": "part",
        "number": 0,
        "message": {"action": "type", "name": "x", "value": "2"},
    }
    check("forward_slope")
    assert ask("explore", **message) is None
    check("forward_slope", forward_slope="show(tg.explore(lambda x: x**3, x=1))")
    assert ask("explore", **message)["inputs"][0]["grad"] == "12"


def unpack(content, name="my-work.zip"):
    return ask("unpack", name=name, content=base64.b64encode(content).decode())


@pytest.mark.parametrize(
    "code", [FORWARD, "é = '''\n# %%\n", "check(cubic_slope)\n\n", "  x\n\n\n\n"]
)
def test_work_comes_back_as_it_was(code):
    verdict = {"code": code, "status": "failed", "message": "No."}
    work = {
        "01_derivatives/forward_slope": {"code": code, "verdict": verdict},
        "10_adam/MyAdam": {"code": "class MyAdam: ..."},
    }
    packed = base64.b64decode(ask("pack", answers=work))
    assert unpack(packed) == {"work": work}
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        assert archive.namelist() == ["01_derivatives.ipynb", "10_adam.ipynb"]
        assert list(unpack(archive.read("10_adam.ipynb"), "a.ipynb")["work"]) == ["10_adam/MyAdam"]


@pytest.mark.parametrize(
    "cells",
    [
        [FORWARD, "print(forward_slope(abs, 1, 1))"],
        [FORWARD, "hint(forward_slope)"],
        ["def forward_slope(f, x, h): return 0", FORWARD],
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_notebooks_last_definition_is_loaded(cells, newline):
    sources = [f"{code}\ncheck(forward_slope)\n".replace("\n", newline) for code in cells]
    notebook = {"cells": [{"cell_type": "code", "source": source} for source in sources]}
    work = {"01_derivatives/forward_slope": {"code": FORWARD}}
    assert unpack(json.dumps(notebook).encode(), "a.ipynb") == {"work": work}


@pytest.mark.parametrize(
    "cells",
    [
        [FORWARD, "check(forward_slope)"],
        [FORWARD, "print(1)\ncheck(forward_slope)", "forward_slope = 2"],
        ["def forward_slope(f, x, h): return 0\ncheck(forward_slope)", FORWARD],
        [FORWARD, "check(forward_slope)", "# def forward_slope(f, x, h):\n#     return 0"],
        [FORWARD, "check(forward_slope)", "def other():\n    def forward_slope(): pass"],
        [FORWARD, "check(forward_slope)", "%%timeit\ndef forward_slope(): pass"],
    ],
)
def test_an_answer_is_loaded_though_its_check_is_in_another_cell(cells):
    notebook = {"cells": [{"cell_type": "code", "source": source} for source in cells]}
    work = {"01_derivatives/forward_slope": {"code": FORWARD}}
    assert unpack(json.dumps(notebook).encode(), "a.ipynb") == {"work": work}


def test_a_copy_in_another_answer_does_not_replace_the_original():
    work = {
        "01_derivatives/forward_slope": {"code": FORWARD},
        "01_derivatives/central_slope": {"code": f"def forward_slope(): pass\n{CENTRAL}"},
    }
    assert unpack(base64.b64decode(ask("pack", answers=work))) == {"work": work}


def test_no_lessons_own_cells_are_taken_for_answers():
    for lesson in lesson_names():
        notebook = json.dumps(as_notebook(script_of(lesson))).encode()
        assert "holds no answers" in unpack(notebook, "a.ipynb")["failure"], lesson


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\3\4 cut short", "cannot be opened: it is damaged"),
        (b"%PDF\xff", "holds no answers"),
        (b'{"cells": [1]}', "holds no answers"),
        (b"", "holds no answers"),
    ],
)
def test_another_file_is_refused(content, cause):
    assert cause in unpack(content)["failure"]
