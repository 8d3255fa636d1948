"""docs/moodle.md, followed on the newly installed site in MOODLE_ROOT. The tests run in order, on that one site."""

import os
import re
import socket
import time
from collections import Counter
from pathlib import Path

import pytest
import steps
from axe_playwright_python.sync_playwright import Axe
from moodle_site import PASSWORD, SCRIPTS, Moodle
from pages import sign_in
from playwright.sync_api import expect
from servers import Service, wait_for

SEND, RETRY = r"\block_nextlesson\task\send_events", r"\block_nextlesson\task\retry_events"
LOADED = ".block_nextlesson [data-region=list][aria-busy=false]"
LENGTH = 6
GUIDE = Path(__file__).parents[2] / "docs" / "moodle.md"


@pytest.fixture(scope="module")
def moodle():
    if "MOODLE_ROOT" not in os.environ:
        pytest.fail("Set MOODLE_ROOT to the folder of a newly installed Moodle. See docs/moodle.md.", pytrace=False)
    site = Moodle()
    site.run(SCRIPTS / "fill_site.php")
    site.php(f"update_internal_user_password(get_admin(), '{PASSWORD}');")
    site.php("set_config('debug', DEBUG_DEVELOPER); set_config('debugdisplay', 1); set_config('noemailever', 1);")
    with site.served():
        yield site


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service")) as found:
        yield found


@pytest.fixture(scope="module")
def window(browser):
    def window(**options):
        context = browser.new_context(viewport={"width": 1200, "height": 900}, **options)
        context.set_default_timeout(30_000)
        return context.new_page()

    return window


@pytest.fixture(scope="module")
def admin(moodle, window):
    return moodle.log_in(window(), "admin")


@pytest.fixture(scope="module")
def console(service, window):
    sign_in(page := window(), service)
    return page


@pytest.fixture
def dashboard(moodle, window):
    """A user's Dashboard, once the block has loaded."""
    pages = []

    def dashboard(username):
        pages.append(page := moodle.log_in(window(), username))
        page.locator(LOADED).wait_for(state="attached")
        return page

    yield dashboard
    for page in pages:
        page.context.close()


@pytest.fixture(scope="module")
def students(moodle):
    """Ids by user name, of those who can log in."""
    which = "\"username LIKE 'student%' AND deleted = 0 AND suspended = 0\""
    return moodle.php(f"return $DB->get_records_select_menu('user', {which}, null, 'id', 'username, id');")


def cards(page):
    page.locator(LOADED).wait_for(state="attached")
    found = page.locator(".block_nextlesson [role=listitem]").all()
    return [f"course-{each.get_attribute('data-course-id')}" for each in found]


def acted(page, action):
    """The cards, once the block has asked for them again."""
    with page.expect_response(re.compile("get_list")):
        action()
    return cards(page)


def types(service, learner, item):
    return [each["type"] for each in service.events(learner) if each["item"] == item and each["type"] != "view"]


def enrol(moodle, learner, item, role="student"):
    moodle.php(f"""
        $method = $DB->get_record('enrol', ['enrol' => 'manual', 'courseid' => {item.removeprefix("course-")}]);
        $role = $DB->get_field('role', 'id', ['shortname' => '{role}']);
        enrol_get_plugin('manual')->enrol_user($method, {learner}, $role);
    """)


def complete(moodle, learner, item):
    fields = f"['userid' => {learner}, 'course' => {item.removeprefix('course-')}]"
    moodle.php(f"(new completion_completion({fields}))->mark_complete();")


def waiting(moodle):
    return moodle.php("return $DB->count_records('block_nextlesson_queue');")


def records(service, students):
    found = (service.call("GET", "/v1/learners", learner=each) for each in students.values())
    return [(own["attributes"], sorted((each["item"], each["type"]) for each in own["events"])) for own in found]


@pytest.fixture(scope="module")
def synced_by_hand(moodle, admin, students, tmp_path_factory):
    """The students' records, from a site with no block. Web services are then off again."""
    functions = re.search(r"```text\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1].split()
    with pytest.MonkeyPatch.context() as patch, Service(tmp_path_factory.mktemp("by-hand")) as other:
        patch.setenv("NEXTLESSON_PLATFORM_TOKEN", steps.token_by_hand(admin, functions))
        other.command("connect", "moodle", moodle.url)
        found = records(other, students)
    moodle.php("set_config('enablewebservices', 0); set_config('webserviceprotocols', '');")
    moodle.php("unassign_capability('webservice/rest:use', $DB->get_field('role', 'id', ['shortname' => 'manager']));")
    return found


def test_a_token_made_by_hand_syncs_a_site_that_has_no_block(synced_by_hand):
    assert {kind for _, events in synced_by_hand for _, kind in events} == {"enrol", "assign", "complete", "suspend"}


def test_from_a_stock_site_to_a_dashboard(moodle, service, admin, console, dashboard, tmp_path):
    before = moodle.log_in(admin.context.browser.new_page(), "student1")  # who now has a Dashboard of their own
    started = time.monotonic()
    steps.install_block(admin, console, service, tmp_path)
    steps.open_status(admin)
    expect(admin.get_by_text("cURL blocked hosts list")).to_be_visible()
    steps.allow_private_address(admin, service)
    steps.open_status(admin)
    expect(admin.get_by_text("its key works")).to_be_visible()
    moodle.php("""
        $field = $DB->get_field('user_info_field', 'id', ['shortname' => 'job']);
        $DB->insert_record('user_info_data', ['userid' => get_admin()->id, 'fieldid' => $field, 'data' => 'lead']);
        $DB->set_field('user_info_field', 'required', 1, ['id' => $field]);
    """)  # which the sync's account will need too
    steps.press(admin, "Make the token")
    token = admin.locator("#block-nextlesson-token").inner_text()
    admin.reload()  # which must not replace it
    steps.connect(console, service, moodle.url, token)
    assert console.get_by_role("alert").all_inner_texts() == []
    wait_for(lambda: "sync ended" in service.log, 600)
    console.goto(f"{service.url}/connections")
    expect(console.get_by_text(f"Synced with {moodle.url}")).to_be_visible()
    moodle.php("$DB->set_field('user_info_field', 'required', 0);")
    wait_for(lambda: service.model() != "popular", 600)
    before.close()
    assert len(cards(dashboard("student1"))) == LENGTH
    print(f"From the download to the first Dashboard took {time.monotonic() - started:.0f} s.")


def test_the_blocks_token_reads_all_that_a_managers_does(service, students, synced_by_hand):
    assert records(service, students) == synced_by_hand


def test_moodle_lets_every_student_join_everything_on_their_lists(moodle, service, students):
    courses = moodle.php("return $DB->get_fieldset_select('course', 'id', 'category > 0');")
    everything = [f"course-{each}" for each in courses]
    assert len(moodle.unjoinable({students["student20"]: everything})) == 10  # the check can fail

    from_api = {learner: service.items(learner, k=100) for learner in students.values()}
    in_block = {learner: moodle.block_of(username) for username, learner in students.items()}
    for name, lists in {"API": from_api, "block": in_block}.items():
        refused = moodle.unjoinable(lists)
        print(f"{name}: {len(refused)} of {sum(map(len, lists.values()))} places fail, for {len(lists)} students.")
        assert refused == []
    assert {len(each) for each in in_block.values()} == {LENGTH}
    offered = Counter(item for items in from_api.values() for item in items)
    assert offered[f"course-{moodle.course('data-6')}"]  # starts in two weeks
    assert offered[f"course-{moodle.course('web-4')}"]  # for one cohort


def test_hidden_courses_leave_the_block_at_once_and_the_api_at_the_next_sync(moodle, service, students):
    learner = students["student20"]
    hidden = service.items(learner, k=3 * LENGTH)  # all that the block asks for at first
    ids = [int(item.removeprefix("course-")) for item in hidden]
    moodle.php(f"foreach ({ids} as $id) {{ course_change_visibility($id, false); }}")
    shown = moodle.block_of("student20")
    assert len(shown) == LENGTH
    assert not set(shown) & set(hidden)
    assert set(hidden) <= set(service.items(learner, k=100))
    assert {each["item"] for each in service.call("GET", "/v1/learners", learner=learner)["shown"]} >= set(shown)

    service.command("sync")
    assert not set(hidden) & {item for each in students.values() for item in service.items(each, k=100)}
    moodle.php(f"foreach ({ids} as $id) {{ course_change_visibility($id, true); }}")
    service.command("sync")


def test_not_interested_and_interests(moodle, service, students, dashboard):
    page, learner = dashboard("student40"), students["student40"]
    block, first = page.locator(".block_nextlesson"), cards(page)[0]
    assert all(block.locator("[data-region=reason]").all_inner_texts())
    after = acted(page, block.get_by_role("button", name="Not interested").first.click)
    assert (len(after), first in after, first in service.items(learner, k=100)) == (LENGTH, False, False)
    block.get_by_text("Not interested (1)").click()
    assert Axe().run(page, ".block_nextlesson [data-region=list]").response["violations"] == []
    assert first in acted(page, block.get_by_role("button", name="Suggest again").click)

    field, words = block.get_by_label("What would you like to learn?"), 'colour, french, "><b>{{id}}'
    field.fill(words)
    acted(page, lambda: field.press("Enter"))
    assert {"Colour & Type", "French A1"} <= set(block.locator("[data-region=name]").all_inner_texts())
    assert field.input_value() == words

    page.set_viewport_size({"width": 360, "height": 700})
    assert block.evaluate("(element) => element.scrollWidth <= element.clientWidth")
    page.goto(f"{moodle.url}/my/courses.php")
    assert block.count() == 0


def test_an_enrolment_and_a_completion_arrive_once(moodle, service, students, dashboard):
    page, learner = dashboard("student60"), students["student60"]
    chosen, given, taught = cards(page)[:3]
    page.locator(".block_nextlesson [data-region=name]").first.click()
    with page.expect_navigation():
        steps.press(page, "Enrol me")
    shown = service.call("GET", "/v1/learners", learner=learner)["shown"]
    assert [each["item"] for each in shown if each["stage"] == "opened"] == [chosen]

    enrol(moodle, learner, given)
    enrol(moodle, learner, taught, "editingteacher")
    complete(moodle, learner, chosen)
    moodle.adhoc_tasks(SEND)
    expected = [["enrol", "complete"], ["assign"], []]
    assert [types(service, learner, item) for item in (chosen, given, taught)] == expected
    service.command("sync")
    assert [types(service, learner, item) for item in (chosen, given, taught)] == expected

    method = f"$DB->get_record('enrol', ['enrol' => 'manual', 'courseid' => {given.removeprefix('course-')}])"
    moodle.php(f"enrol_get_plugin('manual')->unenrol_user({method}, {learner});")
    moodle.adhoc_tasks(SEND)
    service.command("sync")
    assert types(service, learner, given) == ["assign", "withdraw"]


def test_what_the_sync_sees_first_arrives_once_too(moodle, service, students):
    learner = students["student80"]
    item = service.items(learner)[0]
    enrol(moodle, learner, item)
    complete(moodle, learner, item)
    service.command("sync")
    moodle.adhoc_tasks(SEND)
    assert waiting(moodle) == 0
    service.command("sync")
    assert types(service, learner, item) == ["assign", "complete"]


def test_logging_in_as_a_student_changes_and_counts_nothing(moodle, service, students, dashboard):
    page, learner = dashboard("manager"), students["student100"]
    service.call("DELETE", "/v1/learners", learner=learner)  # what they have been shown so far
    page.goto(f"{moodle.url}/user/profile.php?id={learner}")
    page.get_by_role("link", name="Log in as").click()
    page.goto(f"{moodle.url}/my/")
    item = cards(page)[0]
    assert page.locator(".block_nextlesson").get_by_role("button").count() == 0
    page.locator(".block_nextlesson [data-region=name]").first.click()
    with page.expect_navigation():
        steps.press(page, "Enrol me")
    moodle.adhoc_tasks(SEND)
    assert service.call("GET", "/v1/learners", learner=learner)["shown"] == []
    assert types(service, learner, item) == ["assign"]


def test_an_outage_holds_up_no_dashboard_and_loses_no_event(moodle, service, students, admin, window):
    learner, deleted = students["student2"], students["student3"]
    item = service.items(learner)[0]
    service.stop()
    enrol(moodle, learner, item)
    moodle.php(f"delete_user(core_user::get_user({deleted}));")
    assert "did not answer" in moodle.adhoc_tasks(SEND) + moodle.task(RETRY)
    assert waiting(moodle) == 2

    moodle.php("cache::make('block_nextlesson', 'outage')->purge();")
    with socket.create_server(("127.0.0.1", service.port)):  # it takes connections, and never answers
        page = moodle.log_in(window(), "student2")
        expect(page.get_by_role("heading", name="Timeline")).to_be_visible()
        expect(page.get_by_text("Your suggestions are not available just now.")).to_be_visible()
    page.close()

    service.start()
    moodle.task(RETRY)
    assert (types(service, learner, item), service.events(deleted), waiting(moodle)) == (["assign"], [], 0)
    steps.open_status(admin)
    expect(admin.get_by_text("its key works")).to_be_visible()


def test_moodles_data_requests_export_and_erase(moodle, service, students):
    learner = students["student4"]
    service.call("PUT", "/v1/preferences", {"interests": "forecasting"}, learner=learner)
    request = f"""
        $manager = new core_privacy\\manager();
        $approved = new core_privacy\\local\\request\\contextlist_collection({learner});
        $found = $manager->get_contexts_for_userid({learner})->get_contextlist_for_component('block_nextlesson');
        $approved->add_contextlist(new core_privacy\\local\\request\\approved_contextlist(
            core_user::get_user({learner}), 'block_nextlesson', $found->get_contextids()));
    """
    is_compliant, exported = moodle.php(f"""{request}
        ($archive = new ZipArchive())->open($manager->export_user_data($approved));
        $names = array_map([$archive, 'getNameIndex'], range(0, $archive->count() - 1));
        $content = $archive->getFromName(current(preg_grep('~nextlesson/data.json$~', $names)));
        return [$manager->component_is_compliant('block_nextlesson'), json_decode($content)];
    """)
    assert is_compliant
    assert exported == service.call("GET", "/v1/learners", learner=learner)
    assert exported["events"]
    assert not re.search("(?i)religion|student4|generated", str(exported))

    moodle.php(f"{request} $manager->delete_data_for_user($approved);")
    service.command("sync")
    assert service.events(learner) == []
    assert service.call("GET", "/v1/preferences", learner=learner)["interests"] == ""


def test_lti_opens_the_students_own_page(moodle, service, students, admin, console, dashboard):
    steps.register_tool(admin, console, service)
    steps.add_tool_to_home(admin)
    steps.let_everyone_launch(admin)
    page = dashboard("student5")
    page.get_by_role("menuitem", name="Home").click()
    page.get_by_role("link", name=steps.TOOL).click()
    [best] = service.call("GET", "/v1/recommendations", learner=students["student5"], k=1)["items"]
    expect(page.frame_locator("#contentframe").get_by_role("link", name=best["title"]).first).to_be_visible()
    console.goto(f"{service.url}/connections")
    expect(console.get_by_text("100% of 1 launch")).to_be_visible()


def test_xapi_adds_views_and_doubles_nothing(moodle, service, students, admin, dashboard):
    if not (archive := os.environ.get("LOGSTORE_XAPI_ZIP")):
        pytest.skip("needs LOGSTORE_XAPI_ZIP, the path of the plugin Logstore xAPI")
    key = service.call("POST", "/v1/keys", {"name": "xAPI", "scopes": ["write"]})["key"]
    steps.install_logstore(admin, service, key, Path(archive))
    page, learner = dashboard("student6"), students["student6"]
    chosen, given = cards(page)[:2]
    page.locator(".block_nextlesson [data-region=name]").first.click()
    with page.expect_navigation():
        steps.press(page, "Enrol me")
    enrol(moodle, learner, given)
    complete(moodle, learner, chosen)
    moodle.adhoc_tasks(SEND)
    moodle.task(r"\logstore_xapi\task\emit_task")
    assert (chosen, "view") in {(each["item"], each["type"]) for each in service.events(learner)}
    service.command("sync")
    assert [types(service, learner, item) for item in (chosen, given)] == [["enrol", "complete"], ["assign"]]
