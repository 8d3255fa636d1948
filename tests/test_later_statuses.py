"""The latest status of an enrolment counts, in whatever form it arrives, so a completion unlocks the next course."""

import time
import uuid
from contextlib import closing

import pytest
from exports import statement
from importing import Importer
from servers import Service

import nextlesson as nl
from nextlesson.store import learners
from nextlesson.store.database import Store, address_of

ENROLMENT = uuid.UUID(int=2**100)
HEADER = "learner,item,status,date\n"


@pytest.fixture(scope="module")
def store(new_database, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("statuses"), database=new_database()) as service:
        store = Importer(service)
        items = "item,title\nfirst,First\nnext,Next\nhttps://x.example/a,A\nhttps://x.example/b,B"
        store.add(items=items, prerequisites="item,requires\nnext,first\nhttps://x.example/b,https://x.example/a")
        store.add(events=f"{HEADER}zed,first,completed,2020-01-01")  # so the platform reports completions
        yield store


def is_unlocked(store, learner):
    return "next" in store.offered(learner)


def test_a_later_export_completes_an_enrolment_under_the_same_id(store):
    for status, is_complete in (("enrolled", False), ("completed", True)):
        record = store.add(events=f"id,{HEADER}{ENROLMENT},ana,first,{status},2026-01-10")
        assert (record["events"], is_unlocked(store, "ana")) == (1, is_complete)


@pytest.mark.parametrize(("learner", "names"), [("bo", ("jan.csv", "feb.csv")), ("cy", ("1.csv", "2.csv"))])
def test_of_two_exports_with_one_date_the_one_with_later_events_wins(store, learner, names):
    older = f"{HEADER}{learner},first,failed,2026-01-10\n"
    newer = f"{HEADER}{learner},first,completed,2026-01-10\nother,first,enrolled,2026-02-03\n"
    assert "do not show" not in store.preview(events=dict(sorted(zip(names, (older, newer), strict=True))))
    store.confirm()
    assert is_unlocked(store, learner)


@pytest.mark.parametrize(("learner", "order"), [("kim", "jan feb jan"), ("lou", "feb jan")])
def test_an_older_export_that_is_imported_later_takes_no_completion_back(store, learner, order):
    exports = {
        "jan": f"{HEADER}{learner},first,failed,2026-01-10\n",
        "feb": f"{HEADER}{learner},first,completed,2026-01-10\nother,first,enrolled,2026-02-03\n",
    }
    for month in order.split():
        store.add(events=exports[month])
    assert (is_unlocked(store, learner), len(store.history(learner))) == (True, 2)


def test_a_later_exports_completion_with_no_date_follows_a_dated_failure(store):
    store.add(events=f"{HEADER}max,first,failed,2026-01-10 09:30\n")
    store.add(events="learner,item,status\nmax,first,completed\n")
    assert is_unlocked(store, "max")


def test_it_says_so_where_the_files_cannot_show_which_is_later(store):
    files = {
        name: f"{HEADER}dee,first,{status},2026-01-10\n"
        for name, status in (("feb.csv", "completed"), ("jan.csv", "failed"))
    }
    assert "their dates do not show which file is later" in store.preview(events=files)
    store.confirm()
    assert is_unlocked(store, "dee")


def test_complete_fail_complete_over_three_years_under_one_id(store):
    for year, status in ((2024, "completed"), (2025, "failed"), (2026, "completed")):
        store.add(events=f"id,{HEADER}{uuid.UUID(int=2**101)},eve,first,{status},{year}-01-10")
        assert is_unlocked(store, "eve") == (status == "completed")


def test_complete_fail_complete_live_with_no_id_or_time(store):
    for kind in ("complete", "fail", "complete"):
        assert store.service.send({"learner": "fay", "item": "first", "type": kind})["stored"] == 1
        assert is_unlocked(store, "fay") == (kind == "complete")
    assert store.service.send({"learner": "fay", "item": "first", "type": "complete"})["skipped"] == {"duplicate": 1}


def test_complete_fail_complete_as_statements_with_no_id_or_timestamp(store):
    for verb in ("completed", "failed", "completed"):
        sent = statement(verb, {"id": "https://x.example/a"}, "gus")
        store.service.call("POST", "/xapi/statements", {name: sent[name] for name in ("actor", "verb", "object")})
        assert ("https://x.example/b" in store.offered("gus")) == (verb == "completed")


def test_a_completion_with_only_a_date_follows_that_mornings_failure(store):
    store.add(events=f"{HEADER}hal,first,completed,2026-01-10\nhal,first,failed,2026-01-10 09:30\n")
    store.service.send({"learner": "ivy", "item": "first", "type": "fail", "time": "2026-01-10T09:30:00Z"})
    store.add(events=f"{HEADER}ivy,first,completed,2026-01-10\n")
    assert is_unlocked(store, "hal")
    assert is_unlocked(store, "ivy")


def test_an_event_dated_2099_is_not_the_latest_for_ever(store):
    store.service.send({"learner": "jo", "item": "first", "type": "fail", "time": "2099-01-01T00:00:00Z"})
    store.service.send({"learner": "jo", "item": "first", "type": "complete"})
    assert is_unlocked(store, "jo")


def test_an_event_dated_2099_is_kept_no_longer_than_one_of_today(new_database, tmp_path):
    with Service(tmp_path, database=(database := new_database())) as service:
        service.send({"learner": "jo", "item": "first", "time": "2099-01-01T00:00:00Z"})
        with closing(Store(address_of(service.data, database))) as raw:
            learners.expire(raw, oldest=time.time() + 1)
        assert service.events("jo") == []


def test_reading_a_file_for_training_puts_dates_and_future_times_in_their_place(write):
    rows = "ana,first,completed,2026-01-10\nana,first,failed,2026-01-10 09:30\nbo,first,failed,2099-01-01\n"
    events = nl.read(write(HEADER + rows)).events
    assert events.filter(learner="ana")["type"].to_list() == ["fail", "complete"]
    assert events["time"].max() < time.time()
