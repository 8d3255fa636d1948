"""What Moodle, Open edX, Ralph and Caliper sensors send, to a service that has imported a Moodle log."""

import gzip
import json
import uuid
from pathlib import Path

import httpx
import polars as pl
import pytest
import tincan
from exports import SITE, Act, activity, as_csv, moodle_course, moodle_report, moodle_statements, statement
from servers import ADMIN_KEY, Service

import nextlesson as nl
from nextlesson.sources.platform_ids import address_hashes

SAMPLES = Path(__file__).parents[2] / "shared" / "formats" / "samples"
BARE_ID = pl.col("learner").str.replace("@.*", "")  # a file with several sites names the site of each
LOG = [Act(7, 3, 1_700_000_000, "enrol"), Act(7, 3, 1_700_000_500, "complete"), Act(8, 4, 1_700_001_000, "view")]


@pytest.fixture(scope="module")
def service(new_database, tmp_path_factory):
    folder = tmp_path_factory.mktemp("receivers")
    (folder / "logs.csv").write_text(as_csv(moodle_report(LOG)))
    with Service(folder, folder / "logs.csv", "--dates", "day-first", database=new_database()) as found:
        yield found


def post(service, statements, status=200):
    return service.call("POST", "/xapi/statements", statements, status=status)


def held(service, learner):
    return [(each["item"], each["type"]) for each in service.events(learner)]


def test_a_learner_who_was_imported_and_is_then_streamed_is_one_learner(service):
    batch = moodle_statements([*LOG, Act(7, 5, 1_700_002_000, "view")])
    headers = {"X-Experience-API-Version": "1.0.3"}
    replies = [
        service.http.post("/xapi/statements", json=batch, auth=("moodle", ADMIN_KEY), headers=headers) for _ in "ab"
    ]
    assert [(each.status_code, each.headers["x-experience-api-version"]) for each in replies] == [(200, "1.0.3")] * 2
    assert replies[0].json() == replies[1].json()
    assert len({uuid.UUID(each) for each in replies[0].json()}) == 4
    assert held(service, "7") == [("course-3", "enrol"), ("course-3", "complete"), ("course-5", "view")]
    [offered] = [
        each for each in service.call("GET", "/v1/recommendations", learner="8")["items"] if "5" in each["item"]
    ]
    assert (offered["title"], offered["url"]) == ("Part 5", f"{SITE}/course/view.php?id=5")


def test_the_same_name_at_another_site_is_someone_else(service):
    post(service, statement("viewed", moodle_course(3), "20"))
    post(
        service, statement("viewed", moodle_course(4), {"account": {"homePage": "https://other.example", "name": "20"}})
    )
    assert held(service, "20") == [("course-3", "view")]
    assert held(service, "20@other.example") == [("course-4", "view")]


def test_an_address_is_one_learner_in_any_case_or_hashed(service):
    service.send({"learner": "Zed@Example.org", "item": "course-3", "time": 1})
    post(service, statement("viewed", moodle_course(4), {"mbox": "mailto:zed@example.org"}))
    post(service, statement("viewed", moodle_course(5), {"mbox_sha1sum": address_hashes("zed@example.org")[1]}))
    assert [item for item, _ in held(service, "Zed@Example.org")] == ["course-3", "course-4", "course-5"]
    service.call("DELETE", "/v1/learners", learner="ZED@example.org")
    post(service, statement("viewed", moodle_course(5), {"mbox_sha1sum": address_hashes("zed@example.org")[1]}))
    assert "zed" not in service.command("export").stdout.lower()
    assert held(service, address_hashes("zed@example.org")[1]) == []


def test_an_id_map_joins_what_was_streamed_before_it(service):
    post(service, statement("viewed", moodle_course(3), "opaque"))
    (service.folder / "map.csv").write_text("kind,from,to\nlearner,opaque,21\nlearner,teacher,\n")
    service.command("import", "--id-map", "map.csv")
    post(service, [statement("viewed", moodle_course(4), who, 1_700_000_001) for who in ("opaque", "teacher")])
    assert held(service, "21") == held(service, "opaque") == [("course-3", "view"), ("course-4", "view")]
    assert held(service, "teacher") == []


def imported_map(service, *rows):
    (service.folder / "map.csv").write_text("\n".join(["kind,from,to", *rows]))
    service.command("import", "--id-map", "map.csv")


def test_ids_that_are_joined_in_any_order_stay_one_learner_through_restore_and_erasure(service):
    hashed = statement("viewed", moodle_course(3), {"mbox_sha1sum": address_hashes("amy@example.org")[0]})
    post(service, hashed)
    service.send({"learner": "amy@example.org", "item": "4"})
    assert held(service, "amy@example.org") == [("course-3", "view"), ("course-4", "view")]
    service.command("backup", "-o", "unjoined.backup")
    imported_map(service, "learner,amy@example.org,22")
    post(service, hashed | {"object": moodle_course(5)})
    assert "Restored 0 events" in service.command("restore", "unjoined.backup").stderr
    assert len(held(service, "22")) == 3

    post(service, statement("viewed", moodle_course(3), "amy-elsewhere"))
    service.call("DELETE", "/v1/learners", learner="22")
    imported_map(service, "learner,amy-elsewhere,22")
    post(service, hashed)
    assert held(service, "amy-elsewhere") == held(service, hashed["actor"]["mbox_sha1sum"]) == held(service, "22") == []


def test_an_id_map_moves_stored_events_to_the_merged_item(service):
    service.send(*(sent := [{"learner": "23", "item": "course-80", "time": 5}, {"learner": "24", "item": "course-81"}]))
    imported_map(service, "item,course-80,course-81")
    assert (service.send(*sent)["stored"], held(service, "23")) == (0, [("course-81", "view")])
    assert not {"course-80", "course-81"} & set(service.items("23", k=50))


def test_an_event_with_no_course_does_not_settle_the_level(tmp_path):
    with Service(tmp_path) as service:
        for sent in (statement("viewed", activity("urn:test")), statement("registered", moodle_course(3), time=2e9)):
            post(service, sent)
        assert held(service, "7") == [("urn:test", "view"), ("course-3", "enrol")]


def test_the_tincan_client_one_at_a_time_and_in_a_batch(service):
    store = tincan.RemoteLRS(endpoint=f"{service.url}/xapi/", username="edx", password=ADMIN_KEY)
    one, *more = (
        tincan.Statement.from_json(json.dumps(statement("viewed", moodle_course(course), "30") | {"context": None}))
        for course in (3, 4, 5)
    )
    one.id = uuid.uuid4()
    assert [store.save_statement(one).response.status for _ in "ab"] == [204, 204]
    saved = store.save_statements(more)
    assert saved.success
    assert all(each.id for each in saved.content)
    assert store.about().success
    assert len(held(service, "30")) == 3


def test_ralph_forwards_a_put_with_no_version_and_no_statement_id(service):
    sent = statement("viewed", moodle_course(3), "31", id=str(uuid.uuid4()))
    service.call("PUT", "/xapi/statements/", sent, status=204)
    service.call("PUT", "/xapi/statements/", sent | {"object": moodle_course(4)}, status=204)
    assert held(service, "31") == [("course-3", "view")]


@pytest.mark.parametrize("is_early", [False, True])
def test_voiding_takes_effect_whichever_comes_first(service, is_early):
    who, target = f"4{is_early:d}", str(uuid.uuid4())
    sent = [
        statement("completed", moodle_course(3), who, id=target),
        statement("voided", {"objectType": "StatementRef", "id": target.upper()}, "2"),
    ]
    for each in [*(sent[::-1] if is_early else sent), sent[0]]:
        post(service, [each])
    assert held(service, who) == []
    assert "course-3" in service.items(who)


def test_unenrolment_and_undoing_a_completion_take_effect(service):
    service.call("PUT", "/v1/items", [{"item": "90", "title": "Advanced"}, {"item": "91", "title": "First"}])
    service.call("PUT", "/v1/prerequisites", [{"item": "90", "requires": "91"}])
    for who, done, undone in (("50", "registered", "unregistered"), ("51", "completed", "uncompleted")):
        post(service, statement(done, moodle_course(91), who))
        assert "course-90" in service.items(who)
        post(service, statement(undone, moodle_course(91), who, 1_700_000_009))
        assert "course-90" not in service.items(who)


def test_noise_is_acknowledged_and_a_malformed_statement_refuses_its_batch(service):
    good = statement("viewed", moodle_course(3), "60")
    assert post(service, []) == []
    assert len(post(service, [statement("loggedin", activity(SITE), "60")])) == 1
    assert "$[1]" in post(service, [good, {"actor": good["actor"], "object": {}}], 400)["detail"]
    assert "time" in post(service, [good, good | {"timestamp": "soon"}], 400)["detail"]
    assert held(service, "60") == []


def test_caliper(service):
    viewed = {"id": f"urn:uuid:{uuid.uuid4()}", "actor": "70", "action": "Viewed", "object": "p", "group": "course-4"}
    envelope = {"dataVersion": "http://purl.imsglobal.org/ctx/caliper/v1p1", "data": [viewed]}
    assert [service.call("POST", "/caliper", envelope) for _ in "ab"] == [None, None]
    service.call("POST", "/caliper", envelope | {"dataVersion": "v9"}, status=422)
    service.call("POST", "/caliper", viewed, status=400)
    service.call("POST", "/caliper", envelope | {"data": [{"action": "Viewed"}]}, status=400)
    assert held(service, "70") == [("course-4", "view")]


@pytest.mark.skipif(not SAMPLES.exists(), reason="the samples are not part of the repository")
@pytest.mark.parametrize(
    "name",
    [
        "xapi/moodle-logstore-batch.json",
        "xapi/openedx-statements.jsonl",
        "xapi/ralph-video-5000.jsonl.gz",
        "canvas/caliper-envelopes.jsonl",
        "caliper/v1p2-EnvelopeEventBatch.json",
    ],
)
def test_real_samples_give_the_learners_and_items_that_their_files_give(name, tmp_path):
    text = (gzip.open if name.endswith(".gz") else open)(SAMPLES / name, "rb").read()
    records = list(map(json.loads, text.splitlines())) if ".jsonl" in name else [json.loads(text)]
    bodies = [records[at : at + 500] for at in range(0, len(records), 500)] if name.endswith(".gz") else records
    with Service(tmp_path, "--level", "course") as service:
        for body in bodies:
            service.call("POST", "/caliper" if "caliper" in name else "/xapi/statements", body)
        service.command("export", "-o", "streamed.parquet")
    streamed, filed = nl.read(tmp_path / "streamed.parquet").events, nl.read(SAMPLES / name, level="course").events
    assert len(filed)
    assert set(streamed.select(BARE_ID, "item", "type").rows()) == set(filed.select(BARE_ID, "item", "type").rows())


def test_a_sender_may_ask_about_with_no_key_and_post_multipart(service):
    assert httpx.get(f"{service.url}/xapi/about").json() == {"version": ["1.0.3"]}
    statements = json.dumps([statement("viewed", moodle_course(3), "80")])
    body = f"--a b\r\nContent-Type:application/json\r\n\r\n{statements}\r\n--a b--"
    for boundary, status in (('"a b"', 200), ("other", 400)):
        headers = {"Content-Type": f"multipart/mixed; boundary={boundary}"}
        assert service.http.post("/xapi/statements", content=body, headers=headers).status_code == status
    assert held(service, "80") == [("course-3", "view")]
