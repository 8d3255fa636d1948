"""Work that runs in a process of its own. It reads its job from standard input, and ends when that closes."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from nextlesson.service.logs import start_logging
from nextlesson.service.settings import Settings

NICENESS = 15


def start_job(
    module: str, run: int | str, settings: Settings, defaults: Mapping[str, str] | None = None
) -> subprocess.Popen[str]:
    """`defaults` are for the environment's variables."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**(defaults or {}), **os.environ},
        process_group=0,  # Ctrl-C is for the service, which then stops the run
    )
    with suppress(OSError, AttributeError):
        os.setpriority(os.PRIO_PROCESS, process.pid, NICENESS)
    print(json.dumps({"run": run, "settings": asdict(settings)}), file=process.stdin, flush=True)
    return process


def received_job() -> tuple[Any, Settings]:
    """In the new process: the id of the run, and the service's settings."""
    job = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    start_logging()
    return job["run"], Settings(**job["settings"])


def _end_with_the_service() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
