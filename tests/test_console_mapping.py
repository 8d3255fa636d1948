"""Correcting an ordinary table's columns in the console's preview, and having the choice remembered."""

import json
import re

import pytest
from pages import Console, faults_of, field, sign_in, text_of
from playwright.sync_api import expect
from servers import Service

RECORDS = "Badge,Course,Result,Remarks\n1,A,Zorp,private-remark\n2,A,Passed,<img id=made src=x>\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mapping")


@pytest.fixture(scope="module")
def service(folder):
    with Service(folder, "--retrain-events", 0) as found:
        yield found


def types(service, learner):
    return [event["type"] for event in service.events(learner)]


def test_columns_are_corrected_without_uploading_again_and_remembered(service, page, tmp_path):
    def upload(content):
        (tmp_path / "records.csv").write_text(content)
        page.goto(f"{service.url}/import")
        page.get_by_label("Drop an export").set_input_files(tmp_path / "records.csv")
        page.get_by_role("button", name="Read it").click()

    sign_in(page, service)
    upload(RECORDS)
    expect(page.get_by_role("alert")).to_contain_text("has no learner column")
    expect(page.get_by_role("cell", name="private-remark")).to_be_visible()
    assert (faults_of(page), page.locator("#made").count()) == ([], 0)
    page.get_by_label("Role of Badge").select_option("Learner")
    page.get_by_role("button", name="Read it again").click()

    expect(page.get_by_role("alert")).to_contain_text("may be failures: 'Zorp'")
    expect(page.get_by_label("Meaning of Passed in Result")).to_have_value("pass")
    page.get_by_label("Meaning of Zorp in Result").select_option("Failed")
    page.get_by_role("button", name="Read it again").click()

    expect(page.get_by_role("heading", name="What was understood")).to_be_visible()
    expect(page.get_by_role("columnheader", name="Remarks")).to_contain_text("Not used")
    page.set_viewport_size({"width": 360, "height": 800})
    assert faults_of(page) == []
    with page.expect_download() as download:
        page.get_by_role("link", name="Download them").click()
    assert json.loads(download.value.path().read_text()) == {
        "columns": {"Badge": "learner"},
        "statuses": {"Result": {"Zorp": "fail"}},
    }
    page.get_by_role("button", name="Import and train").click()
    page.wait_for_url(lambda url: "understood" not in url)
    assert (types(service, "1"), types(service, "2")) == (["fail"], ["pass"])

    upload("course,BADGE,Result,Remarks\nB,3,Zorp,\n")
    expect(page.get_by_text("Remembered:")).to_be_visible()
    expect(page.get_by_label("Meaning of Zorp in Result")).to_have_value("fail")
    page.get_by_label("Role of Remarks").select_option("Deleted")
    expect(page.get_by_role("button", name="Import and train")).to_be_disabled()
    page.get_by_role("button", name="Forget these choices").click()
    expect(page.get_by_role("alert")).to_contain_text("has no learner column")


def test_a_correction_replaces_the_earlier_reading_and_is_undone_with_its_import(service):
    console, marks = Console(service), {"events": ("marks.csv", "student,course,mark\n7,A,35\n8,A,80\n")}
    console.post("/import/confirm", upload=field(console.post("/import", files=marks), "upload"))
    assert types(service, "7") == ["enrol"]

    shown = console.post("/import", files=marks)
    form = {name: field(shown, name) for name in ("upload", "key")}
    assert "must be a number" in text_of(console.post("/import/correct", 422, **form, pass_mark="half"))
    assert "replaces an earlier import" in text_of(console.post("/import/correct", **form, pass_mark="50"))
    console.post("/import/confirm", upload=form["upload"])
    assert (types(service, "7"), types(service, "8")) == (["fail"], ["pass"])
    assert "expired" in text_of(console.post("/import/correct", 422, **form))

    later = {"events": ("later.csv", "student,course,mark\n9,A,20\n")}
    assert "Remembered:" in text_of(console.post("/import", files=later))
    console.post("/import/undo", id=re.search(r'name="id" value="(\w+)"', console.http.get("/import/history").text)[1])
    assert "Remembered:" not in text_of(console.post("/import", files=later))


def test_the_database_cannot_reveal_a_file_that_waits(service, folder):
    Console(service).post("/import", files={"events": ("log.csv", "user,course,Remarks\n1,A,unseen-remark\n")})
    stored = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert any(content.startswith(b"SQLite") for content in stored)
    assert not any(b"unseen-remark" in content for content in stored)
