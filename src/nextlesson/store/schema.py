"""The tables as they are now. Every change needs a migration; a test compares the two."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    false,
    text,
    true,
)

metadata = MetaData()

# One row. Workers read it before each answer, and reload whatever its counters say has changed.
state = Table(
    "state",
    metadata,
    Column("last_seq", BigInteger, nullable=False),
    Column("rules", BigInteger, nullable=False),  # changes that must be loaded before the next answer
    Column("labels", BigInteger, nullable=False),  # item metadata from events, which may be loaded a moment later
    Column("access", BigInteger, nullable=False),
    Column("erasures", BigInteger, nullable=False),
    Column("model", Integer),
    Column("is_training_wanted", Boolean, nullable=False),
    Column("importing_until", Double, nullable=False),
    Column("settings", Text, nullable=False),  # JSON: the own settings, with those of the imports that count
    Column("own_settings", Text, nullable=False, server_default="{}"),  # JSON: from keys and the console
    Column("importing", Text, nullable=False, server_default=""),  # the import whose events do not count yet
)

# Every fact names its source: the id of an import or of a key, "console", or "earlier" for what predates format 3.
imports = Table(
    "imports",
    metadata,
    Column("id", Text, primary_key=True),
    Column("status", Text, nullable=False),
    Column("started", Double, nullable=False),
    Column("withdrawn", Double),  # when it was undone or replaced
    Column("level", Text),
    Column("is_full_catalogue", Boolean, nullable=False),
    Column("replaces_prerequisites", Boolean, nullable=False),
    Column("details", Text, nullable=False),  # JSON
)


def _event_columns(*key: str) -> list[Column[Any]]:
    return [
        Column("learner", Text, primary_key=True),
        Column("digest", BigInteger, primary_key=True, autoincrement=False),  # of the content, so that a repeat is seen
        Column("seq", BigInteger, nullable=False),  # order of arrival
        Column("item", Text, nullable=False),
        Column("time", Double),
        Column("type", SmallInteger, nullable=False),
        Column("rating", Double),
        Column("id", Text),
        Column("received", BigInteger, nullable=False),
        Column("source", Text, nullable=False, server_default="earlier", primary_key="source" in key),
        # What the source gave, where an id map has changed it or the time lay in the future.
        Column("given_learner", Text),
        Column("given_item", Text),
        Column("given_time", Double),
        Column("enrolment", Text),  # which of the learner's enrolments in the item it begins or ends
        Column("staff_in", Text),  # on standby because its learner is staff in this course
    ]


events = Table(
    "events",
    metadata,
    *_event_columns(),
    Index("events_by_seq", "seq", unique=True),
    Index("events_by_id", "id", sqlite_where=text("id IS NOT NULL"), postgresql_where=text("id IS NOT NULL")),
    sqlite_with_rowid=False,  # a learner's events then share a page
)

# Events that do not count now, and may later: duplicates of an import's events, staff's, and replaced or voided ones.
standby_events = Table("standby_events", metadata, *_event_columns("source"), sqlite_with_rowid=False)
EVENT_TABLES = (events, standby_events)

voided = Table(
    "voided",
    metadata,
    Column("id", Text, primary_key=True),
    Column("source", Text, primary_key=True),
)

learners = Table(
    "learners",
    metadata,
    Column("learner", Text, primary_key=True),
    Column("cells", Text, nullable=False),  # JSON, worked out from the facts
    Column("facts", Text, nullable=False, server_default="[]"),  # JSON: what each source has said
)

aliases = Table(
    "aliases",
    metadata,
    Column("alias", Text, primary_key=True),
    Column("learner", Text, index=True),  # null for someone who is left out
    Column("facts", Text, nullable=False, server_default="[]"),  # JSON: each source and the learner that it named
)

# What each source has said on who is staff, and where. See `data/staff.py`.
staff = Table(
    "staff",
    metadata,
    Column("learner", Text, primary_key=True),
    Column("course", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("is_overrule", Boolean, primary_key=True),
    Column("is_staff", Boolean, nullable=False),
    Column("time", Double, nullable=False),
)

erased = Table(
    "erased",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("until", Double, nullable=False),
)

items = Table(
    "items",
    metadata,
    Column("item", Text, primary_key=True),
    Column("position", BigInteger),  # null for an item that only events have named
    Column("cells", Text, nullable=False),  # JSON, worked out from the facts
    Column("is_taken", Boolean, nullable=False),
    Column("is_tracked", Boolean, nullable=False),
    Column("facts", Text, nullable=False, server_default="[]"),  # JSON: what each source has said
    Column("level", Text),  # the store's, when the item was first named
    Column("approved", Double),  # when a key or the console last listed it
    Column("is_listed", Boolean, nullable=False, server_default=true()),  # worked out from all of these
)

prerequisites = Table(
    "prerequisites",
    metadata,
    Column("item", Text, nullable=False),
    Column("requires", Text, nullable=False),
    Column("any_of", Text),
    Column("is_from_file", Boolean, nullable=False),
    Column("source", Text, nullable=False, server_default="earlier"),
    Column("time", Double, nullable=False, server_default="0"),
    Column("is_removed", Boolean, nullable=False, server_default=false()),  # by hand, whatever files say
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("scopes", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("revoked", Double),
)

models = Table(
    "models",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("status", Text, nullable=False),
    Column("cause", Text, nullable=False),
    Column("started", Double, nullable=False),
    Column("touched", Double, nullable=False),  # the last heartbeat, or change of status
    Column("last_seq", BigInteger, nullable=False),
    Column("erasures", BigInteger, nullable=False),
    Column("rules", BigInteger, nullable=False),
    Column("progress", Double, nullable=False),
    Column("note", Text, nullable=False),
    Column("figures", Text, nullable=False),  # JSON
)

model_parts = Table(
    "model_parts",
    metadata,
    Column("model", Integer, primary_key=True, autoincrement=False),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),
)

# What each source sent on each day.
arrivals = Table(
    "arrivals",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("source", Text, primary_key=True),
    Column("kept", BigInteger, nullable=False),
    Column("dropped", BigInteger, nullable=False),
    Column("latest", Double, nullable=False),
)

# How many events happened on each day.
days = Table(
    "days",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("events", BigInteger, nullable=False),
)

# The preferences that learners have set on their page.
preferences = Table(
    "wishes",
    metadata,
    Column("learner", Text, primary_key=True),
    Column("content", Text, nullable=False),  # JSON
)

# What each model has shown to each learner, and what came of it.
impressions = Table(
    "showings",
    metadata,
    Column("learner", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("trial", Text, primary_key=True),  # empty while there is no comparison group
    Column("items", Text, nullable=False),  # JSON
    Column("shown", Integer, nullable=False),
    Column("opened", Integer, nullable=False),
    Column("started", Integer, nullable=False),
    Column("completed", Integer, nullable=False),
)

# Suggested prerequisites that an administrator has turned down.
rejections = Table("rejections", metadata, Column("pair", Text, primary_key=True))

platforms = Table(
    "platforms",
    metadata,
    Column("id", Text, primary_key=True),
    Column("content", Text, nullable=False),  # JSON
)

# The platform that is synced. Its token is among the tickets.
connections = Table(
    "connections",
    metadata,
    Column("source", Text, primary_key=True),
    Column("content", Text, nullable=False),  # JSON
)

# Courses that a learner has only viewed, and in which a sync found no enrolment. Those views are on standby.
glances = Table(
    "glances",
    metadata,
    Column("learner", Text, primary_key=True),
    Column("item", Text, primary_key=True),
    Column("source", Text, nullable=False),
)

# For each claim of a platform's launches, how often it named a learner of the logs.
matches = Table(
    "matches",
    metadata,
    Column("platform", Text, primary_key=True),
    Column("claim", Text, primary_key=True),
    Column("launches", BigInteger, nullable=False),
    Column("matched", BigInteger, nullable=False),
)

# Whatever expires, or is secret: sessions, invitations, nonces, uploads, tokens and signing keys. No backup holds them.
tickets = Table(
    "tickets",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("expires", Double, nullable=False, index=True),
    Column("content", LargeBinary, nullable=False),
)

# Statistics that training computes for the console.
insights = Table(
    "insights",
    metadata,
    Column("model", Integer, primary_key=True, autoincrement=False),
    Column("name", Text, primary_key=True),
    Column("content", Text, nullable=False),  # JSON
)
