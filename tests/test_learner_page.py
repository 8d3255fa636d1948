"""The learner's page, through LTI and through the embed, and what it adds to the Impact page."""

import re
import time
from urllib.parse import parse_qsl, urlsplit

import httpx
import jwt
import numpy as np
import polars as pl
import pytest
from lms import LTI, TOOL, Platform
from pages import CHROMIUM, Console, faults_of, field, text_of, visit
from playwright.sync_api import expect
from servers import Service, wait_for

from nextlesson.service.console.impact import Difference

NO_STORAGE = """if (self !== top) {
  Object.defineProperty(self, "sessionStorage", {get() { throw new Error("blocked"); }});
  Object.defineProperty(document, "cookie", {get: () => ""});
}"""


@pytest.fixture(scope="module")
def service(new_database, academy_files, tmp_path_factory):
    with Service(
        tmp_path_factory.mktemp("page"), *academy_files, "--retrain-events", 0, database=new_database()
    ) as found:
        yield found


@pytest.fixture(scope="module")
def console(service):
    return Console(service)


@pytest.fixture
def unregistered(service, console):
    platform = Platform(service.url)
    yield platform
    platform.server.shutdown()
    for each in re.findall(r'name="platform" value="(\w+)"', console.http.get("/connections").text):
        console.post("/connections/claim", platform=each, remove="true")
    console.post("/connections/origins", sites="")


@pytest.fixture
def platform(unregistered, console):
    console.post("/connections/platforms", **unregistered.details)
    return unregistered


def log_in(platform, user="learner-1"):
    """The query that reaches the platform, and the cookie."""
    reply = httpx.get(platform.login_url(user))
    assert reply.status_code == 302, text_of(reply)
    return dict(parse_qsl(urlsplit(reply.headers["location"]).query)), {
        "cookie": reply.headers["set-cookie"].split(";")[0]
    }


def launch(platform, user="learner-1", seconds=300):
    query, cookie = log_in(platform, user)
    form = platform.launch_form(query, seconds)
    return httpx.post(form["launch_url"], data=form, headers=cookie)


def listed(reply):
    return re.findall(r'<button class="plain" name="value" value="([^"]+)"', reply.text.partition("</ol>")[0])


def embed(service, learner, **more):
    return service.call("POST", "/v1/embed", {"learner": learner, **more})


def test_a_login_asks_as_the_specification_says_and_the_launch_shows_that_learners_list(service, platform):
    query, _ = log_in(platform)
    fixed = {
        "scope": "openid",
        "response_type": "id_token",
        "response_mode": "form_post",
        "prompt": "none",
        "site": "1",
    }
    hints = {"login_hint": "learner-1", "lti_message_hint": "a hint & more", "client_id": "client-1"}
    assert (fixed | hints | {"redirect_uri": f"{service.url}/lti/launch"}).items() <= query.items()
    service.catch_up()
    assert listed(launch(platform)) == service.items("learner-1", k=6)
    platform.claims = {LTI + "launch_presentation": {"locale": "fr-CA"}, "aud": ["client-1", "other"]}
    assert "Pour la suite" in launch(platform).text
    platform.change_keys()
    assert launch(platform).status_code == 200
    assert jwt.PyJWKSet.from_dict(httpx.get(f"{service.url}/lti/jwks").json()).keys[0].algorithm_name == "RS256"


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"iss": "https://other.example"}, "issuer"),
        ({"aud": "other"}, "Audience"),
        ({"azp": "other"}, "another tool"),
        ({LTI + "deployment_id": "other"}, "deployment id"),
        ({LTI + "version": "1.1"}, "1.3.0"),
        ({LTI + "message_type": "LtiDeepLinkingRequest"}, "resource link request"),
        ({LTI + "resource_link": {}}, "no resource link"),
        ({LTI + "target_link_uri": "https://other.example/"}, "another address"),
        ({"sub": ""}, "anonymous"),
    ],
)
def test_a_wrongly_addressed_launch_is_refused(platform, claims, cause):
    platform.claims = claims
    reply = launch(platform)
    assert (reply.status_code, cause in text_of(reply)) == (401, True), text_of(reply)


def test_a_replayed_expired_or_wrongly_signed_launch_is_refused(service, platform):
    (query, cookie), (other, other_cookie) = log_in(platform), log_in(platform)
    form = platform.launch_form(query)
    claims, key_id = jwt.decode(form["id_token"], options={"verify_signature": False}), platform.registration.get_kid()

    def refusal(headers=cookie, **changes):
        reply = httpx.post(form["launch_url"], data=form | changes, headers=headers)
        return None if reply.status_code == 200 else text_of(reply)

    def signed(key, algorithm="RS256", **changes):
        return jwt.encode(claims | changes, key, algorithm, {"kid": key_id})

    stranger, own_key = Platform(service.url), platform.registration.get_platform_private_key()
    stranger.server.shutdown()
    assert "Signature" in refusal(id_token=signed(stranger.registration.get_platform_private_key()))
    assert "not valid" in refusal(id_token=signed(None, "none"))
    assert "not valid" in refusal(id_token=signed("k" * 32, "HS256"))
    assert "not yet valid" in refusal(id_token=signed(own_key, iat=time.time() + 600))
    assert "expired" in text_of(launch(platform, seconds=-120))
    assert "not issued here" in refusal(state=embed(service, "a")["url"].partition("token=")[2])
    assert "this login" in refusal(other_cookie, state=other["state"])
    assert "this browser" in refusal(other_cookie)
    assert "this browser" in refusal({"sec-fetch-site": "cross-site"}, binding=cookie["cookie"].partition("=")[2])
    assert refusal() is None
    assert "used already" in refusal()


def test_a_login_from_elsewhere_or_for_elsewhere_is_refused(service, platform):
    url = urlsplit(platform.login_url("learner-1"))
    for changes, status in (
        ({}, 302),
        ({"iss": "https://other.example"}, 400),
        ({"target_link_uri": "https://other.example"}, 400),
    ):
        assert httpx.post(f"{service.url}/lti/login", data=dict(parse_qsl(url.query)) | changes).status_code == status


def test_the_console_shows_the_match_rate_and_another_claim_can_be_chosen(service, console, platform):
    platform.claims = {LTI + "custom": {"user_id": "learner-5", "unfilled": "$Canvas.user.id"}}
    service.catch_up()
    assert listed(launch(platform, "opaque")) != service.items("learner-5", k=6)
    shown = console.http.get("/connections")
    assert all(each in text_of(shown) for each in ("0% of 1 launch matched", "custom.user_id: 100% match"))
    console.post("/connections/claim", platform=field(shown, "platform"), claim="custom.user_id")
    assert listed(launch(platform, "opaque")) == service.items("learner-5", k=6)
    platform.claims = {}
    assert "lacks the claim" in launch(platform).text


def test_the_same_user_of_a_second_platform_is_someone_else(service, console, platform):
    second = Platform(service.url)
    console.post("/connections/platforms", **second.details)
    token = field(launch(second), "token")
    second.server.shutdown()
    assert jwt.decode(token, options={"verify_signature": False})["sub"] == f"learner-1@{urlsplit(second.url).netloc}"
    assert (
        "https://"
        in console.post("/connections/platforms", 422, **second.details | {"keys_url": "http://lms.example/k"}).text
    )


def test_dynamic_registration_needs_an_invitation_and_uses_it_up(console, unregistered, page):
    def invitation():
        made = console.post("/connections/invite", once=field(console.http.get("/connections"), "once"))
        address = re.search(r"http\S+invitation=\S+", text_of(made))[0]
        return f"{address}&openid_configuration={unregistered.url}/configuration&registration_token=once"

    assert httpx.get(invitation().replace("invitation=", "invitation=x")).status_code == 400
    unregistered.issuer = "https://other.example"
    assert "claims to be" in httpx.get(invitation()).text
    assert unregistered.registered is None
    unregistered.issuer = unregistered.url
    page.goto(unregistered.framing(address := invitation()))
    expect(page).to_have_title("org.imsglobal.lti.close")
    authorization, sent = unregistered.registered
    assert (authorization, sent["response_types"], sent["redirect_uris"]) == (
        "Bearer once",
        ["id_token"],
        [sent[TOOL]["target_link_uri"]],
    )
    assert launch(unregistered).status_code == 200
    assert "used up" in httpx.get(address).text


@pytest.mark.parametrize("issuer", ["https://canvas.instructure.com", "https://canvas.beta.instructure.com", None])
def test_canvas_registers_in_a_frame_of_the_schools_own_host(console, unregistered, page, issuer):
    school, shared = unregistered.url, unregistered.url.replace("localhost", "127.0.0.1")
    unregistered.issuer = issuer or shared  # a self-hosted one may have its own
    product = {"product_family_code": "canvas"}
    unregistered.announced = {"https://purl.imsglobal.org/spec/lti-platform-configuration": product}
    made = console.post("/connections/invite", once=field(console.http.get("/connections"), "once"))
    address = re.search(r"http\S+invitation=\S+", text_of(made))[0]
    page.goto(unregistered.framing(f"{address}&openid_configuration={shared}/configuration"))
    expect(page).to_have_title("org.imsglobal.lti.close")
    assert unregistered.registered[1][TOOL]["custom_parameters"] == {"user_id": "$Canvas.user.id"}
    shown = console.http.get("/connections")
    assert f"{school.removeprefix('http://')} client" in text_of(shown)
    console.post("/connections/claim", platform=field(shown, "platform"), remove="true")


def test_a_launch_in_a_frame_with_third_party_cookies_blocked(platform, browser):
    with browser.browser_type.launch(executable_path=CHROMIUM, args=["--test-third-party-cookie-phaseout"]) as strict:
        page = strict.new_page()
        page.goto(platform.framing(platform.login_url("learner-1")))
        expect(page.frame_locator("iframe").locator("#next li")).to_have_count(6)


@pytest.mark.parametrize("kept_in", ["the frame", "the platform", "a new window"])
def test_a_launch_in_a_frame_that_keeps_no_cookie_at_all(console, platform, page, kept_in):
    def lose_cookies(route):
        if route.request.frame.parent_frame:
            page.context.clear_cookies()
        route.continue_()

    page.route(re.compile("/auth"), lose_cookies)
    if kept_in in ("the platform", "a new window"):
        page.add_init_script(NO_STORAGE)
    course = platform.framing(
        platform.login_url("learner-1") + "&lti_storage_target=_parent" * (kept_in == "the platform")
    )
    if kept_in == "the frame":  # Playwright turns partitioned storage off, so only a frame of the same site has any
        console.post("/connections/origins", sites=(course := course.replace("localhost", "127.0.0.1")))
    page.goto(course)
    shown = page.frame_locator("iframe")
    if kept_in == "a new window":
        with page.context.expect_page() as opened:
            shown.get_by_role("link", name="Open in a new window").click()
        shown = opened.value
    expect(shown.locator("main")).to_contain_text("Path to a goal")


def test_the_embed_shows_only_in_registered_sites_and_a_learners_choices_stick(service, console, unregistered, page):
    page.goto(unregistered.framing(html=embed(service, "zoe")["html"]))
    frame = page.frame_locator("iframe")
    wait_for(lambda: page.title() and page.frames[1].url.startswith("chrome-error:"))  # a call lets news of frames in
    console.post("/connections/origins", sites=unregistered.url + "/some/page")
    page.reload()

    frame.get_by_label("What would you like to learn?").fill("pivot")
    frame.get_by_label("What would you like to learn?").press("Enter")
    expect(frame.locator("#next li").first).to_contain_text("Matches your interest in pivot")
    frame.get_by_role("button", name=re.compile("Not interested.*Pivot Tables")).click()
    expect(frame.get_by_role("status")).to_contain_text("Pivot Tables will not be suggested again.")
    frame.get_by_label("Your goal").select_option(label="SQL Joins")
    frame.get_by_role("button", name="Show the path").click()
    expect(frame.locator("#path li")).to_contain_text(["Introduction to SQL", "SQL Joins"])

    service.send({"learner": "zoe", "item": "data-3", "type": "start"})
    service.catch_up()
    page.goto(embed(service, "zoe", language="es")["url"])
    expect(page.locator("#continue")).to_contain_text("Introduction to SQL Ya lo empezaste")
    expect(page.locator("#path li")).to_have_count(2)
    expect(page.locator("#next")).not_to_contain_text("Pivot Tables")
    page.set_viewport_size({"width": 360, "height": 800})
    assert (faults_of(page), "data-2" in service.items("zoe", k=60)) == ([], False)
    assert "data-2" not in str(service.call("GET", "/v1/similar", item="data-1", learner="zoe")["items"])
    page.get_by_text("Descartados").click()
    page.get_by_role("button", name="Volver a sugerir").click()
    expect(page.locator("#next")).to_contain_text("Pivot Tables")


def test_a_token_is_for_one_learner_a_short_time_and_nothing_else(service):
    reader = service.call("POST", "/v1/keys", {"name": "portal", "scopes": ["read", "write"]})["key"]
    assert httpx.post(f"{service.url}/v1/embed", json={"learner": "a"}, auth=("", reader)).status_code == 403
    brief, url = embed(service, "ben", seconds=1)["url"], embed(service, "ben")["url"]
    token = field(httpx.get(url), "token")
    forged = jwt.encode(jwt.decode(token, options={"verify_signature": False}) | {"sub": "learner-1"}, "k" * 32)

    def dismiss(token):
        form = {"token": token, "action": "dismiss", "value": "web-1", "learner": "learner-1"}
        return httpx.post(f"{service.url}/learn", data=form).status_code

    assert (dismiss(forged), dismiss(url.partition("token=")[2]), dismiss(token)) == (401, 401, 200)
    assert service.call("GET", "/v1/learners", learner="learner-1")["wishes"]["dismissed"] == []
    assert httpx.get(f"{service.url}/v1/recommendations?learner=ben", auth=("", token)).status_code == 401
    time.sleep(1.1)
    assert httpx.get(brief).status_code == 401
    service.call("DELETE", "/v1/learners", learner="ben")
    assert (dismiss(token), httpx.get(url).status_code) == (401, 401)
    held = service.call("GET", "/v1/learners", learner="ben")
    assert (held["shown"], held["wishes"]["dismissed"]) == ([], [])


def test_what_is_shown_is_followed_until_it_is_completed(service, console, unregistered, page):
    service.catch_up()
    items = service.items("ivy", k=6)
    service.call("PUT", "/v1/items", [{"item": items[0], "url": f"{unregistered.url}/course"}])
    console.text("/learners/preview", learner="ivy")
    assert service.call("GET", "/v1/learners", learner="ivy")["shown"] == []
    page.goto(embed(service, "ivy")["url"])
    page.locator("#next a").first.click()
    page.wait_for_url(f"{unregistered.url}/course")
    done = [(items[1], "enrol", None), (items[2], "pass", None), (items[3], "pass", "2020-01-01")]
    service.send(*({"learner": "ivy", "item": item, "type": kind, "time": time} for item, kind, time in done))
    stages = [each["stage"] for each in service.call("GET", "/v1/learners", learner="ivy")["shown"]]
    assert stages == ["opened", "started", "completed", "shown", "shown", "shown"]
    assert re.search(r"auto-1 \d+ \d+ [3-9] \S+ [2-9] \S+ 1 ", console.text("/impact"))


def test_a_comparison_group_is_stable_and_its_difference_waits_for_enough_learners(service, console):
    assert "Too early to tell" in console.post("/impact", percent=50).text
    learners = [f"learner-{number}" for number in range(100, 280)]
    answers = [service.call("GET", "/v1/recommendations", learner=each, shown="true") for each in learners]
    assert [service.call("POST", "/v1/recommendations", {"learner": each})["model"] for each in learners[:30]] == [
        each["model"] for each in answers[:30]
    ]
    assert {item["why"]["kind"] for each in answers if each["model"] == "popular" for item in each["items"]} <= {
        "popular",
        "unlocked",
        "new",
    }
    assert "Too early to tell" in console.text("/impact")
    takers = [(learner, each) for learner, each in zip(learners, answers, strict=True) if each["model"] != "popular"]
    service.send(*({"learner": learner, "item": each["items"][0]["item"]} for learner, each in takers[:40]))
    assert f"Personal lists {len(takers)} 40 " in (shown := console.text("/impact"))
    assert "Personal lists get more learners started" in shown
    console.post("/impact", percent=0)
    assert {service.call("GET", "/v1/recommendations", learner=each)["model"] for each in learners[:30]} == {"auto-1"}


def test_the_interval_keeps_its_coverage():
    random = np.random.default_rng(0)
    draws = zip(random.binomial(900, 0.12, 2_000).tolist(), random.binomial(100, 0.08, 2_000).tolist(), strict=True)
    found = [Difference.between((900, first), (100, second)) for first, second in draws]
    assert 0.93 < np.mean([each.low < 0.04 < each.high for each in found]) < 0.97


def test_saved_interests_give_one_list_everywhere(service, console):
    service.call("PUT", "/v1/learners", [{"learner": "keen", "job": "designer"}])
    service.catch_up()
    page = visit(service, "keen", ("interests", "excel pivot tables, javascript"))
    found = service.call("GET", "/v1/recommendations", learner="keen")["items"]
    exported = pl.read_csv(service.command("export", "lists").stdout.encode()).filter(learner="keen")

    assert [each["title"] for each in found[:2]] == ["Pivot Tables", "JavaScript Basics"]
    assert listed(page) == [each["item"] for each in found[:6]]
    assert exported.select("item", "reason").rows() == [(each["item"], each["reason"]) for each in found]
    assert service.call("POST", "/v1/recommendations", {"learner": "keen"})["items"] == found
    assert "Matches your interest in javascript" in console.text("/learners/one", learner="keen")


def test_a_path_avoids_a_dismissed_course_where_it_can(service):
    def path():
        return [each["item"] for each in service.call("GET", "/v1/path", learner="choosy", goal="summit")["items"]]

    names = ("summit", "base", "north", "north-1", "south", "south-1")
    needs = [("summit", "base", None), *(("summit", side, "side") for side in ("north", "south"))]
    needs += [(side, f"{side}-1", None) for side in ("north", "south")]
    service.call("PUT", "/v1/items", [{"item": name, "title": f"Camp {name}."} for name in names])
    service.call(
        "PUT", "/v1/prerequisites", [dict(zip(("item", "requires", "any_of"), each, strict=True)) for each in needs]
    )
    _, first, side, _ = path()
    other = {"north": "south", "south": "north"}[side]

    page = visit(service, "choosy", ("dismiss", first), ("dismiss", "base"), ("goal", "summit"))
    assert path() == ["base", f"{other}-1", other, "summit"]
    assert f"Needed for Camp {other}." in text_of(page)
    assert f"Needed for Camp {side}." not in text_of(page)
