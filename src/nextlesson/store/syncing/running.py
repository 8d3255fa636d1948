"""One sync from start to end. Of all the workers and commands that share a store, one syncs at a time."""

import math
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from nextlesson.errors import InputError, NextlessonError, StoreError
from nextlesson.sources.connectors.contract import Known, Progress, Snapshot
from nextlesson.sources.connectors.registry import connector_for, site_address
from nextlesson.store import connections, learners, schema
from nextlesson.store.connections import Link
from nextlesson.store.database import Store
from nextlesson.store.events import TYPES
from nextlesson.store.importing.running import BusyError, check_idle
from nextlesson.store.statuses import COMPLETIONS
from nextlesson.store.syncing.applying import apply

HEARTBEAT_SECONDS, LEASE_SECONDS = 2, 45
_NO_TOKEN = "The store has no token for the site, as after a restore or a disconnection. Connect it again."


def checked_address(platform: str, typed: str, token: str) -> str:
    """The site's address, once the token has been found to work there."""
    with _without(token):
        connector_for(platform, address := site_address(platform, typed), token).check()
    return address


def claim(connection: sa.Connection) -> str:
    """Returns the id of the run."""
    link = connections.required(connection)
    if link.is_running:
        raise BusyError("A sync is under way. Try again when it has ended.")
    link.problem, link.run, link.is_wanted = link.failure, secrets.token_hex(8), False
    link.attempted, link.run_until = time.time(), time.time() + LEASE_SECONDS
    link.step, link.progress = "Checking the token", 0
    connections.put(connection, link)
    return link.run


def release(store: Store, run: str, problem: str | None) -> None:
    """End a run that has stored nothing. With no problem to report, it is made again as soon as possible."""
    with store.writing() as connection:
        if (link := connections.find(connection)) and link.run == run:
            link.run, link.problem, link.is_wanted = None, problem or link.problem, link.is_wanted or problem is None
            connections.put(connection, link)


def sync(
    store: Store, run: str, oldest: float = -math.inf, progress: Progress | None = None, token: str | None = None
) -> tuple[Link, Counter[str]]:
    """Returns what has changed. Nothing is written until the platform has given its whole answer."""
    try:
        with store.reading() as connection:
            link, token = _own(connection, run), token or connections.token(connection)
            known, started = _known(connection, link), time.time()
        if token is None:
            raise InputError(_NO_TOKEN)
        with _without(token), _heartbeat(store, run, progress) as report:
            connector = connector_for(link.platform, link.address, token)
            connector.check()
            snapshot = connector.fetch(known, report)
            report("Storing", 1)
            return _store(store, run, snapshot, started, oldest)
    except BaseException as error:
        unforeseen = f"It stopped with {type(error).__name__}." if isinstance(error, Exception) else None
        with suppress(StoreError):
            said = str(error) if isinstance(error, NextlessonError) else unforeseen
            release(store, run, said or connections.INTERRUPTED)
        raise


def _store(store: Store, run: str, snapshot: Snapshot, started: float, oldest: float) -> tuple[Link, Counter[str]]:
    while True:
        try:
            with store.writing() as connection:
                check_idle(connection)
                changes = apply(connection, link := _own(connection, run), snapshot, started, oldest)
                link.run = None
                connections.put(connection, link)
        except BusyError:
            time.sleep(1)
        else:
            store.truncate_wal()
            return link, changes


def _own(connection: sa.Connection, run: str) -> Link:
    link = connections.find(connection)
    if link is None or link.run != run:
        raise InputError("The sync was given up, because the site was disconnected or another sync took over.")
    return link


def _known(connection: sa.Connection, link: Link) -> Known:
    events = schema.events
    is_completion = events.c.type.in_([TYPES.index(name) for name in COMPLETIONS])
    given = (sa.func.coalesce(events.c[f"given_{name}"], events.c[name]) for name in ("learner", "item"))
    completed = {(row[0], row[1]) for row in connection.execute(sa.select(*given).where(is_completion))}
    others = sa.union(sa.select(schema.aliases.c.alias), sa.select(schema.staff.c.learner))
    return Known(link.synced, {*learners.everyone(connection), *connection.scalars(others)}, completed)


@contextmanager
def _heartbeat(store: Store, run: str, progress: Progress | None) -> Iterator[Progress]:
    """Keeps the lease, and lets the console see the progress."""
    latest, has_ended = ("Checking the token", 0.0), threading.Event()

    def report(step: str, done: float) -> None:
        nonlocal latest
        latest = step, done
        if progress:
            progress(step, done)

    def beat() -> None:
        while not has_ended.wait(HEARTBEAT_SECONDS):
            with suppress(NextlessonError), store.writing() as connection:
                link = _own(connection, run)
                (link.step, link.progress), link.run_until = latest, time.time() + LEASE_SECONDS
                connections.put(connection, link)

    (thread := threading.Thread(target=beat, daemon=True)).start()
    try:
        yield report
    finally:
        has_ended.set()
        thread.join()


@contextmanager
def _without(token: str) -> Iterator[None]:
    """A platform's error may quote the request."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace(token, "[token]") if token else str(error)) from None
