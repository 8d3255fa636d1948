"""Staff are staff in one course, and an administrator can overrule who they are."""

import json
import time
from contextlib import closing

import exports as x
import pytest
from importing import Importer
from pages import faults_of, sign_in
from servers import Service

import nextlesson as nl
from nextlesson.store import learners
from nextlesson.store.database import Store, address_of


def visited(learner, course):
    return f"'{learner}' viewed the course with id '{course}'.", f"Course: Number {course}"


def given_role(role, learner, context):
    return f"'2' assigned the role with id '{role}' to the user with id '{learner}'.", context


ADDS_A_PAGE = "'12' created the 'page' activity with course module id '45'.", "Page: Notes"
# 12 is a student in course 2, and assists in course 3.
LOG = x.moodle_log(visited(12, 2), visited(7, 2), visited(7, 3), visited(12, 3), ADDS_A_PAGE)


def taken(data):
    return set(data.events.select("learner", "item").rows())


def test_an_assistant_keeps_their_history_elsewhere_and_a_manager_has_none(write):
    roles = given_role(4, 12, "Course: Number 3"), given_role(1, 3, "System"), given_role(5, 7, "Course: Number 3")
    for log in (LOG, x.moodle_log(*(visited(who, course) for who in (3, 7, 12) for course in (2, 3)), *roles)):
        data = nl.read(write(log), level="course")
        assert taken(data) == {("12", "course-2"), ("7", "course-2"), ("7", "course-3")}
    assert [(each["person"], each["course"]) for each in nl.inspect(data)["staff"]] == [("12", "course-3"), ("3", "*")]


@pytest.mark.parametrize(
    "act",
    [
        "has graded the submission '5' for the user with id '31' for the assignment with course module id '12'.",
        "viewed the grading table for the assignment with course module id '12'.",
        "viewed the report 'overview' for the quiz with course module id '13'.",
    ],
)
def test_whoever_grades_in_a_course_log_is_staff(act, write):
    views = [f"'{who}' viewed the 'resource' activity with course module id '11'." for who in (31, 90)]
    assert taken(nl.read(write(x.moodle_log(*views, f"'90' {act}")))) == {("31", "module-11")}


@pytest.mark.parametrize("has_contexts", [False, True])
def test_a_role_is_staff_by_its_archetype_and_in_its_own_course(has_contexts, write, tmp_path):
    write("id,shortname,archetype\n5,student,student\n9,tutor,editingteacher\n", "a.csv")
    write("roleid,contextid,userid\n5,40,31\n9,40,90\n5,41,90\n5,41,32\n", "b.csv")
    write("id,enrolid,userid,timecreated\n1,1,31,0\n2,1,90,0\n3,2,90,0\n4,2,32,0\n", "c.csv")
    write("id,enrol,courseid\n1,self,4\n2,self,5\n", "d.csv")
    if has_contexts:
        write("id,contextlevel,instanceid,path\n40,50,4,/1/3/40\n41,50,5,/1/3/41\n", "e.csv")
    assert taken(nl.read(tmp_path)) == {("31", "course-4"), ("90", "course-5"), ("32", "course-5")}


def test_someone_who_took_a_course_and_later_teaches_it_keeps_having_taken_it(write):
    data = nl.read(write("course_id,user_id,role,status\nA,ana,student,completed\nA,ana,ta,active\n"))
    assert (taken(data), nl.inspect(data)["dropped"]) == ({("ana", "A")}, {"staff": 1})


def test_an_overrule_goes_both_ways_and_a_model_remembers_all(write, tmp_path):
    log, later = write(LOG), write(x.moodle_log(visited(12, 3), visited(12, 4), visited(7, 4)), "later.csv")
    assert taken(nl.read(log, staff=["7"], not_staff=["12", "7=3"])) == {
        ("12", "course-2"),
        ("12", "course-3"),
        ("7", "course-3"),
    }
    nl.train(
        nl.read(log, staff=["7=course-4"], items=write("id,fullname\n2,A\n3,B\n4,C\n", "items.csv")), "popular"
    ).save(tmp_path / "model")
    model = nl.load(tmp_path / "model")
    assert [model.with_events(later).history(who) for who in ("12", "7")] == [
        ["course-2", "course-4"],
        ["course-2", "course-3"],
    ]
    assert "course-3" in model.with_events(later, not_staff=["12"]).history("12")


def test_an_overrule_lets_in_someone_whom_a_model_of_the_first_release_leaves_out(write):
    """That release remembered its staff as this id map has them."""
    model = nl.train(nl.read(write(LOG), id_map=write("kind,from,to\nlearner,7,\n", "map.csv")), "popular")
    assert model.with_events(write(LOG), not_staff=["7"]).history("7") == ["course-2"]


def test_inspect_names_the_staff_and_an_overrule_that_does_nothing(write, command):
    assert "12 in course-3" in command("inspect", write(LOG)).stdout
    result = command("inspect", write(LOG), "--not-staff", "12", "--staff", "nobody")
    assert "12 not everywhere" in result.stdout
    assert "No event is by 'nobody'" in result.stderr
    with pytest.raises(nl.InputError, match="both"):
        nl.read(write(LOG), staff=["7"], not_staff=["7"])


@pytest.fixture
def store(new_database, tmp_path):
    with Service(tmp_path, database=new_database()) as service:
        yield Importer(service)


def items(store, learner):
    return sorted({item for item, _ in store.history(learner)})


def stream(store, verb, target, who="12", **more):
    store.service.call("POST", "/xapi/statements", x.statement(verb, target, who, 1_750_000_000, **more))


def test_the_store_keeps_staff_events_for_an_overrule_an_undo_and_an_erasure(store):
    store.add(events=x.moodle_log(visited(12, 3), visited(7, 4)))
    marking = store.add(events=LOG)
    stream(store, "viewed", x.moodle_course(3))
    assert store.service.send({"learner": "12", "item": "course-3"})["skipped"] == {"staff": 1}
    assert items(store, "12") == ["course-2"]
    assert "12 Number 3 Staff from the platform's records 4" in store.console.text("/learners/staff")
    store.service.command("backup", "-o", "backup")

    store.console.post("/learners/staff", learner="12", course="Number 3", is_staff=False)
    store.service.command("restore", "backup")
    assert len(store.history("12")) == 5
    store.service.command("import", "--staff", "12")
    assert items(store, "12") == []
    store.undo(store.records()[0])
    store.undo(marking)
    assert store.history("12") == [("course-3", "view")] * 3

    store.console.post("/learners/staff", learner="12", is_staff=True)
    assert len(store.service.call("GET", "/v1/learners", learner="12")["staff_events"]) == 3
    store.service.call("DELETE", "/v1/learners", learner="12")
    store.add(events=LOG)
    store.service.command("restore", "backup")
    record = store.service.call("GET", "/v1/learners", learner="12")
    assert (record["events"], record["staff"], record["staff_events"]) == ([], [], [])
    store.console.post("/learners/staff", 422, learner="7", course="No such course", is_staff=True)


def test_a_stream_shows_who_is_staff_in_the_course_of_each_resource(store):
    def page(number):
        return x.activity(f"{x.SITE}/mod/page/view.php?id={number}")

    store.service.command("import", "--level", "resource")
    for number, course in ((20, 2), (30, 3)):
        stream(store, "viewed", page(number), parents=x.moodle_course(course))
    stream(store, "create", page(31), parents=x.moodle_course(3))
    stream(store, "viewed", page(31), parents=x.moodle_course(3))
    assert (items(store, "12"), "module-31" in store.offered()) == (["module-20"], False)
    store.console.post("/learners/staff", learner="12", course="course-3", is_staff=False)
    assert items(store, "12") == ["module-20", "module-30", "module-31"]


def test_staff_follow_an_id_map_and_expire_with_their_events(store):
    event = {
        "actor": "Bo@example.org",
        "action": "Viewed",
        "object": "p",
        "group": "c1",
        "eventTime": "2020-01-01T10:00:00Z",
    }
    store.add(events=json.dumps(event | {"membership": {"roles": ["Instructor"]}}), options={"level": "course"})
    store.service.send({"learner": "21", "item": "c1"}, {"learner": "21", "item": "c2"})
    assert items(store, "Bo@example.org") == []
    joining = store.add(id_map="kind,from,to\nlearner,Bo@example.org,21\n")
    assert items(store, "21") == ["c2"]
    store.undo(joining)
    assert (items(store, "21"), items(store, "Bo@example.org")) == (["c1", "c2"], [])
    with closing(
        Store(address_of(store.service.data, store.service.place[1] if "--database" in store.service.place else None))
    ) as opened:
        learners.expire(opened, time.time() + 1)
    assert "No one is taken for staff" in store.console.text("/learners/staff")


def test_an_overrule_lets_in_someone_who_was_left_out(store):
    store.add(id_map="kind,from,to\nlearner,12,\n")
    assert "Left out" in store.console.text("/learners/staff")
    store.console.post("/learners/staff", learner="12", is_staff=False)
    assert store.service.send({"learner": "12", "item": "c1"})["stored"] == 1


def test_the_staff_page_in_a_browser(page, tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    with Service(tmp_path, tmp_path / "log.csv") as service:
        sign_in(page, service)
        page.goto(f"{service.url}/learners/staff")
        assert faults_of(page) == []
        page.get_by_role("button", name="Take for a learner : 12").click()
        page.get_by_text("by an administrator").wait_for()
        assert len(service.events("12")) == 2
