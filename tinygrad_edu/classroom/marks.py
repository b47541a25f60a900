"""One mark for each answer that passes, and what kept any from being checked."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tinygrad_edu.classroom.matching import Match
from tinygrad_edu.classroom.roster import Student
from tinygrad_edu.course.checking import Result
from tinygrad_edu.course.files import Found
from tinygrad_edu.course.grading import Lessons
from tinygrad_edu.course.runner import UNREADABLE, Row, row


@dataclass
class Work:
    """What a student did in one lesson."""

    files: list[Path]  # those that count
    rows: dict[str, Row]  # one for each exercise

    @property
    def mark(self) -> int:
        return sum(answer["status"] == "passed" for answer in self.rows.values())


@dataclass
class Record:
    student: Student
    late: bool
    lessons: dict[str, Work]
    problem: str
    passed_over: list[Path]

    @property
    def total(self) -> int:
        return sum(work.mark for work in self.lessons.values())


def record(match: Match, checked: Mapping[Path, list[Row]], lessons: Lessons) -> Record:
    """`checked` has the rows of every student's files."""
    found = match.submission.found if match.submission else Found()
    rows = {shown: checked[path] for shown, path in found.code.items()}
    works = {lesson: _work(lesson, names, rows) for lesson, names in lessons.items()}
    counted = {file for work in works.values() for file in work.files}
    unread = {file for file in rows if any(a["mistake"] == UNREADABLE for a in rows[file])}
    passed_over = [file for file in [*rows, *found.others] if file not in counted | unread]

    problems = [match.problem]
    problems += [f"{file} cannot be opened: {cause}." for file, cause in found.unopened.items()]
    for file, its_rows in rows.items():
        for answer in its_rows:
            if answer["lesson"] and answer["lesson"] not in lessons:
                problems.append(f"{file} answers {answer['lesson']}, which --exercises lacks.")
            elif answer["problem"]:
                problems.append(f"{file} {answer['problem']}.")
    missing = [lesson for lesson, work in works.items() if not work.files]
    if match.submission and missing:
        if not (rows or found.others or found.unopened):
            problems.append("The folder or zip is empty.")
        elif counted:
            problems.append(f"No notebook or script for {_some(missing)}.")
        elif not any(problems[1:]):
            problems.append("No notebook or script with these exercises was found.")
        if passed_over:
            problems.append(f"Not graded: {_some(passed_over)}.")
    problem = " ".join(filter(None, dict.fromkeys(problems)))
    late = bool(match.submission and match.submission.late)
    return Record(match.student, late, works, problem, passed_over)


def _some(things: Sequence[object]) -> str:
    return ", ".join(map(str, things[:3])) + f" and {len(things) - 3} more" * (len(things) > 3)


def _work(lesson: str, exercises: list[str], rows: Mapping[Path, list[Row]]) -> Work:
    """The file with the most marks counts. Another may fill in what that one leaves undone."""
    versions: dict[Path, Work] = defaultdict(lambda: Work([], {}))
    for file, its_rows in rows.items():
        for answer in its_rows:
            if answer["lesson"] == lesson and answer["mistake"] != UNREADABLE:
                versions[file].rows[answer["exercise"]] = answer
    best_first = sorted(versions, key=lambda file: -versions[file].mark)
    work = Work(best_first[:1], {})
    for name in exercises:
        answers = [(f, versions[f].rows[name]) for f in best_first if name in versions[f].rows]
        written = [(f, a) for f, a in answers if _is_written(a)]
        if written or answers:
            file, work.rows[name] = (written or answers)[0]
            work.files += [file] * (file not in work.files)
        else:
            work.rows[name] = row(lesson, Result(name, "todo", "No answer was found."))
    return work


def _is_written(answer: Row) -> bool:
    """A wrong answer is taken from the file that has its code, for the feedback to show."""
    return answer["status"] == "passed" or (answer["status"] == "failed" and bool(answer["code"]))
