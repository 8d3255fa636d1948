"""Format 2: what the console and the learner's page keep."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text, false

revision = "2"
down_revision = "1"


def upgrade() -> None:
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
    op.add_column("items", Column("is_withheld", Boolean, nullable=False, server_default=false()))
    day = "CAST(ROUND(time / 86400 - 0.499999999) AS INTEGER)"  # not every SQLite has FLOOR
    op.execute(f"INSERT INTO days SELECT {day}, COUNT(*) FROM events WHERE time IS NOT NULL GROUP BY 1")
