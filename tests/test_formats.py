"""Each platform's export, and its traps."""

import hashlib
import json
import re
from pathlib import Path

import exports as x
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings

import nextlesson as nl

SAMPLES = Path(__file__).parents[2] / "shared" / "formats" / "samples"


def moodle_json(log):
    header, *rows = x.moodle_report(log, "es")
    keys = [re.sub(r"[^a-z]", "", name.lower()) for name in header]
    return json.dumps([[dict(zip(keys, row, strict=True)) for row in rows]])


def records(log):
    header, *rows = x.training_records(log)
    return [dict(zip(header, row, strict=True)) for row in rows]


# How to write a log, the name of the format, and how a course's number becomes its id.
WRITERS = {
    **{
        f"moodle {language}": (
            lambda log, language=language: "\ufeff" + x.as_csv(x.moodle_report(log, language)),
            "Moodle logs report",
            "course-{}",
        )
        for language in x.MOODLE_HEADERS
    },
    "moodle xlsx": (lambda log: x.as_xlsx(x.moodle_report(log)), "Moodle logs report", "course-{}"),
    "moodle json": (moodle_json, "Moodle logs report", "course-{}"),
    "moodle old json": (lambda log: json.dumps([x.moodle_report(log)[1:]]), "Moodle logs report", "course-{}"),
    "moodle without names": (
        lambda log: x.as_csv([row[0], *row[3:8]] for row in x.moodle_report(log)),
        "Moodle logs report",
        "course-{}",
    ),
    "moodle table": (lambda log: x.as_csv(x.moodle_log_table(log)), "Moodle log table", "course-{}"),
    "xapi lines": (lambda log: x.as_lines(x.moodle_statements(log)), "xAPI", "course-{}"),
    "xapi array": (lambda log: json.dumps(x.moodle_statements(log), indent=1), "xAPI", "course-{}"),
    "xapi page": (lambda log: json.dumps({"more": "", "statements": x.moodle_statements(log)}), "xAPI", "course-{}"),
    "edx": (lambda log: x.as_lines(x.edx_lines(log)), "Open edX tracking log", "Org+C{}"),
    "edx prefixed": (
        lambda log: "".join(
            f"2026-01-01 10:00:00,1 INFO [tracking] - {x.as_lines([each])}" for each in x.edx_lines(log)
        ),
        "Open edX tracking log",
        "Org+C{}",
    ),
    "caliper": (lambda log: x.as_lines(x.caliper_events(log)), "Caliper", "{}"),
    "caliper envelope": (
        lambda log: json.dumps({"dataVersion": "caliper/v1p2", "data": x.caliper_events(log)}),
        "Caliper",
        "{}",
    ),
    "live events": (lambda log: x.as_lines(x.live_events(log)), "Canvas Live Events", "{}"),
    "table": (lambda log: x.as_csv(x.training_records(log), delimiter="\t"), "table", "{}"),
    "table xlsx": (lambda log: x.as_xlsx([["Notes"], ["none"]], x.training_records(log)), "table", "{}"),
    "table json": (lambda log: x.as_lines(records(log)), "table", "{}"),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(log=x.acts)
def test_a_random_log_comes_back(name, log, write):
    writer, kind, item = WRITERS[name]
    data = nl.read(write(writer(log), "export"), level="course", dates="day-first")
    types = {"enrol": "start"} if kind == "Caliper" else {}
    assert data.events.drop("rating").rows() == [
        (str(a.learner), item.format(a.course), a.time, types.get(a.type, a.type)) for a in log
    ]
    assert [nl.inspect(data)[key] for key in ("format", "rows", "dropped")] == [kind, len(log), {}]


def understood(data):
    found = nl.inspect(data)
    assert found["rows"] == found["events"] + sum(found["dropped"].values())
    return data.events.select("learner", "item", "type").rows(), found["dropped"]


def test_moodle_noise_staff_and_levels(write):
    page = "viewed the 'page' activity with course module id '36'."
    rows = [
        ["Algebra", *x.moodle_row("'7' viewed the course with id '36'.", context="Course: Algebra: Part 1")],
        ["Algebra", *x.moodle_row(f"'7' {page}", context="Page: Welcome: Read me")],
        [
            "Algebra",
            *x.moodle_row(
                "'9' updated the completion state for the course module with id '36' for the user with id '7'.",
                context="Page: Welcome: Read me",
            ),
        ],
        [
            "Algebra",
            *x.moodle_row(
                "'0' unenrolled the user with id '8' using the enrolment method 'x' from the course with id '36'.",
                origin="cli",
                context="Course: Algebra: Part 1",
            ),
        ],
        ["Algebra", *x.moodle_row("'9' created the 'page' activity with course module id '36'.")],
        ["Algebra", *x.moodle_row(f"'9' {page}", context="Page: Welcome: Read me")],
        ["Algebra", *x.moodle_row(f"'1' {page}")],
        ["Algebra", *x.moodle_row(f"'8' {page}", name="Admin User as Zed Quux")],
        ["Site", *x.moodle_row("'7' viewed the course with id '1'.")],
        ["Site", *x.moodle_row("'7' has logged in.")],
    ]
    path = write(x.as_csv([["Course", *x.MOODLE_HEADERS["en"].split(",")], *reversed(rows)]))
    dropped = {"not a learning event": 3, "staff": 1, "guest or system": 1, "logged in as someone else": 1}
    resources = nl.read(path, site_url=f"{x.SITE}/")
    assert understood(resources) == (
        [("7", "module-36", "view"), ("7", "module-36", "complete")],
        dropped | {"about a whole course": 2},
    )
    assert resources.items.select("title", "url").rows() == [("Welcome: Read me", f"{x.SITE}/mod/page/view.php?id=36")]
    courses = nl.read(path, level="course")
    assert understood(courses) == ([("7", "course-36", "view")] * 3 + [("8", "course-36", "withdraw")], dropped)
    assert courses.items["title"].to_list() == ["Algebra: Part 1"]


def test_moodle_order_of_rows_settles_the_dates_or_the_option_is_named(write):
    def first_time(*times, **options):
        rows = [x.moodle_row("'7' viewed the course with id '2'.", time) for time in times]
        return nl.inspect(nl.read(write(x.as_csv([x.MOODLE_HEADERS["en"].split(","), *rows])), **options))["first"]

    assert first_time("02/01/24, 09:00", "01/09/24, 09:00", "01/02/24, 09:00") == "2024-01-02T09:00:00+00:00"
    assert first_time("01/07/24, 09:00", dates="day-first", timezone="Europe/Paris") == "2024-07-01T07:00:00+00:00"
    with pytest.raises(nl.InputError, match="--dates day-first"):
        first_time("01/07/24, 09:00")


def test_moodle_without_descriptions_names_the_way_out(write):
    path = write(x.as_csv(row[:6] for row in x.moodle_report([x.Act(7, 2, 1_700_000_000, "view")])))
    with pytest.raises(nl.InputError, match="without its Description column"):
        nl.read(path)


def test_moodle_dumps_are_joined(write, tmp_path):
    write(
        "userid,course,timeenrolled,timestarted,timecompleted\n7,3,1700000000,0,NULL\n8,3,0,1700000001,1700000002\n",
        "a.csv",
    )
    enrolments = write("id,status,enrolid,userid,timecreated\n1,0,50,7,1700000003\n2,0,50,9,1700000003\n", "b.csv")
    with pytest.raises(nl.InputError, match="`enrol` table"):
        nl.read(enrolments)
    write("id,enrol,courseid\n50,manual,4\n", "c.csv")
    write("id,roleid,contextid,userid\n1,3,1,9\n2,5,1,7\n", "d.csv")
    write("id,category,fullname,shortname,visible\n3,1,Algebra,A,1\n4,1,Draft,D,0\n", "e.csv")
    data = nl.read(tmp_path)
    expected = [("7", "course-3", "enrol"), ("8", "course-3", "complete"), ("7", "course-4", "enrol")]
    assert understood(data) == (expected, {"lookup table": 5, "staff": 1})
    assert [each.title for each in nl.train(data, "popular").recommend()] == ["Algebra"]


def test_moodle_completion_states(write):
    states = "coursemoduleid,userid,completionstate,timemodified\n" + "".join(
        f"{n},7,{n},170000000{n}\n" for n in range(4)
    )
    assert nl.read(write(states)).events["type"].to_list() == ["view", "complete", "pass", "fail"]


def test_a_moodle_log_its_statements_and_a_catalogue_agree_on_ids_and_save_no_name(write, tmp_path):
    log = [
        x.Act(287, 36, 1_700_000_000, "view"),
        x.Act(287, 37, 1_700_000_100, "view"),
        x.Act(5, 37, 1_700_000_200, "view"),
    ]
    files = [
        write(x.as_csv(x.moodle_report(log[:2])), "log.csv"),
        write(x.as_lines(x.moodle_statements(log[1:])), "xapi"),
    ]
    data = nl.read(files, items=write("id,fullname\n36,Algebra\n37,Geometry\n", "courses.csv"))
    assert understood(data) == (
        [("287", "course-36", "view"), ("287", "course-37", "view"), ("5", "course-37", "view")],
        {"duplicate": 1},
    )
    model = nl.train(data, "popular")
    assert [each.title for each in model.recommend("5")] == ["Algebra"]
    assert not re.search(r"Quux|192\.0", str([data.events.rows(), data.items.rows()]))


def test_later_events_are_read_at_the_models_level(write, tmp_path):
    def page(number):
        return x.statement(
            "viewed",
            x.activity(f"{x.SITE}/mod/page/view.php?id={number}"),
            str(number),
            parents=x.moodle_course(number),
        )

    nl.train(nl.read(write(x.as_lines(map(page, (2, 3)))), level="course"), "popular").save(tmp_path / "model")
    later = page(3) | {"actor": page(2)["actor"], "timestamp": "2030-01-01T00:00:00Z"}
    assert nl.load(tmp_path / "model").with_events(write(json.dumps(later))).history("2") == ["course-2", "course-3"]


def test_xapi_actors(write):
    actors = [
        {"mbox": "mailto:Ana@example.org"},
        {"mbox_sha1sum": hashlib.sha1(b"mailto:Ana@example.org").hexdigest().upper()},
        {"openid": "https://id.example.org/bo"},
        {"account": {"homePage": "https://one.example.org/", "name": "7"}},
        {"account": {"homePage": "https://two.example.org", "name": "7"}},
        {"objectType": "Group", "mbox": "mailto:team@example.org"},
    ]
    lines = [
        x.statement("experienced", x.activity("urn:a"), actor, 1_700_000_000 + at) for at, actor in enumerate(actors)
    ]
    events, dropped = understood(nl.read(write(x.as_lines(lines))))
    expected = [
        "ana@example.org",
        "ana@example.org",
        "https://id.example.org/bo",
        "7@one.example.org",
        "7@two.example.org",
    ]
    assert ([event[0] for event in events], dropped) == (expected, {"guest or system": 1})


def test_xapi_voiding_resending_and_undoing(write):
    def void(target, **more):
        return x.statement("voided", {"objectType": "StatementRef", "id": target}, **more)

    kept, plain = (
        x.statement("passed", x.activity("urn:kept"), id="k"),
        x.statement("completed", x.activity("urn:undone")),
    )
    undo = x.statement("uncompleted", x.activity("urn:undone"), time=1_700_000_001)
    lines = [
        void("GONE", id="v"),
        void("v"),
        x.statement("passed", x.activity("urn:gone"), id="gone"),
        kept,
        kept,
        plain,
        plain,
        undo,
    ]
    expected = [("7", "urn:kept", "pass"), ("7", "urn:undone", "view"), ("7", "urn:undone", "view")]
    assert understood(nl.read(write(x.as_lines(lines)))) == (
        expected,
        {"voiding statement": 2, "duplicate": 2, "voided or deleted": 1},
    )


def test_moodle_statements_roll_up_to_the_activity(write):
    quiz = x.activity(f"{x.SITE}/mod/quiz/view.php?id=5", name="Quiz")
    around = [quiz, x.activity(f"{x.SITE}/course/section.php?id=1"), x.moodle_course(2)]
    package = x.activity(f"{x.SITE}/mod/imscp/view.php?id=6", "https://w3id.org/xapi/cmi5/activitytype/course")
    lines = [
        x.statement(
            "completed",
            x.activity(f"{x.SITE}/mod/quiz/attempt.php?attempt=81"),
            parents=around,
            result={"success": False},
        ),
        x.statement("viewed", package, parents=around[1:]),
        x.statement("registered", x.activity(x.SITE, "http://id.tincanapi.com/activitytype/lms")),
        x.statement("leave", x.activity(f"{x.SITE}/group/index.php?id=1"), parents=around[2:]),
    ]
    path = write(x.as_lines(lines))
    assert understood(nl.read(path)) == (
        [("7", "module-5", "fail"), ("7", "module-6", "view")],
        {"not a learning event": 2},
    )
    assert understood(nl.read(path, level="course"))[0] == [("7", "course-2", "view")] * 2


def test_open_edx_and_its_statements_meet_through_an_id_map(write):
    block = "block-v1:Org+C2+2026+type@problem+block@p1"
    lines = [
        x.edx_line("problem_check", "input_p1=choice_0"),
        x.edx_line("problem_check", {"problem_id": block}),
        x.edx_line("edx.completion.block_completion.changed", {"block_id": block, "completion": 0.5}),
        x.edx_line("edx.course.grade.now_failed", {}),
        x.edx_line("play_video", '{"id": "v1"}', user=None),
        x.edx_line("/courses/info", ["a list"]),
    ]
    log = write("# a comment\n\n" + x.as_lines(lines) + '{"event_type": "cut off', "tracking.log")
    course = x.activity(f"{x.SITE}/course/course-v1:Org+C2+2027", "http://adlnet.gov/expapi/activities/course")
    done = x.statement(
        "progressed",
        x.activity(f"{x.SITE}/xblock/{block}"),
        "opaque",
        1_800_000_000,
        course,
        result={"completion": True},
    )
    data = nl.read([log, write(json.dumps(done), "xapi")], id_map=write("kind,from,to\nlearner,opaque,7\n", "map.csv"))
    expected = [("7", "Org+C2/problem/p1", "start"), ("7", "Org+C2/problem/p1", "complete")]
    assert understood(data) == (expected, {"not a learning event": 4, "guest or system": 1, "broken row": 1})


def test_caliper_credits_the_learner(write):
    def event(action, target, actor="urn:ana", **more):
        return {
            "actor": actor,
            "action": action,
            "object": target,
            "eventTime": "2026-01-01T10:00:00.000Z",
            "group": "urn:s1",
            **more,
        }

    data = [
        {"id": "urn:quiz", "type": "Assessment", "name": "Quiz One"},
        {"id": "urn:s1", "type": "CourseSection", "subOrganizationOf": {"id": "urn:course"}},
        event("Completed", {"id": "urn:q1", "type": "AssessmentItem", "isPartOf": "urn:quiz"}),
        event(
            "Graded",
            {"assignee": "urn:ana", "assignable": "urn:quiz"},
            {"id": "urn:robot", "type": "SoftwareApplication"},
        ),
        event("Ranked", "urn:quiz", generated={"selections": ["4"]}),
        event("Viewed", "urn:quiz", "urn:teacher", membership={"roles": ["Instructor"]}),
        event("Paused", "urn:video"),
    ]
    path = write(json.dumps({"dataVersion": "http://purl.imsglobal.org/ctx/caliper/v1p1", "data": data}))
    found = nl.read(path)
    expected = [("urn:ana", "urn:quiz", kind) for kind in ("start", "complete", "rate")]
    assert understood(found) == (expected, {"entity description": 2, "staff": 1, "not a learning event": 1})
    assert (found.items["title"].to_list(), found.events["rating"][-1]) == (["Quiz One"], 4)
    assert set(nl.read(path, level="course").events["item"]) == {"urn:course"}


def test_canvas_sis_files_with_sections_and_reruns(write, tmp_path):
    rows = ["A25,007,student,,completed", ",008,student,S1,active", "A26,9,teacher,,active", "A26,010,student,,deleted"]
    write("\n".join(["course_id,user_id,role,section_id,status", *rows]), "enrollments.csv")
    write("section_id,course_id,name,status\nS1,A26,One,active\n", "sections.csv")
    write("course_id,short_name,long_name,status\nA26,ALG,Algebra,active\nA25,ALG,Algebra,completed\n", "courses.csv")
    data = nl.read(tmp_path)
    assert understood(data) == (
        [("007", "A25", "enrol"), ("008", "A26", "enrol")],
        {"lookup table": 3, "staff": 1, "deleted": 1},
    )
    assert data.items.select("item", "run_of").rows() == [("A25", "ALG Algebra"), ("A26", "ALG Algebra")]
    assert [each.title for each in nl.train(data, "popular").recommend()] == ["Algebra"]


def test_canvas_by_four_routes_is_one_learner_and_one_course(write, tmp_path):
    header = [
        "meta.ts",
        "meta.action",
        "key.id",
        "value.user_id",
        "value.course_id",
        "value.type",
        "value.workflow_state",
        "value.created_at",
    ]
    made = "2026-01-01T00:00:00Z"
    rows = [
        ["2026-01-02T00:00:00Z", "U", 1, 7, 565, "StudentEnrollment", "active", made],
        ["2026-01-02T00:00:00Z", "U", 2, 8, 565, "StudentEnrollment", "active", made],
        ["2026-01-03T00:00:00Z", "D", 2, *["\\N"] * 5],
        ["2026-01-02T00:00:00Z", "U", 3, 9, 565, "StudentViewEnrollment", "active", made],
    ]
    write(x.as_csv([header, *rows], delimiter="\t"), "a.tsv")
    course = {"name": "Algebra", "course_code": "ALG", "sis_source_id": "A26", "workflow_state": "available"}
    write(x.as_lines([{"meta": {}, "key": {"id": 565}, "value": course}]), "b.jsonl")
    write("key.id,value.user_id,value.sis_user_id,value.workflow_state\n1,7,007,active\n", "c.csv")
    write("course_id,user_id,role,status\nA26,007,student,active\n", "d.csv")
    write(x.as_lines(x.live_events([x.Act(7, 565, 1_800_000_001, "complete")])), "e.jsonl")
    urn = "urn:instructure:canvas:"
    details = {
        "user_id": f"{urn}user:{x.SHARD + 7}",
        "course_id": f"{urn}course:{x.SHARD + 565}",
        "type": "StudentEnrollment",
    }
    target = {"id": f"{urn}enrollment:1", "extensions": {"com.instructure.canvas": details}}
    write(
        json.dumps(
            {"actor": f"{urn}user:2", "action": "Created", "object": target, "eventTime": "2026-02-01T00:00:00Z"}
        ),
        "f.json",
    )
    events, dropped = understood(nl.read(tmp_path))
    assert events == [("7", "565", kind) for kind in ("enrol", "enrol", "enrol", "complete")]
    assert dropped == {"lookup table": 2, "deleted": 1, "staff": 1, "voided or deleted": 1}


def test_the_level_follows_the_data():
    def level(courses):
        rows = [(f"u{n}", f"c{(n + step) % courses}", f"l{n % 9}-{step}") for n in range(30) for step in range(3)]
        return nl.inspect(nl.read(pl.DataFrame(rows, schema=["user_id", "course_id", "lesson_id"], orient="row")))[
            "level"
        ]

    assert (level(2), level(8)) == ("resource", "course")


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the platforms' sample files")
@pytest.mark.parametrize(
    ("name", "rows", "events"),
    [
        ("moodle/site-log-en.csv", 20, 3),
        ("moodle/logstore-excerpt.csv", 7, 0),
        ("openedx/enrollment_trends_tracking.log", 15, 14),
        ("openedx/prefixed-tracking.log", 7, 0),
        ("xapi/ralph-video-5000.jsonl.gz", 5000, 1498 + 153 + 11),
        ("canvas/sis-enrollments.csv", 3, 2),
        ("caliper/v1p1-EnvelopeMixedBatch.json", 7, 3),
    ],
)
def test_real_samples(name, rows, events):
    found = nl.inspect(nl.read(SAMPLES / name))
    assert (found["rows"], found["events"], sum(found["dropped"].values())) == (rows, events, rows - events)


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the platforms' sample files")
def test_a_real_moodles_log_and_tables_agree_on_enrolments_and_staff():
    site = SAMPLES / "moodle-4.4"
    log = nl.read(site / "site_log_full.csv.gz", timezone="Europe/Paris")
    tables = nl.read([site / "dump" / f"mdl_{name}.csv" for name in ("user_enrolments", "enrol", "role_assignments")])
    changes = log.events.filter(pl.col("type").is_in(["enrol", "assign", "withdraw"]))
    live = changes.unique(["learner", "item"], keep="last").filter(pl.col("type") != "withdraw")
    assert set(live.drop("time").rows()) == set(tables.events.drop("time").rows())
    assert "course unknown" not in log.report.dropped
    for data in (log, tables):
        assert {rule.course for rule in data.report.staff if rule.person == "12"} == {"course-23"}
