"""Whose each file is, and what a zip may do. Nothing is run here."""

import struct
import zipfile

import pytest

from tinygrad_edu.classroom import submissions
from tinygrad_edu.classroom.matching import match
from tinygrad_edu.classroom.roster import Student, told_apart
from tinygrad_edu.classroom.submissions import Sender, Submission, gather
from tinygrad_edu.course.files import Allowance, Found, unpack

LAYOUTS = {
    "Canvas": (
        [
            "astudent_LATE_123_456_01_derivatives-1.ipynb",
            "astudent_LATE_123_457_helper-1.py",
            "astudent_124_458_10_adam.ipynb",
            "é_125_text.html",
            "LATE_anon_Ab3xZ_459_w_1_2_3.py",
        ],
        {
            ("astudent", "123"): ["01_derivatives-1.ipynb", "helper.py"],
            ("astudent", "124"): ["10_adam.ipynb"],
            ("é", "125"): ["text.html"],
            ("anon_Ab3xZ", "anon_Ab3xZ"): ["w_1_2_3.py"],
        },
    ),
    "Moodle": (
        [
            "Student A_789_assignsubmission_file/a.py",
            "Student A_789_assignsubmission_onlinetext/onlinetext.html",
            "Student A_790_assignsubmission_file_/a.py",
            "Student B_791_assignsubmission_file_01_derivatives.ipynb",
        ],
        {
            ("Student A", "789"): ["a.py", "onlinetext.html"],
            ("Student A", "790"): ["a.py"],
            ("Student B", "791"): ["01_derivatives.ipynb"],
        },
    ),
    "folders": (
        ["A/w/a.py", "A/.ipynb_checkpoints/a.py", "A/env/pyvenv.cfg", "A/env/b.py", "B/", "x.csv"],
        {("A", ""): ["w/a.py"], ("B", ""): []},
    ),
    "files": (
        ["s_7_10_adam.ipynb", "01_derivatives - s_7.py", "B. Student.ipynb.txt", "7.pdf"],
        {
            ("s_7", ""): ["01_derivatives - s_7.py", "s_7_10_adam.ipynb"],
            ("B. Student", ""): ["B. Student.ipynb.txt"],
            ("7", ""): ["7.pdf"],
        },
    ),
    "a student's file that looks like Canvas's": (
        ["A/hw_1_2_final.py", "B/a.py"],
        {("A", ""): ["hw_1_2_final.py"], ("B", ""): ["a.py"]},
    ),
}


@pytest.fixture
def sort(tmp_path):
    def sort(source):
        (tmp_path / "scratch").mkdir(exist_ok=True)
        return {
            s.sender[:2]: sorted(p.as_posix() for p in [*s.found.code, *s.found.others])
            for s in gather(source, tmp_path / "scratch", [])[0]
        }

    return sort


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("wrapper", ["", "week 1/"])
def test_layouts(layout, wrapper, sort, folder, zipped, tmp_path):
    names, expected = LAYOUTS[layout]
    contents = {wrapper + name: "" for name in names} | {"__MACOSX/._a.py": "", ".DS_Store": ""}
    (tmp_path / "download.zip").write_bytes(zipped(contents))
    assert sort(folder(contents)) == sort(tmp_path / "download.zip") == expected


@pytest.mark.parametrize("name", ["a.py", "01_derivatives.ipynb", "week/10_adam.py"])
def test_a_class_of_one(sort, folder, name):
    assert sort(folder({f"Student A/{name}": ""})) == {("Student A", ""): [name]}


@pytest.mark.parametrize("copy", [" (1)", "(12)", "-1", " 2", "-Copy1", " - Copy", " copy"])
def test_a_copy_of_a_lesson_is_the_same_students(sort, folder, copy):
    names = ["A - 01_derivatives.ipynb", f"A - 10_adam{copy}.ipynb"]
    assert sort(folder(dict.fromkeys(names, ""))) == {("A", ""): names}


def test_a_download_for_each_week(sort, folder, zipped):
    weeks = {f"week{i}.zip": zipped({f"a_1_{i}_{i}.py": "", f"b_2_{i}_{i}.py": ""}) for i in (3, 4)}
    assert sort(folder(weeks)) == {("a", "1"): ["3.py", "4.py"], ("b", "2"): ["3.py", "4.py"]}


def test_a_zip_writes_only_in_its_folder(tmp_path, zipped):
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    names = ["../a.py", "x/../../b.py", "..\\c.py", str(tmp_path / "d.py")]
    path = tmp_path / "work.zip"
    path.write_bytes(zipped(dict.fromkeys(names, "") | {link: str(tmp_path)}))
    unpack(path, tmp_path / "inside", Allowance())
    assert sorted(p.name for p in tmp_path.iterdir()) == ["inside", "work.zip"]
    assert len(list(tmp_path.glob("inside/**/*.py"))) == 4
    assert not (tmp_path / "inside/link").is_symlink()


def test_zips_that_are_not_opened(folder, zipped, tmp_path):
    small = zipped({"a.py": "x" * 600})
    lying = zipped({"a.py": "x" * 5000}).replace(struct.pack("<I", 5000), struct.pack("<I", 5))
    locked = bytearray(zipped({"a.py": ""}))
    locked[locked.index(b"PK\1\2") + 8] |= 1
    deep = zipped({"2.zip": zipped({"3.zip": zipped({"4.zip": small})})})
    for content, cause in [
        (zipped({"a.py": "x" * 1001}), "limit of 0.001 MB"),
        (zipped({"1.zip": small, "2.zip": small}), "limit of 0.001 MB"),
        (zipped(dict.fromkeys("abcdef", "")), "limit of 5 files"),
        (lying, "damaged"),
        (small[:-30], "damaged"),
        (bytes(locked), "password"),
        (zipped({"a.py": ""}, zipfile.ZIP_BZIP2), "unusual"),
        (deep, "too many other zips"),
    ]:
        found, path = Found(allowance=Allowance(0.001, 5)), folder({"w.zip": content}) / "w.zip"
        found.add(path, path, tmp_path)
        assert cause in "".join(found.unopened.values())
    assert max(path.stat().st_size for path in tmp_path.rglob("*.py")) <= 1000


def test_a_class_zip_past_the_limit_is_refused_unopened(sort, zipped, tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "CLASS_MEGABYTES", 0.001)
    (tmp_path / "class.zip").write_bytes(zipped({"A/a.py": "", "B/a.py": "x" * 1001}))
    with pytest.raises(ValueError, match=r"limit of 0.001 MB.*unpack it yourself"):
        sort(tmp_path / "class.zip")
    assert not list(tmp_path.rglob("*.py"))


def test_names_in_a_macs_zip(sort, zipped, tmp_path):
    content = zipped({"Student ##/a.py": "", "B/a.py": ""}).replace(b"##", "É".encode())
    (tmp_path / "class.zip").write_bytes(content)
    assert ("Student É", "") in sort(tmp_path / "class.zip")


def paired(senders, roster):
    matches = match([Submission(Sender(*sender)) for sender in senders], told_apart(roster))
    return [
        (m.student.label, m.submission and "".join(m.submission.sender[:2]), m.problem[:11])
        for m in matches
    ]


@pytest.mark.parametrize(
    ("sender", "student"),
    [
        (("ébstudent", "7", "Canvas"), Student("Student É-B")),
        (("renamed", "7", "Canvas"), Student("A, Student", ("7",), "7")),
        (("Student A", "8", "Moodle"), Student("Student A", ("3",), "3")),  # last week's roster
        (("student_e",), Student("É, Student")),
        (("SA17",), Student("Student A", ("sa17@example.org",))),
        (("Student A 20417",), Student("Student A", ("20417",))),
        (("学生一",), Student("学生 一")),
    ],
)
def test_the_same_student(sender, student):
    assert paired([sender], [Student("Student Z"), student]) == [
        ("Student Z", None, "Nothing was"),
        (student.name, "".join(sender[:2]), ""),
    ]


@pytest.mark.parametrize(
    ("sender", "student"),
    [
        (("Student B", "7", "Moodle"), Student("Student A", ("7",))),
        (("astudent", "8", "Canvas"), Student("A, Student", ("7",), "7")),
        (("Student 1",), Student("Student 10")),
        (("???",), Student("!!!")),
    ],
)
def test_another_student(sender, student):
    assert [row[2] for row in paired([sender], [student])] == ["Nothing was", "Not on the "]


def test_namesakes():
    senders = [("A", "2", "Moodle"), ("A", "1", "Moodle")]
    assert paired(senders, []) == [("A (1)", "A1", ""), ("A (2)", "A2", "")]
    numbered = [Student("A", ("1",)), Student("A", ("2",))]
    assert paired(senders, numbered) == [("A (1)", "A1", ""), ("A (2)", "A2", "")]
    assert paired(senders, [Student("A")] * 2) == [("A (2)", "A2", ""), ("A (1)", "A1", "")]
    assert paired(senders[:1], [Student("A", ("x",)), Student("A", ("y",))]) == [
        ("A (x)", None, "No work is "),
        ("A (y)", None, "No work is "),
        ("A (2)", "A2", "This may be"),
    ]
    assert [row[2] for row in paired(senders, [Student("A")])[1:]] == ["This may be"] * 2


def test_names_that_differ_in_order_alone():
    roster = [Student("A B"), Student("B A")]
    assert paired([("B A",)], roster) == [("A B", None, "Nothing was"), ("B A", "B A", "")]
    assert paired([("ab", "1", "Canvas")], roster)[2] == ("ab", "ab1", "This may be")
