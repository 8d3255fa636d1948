"""Against stand-ins on loopback: a record store from the xAPI spec, and Moodle's web services from its source."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import exports as x
import pytest

import nextlesson as nl


@pytest.fixture
def serve():
    """Starts a server whose replies come from `answer(path, fields, headers)`, and gives its address."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url, form = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                status, reply = answer(url.path, dict(parse_qsl(url.query or form)), self.headers)
                body = json.dumps(reply).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


class Store:
    def __init__(self, count):
        self.statements, self.faults, self.requests = [], {}, []
        self.is_retried = threading.Event()
        self.add(count)

    def add(self, count):
        numbers = range(len(self.statements), len(self.statements) + count)
        self.statements += [x.statement("viewed", x.moodle_course(n + 2), id=f"id-{n}") for n in numbers]

    def __call__(self, path, fields, headers):
        self.requests.append(fields)
        if (headers["Authorization"], headers["X-Experience-API-Version"]) != ("Basic YW5hOnB3", "1.0.3"):
            return 401, {}
        start = int(fields.get("from", 0))
        fault = self.faults.get(start) if self.faults.get(start) == 400 else self.faults.pop(start, None)
        if fault == "silence":  # until the client gives up and asks again
            self.is_retried.wait(60)
        elif fault:
            return fault, {}
        elif start:
            self.is_retried.set()
        more = f"/more/pages?from={start + 2}" if start + 2 < len(self.statements) else ""
        return 200 if path == ("/more/pages" if start else "/xAPI/statements") else 404, {
            "statements": self.statements[start : start + 2],
            "more": more,
        }


def test_a_pull_pages_retries_resumes_and_then_adds_only_what_is_new(serve, command, tmp_path):
    store = Store(7)
    pull = ("pull", "xapi", f"{serve(store)}/xAPI", "-o", "s.jsonl", "--credentials", "ana:pw")
    store.faults = {0: 503, 2: "silence", 4: 400}
    assert "answered 400" in command(*pull, "--timeout", 2, status=2).stderr
    assert store.requests.count({"from": "2"}) > 1
    with (tmp_path / "s.jsonl").open("a") as file:
        file.write('{"half a line')

    store.faults.clear()
    store.requests.clear()
    assert "Added 3 statements" in command(*pull).stderr
    assert store.requests == [{"from": "4"}, {"from": "6"}]
    store.add(2)
    (tmp_path / "s.jsonl").chmod(0o644)
    assert "Added 2 statements" in command(*pull).stderr
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    assert "since" in store.requests[2]

    found = nl.inspect(nl.read(tmp_path / "s.jsonl"))
    assert (found["rows"], found["items"], found["dropped"]) == (9, 9, {})
    assert not any(
        secret in path.read_text() for path in tmp_path.iterdir() for secret in ("Quux", "192.0.2.7", "ana:pw")
    )


def test_what_a_pull_refuses(serve, command, tmp_path):
    (tmp_path / "mine").write_text("precious")
    assert "Check the credentials" in command("pull", "xapi", serve(Store(1)), "-o", "a", status=2).stderr
    assert "Choose another name" in command("pull", "xapi", serve(Store(1)), "-o", "mine", status=2).stderr
    other = Store(1)
    for more, message in ((f"{serve(other)}/x", "another host"), ("/statements", "same page")):
        address = serve(lambda *_, more=more: (200, {"statements": [], "more": more}))
        assert message in command("pull", "xapi", address, "-o", "b", status=2).stderr
    assert (other.requests, (tmp_path / "mine").read_text()) == ([], "precious")


def moodle(path, fields, headers):
    if (path, fields.get("moodlewsrestformat")) != ("/moodle/webservice/rest/server.php", "json"):
        return 404, {}
    if fields["wstoken"] != "secret":
        return 200, {"exception": "moodle_exception", "errorcode": "invalidtoken", "message": "Invalid token"}
    if fields["wsfunction"] == "core_course_get_categories":
        return 200, [{"id": 1, "name": "Maths"}]
    if fields["wsfunction"] == "core_course_get_courses":
        course = {"categoryid": 1, "format": "topics", "visible": 1, "startdate": 1_600_000_000, "enddate": 0}
        return 200, [
            course | {"id": 1, "fullname": "Front page", "format": "site"},
            course | {"id": 2, "fullname": "Sums &amp; more", "summary": "<p>Add <b>up</b></p>"},
            course | {"id": 3, "fullname": "Hidden", "visible": 0},
            course | {"id": 4, "fullname": "Ended", "enddate": 1_650_000_000},
        ]
    number = 10 * int(fields["courseid"])
    page = {
        "id": number,
        "name": "Page",
        "modname": "page",
        "visible": 1,
        "url": f"{x.SITE}/mod/page/view.php?id={number}",
        "availability": '{"op":"&","c":[]}',
    }
    return 200, [
        {
            "id": 1,
            "visible": 1,
            "modules": [page, {"id": number + 1, "name": "Label", "modname": "label", "availability": None}],
        }
    ]


def test_moodles_catalogue_keeps_hidden_and_deleted_courses_off_the_lists(serve, command, tmp_path, write):
    pull = ("pull", "moodle", f"{serve(moodle)}/moodle/", "-o", "catalogue.csv", "--token")
    assert "Invalid token" in command(*pull, "wrong", status=2).stderr
    command(*pull, "secret")
    rows = [x.moodle_row(f"'7' viewed the course with id '{course}'.") for course in (3, 4, 5)]
    rows += [
        x.moodle_row(f"'7' viewed the 'page' activity with course module id '{module}'.") for module in (20, 30, 50)
    ]
    log = write(x.as_csv([x.MOODLE_HEADERS["en"].split(","), *rows]))

    courses = nl.read(log, items=tmp_path / "catalogue.csv", level="course")
    assert "course-2" in courses.events["item"]
    assert courses.items.filter(item="course-2")["description"].to_list() == ["Add up"]
    assert [each.title for each in nl.train(courses, "popular").recommend()] == ["Sums & more"]
    resources = nl.read(log, items=tmp_path / "catalogue.csv", level="resource")
    assert [each.url for each in nl.train(resources, "popular").recommend()] == [f"{x.SITE}/mod/page/view.php?id=20"]
    assert resources.items["availability"][0] == '{"op":"&","c":[]}'
