"""Format 3: every fact has a source, imports are recorded, and so are enrolments, staff and syncs."""

import json

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, SmallInteger, Text, false, true

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "imports",
        Column("id", Text, primary_key=True),
        Column("status", Text, nullable=False),
        Column("started", Double, nullable=False),
        Column("withdrawn", Double),
        Column("level", Text),
        Column("is_full_catalogue", Boolean, nullable=False),
        Column("replaces_prerequisites", Boolean, nullable=False),
        Column("details", Text, nullable=False),
    )
    op.create_table(
        "standby_events",
        Column("learner", Text, primary_key=True),
        Column("digest", BigInteger, primary_key=True, autoincrement=False),
        Column("seq", BigInteger, nullable=False),
        Column("item", Text, nullable=False),
        Column("time", Double),
        Column("type", SmallInteger, nullable=False),
        Column("rating", Double),
        Column("id", Text),
        Column("received", BigInteger, nullable=False),
        Column("source", Text, nullable=False, server_default="earlier", primary_key=True),
        sqlite_with_rowid=False,
    )
    for table in ("events", "prerequisites"):
        op.add_column(table, Column("source", Text, nullable=False, server_default="earlier"))
    voided = op.get_bind().exec_driver_sql("SELECT id FROM voided").scalars().all()
    op.drop_table("voided")
    by_source = op.create_table(
        "voided", Column("id", Text, primary_key=True), Column("source", Text, primary_key=True)
    )
    op.bulk_insert(by_source, [{"id": each, "source": "earlier"} for each in voided])
    for table in ("events", "standby_events"):
        op.add_column(table, Column("given_learner", Text))
        op.add_column(table, Column("given_item", Text))
        op.add_column(table, Column("given_time", Double))
        op.add_column(table, Column("enrolment", Text))
        op.add_column(table, Column("staff_in", Text))
    op.create_table(
        "staff",
        Column("learner", Text, primary_key=True),
        Column("course", Text, primary_key=True),
        Column("source", Text, primary_key=True),
        Column("is_overrule", Boolean, primary_key=True),
        Column("is_staff", Boolean, nullable=False),
        Column("time", Double, nullable=False),
    )
    op.create_table("connections", Column("source", Text, primary_key=True), Column("content", Text, nullable=False))
    op.create_table(
        "glances",
        Column("learner", Text, primary_key=True),
        Column("item", Text, primary_key=True),
        Column("source", Text, nullable=False),
    )
    for table in ("items", "learners", "aliases"):
        op.add_column(table, Column("facts", Text, nullable=False, server_default="[]"))
    op.add_column("items", Column("level", Text))
    op.add_column("items", Column("approved", Double))
    op.add_column("items", Column("is_listed", Boolean, nullable=False, server_default=true()))
    op.add_column("prerequisites", Column("time", Double, nullable=False, server_default="0"))
    op.add_column("prerequisites", Column("is_removed", Boolean, nullable=False, server_default=false()))
    op.add_column("state", Column("own_settings", Text, nullable=False, server_default="{}"))
    op.add_column("state", Column("importing", Text, nullable=False, server_default=""))

    op.execute("UPDATE state SET own_settings = settings, rules = rules + 1")
    # The live model may use attributes that are no longer allowed, and does not protect small groups.
    op.execute(
        "UPDATE state SET is_training_wanted = TRUE WHERE model IS NOT NULL AND (SELECT COUNT(*) FROM learners) > 1"
    )
    op.execute("UPDATE events SET given_time = time, time = received WHERE time > received + 300")
    # A fact is: the kind of source, its ids, the cells, whether they are only labels, and where they were inherited.
    op.execute("""UPDATE learners SET facts = '[[1,["earlier"],' || cells || ',false,"earlier"]]'""")
    _give_items_their_facts(op.get_bind())
    op.drop_column("items", "is_withheld")


def _give_items_their_facts(connection: sa.Connection) -> None:
    """Format 2 did not tell files from keys. Its cells count as inherited, so a blank cell does not empty them."""
    settings = json.loads(connection.exec_driver_sql("SELECT settings FROM state").scalar_one())
    item_ids, changes = settings.get("item_ids", {}), []
    rows = connection.exec_driver_sql("SELECT item, position, cells, is_withheld FROM items")
    for item, position, stored, is_withheld in rows.all():
        cells = json.loads(stored)
        facts: list[object] = [[1, ["earlier"], cells, position is None, "earlier"]] if cells or position else []
        if is_withheld:
            facts.append([3, ["console"], {"hidden": "true"}, False, ""])
            cells = cells | {"hidden": "true"}
        is_listed = item_ids.get(item, item) == item
        changes.append({"item": item, "cells": json.dumps(cells), "facts": json.dumps(facts), "is_listed": is_listed})
    if changes:
        update = (
            "UPDATE items SET cells = :cells, facts = :facts, is_listed = :is_listed, level = :level WHERE item = :item"
        )
        connection.execute(sa.text(update), [each | {"level": settings.get("level")} for each in changes])
