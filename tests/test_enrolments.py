"""A person is enrolled while any of their enrolments in a course is live, in files and in the store alike."""

import json
from itertools import permutations

import exports as x
import pytest
from importing import Importer
from servers import Service

import nextlesson as nl

NEW = "enrollment_created"
MOVED = [
    x.live_enrolment(1, 1, "active", NEW),
    x.live_enrolment(2, 2, "active", NEW),
    x.live_enrolment(3, 1, "deleted"),
]
RESTORED = [x.live_enrolment(1, 1, "active", NEW), x.live_enrolment(2, 1, "inactive"), x.live_enrolment(3, 1, "active")]
CANVAS_DATA = (
    "meta.ts,key.id,value.user_id,value.course_id,value.type,value.workflow_state,value.created_at,value.updated_at\n"
)


def snapshot(*rows):
    """Each row is an enrolment's number, its state, and the day on which that was set."""
    return CANVAS_DATA + "".join(
        f"2026-03-{day:02},{number},7,565,StudentEnrollment,{state},2026-03-01T10:00:00Z,2026-03-{day:02}T10:00:00Z\n"
        for number, state, day in rows
    )


def types(source):
    return nl.read(source).events["type"].to_list()


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (MOVED, ["enrol", "enrol"]),
        ([*MOVED, x.live_enrolment(4, 2, "deleted")], ["enrol", "enrol", "withdraw"]),
        (RESTORED, ["enrol", "suspend", "enrol"]),
    ],
)
def test_only_the_end_of_the_last_live_enrolment_counts(lines, expected, write):
    assert types(write(x.as_lines(lines))) == types(write(x.as_lines(reversed(lines)))) == expected


def test_a_table_of_enrolments_with_one_live_row_is_an_enrolment(write):
    assert types(write(snapshot((1, "active", 1), (2, "deleted", 3)))) == ["enrol"]
    parts = [write(snapshot((number, "active", 1)), f"part-{number}.csv") for number in (1, 2)]
    for number in (1, 2):
        assert "withdraw" not in types([*parts, write(x.as_lines([x.live_enrolment(3, number, "deleted")]))])


@pytest.mark.parametrize("methods", [("self", "cohort"), ("cohort", "cohort")])
def test_leaving_one_of_two_moodle_enrolments_is_no_withdrawal(methods, write):
    joined = [x.moodle_enrolled(7, 7, method) for method in methods]
    left = [x.moodle_enrolled(7, 7, method, verb="unenrolled") for method in methods]
    assert "withdraw" not in types(write(x.moodle_log(*joined, left[0])))
    assert types(write(x.moodle_log(*joined, *left)))[2:] == ["withdraw"]


def test_a_suspended_moodle_enrolment_stays_so_although_it_was_started(write, tmp_path):
    rows = ["1,1,5,7,1700000000,1700000900", "2,1,6,8,1700000000,1700000900", "3,0,7,8,1700000001,1700000001"]
    write("\n".join(["id,status,enrolid,userid,timecreated,timemodified", *rows]), "a.csv")
    write("id,enrol,courseid\n5,self,2\n6,cohort,2\n7,cohort,2\n", "b.csv")
    write("userid,course,timeenrolled,timestarted,timecompleted\n7,2,0,1700000500,\n", "c.csv")
    assert nl.read(tmp_path).events.select("learner", "type").rows() == [
        ("8", "assign"),
        ("7", "start"),
        ("7", "suspend"),
    ]


def test_a_withdrawal_that_names_no_enrolment_ends_them_all(write):
    left = write("learner,item,time,type\n7,565,2026-03-09 10:00,withdraw\n", "left.csv")
    assert types([write(x.as_lines(MOVED[:2])), left])[-1] == "withdraw"


def test_an_enrolment_that_another_source_knows_to_be_assigned_is_not_also_a_choice(write):
    plain = write("learner,item,time,type\n7,course-2,2024-01-23 10:00,enrol\n", "plain.csv")
    assert types([plain, write(x.moodle_log(x.moodle_enrolled(2, 7, "cohort")))]) == ["assign"]


def test_a_model_remembers_who_has_several_enrolments(write, tmp_path):
    nl.train(nl.read(write(x.as_lines(MOVED[:2]))), "popular").save(tmp_path / "model")
    model = nl.load(tmp_path / "model").with_events(write(x.as_lines(MOVED[2:])))
    assert [each.item for each in model.unfinished("7")] == ["565"]
    assert not model.with_events(write(x.as_lines([x.live_enrolment(4, 2, "deleted")]))).unfinished("7")


@pytest.fixture(scope="module")
def shared(new_database, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("enrolments"), database=new_database()) as service:
        yield Importer(service)


@pytest.fixture
def store(shared):
    yield shared
    shared.undo_all()


def continues(service, learner="7"):
    return [each["item"] for each in service.call("GET", "/v1/continue", learner=learner)["items"]]


def test_streamed_enrolments_settle_in_any_order_of_arrival(store):
    changes = [("enrolled", "self", 0), ("enrolled", "manual", 0), ("leave", "self", 9)]
    for number, order in enumerate(permutations(changes)):
        who = f"9{number}"
        send = [x.moodle_enrolment(verb, method, who, 1_700_000_000 + at) for verb, method, at in order]
        for each in [*send, *send]:
            store.service.call("POST", "/xapi/statements", each)
        assert (continues(store.service, who), len(store.history(who))) == (["course-2"], 3)
    for verb, at, expected in (("suspended", 20, []), ("resumed", 30, ["course-2"])):
        store.service.call(
            "POST", "/xapi/statements", x.moodle_enrolment(verb, "manual", "90", 1_700_000_000 + at, by="2")
        )
        assert continues(store.service, "90") == expected
    assert store.history("90")[-1] == ("course-2", "enrol")


@pytest.mark.parametrize("step", [1, -1])
def test_later_tables_suspend_and_restore_an_enrolment_in_either_order(store, step):
    tables = [snapshot((1, "active", 1)), snapshot((1, "inactive", 2)), snapshot((1, "active", 3))]
    for at, table in enumerate(tables[::step]):
        store.add(events=table)
        assert continues(store.service) == ([] if (at, step) == (1, 1) else ["565"])
    assert store.add(events=tables[-1] + "\n")["events"] == 0


def test_two_enrolments_of_one_second_survive_imports_backup_and_export(store, tmp_path):
    for rows in ([(1, "active", 1)], [(2, "active", 1)], [(1, "deleted", 3)]):
        assert store.add(events=snapshot(*rows))["events"] == 1
    assert store.add(events=snapshot((2, "active", 1), (1, "active", 1)))["events"] == 0
    assert continues(store.service) == ["565"]
    store.service.command("backup", "-o", tmp_path / "backup")
    store.service.command("export", "-o", export := tmp_path / "events.csv")
    assert nl.read(export).events.filter(learner="7")["type"].to_list() == ["enrol", "enrol"]
    assert store.add(events=export.read_text())["events"] == 0
    with Service(tmp_path) as other:
        other.command("restore", tmp_path / "backup")
        assert continues(other) == ["565"]
        (tmp_path / "later.json").write_text(json.dumps(x.live_enrolment(4, 2, "deleted")))
        other.command("import", "later.json")
        assert continues(other) == []


@pytest.mark.parametrize("order", [("events", "items"), ("items", "events")])
def test_a_catalogue_of_open_edx_runs_meets_its_log_in_either_order(store, order):
    old, new = (f"course-v1:Org+Py+{year}" for year in (2020, 2026))
    files = {
        "events": x.as_lines([x.edx_line("edx.course.enrollment.activated", {}, run=old)]),
        "items": f"item,title,hidden\n{old},Old,true\n{new},Python,false\n",
    }
    for kind in order:
        store.add(**{kind: files[kind]})
    assert (new in store.offered(), store.offered("7") & {old, new, "Org+Py"}, continues(store.service)) == (
        True,
        set(),
        [new],
    )


def test_a_later_table_moves_the_end_of_a_course(store):
    courses = "key.id,value.name,value.course_code,value.workflow_state,value.conclude_at\n565,Wheel,W,available,{}\n"
    for end, is_offered in (("2019-06-01", False), ("2099-06-01", True)):
        store.add(events={"a.csv": snapshot((1, "active", 1)), "b.csv": courses.format(end)})
        assert ("565" in store.offered()) == is_offered
