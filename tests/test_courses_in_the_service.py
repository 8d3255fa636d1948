"""Assignments, runs and invitations, through HTTP and the console."""

import io
import time

import polars as pl
import pytest
from pages import Console, faults_of, sign_in, text_of, visit
from playwright.sync_api import expect
from servers import Service, wait_for


@pytest.fixture(scope="module")
def service(academy_files, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("courses"), *academy_files, "--retrain-events", 0) as found:
        wait_for(lambda: found.model() == "auto-1")
        yield found


def continued(service, learner):
    return {each["item"]: each["reason"] for each in service.call("GET", "/v1/continue", learner=learner)["items"]}


def test_a_bulk_enrolment_since_training_steers_no_list_and_judges_no_model(service, academy):
    everyone = academy.events.filter(pl.col("item") != "design-8")["learner"].unique().sort().to_list()
    everyone = [each for each in everyone if "design-8" not in academy.events.filter(learner=each)["item"]]
    service.catch_up()
    asked = [*everyone[:5], "newcomer"]
    before = [service.items(each, k=4) for each in asked]
    service.send(*({"learner": each, "item": "design-8", "type": "enrol", "time": time.time()} for each in everyone))
    service.catch_up()
    assert [service.items(each, k=3) for each in asked] == [
        [item for item in own if item != "design-8"][:3] for own in before
    ]
    assert continued(service, everyone[0])["design-8"] == "Assigned to you"
    run = service.retrain()
    assert "trial" not in run["figures"]
    assert run["figures"]["quality"]["popular_ndcg"] < 0.3
    wait_for(lambda: service.model() == run["name"])


def test_working_through_an_assignment_is_no_trend(service, academy):
    service.catch_up()
    before = service.items("newcomer")
    due = academy.events.filter(item="conduct")["learner"].unique().sort()
    service.send(
        *(
            {"learner": each, "item": "conduct", "type": "view", "time": time.time() - 600 * at}
            for at, each in enumerate(due)
        )
    )
    service.catch_up()
    assert service.items("newcomer") == before


def test_what_everyone_dislikes_is_no_trend(service):
    service.catch_up()
    before = service.items("newcomer")
    for kind in ("view", "dislike"):
        service.send(
            *(
                {"learner": f"critic-{at}", "item": "sales-8", "type": kind, "time": time.time() - 600 * at}
                for at in range(150)
            )
        )
    service.catch_up()
    assert service.items("newcomer") == before


def test_whom_to_invite_needs_an_admin_key_and_can_be_downloaded(service):
    service.send({"learner": "=cmd()", "item": "data-1", "type": "complete"})
    found = service.call("GET", "/v1/learners-for", item="data-2", k=5)["learners"]
    assert (found[0]["learner"], found[0]["reason"], len(found)) == (
        "=cmd()",
        "Often taken after Spreadsheet Basics",
        5,
    )
    reader = service.call("POST", "/v1/keys", {"name": "site", "scopes": ["read", "write"]})["key"]
    assert (
        service.http.get("/v1/learners-for?item=data-2", headers={"Authorization": f"Bearer {reader}"}).status_code
        == 403
    )
    console = Console(service)
    assert "=cmd() Often taken after" in console.text("/catalogue/invite", item="data-2")
    download = pl.read_csv(io.BytesIO(console.post("/catalogue/invite", item="data-2", k=5).content))
    assert download["learner"].to_list() == ["'=cmd()", *(each["learner"] for each in found[1:])]


def test_the_page_offers_a_first_step_and_does_not_call_a_look_a_goal_reached(service):
    shown = text_of(visit(service, "curious", ("interests", "forecasting")))
    assert ("A first step towards Forecasting" in shown, "Nothing in the catalogue" in shown) == (True, False)
    service.call("PUT", "/v1/items", [{"item": "talk", "title": "A Recorded Talk"}])
    service.send({"learner": "curious", "item": "talk"})
    shown = text_of(visit(service, "curious", ("goal", "talk")))
    assert ("You looked at this" in shown, "You have reached" in shown) == (True, False)


def test_hiding_a_prerequisite_says_what_it_locks(service):
    console = Console(service)
    assert "cannot unlock what needs it" in text_of(console.post("/catalogue/hide", item="data-3", is_hidden=True))
    assert "Locked by a prerequisite that is hidden or closed: SQL Joins" in console.text("/")
    assert "Introduction to SQL , which is hidden" in console.text("/learners/one", learner="curious", why="data-4")
    console.post("/catalogue/hide", item="data-3", is_hidden=False)
    assert "Locked by" not in console.text("/")


def test_an_administrator_overrules_assignments_and_runs(service, page):
    service.send(
        {"learner": "ana", "item": "ws-1", "type": "complete"},
        {"learner": "ana", "item": "first-aid", "type": "assign"},
    )
    assert "ws-3" not in service.items("ana", k=100)
    sign_in(page, service)
    page.get_by_role("link", name="assignments").click()
    expect(page.get_by_role("row", name="Code of Conduct")).to_contain_text("enrolled in bulk on 2025-11-03")
    assert faults_of(page) == []
    page.get_by_label("Is First Aid assigned?").select_option("Always chosen")
    page.get_by_role("button", name="Save First Aid").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert continued(service, "ana") == {"first-aid": "You enrolled in this"}

    page.goto(f"{service.url}/catalogue/runs")
    page.get_by_role("button", name="Split off ws-3").click()
    expect(page.locator("#runs")).to_contain_text("no other runs")
    assert "ws-3" in service.items("ana", k=100)
    page.get_by_label("Another run's title or id").fill("presenting well")
    page.get_by_role("button", name="Join").click()
    expect(page.locator("#runs")).to_contain_text("ws-1")
    assert "ws-3" not in service.items("ana", k=100)
