"""Exports, backups and restores. All of them work while the service runs."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from nextlesson.errors import InputError, StoreError
from nextlesson.files import OWNER_ONLY, write_atomically
from nextlesson.store import catalogue, identities, learners, reading, schema, versions
from nextlesson.store.database import Row, Store, among, bump, insert_new, scratch_store, upsert
from nextlesson.store.digests import EXPORTED_ID
from nextlesson.store.importing import LEASE_SECONDS, lease
from nextlesson.store.state import StoreSettings, current, put_settings, settings_in, state_in

CHUNK = 20_000
_SQLITE = b"SQLite format 3\0"


def exported(store: Store, table: str) -> pl.DataFrame:
    """Every event has an id, so importing them again changes nothing."""
    if table == "events":
        events = reading.log(store, current(store).last_seq, "id", "digest")
        named = pl.col("id").fill_null(EXPORTED_ID + pl.col("digest").cast(pl.String))
        return events.with_columns(named).drop("seq", "digest")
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
                for rows in _chunks(source, table):
                    insert_new(target, table, rows)
        shutil.copyfileobj(whole, file)


def restore(store: Store, path: Path) -> int:
    """Add what the store lacks, and return the number of new events. Erasures and voids of both sides hold."""
    with _opened(path) as backup:
        before, added = _event_count(store), 0
        with backup.reading() as source:
            seqs = _SeqRange(state_in(source).last_seq)
            with store.writing() as target:
                _restore_rules(source, target)
                lease(target, LEASE_SECONDS)
            for table in (*identities.PERSONAL_TABLES, schema.arrivals, schema.days, schema.matches):
                for rows in _chunks(source, table):
                    with store.writing() as target:
                        new = insert_new(target, table, _restorable(source, target, table, rows, seqs.offset(target)))
                        if new and table is schema.events:
                            seqs.reserve(target)
                        lease(target, LEASE_SECONDS)
                    added += new
            _restore_models(source, store, seqs)
        with store.writing() as target:
            if added:
                bump(target, "rules", "erasures")
            lease(target, 0)
        return max(0, _event_count(store) - before)


class _SeqRange:
    """The `seq` range for a backup's events. It is reserved only on first use, as it counts as new events."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._start: int | None = None

    def offset(self, target: sa.Connection) -> int:
        return state_in(target).last_seq if self._start is None else self._start

    def reserve(self, target: sa.Connection) -> int:
        if self._start is None:
            self._start = self.offset(target)
            target.execute(schema.state.update().values(last_seq=self._start + self._length))
        return self._start


@contextmanager
def _opened(path: Path) -> Iterator[Store]:
    """A copy, since an older backup is migrated as it opens."""
    with ExitStack() as stack:
        try:
            with path.open("rb") as file:
                if is_backup := file.peek().startswith(_SQLITE):
                    backup, _ = stack.enter_context(scratch_store(None, file))
                    with backup.reading() as connection:
                        is_backup = connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except StoreError as error:
            raise InputError(f"Cannot restore {path}. {error}") from None
        if not is_backup:
            raise InputError(f"{path} is damaged, or was not written by `nextlesson backup`.")
        yield backup


def _restore_rules(source: sa.Connection, target: sa.Connection) -> None:
    """Restore everything except learners' data and models."""
    ours, theirs, changes = settings_in(target), settings_in(source), 0
    put_settings(target, theirs if ours == StoreSettings() else ours.after(theirs.reading()))
    has_rules = target.execute(sa.select(schema.prerequisites).limit(1)).first() is not None
    tables = [schema.voided, schema.items, schema.keys, schema.platforms, schema.rejections]
    for table in tables if has_rules else [*tables, schema.prerequisites]:
        for rows in _chunks(source, table):
            changes += insert_new(target, table, rows)
    catalogue.check_rules(target)
    is_voided = schema.events.c.id.in_(sa.select(schema.voided.c.id))
    changes += target.execute(schema.events.delete().where(is_voided)).rowcount

    known: dict[str, float] = dict(target.execute(sa.select(schema.erased)).all())
    if erasures := {
        digest: until for digest, until in source.execute(sa.select(schema.erased)) if until > known.get(digest, 0)
    }:
        upsert(target, schema.erased, [{"digest": digest, "until": until} for digest, until in erasures.items()])
        for learner in learners.everyone(target):
            if until := erasures.get(identities.erased_digest(learner)):
                identities.forget(target, [learner], until)
    if changes or erasures:
        bump(target, "rules", "access", "erasures")


def _restorable(
    source: sa.Connection, target: sa.Connection, table: sa.Table, rows: list[Row], offset: int
) -> list[Row]:
    """The rows with this store's learner ids, less those that it has erased or voided since the backup."""
    if "learner" not in table.c:
        return rows
    records = [dict(zip(table.c.keys(), row, strict=True)) for row in rows]
    canonical = identities.resolved(target, {each["learner"] for each in records} - {None})
    ids = {*canonical, *filter(None, canonical.values())}
    earlier = identities.erased_until(source, ids)
    erased = {each for each, until in identities.erased_until(target, ids).items() if until > earlier.get(each, 0)}
    event_ids = {each.get("id") for each in records} - {None}
    voided = set(target.scalars(sa.select(schema.voided).where(among(schema.voided.c.id, event_ids))))
    kept = []
    for each in records:
        learner = canonical.get(each["learner"]) or each["learner"]
        if not erased & {learner, each["learner"]} and each.get("id") not in voided:
            changes = {"learner": learner, **({"seq": each["seq"] + offset} if "seq" in each else {})}
            kept.append(tuple((each | changes).values()))
    return kept


def _restore_models(source: sa.Connection, store: Store, seqs: _SeqRange) -> None:
    """Only into a store that has none."""
    with store.writing() as target:
        if versions.listed(source) and not versions.listed(target):
            offset = seqs.reserve(target)
            for table in (schema.models, schema.model_parts, schema.insights):
                for rows in _chunks(source, table):
                    insert_new(target, table, rows)
            target.execute(schema.models.update().values(last_seq=schema.models.c.last_seq + offset))
            target.execute(schema.state.update().values(model=state_in(source).model))


def _chunks(connection: sa.Connection, table: sa.Table) -> Iterator[list[Row]]:
    """By ranges of the key, so that neither side holds a whole table."""
    key, size = list(table.primary_key), 4 if table is schema.model_parts else CHUNK
    page = first = sa.select(table).order_by(*key).limit(size if key else None)
    while rows := connection.execute(page).all():
        yield list(map(tuple, rows))
        if not key:
            return
        page = first.where(sa.tuple_(*key) > sa.tuple_(*(sa.literal(rows[-1]._mapping[each]) for each in key)))


def _event_count(store: Store) -> int:
    with store.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(schema.events)) or 0
