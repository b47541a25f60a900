"""Who is in a class: a roster as a spreadsheet, Canvas or Moodle saves it."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count, pairwise
from pathlib import Path

# Headings, without case, spaces or punctuation. The earlier in a list, the better.
_NAME = ("fullname", "studentname", "name", "student", "names", "students")
_FIRST = ("firstname", "givenname", "forename", "first", "name")
_LAST = ("lastname", "surname", "familyname", "last")
_ID = (
    *("id", "identifier", "studentid", "studentnumber", "idnumber", "sisuserid", "sisloginid"),
    *("username", "login", "emailaddress", "email", "student"),
)
_CANVAS_EXTRAS = ("Points Possible", "Student, Test", "Test Student")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Student:
    name: str
    ids: tuple[str, ...] = ()  # numbers, logins and addresses
    account: str = ""  # the number that Canvas or Moodle puts in the names of their files
    label: str = ""  # the name, and what tells it from a namesake's
    file_name: str = ""  # safe on any system, and nobody else's. It has no ending


def read_roster(path: Path) -> list[Student]:
    """The students in the file's order, each with a `label` and a `file_name` of their own."""
    headings, rows = _table(path)
    rows = [row for row in rows if list(map(_heading, row)) != headings]  # as in two pasted lists
    name_columns = _name_columns(headings, rows)
    id_columns = [headings.index(h) for h in _ID if h in headings]
    id_columns = [i for i in id_columns if i not in name_columns]
    from_canvas = "id" in headings and (
        "sisloginid" in headings or any(row[0] == "Points Possible" for row in rows)
    )
    students: list[Student] = []
    for row in rows:
        ids = {i: _plain_id(row[i]) for i in id_columns if row[i]}
        name = " ".join(row[i] for i in name_columns if row[i])
        if name in (_CANVAS_EXTRAS if from_canvas else ()) or name.rstrip(":").lower() == "total":
            continue
        account = ids.get(headings.index("id"), "") if from_canvas else ""
        if "identifier" in headings:
            account = ids.get(headings.index("identifier"), "")
        student = Student(name or next(iter(ids.values()), ""), tuple(ids.values()), account)
        if student.name and not (ids and student in students):  # listed in two sections
            students.append(student)
    if not students:
        raise ValueError(f"{path} lists no students under its headings.")
    return told_apart(students)


def _plain_id(cell: str) -> str:
    """789 from Moodle's "Participant 789", and from a spreadsheet's 789.0."""
    return re.sub(r"^(?:Participant )?(\d+)(?:[.,]00?)?$", r"\1", cell)


def told_apart(students: Sequence[Student]) -> list[Student]:
    """The same students, each with a `label` and a `file_name` that no other has."""
    namesakes = Counter(student.name.casefold() for student in students)
    labels: set[str] = set()
    file_names: set[str] = set()
    apart = []
    for student in students:
        label = student.name
        if namesakes[label.casefold()] > 1:
            label = f"{label} ({student.ids[0]})" if student.ids else label
        label = _unused(label, labels)
        apart.append(replace(student, label=label, file_name=_unused(_safe(label), file_names)))
    return apart


def _unused(name: str, taken: set[str]) -> str:
    names = chain([name], (f"{name} ({n})" for n in count(2)))
    name = next(name for name in names if name.casefold() not in taken)
    taken.add(name.casefold())  # Windows and macOS ignore case in the names of files
    return name


def _safe(label: str) -> str:
    name = "".join(c if c.isprintable() and c not in '<>:"/\\|?*' else "_" for c in label)
    name = unicodedata.normalize("NFC", name).encode()[:120].decode(errors="ignore").strip(". ")
    return f"_{name}" if not name or _WINDOWS_DEVICE.match(name) else name


def _table(path: Path) -> tuple[list[str], list[list[str]]]:
    """The headings, and the rows under them, all of one length."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(
            f'{path} is not UTF-8 text. In your spreadsheet, save it as "CSV UTF-8".'
        ) from None
    # The right separator finds the most headings. With one column, commas belong to the names.
    tables = {mark: table for mark in "\t;," for table in _tables(text, mark, path)}
    if not tables:
        raise ValueError(
            f"{path} has no column called student or name. Put that heading above the names."
        )
    separator = max(tables, key=lambda mark: len(tables[mark][0]))
    headings, rows = tables[separator]
    _refuse_open_quotes(text, separator, path)
    for row in rows:
        if any(row[len(headings) :]):
            raise ValueError(
                f"{path} has more cells than headings in the row {', '.join(row)}. "
                "Put quotes around a name that has a comma in it."
            )
    return headings, [(row + [""] * len(headings))[: len(headings)] for row in rows]


def _tables(text: str, separator: str, path: Path) -> Iterator[tuple[list[str], list[list[str]]]]:
    """The table that this separator gives, if any. A title may stand above its headings."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [[" ".join(cell.split()) for cell in row] for row in reader]
    except csv.Error as error:
        raise ValueError(f"{path} is not a CSV file: {error}.") from None
    rows = list(filter(any, rows))
    for i, (row, below) in enumerate(pairwise([*rows, []])):
        headings = list(map(_heading, row))
        is_title = "".join(headings) == "students" and _name_columns(list(map(_heading, below)))
        if _name_columns(headings) and not is_title:
            yield headings, rows[i + 1 :]
            return


def _refuse_open_quotes(text: str, separator: str, path: Path) -> None:
    """One would take the rows below it into its cell, and those students would be missing."""
    read = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    lines = io.StringIO(re.sub('" +', '"', text) + "\n\n").readlines()
    reader = read(lines)
    for start, end in pairwise([0, *(reader.line_num for _ in reader)]):
        try:
            list(read(lines[start:end], strict=end - start > 1))
        except csv.Error:
            raise ValueError(
                f"{path} has a quote on line {start + 1} that is not closed. Close it or remove it."
            ) from None


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).lower()


def _name_columns(headings: list[str], rows: Sequence[list[str]] = ()) -> list[int]:
    whole, first, last = (
        [headings.index(h) for h in kind if h in headings][:1] for kind in (_NAME, _FIRST, _LAST)
    )
    if not (first and last):
        return whole
    is_whole = headings[first[0]] == "name" and _are_whole_names(rows, first[0], last[0])
    return first if is_whole else first + last


def _are_whole_names(rows: Sequence[list[str]], name: int, surname: int) -> bool:
    """Beside a surname, a column called name may hold first names, or whole ones."""
    words = [[set(re.findall(r"\w+", row[i].casefold())) for i in (name, surname)] for row in rows]
    return all(whole >= part for whole, part in words)
