"""What a platform's plugin needs of the HTTP API, and what can be checked of the block with no Moodle."""

import io
import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import httpx
import pytest
from conftest import lacking
from pages import Console, text_of, visit
from servers import Service

from nextlesson.sources.connectors.moodle.access import FUNCTIONS

INTEGRATION = Path(__file__).parents[1] / "integrations" / "moodle"
BLOCK = INTEGRATION / "block_nextlesson"


@pytest.fixture(scope="module")
def service(academy_files, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("plugin"), *academy_files, "--retrain-events", 0) as found:
        yield found


def client(service, scope):
    key = service.call("POST", "/v1/keys", {"name": scope, "scopes": [scope]})["key"]
    return httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {key}"})


def put(service, learner, status=200, **fields):
    return service.call("PUT", "/v1/preferences", fields, status=status, learner=learner)


def test_preferences_shape_lists_and_are_those_of_the_learners_page(service):
    assert service.call("GET", "/v1/preferences", learner="new-1") == {"interests": "", "goal": "", "dismissed": []}
    first, second = service.items("new-1", k=2)
    put(service, "new-1", dismissed=[first, first], interests=" forecasting ", goal="data-4")
    page = visit(service, "new-1", ("dismiss", second))
    assert "Introduction to SQL" in text_of(page)
    expected = {"interests": "forecasting", "goal": "data-4", "dismissed": [first, second]}
    assert service.call("GET", "/v1/preferences", learner="new-1") == expected
    assert not {first, second} & set(service.items("new-1", k=100))


def test_a_preference_that_is_left_out_is_kept_and_null_empties_it(service):
    whole = put(service, "new-2", dismissed=["web-1"], interests="sql", goal="data-4")
    assert put(service, "new-2") == put(service, "new-2", **whole) == whole
    emptied = put(service, "new-2", goal=None, dismissed=None)
    assert put(service, "new-2", **emptied) == {"interests": "sql", "goal": "", "dismissed": []}


@pytest.mark.parametrize("fields", [{"goal": "SQL Joins"}, {"dismissed": ["web-1", "gone"]}, {"intrests": "sql"}])
def test_a_wrong_preference_is_named_and_changes_nothing(service, fields):
    assert f"body.{next(iter(fields))}" in put(service, "new-3", 422, interests="sql", **fields)["detail"]
    assert service.call("GET", "/v1/preferences", learner="new-3")["interests"] == ""


def test_a_posted_list_counts_when_shown_and_its_items_when_opened(service):
    def stages():
        return {each["item"]: each["stage"] for each in service.call("GET", "/v1/learners", learner="new-4")["shown"]}

    asked = {"learner": "new-4", "only": ["web-1", "sales-1"]}
    service.call("POST", "/v1/recommendations", asked)
    assert stages() == {}
    service.call("POST", "/v1/recommendations", asked | {"shown": True})
    for item in ("web-1", "data-1"):
        service.call("POST", "/v1/opened", {"learner": "new-4", "item": item}, status=204)
    assert stages() == {"web-1": "opened", "sales-1": "shown"}
    assert service.events("new-4") == []
    assert "needs a `learner`" in service.call("POST", "/v1/recommendations", {"shown": True}, status=422)["detail"]


def test_a_plugins_key_opens_these_routes_and_no_others(service):
    described = service.call("GET", "/openapi.json")["paths"]
    routes = [(method.upper(), path) for path in described for method in described[path] if path[-1] != "z"]
    with client(service, "plugin") as http:
        allowed = {" ".join(route) for route in routes if http.request(*route).status_code != 403}
        assert http.get("/v1/recommendations?learner=ana").status_code == 200
        assert http.post("/sign-in", data={"key": http.headers["Authorization"].split()[1]}).status_code == 403
    assert allowed - {"GET /xapi/about"} == {
        *("GET /v1/recommendations", "POST /v1/recommendations"),
        *("POST /v1/opened", "POST /v1/events", "GET /v1/preferences", "PUT /v1/preferences"),
        *("GET /v1/learners", "DELETE /v1/learners"),
    }


def test_a_read_key_cannot_change_preferences(service):
    with client(service, "read") as http:
        assert http.get("/v1/preferences?learner=ana").status_code == 200
        assert http.put("/v1/preferences?learner=ana", json={}).status_code == 403


def test_the_console_offers_the_block_as_moodle_wants_it(service):
    path = "/connections/block_nextlesson.zip"
    assert httpx.get(service.url + path).status_code == 303
    archive = zipfile.ZipFile(io.BytesIO(Console(service).http.get(path).content))
    assert {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")} == {
        f"nextlesson/{each.relative_to(BLOCK).as_posix()}": each.read_bytes()
        for each in BLOCK.rglob("*")
        if each.is_file()
    }


def test_the_php_has_no_syntax_errors():
    if not shutil.which("php"):
        lacking("PHP")
    files = list(INTEGRATION.rglob("*.php"))
    assert files
    for path in files:
        result = subprocess.run(["php", "-n", "-d", "error_reporting=-1", "-l", path], capture_output=True, text=True)
        assert result.stdout + result.stderr == f"No syntax errors detected in {path}\n"


@pytest.mark.parametrize("path", [BLOCK / "db/services.php", INTEGRATION.parents[1] / "docs/moodle.md"])
def test_the_blocks_service_and_the_guide_have_every_function_that_the_sync_calls(path):
    assert set(FUNCTIONS) <= set(re.findall(r"\w+", path.read_text()))


def test_the_blocks_script_was_built_from_its_source():
    built_from = json.loads((BLOCK / "amd/build/list.min.js.map").read_text())["sourcesContent"]
    assert built_from == [(BLOCK / "amd/src/list.js").read_text()], "Run `make block-script`."
