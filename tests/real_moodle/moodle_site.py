"""The Moodle in MOODLE_ROOT, through its PHP and through a browser."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from servers import wait_for

SCRIPTS = Path(__file__).parents[2] / "integrations" / "moodle" / "testing"
PASSWORD = "Generated-1"


class Moodle:
    def __init__(self):
        self.root = Path(os.environ["MOODLE_ROOT"])
        self.url = self.php("return $CFG->wwwroot;")

    def run(self, *arguments):
        result = subprocess.run(["php", *map(str, arguments)], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def php(self, body):
        """What the body of a function returns, when the administrator runs it."""
        start = f"require('{SCRIPTS}/bootstrap.php'); \\core\\session\\manager::set_user(get_admin());"
        code = f"{start} $result = (function () {{ global $CFG, $DB; {body} }})(); echo PHP_EOL, json_encode($result);"
        printed, _, result = self.run("-r", code).rpartition("\n")
        assert "/blocks/nextlesson/" not in printed, printed  # a warning that names one of the block's files
        return json.loads(result)

    def task(self, name):
        """One scheduled task. A whole run of cron would call out to moodle.org."""
        return self.run(self.root / "admin/cli/scheduled_task.php", f"--execute={name}")

    def adhoc_tasks(self, name):
        return self.run(self.root / "admin/cli/adhoc_task.php", f"--classname={name}")

    def user(self, username):
        return self.php(f"return $DB->get_field('user', 'id', ['username' => '{username}'], MUST_EXIST);")

    def course(self, shortname):
        return self.php(f"return $DB->get_field('course', 'id', ['shortname' => '{shortname}'], MUST_EXIST);")

    def unjoinable(self, lists):
        """Of each user's items, those whose enrolment page would not let them in."""
        asked = {user: [int(item.removeprefix("course-")) for item in items] for user, items in lists.items()}
        return json.loads(self.run(SCRIPTS / "unjoinable.php", json.dumps(asked)))

    @contextmanager
    def served(self):
        """By PHP's own server, unless another answers at the site's address."""
        if self._answers():
            yield
            return
        line = ["php", "-d", "opcache.enable_cli=1", "-S", urlsplit(self.url).netloc, "-t", self.root]
        environment = os.environ | {"PHP_CLI_SERVER_WORKERS": "4"}
        server = subprocess.Popen(line, env=environment, stderr=subprocess.DEVNULL, start_new_session=True)
        try:
            wait_for(self._answers, 60)
            yield
        finally:
            os.killpg(server.pid, signal.SIGTERM)

    def _answers(self):
        try:
            return bool(httpx.get(f"{self.url}/login/index.php", timeout=60))
        except httpx.ConnectError:
            return False

    def log_in(self, page, username):
        """It ends on the Dashboard."""
        page.goto(f"{self.url}/login/index.php")
        page.locator("#username").fill(username)
        page.locator("#password").fill(PASSWORD)
        page.locator("#loginbtn").click()
        page.wait_for_url(re.compile(r"/my/|/admin/"))
        return page

    def block_of(self, username):
        """The items in a user's block, by the requests that their browser would make."""
        with httpx.Client(base_url=self.url, follow_redirects=True, timeout=60) as http:
            token = re.search(r'name="logintoken" value="(\w+)"', http.get("/login/index.php").text)[1]
            form = {"username": username, "password": PASSWORD, "logintoken": token}
            sesskey = re.search(r'"sesskey":"(\w+)"', http.post("/login/index.php", data=form).text)[1]
            call = {"index": 0, "methodname": "block_nextlesson_get_list", "args": {}}
            [reply] = http.post("/lib/ajax/service.php", params={"sesskey": sesskey}, json=[call]).json()
        assert not reply["error"], reply
        return [f"course-{each}" for each in dict.fromkeys(re.findall(r'data-course-id="(\d+)"', reply["data"]))]
