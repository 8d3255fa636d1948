"""Every column of an ordinary table is understood, or is named: outcomes, times, ids, assignments and matrices."""

import json

import exports as x
import polars as pl
import pytest
from logs import items

import nextlesson as nl

NEEDS = pl.DataFrame({"item": ["B"], "requires": ["A"]})


@pytest.fixture
def table(write):
    """Lines are parted by " / "."""
    return lambda text, name="events.csv": write(text.replace(" / ", "\n"), name)


@pytest.fixture
def read(table):
    return lambda text, **options: nl.read(table(text), **options)


def said(data):
    return [" ".join(row) for row in data.events.select("learner", "item", "type").iter_rows()]


def days(data):
    return [f"{x.moment(time):%F}" for time in data.events["time"]]


def file_of(data):
    return nl.inspect(data)["files"][0]


@pytest.mark.parametrize(
    ("header", "cells", "types"),
    [
        ("status,final_grade", "completed,F / completed,A- / active, / dropped,", "fail pass start withdraw"),
        ("Training Outcome", "Failed / Passed / Completed / Incomplete", "fail pass complete start"),
        ("final_result", "Distinction / Pass / Fail / Withdrawn", "pass pass fail withdraw"),
        ("is_active,mode", "1,audit / 0,audit", "enrol withdraw"),
        ("enrollment_id", "7 / 8", "enrol enrol"),
        ("status,is_active", "completed,0 / in progress,0", "complete withdraw"),
        ("Status,Result", "Completed,Incomplete / Completed,Not passed / Enrolled,Pass", "start fail pass"),
        ("Status,Completed On", "In progress,2025-03-13 / Enrolled,2025-03-14", "start complete"),
        ("grade", "W / I / AU / NC / B+ / E / F", "withdraw start enrol fail pass pass fail"),
        ("passed,status", "no,completed / no,in progress / yes,completed", "fail start pass"),
        ("is_completed,completed_at", "0,2025-03-13 / 1,2025-03-13", "enrol complete"),
        ("completed,certified", "yes,no / no,no", "complete enrol"),
        ("status,grade", "in progress,B / enrolled,B", "start pass"),
        ("course_status,enrollment_status", "Completed,Enrolled / Completed,Dropped", "enrol withdraw"),
        ("grade_type,enrollment_type,grade", "Pass/Fail,Credit, / Letter,Credit,A", "enrol pass"),
        ("Ergebnis", "Nicht bestanden / Bestanden / Abgebrochen", "fail pass withdraw"),
        ("situação", "Reprovada por falta / Aprovado / Trancado", "fail pass suspend"),
        ("Статус", "Не сдано / Сдано / Отчислена", "fail pass withdraw"),
        ("Cijfer", "onvold. / vold.", "fail pass"),
        ("是否通过", "否 / 是", "fail pass"),
        ("xyzzy", "Échoué / Réussi", "fail pass"),
        ("xyzzy", "A / F / B-", "pass fail pass"),
        ("fecha_baja", "2025-03-13 / ", "withdraw enrol"),
        ("Abmeldedatum", "31.02.2025 / 13.02.2025 / 14.02.2025 / ", "withdraw withdraw withdraw enrol"),
        ("withdrawal_reason", "Moved away / n/a", "withdraw enrol"),
        ("progress", "100% / 40% / 0%", "complete start enrol"),
        ("status,payment_status", "completed,failed / enrolled,completed", "complete enrol"),
        ("Midterm Grade,Final Grade", "F,B / A,F", "pass fail"),
        ("score,passing score", "65,70 / 65,60", "fail pass"),
        ("grade,is_final_grade", "A,No / F,No / B,Yes", "pass fail pass"),
        ("status,can_withdraw,pass_required", "Completed,yes,no / Enrolled,yes,yes", "complete enrol"),
        ("status,survey_completed", "Enrolled,yes / Completed,no", "enrol complete"),
        ("enrolled_on,required_completion_date", "2025-01-13,2025-02-13", "enrol"),
        ("enrolled_on,cancellation_policy", "2025-01-13,Strict", "enrol"),
        ("term,end_date", "Fall 2024,2024-12-13", "enrol"),
        ("Completed (Yes/No)", "Yes / No", "complete enrol"),
        ("completed_on,progress", "2025-01-13,100 / ,100 / ,0", "complete start enrol"),
        ("status", "Terminated / Missed / 45% / 100%", "withdraw withdraw start complete"),
        ("status", "Approved / Failed", "pass fail"),
        ("status", "Approved / Completed / Failed", "enrol complete fail"),
        ("status,status_code", "Passed,1 / Passed,1 / Failed,2 / Failed,2", "pass pass fail fail"),
        ("status,score", "Completed,0 / Not started,0 / Completed,90", "complete enrol complete"),
        ("term,Final Mark", "Fall 2024,0 / Fall 2024,0", "enrol enrol"),
        ("Présence,Résultat", "Présent,Validé / Absent,", "pass withdraw"),
        ("Status,Certificate Status", "Completed,Pending / Completed,Awarded", "complete complete"),
        ("completed_or_not", "1 / 0", "complete enrol"),
        ("verb", "completed / terminated", "complete view"),
        ("event", "quiz completed / login failed / Course module viewed", "view view view"),
    ],
)
def test_outcomes_come_from_every_column_and_the_worst_news_wins(read, header, cells, types):
    rows = [f"s{at},A,{row}" for at, row in enumerate(cells.split(" / "))]
    events = read(" / ".join([f"student_id,course_id,{header}", *rows])).events
    assert events.sort("learner")["type"].to_list() == types.split()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("status,final_grade / bad,A,completed,F / good,A,completed,A / x,B,active,", {}),
        ("Training Outcome / bad,A,Failed / good,A,Passed / x,B,Completed", {}),
        ("final_result / bad,A,Fail / good,A,Distinction / x,B,Pass", {}),
        ("final_result / bad,A,Fail / good,A,Distinction / x,B,Pass", {"columns": {"type": "final_result"}}),
        ("completed,remarks / bad,A,yes,Failed / good,A,yes,Passed / x,B,yes,Passed", {}),
        ("completed,term_grade / bad,A,yes,F / good,A,yes,A / x,B,yes,A", {}),
        ("completed,credit_status / bad,A,yes,Failed / good,A,yes,Passed / x,B,yes,Passed", {}),
        ("estado / bad,A,Perdida / good,A,Aprobada / x,B,Aprobada", {}),
        ("Status / bad,A,Terminated / good,A,Completed / x,B,Completed", {}),
        ("zorp_score / bad,A,49 / good,A,50 / x,B,80", {"pass_mark": 50}),
        ("mark / bad,A,49 / good,A,50 / x,B,80", {"pass_mark": 50}),
    ],
)
def test_a_failure_unlocks_nothing(read, text, options):
    model = nl.train(read(f"student_id,course_id,{text}", prerequisites=NEEDS, **options), "popular")
    assert (items(model.recommend("bad")), items(model.recommend("good"))) == ([], ["B"])


@pytest.mark.parametrize("at", [0, 1_500, 30_001])
def test_a_column_is_judged_on_all_its_rows(read, at):
    rows = [f"s{n},A,Approved/Enrolled,,NULL" for n in range(30_001)]
    rows[at:at] = ["x,A,Dropped,,NULL", "y,A,Approved/Enrolled,,2025-03-13", "z,A,Approved/Enrolled,In Progress,NULL"]
    found = nl.inspect(read(" / ".join(["user_id,course_id,EnrollmentStatus,Status,left_on", *rows])))
    assert found["types"] == {"enrol": 30_001, "withdraw": 2, "start": 1}


def test_deleted_rows_and_staff_are_not_enrolments(read):
    data = read(
        "sourcedId,status,classSourcedId,schoolSourcedId,userSourcedId,role,beginDate,endDate,deleted_at"
        " / e1,active,A,k,s1,student,2025-01-13,2025-03-28, / e2,active,A,k,t1,teacher,2025-01-13,2025-03-28,"
        " / e3,tobedeleted,B,k,s1,student,2025-04-14,2025-06-27, / e4,active,C,k,s1,student,2025-04-14,,2025-05-01"
    )
    assert (said(data), days(data)) == (["s1 A start"], ["2025-01-13"])
    assert nl.inspect(data)["dropped"] == {"deleted": 2, "staff": 1}


def test_a_table_of_enrolments_is_known_by_its_name_and_a_log_by_its_repeats(table):
    assert said(nl.read(table("aluno,curso / 1,A", "matriculas.csv"))) == ["1 A enrol"]
    assert set(said(nl.read(table("user,course,term" + " / 1,A,Fall 2019" * 3)))) == {"1 A view"}


@pytest.mark.parametrize(("column", "good", "bad"), [("rating", "4", "#DIV/0!"), ("time", "2025-01-13", "soon")])
def test_a_bad_optional_cell_costs_only_that_cell(read, column, good, bad):
    data = read(f"learner,item,type,{column} / s1,A,fail,{bad}" + f" / s2,A,pass,{good}" * 3)
    assert "s1 A fail" in said(data)
    assert (file_of(data)["bad_cells"], file_of(data)["broken"]) == ({column: 1}, 0)
    assert file_of(data)["bad_cell_examples"] == [f"row 2: {column!r} is {bad!r}"]


def test_a_completion_date_to_come_is_a_plan(read):
    data = read("learner,course,completion_date / ana,A,2024-01-31 / bo,A,2099-01-31")
    assert said(data) == ["ana A complete", "bo A enrol"]


def test_a_word_for_unknown_among_spare_dates_is_a_blank(read):
    rows = (f"s{number},A,2024-01-31,{'unk' if number % 2 else '2024-02-28'}" for number in range(60))
    assert set(days(read(" / ".join(["learner,course,start_date,last_event", *rows])))) <= {"2024-01-31", "2024-02-28"}


def test_a_pass_mark_is_asked_for_only_where_it_would_change_a_result(read, caplog):
    low, completed = "student,course,mark / 1,A,35 / 2,A,80", "student,course,status,mark / 1,A,completed,35"
    for text, options in ((low, {"prerequisites": NEEDS}), (completed, {})):
        with pytest.raises(nl.InputError, match=r"row 2: 'mark' is '35'.*--pass-mark"):
            read(text, **options)
    assert said(read(low)) == ["1 A enrol", "2 A enrol"]
    assert "--pass-mark" in caplog.text
    assert said(read(completed + " / 2,A,failed,10")) == ["1 A complete", "2 A fail"]
    assert said(read(completed + " / 2,A,in progress,10", pass_mark=40)) == ["1 A fail", "2 A start"]
    with pytest.raises(nl.InputError, match="another scale"):
        read("student,course,mark" + " / 1,A,0.8" * 10, pass_mark=50)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("student,course,result / 1,A,Passed / 2,A,Zorp", "'result' has words that may be failures: 'Zorp'"),
        ("student,course,status / 1,A,1 / 2,A,2", "'status' has words"),
        ("student,course,status,completed / 1,A,Zorp,yes / 2,A,Enrolled,no", "'status' has words"),
        ("student,course,zorp_status / 1,A,Blick / 1,B,Fleem", "'zorp_status' may hold outcomes"),
        ("student,course,zorp / 1,A,Blick / 2,A,Fleem / 3,A,Failed", "'zorp' may hold outcomes"),
        ("student,course,enrolled_on,zorp / 1,A,2025-01-13,2025-02-13 / 2,A,2025-01-13,", "'zorp' has dates"),
        ("student,course,start_date,end_date / 1,A,2025-01-13,2025-02-13 / 2,A,2025-01-13,", "completing, or of"),
        ("student_id,user_id,course / 1,7,A / 2,7,A / 3,8,A", "could be 'user_id' or 'student_id'"),
        ("student,course,status,drop_date" + " / 1,A,Completed,2025-02-13" * 10, "may be a deadline"),
        ("Employee Name,Course / Zed Quux,A", "'Employee Name' must be chosen"),
        ("Student Name,Maths,Physics / Zed Quux,60,70 / Zed Quux,50,40", "'Student Name' must be chosen"),
        ("Name,Zorped,Blicked / Big Shop,2025-01-13,2025-02-13", "no learner column"),
        ("student,course,status / 1,A,Completed / 2,A,Zorp", "'status' has words"),
        ("student,course,completed_on,status_id / 1,A,2025-01-13,3 / 2,A,2025-01-13,4", "'status_id' may hold"),
        ("student,course,survey_completed / 1,A,yes / 2,A,no", "'survey_completed' says yes or no"),
        ("student,course,status,bus_pass / 1,A,Completed,no / 2,A,Enrolled,yes", "'bus_pass' has bad news"),
        ("student,course,grade,pass_fail / 1,A,A,N / 2,A,B,N / 3,A,P,Y", "'pass_fail' has bad news"),
        ("student,course,passed" + " / 1,A,no" * 10, "would make every row a failure"),
        ("student,course,completed_on,exam_score / 1,A,2025-01-13,12 / 2,A,2025-01-13,88", "--pass-mark"),
        ("student_id,Last Name,Program / 1,Quux,Law / 2,Zorp,Art", "Each learner has one 'Program'"),
        ("student_id,Course Code 1,Course Code 2 / 1,A,B", "several items in a row"),
        (
            "training_id,employee_id,training_type" + "".join(f" / {n},7,Safety" for n in range(10)),
            "could be 'training_id' or 'training_type'",
        ),
        (
            "student,course,zorp_code,grade" + "".join(f" / {n // 5},Law,z{n % 5},A" for n in range(10)),
            "could be 'course' or 'zorp_code'",
        ),
        ("course_id,title,num_students,level / A,Excel,10,1 / B,Word,20,2", "no learner column"),
        ("S.No,Name,Course / 1,Zed Quux,A / 2,Zed Quux,B", "no learner column"),
        ("course_id,Support / A,a@example.org / B,a@example.org", "no learner column"),
        ("teacher_id,course_id,term / 1,A,Fall 2019", "no learner column"),
        ("student_id,gender,zorp,blick,fleem / 1,f,yes,no,no / 2,m,no,yes,yes", "no item column"),
    ],
)
def test_what_is_unclear_stops_the_reading_and_is_named(read, text, message):
    with pytest.raises(nl.InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("header", "terms"),
    [
        ("term", "Fall 2019 / Spring 2020 / Fall 2020"),
        ("presentation", "2023B / 2023J / 2024B"),
        ("Semester", "SoSe 19 / WS 2019/20 / SS20"),
        ("periodo", "2019-2 / 2020-1 / 2020-2"),
        ("term_code", "201930 / 202010 / 202020"),
        ("semestre,ano", "2,2019 / 1,2020 / 2,2020"),
        ("Academic Year,Term", "2019-20,Autumn / 2019-20,Spring / 2020-21,Autumn"),
        ("term_id,school_year", "term2,2019 / term1,2020 / term2,2020"),
        ("zorp", "17s2 / 18s1 / 18s2"),
        ("Year,Semester", "1,II / 2,I / 10,I"),
    ],
)
def test_terms_give_the_order(read, header, terms):
    first, second, third = terms.split(" / ")
    data = read(f"student_id,course_id,{header} / s,B,{second} / s,C,{third} / s,A,{first}")
    assert said(data) == ["s A enrol", "s B enrol", "s C enrol"]


def test_a_date_under_any_name_gives_the_times(read):
    data = read("review_id,user_id,course_id,rating,review_date / 1,s,B,5,2025-06-17 / 2,s,A,4,2025-01-20")
    assert (said(data), days(data)) == (["s A rate", "s B rate"], ["2025-01-20", "2025-06-17"])


def test_one_column_settles_day_and_month_for_the_others(read):
    data = read("user,course,enrolled_on,completed_on / 1,A,13/01/2025,02/03/2025 / 2,A,04/05/2025,")
    assert days(data) == ["2025-03-02", "2025-05-04"]


@pytest.mark.parametrize("options", [{}, {"columns": {"time": "date_registration"}}])
def test_days_from_the_start_of_term_are_not_dates(read, caplog, options):
    header = "student_id,course_id,presentation,date_registration,date_unregistration"
    data = read(f"{header} / s1,B,2024J,-95, / s1,A,2023J,-20, / s2,A,2023J,-41,17", **options)
    assert said(data) == ["s2 A withdraw", "s1 A enrol", "s1 B enrol"]
    assert days(data) == ["2023-10-01", "2023-10-01", "2024-10-01"]
    assert "'date_registration' holds numbers such as '-95', '-20', '-41', which are not dates" in caplog.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("code_module,code_presentation,id_student,final_result / A,2023J,501,Pass", ["501 A pass"]),
        ("user_id:token\titem_id:token\trating:float\ttimestamp:float / s\tA\t5\t1744621200", ["s A rate"]),
        ("student_id,course_id,final_grade,CourseID / s,A,91,27", ["s A enrol"]),
        ("StudentID,Year,Subject,Grade / 1,1,Pottery,81", ["1 Pottery enrol"]),
        ("user_id,skill_name,correct / 1,Angles,0", ["1 Angles view"]),
        (
            "Event.context,user,timecreated,Component,Event.name / File: A,ab,2025-03-14,File,Course module viewed",
            ["ab File: A view"],
        ),
        ("Personalnummer;Schulungstitel;Abschlussdatum / 7;A;13.02.2025", ["7 A complete"]),
        ("Disciplina (Código-Período);Estudante (Matrícula) / A;9999123123", ["9999123123 A enrol"]),
        ("öğrenci_no,ders_kodu,harf_notu / 1,A,FF", ["1 A fail"]),
        ("EMPLID,SUBJECT,CATALOG_NBR / 1,MATH,101 / 1,ENGL,101", ["1 MATH 101 view", "1 ENGL 101 view"]),
        ("aluno,curso,disciplina / 1,Law,A / 1,Law,B", ["1 A view", "1 B view"]),
        ("ID,course_id,grade / 1,A,B / 1,B,F", ["1 A pass", "1 B fail"]),
        ("user,Title,status / 1,A,Passed / 1,B,Failed / 2,A,Passed", ["1 A pass", "1 B fail", "2 A pass"]),
        ("Roll No,Class,Maths,Physics / 7,10A,60,70", ["7 Maths enrol", "7 Physics enrol"]),
        ("aluno,curso,disciplina / 1,Law,A / 1,Art,B / 1,Art,C", ["1 A view", "1 B view", "1 C view"]),
        (
            "nome,classe,storia,zorp,fisica / Ada,4A,8,7,6",
            [f"Ada {each} enrol" for each in ("storia", "zorp", "fisica")],
        ),
        ("student,course,mark" + " / 1,A,70" * 3, ["1 A enrol"] * 3),
        ("71;AB101 / 72;AB101 / 71;AB102", ["71 AB101 view", "72 AB101 view", "71 AB102 view"]),
    ],
)
def test_ids_are_found_by_the_words_of_their_headers_and_by_their_values(read, text, expected):
    assert said(read(text)) == expected


@pytest.mark.parametrize(
    ("header", "row"),
    [("student,training_id,training_name", "{learner},T{row},{item}"), ("student,zorp,grade", "{learner},{item},A")],
)
def test_the_item_is_the_column_that_learners_share(read, header, row):
    rows = [row.format(learner=n // 2, row=n, item=("Clay", "Wool")[n % 2]) for n in range(10)]
    assert set(read(" / ".join([header, *rows])).events["item"]) == {"Clay", "Wool"}


def test_a_files_name_gives_the_outcome_only_where_no_column_could(table):
    times = '"2024-01-13 09:00,2024-06-13 09:00"'
    data = nl.read(table(f"user,course,enrolments_at,created_at / 1,A,{times},2025-01-13", "completions_2025.csv"))
    assert (said(data), days(data)) == (["1 A complete"], ["2025-01-13"])
    assert said(nl.read(table("user,course / 1,A", "withdrawals.csv"))) == ["1 A withdraw"]
    for text, name in (
        ("user,course,completed_at / 1,A,", "completions.csv"),
        ("user,course / 1,A", "not completed.csv"),
    ):
        assert said(nl.read(table(text, name))) == ["1 A enrol"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("14 maart 2026", "2026-03-14"), ("45729.5", "2025-03-13"), ("2026. március 14.", "2026-03-14")],
)
def test_dates_are_found_in_any_spelling(read, cell, expected):
    assert days(read(f"user,course,zorp_date / 1,A,{cell}")) == [expected]


def test_side_tables_may_name_their_ids_as_the_events_do(read, table):
    data = read(
        "id_student,code_module / 1,A",
        items=table("code_module,title / A,Clay", "items.csv"),
        learners=table("id_student,job / 1,potter", "learners.csv"),
    )
    assert (data.items.rows(), data.learners.rows()) == ([("A", "Clay")], [("1", "potter")])


def test_a_closing_markdown_fence_is_no_item(read, table):
    listed = table("```csv / item,title / A,Clay / B,Wool / ```", "items.csv")
    assert read("learner,item / 1,A", items=listed).items["item"].to_list() == ["A", "B"]


def test_a_training_matrix_has_a_column_for_each_course(read):
    data = read("User ID,Kiln Safety,Loom Care,Glaze Mixing / s1,2025-01-13,,2025-04-14 / s2,2025-01-15,2025-02-17,")
    assert said(data) == [
        f"{each} complete" for each in ("s1 Kiln Safety", "s2 Kiln Safety", "s2 Loom Care", "s1 Glaze Mixing")
    ]
    assert days(data) == ["2025-01-13", "2025-01-15", "2025-02-17", "2025-04-14"]


def test_a_matrix_of_statuses_accounts_for_its_rows_and_columns(read):
    data = read(
        "Staff No,Department,Hire Date,Fire Training,Time Management"
        " / 1,Ops,2019-01-01,Failed,Required - completed / 2,Ops,2019-01-01,N/A, / 3,Ops,2019-01-01,Booked,Required"
    )
    assert said(data) == [
        *("1 Fire Training fail", "1 Time Management assign", "1 Time Management complete"),
        *("3 Fire Training enrol", "3 Time Management assign"),
    ]
    found = nl.inspect(data)
    assert (found["rows"], found["extra_events"], found["dropped"]) == (3, 3, {"no course taken": 1})
    assert list(found["files"][0]["unused_columns"]) == ["Department", "Hire Date"]


def test_matrices_of_ticks_of_marks_and_of_a_spreadsheets_days(read):
    assert days(read("Employee ID,Welding,Lifting / 1,45729, / 2,,45730")) == ["2025-03-13", "2025-03-14"]
    mixed = read("Employee ID,Welding,Lifting / 1,45729,Failed / 2,,45730 / 3,,Booked")
    assert ("2 Lifting complete", "2025-03-14") in zip(said(mixed), days(mixed), strict=True)
    assert said(read("Employee ID,Welding,Lifting / 1,x, / 2,,✓")) == ["1 Welding complete", "2 Lifting complete"]
    assert said(read("student_id,age,Maths,CS101 / 1,20,35,70", pass_mark=50)) == ["1 Maths fail", "1 CS101 pass"]


@pytest.mark.parametrize(
    ("header", "cells", "types"),
    [
        ("Status", "Assigned", "assign"),
        ("Status", "Mandatory - completed", "assign complete"),
        ("Requirement,Status", "Mandatory,Completed", "assign complete"),
        ("Training Type,Status", "Optional,Completed", "complete"),
        ("is_required,Status", "yes,Failed", "assign fail"),
        ("is_required,Status", "no,Failed", "fail"),
        ("is_required,rating", "yes,4", "assign rate"),
        ("Assigned On", "2025-01-13", "assign"),
        ("Assigned On,Completed On", "2025-03-13,2025-01-13", "assign complete"),
        ("Assigned By", "Jo Boss", "assign"),
        ("Assigned By", "ana", "enrol"),
        ("Assigned By,Assigned On", "Self,2025-01-13", "enrol"),
        ("Enrolment method", "Cohort sync", "assign"),
        ("Enrolment method", "Self enrolment (Student)", "enrol"),
        ("Enrolment method,Mandatory", "self,yes", "assign"),
        ("id,Mandatory,Status", "7,yes,Passed", "assign pass"),
    ],
)
def test_an_assignment_comes_before_the_rows_own_status(read, header, cells, types):
    data = read(f"user,course,{header} / ana,A,{cells}")
    found = nl.inspect(data)
    assert data.events["type"].to_list() == types.split()
    assert (found["rows"], found["rows"] + found["extra_events"]) == (1, found["events"])


def test_an_assignment_has_its_own_date(read):
    data = read("user,course,Assigned On,Completed On / s,A,2025-01-13,2025-03-13")
    assert days(data) == ["2025-01-13", "2025-03-13"]


def test_a_catalogue_says_what_is_assigned_and_what_is_a_run(read, table):
    rows = "item,run_of,assigned,Mandatory / A,old,Yes, / B,,no,yes / C,,,yes / D,,,no"
    id_map = table("kind,from,to / item,old,new", "map.csv")
    listed = read("learner,item / 1,A", items=table(rows, "items.csv"), id_map=id_map).items
    assert listed.to_dict(as_series=False) == {
        "item": ["A", "B", "C", "D"],
        "run_of": ["new", None, None, None],
        "assigned": ["true", "false", "true", None],
    }
    with pytest.raises(nl.InputError, match="'assigned' has values such as 'often'"):
        read("learner,item / 1,A", items=table("item,assigned / A,often", "items.csv"))


def test_every_column_is_reported_as_used_or_unused(command, table):
    table("user_id,item_id,weight,datetime,birth_date,colour / 1,A,3,2025-01-13,1990-01-01,red")
    found = json.loads(command("inspect", "events.csv", "--json").stdout)["files"][0]
    assert found["columns"] == {"learner": "user_id", "item": "item_id", "time": "datetime"}
    assert list(found["unused_columns"]) == ["weight", "birth_date", "colour"]
    shown = (
        command("inspect", "events.csv").stdout,
        command("train", "events.csv", "--model", "popular", "-o", "m").stderr,
    )
    assert all(f"{name} ({why})" in text for name, why in found["unused_columns"].items() for text in shown)


def test_a_platforms_table_reports_its_unused_columns_too(read):
    data = read("userid,course,timeenrolled,timecompleted,reaggregate / 7,3,1700000000,0,0")
    assert list(file_of(data)["unused_columns"]) == ["reaggregate"]


def test_a_mapping_decides_in_python_and_on_the_command_line(read, command, write):
    text = "Badge,What,Zorp,Mark,status / 1,A,Blick,,9 / 2,A,Fleem,30,8 / 3,A,Fleem,70,8"
    mapping = {
        "columns": {"Badge": "learner", "What": "item", "Zorp": "type", "status": "unused"},
        "statuses": {"Zorp": {"blick": "withdraw", "Fleem": "complete"}},
        "pass_mark": 50,
    }
    assert said(read(text, mapping=mapping)) == ["1 A withdraw", "2 A fail", "3 A pass"]
    write(json.dumps(mapping), "mapping.json")
    found = json.loads(command("inspect", "events.csv", "--mapping", "mapping.json", "--pass-mark", 0, "--json").stdout)
    assert found["types"] == {"pass": 2, "withdraw": 1}


def test_a_model_reads_later_events_as_it_read_its_own(read, table, tmp_path):
    data = read(
        "Badge,course,mark / 1,A,70 / 1,B,70",
        mapping={"columns": {"Badge": "learner"}},
        pass_mark=50,
        prerequisites=NEEDS,
    )
    nl.train(data, "popular").save(tmp_path / "model")
    later = nl.load(tmp_path / "model").with_events(table("Badge,course,mark / 2,A,30 / 3,A,60"))
    assert (items(later.recommend("2")), items(later.recommend("3"))) == ([], ["B"])


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"columns": {"item": "pupil"}}, "no role 'pupil'"),
        ({"statuses": {"item": {"A": "great"}}}, "no meaning 'great'"),
        ({"colums": {}}, "unknown field `colums`"),
        ({"columns": {"Badge": "unused"}}, "names the column 'Badge'"),
        ("absent.json", "No such file"),
    ],
)
def test_a_mistake_in_a_mapping_is_named(read, mapping, message):
    with pytest.raises(nl.InputError, match=message):
        read("learner,item / 1,A", mapping=mapping)
