"""Have students' files checked, away from this process. And `tinygrad-edu check`."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import psutil

from tinygrad_edu.course import files, showing
from tinygrad_edu.course.checking import Result
from tinygrad_edu.course.pool import end_family
from tinygrad_edu.course.runner import Row, row

Lessons: TypeAlias = dict[str, list[str]]  # the names of each one's exercises

# On a busy machine, a second thread makes small products many times as slow.
_THREADS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
ENVIRONMENT = {"MPLBACKEND": "agg", "PYTHONUTF8": "1", "PYTHONBREAKPOINT": "0"}
ENVIRONMENT |= dict.fromkeys(_THREADS, "1")


@dataclass(frozen=True)
class Settings:
    teachers_files: Sequence[Path] = ()
    lessons: str | None = None  # as --lessons gives them
    time_limit: float = 10
    memory_limit: float = 2000
    jobs: int | None = None

    def __post_init__(self) -> None:
        if not 0 < self.time_limit <= 86_400:
            raise ValueError("--time-limit is a number of seconds, from above 0 up to a day.")
        if not self.memory_limit >= 200:
            raise ValueError("--memory-limit is a number of megabytes, at least 200.")
        if self.jobs is not None and self.jobs < 1:
            raise ValueError("--jobs is the number of files to check at once, at least 1.")
        for path in self.teachers_files:
            if not path.exists():
                raise ValueError(f"There is no {path}. --exercises takes a Python file.")


@contextmanager
def checking(
    paths: Sequence[Path], settings: Settings
) -> Iterator[tuple[Lessons, Iterator[tuple[int, list[Row]]]]]:
    """Gives the chosen lessons, and each path's index and rows as they come in."""
    request = vars(settings) | {
        "paths": [str(path.absolute()) for path in paths],
        "teachers_files": [str(path.absolute()) for path in settings.teachers_files],
        "jobs": settings.jobs or cores(),
    }
    with subprocess.Popen(
        [sys.executable, "-B", "-P", "-m", "tinygrad_edu.course.pool"],
        env=os.environ | ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as pool:
        watched = psutil.Process(pool.pid)

        def reply() -> Any:
            assert pool.stdout
            content = json.loads(pool.stdout.readline() or '"The checker stopped early."')
            if isinstance(content, str):
                raise ValueError(content)
            return content

        try:
            assert pool.stdin
            with pool.stdin:
                pool.stdin.write(json.dumps(request).encode())
            yield reply(), (reply() for _ in paths)
        finally:
            end_family(watched)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def check(paths: Sequence[Path], settings: Settings) -> Iterator[tuple[Path, list[Row]]]:
    """Each file in order, with no rows if it is passed over. A path that has none at all fails."""
    for path in paths:
        if not path.exists():
            raise ValueError(f"There is no {path}. Name a script, a notebook, a folder or a zip.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        founds = [_found(path, Path(scratch)) for path in paths]
        code = [file for found in founds for file in found.code.values()]
        with checking(code, settings) as (_, results):
            in_order = _in_order(results)
            for path, found in zip(paths, founds, strict=True):
                has_rows = bool(found.unopened)
                for shown, rows in zip(found.code, in_order, strict=False):
                    has_rows = has_rows or bool(rows)
                    yield shown, rows
                for shown, cause in found.unopened.items():
                    yield shown, _failure(f"This zip cannot be opened: {cause}.")
                yield from ((shown, []) for shown in found.others)
                if not has_rows:
                    advice = "Keep the names that the lessons give them."
                    yield path, _failure(f"No exercise was found here. {advice}")


def in_brief(paths: Sequence[Path]) -> list[str]:
    """A line for each, but one for all that are in a folder of the pictures that lessons save."""
    counts = Counter(
        path.parent if path.parent.name == showing.PICTURES else path for path in paths
    )
    return [
        f"{path}{os.sep} ({count} file{'s' * (count > 1)})" if path not in paths else str(path)
        for path, count in counts.items()
    ]


def _found(path: Path, scratch: Path) -> files.Found:
    found = files.Found()
    if path.is_dir():
        for file in files.files_in(path):
            found.allowance = files.Allowance()  # each zip may be another student's
            found.add(file, file, scratch)
    elif files.is_zip(path):
        found.add(path, path, scratch)
    else:
        found.code[path] = path  # whatever its ending
    return found


def _in_order(results: Iterator[tuple[int, list[Row]]]) -> Iterator[list[Row]]:
    early, wanted = {}, 0
    for number, rows in results:
        early[number] = rows
        while wanted in early:
            yield early.pop(wanted)
            wanted += 1


def _failure(message: str) -> list[Row]:
    return [row("", Result("", "failed", message))]


def as_json(path: Path, answer: Row) -> dict[str, object]:
    keys = ("lesson", "exercise", "status", "message", "mistake")
    return {"path": str(path)} | {key: value for key, value in answer.items() if key in keys}


def summary(path: Path, rows: list[Row]) -> str:
    """One file's progress, lesson by lesson."""
    lines = []
    for lesson, group in groupby(rows, key=lambda r: r["lesson"]):
        results = [Result(r["exercise"], r["status"], r["message"]) for r in group]
        if not lesson:
            lines.append(f"{path}: {results[0].message}")
            continue
        marks = "".join({"passed": "#", "failed": "x", "todo": "."}[r.status] for r in results)
        title = "" if lesson == path.stem else f" ({lesson})"
        passed = sum(map(bool, results))
        lines.append(f"{path}{title}: [{marks}] {passed} of {len(results)} passed")
        lines += [textwrap.indent(str(r), "  ") for r in results if r.status == "failed"]
        if todo := [r.exercise for r in results if r.status == "todo"]:
            lines.append(f"  to do: {', '.join(todo)}")
    return "\n".join(lines)
