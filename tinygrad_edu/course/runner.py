"""Check one student's file, in a process that `pool` starts and watches.

It says what it is about to do, so whatever stops the process, the pool knows what to blame.
"""

import _thread
import importlib
import math
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from tinygrad_edu.course import showing
from tinygrad_edu.course.answers import Answers
from tinygrad_edu.course.cells import read_cells
from tinygrad_edu.course.checking import Result, students_line
from tinygrad_edu.course.exercises import Exercise

READING = "reading the file"  # the first step
UNREADABLE = "unreadable file"
_LONGEST_MESSAGE = 4000


class Row(TypedDict):
    lesson: str
    exercise: str
    status: str
    message: str
    mistake: str | None
    problem: str  # for the teacher: why this could not be checked
    line: int  # the answer's first
    code: str


@dataclass
class Job:
    """A file, and how far earlier processes got with it. A step is a statement or an answer."""

    path: Path
    seconds: float
    teachers_files: Sequence[Path]
    lessons: Sequence[str] | None  # only these are checked
    rows: dict[str, Row] = field(default_factory=dict)  # by step
    fatal: dict[str, tuple[str, str]] = field(default_factory=dict)  # a kind of stop, and a message


def row(lesson: str, result: Result, problem: str = "", source: tuple[int, str] = (1, "")) -> Row:
    return Row(
        lesson=lesson,
        exercise=result.exercise,
        status=result.status,
        message=result.message[:_LONGEST_MESSAGE],
        mistake=result.mistake,
        problem=problem,
        line=source[0],
        code=source[1][:_LONGEST_MESSAGE],
    )


def too_slow(seconds: float) -> tuple[str, str]:
    return "time limit", f"It passed the time limit of {seconds:g} s. Is there an endless loop?"


def prepare(teachers_files: Sequence[Path]) -> None:
    """Make this process a quiet one that knows the teacher's exercises."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may have switched it off
    showing.grading = True
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    for file in teachers_files:
        if file.suffix != ("" if file.is_dir() else ".py") or "." in file.stem:
            raise ValueError(f"{file} cannot be imported. Rename it to a name such as week3.py.")
        sys.path.insert(0, str(file.parent))
        try:
            loaded = getattr(importlib.import_module(file.stem), "__file__", None)
        except Exception as error:
            raise ValueError(f"{file} could not be loaded: {error!r}") from None
        if not (loaded and any(map(file.samefile, [loaded, Path(loaded).parent]))):  # or a package
            other = loaded or "one of Python's own modules, or a folder with no __init__.py"
            raise ValueError(f"{file} has the name of {other}, which `import` finds. Rename it.")


def work(job: Job, tell: Callable[[tuple[str | None, Row | None]], None]) -> None:
    """Tells of each step as it begins, of each answer's row, and at last of `None`."""
    leave = os._exit  # without waiting for threads that a student's code has left running
    prepare(job.teachers_files)
    for step_and_row in _steps(job, lambda step: tell((step, None))):
        tell(step_and_row)
    tell((None, None))
    leave(0)


def _steps(job: Job, begin: Callable[[str], None]) -> Iterator[tuple[str, Row]]:
    @contextmanager
    def guard(step: str) -> Iterator[None]:
        if step in job.fatal:
            raise RuntimeError(job.fatal[step][1])
        begin(step)
        with time_limit(job.seconds):
            yield

    def wanted(answers: Answers) -> list[Exercise]:
        return [e for e in answers.exercises() if job.lessons is None or e.lesson in job.lessons]

    begin(READING)
    try:
        if READING in job.fatal:
            raise ValueError("it is too large, or too deeply nested")
        answers = Answers(read_cells(job.path), job.path.name)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        message, problem = f"This file cannot be read: {cause}.", f"cannot be read: {cause}"
        empty = Answers([], job.path.name)  # only its name tells its lessons
        named = [(e.lesson, e.name) for e in wanted(empty)]
        for lesson, name in named if empty.exercises() else [("", "")]:
            yield name, row(lesson, Result(name, "failed", message, UNREADABLE), problem)
        return
    if not wanted(answers) and (answers.exercises() or not answers.checked):
        return  # there is no reason to run it
    os.chdir(job.path.parent)
    sys.path.insert(0, str(job.path.parent))
    sys.argv, sys.modules["__main__"] = [str(job.path)], answers.module
    answers.names["__file__"] = str(job.path)
    answers.run(guard)
    for exercise in wanted(answers):
        step = f"{exercise.lesson} {exercise.name}"
        if step not in job.rows:
            begin(step)
            result, problem = _verdict(answers, exercise, job.seconds, job.fatal.get(step))
            source = answers.sources.get(exercise.name, (1, ""))
            yield step, row(exercise.lesson, result, problem, source)


def _verdict(
    answers: Answers, exercise: Exercise, seconds: float, stop: tuple[str, str] | None
) -> tuple[Result, str]:
    name = exercise.name
    if not stop:
        try:
            with time_limit(seconds):
                result = answers.verdict(exercise)
        except KeyboardInterrupt as interrupt:
            kind, message = too_slow(seconds)
            line = students_line(interrupt, "__main__")
            stop = kind, message + f"\nIt was at {line}" * bool(line)
        except RuntimeError as error:
            message = f"{error} {error.__cause__!r}"
            return Result(name, "failed", message), f"could not be checked: {message}"
        else:
            absent = re.search(r"ModuleNotFoundError: No module named '(.*?)'", result.message)
            return result, f"imports {absent[1]}, which is not installed here" if absent else ""
    kind, message = stop
    return Result(name, "failed", message, kind), f"was stopped in {name} ({kind})"


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Press Ctrl-C after `seconds`."""
    done, thread = threading.Event(), threading.get_ident()

    def wait() -> None:
        ticks = math.ceil(seconds / 0.25)  # a laptop's sleep takes only one of them
        if any(done.wait(seconds / ticks) for _ in range(ticks)):
            return
        if hasattr(signal, "pthread_kill"):  # unlike the other way, this also ends a sleep
            signal.pthread_kill(thread, signal.SIGINT)
        else:
            _thread.interrupt_main()

    threading.Thread(target=wait).start()
    try:
        yield
    finally:
        done.set()
