"""One process of the service: its parts, and the work that it does between requests."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from nextlesson.days import DAY
from nextlesson.errors import StoreError
from nextlesson.service.ingest.receivers import Receivers
from nextlesson.service.logs import log, log_failure
from nextlesson.service.retraining.scheduler import TrainingScheduler
from nextlesson.service.serving.list_requests import list_batcher
from nextlesson.service.serving.model_manager import ModelManager
from nextlesson.service.settings import Settings
from nextlesson.service.syncing.scheduler import SyncScheduler
from nextlesson.store import learners, tickets, versions
from nextlesson.store.database import Store, address_of
from nextlesson.store.importing import running
from nextlesson.store.state import current

TICK_SECONDS = 0.25
MAX_BUSY_SHARE = 0.05  # of the time, for following trends; answers get the rest
SYNC_SECONDS, UPKEEP_SECONDS, EXPIRY_SECONDS = 1, 2, 3_600


class Worker:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.store = settings, Store(address_of(settings.data, settings.database))
        self.models, self.receivers = ModelManager(self.store), Receivers(self.store, settings)
        self.answers, self._retraining = list_batcher(self.store, self.models), TrainingScheduler(self.store, settings)
        self._is_ready, self._stopping, self._parent = False, threading.Event(), os.getppid()
        self._truncated_at, self._syncing = -1, SyncScheduler(self.store, settings)
        chores = [(self._follow, TICK_SECONDS), (self._retraining.tick, TICK_SECONDS), (self._tidy, UPKEEP_SECONDS)]
        chores.append((self._syncing.tick, SYNC_SECONDS))
        if settings.retention_days is not None:
            chores.append((lambda: learners.expire(self.store, settings.oldest()), EXPIRY_SECONDS))
        self._threads = [threading.Thread(target=self._repeat, args=chore, daemon=True) for chore in chores]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(5)
        with suppress(StoreError):
            self._retraining.stop()
        with suppress(StoreError):
            self._syncing.stop()
        self.store.close()
        log("stopped")

    def is_ready(self) -> bool:
        """Once start-up is over, this stays true for as long as the database answers."""
        state = current(self.store)
        if not self._is_ready and not state.is_importing and not self._retraining.is_first_model_coming():
            snapshot = self.models.snapshot
            self._is_ready = snapshot is not None and (snapshot.model is not None or current(self.store).model is None)
        return self._is_ready

    def _repeat(self, chore: Callable[[], None], pause: float) -> None:
        failure = None
        while not self._stopping.is_set():
            try:
                chore()
                failure = None
            except Exception as error:
                if repr(error) != failure:  # once, not four times a second
                    log_failure("background work failed", error)
                failure = repr(error)
            self._stopping.wait(pause if failure is None else min(pause, 60))

    def _follow(self) -> None:
        before, started = self.models.snapshot, time.monotonic()
        after = self.models.follow()
        if before is None:
            gc.freeze()  # a full collection would otherwise walk every library's objects in the middle of an answer
        elif before.model is after.model:
            self._stopping.wait(min(5, (time.monotonic() - started) / MAX_BUSY_SHARE))

    def _tidy(self) -> None:
        if self.settings.workers > 1 and os.getppid() != self._parent:  # the supervisor was killed
            signal.raise_signal(signal.SIGTERM)
        state, now = current(self.store), time.time()
        if state.importing and state.importing_until < now:
            running.recover(self.store)
        if state.erasures != self._truncated_at and self.store.truncate_wal():
            self._truncated_at = state.erasures
        with self.store.reading() as connection:
            old_models = versions.expired(connection, self.settings.keep_models, now - self.settings.keep_days * DAY)
            has_expired = tickets.any_expired(connection)
        if old_models or has_expired:
            with self.store.writing() as connection:
                versions.retire(connection, old_models)
                tickets.drop_expired(connection)
