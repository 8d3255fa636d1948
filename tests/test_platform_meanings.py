"""What each platform's records mean: who is a learner, what is an item, and what was chosen, passed or left."""

import json

import exports as x
import pytest

import nextlesson as nl


def read(source, **options):
    data = nl.read(source, **options)
    found = nl.inspect(data)
    assert found["rows"] == found["events"] + sum(found["dropped"].values())
    return data


def events(source, **options):
    return read(source, **options).events.select("learner", "item", "type").rows()


def types(source, **options):
    return read(source, **options).events["type"].to_list()


def offered(data, learner=None):
    return [each.item for each in nl.train(data, "popular").recommend(learner)]


def opened(learner, module):
    return f"'{learner}' viewed the 'page' activity with course module id '{module}'.", "Page: Notes"


def visited(learner, course):
    return f"'{learner}' viewed the course with id '{course}'.", f"Course: Number {course}"


@pytest.mark.parametrize(
    ("actor", "method", "kind"),
    [
        (7, "self", "enrol"),
        (0, "paypal", "enrol"),
        (2, "apply", "enrol"),
        (2, "manual", "assign"),
        (7, "cohort", "assign"),
        (0, "database", "assign"),
    ],
)
def test_moodle_says_who_chose_in_its_log_its_tables_and_its_statements(actor, method, kind, write):
    header = [
        "id",
        "eventname",
        "contextlevel",
        "contextinstanceid",
        "userid",
        "courseid",
        "relateduserid",
        "other",
        "timecreated",
    ]
    others = json.dumps({"enrol": method}), f'a:1:{{s:5:"enrol";s:{len(method)}:"{method}";}}'
    row = [1, r"\core\event\user_enrolment_created", 50, 2, actor, 2, 7]
    sources = [
        write(x.moodle_log(x.moodle_enrolled(actor, 7, method)), "log.csv"),
        *(write(x.as_csv([header, [*row, other, 1_700_000_000]]), f"{at}.csv") for at, other in enumerate(others)),
        [
            write(f"id,status,enrolid,userid,modifierid,timecreated\n1,0,5,7,{actor},1700000000\n", "members.csv"),
            write(f"id,enrol,courseid\n5,{method},2\n", "enrol.csv"),
        ],
        write(json.dumps(x.moodle_enrolment("enrolled", method, by=str(actor))), "statement.json"),
    ]
    assert [events(each) for each in sources] == [[("7", "course-2", kind)]] * 5


def test_opening_any_page_of_a_moodle_activity_is_a_view_of_it(write):
    status = "'31' has viewed the submission status page for the assignment with course module id '12'."
    data = read(write(x.moodle_log(status, opened(32, 11))), site_url=x.SITE)
    assert data.events.select("learner", "item", "type").row(0) == ("31", "module-12", "view")
    assert data.items["url"][-1] == f"{x.SITE}/mod/assign/view.php?id=12"
    assert offered(data, "31") == ["module-11"]


def test_a_site_log_with_no_course_column_places_the_activities_that_it_shows(write, caplog):
    rows = [row for learner in (7, 8) for row in (visited(learner, 2), opened(learner, 20), visited(learner, 3))]
    # One visit by someone who is in both courses shows nothing.
    log = write(x.moodle_log(*rows, opened(8, 30), opened(9, 20), opened(9, 40)))
    data = read(log, level="course")
    assert data.events.filter(learner="9")["item"].to_list() == ["course-2"]
    assert nl.inspect(data)["dropped"] == {"course unknown": 2}
    assert "connect to the site" in caplog.text
    items = write("item,parent\ncourse-2,\ncourse-3,\nmodule-20,course-3\nmodule-40,course-3\n", "items.csv")
    assert read(log, level="course", items=items).events.filter(learner="9")["item"].to_list() == ["course-3"] * 2


def test_a_moodle_title_in_several_languages_is_given_in_the_first(write, tmp_path):
    name = '<span lang="en" class="multilang">French</span><span lang="fr" class="multilang">Français</span> A1'
    write(x.as_csv([["id", "category", "fullname", "shortname", "visible"], [2, 1, name, "FR", 1]]))
    assert read(tmp_path).items["title"].to_list() == ["French A1"]


def test_a_concluded_canvas_enrolment_is_history_and_an_inactive_one_is_suspended(write):
    rows = ["A,1,student,,concluded", "B,1,student,s1,active", "B,1,student,s2,inactive", "B,2,student,s2,inactive"]
    found = events(write("\n".join(["course_id,user_id,role,section_id,status", *rows])))
    assert {row[:2]: row[2] for row in found} == {("1", "A"): "enrol", ("1", "B"): "enrol", ("2", "B"): "suspend"}


PROVISIONED = "canvas_course_id,course_id,canvas_user_id,user_id,role,status,base_role_type,canvas_enrollment_id\n"


def test_a_provisioning_report_joins_sis_ids_to_numbers_and_closes_what_has_ended(write, tmp_path):
    rows = ["10,A,50,ana,student,rejected", "11,B,50,ana,student,active", "13,,51,,student,active"]
    write(PROVISIONED + "".join(f"{row},StudentEnrollment,{at}\n" for at, row in enumerate(rows)), "enrollments.csv")
    courses = [
        "10,A,a,Over,,concluded,",
        "11,B,b,Ended,,active,2019-06-01T00:00:00Z",
        "12,C,c,Old term,T,active,",
        "13,,d,Open,,active,",
    ]
    write(
        "\n".join(["canvas_course_id,course_id,short_name,long_name,term_id,status,end_date", *courses]), "courses.csv"
    )
    write("term_id,name,status,start_date,end_date\nT,Spring,active,,2019-06-01T00:00:00Z\n", "terms.csv")
    write("course_id,user_id,role,status\nC,ana,student,active\n", "roster.csv")
    data = read(tmp_path, learners=write("learner,job\nana,nurse\n", "../people.csv"))
    assert data.events.select("learner", "item").rows() == [("50", "11"), ("51", "13"), ("50", "12")]
    assert (offered(data), data.learners["learner"].to_list()) == (["13"], ["50"])
    later = write("course_id,user_id,role,status\nA,ana,student,active\n", "../later.csv")
    assert nl.train(data, "popular").with_events(later).history("50") == ["11", "12", "10"]


def test_a_provisioning_report_needs_no_sis_ids(write):
    assert events(write(PROVISIONED + "10,,50,,student,active,StudentEnrollment,1\n")) == [("50", "10", "enrol")]


def test_canvas_data_finds_the_course_of_a_section_and_the_end_of_a_course(write, tmp_path):
    member = {"workflow_state": "active", "created_at": "2025-01-13 09:00:00", "course_section_id": 70}
    members = [{"id": 1, "type": "StudentEnrollment", "user_id": 31}, {"id": 2, "type": "TaEnrollment", "user_id": 90}]
    path = write(x.as_lines(member | each for each in members), "a.json")
    with pytest.raises(nl.InputError, match="`course_sections` table"):
        nl.read(path)
    write(x.as_lines([{"id": 70, "course_id": 4, "name": "Group A", "workflow_state": "active"}]), "b.json")
    course = {"name": "Wheel", "course_code": "W", "workflow_state": "available"}
    write(x.as_lines([course | {"id": 4, "conclude_at": "2019-06-01T00:00:00Z"}, course | {"id": 5}]), "c.json")
    data = read(tmp_path)
    assert (events(tmp_path), nl.inspect(data)["dropped"]["staff"], offered(data)) == ([("31", "4", "enrol")], 1, ["5"])


def test_people_on_two_canvas_shards_are_two_learners(write):
    users = [x.SHARD + 7, 7, 9999 * 10**13 + 7]
    live = [x.live_enrolment(1, at, "active", user=str(user)) for at, user in enumerate(users)]
    table = [
        ["user_id", "course_id", "type", "workflow_state"],
        *([user, 565, "StudentEnrollment", "active"] for user in [x.SHARD + 8, x.SHARD + 9, *users]),
    ]
    assert [row[0] for row in events(write(x.as_lines(live)))] == ["7", "7", "9999~7"]
    assert [row[0] for row in events(write(x.as_csv(table)))][2:] == ["7", "7", "9999~7"]


def test_only_canvas_content_becomes_a_resource_and_has_a_link(write):
    where = {"user_id": "7", "context_type": "Course", "context_id": "565"}
    kinds = ("wiki_page", "content_tag", "enrollment", "context_external_tool")
    lines = [x.live_event("asset_accessed", 1, where, asset_type=kind, asset_id="14") for kind in kinds]
    lines.append(x.live_event("course_updated", course_id="565", name="Wheel", workflow_state="deleted"))
    path = write(x.as_lines(lines))
    assert read(path, level="resource", site_url=x.SITE).items.select("item", "url").rows() == [
        ("content_tag-14", f"{x.SITE}/courses/565/modules/items/14"),
        ("wiki_page-14", f"{x.SITE}/courses/565/pages/page_id:14"),
    ]
    assert read(path, level="course").items.select("title", "hidden").rows() == [("Wheel", "true")]


@pytest.mark.parametrize(
    ("metadata", "kind"),
    [
        ({}, "enrol"),
        ({"user_id": "7"}, "enrol"),
        ({"user_id": "2"}, "assign"),
        ({"user_id": "2", "developer_key_id": "1"}, "enrol"),
    ],
)
def test_canvas_assigns_only_where_another_person_enrols_by_hand(metadata, kind, write):
    lines = [
        x.live_enrolment(1, 1, "active", "enrollment_created", metadata=metadata),
        x.live_enrolment(2, 1, "active"),
    ]
    assert types(write(x.as_lines(lines))) == [kind]


@pytest.mark.parametrize(
    ("actor", "path", "kind"),
    [
        (7, "/change_enrollment", "enrol"),
        (2, "/courses/x/instructor/api/", "assign"),
        (2, "/api/enrollment/v1/enrollment", "enrol"),
    ],
)
def test_open_edx_assigns_where_staff_enrol(actor, path, kind, write):
    line = x.edx_line("edx.course.enrollment.activated", {"user_id": 7}, actor)
    line["context"]["path"] = path
    assert events(write(x.as_lines([line]))) == [("7", "Org+C2", kind)]


def test_an_open_edx_catalogue_lists_runs_of_the_course_that_the_log_names(write):
    old, new = (f"course-v1:Org+Py+{year}" for year in (2020, 2026))
    changes = [("activated", old), ("activated", new), ("deactivated", old)]
    lines = [
        x.edx_line(f"edx.course.enrollment.{name}", {}, 7, 1_700_000_000 + at, run)
        for at, (name, run) in enumerate(changes)
    ]
    log, link = write(x.as_lines(lines)), f"{x.SITE}/courses/{new}/about"
    assert read(log, site_url=x.SITE).items.select("item", "url").rows() == [("Org+Py", link)]
    data = read(
        log, items=write(f"item,title,hidden\n{new},Python,false\n{old},Old,true\n", "runs.csv"), site_url=x.SITE
    )
    assert data.events.select("item", "type").rows() == [("Org+Py", "enrol")] * 2
    assert data.items.select("item", "run_of").rows()[:2] == [(new, "Org+Py"), (old, "Org+Py")]
    assert nl.inspect(data)["matched"] == {"items": {"found": 1, "of": 1}}
    model = nl.train(data, "popular")
    assert [(each.item, each.url) for each in model.recommend()] == [(new, link)]
    assert (model.recommend("7"), [each.item for each in model.unfinished("7")]) == ([], [new])


def test_a_canvas_course_is_offered_once_by_its_open_run_and_any_run_counts(write, tmp_path):
    write("course_id,user_id,role,status\nA1,ana,student,concluded\nB1,bo,student,active\n", "enrollments.csv")
    courses = ["A1,A,Algebra,completed", "A2,A,Algebra,active", "B1,B,Biology,active", "B2,B,Biology,active"]
    write("\n".join(["course_id,short_name,long_name,status", *courses]), "courses.csv")
    data = read(tmp_path)
    assert (offered(data, "bo"), [item[0] for item in offered(data, "ana")]) == (["A2"], ["B"])


TASK, COURSE = (
    x.activity("https://a.example/task"),
    x.activity("urn:course", "http://adlnet.gov/expapi/activities/course"),
)


@pytest.mark.parametrize(
    ("verb", "result", "kind"),
    [
        ("scored", {"success": False}, "fail"),
        ("scored", {"success": True}, "pass"),
        ("scored", {}, "start"),
        ("answered", {"completion": True, "success": True}, "pass"),
        ("answered", {"success": True}, None),
        ("waived", {"completion": True, "success": True}, "complete"),
        ("terminated", {"completion": True, "success": True}, "pass"),
        ("terminated", {"completion": True}, "complete"),
        ("terminated", {"completion": False, "success": False}, None),
        ("suspended", {}, None),  # an attempt, and not an enrolment
        ("assigned", {}, "assign"),
        ("disliked", {}, "dislike"),
        *((verb, {}, "view") for verb in ("watch", "play", "open", "attend")),
    ],
)
def test_xapi_verbs_and_results(verb, result, kind, write):
    assert types(write(json.dumps(x.statement(verb, TASK, result=result)))) == [kind] * bool(kind)


def test_a_registration_by_an_instructor_is_assigned_and_a_malformed_one_is_ignored(write):
    contexts = [{"instructor": {"mbox": "mailto:t@example.org"}}, {"instructor": "Dr T", "extensions": []}]
    lines = [x.statement("registered", COURSE, str(at), context=each) for at, each in enumerate(contexts)]
    assert types(write(x.as_lines(lines))) == ["assign", "enrol"]


def test_a_marked_moodle_submission_settles_its_assignment(write):
    task = x.activity(f"{x.SITE}/mod/assign/view.php?id=7")
    marked = x.statement(
        "scored",
        x.activity(f"{task['id']}#submission"),
        time=1_700_000_009,
        parents=[task, x.moodle_course(2)],
        result={"success": False},
    )
    lines = [x.statement("completed", task, parents=x.moodle_course(2)), marked]
    assert events(write(x.as_lines(lines))) == [("7", "module-7", "complete"), ("7", "module-7", "fail")]


def test_parts_of_an_h5p_task_count_towards_it_and_do_not_complete_it(write):
    part = x.activity(f"{TASK['id']}?subContentId=ab")
    lines = [
        x.statement(verb, part, time=1_700_000_000 + at, result={"completion": True, "success": True})
        for at, verb in enumerate(["answered", "completed"])
    ]
    assert events(write(x.as_lines(lines))) == [("7", TASK["id"], "view")] * 2


def test_cmi5_completes_the_course_that_is_satisfied(write):
    path = write(json.dumps(x.statement("satisfied", COURSE, parents=COURSE | {"id": "urn:publisher"})))
    assert events(path, level="course") == [("7", "urn:course", "complete")]


def test_what_is_assigned_or_disliked_inside_a_course_says_nothing_of_the_course(write):
    lines = [x.statement(verb, TASK, parents=COURSE) for verb in ("assigned", "disliked")]
    assert nl.inspect(read(write(x.as_lines(lines)), level="course"))["dropped"] == {"about one resource": 2}


def test_an_activity_with_a_blank_id_is_no_item(write):
    lines = [x.statement("completed", x.activity(iri, name=name)) for iri, name in (("http://", "A"), ("", "B"))]
    assert nl.inspect(read(write(x.as_lines(lines))))["dropped"] == {"blank activity id": 2}


def caliper(action, target, actor="urn:ana", day=1, **more):
    return {"actor": actor, "action": action, "object": target, "eventTime": f"2026-01-{day:02}T10:00:00.000Z", **more}


@pytest.mark.parametrize(
    ("score", "pass_mark", "kind"),
    [(1, None, "fail"), (80, None, "complete"), (60, 70, "fail"), (40, 40, "complete"), (80, 500, "complete")],
)
def test_a_low_caliper_grade_is_no_completion(score, pass_mark, kind, write):
    attempt = {"assignee": "urn:ana", "assignable": "urn:quiz"}
    graded = write(json.dumps(caliper("Graded", attempt, generated={"scoreGiven": score, "maxScore": 100})))
    assert nl.read(graded, pass_mark=pass_mark).events["type"].to_list() == [kind]


def test_caliper_memberships_are_enrolments_in_sections(write):
    def membership(section, member="urn:ana", role="Learner"):
        group = {"id": section, "type": "CourseSection", "subOrganizationOf": "urn:course"}
        return {"type": "Membership", "member": member, "organization": group, "roles": [role]}

    lines = [
        caliper("Created", membership("urn:s1")),
        caliper("Created", membership("urn:s2"), "urn:registrar", 2),
        caliper("Deleted", membership("urn:s1"), day=3),
        caliper("Deactivated", membership("urn:s2"), "urn:registrar", 4),
        caliper("Created", membership("urn:s1", "urn:bo", "Instructor"), day=5),
    ]
    assert events(write(x.as_lines(lines))) == [
        ("urn:ana", "urn:course", kind) for kind in ("enrol", "assign", "suspend")
    ]


def test_open_edx_in_caliper_enrols_and_plays_but_a_video_loads_by_itself(write):
    course = {"id": f"{x.SITE}/course/course-v1:Org+Py+2026", "type": "CourseOffering"}
    video = {
        "id": f"{x.SITE}/xblock/block-v1:Org+Py+2026+type@video+block@v1",
        "type": "VideoObject",
        "extensions": {"isPartOf": course},
    }
    path = write(
        x.as_lines(
            [
                caliper("Activated", course),
                caliper("Started", video),
                caliper("Resumed", video),
                caliper("Deactivated", course),
            ]
        )
    )
    assert events(path, level="course") == [("urn:ana", "Org+Py", kind) for kind in ("enrol", "view", "withdraw")]
    assert events(path, level="resource") == [("urn:ana", "Org+Py/video/v1", "view")]
