"""When to train, and watching over the process that does. Of all workers on all machines, one trains at a time."""

import os
import signal
import subprocess
import time

import sqlalchemy as sa

from nextlesson.service.jobs import start_job
from nextlesson.service.logs import log
from nextlesson.service.settings import Settings
from nextlesson.store import reading, versions
from nextlesson.store.database import Store
from nextlesson.store.state import State, state_in

HEARTBEAT_SECONDS, DEAD_SECONDS = 2, 10
RETRY_SECONDS = 600  # after a failure, unless someone asks
MIN_NEW_EVENTS, NEW_SHARE = 500, 0.1


class TrainingScheduler:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._child: tuple[int, subprocess.Popen[str]] | None = None
        self._beat, self._too_few_at = 0.0, -1

    def tick(self) -> None:
        if self._child:
            self._watch(*self._child)
            return
        with self._store.reading() as connection:
            runs = versions.listed(connection)
            if not _is_dead(runs) and not self._cause(connection, state_in(connection), runs):
                return
        with self._store.writing() as connection:  # again, now that no other worker can get in between
            if _is_dead(runs := versions.listed(connection)):
                _interrupt(connection, runs[0].id)
            state = state_in(connection)
            cause = self._cause(connection, state, versions.listed(connection))
            number = cause and versions.begin(connection, cause, state)
        if number:
            log("training started", run=number, cause=cause)
            self._child = number, self._start(number, is_first=state.model is None)

    def is_first_model_coming(self) -> bool:
        with self._store.reading() as connection:
            state, runs = state_in(connection), versions.listed(connection)
            is_running = versions.running(runs) is not None
            return state.model is None and (is_running or self._cause(connection, state, runs) is not None)

    def stop(self) -> None:
        if self._child:
            number, process = self._child
            process.kill()
            process.communicate()
            with self._store.writing() as connection:
                _interrupt(connection, number)

    def _cause(self, connection: sa.Connection, state: State, runs: list[versions.Version]) -> str | None:
        now, settings = time.time(), self._settings
        if state.is_importing or versions.running(runs):
            return None
        if state.is_training_wanted:
            return "requested"
        if runs and runs[0].status == versions.FAILED and now - runs[0].touched < RETRY_SECONDS:
            return None
        last = next((run for run in runs if run.figures), None) or versions.find(connection, state.model)
        if state.model is None or last is None:
            if state.last_seq != self._too_few_at and reading.is_enough_to_train(connection):
                return "first"
            self._too_few_at = state.last_seq
            return None
        enough = settings.retrain_events
        enough = max(MIN_NEW_EVENTS, NEW_SHARE * last.figures["events"]) if enough is None else enough
        if 0 < enough <= state.last_seq - last.last_seq:
            return "new events"
        has_changed = (state.last_seq, state.erasures, state.rules) != (last.last_seq, last.erasures, last.rules)
        return "schedule" if has_changed and 0 < settings.retrain_hours * 3600 <= now - last.started else None

    def _start(self, number: int, *, is_first: bool) -> subprocess.Popen[str]:
        """While a model is answering, training leaves it a core and gives way to it on the others."""
        threads = {} if is_first else {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) - 1))}
        return start_job("nextlesson.service.retraining.trainer", number, self._settings, threads)

    def _watch(self, number: int, process: subprocess.Popen[str]) -> None:
        if process.poll() is None:
            if time.monotonic() - self._beat > HEARTBEAT_SECONDS:
                with self._store.writing() as connection:
                    versions.update_run(connection, number)
                self._beat = time.monotonic()
            return
        self._child = None
        said, status = process.communicate()[0].strip(), process.returncode
        if status < 0:
            said = f"It was ended by {signal.Signals(-status).name}, as happens when memory runs out."
        with self._store.writing() as connection:
            versions.finish(connection, number, versions.FAILED, said or f"It ended with status {status}.", {})
            run = versions.find(connection, number)
        log("training ended", run=number, status=run and run.status, note=run and run.note)


def ask_for_training(connection: sa.Connection) -> None:
    """With a live model it always runs: if too little is left, that model is withdrawn."""
    if state_in(connection).model is None:
        reading.check_enough_to_train(connection)
    versions.request_training(connection)


def _is_dead(runs: list[versions.Version]) -> bool:
    return (run := versions.running(runs)) is not None and time.time() - run.touched > DEAD_SECONDS


def _interrupt(connection: sa.Connection, number: int) -> None:
    if versions.update_run(connection, number, status=versions.INTERRUPTED, note="The service stopped during it."):
        versions.request_training(connection)
