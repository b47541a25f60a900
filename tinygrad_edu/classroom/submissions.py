"""Sort a download from Canvas or Moodle, or a folder of students' folders, by who handed it in."""

import re
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from tinygrad_edu.course import files
from tinygrad_edu.course.notebooks import lesson_names, lesson_pattern

CLASS_MEGABYTES, CLASS_FILES = 1000, 50_000

# lastfirst_LATE_123_456_work.ipynb, where 123 is the student and 456 the file.
_CANVAS = re.compile(
    r"(?:(?P<name>.*?)_)??(?:(?P<late>LATE|late)_)?(?P<account>[1-9]\d*|anon_[A-Za-z0-9]+)_"
    r"(?P<numbered>(?:[1-9]\d*_|(?=(?:text|link)\.html$))(?P<file>.+))"
)
# Full Name_789_assignsubmission_file, as a folder or at the start of a file's name.
_MOODLE = re.compile(r"(?P<name>.*)_(?P<account>\d+)_assignsubmission(?:_[a-z]+)?_?(?P<file>.*)")
_COPY = r"(?:[ -]*(?:\(\d+\)|copy\d*|\d)$)?"  # what a browser, Jupyter or a system adds to a name
_TEACHERS = re.compile(r"(?i)readme(\..*)?|.*\.(csv|tsv|xlsx?|ods)")


class Sender(NamedTuple):
    name: str
    account: str = ""
    system: str = ""  # Canvas, Moodle or neither


@dataclass
class Submission:
    sender: Sender
    late: bool = False
    found: files.Found = field(default_factory=files.Found)


class _Entry(NamedTuple):
    sender: Sender
    path: Path
    file_name: str  # as the student had it
    late: bool = False


def gather(
    source: Path, scratch: Path, skip: Collection[Path]
) -> tuple[list[Submission], list[str]]:
    """Everyone's files, copied to `scratch` to be run there. And the names that are nobody's."""
    if not source.exists():
        raise ValueError(f"There is no {source}. Name the zip that you downloaded, or a folder.")
    sorter = _Sorter(scratch, {path.resolve() for path in skip})
    submissions: dict[Sender, Submission] = {}
    folders: dict[Sender, Path] = {}
    for entry in sorter.entries(source):
        if entry.sender not in submissions:
            submissions[entry.sender] = Submission(entry.sender)
            folders[entry.sender] = Path(mkdtemp(dir=scratch))
        submissions[entry.sender].late |= entry.late
        _copy(entry, folders[entry.sender], submissions[entry.sender].found)
    for sender, submission in submissions.items():
        submission.found.add(folders[sender], Path(), scratch)
    return list(submissions.values()), sorter.nobodys


def _copy(entry: _Entry, folder: Path, found: files.Found) -> None:
    if entry.path.is_dir():
        names = {file: file.relative_to(entry.path) for file in files.files_in(entry.path)}
    else:  # Canvas numbers a file that is handed in again, which would break `import helper`
        plain = re.sub(r"-\d+\.py$", ".py", entry.file_name) if entry.sender.system else None
        names = {entry.path: Path(plain or entry.file_name)}
    for file, name in names.items():
        target = folder / name
        while target.exists():
            target = target.with_name(f"another {target.name}")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
        except OSError as error:
            found.unopened[name] = str(error.strerror).lower()


@dataclass
class _Sorter:
    scratch: Path
    skip: set[Path]
    nobodys: list[str] = field(default_factory=list)

    def entries(self, source: Path) -> Iterator[_Entry]:
        """Of a whole class, or of a section or a week of it."""
        if source.is_dir():
            folder = source
        elif files.is_zip(source):
            folder = self._unpacked(source)
        else:
            yield _named_by_system(source) or _loose(source, source.stem)
            return
        paths = self._inside(folder)
        if len(paths) == 1 and self._is_wrapper(paths[0], source.stem):
            yield from self.entries(paths[0])
            return
        for path in paths:
            if entry := _named_by_system(path):
                yield entry
            elif _is_download(path, alone=len(paths) == 1):
                yield from self.entries(path)
            elif path.is_dir():
                yield _Entry(Sender(path.name), path, "")
            elif _TEACHERS.fullmatch(path.name):
                self.nobodys.append(path.name)
            else:
                yield _loose(path, source.resolve().stem)

    def _unpacked(self, path: Path) -> Path:
        folder = Path(mkdtemp(dir=self.scratch))
        try:
            files.unpack(path, folder, files.Allowance(CLASS_MEGABYTES, CLASS_FILES))
        except ValueError as error:
            raise ValueError(
                f"{path} cannot be opened: {error}. Download it again, or unpack it yourself and "
                "name the folder."
            ) from None
        return folder

    def _inside(self, folder: Path) -> list[Path]:
        return [
            path
            for path in sorted(folder.iterdir())
            if not files.is_litter(path.name) and path.resolve() not in self.skip
            if not (path / "pyvenv.cfg").exists()
            if not ((path / "grades.csv").exists() and (path / "report.html").exists())
        ]

    def _is_wrapper(self, path: Path, outer_name: str) -> bool:
        """Whether a lone folder holds the class, and is not the only student's."""
        if not path.is_dir() or _named_by_system(path):
            return False
        inside = self._inside(path)
        if any(p.is_file() and not _loose(p, "").sender.name for p in inside):
            return False  # a lesson with nobody's name on it
        works = [p for p in inside if p.is_dir() or files.is_code(p) or files.is_zip(p)]
        return path.name == outer_name or len([p for p in works if _loose(p, "").sender.name]) > 1


def _named_by_system(path: Path) -> _Entry | None:
    if found := _MOODLE.fullmatch(path.name):
        sender = Sender(found["name"], found["account"], "Moodle")
        return _Entry(sender, path, found["file"].lstrip(".") or path.name)
    found = _CANVAS.fullmatch(path.name)
    # student_7_10_adam.ipynb only looks like one of Canvas's.
    if not found or found["numbered"].startswith(tuple(lesson_names())):
        return None
    sender = Sender(found["name"] or found["account"], found["account"], "Canvas")
    return _Entry(sender, path, found["file"].lstrip(".") or path.name, bool(found["late"]))


def _is_download(path: Path, alone: bool) -> bool:
    """Whether a folder or a zip is Canvas's or Moodle's, and not a student's own."""
    names = {p.name for p in path.iterdir()} if path.is_dir() else files.top_of_zip(path)
    names = {name for name in names if not (files.is_litter(name) or _TEACHERS.fullmatch(name))}
    entries = [_named_by_system(Path(name)) for name in names]
    senders = {entry.sender for entry in entries if entry}
    return all(entries) and len(senders) >= (1 if alone else 2)  # hw_1_2_b.py may fit by chance


def _loose(path: Path, otherwise: str) -> _Entry:
    """A file that is named after its student, and perhaps after its lesson too."""
    name = re.sub(r"(\.ipynb|\.py)?(\.[A-Za-z]\w*)?$", "", path.name, count=1)
    for lesson in lesson_names():
        parts = re.split(lesson_pattern(lesson) + _COPY, name)
        name = " ".join(part.strip("_- ") for part in parts)
    name = re.sub(r"^Copy of\b|^\s*\(?\d\)?$", "", name).strip() if name != path.stem else name
    return _Entry(Sender(name or otherwise), path, path.name)
