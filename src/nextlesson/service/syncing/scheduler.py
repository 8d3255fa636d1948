"""Starting a sync when one is due, and watching over its process."""

import subprocess

from nextlesson.service.jobs import start_job
from nextlesson.service.logs import log
from nextlesson.service.settings import Settings
from nextlesson.store import connections
from nextlesson.store.database import Store
from nextlesson.store.syncing import running


class SyncScheduler:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._child: tuple[str, subprocess.Popen[str]] | None = None

    def tick(self) -> None:
        if self._child:
            self._watch(*self._child)
            return
        with self._store.reading() as connection:
            if not ((link := connections.find(connection)) and link.is_due):
                return
        with self._store.writing() as connection:  # again, now that no other worker can get in between
            run = running.claim(connection) if (link := connections.find(connection)) and link.is_due else None
        if run:
            log("sync started")
            self._child = run, start_job("nextlesson.service.syncing.job", run, self._settings)

    def stop(self) -> None:
        if self._child:
            run, process = self._child
            process.kill()
            process.communicate()
            running.release(self._store, run, None)

    def _watch(self, run: str, process: subprocess.Popen[str]) -> None:
        if process.poll() is not None:
            self._child = None
            process.communicate()
            running.release(self._store, run, connections.INTERRUPTED)  # unless it has said how it ended
            log("sync ended", status="failed" if process.returncode else "done")
