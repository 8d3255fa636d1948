"""Tables from HR and the like: the right columns are chosen, and nothing else is taken for events."""

from datetime import date, time

import exports as x
import pytest
from logs import items

import nextlesson as nl
from nextlesson import persistence


@pytest.fixture
def read(write):
    """Lines are parted by " / ". Gives learner, item, type and time of each event."""

    def read(table, **options):
        events = nl.read(write(table.replace(" / ", "\n") if isinstance(table, str) else table), **options).events
        rows = events.select("learner", "item", "type", "time").iter_rows()
        return [
            " ".join([*row[:3], *([f"{x.moment(row[3]):%F %R}"] if row[3] else [])]).removesuffix(" 00:00")
            for row in rows
        ]

    return read


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("Employee,Email,Course / Zed Quux,a@x.org,A / Zed Quux,A@X.org,B", ["a@x.org A view", "a@x.org B view"]),
        ("Learner,Employee ID,Course / Zed Quux,7,A", ["7 A view"]),
        ("Student,Staff ID,Course / s1,7,A", ["s1 A view"]),
        ("User ID,Course ID,Role,Status / 1,A,Designer,Completed", ["1 A complete"]),
        ("User,Course,Time,Completion Date / 1,A,45,2025-03-13", ["1 A complete 2025-03-13"]),
        ("User,Course,Time,Completion Date / 1,A,1:30,2025-03-13", ["1 A complete 2025-03-13"]),
        ("User,Start Date,Course,Date Taken / 1,2001-01-01,A,2025-03-13", ["1 A view 2025-03-13"]),
        ("User,Course,Completion Date,Completion Time / 1,A,2025-03-13,9:30", ["1 A complete 2025-03-13 09:30"]),
        (
            x.as_xlsx([["User", "Course", "Date", "Time"], [1, "A", date(2025, 3, 13), time(9, 30)]]),
            ["1 A view 2025-03-13 09:30"],
        ),
        ("User,Course,Date / 1,A,01/13/2025 10:00 AM EST", ["1 A view 2025-01-13 15:00"]),
        ("User,Course,Date / 1,A,13012025 / 1,B,1022025", ["1 A view 2025-01-13", "1 B view 2025-02-01"]),
        (
            "User,Course,Completed At,Passed At / 1,A,2025-03-13, / 1,B,,2025-03-14",
            ["1 A complete 2025-03-13", "1 B complete 2025-03-14"],
        ),
        ("User,Course,Completed / 1,A,Yes / 1,B,No", ["1 A complete", "1 B enrol"]),
        ("User,Course,Status,Result / 1,A,Completed,Failed", ["1 A fail"]),
        ("User,Course,Type,Status,Completed / 1,A,E-learning,Active,2025-03-13", ["1 A complete 2025-03-13"]),
        ("User,Course / # made by HR, 2025 / 1,A / User,Course / 2,B / Total,2", ["1 A view", "2 B view"]),
        ('User,Course / 1, "Excel, part 1" / 2,3" pipes', ["1 Excel, part 1 view", '2 3" pipes view']),
        ('User,Course / 1,3" pipes / 2,B / 3,4" pipes', ['1 3" pipes view', "2 B view", '3 4" pipes view']),
    ],
)
def test_what_a_careful_person_would_read(read, table, expected):
    assert read(table) == expected


@pytest.mark.parametrize(
    ("real", "placeholder"),
    [("45729", "0"), ("20250313", "0"), ("2025-03-13", "1900-01-01"), ("2025-03-13", "9999-12-31")],
)
def test_a_placeholder_is_no_completion_and_spoils_no_other_date(read, real, placeholder):
    assert read(f"User,Course,Completion Date / 1,A,{real} / 1,B,{placeholder}") == [
        "1 A complete 2025-03-13",
        "1 B enrol 2025-03-13",
    ]


def test_other_sheets_and_tables_are_not_taken_for_events(read, write, tmp_path, caplog):
    assert read(x.as_xlsx([["Employee ID", "Course"], [1, "A"]], [["Employee ID", "Title"], [1, "Nurse"]])) == [
        "1 A view"
    ]
    write("userid,course,timeenrolled,timecompleted\n7,3,1700000000,0\n")
    write("id,userid,courseid,timeaccess\n1,7,3,1700000000\n", "user_lastaccess.csv")
    assert nl.read(tmp_path).events["item"].to_list() == ["course-3"]
    assert "user_lastaccess.csv" in caplog.text


def test_one_course_by_name_in_one_file_and_by_code_in_another(write):
    files = [
        write("User,Course Name\n1,Excel\n", "a.csv"),
        write("User,Course Code,Course Name\n2,X1,Excel\n", "b.csv"),
    ]
    assert nl.read(files).events["item"].to_list() == ["X1", "X1"]


def test_a_list_of_courses_is_not_matched_to_activities(write):
    rows = [x.moodle_row(f"'7' viewed the 'page' activity with course module id '{number}'.") for number in (3, 4)]
    with pytest.raises(nl.InputError, match="Only 0 of"):
        nl.read(
            write(x.as_csv([x.MOODLE_HEADERS["en"].split(","), *rows])),
            items=write("id,fullname\n3,A\n4,B\n", "items.csv"),
        )


def test_later_events_keep_the_models_merged_ids_and_can_delete_a_course(write):
    def log(*descriptions):
        return write(x.as_csv([x.MOODLE_HEADERS["en"].split(","), *map(x.moodle_row, descriptions)]))

    viewed = "'{}' viewed the course with id '{}'.".format
    data = nl.read(
        log(viewed(7, 2), viewed(7, 3), viewed(7, 5)), id_map=write("kind,from,to\nitem,course-4,course-3\n", "map.csv")
    )
    later = nl.train(data, "popular").with_events(log(viewed(8, 4), "'2' deleted the course with id '5'."))
    assert items(later.recommend("8")) == ["course-2"]


def test_no_one_is_named_in_the_model_file(write, tmp_path):
    learners = "learner,Manager,Vorname,Geschlecht,job\n" + "".join(f"{n},Zed Quux,Zed,w,chef\n" for n in range(9))
    data = nl.read(
        write("learner,item\n" + "".join(f"{n},a\n" for n in range(9))),
        items=write("item,Instructor,Support,Published\na,Zed Quux,quux@example.org,2025-01-01\n", "items.csv"),
        learners=write(learners, "learners.csv"),
    )
    nl.train(data, "starters").save(tmp_path / "model")
    stored = persistence.load(tmp_path / "model")
    assert stored.learner_table.columns == ["learner", "job"]
    assert "quux" not in str([stored.learner_table.rows(), stored.index.catalogue.table.rows()]).lower()
