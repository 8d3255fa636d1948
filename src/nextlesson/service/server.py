"""Listening, and running one worker or several until told to stop."""

import json
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import asdict

import uvicorn
from uvicorn.supervisors import Multiprocess

from nextlesson.errors import InputError
from nextlesson.service.logs import log, log_failure
from nextlesson.service.settings import Settings
from nextlesson.store.import_records import ImportRecord

SETTINGS = "NEXTLESSON_WORKER_SETTINGS"
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
SHUTDOWN_SECONDS = 20


def listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise InputError(
            f"Cannot listen on {settings.host}:{settings.port}: {cause}. Choose another --host or --port."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def import_meanwhile(finish: Callable[[], ImportRecord]) -> None:
    """So that the health routes answer during a long import. If it fails, the service stops."""

    def finish_or_stop() -> None:
        try:
            record = finish()
            log("imported", id=record.id, events=record.outcome, changes=list(record.details.in_words()))
        except Exception as error:
            log_failure("import failed", error)
            os._exit(1)

    threading.Thread(target=finish_or_stop, daemon=True).start()


def run(listener: socket.socket, settings: Settings) -> None:
    os.environ[SETTINGS] = json.dumps(asdict(settings))
    config = uvicorn.Config(
        "nextlesson.service.app:from_environment",
        factory=True,
        workers=settings.workers,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,  # a query string holds a learner's id
        server_header=False,
        timeout_keep_alive=75,  # longer than proxies keep theirs
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,
    )
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has shut down
        signal.signal(number, lambda *_: sys.exit())
    if settings.workers == 1:
        uvicorn.Server(config).run([listener])
        return
    with tempfile.TemporaryDirectory() as os.environ[SHARED_FOLDER]:
        Multiprocess(config, sockets=[listener]).run()
