"""Connecting a platform, and syncing with it, against the stand-ins of `sites.py`."""

import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from pages import Console, text_of
from servers import Service, wait_for
from sites import MANUAL, SELF, T0, TOKEN, Canvas, Moodle, StandIn

import nextlesson as nl
from nextlesson.errors import InputError
from nextlesson.sources.connectors.moodle import participants
from nextlesson.sources.connectors.registry import site_address
from nextlesson.store import (
    backups,
    catalogue,
    connections,
    import_records,
    items,
    learners,
    restoring,
    schema,
    versions,
)
from nextlesson.store.database import Store, address_of
from nextlesson.store.facts import BY_HAND
from nextlesson.store.importing import preparing, undoing
from nextlesson.store.importing import running as importing
from nextlesson.store.importing.files import Files
from nextlesson.store.state import state_in
from nextlesson.store.syncing import running


@pytest.fixture
def moodle():
    with Moodle() as site:
        yield site


@pytest.fixture
def canvas():
    with Canvas() as site:
        yield site


@pytest.fixture
def store(new_database, tmp_path):
    with closing(Store(address_of(tmp_path / "data", new_database()))) as opened:
        yield opened


def connect(store, site):
    with store.writing() as connection:
        connections.connect(connection, type(site).__name__, site.url, TOKEN, None)
    return sync(store)


def sync(store):
    with store.writing() as connection:
        run = running.claim(connection)
    return +running.sync(store, run)[1]


def link_of(store):
    with store.reading() as connection:
        return connections.find(connection)


def history(store, learner):
    return [(each["item"], each["type"]) for each in learners.record(store, learner)["events"]]


def cells(store, item):
    with store.reading() as connection:
        return catalogue.listing(connection).items.filter(item=item).row(0, named=True)


def contents(store):
    """All but the records of when syncs were made."""
    tables = set(schema.metadata.sorted_tables) - {schema.connections, schema.imports, schema.arrivals}
    with store.reading() as connection:
        return {table.name: set(connection.execute(sa.select(table))) for table in tables}


def import_log(store, write, *rows, **more):
    path = write("\n".join(["learner,item,type,time", *rows]))
    incoming = preparing.prepare(store, Files([path], **more), "test")
    return importing.finish(store, importing.begin(store, incoming), incoming, 0)


def test_a_sync_brings_courses_people_and_their_records(store, moodle, monkeypatch):
    monkeypatch.setattr(participants, "PAGE_SIZE", 1)
    moodle.enrolled[21, 2] = (T0, SELF, True)
    connect(store, moodle)
    events = [(each["item"], each["type"], each["time"]) for each in learners.record(store, "20")["events"]]
    assert events == [("course-2", "enrol", T0), ("course-5", "assign", T0 + 60), ("course-2", "complete", T0 + 5_000)]
    assert history(store, "21") == [("course-2", "enrol")]
    assert history(store, "22") == [("course-3", "enrol"), ("course-3", "suspend")]
    assert (history(store, "23"), learners.record(store, "23")["staff"][0]["course"]) == ([], "course-4")
    assert learners.record(store, "21")["attributes"].items() >= {"cohort": "Nurses & aides", "job": "analyst"}.items()
    shown = [cells(store, "course-3")[name] for name in ("title", "description", "category", "tags", "image")]
    assert shown == ["Colour & Type", "Text", "Skills", "beginner", f"{moodle.url}/3.png"]
    assert link_of(store).required == [("course-5", "course-2")]
    assert not any(word in str(contents(store)) for word in ("Generated Person", "example.org", "Private faith"))


def test_later_syncs_write_only_what_has_changed(store, moodle):
    connect(store, moodle)
    before = contents(store)
    assert (sync(store), contents(store)) == ({}, before)
    with store.writing() as connection:
        items.put(connection, BY_HAND, {"course-4": {"title": "Corrected"}})
    for number in range(4):
        moodle.courses[4], moodle.nurses = {"visible": number % 2}, [20 + number % 2]
        sync(store)
        assert cells(store, "course-4")["hidden"] == str(not number % 2).lower()
        before = contents(store) if number == 1 else before
    assert len(str(contents(store)["items"])) == len(str(before["items"]))
    assert len(str(contents(store)["learners"])) == len(str(before["learners"]))
    assert cells(store, "course-4")["title"] == "Corrected"

    del moodle.enrolled[20, 5], moodle.courses[2]
    moodle.enrolled[22, 3], moodle.completed[22, 3], moodle.visitors = (T0, SELF, True), T0 + 9_000, {(22, 3)}
    assert sync(store) == {"course": 1, "event": 3}
    assert (history(store, "20")[-1], cells(store, "course-2")["hidden"]) == (("course-5", "withdraw"), "true")
    assert [kind for _, kind in history(store, "22")] == ["enrol", "complete", "suspend", "enrol"]
    with store.reading() as connection:
        assert len(import_records.listed(connection)) == 1


@pytest.mark.parametrize("is_log_first", [True, False])
def test_a_log_of_the_same_site_doubles_nothing(store, moodle, write, is_log_first):
    rows = [f"20,course-2,enrol,{T0 + 17}", f"20,course-2,complete,{T0 + 5_060}", f"20,course-5,assign,{T0 + 60}"]
    if not is_log_first:
        connect(store, moodle)
    record = import_log(store, write, *rows)
    if is_log_first:
        connect(store, moodle)
    expected = [("course-2", "enrol"), ("course-5", "assign"), ("course-2", "complete")]
    assert (history(store, "20"), sync(store)) == (expected, {})
    undoing.undo(store, record.id)
    if is_log_first:
        moodle.visitors = {(20, 2)}
        sync(store)
    assert history(store, "20") == expected


@pytest.mark.parametrize("is_log_first", [True, False])
def test_the_platform_says_which_enrolments_were_assigned(store, moodle, write, is_log_first):
    if not is_log_first:
        connect(store, moodle)
    import_log(store, write, f"20,course-5,enrol,{T0 + 70}")
    connect(store, moodle)
    assert ([kind for item, kind in history(store, "20") if item == "course-5"], sync(store)) == (["assign"], {})
    undoing.undo(store, link_of(store).id)
    assert history(store, "20") == [("course-5", "enrol")]


def test_a_teacher_stays_staff_after_leaving_but_not_as_a_student(store, moodle, write):
    import_log(store, write, f"23,course-4,complete,{T0}")
    connect(store, moodle)
    moodle.teachers.clear()
    del moodle.enrolled[23, 4]
    assert (sync(store), history(store, "23")) == ({}, [])
    moodle.enrolled[23, 4] = (T0 - 60, SELF, True)
    sync(store)
    assert ("course-4", "complete") in history(store, "23")


def test_deleting_one_of_two_joined_accounts_erases_nothing(store, moodle, write):
    id_map = write("kind,from,to\nlearner,21,20", "ids.csv")
    import_log(store, write, f"21,course-3,enrol,{T0}", options={"id_map": id_map})
    connect(store, moodle)
    before, moodle.deleted = history(store, "20"), {21}
    sync(store)
    assert history(store, "20") == before != []


def test_a_new_token_keeps_the_schedule_off(store, moodle):
    with store.writing() as connection:
        connections.connect(connection, "Moodle", moodle.url, TOKEN, 0)
        assert connections.connect(connection, "Moodle", moodle.url, TOKEN, None).hours == 0
        connections.disconnect(connection)
        assert connections.connect(connection, "Moodle", moodle.url, TOKEN, None).hours == 1


def test_a_store_with_one_sites_records_refuses_another(store, moodle, write):
    import_log(store, write, f"21,course-3,enrol,{T0}", options={"home": "other.example.org"})
    with pytest.raises(InputError, match=r"other\.example\.org, whose ids would clash"):
        connect(store, moodle)


@pytest.mark.parametrize(
    ("platform", "typed", "root"),
    [
        ("Moodle", "example.org/courses", "https://example.org/courses"),
        ("Moodle", "example.org/courses/course/view.php?id=2", "https://example.org/courses"),
        ("Canvas", "example.org/courses/12/modules", "https://example.org"),
    ],
)
def test_the_address_of_any_page_gives_the_sites(platform, typed, root):
    assert site_address(platform, typed) == root


def test_reasons_in_a_connected_store_quote_no_cohort(tmp_path, moodle, write):
    people = [(f"p{each}", *[("At risk", "Sales", "a"), ("Gifted", "Design", "b")][each % 2]) for each in range(200)]
    rows = [
        f"{who},{own}{step},enrol,{T0 + 9_000 * (number + 500 * step)}"
        for number, (who, *_, own) in enumerate(people)
        for step in range(3)
    ]
    table = write("learner,cohort,department\n" + "\n".join(",".join(each[:3]) for each in people), "learners.csv")
    with closing(Store(address_of(tmp_path / "data", None))) as store:
        import_log(store, write, *rows, learners=table)
        connect(store, moodle)
    with Service(tmp_path) as service:
        wait_for(lambda: service.items("p0"))
    with closing(Store(address_of(tmp_path / "data", None))) as store, store.reading() as connection:
        model = versions.load(store, state_in(connection).model)
    assert {*model.index.statistics.groups} == {None, "Sales", "Design"}


def test_a_guests_glance_counts_only_once_they_enrol_and_an_undo_brings_it_back(store, moodle, write):
    import_log(store, write, f"21,course-2,view,{T0 - 99}", f"21,course-3,view,{T0 - 50}")
    connect(store, moodle)
    assert history(store, "21") == []
    moodle.enrolled[21, 2] = (T0, MANUAL, True)
    sync(store)
    assert history(store, "21") == [("course-2", "view"), ("course-2", "assign")]
    undoing.undo(store, link_of(store).id)
    assert (history(store, "21"), link_of(store)) == ([("course-2", "view"), ("course-3", "view")], None)
    assert TOKEN not in str(contents(store))


def test_only_users_whom_moodle_calls_deleted_are_erased_and_the_erased_stay_so(store, moodle):
    connect(store, moodle)
    moodle.deleted = {20}
    moodle.users.remove(21)  # merely out of the token's sight
    learners.erase(store, "22")
    assert sync(store) == {"erasure": 1}
    assert [bool(learners.record(store, each)["attributes"]) for each in ("20", "21", "22")] == [False, True, False]
    assert history(store, "20") == history(store, "22") == []


@pytest.mark.parametrize(
    ("asked", "reply", "words"),
    [
        ("core_get_user_dates", b'{"responses": [{"error": fal', "did not answer as expected"),
        ("core_get_user_dates", {"responses": []}, "answered 0 of 1"),
        ("dynamic_table", {"responses": [{"error": False, "data": '{"html": "<p>"}'}]}, "not as expected"),
        ("core_course_get_courses&", [], "listed 0 of its 12 courses"),
        ("core_user_get_users", {"users": []}, "View user profiles"),
    ],
)
def test_half_a_reply_changes_nothing(tmp_path, moodle, asked, reply, words):
    with closing(Store(tmp_path / "store.db")) as store:
        connect(store, moodle)
        before, moodle.courses[2] = contents(store), {"visible": 0}
        moodle.fault = lambda request: asked in request and (200, reply, {})
        with pytest.raises(InputError, match=words):
            sync(store)
        assert (contents(store), words in link_of(store).failure) == (before, True)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda site: setattr(site, "fault", lambda _: (403, b"", {})), "Enable web services"),
        (lambda site: site.functions.clear(), "Use REST protocol"),
        (lambda site: site.functions.remove("core_get_user_dates"), "lacks core_get_user_dates.*Add functions"),
        (lambda site: site.courses[2].update(visible=None), "Update course settings"),
        (lambda site: site.nurses.append(2), "remove the user from “Nurses & aides”"),
    ],
)
def test_the_check_says_what_is_missing_in_moodles_words(moodle, change, words):
    assert running.checked_address("Moodle", f" {moodle.url}/my/courses.php?x=1 ", TOKEN) == moodle.url
    change(moodle)
    with pytest.raises(InputError, match=words):
        running.checked_address("Moodle", moodle.url, TOKEN)


def test_the_token_goes_to_no_other_host_and_into_no_message(moodle, canvas, monkeypatch):
    with pytest.raises(InputError, match="Manage tokens") as refused:
        running.checked_address("Moodle", moodle.url, "mistyped-secret")
    assert "mistyped-secret" not in str(refused.value)
    with StandIn() as other:
        for site in (moodle, canvas):
            site.fault = lambda _: (307, {}, {"Location": other.url})
            with pytest.raises(InputError, match="has moved"):
                running.checked_address(type(site).__name__, site.url, TOKEN)
        assert other.requests == []

        for name in ("https_proxy", "no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTPS_PROXY", other.url.replace("//", "//ana:pw@"))
        monkeypatch.setattr(time, "sleep", lambda _: None)
        with pytest.raises(InputError, match="did not answer"):
            running.checked_address("Canvas", canvas.url.replace("http", "https"), TOKEN)
        method, target, headers = other.requests[0]
        assert (method, f"http://{target}", headers["proxy-authorization"]) == ("CONNECT", canvas.url, "Basic YW5hOnB3")
        assert TOKEN not in str(other.requests)


def test_a_backup_holds_the_connection_and_not_its_token(store, moodle, canvas, tmp_path):
    connect(store, moodle)
    with pytest.raises(InputError, match="would clash"):
        connect(store, canvas)
    backups.back_up(store, tmp_path / "backup.db")
    assert TOKEN.encode() not in (tmp_path / "backup.db").read_bytes()
    with closing(Store(tmp_path / "restored.db")) as restored:
        restoring.restore(restored, tmp_path / "backup.db")
        with pytest.raises(InputError, match="Connect it again"):
            sync(restored)
        assert (connect(restored, moodle), history(restored, "20")) == ({}, history(store, "20"))


def test_canvas_is_read_through_its_pages_and_throttles(tmp_path, canvas):
    with closing(Store(tmp_path / "store.db")) as store:
        connect(store, canvas)
        assert canvas.throttles == {}
        kinds = [[kind for _, kind in history(store, each)] for each in ("7", "8", "9", "10")]
        assert kinds == [["enrol", "complete"], ["enrol", "suspend"], ["enrol", "withdraw"], []]
        assert learners.record(store, "9")["events"][1]["time"] == datetime(2024, 2, 1, tzinfo=UTC).timestamp()
        states = [(own["hidden"], own["joinable"]) for own in (cells(store, each) for each in "3456")]
        assert states == [("false", "true"), ("false", "false"), ("true", "true"), ("true", "true")]
        canvas.deleted = {9}
        assert (sync(store), history(store, "9")) == ({"erasure": 1}, [])
        canvas.next_host = canvas.url.replace("127.0.0.1", "localhost")
        with pytest.raises(InputError, match="another host"):
            sync(store)
        canvas.may_see_grades = False
        with pytest.raises(InputError, match="Grades - view all grades"):
            sync(store)


def test_the_commands_connect_sync_and_disconnect(moodle, command, monkeypatch):
    monkeypatch.setenv("NEXTLESSON_PLATFORM_TOKEN", TOKEN)
    said = command("connect", "moodle", moodle.url).stderr
    assert all(
        each in said for each in ("Synced 12 courses, 5 users, 3 enrolments", "2 courses. Needs an enrolment key")
    )
    monkeypatch.delenv("NEXTLESSON_PLATFORM_TOKEN")
    assert "Nothing has changed" in command("sync").stderr
    assert "token is deleted" in command("disconnect").stderr


def test_the_console_connects_and_the_service_offers_only_what_can_be_joined(moodle, tmp_path):
    with Service(tmp_path) as service:
        console, form = Console(service), {"platform": "Moodle", "address": moodle.url, "hours": 0.0005}

        def offered(learner):
            return {int(each.removeprefix("course-")) for each in service.items(learner, k=20)}

        refused = console.post("/connections/connect", 422, token="mistyped-secret", **form)
        assert ("Manage tokens" in text_of(refused), "mistyped-secret" in refused.text) == (True, False)
        console.post("/connections/connect", token=TOKEN, **form)
        wait_for(lambda: offered("20"))
        assert [offered(each) for each in ("20", "21", "22", "23")] == [{3, 4}, {2, 3, 4, 9}, {2, 4}, {2, 3}]
        assert [each["item"] for each in service.call("GET", "/v1/continue", learner="20")["items"]] == ["course-5"]
        assert "Course 5 Course 2 The platform requires it" in console.text("/catalogue/suggestions")
        assert "Needs an enrolment key 2" in console.text("/connections")

        service.send({"learner": "20", "item": "course-5", "type": "assign", "time": T0 + 75})
        assert [each["time"] for each in service.events("20") if each["item"] == "course-5"] == [T0 + 75]
        moodle.courses[4] = {"visible": 0}
        wait_for(lambda: offered("20") == {3})
        moodle.fault = lambda _: (200, {"exception": "x", "errorcode": "invalidtoken", "message": TOKEN}, {})
        shown = wait_for(lambda: "has expired" in (page := console.text("/")) and page)
        assert TOKEN not in shown + console.text("/connections") + console.text("/import/history") + service.log
        assert offered("20") == {3}
        console.post("/connections/disconnect")
        assert "has expired" not in console.text("/")


def test_an_items_table_can_say_what_cannot_be_joined(write):
    log = write("learner,item\nana,a\nben,b\ncy,c\n", "log.csv")
    data = nl.read(log, items=write("item,title,Joinable\na,A,Yes\nb,B,No\nc,C,\n", "items.csv"))
    assert {each.item for each in nl.train(data, "popular").recommend()} == {"a", "c"}
