"""Format 2, the first that was released."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, SmallInteger, Text, false, text

revision = "2"
down_revision = None


def upgrade() -> None:
    state = op.create_table(
        "state",
        Column("last_seq", BigInteger, nullable=False),
        Column("rules", BigInteger, nullable=False),
        Column("labels", BigInteger, nullable=False),
        Column("access", BigInteger, nullable=False),
        Column("erasures", BigInteger, nullable=False),
        Column("model", Integer),
        Column("is_training_wanted", Boolean, nullable=False),
        Column("importing_until", Double, nullable=False),
        Column("settings", Text, nullable=False),
    )
    op.create_table(
        "events",
        Column("learner", Text, primary_key=True),
        Column("digest", BigInteger, primary_key=True, autoincrement=False),
        Column("seq", BigInteger, nullable=False),
        Column("item", Text, nullable=False),
        Column("time", Double),
        Column("type", SmallInteger, nullable=False),
        Column("rating", Double),
        Column("id", Text),
        Column("received", BigInteger, nullable=False),
        Index("events_by_seq", "seq", unique=True),
        Index("events_by_id", "id", sqlite_where=text("id IS NOT NULL"), postgresql_where=text("id IS NOT NULL")),
        sqlite_with_rowid=False,
    )
    op.create_table("voided", Column("id", Text, primary_key=True))
    op.create_table(
        "learners",
        Column("learner", Text, primary_key=True),
        Column("cells", Text, nullable=False),
    )
    op.create_table(
        "aliases",
        Column("alias", Text, primary_key=True),
        Column("learner", Text, index=True),
    )
    op.create_table(
        "erased",
        Column("digest", Text, primary_key=True),
        Column("until", Double, nullable=False),
    )
    op.create_table(
        "items",
        Column("item", Text, primary_key=True),
        Column("position", BigInteger),
        Column("cells", Text, nullable=False),
        Column("is_taken", Boolean, nullable=False),
        Column("is_tracked", Boolean, nullable=False),
        Column("is_withheld", Boolean, nullable=False, server_default=false()),
    )
    op.create_table(
        "prerequisites",
        Column("item", Text, nullable=False),
        Column("requires", Text, nullable=False),
        Column("any_of", Text),
        Column("is_from_file", Boolean, nullable=False),
    )
    op.create_table(
        "keys",
        Column("id", Text, primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        Column("name", Text, nullable=False),
        Column("scopes", Text, nullable=False),
        Column("created", Double, nullable=False),
        Column("revoked", Double),
    )
    op.create_table(
        "models",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("status", Text, nullable=False),
        Column("cause", Text, nullable=False),
        Column("started", Double, nullable=False),
        Column("touched", Double, nullable=False),
        Column("last_seq", BigInteger, nullable=False),
        Column("erasures", BigInteger, nullable=False),
        Column("rules", BigInteger, nullable=False),
        Column("progress", Double, nullable=False),
        Column("note", Text, nullable=False),
        Column("figures", Text, nullable=False),
    )
    op.create_table(
        "model_parts",
        Column("model", Integer, primary_key=True, autoincrement=False),
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "arrivals",
        Column("day", Integer, primary_key=True, autoincrement=False),
        Column("source", Text, primary_key=True),
        Column("kept", BigInteger, nullable=False),
        Column("dropped", BigInteger, nullable=False),
        Column("latest", Double, nullable=False),
    )
    op.create_table(
        "days",
        Column("day", Integer, primary_key=True, autoincrement=False),
        Column("events", BigInteger, nullable=False),
    )
    op.create_table(
        "wishes",
        Column("learner", Text, primary_key=True),
        Column("content", Text, nullable=False),
    )
    op.create_table(
        "showings",
        Column("learner", Text, primary_key=True),
        Column("model", Text, primary_key=True),
        Column("trial", Text, primary_key=True),
        Column("items", Text, nullable=False),
        Column("shown", Integer, nullable=False),
        Column("opened", Integer, nullable=False),
        Column("started", Integer, nullable=False),
        Column("completed", Integer, nullable=False),
    )
    op.create_table("rejections", Column("pair", Text, primary_key=True))
    op.create_table(
        "platforms",
        Column("id", Text, primary_key=True),
        Column("content", Text, nullable=False),
    )
    op.create_table(
        "matches",
        Column("platform", Text, primary_key=True),
        Column("claim", Text, primary_key=True),
        Column("launches", BigInteger, nullable=False),
        Column("matched", BigInteger, nullable=False),
    )
    op.create_table(
        "tickets",
        Column("digest", Text, primary_key=True),
        Column("expires", Double, nullable=False, index=True),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "insights",
        Column("model", Integer, primary_key=True, autoincrement=False),
        Column("name", Text, primary_key=True),
        Column("content", Text, nullable=False),
    )
    counters = dict.fromkeys(("last_seq", "rules", "labels", "access", "erasures", "importing_until"), 0)
    op.bulk_insert(state, [{**counters, "is_training_wanted": False, "settings": "{}"}])
