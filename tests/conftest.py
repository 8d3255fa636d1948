import os
import subprocess
import sys

import pytest
from logs import two_groups
from pages import CHROMIUM
from playwright.sync_api import expect, sync_playwright
from servers import Postgres

import nextlesson as nl
from nextlesson.demo.academy import generate_academy
from nextlesson.models.registry import MODELS


@pytest.fixture(scope="session")
def academy():
    return generate_academy(learners=400)


@pytest.fixture(scope="session")
def academy_data(academy):
    return nl.read(academy.events, items=academy.items, learners=academy.learners)


@pytest.fixture(scope="session")
def academy_model(academy_data):
    return nl.train(academy_data)


@pytest.fixture(scope="session")
def groups():
    return two_groups()


@pytest.fixture(scope="session", params=MODELS)
def model(request, groups):
    """Each model in turn, trained on the log with two interest groups."""
    return nl.train(groups, request.param)


@pytest.fixture
def command(tmp_path):
    """Run the real command in a fresh process, in a scratch folder."""

    def run(*arguments, status=0):
        line = [sys.executable, "-m", "nextlesson", *map(str, arguments)]
        result = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path)
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def write(tmp_path):
    def write(content, name="events.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_database(request):
    """Makes the `database` of a `Service`, of each kind in turn."""
    return request.getfixturevalue("postgres").new_database if request.param == "postgresql" else lambda: None


@pytest.fixture(scope="session")
def academy_files(academy, tmp_path_factory):
    """As arguments of a command."""
    folder, arguments = tmp_path_factory.mktemp("academy"), []
    for name in ("events", "items", "learners", "prerequisites"):
        getattr(academy, name).write_csv(folder / f"{name}.csv")
        arguments += [*[f"--{name}"] * (name != "events"), folder / f"{name}.csv"]
    return arguments


@pytest.fixture(scope="session")
def browser():
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no process is left with one at the end."""
    longest = ("test_service_life.py", "test_cluster.py", "test_service.py", "test_console.py", "test_learner_page.py")
    items.sort(key=lambda item: item.path.name not in longest)
