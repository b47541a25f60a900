import pytest

from tinygrad_edu.classroom.roster import Student, read_roster, told_apart

CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Week 1 (51)
,,,,,Manual Posting
    Points Possible,,,,,6.00
"A, Student",11,9001,sa,ML,
"B, Student",12,9002,sb,ML,
"B, Student",13.0,9003,sb2,ML,
"Student, Test",14,,0a1b,ML,
Total,,,,,0
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "roster.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_roster(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "student\nStudent É\nStudent 2",
        "\ufeff Name \r\nStudent É\r\n\r\n Student\xa0 2 \r\n",
        "Autumn term;;\n;;\nNo.;NAME;Mark\n1;Student É;1,5\n;;\n2;Student 2\n",
        "Students\nname\nStudent É\nStudent 2",
        "Students,\n,\nName,ID\nStudent É,1\nStudent 2,2",
        "sep=;\nname;group\rStudent É;a\rname;group\rStudent 2;b",
        "id\tstudent\n1\tStudent É\n2\tStudent 2\n1\tStudent É",
        'student, name\n1, "Student É"\n2, "Student 2",,',
        '"First name","Last name","ID number",Groups\nStudent,É,,"a, b"\nStudent,2,,',
        "Surname,Name\nÉ,Student\n2,Student",
        'name,note\n"Student É" ,"two\nlines" \nStudent 2,',
        "Name,Last name\nStudent É,É\nStudent 2,2",
        'name,note\n"Student É" ,\nStudent 2,"two\n""lines"""\n',
    ],
)
def test_as_spreadsheets_save_it(read, text):
    assert [student.label for student in read(text)] == ["Student É", "Student 2"]


def test_a_lone_columns_commas_belong_to_the_names(read):
    assert [s.name for s in read('name\nA, Student\n"B, Student"')] == ["A, Student", "B, Student"]


def test_a_surname_may_also_be_a_first_name(read):
    assert [s.name for s in read("Name,Surname\nA B,B\nC,D")] == ["A B B", "C D"]


def test_canvas(read):
    assert [(student.label, student.account) for student in read(CANVAS)] == [
        ("A, Student", "11"),
        ("B, Student (12)", "12"),
        ("B, Student (13)", "13"),
    ]


def test_moodles_grading_worksheet(read):
    students = read(
        'Identifier,"Full name",Status\n"Participant 7","Student A",x\n"Participant 8",,'
    )
    assert [(s.label, s.account) for s in students] == [("Student A", "7"), ("8", "8")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name\nÉ".encode("cp1252"), "CSV UTF-8"),
        ("name\nA".encode("utf-16"), "CSV UTF-8"),
        ("Student A\nStudent B", "no column called student or name"),
        ("", "no column"),
        ("name\n\n", "no students"),
        ("name,id\nA, Student,1", "quotes around"),
        ('name,id\nA,1\n"B,2', "line 3 that is not closed"),
        ('name\nA\n"B\nC', "line 3 that is not closed"),
        ('name;note\nA;"late\nB;\nC;"ill"\nD;', "line 2 that is not closed"),
        ('name,id\n"A, Student,1\n"B, Student",2', "line 2 that is not closed"),
    ],
)
def test_what_cannot_be_read_says_why(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_everyone_has_a_label_and_a_file_of_their_own(tmp_path):
    names = ["A", "a", "A", "A (2)", "../x", "..", ".", "a/b", "a\\b", "NUL", "con.x", "<b>x</b>"]
    names += ["学" * 200, "学" * 201, "\xe9", "e\u0301", "a\0\n"]
    students = told_apart([Student(name) for name in names])
    assert len({student.label for student in students}) == len(names)
    assert len({student.file_name.casefold() for student in students}) == len(names)
    for student in students:
        assert student.label.startswith(student.name)
        assert not set(student.file_name) & set('<>:"/\\|?*\n')
        (tmp_path / f"{student.file_name}.html").touch(exist_ok=False)
    assert len(list(tmp_path.glob("[!.]*.html"))) == len(names)
    assert [student.file_name for student in students[9:11]] == ["_NUL", "_con.x"]
