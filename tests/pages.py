"""Using the service's pages, with a browser and without."""

import html
import re
import shutil

import httpx
from axe_playwright_python.sync_playwright import Axe
from servers import ADMIN_KEY

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
# Text at twice the size and spaced out, which is wider than it is in any machine's own font.
_WIDE_TEXT = "html { font-size: 200% } * { font-family: monospace !important; letter-spacing: 0.12em !important }"
_OVERFLOWS = """(rules) => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(rules);
  document.adoptedStyleSheets = [sheet];
  const overflows = document.documentElement.scrollWidth > innerWidth;
  document.adoptedStyleSheets = [];
  return overflows;
}"""


class Console:
    """An administrator who has signed in, without a browser."""

    def __init__(self, service, key=ADMIN_KEY):
        self.http = httpx.Client(base_url=service.url, follow_redirects=True, timeout=120)
        self.token = field(self.http.post("/sign-in", data={"key": key}), "form_token")

    def text(self, path, **query):
        reply = self.http.get(path, params=query)
        assert reply.status_code == 200, reply.text
        return text_of(reply)

    def post(self, path, status=200, files=None, **fields):
        reply = self.http.post(path, data={"form_token": self.token, **fields}, files=files)
        assert reply.status_code == status, text_of(reply)
        return reply


def field(reply, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', reply.text)[1])


def text_of(reply):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", reply.text)).split())


def sign_in(page, service):
    reply = page.goto(service.url)
    assert (page.url, reply.status) == (f"{service.url}/sign-in", 200), (page.content()[:500], service.log[-1500:])
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    page.get_by_label("Admin key").press("Enter")
    page.get_by_role("navigation", name="Sections").wait_for()


def misfits_of(page):
    styles = {"too wide": "", "too wide with large text": _WIDE_TEXT}
    return [fault for fault, rules in styles.items() if page.evaluate(_OVERFLOWS, rules)]


def faults_of(page):
    """Serious findings on accessibility, and whether the page is wider than its window."""
    found = Axe().run(page).response["violations"]
    serious = [(each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")]
    return serious + misfits_of(page)


def visit(service, learner, *actions):
    """The learner's page, after each action and its value."""
    reply = httpx.get(service.call("POST", "/v1/embed", {"learner": learner})["url"])
    for action, value in actions:
        reply = httpx.post(
            f"{service.url}/learn", data={"token": field(reply, "token"), "action": action, "value": value}
        )
    return reply
