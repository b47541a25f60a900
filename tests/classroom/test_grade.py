import csv
import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from tinygrad_edu.cli import main

SOLUTIONS = Path(__file__).parents[2] / "tutorials/solutions"
ANSWERS = (SOLUTIONS / "01_derivatives.py").read_text("utf-8")
NOTEBOOK = json.dumps({"cells": [{"cell_type": "code", "source": ANSWERS}]})
TEACHERS = """from tinygrad_edu.course import exercise
few = dict(inputs=lambda rng: (rng.normal(),), cases=2)
@exercise(**few, mistakes={"doubles": ("Divide <it>.", lambda x: 2 * x)})
def half(x): return x / 2
@exercise(**few)
def third(x): return x / 3
"""
HALF, THIRD = "def half(x): return x / 2\n", "def third(x): return x / 3\n"


@pytest.fixture
def grade(tmp_path):
    def grade(source, *options, roster=None):
        (tmp_path / "week1.py").write_text(TEACHERS)
        options += ("--out", tmp_path / "out", "--exercises", tmp_path / "week1.py")
        if roster:
            (tmp_path / "roster.csv").write_text("\n".join(["name", *roster]), "utf-8")
            options += ("--roster", tmp_path / "roster.csv")
        assert main(["grade", *map(str, [source, *options])]) == 0
        assert (tmp_path / "out/grades.csv").read_bytes().startswith(b"\xef\xbb\xbfstudent,")
        with (tmp_path / "out/grades.csv").open(encoding="utf-8-sig", newline="") as file:
            return {row.pop("student"): row for row in csv.DictReader(file)}

    return grade


def test_everyone_gets_a_row_with_marks_or_the_cause(grade, folder, zipped, tmp_path):
    own_zip = zipped({"w/a.ipynb": NOTEBOOK, "__MACOSX/w/._a.ipynb": b"\0"})
    cases = {
        "zip/work.zip": (own_zip, 6, ""),
        "txt/x.ipynb.txt": (NOTEBOOK, 6, ""),
        "slip/a.py": (ANSWERS.replace("cubic_slope(x):", "cubic_slope(x)"), 5, ""),
        "pdf/a.pdf": ("%PDF", 0, "No notebook or script .* Not graded: a.pdf."),
        "empty/": ("", 0, "The folder or zip is empty."),
        "cut/a.ipynb": (NOTEBOOK[:99], 0, "a.ipynb cannot be read: it is not a whole Jup.*"),
        "bad zip/a.zip": (own_zip[:99], 0, "a.zip cannot be opened: it is damaged.*"),
        "cp1252/a.py": (f"{ANSWERS}# é".encode("cp1252"), 0, ".* not UTF-8.*"),
        "utf-16/01_derivatives.py": (ANSWERS.encode("utf-16"), 0, ".* not UTF-8.*"),
        "next week/a.py": ("def adam_step(): pass", 0, "No notebook .* Not graded: a.py."),
    }
    source = folder({name: content for name, (content, _, _) in cases.items()})
    before = sorted(source.rglob("*"))
    roster = [name.partition("/")[0] for name in cases]
    rows = grade(source, "--lessons", "1", roster=[*roster, "absent"])
    assert list(rows) == [*roster, "absent"]
    assert rows.pop("absent") == {
        "01_derivatives": "0",
        "total": "0",
        "problem": "Nothing was handed in.",
    }
    for row, (_, mark, problem) in zip(rows.values(), cases.values(), strict=True):
        assert row["01_derivatives"] == row["total"] == str(mark)
        assert re.fullmatch(problem, row["problem"])
    assert sorted(source.rglob("*")) == before
    page = (tmp_path / "out/feedback/slip.html").read_text("utf-8")
    assert "3 of 11 students" in (tmp_path / "out/report.html").read_text("utf-8")
    assert "5 of 6" in page
    assert "SyntaxError in a.py, line 12" in page


def test_a_damaged_file_of_another_lesson_is_no_problem(grade, folder):
    source = folder({"A/a.py": ANSWERS, "A/02_chain_rule.ipynb": NOTEBOOK[:99]})
    assert grade(source, "--lessons", "1")["A"]["problem"] == ""


def test_an_answer_that_passes_counts_wherever_it_is_defined(grade, folder):
    guarded = f"{THIRD}if __name__ == '__main__':\n    {HALF}"
    source = folder({"A/new.py": guarded, "A/old.py": "def half(x): return x", "B/": ""})
    assert grade(source)["A"]["total"] == "2"


@pytest.mark.parametrize("name", ["other/week1.py", "random.py", "time.py", "week1.2.py", "a.txt"])
def test_a_teachers_file_that_import_would_miss_is_refused(name, folder, capsys):
    source = folder({"week1.py": TEACHERS, name: TEACHERS, "a.py": HALF})
    options = [f"--exercises={source / file}" for file in ("week1.py", name)]
    assert main(["check", str(source / "a.py"), *options]) == 1
    assert re.search(f"{re.escape(str(source / name))} .*Rename it", capsys.readouterr().err)


def test_a_teachers_exercises_can_be_a_package(folder, capsys):
    source = folder({"week1/__init__.py": TEACHERS, "a.py": HALF})
    main(["check", str(source / "a.py"), f"--exercises={source / 'week1'}", "--json"])
    statuses = {row["exercise"]: row["status"] for row in json.loads(capsys.readouterr().out)}
    assert statuses["half"] == "passed"


def test_an_answer_costs_only_its_own_marks(grade, folder):
    deaf = "while True:\n        try: time.sleep(9)\n        except BaseException: pass"
    bodies = {
        "loops": ("while True: pass", "time limit"),
        "ignores Ctrl-C": (deaf, "time limit"),
        "exits": ("os._exit(0)", "crash"),
        "floods": ("while True: os.write(1, b'x' * 999)", "time limit"),
        "quits": ("print('x' * 10**6); raise SystemExit", ""),
    }
    contents = {
        f"{name}/a.py": f"import os, time\ndef half(x):\n    {body}\n{THIRD}"
        for name, (body, _) in bodies.items()
    }
    contents["exits on the way/a.py"] = f"import os\n{HALF}os._exit(0)\n{THIRD}"
    contents["exits/a.py"] += "half(1)"
    rows = grade(folder(contents), "--time-limit", 0.5, "--jobs", 3)
    assert rows.pop("exits on the way") == {"week1": "2", "total": "2", "problem": ""}
    for name, (_, stop) in bodies.items():
        problem = f"a.py was stopped in half ({stop})." if stop else ""
        assert rows[name] == {"week1": "1", "total": "1", "problem": problem}


def test_memory_is_blamed_on_the_answer_that_takes_it(grade, folder):
    start = "import time\nkept = {}\ndef take(name, mb):\n"
    start += "    if name not in kept: kept[name] = b'x' * mb * 10**6; time.sleep(0.3)\n"
    eats = f"{start}def half(x): take(1, 260); time.sleep(9)\n{THIRD}"
    # Either is within the limit, and both together are not.
    shares = f"{start}def half(x): take(1, 130); return x / 2\n"
    shares += "def third(x): take(2, 130); return x / 3"
    rows = grade(folder({"eats/a.py": eats, "shares/a.py": shares}), "--memory-limit", 250)
    assert [(row["total"], row["problem"]) for row in rows.values()] == [
        ("1", "a.py was stopped in half (memory limit)."),
        ("2", ""),
    ]


def test_the_report_counts_mistakes_and_names_stay_text(grade, folder, tmp_path):
    doubles = "def half(x): return 2 * x  # <script>\n"
    source = folder(
        {
            "=1+1/a.py": doubles + THIRD,
            "bxb/a.py": doubles,
            "#1 %41;@é/a.py": HALF,
            "#1 %41;@é/b.py": THIRD,
            "two tries/a.py": doubles + THIRD,
            "two tries/b.py": HALF + THIRD,
            "needs more/a.py": "import not_here\ndef half(x): return not_here.half(x)",
        }
    )
    (tmp_path / "out/feedback").mkdir(parents=True)
    (tmp_path / "out/feedback/mine.html").write_text("the teacher's own")
    (tmp_path / "out/feedback/old.html").write_text(
        '<meta name="generator" content="tinygrad-edu grade">'
    )
    rows = grade(source, roster=["=1+1", "<b>x</b>", "007", "two tries", "needs more"])
    totals = {"'=1+1": "1", "<b>x</b>": "0", "'007": "0", "two tries": "2", "needs more": "0"}
    assert {name: row["total"] for name, row in rows.items()} == totals | {"#1 %41;'@é": "2"}
    assert rows["needs more"]["problem"] == "a.py imports not_here, which is not installed here."

    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "2 ×</strong> doubles" in report
    assert re.findall(r'<td class="number">(\d)', report)[:6] == list("230302")
    links = {unquote(link) for link in re.findall(r'href="feedback/(.*?)"', report)}
    assert {page.name for page in (tmp_path / "out/feedback").iterdir()} == {*links, "mine.html"}
    assert len(links) == 6
    for page in (tmp_path / "out").rglob("*.html"):
        assert not re.search("<b>|<script>|<it>", page.read_text("utf-8"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--jobs", "0"], "--jobs"),
        (["--time-limit", "nan"], "--time-limit"),
        (["--memory-limit", "2"], "megabytes"),
        (["--exercises", "typo.py"], "There is no typo.py"),
        (["--roster", "typo.csv"], "typo.csv"),
        (["--lessons", "99"], "numbers from 1 to"),
        (["--out", "class/A/a.py"], "choose another folder with --out"),
    ],
)
def test_bad_options_run_nothing(folder, tmp_path, monkeypatch, capsys, options, cause):
    monkeypatch.chdir(tmp_path)
    folder({"A/a.py": ANSWERS})
    assert main(["grade", "class", "--out", "out", *options]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_check_is_as_tolerant_and_says_what_it_passes_over(folder, zipped, capsys):
    contents = {"a.zip": zipped({"x.ipynb.txt": NOTEBOOK}), "b.pdf": "", "c.py": "", "d.zip": ""}
    source = folder(contents)
    assert main(["check", "--json", str(source)]) == 1
    out, err = capsys.readouterr()
    assert [(row["path"], row["status"]) for row in json.loads(out)] == [
        *[(str(source / "a.zip/x.ipynb.txt"), "passed")] * 6,
        (str(source / "d.zip"), "failed"),
    ]
    assert [Path(line).name for line in err.splitlines()[1:]] == ["c.py", "b.pdf"]


def test_check_sums_up_a_folder_of_pictures_in_one_line(folder, capsys):
    pictures = {f"pictures/01_derivatives-{n}.png": "" for n in range(3)}
    source = folder({"x.ipynb": NOTEBOOK, "b.pdf": ""} | pictures)
    assert main(["check", "--json", str(source)]) == 0
    _, *lines = map(str.strip, capsys.readouterr().err.splitlines())
    assert lines == [str(source / "b.pdf"), f"{source / 'pictures'}{os.sep} (3 files)"]
