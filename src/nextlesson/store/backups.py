"""Exports and backups. Both work while the service runs."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from nextlesson.files import OWNER_ONLY, write_atomically
from nextlesson.store import catalogue, learners, reading, schema
from nextlesson.store.database import Row, Store, insert_new, scratch_store
from nextlesson.store.digests import EXPORTED_ID
from nextlesson.store.state import current

CHUNK = 20_000


def exported(store: Store, table: str) -> pl.DataFrame:
    """Every event has an id, so importing them again changes nothing."""
    if table == "events":
        events = reading.log(store, current(store).last_seq, "id", "digest", "enrolment")
        named = pl.col("id").fill_null(EXPORTED_ID + pl.col("digest").cast(pl.String))
        return events.with_columns(named).drop("seq", "digest", *["enrolment"] * (not events["enrolment"].count()))
    with store.reading() as connection:
        if table == "learners":
            return learners.attributes(connection)
        listing = catalogue.listing(connection)
    return listing.items if table == "items" else listing.prerequisites


def back_up(store: Store, path: Path) -> None:
    """Write a consistent snapshot of the store, SQLite or PostgreSQL, as a SQLite file."""
    with write_atomically(path, OWNER_ONLY) as file, scratch_store(path.parent) as (copy, whole):
        with store.reading() as source, copy.writing() as target:
            target.execute(schema.state.delete())
            for table in set(schema.metadata.sorted_tables) - {schema.tickets}:
                for rows in chunks_of(source, table):
                    insert_new(target, table, rows)
        shutil.copyfileobj(whole, file)


def chunks_of(connection: sa.Connection, table: sa.Table) -> Iterator[list[Row]]:
    """By ranges of the key, so that neither side holds a whole table."""
    key, size = list(table.primary_key), 4 if table is schema.model_parts else CHUNK
    page = first = sa.select(table).order_by(*key).limit(size if key else None)
    while rows := connection.execute(page).all():
        yield list(map(tuple, rows))
        if not key:
            return
        page = first.where(sa.tuple_(*key) > sa.tuple_(*(sa.literal(rows[-1]._mapping[each]) for each in key)))
