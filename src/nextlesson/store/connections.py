"""The connected platform, its schedule, and how its last sync went. A store has one, as two sites' ids would clash."""

import secrets
import time

import msgspec
import sqlalchemy as sa

from nextlesson.errors import InputError
from nextlesson.sources.platform_ids import site_of
from nextlesson.store import import_records, schema, tickets
from nextlesson.store.database import as_json, fetch, upsert
from nextlesson.store.facts import FILE, Source
from nextlesson.store.state import settings_in

DEFAULT_HOURS = 1.0
RETRY_SECONDS = 900
INTERRUPTED = "The sync was interrupted."
_TOKEN = "platform token"  # among the tickets, which no backup holds
_ALL = sa.select(schema.connections.c.content)


class Link(msgspec.Struct):
    """A connection to a platform. In this package, `connection` is the database's."""

    id: str  # also that of the one import that holds all that its syncs have said
    platform: str
    address: str
    hours: float = DEFAULT_HOURS  # between syncs; 0 for no schedule
    is_wanted: bool = False
    attempted: float = 0
    synced: float | None = None  # when the last successful sync began
    problem: str | None = None  # of the last attempt
    run: str | None = None  # while a sync is under way
    run_until: float = 0  # renewed for as long as its process lives
    step: str = ""
    progress: float = 0
    counts: dict[str, int] = {}  # what the platform held
    obstacles: dict[str, int] = {}  # how many visible courses no student can join, by the reason
    required: list[tuple[str, str]] = []  # suggested prerequisites

    @property
    def source(self) -> Source:
        return Source(FILE, self.id)

    @property
    def is_running(self) -> bool:
        return self.run is not None and self.run_until > time.time()

    @property
    def failure(self) -> str | None:
        return INTERRUPTED if self.run and not self.is_running else self.problem

    @property
    def is_due(self) -> bool:
        pause = min(self.hours * 3_600, RETRY_SECONDS) if self.failure else self.hours * 3_600
        return not self.is_running and (self.is_wanted or 0 < pause <= time.time() - self.attempted)


def find(connection: sa.Connection) -> Link | None:
    return next((msgspec.json.decode(content, type=Link) for (content,) in fetch(connection, _ALL)), None)


def required(connection: sa.Connection) -> Link:
    if (link := find(connection)) is None:
        raise InputError("No platform is connected. Use `nextlesson connect`, or Connections in the console.")
    return link


def put(connection: sa.Connection, link: Link) -> None:
    upsert(connection, schema.connections, [{"source": link.id, "content": as_json(link)}])


def connect(connection: sa.Connection, platform: str, address: str, token: str, hours: float | None) -> Link:
    """Connecting the same site again only changes its token and schedule."""
    settings = settings_in(connection)
    if settings.level == "resource":
        raise InputError("A sync brings courses, and this store recommends resources. Use another store for courses.")
    link = find(connection)
    if link and (link.platform, site_of(link.address)) != (platform, site_of(address)):
        if import_records.find(connection, link.id):
            raise InputError(
                f"This store holds the records of {link.address}, whose ids would clash with another site's. "
                f"Use another store, or first undo the import {link.id}."
            )
        remove(connection, link.id)
        link = None
    if platform == "Moodle" and settings.home and settings.home != site_of(address):
        raise InputError(
            f"This store holds the records of {settings.home}, whose ids would clash with another site's. "
            "Connect that address, or use another store."
        )
    link = link or Link(secrets.token_hex(4), platform, address)
    if hours is None:
        hours = link.hours if tickets.get(connection, _TOKEN) else link.hours or DEFAULT_HOURS
    link.address, link.hours, link.problem = address, hours, None
    tickets.put(connection, _TOKEN, tickets.FOR_EVER, token.encode())
    put(connection, link)
    return link


def token(connection: sa.Connection) -> str | None:
    stored = tickets.get(connection, _TOKEN)
    return stored.decode() if stored else None


def disconnect(connection: sa.Connection) -> None:
    """What was synced stays, and a later `connect` carries on from it."""
    link = required(connection)
    link.hours, link.is_wanted, link.problem, link.run = 0, False, None, None
    tickets.take(connection, _TOKEN)
    put(connection, link)


def remove(connection: sa.Connection, source: str) -> None:
    """When its import is undone, which the next sync would otherwise reverse."""
    connection.execute(schema.glances.delete().where(schema.glances.c.source == source))
    if connection.execute(schema.connections.delete().where(schema.connections.c.source == source)).rowcount:
        tickets.take(connection, _TOKEN)
