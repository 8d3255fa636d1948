import os
import subprocess
import sys
from collections import Counter, defaultdict

import pytest
from logs import two_groups
from pages import CHROMIUM
from playwright.sync_api import Error, expect, sync_playwright
from servers import PG_CTL, Postgres

import nextlesson as nl
from nextlesson.demo.academy import generate_academy
from nextlesson.models.registry import MODELS

SLOW_FIXTURES = {"browser", "command", "postgres"}
SLOW_MODELS = {"ddpg", "din", "neural-mf"}
SERVER_MODULES = {"servers", "ray_cluster"}


def lacking(program):
    """Leaves the test out, except in CI, which has to run them all."""
    if os.environ.get("CI"):
        pytest.fail(f"needs {program}, and CI may not leave it out", pytrace=False)
    pytest.skip(f"needs {program}; see docs/install.md")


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


@pytest.fixture(scope="session")
def large_groups():
    """Enough for every model to find the pattern, whatever the seed and however the processor rounds."""
    return two_groups(1000)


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
def postgres_installed():
    if PG_CTL is None:
        lacking("PostgreSQL's server")


@pytest.fixture(scope="session")
def postgres(postgres_installed):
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
    """The system's Chromium, or else Playwright's own."""
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        try:
            launched = playwright.chromium.launch(executable_path=CHROMIUM)
        except Error as error:
            lacking(f"a Chromium that starts ({error.message.splitlines()[0]})")
        yield launched


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def starts_servers(module):
    return any(getattr(each, "__module__", None) in SERVER_MODULES for each in vars(module).values())


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """A test is slow if it starts a process, trains a slow model, or is in a file that can start a server."""
    for item in items:
        trains_slowly = any(f"[{name}]" in item.name for name in SLOW_MODELS)
        if SLOW_FIXTURES.intersection(item.fixturenames) or trains_slowly or starts_servers(item.module):
            item.add_marker(pytest.mark.slow)
    # The longest files go first, so that no process is left with one at the end.
    longest = ("test_service_life.py", "test_cluster.py", "test_service.py", "test_console.py", "test_learner_page.py")
    items.sort(key=lambda item: (item.path.name not in longest, not starts_servers(item.module)))


def pytest_terminal_summary(terminalreporter):
    """Names the tests that were left out, under what they need."""
    by_reason = defaultdict(Counter)
    for report in terminalreporter.stats.get("skipped", ()):
        by_reason[report.longrepr[2].removeprefix("Skipped: ")][report.nodeid.partition("[")[0]] += 1
    for reason, tests in sorted(by_reason.items()):
        terminalreporter.section(f"Left out: {reason}", "-", yellow=True)
        for name, cases in sorted(tests.items()):
            terminalreporter.line(name if cases == 1 else f"{name} ({cases} cases)")
