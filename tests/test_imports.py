"""An import is a record that counts whole or not at all, changes only what it says, and can be undone."""

import json
import uuid
from contextlib import closing

import pytest
from exports import Act, as_csv, moodle_report, statement
from importing import CATALOGUE, LOG, Importer
from pages import visit
from servers import Service, wait_for

from nextlesson.store.database import Store, address_of
from nextlesson.store.state import current

ALL = {f"c{number}" for number in range(10)}
RULES = "item,requires\n" + "".join(f"c{number},c0\n" for number in range(1, 10))
PRIVATE = (
    "item,title,audience,hidden,closes\nc0,Open,,,\nc1,Private,job=nurse,,\nc2,Draft,,true,\nc3,Over,,,2020-01-01\n"
)


@pytest.fixture(scope="module")
def shared(new_database, tmp_path_factory):
    """Only imports write to it, so that undoing them empties it."""
    with Service(tmp_path_factory.mktemp("imports"), database=new_database()) as service:
        yield Importer(service)


@pytest.fixture
def store(shared):
    yield shared
    shared.undo_all()
    assert (shared.offered(), shared.history("ana")) == (set(), [])


@pytest.fixture
def own(new_database, tmp_path):
    with Service(tmp_path, database=new_database()) as service:
        yield Importer(service)


def test_an_import_is_recorded_and_can_be_undone_from_each_interface(store):
    service, [key] = store.service, store.service.call("GET", "/v1/keys")
    for undo in (
        store.undo,
        lambda record: store.console.post("/import/undo", id=record["id"]),
        lambda record: service.command("imports", "undo", record["id"]),
    ):
        record = store.add(events=LOG, items=CATALOGUE, learners="learner,job\nana,nurse\nbo,nurse")
        assert (record["status"], record["events"], record["by"]) == ("done", 3, key["id"])
        assert record["files"] == ["events.csv", "items.csv", "learners.csv"]
        assert (record["changes"]["items"]["added"], record["changes"]["learners"]["added"]) == (10, 2)
        undo(record)
        left = service.call("GET", "/v1/learners", learner="ana")
        assert (store.records()[0]["status"], left["events"], left["attributes"]) == ("undone", [], {})
        assert store.offered() == set()
    assert json.loads(service.command("imports", "list", "--json").stdout) == {"imports": store.records()}
    assert "events.csv, items.csv, learners.csv" in store.console.text("/import/history")
    assert "no import" in service.call("DELETE", "/v1/imports", id="nothing", status=404)["detail"]


def test_an_undo_takes_back_staff_marks_hidden_items_and_the_level(store):
    store.add(items=CATALOGUE)
    wrong = store.add(
        events=as_csv(moodle_report([Act(7, 3, 1_700_000_000, "enrol")])),
        items="item,hidden\ncourse-3,false\nc1,true",
        id_map="kind,from,to\nlearner,ana,",
        options={"dates": "day-first"},
    )
    assert (wrong["level"], "c1" in store.offered()) == ("course", False)
    assert store.add(events=LOG)["skipped"] == {"left out": 2}
    store.undo(wrong)
    assert store.offered() == ALL
    again = store.add(events=LOG)
    assert (again["events"], again["level"]) == (2, None)


def test_an_undo_keeps_what_another_import_also_said(store):
    first = store.add(events=LOG)
    second = store.add(events=LOG.replace("ana,c0", "ana,c5"))
    assert (second["events"], second["skipped"]) == (1, {"duplicate": 2})
    store.undo(first)
    assert (store.history("ana"), store.history("bo")) == ([("c5", "view"), ("c1", "view")], [("c1", "view")])


def test_the_same_files_again_change_nothing(store):
    store.add(events=LOG)
    before = store.records()
    assert "nothing will change" in store.preview(events=LOG)
    store.confirm()
    assert store.records() == before


def test_an_older_table_that_is_imported_again_counts_again(store):
    store.add(items=CATALOGUE)
    for hidden in ("true", "false", "true"):
        store.add(items=f"item,hidden\nc1,{hidden}")
        assert ("c1" in store.offered()) == (hidden == "false")


def test_next_months_export_adds_only_its_changes_though_unfinished_rows_have_no_date(store):
    january = (
        "employee,course,status,completed on\nana,c0,completed,2026-01-05\nana,c1,in progress,\nana,c2,enrolled,\n"
    )
    february = january.replace("c1,in progress,", "c1,completed,2026-02-07") + "bo,c0,completed,2026-02-09\n"
    store.add(events=january)
    assert "2 new events will be stored. Skipped: 2 duplicate." in store.preview(events=february)
    assert store.confirm()["events"] == 2


def test_the_same_file_in_another_time_zone_replaces_its_earlier_reading(store):
    def times():
        return [each["time"] for each in store.service.events("ana")]

    store.add(events=LOG)
    in_utc = times()
    assert "replaces an earlier import" in store.preview(events=LOG, options={"timezone": "Asia/Tokyo"})
    corrected = store.confirm()
    assert (times(), store.records()[1]["status"]) == ([each - 9 * 3600 for each in in_utc], "replaced")
    store.undo(corrected)
    assert (times(), store.records()[1]["status"]) == (in_utc, "done")


def test_the_level_can_be_changed_and_changed_back(store):
    log = "learner,course,resource,time\nana,sql,joins,2026-03-01\nana,web,forms,2026-03-02\n"
    store.add(events=log, options={"level": "course"})
    preview = store.preview(events=log, options={"level": "resource"})
    assert "activities and resources are recommended , and no longer courses" in preview
    changed = store.confirm()
    assert (store.offered(), len(store.history("ana"))) == ({"joins", "forms"}, 2)
    store.undo(changed)
    assert store.offered() == {"sql", "web"}


@pytest.mark.parametrize("order", [("items", "events"), ("events", "items")])
def test_a_log_that_names_courses_by_title_meets_its_catalogue_in_any_order(store, order):
    tables = {
        "items": "item,title,url\n" + "".join(f"{n},Course {n},https://learn.example.org/{n}\n" for n in range(4)),
        "events": LOG.replace(",c", ",Course "),
    }

    def listed():
        found = store.service.call("GET", "/v1/recommendations", learner="bo")["items"]
        return sorted((each["item"], each["url"]) for each in found)

    together, expected = store.add(**tables), listed()
    store.undo(together)
    for kind in order:
        assert "matches" not in store.preview(**{kind: tables[kind]})
        store.confirm()
    assert listed() == expected == [(f"Course {n}", f"https://learn.example.org/{n}") for n in (0, 2, 3)]


def test_the_preview_warns_when_nothing_matches_the_store(store):
    store.add(events=LOG)
    assert "Nothing in these files matches" in store.preview(events="learner,item\nx,y")
    assert "None of the items" in store.preview(events="learner,item\nana,y")
    assert "matches" not in store.preview(events="learner,item\nx,c1")


def test_a_short_prerequisites_table_says_what_it_removes_and_can_be_added_instead(store):
    store.add(items=CATALOGUE, prerequisites=RULES)
    preview = store.preview(prerequisites="item,requires\nc1,c0")
    assert "Prerequisites: 8 removed (Course 2 requires Course 0;" in preview
    assert "Add to the prerequisites instead" in preview
    assert "removed" not in store.revise(prerequisites="add")
    store.confirm()
    assert store.offered() == {"c0"}
    replacing = store.add(prerequisites="item,requires\nc1,c0")
    assert store.offered() == ALL - {"c1"}
    store.undo(replacing)
    assert store.offered() == {"c0"}


def test_a_refused_import_leaves_nothing(store):
    before = store.records()
    files = {"events": ("log.csv", LOG), "prerequisites": ("rules.csv", "item,requires\nc0,c1\nc1,c0")}
    assert "circle" in store.console.post("/import", 422, files=files).text
    assert (store.records(), store.history("ana")) == (before, [])


def test_a_full_catalogue_retires_what_it_lacks_and_a_table_of_changes_does_not(store):
    store.add(items=CATALOGUE)
    assert "taken for a list of changes" in store.preview(items="item,title\nc1,Renamed\nc10,New")
    store.confirm()
    assert store.offered() == ALL | {"c10"}
    preview = store.preview(items=CATALOGUE.replace("c9,Course 9\n", ""))
    assert "taken for a full catalogue" in preview
    assert "2 retired (Course 9; New)" in preview
    later = store.confirm()
    assert store.offered() == ALL - {"c9"}
    store.undo(later)
    assert store.offered() == ALL | {"c10"}


def test_what_a_person_has_set_outlasts_files(own):
    own.add(items=CATALOGUE, prerequisites="item,requires\nc1,c0")
    own.console.post("/catalogue/prerequisites", item="c1", requires="c0", decision="remove")
    own.console.post("/catalogue/hide", item="c2", is_hidden="true")
    own.service.call("PUT", "/v1/items", [{"item": "c3", "audience": "job=nurse"}])
    own.service.call("PUT", "/v1/prerequisites", [{"item": "c4", "requires": "c0"}])
    says_open = CATALOGUE.replace("\n", ",false,\n").replace("title,false,", "title,hidden,audience")
    own.add(items=says_open, prerequisites="item,requires\nc1,c0\nc5,c0")
    assert own.offered() == ALL - {"c2", "c3", "c4", "c5"}


def test_an_item_outside_the_full_catalogue_is_never_offered_or_named_until_it_is_approved(own):
    own.add(items=CATALOGUE, events=LOG)
    own.service.send(*({"learner": who, "item": "secret-draft"} for who in ("teacher", "ana")))
    asked = (("recommendations", "learner"), ("similar", "item"), ("continue", "learner"))
    for (route, name), who in zip(asked, ("bo", "secret-draft", "ana"), strict=True):
        assert "secret-draft" not in json.dumps(own.service.call("GET", f"/v1/{route}", **{name: who}))
    assert "secret-draft" in own.console.text("/catalogue/unlisted")
    assert "not offered: 1 item" in own.console.text("/")
    own.console.post("/catalogue/approve", item="secret-draft")
    assert "secret-draft" in own.offered()


def test_a_read_key_cannot_talk_its_way_into_an_audience(own):
    own.add(items=PRIVATE, events=LOG, learners="learner,job\nana,clerk\nbo,clerk\ncy,nurse")

    def sees_it(scopes, **asked):
        key = own.service.call("POST", "/v1/keys", {"name": "a site", "scopes": scopes})["key"]
        reply = own.service.http.post("/v1/recommendations", json=asked, headers={"Authorization": f"Bearer {key}"})
        assert reply.status_code == 200
        return "Private" in reply.text

    assert not sees_it(["read"], learner="dee", attributes={"job": "nurse"})
    assert not sees_it(["read"], attributes={"job": "nurse"})
    assert sees_it(["read"], learner="cy")
    assert sees_it(["read", "write"], attributes={"job": "nurse"})


def test_an_attribute_is_stored_only_once_it_is_turned_on(own):
    def stored():
        return own.service.call("GET", "/v1/learners", learner="ana")["attributes"]

    table = "learner,job,shift\nana,nurse,night\nbo,nurse,night"
    assert "left out the column 'shift'" in own.preview(events=LOG, learners=table)
    own.confirm()
    assert own.service.call("PUT", "/v1/learners", [{"learner": "ana", "etnia": "x"}])["left_out"].keys() == {"etnia"}
    assert stored() == {"job": "nurse"}
    own.console.post("/learners/attributes", name="Shift", is_on="true")
    own.add(events=LOG, learners=table)
    assert stored() == {"job": "nurse", "shift": "night"}
    assert "shift Steers lists" in own.console.text("/learners/attributes")


def test_the_next_model_forgets_an_undone_import_and_an_attribute_that_is_turned_off(own):
    def walks(who, items):
        rows = (f"{who}{n},{items}{(n + step) % 6}\n" for n in range(60) for step in range(2))
        return "learner,item\n" + "".join(rows)

    def live_model(name):
        wait_for(lambda: own.service.model() == name)
        return own.service.runs()[0]["figures"]["events"], "Job" in own.console.text("/learners/what-if")

    jobs = "learner,job\n" + "".join(f"u{n},job {n % 2}\n" for n in range(60))
    (own.service.folder / "jobs.csv").write_text(jobs)
    own.service.command("import", "--learners", "jobs.csv")
    own.add(events=walks("u", "c"))
    assert live_model("auto-1") == (120, True)
    wrong = own.add(events=walks("x", "wrong"))
    assert live_model("auto-2")[0] > 200  # the challenger check holds a few out
    own.undo(wrong)
    assert not any(item.startswith("wrong") for item in own.offered("x1"))
    assert live_model("auto-3") == (120, True)
    own.console.post("/learners/attributes", name="job", is_on="false")
    assert live_model("auto-4") == (120, False)


def test_an_id_map_moves_rules_events_and_preferences_and_an_undo_moves_them_back(own):
    def record():
        found = own.service.call("GET", "/v1/learners", learner="cy")
        return [each["item"] for each in found["events"]], found["wishes"]["dismissed"], found["wishes"]["goal"]

    own.add(items=PRIVATE, events="learner,item\ncy,c1\ndee,c0", learners="learner,job\ncy,nurse\ndee,nurse")
    visit(own.service, "cy", ("dismiss", "c0"), ("goal", "c1"))
    mapped = own.add(id_map="kind,from,to\nitem,c1,new-1\nitem,c0,new-0")
    assert (own.offered(), own.offered("dee")) == ({"new-0"}, {"new-1"})
    assert record() == (["new-1"], ["new-0"], "new-1")
    own.service.send({"learner": "eve", "item": "c0", "time": 1})
    own.add(events="learner,item,time\neve,c1,2026-01-01")
    own.undo(mapped)
    assert own.history("eve") == [("c0", "view"), ("c1", "view")]
    assert (own.offered(), own.offered("dee"), record()) == ({"c0"}, {"c1"}, (["c1"], ["c0"], "c1"))


def test_nothing_of_an_erased_learner_returns_with_an_export(own):
    own.service.send(*({"learner": "ana", "item": "c1", "time": time} for time in ("2026-01-01", "2099-01-01")))
    own.service.send({"learner": "ana", "item": "c2"}, {"learner": "bo", "item": "c1"})
    exported = own.service.command("export").stdout
    own.service.call("DELETE", "/v1/learners", learner="ana")
    assert own.add(events=exported)["skipped"] == {"duplicate": 1, "erased": 3}
    assert own.history("ana") == []


def test_a_restart_with_the_same_files_takes_nothing_back(new_database, write, tmp_path):
    with_audience = CATALOGUE.replace("\n", ",\n").replace("title,", "title,audience")
    with Service(
        tmp_path, write(LOG), "--items", write(with_audience, "items.csv"), database=new_database()
    ) as service:
        service.call("PUT", "/v1/items", [{"item": "c3", "audience": "job=nurse"}])
        Importer(service).add(items="item,hidden\nc4,true")
        service.stop()
        store = Importer(service.start())
        assert (store.offered(), len(store.records())) == (ALL - {"c3", "c4"}, 2)


def test_a_restore_into_a_store_that_has_taken_events_keeps_the_rules_and_what_was_undone(own, new_database, tmp_path):
    own.add(items=PRIVATE)
    wrong = own.add(events=LOG)
    own.service.command("backup", "-o", backup := tmp_path / "backup")
    with Service(tmp_path / "new", database=new_database()) as service:
        service.send(*({"learner": "eve", "item": item} for item in ("c1", "c2", "c3")))
        service.command("restore", backup)
        restored = Importer(service)
        assert (restored.offered(), restored.records(), len(restored.history("ana"))) == ({"c0"}, own.records(), 2)
        restored.undo(wrong)
        assert "Restored 0 events" in service.command("restore", backup).stderr
        assert (restored.history("ana"), len(restored.history("eve"))) == ([], 3)


def test_an_import_that_is_killed_counts_for_nothing_and_the_overview_says_so(new_database, write, tmp_path):
    rows = "".join(f"u{number // 4},c{number % 37},{1_780_000_000 + number}\n" for number in range(200_000))
    database = new_database()
    service = Service(tmp_path, write(f"learner,item,time\n{rows}"), database=database).start("/healthz")
    with closing(Store(address_of(service.data, database))) as raw:
        wait_for(lambda: current(raw).last_seq)
        assert service.events("u0") == []
        service.kill()
        assert current(raw).last_seq < 200_000
    service.arguments = ()
    with service:
        store = Importer(service)
        assert (store.records()[0]["status"], store.offered(), service.runs()) == ("interrupted", set(), [])
        assert service.command("export").stdout.count("\n") == 1
        assert "The import of events.csv was interrupted, so nothing of it counts" in store.console.text("/")


def test_ids_and_titles_stay_one_item_through_later_tables_a_rename_and_an_undo(own):
    by_title = LOG.replace(",c", ",Course ")
    own.add(items=CATALOGUE)
    first = own.add(events=by_title)
    own.add(items="item,audience\nc5,job=board")
    own.service.call("PUT", "/v1/items", [{"item": "c6", "hidden": True}])
    own.service.send({"learner": "cy", "item": "Course 7"})
    expected = {f"Course {number}" for number in range(10)} - {"Course 5", "Course 6", "Course 7"}
    assert own.offered("cy") == expected
    renamed = own.add(events=by_title.replace("Course 1", "One"), items=CATALOGUE.replace("Course 1", "One"))
    assert (own.offered("cy"), len(own.history("ana"))) == (expected, 2)
    for record in (renamed, first):
        own.undo(record)
        assert own.offered("cy") == expected


@pytest.mark.parametrize(("new_id", "closed"), [("n3", {"c3"}), ("c4", {"c3", "c4"})])
def test_a_restriction_that_was_set_under_an_id_map_survives_its_undo(own, new_id, closed):
    own.add(items=CATALOGUE)
    mapped = own.add(id_map=f"kind,from,to\nitem,c3,{new_id}")
    own.service.call("PUT", "/v1/items", [{"item": "c3", "audience": "job=board"}])
    own.undo(mapped)
    assert own.offered() == ALL - closed
    assert "n3" not in own.service.command("export", "items").stdout


def test_a_newer_backup_adds_what_a_key_has_set_since_an_older_one(own, new_database, tmp_path):
    other = Service(tmp_path / "new", database=new_database())
    for day, cells in (("monday", {"title": "Old"}), ("tuesday", {"title": "New", "audience": "job=board"})):
        own.service.call("PUT", "/v1/items", [{"item": "c3", **cells}])
        own.service.command("backup", "-o", tmp_path / day)
        other.command("restore", tmp_path / day)
    other.command("restore", tmp_path / "monday")
    assert other.command("export", "items").stdout == own.service.command("export", "items").stdout


def test_an_event_that_was_also_sent_live_is_stored_once_after_its_time_zone_is_corrected(own):
    log = f"id,learner,item,time\n{uuid.UUID(int=7)},ana,c0,2026-03-01 10:00\n"
    own.add(events=log)
    own.service.send({"id": str(uuid.UUID(int=7)), "learner": "ana", "item": "c0", "time": "2026-03-01T09:00:00Z"})
    corrected = own.add(events=log, options={"timezone": "Europe/Rome"})
    assert len(own.history("ana")) == 1
    own.undo(corrected)
    assert len(own.history("ana")) == 1


def test_a_void_that_the_platform_also_sent_survives_the_undo_of_its_import(own):
    viewed = statement("viewed", {"id": "https://x.example/a"}, "gus") | {"id": str(uuid.UUID(int=8))}
    void = statement("voided", {"objectType": "StatementRef", "id": viewed["id"]}, "gus") | {
        "id": str(uuid.UUID(int=9))
    }
    other = statement("viewed", {"id": "https://x.example/b"}, "hal") | {"id": str(uuid.UUID(int=10))}
    own.add(events={"a.jsonl": json.dumps(viewed)})
    assert len(own.history("gus")) == 1
    voiding = own.add(events={"b.jsonl": f"{json.dumps(void)}\n{json.dumps(other)}"})
    own.service.call("POST", "/xapi/statements", void)
    own.undo(voiding)
    assert own.history("gus") == []
