"""The console, from an empty service to a learner's page, in a real browser."""

import csv
import io
import json
import re

import httpx
import openpyxl
import pytest
from exports import SITE, Act, as_csv, moodle_report
from pages import Console, faults_of, field, sign_in, text_of
from playwright.sync_api import expect
from servers import Service, wait_for

MARKUP = "=1+1 </script><b id='made'>{{ 7 * 7 }}"
PAGES = [
    *("/", "/learners", "/learners/one?learner=learner-1&why=data-8", "/learners/what-if?taken=data-1&add=sql"),
    *("/catalogue", "/catalogue/item?item=data-8", "/catalogue/map", "/catalogue/prerequisites"),
    *("/catalogue/suggestions", "/catalogue/unoffered", "/impact", "/connections", "/import"),
    *("/import/history", "/catalogue/unlisted", "/learners/attributes"),
    *("/catalogue/runs", "/catalogue/assigned", "/catalogue/invite?item=data-2"),
    *("/learners/preview?learner=learner-1", "/learners/preview?learner=new", "/catalogue/item?item=none", "/sign-in"),
]


@pytest.fixture(scope="module")
def service(academy, academy_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    academy.items.with_columns(title=MARKUP + " " + academy.items["title"]).write_csv(folder / "items.csv")
    with Service(folder, *academy_files, "--items", folder / "items.csv", "--retrain-events", 0) as found:
        yield found


@pytest.fixture
def console(service):
    return Console(service)


def test_a_moodle_log_becomes_a_learners_page_and_the_learner_can_be_erased(new_database, page, tmp_path):
    log = [
        Act(who, 2 + (who + step) % 12, 1_700_000_000 + 9_000 * who + step, "view")
        for who in range(3, 90)
        for step in range(3)
    ]
    (tmp_path / "logs.csv").write_text(as_csv(moodle_report(log)))
    with Service(tmp_path, database=new_database()) as service:
        sign_in(page, service)
        page.get_by_label("Drop an export").set_input_files(tmp_path / "logs.csv")
        page.get_by_label("Your platform's address").fill(SITE)
        page.get_by_role("button", name="Read it").click()
        expect(page.get_by_role("heading", name="Moodle logs report")).to_be_visible()
        expect(page.get_by_role("note")).to_contain_text("courses are recommended")
        assert (faults_of(page), service.events("12")) == ([], [])
        # The page moves on by itself once training ends, so its polling is held off while it is examined.
        page.route("**/*", lambda route: route.abort() if route.request.resource_type == "fetch" else route.continue_())
        page.get_by_role("button", name="Import and train").click()
        expect(page.get_by_role("heading", name="Importing and training")).to_be_visible()
        assert faults_of(page) == []
        page.unroute("**/*")
        expect(page.get_by_role("heading", name="It is working")).to_be_visible(timeout=240_000)
        assert len(service.runs()) == 1

        page.get_by_role("link", name="Look at some learners").click()
        page.get_by_role("searchbox").fill("12")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="12", exact=True).click()
        page.get_by_role("link", name="See their page").click()
        expect(page.locator("#next a").first).to_have_attribute("href", f"{SITE}/course/view.php?id=5")
        page.go_back()
        with page.expect_download() as download:
            page.get_by_role("link", name="Export their data").click()
        assert len(json.loads(download.value.path().read_text())["events"]) == 3
        page.get_by_label("This cannot be undone").check()
        page.get_by_role("button", name="Erase").click()
        expect(page.get_by_role("status")).to_have_text("The learner has been erased.")
        assert service.events("12") == []
        console = Console(service)
        assert all(console.text(path) for path in PAGES if "?" not in path)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_page_is_accessible_fits_and_keeps_text_as_text(service, page, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    complaints = []
    page.on("console", lambda message: complaints.append(message.text) if "Content Security" in message.text else None)
    page.on("pageerror", lambda error: complaints.append(error))
    sign_in(page, service)
    for path in PAGES:
        reply = page.goto(service.url + path)
        assert reply.status == (404 if "none" in path else 200)
        assert "default-src 'none'" in reply.headers["content-security-policy"]
        assert (path, complaints, page.locator("#made").count()) == (path, [], 0)
        assert (path, faults_of(page)) == (path, [])


def test_what_if_follows_courses_and_attributes(service, page):
    sign_in(page, service)
    page.goto(f"{service.url}/learners/what-if")
    listed = page.locator("[data-live]")
    before = listed.inner_text()
    page.get_by_label("Job").select_option("developer")
    expect(listed).to_contain_text("developer")
    page.get_by_role("combobox", name="An item's title").fill("introduction to sql")
    page.keyboard.press("Enter")
    expect(listed).to_contain_text("SQL Joins")
    assert "SQL Joins" not in before
    expect(page.get_by_label("Job")).to_have_value("developer")
    page.get_by_role("button", name="Remove").click()
    expect(listed).not_to_contain_text("SQL Joins")


def test_no_page_opens_without_a_session_and_no_form_from_elsewhere_counts(service, console):
    assert {httpx.get(service.url + path).headers.get("location") for path in PAGES[:-1]} == {"/sign-in"}
    reader = service.call("POST", "/v1/keys", {"name": "portal", "scopes": ["read"]})["key"]
    assert httpx.post(f"{service.url}/sign-in", data={"key": reader}).status_code == 403
    erasure = {"learner": "learner-2", "is_sure": "true"}
    for token, headers in (
        ("", {}),
        (console.token, {"origin": "http://localhost"}),
        (console.token, {"sec-fetch-site": "same-site"}),
    ):
        assert (
            console.http.post("/learners/erase", data=erasure | {"form_token": token}, headers=headers).status_code
            == 403
        )
    assert service.events("learner-2")
    assert console.http.get("/").headers["content-security-policy"].endswith("frame-ancestors 'none'")


def test_a_session_ends_on_signing_out_and_with_its_key(service, console):
    secret = re.search(r"nl_\S+", text_of(console.post("/connections/keys", name="second", scope="admin", once="1")))[0]
    second, cookies = Console(service, secret), dict(console.http.cookies)
    assert secret not in console.text("/connections")
    console.post("/connections/revoke", key=service.call("GET", "/v1/keys")[-1]["id"])
    console.post("/sign-out")
    assert second.http.get("/").url.path == httpx.get(service.url, cookies=cookies).headers["location"] == "/sign-in"


def test_a_reload_makes_no_second_key_link_or_reading(service, page):
    sign_in(page, service)
    page.goto(f"{service.url}/connections")
    page.get_by_label("Name of a new key").fill("reloaded")
    for button, shown in (("Make the key", "#secret"), ("Get a registration link", "#invitation")):
        page.get_by_role("button", name=button).click()
        secret = page.locator(shown).inner_text()
        assert secret not in page.url + service.log
        page.reload()
        assert (page.locator(shown).count(), secret in page.content()) == (0, False)
        expect(page.get_by_role("status")).to_contain_text("sent already")
    assert [key["name"] for key in service.call("GET", "/v1/keys")].count("reloaded") == 1

    page.goto(f"{service.url}/import")
    log = {"name": "log.csv", "mimeType": "text/csv", "buffer": b"learner,item\nzed,data-1"}
    page.get_by_label("Drop an export").set_input_files(log)
    page.get_by_role("button", name="Read it").click()
    reading, address = page.locator("[name=upload]").first.input_value(), page.url
    page.reload()
    assert page.locator("[name=upload]").first.input_value() == reading
    page.get_by_role("button", name="Discard").click()
    page.wait_for_url("**/import")
    assert page.goto(address).status == 404


def test_why_an_item_is_not_offered(service, console):
    def why(item):
        return console.text("/learners/one", learner="ana", why=item)

    service.send({"learner": "ana", "item": "data-1"})
    service.catch_up()
    assert "taken or opened it already" in why("data-1")
    assert f"They first need {MARKUP} Introduction to SQL" in why("sql joins")
    assert "It is offered: number 1" in why(service.items("ana")[0])
    assert "It ranks number 20 " in why(service.items("ana", k=20)[-1])
    assert "no such item" in why("juggling")


def test_an_item_that_is_hidden_here_stays_hidden_whatever_is_imported(service, console):
    console.post("/catalogue/hide", item="web-1", is_hidden="true")
    service.call("PUT", "/v1/items", [{"item": "web-1", "hidden": False}])
    assert "web-1" not in service.items("new", k=60)
    console.post("/catalogue/hide", item="web-1", is_hidden="false")
    assert "web-1" in service.items("new", k=60)


def test_suggested_prerequisites_are_accepted_or_rejected(service, console):
    def pending():
        return re.findall(
            r'name="item" value="(.*?)".*?name="requires" value="(.*?)"',
            console.http.get("/catalogue/suggestions").text,
            re.S,
        )

    (item, required), other, *rest = pending()
    assert item in service.items("new", k=60)
    console.post("/catalogue/prerequisites", item=item, requires=required, decision="accept")
    console.post("/catalogue/prerequisites", item=other[0], requires=other[1], decision="reject")
    assert (pending()[: len(rest)], item in service.items("new", k=60)) == (rest, False)
    assert (
        "circle" in console.post("/catalogue/prerequisites", 422, item=required, requires=item, decision="accept").text
    )
    console.post("/catalogue/prerequisites", item=item, requires=required, decision="remove")
    assert item in service.items("new", k=60)


def test_long_tables_are_paged_and_miss_no_one(service, console):
    found, path = [], "/learners?q=LEARNER-"
    while path:
        reply = console.http.get(path.replace("&amp;", "&"))
        found.append(re.findall(r">(learner-\d+)</a>", reply.text))
        path = next(iter(re.findall(r'href="([^"]+)">Next', reply.text)), None)
    assert (max(map(len, found)), sorted(each for rows in found for each in rows)) == (
        25,
        sorted(f"learner-{n}" for n in range(1, 401)),
    )
    assert "Page 3 of 3" in console.text("/catalogue", page=99)


def test_downloads_hold_everyones_lists_as_text(service, console):
    service.catch_up()
    rows = list(csv.DictReader(io.StringIO(console.post("/connections/lists", form="csv").text)))
    assert [row["item"] for row in rows if row["learner"] == "learner-9"] == service.items("learner-9")
    assert all(row["title"].startswith("'=1+1") for row in rows)
    sheet = openpyxl.load_workbook(io.BytesIO(console.post("/connections/lists", form="xlsx").content)).active
    assert (sheet.max_row, sheet["E2"].data_type, sheet["E2"].value.startswith(MARKUP)) == (len(rows) + 1, "s", True)


def test_a_bad_upload_says_why_and_a_discarded_one_stores_nothing(service, console):
    unclear = {"events": ("../a log.csv", "learner,item,time\nzed,data-1,01/02/2026\nzed,data-2,03/04/2026")}
    refusal = text_of(console.post("/import", 422, files=unclear))
    assert ("a log.csv" in refusal, "comes first, with “Dates”" in refusal, "tmp" in refusal) == (True, True, False)
    people = {"learners": ("people.csv", "learner,email,job\nzed,zed@example.org,pilot")}
    understood = console.post("/import", files=unclear | people, dates="day-first")
    assert "left out the column 'email'" in text_of(understood)
    console.post("/import/confirm", upload=field(understood, "upload"), discard="true")
    assert "expired" in console.post("/import/confirm", 422, upload=field(understood, "upload")).text
    assert service.events("zed") == []


@pytest.mark.parametrize(
    ("content", "fields", "way_out"),
    [
        (b"learner,item\nzo\xe9,a", {"encoding": "utf-8"}, "with “Encoding” under “If the export is misread”."),
        ("learner,item\nzed,a", {"item_column": "Badge"}, "Check “Item column” under"),
        ("learner,item\nzed,a", {"site_url": "example.org"}, "“Your platform's address” is 'example.org'."),
        ("learner,item\nzed,a", {"level": "unit"}, "“What to recommend” under"),
    ],
)
def test_a_refusal_names_the_forms_own_field(console, content, fields, way_out):
    refusal = text_of(console.post("/import", 422, files={"events": ("log.csv", content)}, **fields))
    assert (way_out in refusal, "--" in refusal) == (True, False), refusal


def test_a_catalogue_that_would_fix_the_level_says_so_first(console):
    nested = {"items": ("nested.csv", "item,title,parent\nweb-1,Web,\npage-1,Page,web-1")}
    assert "courses are recommended" in text_of(console.post("/import", files=nested))


def test_a_catalogue_can_be_uploaded_by_itself(service, console):
    understood = console.post("/import", files={"items": ("more.csv", "item,title\nweb-1,Renamed")})
    console.post("/import/confirm", upload=field(understood, "upload"))
    assert "Renamed" in console.text("/catalogue/item", item="web-1")
    wait_for(lambda: service.model() == "auto-2")


def test_retraining_and_rollback(service, console):
    console.post("/retrain")
    wait_for(lambda: service.model() == "auto-3")
    assert "That model is live now" in console.post("/rollback", model=1).text
    assert service.model() == "auto-1"
