"""A trained service, on each database, through HTTP."""

import json
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psutil
import pytest
from servers import ADMIN_KEY, Service, wait_for

import nextlesson as nl
from nextlesson.service import limits
from nextlesson.store import versions
from nextlesson.store.database import Store, address_of
from nextlesson.store.state import current


@pytest.fixture(scope="module")
def database(new_database):
    return new_database()


@pytest.fixture(scope="module")
def service(database, academy_files, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), *academy_files, "--retrain-events", 0, database=database) as found:
        yield found


@pytest.fixture
def who():
    return f"person-{uuid.uuid4().hex}"


def event(learner, item, **more):
    return {"learner": learner, "item": item, **more}


def test_it_is_ready_with_a_model_and_full_lists(service, academy):
    reply = service.call("GET", "/v1/recommendations", learner="learner-1", k=5)
    taken = set(academy.events.filter(learner="learner-1")["item"])
    assert reply["model"] == "auto-1"
    assert len({each["item"] for each in reply["items"]} - taken) == 5
    assert all(each["title"] and each["reason"] and each["score"] > 0 for each in reply["items"])


def test_the_short_cut_the_ordinary_route_and_a_posted_question_agree(service):
    service.catch_up()
    plain = service.call("GET", "/v1/recommendations", learner="learner-2")
    assert service.call("GET", "/v1/recommendations", learner=" learner-2", language="en-GB") == plain
    posted = service.call("POST", "/v1/recommendations", {"learner": "learner-2"})
    assert [(each["item"], each["reason"]) for each in posted["items"]] == [
        (each["item"], each["reason"]) for each in plain["items"]
    ]
    assert service.call("GET", "/v1/recommendations", learner="learner-2", language="fr") != plain


def test_requests_that_are_scored_together_get_their_own_lists(service):
    asks = [(f"learner-{number % 40 + 1}", 3 + number % 3) for number in range(120)]
    service.catch_up()
    alone = [service.items(learner, k=k) for learner, k in asks]
    with ThreadPoolExecutor(24) as pool:
        assert list(pool.map(lambda ask: service.items(ask[0], k=ask[1]), asks)) == alone


def test_each_event_changes_the_very_next_list(service, who):
    for _ in range(8):
        first = service.items(who)[0]
        assert service.send(event(who, first, type="complete")) == {"stored": 1, "skipped": {}}
        assert first not in service.items(who, k=60)


def test_prerequisites_hold_and_open_at_once(service, who):
    assert "data-4" not in service.items(who, k=60)
    path = service.call("GET", "/v1/path", learner=who, goal="data-4")["items"]
    assert [each["item"] for each in path] == ["data-3", "data-4"]
    service.send(event(who, "data-3", type="start"))
    assert "data-4" not in service.items(who, k=60)
    assert service.call("GET", "/v1/continue", learner=who)["items"][0]["item"] == "data-3"
    service.send(event(who, "data-3", type="Completed"))
    assert "data-4" in service.items(who, k=60)


def test_similar_and_filters(service):
    assert len(service.call("GET", "/v1/similar", item="data-1", k=3)["items"]) == 3
    assert "item" in service.call("GET", "/v1/similar", item="nothing", status=404)["detail"]
    question = {"history": ["data-1"], "attributes": {"job": "analyst"}, "where": {"track": "web"}, "k": 3}
    assert {each["item"][:4] for each in service.call("POST", "/v1/recommendations", question)["items"]} == {"web-"}


@pytest.mark.parametrize("more", [{}, {"time": 1_780_000_000.25}, {"id": "7"}, {"id": 7, "time": "2026-06-01"}])
def test_resending_changes_nothing(service, who, more):
    service.send(event(who, "data-1", **more))
    before = service.events(who)
    assert service.send(event(who, "data-1", **more), event(who, "data-2")) == {
        "stored": 1,
        "skipped": {"duplicate": 1},
    }
    assert service.events(who)[:-1] == before


def test_alike_events_with_their_own_ids_are_all_kept(service, who):
    for own_id in "abca":
        service.send(event(who, "data-1", time=1_780_000_000, id=own_id))
    assert service.send(event(who, "data-1", time=1_780_000_000))["stored"] == 0  # as an export would have it
    assert [each["id"] for each in service.events(who)] == ["a", "b", "c"]


def test_late_events_take_their_place_in_time(service, who):
    times = {"web-1": "2026-06-01T10:00:00+02:00", "data-1": 1_780_304_400, "data-2": 1_780_308_000_000}
    for item in reversed(times):
        service.send(event(who, item, time=times[item]))
    service.send(*(event(f"{who}-twin", item, time=time) for item, time in times.items()))
    assert [(each["item"], each["time"]) for each in service.events(who)] == [
        ("web-1", 1_780_300_800),
        ("data-1", 1_780_304_400),
        ("data-2", 1_780_308_000),
    ]
    service.catch_up()
    assert service.items(who) == service.items(f"{who}-twin")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("item", None),
        ("item", " "),
        ("item", "a\0b"),
        ("item", "é" * 1500),
        ("learner", True),
        ("time", "yesterday"),
        ("time", 20_260_331),
        ("time", "9999-01-01"),
        ("type", "juggled"),
        ("rating", "high"),
        ("timestamp", 5),
    ],
)
def test_a_batch_with_one_bad_event_is_refused_whole_and_names_the_field(service, who, field, value):
    batch = [event(who, "data-1"), event(who, "data-2") | {field: value}]
    assert f"body[1].{field}" in service.call("POST", "/v1/events", batch, status=422)["detail"]
    assert service.events(who) == []


@pytest.mark.parametrize("route", ["/v1/events", "/xapi/statements", "/caliper", "/v1/recommendations"])
def test_limits_on_a_body(service, route):
    def status(content, kind="application/json"):
        return service.http.post(route, content=content, headers={"content-type": kind}).status_code

    assert status(b"[" * 100_000) == status(b'{"a": NaN}') == status(b'["\\ud800"]') == status(b"\xff") == 400
    assert status(b" " * (limits.MAX_BODY_BYTES + 1)) == status(iter([b" " * 2**20] * 17)) == 413
    assert status(b"a=b", "application/x-www-form-urlencoded") == 415


def test_limits_on_a_batch_and_on_k(service):
    service.call("POST", "/v1/events", [event("a", "b")] * (limits.MAX_PER_BATCH + 1), status=413)
    service.call("POST", "/xapi/statements", [{}] * (limits.MAX_PER_BATCH + 1), status=413)
    for k in (0, limits.MAX_K + 1, "many"):
        assert "query.k" in service.call("GET", "/v1/recommendations", learner="a", k=k, status=422)["detail"]


def test_catalogue_changes_count_from_the_next_answer(service, who):
    first, second = service.items(who)[:2]
    service.call("PUT", "/v1/items", [{"item": first, "hidden": True}, {"item": second, "closes": "2020-01-01"}])
    assert not {first, second} & set(service.items(who, k=60))
    service.call("PUT", "/v1/items", [{"item": first, "hidden": False}, {"item": second, "closes": None}])
    found = service.call("GET", "/v1/recommendations", learner=who, k=60)["items"]
    assert {first, second} <= {each["item"] for each in found if each["title"] != each["item"]}


def test_a_mistyped_id_is_not_offered_as_a_new_course(service, who):
    service.send({"learner": who, "item": "data-1"})
    alike = {"track": "data", "level": "beginner"}
    service.call("PUT", "/v1/items", [{"item": "dtaa-2", **alike}, {"item": "data-0", "title": "Basics", **alike}])
    service.catch_up()
    offered = service.items(who)
    service.call("PUT", "/v1/items", [{"item": item, "hidden": True} for item in ("dtaa-2", "data-0")])
    assert {"dtaa-2", "data-0"} & set(offered) == {"data-0"}


def test_a_new_item_with_an_audience_goes_to_those_who_have_the_attribute(service, who):
    added = {"item": "vault", "title": "Vault Rules", "url": "https://learn.example.org/v", "audience": "site=north"}
    assert service.call("PUT", "/v1/items", [added | {"Teacher": "Zed Quux"}])["left_out"].keys() == {"teacher"}
    assert "vault" not in service.items(who, k=60)
    described = {"learner": who, "Site": "North", "email": "zed@example.org", "gender": "f"}
    assert service.call("PUT", "/v1/learners", [described])["left_out"].keys() == {"email", "gender"}
    assert "vault" in service.items(who, k=60)
    assert service.call("GET", "/v1/learners", learner=who)["attributes"] == {"site": "North"}


@pytest.mark.parametrize(
    ("route", "rows", "cause"),
    [
        (
            "prerequisites",
            [{"item": "web-2", "requires": "sales-1"}, {"item": "data-3", "requires": "data-4"}],
            "circle",
        ),
        ("prerequisites", [{"item": "web-2", "requires": "nothing"}], "no item 'nothing'"),
        ("items", [{"item": "web-2", "hidden": True}, {"item": "web-1", "audience": "all"}], "audience"),
        ("items", [{"item": "web-2", "hidden": True, "opens": "soon"}], "opens"),
        ("items", [{"item": "web-2", "url": "javascript:alert(1)"}], "url"),
        ("learners", [{"learner": "a", "^.*$": "b"}], "field's name"),
    ],
)
def test_bad_rules_are_refused_whole(service, who, route, rows, cause):
    before = set(service.items(who, k=60))
    assert cause in service.call("PUT", f"/v1/{route}", rows, status=422)["detail"]
    assert set(service.items(who, k=60)) == before


def test_prerequisites_can_be_added_and_removed(service, who):
    service.call("PUT", "/v1/prerequisites", [{"item": "sales-1", "requires": "web-1"}])
    assert "sales-1" not in service.items(who, k=60)
    service.call("DELETE", "/v1/prerequisites", item="sales-1", requires="web-1", status=204)
    assert "sales-1" in service.items(who, k=60)


def test_trends_follow_live_events(service, who):
    service.catch_up()
    rare = service.items(who, k=30)[-1]
    service.send(*(event(f"{who}-{number}", rare) for number in range(120)))
    wait_for(lambda: service.items(who)[0] == rare)
    assert service.model() == "auto-1"


def test_only_the_health_routes_and_xapi_about_are_open(service):
    described = service.call("GET", "/openapi.json")["paths"]
    routes = [(method, path) for path in described for method in described[path]] + [("get", "/openapi.json")]
    statuses = {(method, path): httpx.request(method, service.url + path).status_code for method, path in routes}
    assert {path for (_, path), status in statuses.items() if status not in (401, 429)} == {
        "/healthz",
        "/readyz",
        "/xapi/about",
    }


def test_keys_are_scoped_revocable_and_never_locked_out(service):
    reader = service.call("POST", "/v1/keys", {"name": "portal", "scopes": ["read"]})
    writer = service.command("keys", "create", "--scope", "write").stdout.strip()
    with httpx.Client(base_url=service.url) as client:

        def statuses(key):
            return [
                client.get("/v1/recommendations?learner=a", auth=("any", key)).status_code,
                client.post("/v1/events", json=[], auth=(key, "")).status_code,
                client.delete("/v1/learners?learner=a", auth=("any", key)).status_code,
            ]

        assert 429 in {status for _ in range(limits.MAX_FAILURES_PER_MINUTE) for status in statuses("wrong")}
        assert (statuses(reader["key"]), statuses(writer)) == ([200, 403, 403], [403, 200, 403])
        service.command("keys", "revoke", reader["id"])
        assert set(statuses(reader["key"])) <= {401, 429}
    backup = service.folder / "keys.backup"
    service.command("backup", "-o", backup)
    for text in (backup.read_bytes().decode("latin-1"), service.log, service.command("keys", "list").stdout):
        assert not any(secret in text for secret in (writer, reader["key"], ADMIN_KEY))


def test_an_erased_learner_is_gone_and_stays_gone(service, academy_files, who):
    service.send(old := event(who, "data-1", time=1_780_000_000, id="first"))
    service.call("PUT", "/v1/learners", [{"learner": who, "job": "analyst"}])
    service.command("backup", "-o", "before.backup")
    for learner in (who, "learner-7"):
        assert service.call("DELETE", "/v1/learners", learner=learner)["erased_events"] > 0
    # A read in the background can put off the emptying of SQLite's log.
    wait_for(lambda: not any(who.encode() in file.read_bytes() for file in service.data.glob("*")))

    assert service.send(old)["skipped"] == {"erased": 1}
    assert "Restored 0 events" in service.command("restore", "before.backup").stderr
    assert "stored" not in service.command("import", *academy_files).stderr.rpartition("Imported")[2]
    for learner in (who, "learner-7"):
        held = service.call("GET", "/v1/learners", learner=learner)
        assert (held["events"], held["attributes"]) == ([], {})
    service.catch_up()
    assert service.items("learner-7") == service.items("a stranger")
    assert service.send(event(who, "data-2"))["stored"] == 1  # what they do from now on is new


def test_erasure_holds_for_events_that_are_dated_ahead_or_have_no_time(service, who):
    sent = [event(who, "data-1", time="2100-01-01"), event(who, "data-2", id="undated")]
    service.send(*sent)
    service.call("DELETE", "/v1/learners", learner=who)
    assert service.send(*sent, event(who, "data-3", id="afterwards")) == {"stored": 1, "skipped": {"erased": 2}}


def test_an_export_can_be_imported_again_and_trained_on(service, who):
    service.send(event(who, "data-1"), event(who, "data-1"), event(who, "=1+1", rating=4.1, id="x"))
    service.send(event("=2+2", "data-1"))
    for name in ("all.parquet", "all.csv"):
        service.command("export", "-o", name)
        assert "stored" not in service.command("import", name).stderr.rpartition("Imported")[2]
    assert len(nl.read(service.folder / "all.parquet").events.filter(learner=who)) == 3
    assert "'=1+1" in service.command("export").stdout
    assert "Pivot Tables" in service.command("export", "items").stdout


def test_a_backup_restores_into_a_new_store_of_either_kind(service, new_database, tmp_path):
    service.command("backup", "-o", tmp_path / "whole.backup")
    copy = Service(tmp_path, "--retrain-events", 0, database=new_database(), key=None)
    copy.http.headers["authorization"] = f"Bearer {ADMIN_KEY}"
    copy.command("restore", tmp_path / "whole.backup")
    with copy:
        assert (copy.model(), copy.printed_key) == ("auto-1", [])
        assert copy.command("export").stdout == service.command("export").stdout
        copy.catch_up()
        service.catch_up()
        assert copy.items("learner-3") == service.items("learner-3")
    (tmp_path / "cut.backup").write_bytes((tmp_path / "whole.backup").read_bytes()[:50_000])
    assert "cut.backup" in copy.command("restore", "cut.backup", status=2).stderr


def test_a_restore_that_adds_nothing_is_no_cause_to_train(service, database, who):
    service.command("backup", "-o", "same.backup")
    service.send(event(who, "data-1"))
    with closing(Store(address_of(service.data, database))) as store:
        before = current(store)
        assert "Restored 0 events" in service.command("restore", "same.backup").stderr
        after = current(store)
    assert (after.last_seq, after.rules, after.erasures) == (before.last_seq, before.rules, before.erasures)


def test_every_question_knows_a_learner_by_any_spelling(service, who):
    own = f"{who}@example.org"
    service.send(event(own, "data-1", type="view"), event(own, "data-2", type="complete"))
    service.catch_up()

    def answers(learner):
        routes = {"continue": {}, "path": {}, "similar": {"item": "data-3"}}
        found = [service.call("GET", f"/v1/{route}", learner=learner, **more) for route, more in routes.items()]
        found.append(service.call("POST", "/v1/recommendations", {"learner": learner}))
        return [[each["item"] for each in answer["items"]] for answer in found]

    assert answers(own.upper()) == answers(own) != answers("a stranger")


def test_a_stored_model_holds_no_learner(service, database, academy):
    trained = versions.load(Store(address_of(service.data, database)), 1)
    assert (len(trained.learner_table), len(trained.histories.events.items)) == (0, 0)
    exact = {time for time in nl.read(academy.events).events["time"] if time % 3600}
    assert not exact & set(trained.scorer.arrays["trending/times"].tolist())
    service.command("backup", "-o", "models.backup")
    with sqlite3.connect(service.folder / "models.backup") as backup:
        assert not any(b"learner-" in part for (part,) in backup.execute("SELECT content FROM model_parts"))


def test_metrics_and_logs_name_no_learner(service, who):
    service.items(who)
    service.call("POST", "/v1/recommendations", {"history": [who], "attributes": {who: who}})
    service.call("GET", "/v1/path", learner=who, goal=who, status=404)
    shown = service.http.get("/metrics").text
    assert 'nextlesson_request_seconds_count{method="GET",route="/v1/recommendations",status="200"}' in shown
    assert "nextlesson_model 1.0" in shown
    lines = [json.loads(line) for line in service.log.partition("Serving on")[2].splitlines()[1:]]
    assert {"event": "refused", "route": "/v1/path", "status": 404}.items() <= lines[-1].items()
    assert not any(name in text for name in ("person-", "learner-") for text in (shown, service.log))


def test_memory_stays_flat_under_mixed_load(service):
    def load(learners):
        for learner in map(str, learners):
            service.send(event(learner, service.items(learner)[0]))
            if learner.endswith("00"):
                service.call("DELETE", "/v1/learners", learner=learner)
        return psutil.Process(service.process.pid).memory_info().rss / 2**20

    with ThreadPoolExecutor(4) as pool:
        warm, later = (
            max(pool.map(load, [range(start + part, start + 600, 4) for part in range(4)])) for start in (0, 600)
        )
    assert later - warm < 15
