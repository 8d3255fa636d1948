"""A real nextlesson service and a real PostgreSQL server on loopback, for benchmarks and tests."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil
import psycopg

ADMIN_KEY = "an-admin-key-for-tests-only"
PG_CTL = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)


def wait_for(condition, seconds=180.0):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} did not hold within {seconds} s")
        time.sleep(0.1)
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    """For a server that cannot choose its own. Another process may take it, so start the server at once."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    """A cluster of its own, so that it can be restarted and its disk filled."""

    def __init__(self, parent=None):
        if PG_CTL is None:
            raise RuntimeError("PostgreSQL's server is not installed. On Debian: apt-get install postgresql")
        self.programs = Path(PG_CTL).resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-", dir=parent))
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-U", "nextlesson", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.port = free_port()
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "-l", os.devnull, "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate", check=False)

    def new_database(self):
        name, server = f"test_{secrets.token_hex(4)}", f"postgresql://nextlesson@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def remove(self):
        self.crash()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments, check=True):
        line = [self.programs / program, "-D", self.folder, *arguments]
        subprocess.run(line, user=self.user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL)


class Service:
    """`nextlesson serve`, with its log and by default its data in `folder`.

    It takes a port of its own choice when it first starts, and the same one after that.
    """

    def __init__(self, folder, *arguments, database=None, data=None, key=ADMIN_KEY, **environment):
        self.folder, self.arguments, self.data = Path(folder), arguments, Path(data or Path(folder, "data"))
        self.folder.mkdir(parents=True, exist_ok=True)
        self.place = ["--database", database] if database else ["--data", str(self.data)]
        self.environment = {**os.environ, "NEXTLESSON_ADMIN_KEY": key or "", **environment}
        self.port, self.url, self.process = 0, None, None
        self.http = httpx.Client(headers={"Authorization": f"Bearer {key}"}, timeout=120)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self.http.close()

    def start(self, until="/readyz"):
        line = [sys.executable, "-m", "nextlesson", "serve", *self.arguments, *self.place, "--port", self.port]
        with open(self.folder / "out", "a") as out, open(self.folder / "log", "a") as log:
            earlier = len(self.log)
            self.process = subprocess.Popen(list(map(str, line)), stdout=out, stderr=log, env=self.environment)
        try:
            # Until it says that it holds the port, whatever answers there is some other server.
            self.url, port = wait_for(lambda: self._announced(earlier), 900).groups()
            self.port, self.http.base_url = int(port), self.url
            wait_for(lambda: self.answers(until), 900)
        except BaseException:
            self.kill()
            raise
        return self

    def _announced(self, since):
        self._check_running()
        return re.search(r"Serving on (http://\S+:(\d+))\n", self.log[since:])

    def _check_running(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"The service ended:\n{self.log}")

    def answers(self, route):
        self._check_running()
        try:
            return self.http.get(route).status_code == 200
        except httpx.TransportError:
            return False

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def printed_key(self):
        return re.findall(r"nl_\S+", (self.folder / "out").read_text())

    def command(self, *arguments, status=0):
        """Another command, on the same store."""
        line = [sys.executable, "-m", "nextlesson", *map(str, arguments), *self.place]
        result = subprocess.run(line, capture_output=True, text=True, cwd=self.folder)
        assert (result.returncode, "Traceback" in result.stderr) == (status, False), result.stderr
        return result

    def call(self, method, route, body=None, /, status=200, **query):
        reply = self.http.request(method, route, json=body, params=query)
        assert reply.status_code == status, (reply.status_code, reply.text, self.log[-1500:])
        return reply.json() if reply.content else None

    def send(self, *events):
        return self.call("POST", "/v1/events", list(events))

    def items(self, learner, **query):
        return [each["item"] for each in self.call("GET", "/v1/recommendations", learner=learner, **query)["items"]]

    def events(self, learner):
        return self.call("GET", "/v1/learners", learner=learner)["events"]

    def model(self):
        return self.call("GET", "/v1/recommendations", learner="anyone")["model"]

    def runs(self):
        return self.call("GET", "/v1/models")["models"]

    def catch_up(self):
        """Trends are followed in the background, so two lists may differ until this has returned.

        Putting the live model live makes the worker that is asked follow everything before it replies. So this is for
        a service with one worker that is not training.
        """
        [live] = (run["id"] for run in self.runs() if run["status"] == "live")
        self.call("POST", "/v1/models/rollback", id=live)

    def retrain(self):
        """The run, once it has ended."""
        before = len(self.runs())
        self.call("POST", "/v1/models/retrain", status=202)
        return wait_for(lambda: next((run for run in self.runs()[::-1][before:] if run["status"] != "training"), 0))

    def trainer(self):
        def found():
            children = psutil.Process(self.process.pid).children(recursive=True)
            return next((each for each in children if "nextlesson.service.retraining.trainer" in each.cmdline()), None)

        wait_for(lambda: any(run["status"] == "training" for run in self.runs()))  # the one before has then ended
        return wait_for(found)
