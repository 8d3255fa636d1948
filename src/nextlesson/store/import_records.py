"""The record of each import: its files, when, by whom, and what it did."""

import copy
import secrets
import time
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import sqlalchemy as sa

from nextlesson.store import schema
from nextlesson.store.database import as_json, upsert
from nextlesson.store.events import STORED
from nextlesson.store.facts import FILE, Source

IMPORTING, DONE, REPLACED, UNDONE, INTERRUPTED = "importing", "done", "replaced", "undone", "interrupted"
FULL, CHANGES = "full", "changes"  # what an items table is
REPLACE, ADD = "replace", "add"  # what a prerequisites table does to those of earlier files
COMMAND_LINE = "command line"
_REMOVED = {"items": "retired", "prerequisites": "removed", "learners": "removed"}
_imports = schema.imports
# Of an import that a later reading of its files has replaced, only the events no longer count.
COUNTS = _imports.c.status.in_([DONE, REPLACED])
HAS_ENDED = _imports.c.status.in_([DONE, REPLACED, UNDONE])


class Changes(msgspec.Struct):
    """To the rows of one table. Only the first few ids are kept, and none of learners."""

    added: int = 0
    changed: int = 0
    removed: int = 0
    examples: list[str] = []  # of the removed


class Details(msgspec.Struct):
    files: list[str]
    by: str  # the id of a key, or "command line"
    input_digest: str  # of the files and of how they were read
    events_digest: str | None  # of the files of events alone
    reading: dict[str, Any]  # the options that decide which events those hold
    settings: dict[str, Any]  # what it sets for later input
    attributes: list[str]  # the columns of its learners table that were kept
    last_event: float | None  # its time, by which the later of two exports is known
    catalogue: str | None = None  # what its items table was taken for
    prerequisites: str | None = None
    replaces: list[str] = []  # the imports of the same files that read them in another way
    events: int = 0
    skipped: dict[str, int] = {}
    changes: dict[str, Changes] = {}

    def in_words(self) -> Iterator[str]:
        """What it does to the store besides adding events."""
        if self.replaces:
            yield "It replaces an earlier import of the same files, which read them in another way."
        if self.catalogue == FULL:
            yield "The items table is taken for a full catalogue: an item that it lacks is not offered."
        elif self.catalogue:
            yield "The items table is taken for a list of changes: other items stay as they are."
        for table, changes in self.changes.items():
            counts = {"new": changes.added, "changed": changes.changed, _REMOVED[table]: changes.removed}
            if parts := [f"{count:,} {name}" for name, count in counts.items() if count]:
                more = " and more" if changes.removed > len(changes.examples) else ""
                examples = f" ({'; '.join(changes.examples)}{more})" if changes.examples else ""
                yield f"{table.capitalize()}: {', '.join(parts)}{examples}."


class ImportRecord(msgspec.Struct):
    id: str
    status: str
    started: float
    withdrawn: float | None
    level: str | None
    details: Details

    @property
    def source(self) -> Source:
        return Source(FILE, self.id)

    @property
    def outcome(self) -> dict[str, int]:
        """How many events were stored, and how many were skipped for each reason."""
        return {name: count for name, count in ({STORED: self.details.events} | self.details.skipped).items() if count}

    def set_outcome(self, outcome: Mapping[str, int]) -> None:
        self.details.events = outcome.get(STORED, 0)
        self.details.skipped = {name: count for name, count in outcome.items() if name != STORED and count > 0}

    def summary(self) -> dict[str, Any]:
        """As the command line and HTTP show it."""
        shown = ("events", "skipped", "files", "by", "catalogue", "prerequisites", "replaces", "changes")
        details = msgspec.to_builtins({name: getattr(self.details, name) for name in shown})
        return {"id": self.id, "status": self.status, "started": self.started, **details, "level": self.level}


def listed(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int | None = None
) -> list[ImportRecord]:
    """Newest first."""
    query = sa.select(*(_imports.c[name] for name in ImportRecord.__struct_fields__)).where(*conditions)
    rows = connection.execute(query.order_by(_imports.c.started.desc()).limit(limit))
    return [ImportRecord(*row[:-1], msgspec.json.decode(row.details, type=Details)) for row in rows]  # type: ignore[call-arg]


def find(connection: sa.Connection, import_id: str) -> ImportRecord | None:
    return next(iter(listed(connection, _imports.c.id == import_id)), None)


def of_files(connection: sa.Connection, events_digest: str | None) -> list[ImportRecord]:
    """Those that count and have the same files of events."""
    return [
        each for each in listed(connection, COUNTS) if events_digest and each.details.events_digest == events_digest
    ]


def repeats_latest(connection: sa.Connection, details: Details) -> bool:
    """Unless the store would now keep more of the same files, because of an undo or of an attribute turned on."""
    return any(
        (each.details.input_digest, each.details.attributes) == (details.input_digest, details.attributes)
        for each in listed(connection, COUNTS, _imports.c.started >= latest_withdrawal(connection, UNDONE), limit=1)
    )


def new(connection: sa.Connection, details: Details) -> ImportRecord:
    """Not yet stored. Imports are ordered by `started`, so that rises even if a machine's clock is behind."""
    details, earlier = copy.deepcopy(details), of_files(connection, details.events_digest)
    details.replaces = [
        each.id for each in earlier if each.status == REPLACED or each.details.reading != details.reading
    ]
    started = max(time.time(), (connection.scalar(sa.select(sa.func.max(_imports.c.started))) or 0) + 0.001)
    return ImportRecord(secrets.token_hex(4), IMPORTING, started, None, None, details)


def put(connection: sa.Connection, record: ImportRecord) -> None:
    details = record.details
    kinds = {"is_full_catalogue": details.catalogue == FULL, "replaces_prerequisites": details.prerequisites == REPLACE}
    upsert(connection, _imports, [msgspec.structs.asdict(record) | kinds | {"details": as_json(details)}])


def set_status(connection: sa.Connection, import_id: str, status: str) -> None:
    withdrawn = {"withdrawn": time.time()} if status in (UNDONE, REPLACED) else {}
    connection.execute(_imports.update().where(_imports.c.id == import_id).values(status=status, **withdrawn))


def ids(*statuses: str) -> sa.Select[Any]:
    return sa.select(_imports.c.id).where(_imports.c.status.in_(statuses))


def latest_withdrawal(connection: sa.Connection, *statuses: str) -> float:
    return connection.scalar(sa.select(sa.func.max(_imports.c.withdrawn)).where(_imports.c.status.in_(statuses))) or 0
